//! A request on its way into a turn, and the answer on its way out.

use std::sync::Arc;
use std::time::Instant;

use blake3::Hash;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode, Uri};

use super::{Observer, Options, Reservation, Settings};
use crate::json::Json;
use crate::provider::Provider;
use crate::upstream::{Base, Fault};
use crate::usage::Record;
use crate::wire::{Draft, Endpoint, Format};

/// nginx's status for a client that left.
const CLIENT_LEFT: u16 = 499;
const CREDENTIALS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];

#[derive(Clone)]
pub(crate) struct Inbound {
    pub format: &'static dyn Format,
    pub endpoint: Endpoint,
    pub base: Base,
    pub uri: Uri,
    pub headers: HeaderMap,
    /// As it came, perhaps compressed.
    pub body: Bytes,
    pub options: Options,
    pub reservation: Option<Arc<Reservation>>,
}

impl Inbound {
    /// A request of our own.
    pub fn new(provider: &Provider, draft: &Draft, options: Options) -> Self {
        let (format, base, headers) = (provider.format, provider.base.clone(), provider.headers.clone());
        Self {
            format,
            endpoint: Endpoint::Generate,
            base,
            uri: draft.uri().clone(),
            headers,
            body: draft.body().into_bytes(),
            options,
            reservation: None,
        }
    }

    /// Whose request this is: the value of the configured header, else the credential.
    pub(super) fn tenant(&self, settings: &Settings) -> Hash {
        let mut hasher = blake3::Hasher::new_derive_key("toolsieve 1 tenant");
        if let Some(named) = settings.tenant_header.as_ref().and_then(|name| self.headers.get(name)) {
            return hasher.update(b"named\n").update(named.as_bytes()).finalize();
        }
        let in_query = self
            .uri
            .query()
            .into_iter()
            .flat_map(|query| query.split('&'))
            .filter_map(|pair| pair.strip_prefix("key="));
        let in_headers = CREDENTIALS.iter().filter_map(|name| self.headers.get(*name)).map(HeaderValue::as_bytes);
        for credential in in_headers.chain(in_query.map(str::as_bytes)) {
            hasher.update(b"\n").update(credential.strip_prefix(b"Bearer ").unwrap_or(credential));
        }
        hasher.finalize()
    }
}

pub(crate) enum Body {
    Whole(Bytes),
    /// An error breaks the connection, so that the client cannot take what it has for the whole.
    Stream(BoxStream<'static, Result<Bytes, Fault>>),
}

pub(crate) struct Outbound {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Body,
    /// As far as it was known when the answer began.
    pub record: Record,
}

impl Outbound {
    pub fn fault(format: &dyn Format, fault: &Fault, record: Record) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let body = Body::Whole(Json::from(format.error(fault.status, &fault.message)).into_bytes());
        Self { status: fault.status, headers, body, record }
    }
}

/// A record in the making. It is reported when dropped, which is also how a client's leaving shows.
pub(super) struct Meter {
    pub record: Record,
    started: Instant,
    observer: Option<Observer>,
    /// The client has been given all that it will get.
    pub done: bool,
}

impl Meter {
    pub fn new(inbound: &Inbound, settings: &Settings) -> Self {
        let counts = if inbound.endpoint == Endpoint::CountTokens { "-count" } else { "" };
        let record = Record {
            mode: inbound.options.mode.unwrap_or(settings.mode).name().to_owned(),
            ..Record::new(&inbound.options.id, &format!("{}{counts}", inbound.format.name()), StatusCode::OK)
        };
        Self { record, started: Instant::now(), observer: settings.observer.as_ref().map(Arc::clone), done: false }
    }

    pub fn end(&mut self) {
        self.done = true;
        self.record.milliseconds = (self.started.elapsed().as_secs_f64() * 1e5).round() / 100.0;
    }

    pub fn refuse(&mut self, format: &dyn Format, fault: &Fault) -> Outbound {
        (self.record.status, self.record.error) = (fault.status.as_u16(), Some(fault.message.clone()));
        self.record.fault = Some(fault.clone().into());
        self.end();
        Outbound::fault(format, fault, self.record.clone())
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if !self.done {
            self.record.status = CLIENT_LEFT;
            self.end();
        }
        if let Some(observer) = &self.observer {
            observer(std::mem::take(&mut self.record));
        }
    }
}
