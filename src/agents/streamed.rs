//! One model call whose text is told as it comes.

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::StreamExt;

use super::crew::Crew;
use crate::error::{Error, ErrorKind, Result};
use crate::reroute::StreamReader;
use crate::text::head;
use crate::turn::{self, Body, Inbound, Outbound};
use crate::usage::Record;
use crate::wire::{Answer, ErrorBody, Framing};

/// A call whose answer has begun. Its hidden calls may go on behind the text.
pub(super) struct Streamed {
    outbound: Outbound,
    ended: Arc<Mutex<Option<Record>>>,
}

impl Streamed {
    pub async fn begin(crew: &Crew, inbound: Inbound) -> Self {
        let ended = Arc::new(Mutex::new(None));
        let kept = Arc::clone(&ended);
        let observer = move |record| *kept.lock().unwrap_or_else(PoisonError::into_inner) = Some(record);
        Self {
            outbound: turn::answer(&crew.engine, Inbound { observer: Some(Arc::new(observer)), ..inbound }).await,
            ended,
        }
    }

    /// As far as it is known.
    pub fn record(&self) -> &Record {
        &self.outbound.record
    }

    /// The whole answer, and the whole record.
    pub async fn read(self, crew: &Crew, wrote: impl Fn(String)) -> Result<(Answer, Record)> {
        let Self { outbound, ended } = self;
        // An error, or the answer of a server that does not stream.
        let is_stream = outbound.status.is_success() && Framing::Sse.fits(&outbound.headers);
        let (mut chunks, began) = match outbound {
            Outbound { body: Body::Stream(chunks), record, .. } if is_stream => (chunks, record),
            whole => return whole.read(&crew.provider).await,
        };
        let mut reader = StreamReader::new(crew.provider.format, Framing::Sse);
        while let Some(chunk) = chunks.next().await {
            Some(reader.push(&chunk?)).filter(|text| !text.is_empty()).into_iter().for_each(&wrote);
        }
        drop(chunks);
        let record = ended.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or(began);
        match reader.finish().filter(|_| record.error.is_none()) {
            Some(answer) => Ok((answer, record)),
            None => {
                let said =
                    reader.error.and_then(|event| ErrorBody::parse(&event).message().map(|said| said.to_string()));
                let cause = said.or(record.error).unwrap_or_else(|| "the stream ended early".to_owned());
                Err(Error::new(ErrorKind::Provider, format!("the answer broke off: {}", head(&cause, 500))))
            }
        }
    }
}
