//! The bodies of requests and answers.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use tokio::sync::OwnedSemaphorePermit;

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

    /// A stream keeps its request's `slot` until it ends.
    pub(super) fn new(body: turn::Body, slot: Option<OwnedSemaphorePermit>) -> Self {
        match body {
            turn::Body::Whole(bytes) => Self::whole(bytes),
            turn::Body::Stream(chunks) => {
                let frame = move |chunk: Result<Bytes, Fault>| {
                    let _held = &slot;
                    chunk.map(Frame::data).map_err(Error::from)
                };
                Self(StreamBody::new(chunks.map(frame)).boxed_unsync())
            }
        }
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
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

/// Throws away, for a short while, what a refused client is still sending.
pub(super) fn discard(body: RequestBody) {
    tokio::spawn(tokio::time::timeout(LINGER, body.into_data_stream().try_for_each(|_| async { Ok(()) })));
}
