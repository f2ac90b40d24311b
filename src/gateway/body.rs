//! The bodies of requests and answers.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use crate::error::Error;
use crate::fault::Fault;
use crate::turn::{self, Reservation};

/// How long the rest of a refused body is thrown away, so that a client that is still sending reads the refusal.
const LINGER: Duration = Duration::from_secs(2);
/// No more than this is set aside on the client's word alone.
const PREALLOCATED: usize = 1 << 20;

pub(super) type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub(super) type RequestBody = UnsyncBoxBody<Bytes, BoxError>;

/// The body of a gateway's answer, whole or streamed. Dropping it ends the call to the provider.
pub struct Body(UnsyncBoxBody<Bytes, Error>);

impl Body {
    pub(super) fn whole(bytes: impl Into<Bytes>) -> Self {
        Self(Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync())
    }

    /// A stream keeps its request's `slot` until it ends, or has not been read for `patience`.
    pub(super) fn new(body: turn::Body, slot: Option<OwnedSemaphorePermit>, patience: Duration) -> Self {
        let chunks = match body {
            turn::Body::Whole(bytes) => return Self::whole(bytes),
            turn::Body::Stream(chunks) => chunks,
        };
        let (sender, receiver) = mpsc::channel(1);
        let pump = tokio::spawn(async move {
            let _held = slot;
            pump(chunks, sender, patience).await
        });
        let frames = stream::try_unfold((receiver, pump), |(mut receiver, pump)| async {
            match receiver.recv().await {
                Some(chunk) => Ok(Some((Frame::data(chunk), (receiver, pump)))),
                None => pump.await.unwrap_or(Err(Fault::Internal)).map(|()| None),
            }
        });
        Self(StreamBody::new(frames.map_err(Error::from)).boxed_unsync())
    }
}

/// Hands on the `chunks` for as long as the client takes them. A server does not poll a body whose client has
/// stopped reading, so this runs as a task of its own.
async fn pump(
    mut chunks: BoxStream<'static, Result<Bytes, Fault>>,
    client: mpsc::Sender<Bytes>,
    patience: Duration,
) -> Result<(), Fault> {
    loop {
        let chunk = tokio::select! {
            chunk = chunks.next() => chunk,
            () = client.closed() => None,
        };
        let Some(chunk) = chunk else { return Ok(()) };
        client.send_timeout(chunk?, patience).await.map_err(|_| Fault::ReaderStalled)?;
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}

/// All of a request's body, which may hold `limit` bytes.
pub(super) async fn read(body: &mut RequestBody, limit: usize, reservation: &Reservation) -> Result<Bytes, Fault> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > limit {
        return Err(Fault::BodyTooLarge { limit });
    }
    let mut bytes = Vec::with_capacity(declared.min(PREALLOCATED));
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|error| Fault::BodyBroken(error.into()))?.into_data() else { continue };
        if bytes.len() + chunk.len() > limit {
            return Err(Fault::BodyTooLarge { limit });
        }
        reservation.grow(chunk.len())?;
        if bytes.len() + chunk.len() > bytes.capacity() {
            // Doubling would copy a large body several times over.
            bytes.reserve_exact(declared.saturating_sub(bytes.len()));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

/// Throws away, for a short while, what a refused client is still sending.
pub(super) fn discard(body: RequestBody) {
    tokio::spawn(tokio::time::timeout(LINGER, body.into_data_stream().try_for_each(|_| async { Ok(()) })));
}
