//! A request on its way into a turn, and the answer on its way out.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use blake3::Hash;
use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};

use super::in_flight::Reservation;
use super::options::Options;
use super::settings::Observer;
use crate::error::Error;
use crate::fault::Fault;
use crate::json::{Json, Object};
use crate::ledger::Ledger;
use crate::provider::Provider;
use crate::upstream::Base;
use crate::upstream::aws::Signer;
use crate::usage::Record;
use crate::wire::{self, Answer, Draft, Endpoint, Format};

/// The agents that one message has been handed to, shared by all the requests that work on it side by side.
pub(crate) type Takers = Arc<Mutex<HashSet<String>>>;

#[derive(Clone)]
pub(crate) struct Inbound {
    pub format: &'static dyn Format,
    pub endpoint: Endpoint,
    pub base: Base,
    /// Signs each call anew, in place of the client.
    pub signer: Option<Signer>,
    pub uri: Uri,
    pub headers: HeaderMap,
    /// As it came, perhaps compressed.
    pub body: Bytes,
    pub options: Options,
    pub reservation: Option<Arc<Reservation>>,
    pub takers: Takers,
    /// The conversation's own, in place of the engine's.
    pub ledger: Option<Arc<Ledger>>,
    /// Gets the finished record, in place of the engine's observer.
    pub observer: Option<Observer>,
}

impl Inbound {
    /// A request for an answer, without headers.
    pub fn new(format: &'static dyn Format, base: Base, uri: Uri, body: Bytes, options: Options) -> Self {
        Self {
            format,
            endpoint: Endpoint::Generate,
            base,
            signer: None,
            uri,
            headers: HeaderMap::new(),
            body,
            options,
            reservation: None,
            takers: Takers::default(),
            ledger: None,
            observer: None,
        }
    }

    /// A request of our own.
    pub fn drafted(provider: &Provider, draft: &Draft, options: Options) -> Self {
        let body = draft.body().into_bytes();
        let bare = Self::new(provider.format, provider.base.clone(), draft.uri().clone(), body, options);
        Self { headers: provider.headers.clone(), ..bare }
    }

    /// Counts `bytes` of an answer, which we hold, among the memory that the request takes.
    pub(super) fn hold(&self, bytes: usize) {
        self.reservation.iter().for_each(|reservation| _ = reservation.add(bytes));
    }

    /// Whether the client's signature goes to the provider, so that nothing may change.
    pub fn is_sealed(&self) -> bool {
        self.signer.is_none() && wire::is_signed(&self.headers, &self.uri)
    }

    /// Whose request this is: the value of `header`, else the credential.
    pub(super) fn tenant(&self, header: Option<&HeaderName>) -> Hash {
        let mut hasher = blake3::Hasher::new_derive_key("toolsieve 1 tenant");
        if let Some(named) = header.and_then(|name| self.headers.get(name)) {
            return hasher.update(b"named\n").update(named.as_bytes()).finalize();
        }
        for credential in wire::identity(&self.headers, &self.uri, &self.base) {
            hasher.update(b"\n").update(&credential);
        }
        hasher.finalize()
    }
}

pub(crate) enum Body {
    Whole(Bytes),
    /// An error breaks the connection, so that the client cannot take what it has for the whole.
    Stream(BoxStream<'static, Result<Bytes, Fault>>),
}

impl Body {
    async fn collect(self) -> Result<Bytes, Fault> {
        match self {
            Self::Whole(bytes) => Ok(bytes),
            Self::Stream(chunks) => Ok(chunks.try_collect::<Vec<_>>().await?.concat().into()),
        }
    }
}

pub(crate) struct Outbound {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Body,
    /// As far as it was known when the answer began.
    pub record: Record,
}

impl Outbound {
    /// The whole answer to a request of our own, and its record.
    pub async fn read(self, provider: &Provider) -> Result<(Answer, Record), Error> {
        if let Some(fault) = self.record.fault {
            return Err(fault.into());
        }
        Ok((provider.read(self.status, &self.body.collect().await?)?, self.record))
    }

    pub fn fault(format: &dyn Format, fault: &Fault, record: Record) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let body = Body::Whole(Json::from(error_body(format, fault)).into_bytes());
        Self { status: fault.status(), headers, body, record }
    }
}

/// An error of ours, in the provider's shape.
pub(super) fn error_body(format: &dyn Format, fault: &Fault) -> Object {
    let error = format.error(fault.status(), &fault.message());
    if matches!(fault, Fault::ThreadLost) { format.as_lost_thread(error) } else { error }
}
