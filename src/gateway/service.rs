//! One HTTP request: its limits, and its way to a turn or straight to the provider.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use http::header::{CONNECTION, EXPECT, RETRY_AFTER};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body as _;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::admission::admit;
use super::body::{self, Body, BoxError, RequestBody};
use super::destinations::Destination;
use super::headers;
use super::observe::Watch;
use super::settings::{Front, Outlets};
use crate::error::Result;
use crate::fault::Fault;
use crate::turn::{self, Engine, InFlight, Inbound, Outbound, Settings};
use crate::untrimmed::Untrimmed;
use crate::upstream::{self, Base};
use crate::usage::Record;
use crate::wire::{self, Format};

/// Trims the tools of model requests on their way to a provider, and forwards all others. Clones share everything.
#[derive(Clone)]
pub struct Gateway(Arc<RwLock<Arc<Shared>>>);

/// The gateway under one set of settings. A request keeps the one that it began with.
struct Shared {
    front: Arc<Front>,
    engine: Arc<Engine>,
    watch: Watch,
    slots: Arc<Semaphore>,
    in_flight: InFlight,
    /// A server has it beyond loopback.
    is_exposed: AtomicBool,
}

impl Gateway {
    pub(super) async fn start(mut settings: Settings, front: Front, outlets: Outlets) -> Result<Self> {
        let (watch, observer) = Watch::start(outlets, settings.log_prompts).await?;
        settings.observer = Some(observer);
        let engine = Engine::new(settings)?;
        watch.attach(&engine.store);
        engine.warm_up().await;
        let slots = Arc::new(Semaphore::new(front.max_requests));
        let in_flight = InFlight::new(front.max_in_flight);
        let shared = Shared { front: front.into(), engine, watch, slots, in_flight, is_exposed: false.into() };
        Ok(Self(Arc::new(RwLock::new(shared.into()))))
    }

    pub(super) fn replace(&self, mut settings: Settings, mut front: Front) -> Result<()> {
        let old = self.current();
        let is_exposed = old.is_exposed.load(Ordering::Relaxed);
        if is_exposed {
            front.check_fit_for_a_network()?;
        }
        if old.front.client_key.is_some() && front.client_key.is_none() {
            tracing::warn!("the gateway no longer has a --client-key, and anyone who reaches it may use it");
        }
        old.watch.check(settings.log_prompts)?;
        front.mends_versions = old.front.mends_versions;
        settings.observer.clone_from(&old.engine.settings.observer);
        let new = Shared {
            front: front.into(),
            engine: old.engine.with_settings(settings)?,
            watch: old.watch.clone(),
            slots: Arc::clone(&old.slots),
            in_flight: old.in_flight.clone(),
            is_exposed: is_exposed.into(),
        };
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = new.into();
        Ok(())
    }

    fn current(&self) -> Arc<Shared> {
        Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Notes that a server has it beyond loopback, if its settings allow that.
    pub(super) fn expose(&self) -> Result<()> {
        let shared = self.current();
        shared.front.check_fit_for_a_network()?;
        shared.is_exposed.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Answers one request, whose path is the provider's, such as `/v1/messages`. A refusal of the gateway's own is
    /// an answer too, with a status and a body in the provider's shape.
    pub async fn handle<B>(&self, request: Request<B>) -> Response<Body>
    where
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (head, body) = request.into_parts();
        let body = body.map_err(Into::into).boxed_unsync();
        self.current().answer(head, body).await
    }

    /// Waits for what follows the answers: shadow mode's work, verification, learning, the usage log and traces. Call it before the
    /// process ends, once no request is open.
    pub async fn close(self) {
        let shared = self.current();
        shared.engine.settle().await;
        let watch = shared.watch.clone();
        drop((self, shared));
        watch.stop().await;
    }

    pub(super) fn front(&self) -> Arc<Front> {
        Arc::clone(&self.current().front)
    }

    pub(super) fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.current().engine.settings)
    }

    pub(super) fn reader_patience(&self) -> Duration {
        self.current().reader_patience()
    }

    /// Whether its users spend a key that is not theirs.
    pub(super) fn holds_credential(&self) -> bool {
        let settings = self.settings();
        let chooser = settings.routing.chooser.as_ref();
        chooser.is_some_and(|chooser| chooser.provider().has_credential())
            || self.front().destinations.all().any(Base::has_credential)
    }
}

impl<B> tower_service::Service<Request<B>> for Gateway
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, Infallible>> + Send>>;

    /// Always ready: a gateway that is full answers 503 at once.
    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let gateway = self.clone();
        Box::pin(async move { Ok(gateway.handle(request).await) })
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let front = self.front();
        let upstreams: Vec<&Base> = front.destinations.all().collect();
        f.debug_struct("Gateway").field("upstreams", &upstreams).finish_non_exhaustive()
    }
}

impl Shared {
    async fn answer(&self, head: Parts, body: RequestBody) -> Response<Body> {
        if head.uri.path() == "/healthz" && matches!(head.method, Method::GET | Method::HEAD) {
            return Response::new(Body::whole("ok\n"));
        }
        let format = wire::owner(&head.uri, &head.headers);
        let id = headers::request_id(&head.headers);
        let waits_to_send = head.headers.contains_key(EXPECT);
        let mut unread = Some(body);
        let (mut outbound, slot) = match self.dispatch(head, &mut unread, format, &id).await {
            Ok((outbound, slot)) => (outbound, Some(slot)),
            Err(fault) => (self.refuse(format, &fault, &id), None),
        };
        if let Some(unread) = unread.filter(|body| !body.is_end_stream()) {
            outbound.headers.insert(CONNECTION, HeaderValue::from_static("close"));
            if !waits_to_send {
                body::discard(unread);
            }
        }
        if outbound.record.fault.as_ref().is_some_and(Fault::is_passing) {
            outbound.headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        headers::describe(&outbound.record, &mut outbound.headers);
        let mut response = Response::new(Body::new(outbound.body, slot, self.reader_patience()));
        *response.status_mut() = outbound.status;
        *response.headers_mut() = outbound.headers;
        response
    }

    /// A client's longest pause in reading. It holds a call to the provider, so that call's limits apply too.
    fn reader_patience(&self) -> Duration {
        let timeouts = self.engine.settings.timeouts;
        self.front.body_timeout.min(timeouts.idle).min(timeouts.total)
    }

    /// Leaves in `unread` the body that it has not read.
    async fn dispatch(
        &self,
        mut head: Parts,
        unread: &mut Option<RequestBody>,
        format: &'static dyn Format,
        id: &str,
    ) -> Result<(Outbound, OwnedSemaphorePermit), Fault> {
        admit(&self.front, &head)?;
        let destinations = &self.front.destinations;
        let slot = Arc::clone(&self.slots).try_acquire_owned().map_err(|_| Fault::TooManyRequests)?;
        let endpoint = wire::detect(head.uri.path()).filter(|_| head.method == Method::POST);
        let (Some((_, endpoint)), Some(body)) = (endpoint, unread.as_mut()) else {
            let base = destinations.by_format(&head)?;
            self.mend_version(&mut head, base, format);
            return Ok((self.forward(head, unread.take(), base, id).await?, slot));
        };
        let mut options = headers::options(&head.headers, id)?;
        let reservation = self.in_flight.reservation();
        let reading = body::read(body, self.engine.settings.max_body, &reservation);
        let bytes = tokio::time::timeout(self.front.body_timeout, reading).await.map_err(|_| Fault::BodyLate)??;
        *unread = None;
        let format = wire::detect_with(head.uri.path(), &bytes).unwrap_or(format);
        let Destination { base, model } =
            destinations.by_model(format, &head, &bytes, self.engine.settings.max_body).await?;
        options.model = model.map(str::to_owned);
        let others = self.front.max_requests.saturating_sub(self.slots.available_permits() + 1);
        options.under_load = 2 * others >= self.front.max_requests || self.in_flight.is_half_full();
        self.mend_version(&mut head, base, format);
        let signer = destinations.signer(base, &head);
        let bare = Inbound::new(format, base.clone(), head.uri, bytes, options);
        let inbound = Inbound { endpoint, signer, headers: head.headers, reservation: Some(reservation), ..bare };
        let is_sealed = inbound.is_sealed();
        let outbound = turn::answer(&self.engine, inbound).await;
        if is_sealed && matches!(outbound.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            tracing::warn!(
                id,
                "{base} refused a request that the client had signed, as a signature covers the host; with --aws-sign \
                 the gateway signs anew toward a Bedrock upstream"
            );
        }
        Ok((outbound, slot))
    }

    fn mend_version(&self, head: &mut Parts, base: &Base, format: &dyn Format) {
        if self.front.mends_versions
            && let Some(mended) = base.with_one_version(&head.uri, format.disputed_version())
        {
            head.uri = mended;
        }
    }

    /// Any other request streams through, in both directions, whatever its size.
    async fn forward(&self, head: Parts, body: Option<RequestBody>, base: &Base, id: &str) -> Result<Outbound, Fault> {
        let body = body.filter(|body| !body.is_end_stream());
        let body = body.map(|body| reqwest::Body::wrap_stream(body.into_data_stream())).unwrap_or_default();
        let response = self.engine.upstream.forward(head.method, base.join(&head.uri), &head.headers, body).await?;
        let (status, headers) = (response.status(), upstream::end_to_end(response.headers()));
        let record = self.report(Record { reason: Some(Untrimmed::OtherPath), ..Record::new(id, "other", status) });
        let body = turn::Body::Stream(response.bytes_stream().map_err(Fault::from).boxed());
        Ok(Outbound { status, headers, body, record })
    }

    fn refuse(&self, format: &dyn Format, fault: &Fault, id: &str) -> Outbound {
        let mut record = Record::new(id, format.name(), fault.status());
        record.refused(fault);
        Outbound::fault(format, fault, self.report(record))
    }

    fn report(&self, mut record: Record) -> Record {
        record.mode = self.engine.settings.mode;
        if let Some(observer) = &self.engine.settings.observer {
            observer(record.clone());
        }
        record
    }
}
