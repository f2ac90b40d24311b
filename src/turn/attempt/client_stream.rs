//! The client's end of a turn: nothing is sent until there is something to show, so that a late failure
//! can still have its own status.

use std::future::Future;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http::{HeaderMap, StatusCode};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use crate::fault::Fault;
use crate::json::Object;
use crate::reroute::Relay;
use crate::turn::exchange::{Body, Outbound, error_body};
use crate::turn::meter::Meter;
use crate::wire::{ErrorBody, Format};

pub(super) struct ClientStream {
    pub meter: Meter,
    /// Set once the provider has begun to stream.
    pub relay: Option<Relay>,
    /// Those of the provider's latest answer.
    pub headers: HeaderMap,
    head: Option<oneshot::Sender<Outbound>>,
    chunks: mpsc::Sender<Bytes>,
    keep_alive: Duration,
    last_sent: Instant,
}

/// Runs `turn` as far as its answer's head. The rest runs while the body is read, so a slow client slows
/// the provider down, and one that leaves ends the call.
pub(super) async fn run<F>(meter: Meter, keep_alive: Duration, turn: impl FnOnce(ClientStream) -> F) -> Option<Outbound>
where
    F: Future<Output = ()> + Send + 'static,
{
    let (head, mut began) = oneshot::channel();
    let (chunks, mut ready) = mpsc::channel(1);
    let client = ClientStream {
        meter,
        relay: None,
        headers: HeaderMap::new(),
        head: Some(head),
        chunks,
        keep_alive,
        last_sent: Instant::now(),
    };
    let mut work = Some(Box::pin(turn(client)));
    let mut advance =
        move |context: &mut std::task::Context| drop(work.take_if(|work| work.poll_unpin(context).is_ready()));
    let mut outbound = std::future::poll_fn(|context| {
        advance(context);
        began.poll_unpin(context)
    })
    .await
    .ok()?;
    if matches!(outbound.body, Body::Stream(_)) {
        let body = stream::poll_fn(move |context| {
            if let Poll::Ready(chunk) = ready.poll_recv(context) {
                return Poll::Ready(chunk.map(Ok));
            }
            advance(context);
            ready.poll_recv(context).map(|chunk| chunk.map(Ok))
        });
        outbound.body = Body::Stream(body.boxed());
    }
    Some(outbound)
}

impl ClientStream {
    pub fn has_begun(&self) -> bool {
        self.head.is_none()
    }

    fn begin(&mut self, status: StatusCode, body: Body) {
        if let Some(head) = self.head.take() {
            self.meter.record.status = status.as_u16();
            let _left = head.send(Outbound {
                status,
                headers: std::mem::take(&mut self.headers),
                body,
                record: self.meter.record.clone(),
            });
        }
    }

    /// Sends what the relay has ready.
    pub async fn flush(&mut self) {
        if let Some(bytes) = self.relay.as_mut().and_then(Relay::take) {
            self.begin(StatusCode::OK, Body::Stream(stream::empty().boxed()));
            let _left = self.chunks.send(bytes).await;
            self.last_sent = Instant::now();
        }
    }

    /// Waits for `future`, and keeps a stream's connection alive meanwhile.
    pub async fn during<T>(&mut self, future: impl Future<Output = T>) -> T {
        let mut future = std::pin::pin!(future);
        loop {
            let Some(relay) = &mut self.relay else { return future.await };
            // Checked first, as a provider that streams what we hold back never lets the wait time out.
            if self.last_sent.elapsed() >= self.keep_alive {
                relay.keep_alive();
                self.flush().await;
            }
            if let Ok(value) = tokio::time::timeout_at(self.last_sent + self.keep_alive, &mut future).await {
                return value;
            }
        }
    }

    /// Sends the end of a stream.
    pub async fn close(&mut self) {
        self.meter.end();
        self.flush().await;
    }

    pub fn whole(&mut self, status: StatusCode, body: Bytes) {
        self.meter.end();
        self.begin(status, Body::Whole(body));
    }

    /// Ends with the provider's own error, as an event if the stream has begun.
    pub async fn pass_error(&mut self, format: &dyn Format, status: StatusCode, body: Bytes) {
        if !self.has_begun() {
            return self.whole(status, body);
        }
        let text = String::from_utf8_lossy(&body);
        let error = ErrorBody::parse(&text).into_event();
        self.meter.record.error = Some(format!("the provider answered {status} to a hidden call"));
        self.break_off(error.unwrap_or_else(|| format.error(status, crate::text::head(&text, 2000)))).await;
    }

    pub async fn fail(&mut self, format: &dyn Format, fault: &Fault) {
        self.meter.record.error = Some(fault.message());
        match self.head.take() {
            Some(head) => drop(head.send(self.meter.refuse(format, fault))),
            None => self.break_off(error_body(format, fault)).await,
        }
    }

    async fn break_off(&mut self, error: Object) {
        if let Some(relay) = &mut self.relay {
            relay.fail(error);
        }
        self.close().await;
    }
}
