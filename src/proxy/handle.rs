//! One HTTP request: its limits, and its way to a turn or straight to the provider.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use http::header::{CONNECTION, EXPECT, RETRY_AFTER, UPGRADE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::headers;
use crate::config::ServeArgs;
use crate::turn::{Body, Budget, Engine, Inbound, Outbound, Reservation};
use crate::upstream::{self, Base, Fault};
use crate::usage::Record;
use crate::wire::{self, Format};

/// How long the rest of a refused body is thrown away, so that a client that is still sending reads the refusal.
const LINGER: Duration = Duration::from_secs(2);
/// No more than this is set aside on the client's word alone.
const PREALLOCATED: usize = 1 << 20;

pub(super) struct Gateway {
    pub args: ServeArgs,
    pub engine: Arc<Engine>,
    requests: Arc<Semaphore>,
    bytes: Budget,
}

impl Gateway {
    pub fn new(args: ServeArgs, engine: Arc<Engine>) -> Self {
        Self {
            requests: Arc::new(Semaphore::new(args.limits.max_requests)),
            bytes: Budget::new(args.limits.max_in_flight),
            args,
            engine,
        }
    }

    pub async fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<UnsyncBoxBody<Bytes, std::io::Error>>, Infallible> {
        let (head, body) = request.into_parts();
        if head.uri.path() == "/healthz" && matches!(head.method, Method::GET | Method::HEAD) {
            return Ok(Response::new(Full::from("ok\n").map_err(|never| match never {}).boxed_unsync()));
        }
        let (format, id) = (wire::owner(&head.uri, &head.headers), headers::request_id(&head.headers));
        let (expects, mut body) = (head.headers.contains_key(EXPECT), Some(body));
        let (result, place) = match self.admit(&head, format) {
            Ok((base, place)) => (self.dispatch(head, &mut body, format, base, &id).await, Some(place)),
            Err(fault) => (Err(fault), None),
        };
        let mut outbound = result.unwrap_or_else(|fault| self.refuse(format, &fault, &id));
        if let Some(unread) = body.filter(|body| !body.is_end_stream()) {
            outbound.headers.insert(CONNECTION, HeaderValue::from_static("close"));
            if !expects {
                tokio::spawn(tokio::time::timeout(
                    LINGER,
                    unread.into_data_stream().try_for_each(|_| async { Ok(()) }),
                ));
            }
        }
        if outbound.status == StatusCode::SERVICE_UNAVAILABLE && outbound.record.fault.is_some() {
            outbound.headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        headers::describe(&outbound.record, &mut outbound.headers);
        let mut response = Response::new(match outbound.body {
            Body::Whole(bytes) => Full::new(bytes).map_err(|never| match never {}).boxed_unsync(),
            Body::Stream(chunks) => {
                let frame = move |chunk: Result<Bytes, Fault>| {
                    let _held_until_the_end = &place;
                    chunk.map(Frame::data).map_err(|fault| std::io::Error::other(fault.message))
                };
                StreamBody::new(chunks.map(frame)).boxed_unsync()
            }
        });
        (*response.status_mut(), *response.headers_mut()) = (outbound.status, outbound.headers);
        Ok(response)
    }

    fn admit(&self, head: &Parts, format: &dyn Format) -> Result<(Base, OwnedSemaphorePermit), Fault> {
        let given = head.headers.get(headers::KEY).map_or(&[][..], HeaderValue::as_bytes);
        // Hashes are compared in constant time.
        if self.args.client_key.as_ref().is_some_and(|key| blake3::hash(key.as_bytes()) != blake3::hash(given)) {
            return Err(Fault::new(
                StatusCode::UNAUTHORIZED,
                format_args!("the header {} must hold the gateway's key", headers::KEY),
            ));
        }
        if head.headers.get(UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            // On this status Codex falls back to HTTP at once.
            return Err(Fault::new(StatusCode::UPGRADE_REQUIRED, "WebSockets are not served; use HTTP"));
        }
        let climbs = |segment: &str| segment.to_lowercase().replace("%2e", ".") == "..";
        if head.method == Method::CONNECT
            || !head.uri.path().starts_with('/')
            || head.uri.path().split(['/', '\\']).any(climbs)
        {
            return Err(Fault::new(StatusCode::BAD_REQUEST, "the request's path must stay within the upstream's"));
        }
        let provider = format.provider();
        let unserved = || {
            Fault::new(
                StatusCode::NOT_FOUND,
                format_args!("no upstream is set for this request; set --{provider}-upstream or --upstream"),
            )
        };
        let base = self.args.upstream_of(provider).ok_or_else(unserved)?.clone();
        let busy = |_| Fault::new(StatusCode::SERVICE_UNAVAILABLE, "too many requests are in flight (--max-requests)");
        Ok((base, Arc::clone(&self.requests).try_acquire_owned().map_err(busy)?))
    }

    /// Leaves in `body` what it has not read.
    async fn dispatch(
        &self,
        head: Parts,
        body: &mut Option<Incoming>,
        format: &'static dyn Format,
        base: Base,
        id: &str,
    ) -> Result<Outbound, Fault> {
        let Some((_, endpoint)) = wire::detect(head.uri.path()).filter(|_| head.method == Method::POST) else {
            return self.forward(head, body.take(), &base, id).await;
        };
        let (options, reservation) = (headers::options(&head.headers, id)?, self.bytes.reservation());
        let late = |_| Fault::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time (--body-timeout)");
        let bytes = match body {
            Some(body) => tokio::time::timeout(self.args.limits.body_timeout, self.read(body, &reservation))
                .await
                .map_err(late)??,
            None => Bytes::new(),
        };
        *body = None;
        let inbound = Inbound {
            format,
            endpoint,
            base,
            uri: head.uri,
            headers: head.headers,
            body: bytes,
            options,
            reservation: Some(reservation),
        };
        Ok(self.engine.answer(inbound).await)
    }

    async fn read(&self, body: &mut Incoming, reservation: &Reservation) -> Result<Bytes, Fault> {
        let (limit, declared) =
            (self.args.limits.max_body, usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX));
        if declared > limit {
            return Err(Fault::body_too_large(limit));
        }
        let mut bytes = Vec::with_capacity(declared.min(PREALLOCATED));
        while let Some(frame) = body.frame().await {
            let frame = frame
                .map_err(|error| Fault::new(StatusCode::BAD_REQUEST, format_args!("the body broke off: {error}")))?;
            let Ok(chunk) = frame.into_data() else { continue };
            if bytes.len() + chunk.len() > limit {
                return Err(Fault::body_too_large(limit));
            }
            reservation.grow(chunk.len())?;
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }

    /// Any other request streams through, in both directions, whatever its size.
    async fn forward(&self, head: Parts, body: Option<Incoming>, base: &Base, id: &str) -> Result<Outbound, Fault> {
        let body = body.filter(|body| !body.is_end_stream()).map(reqwest::Body::wrap).unwrap_or_default();
        let response = self.engine.upstream.forward(head.method, base.join(&head.uri), &head.headers, body).await?;
        let (status, headers) = (response.status(), upstream::end_to_end(response.headers()));
        let record = self.report(Record { reason: Some("other-path".to_owned()), ..Record::new(id, "other", status) });
        Ok(Outbound {
            status,
            headers,
            body: Body::Stream(response.bytes_stream().map_err(Fault::from).boxed()),
            record,
        })
    }

    fn refuse(&self, format: &dyn Format, fault: &Fault, id: &str) -> Outbound {
        let mut record = Record::new(id, format.name(), fault.status);
        (record.error, record.fault) = (Some(fault.message.clone()), Some(fault.clone().into()));
        Outbound::fault(format, fault, self.report(record))
    }

    fn report(&self, mut record: Record) -> Record {
        record.mode = self.args.mode.name().to_owned();
        self.engine.settings.observer.iter().for_each(|observer| observer(record.clone()));
        record
    }
}
