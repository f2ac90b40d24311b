//! Forwards a request and its answer as they are, and reads a copy of the answer afterwards.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING};
use http::{HeaderMap, HeaderValue};
use reqwest::Response;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::answer_copy::{MAX_COPY_BYTES, read_copy};
use super::attempt::{Planned, fallback_for};
use super::engine::Engine;
use super::exchange::{Body, Inbound, Outbound};
use super::meter::Meter;
use crate::fault::Fault;
use crate::json::{Json, Object};
use crate::upstream::{self, Manner};
use crate::usage::{Change, Fallback, Hidden};
use crate::wire::{Answer, Endpoint, Format, Framing, Refusal, Sink};

/// The record and the answer, once its copy has been read.
pub(super) type Reading = JoinHandle<(Meter, Option<Answer>)>;
/// Is called before the client has the end of the answer, and so before its next request.
pub(super) type Afterwards = Box<dyn FnOnce(Reading) + Send>;

/// Reads its copy when dropped: many clients hang up at the last event, ahead of the body's end.
struct Tap {
    format: &'static dyn Format,
    response: Response,
    headers: HeaderMap,
    copy: Option<Vec<u8>>,
    meter: Option<Meter>,
    afterwards: Option<Afterwards>,
}

/// Sends `edited`, else the body as it came.
pub(super) async fn pass(
    engine: &Engine,
    inbound: &Inbound,
    edited: Option<Json>,
    mut meter: Meter,
    afterwards: Option<Afterwards>,
) -> Outbound {
    let sent = forward(engine, inbound, edited, afterwards.is_some(), &mut meter).await;
    relay(inbound, sent, meter, afterwards)
}

/// Sends a plan whose answer we cannot act on. Its one hidden call is the client's own request.
pub(super) async fn pass_planned(mut planned: Planned, mut meter: Meter) -> Outbound {
    let (engine, inbound) = (Arc::clone(&planned.planner.engine), Arc::clone(&planned.planner.inbound));
    let edited = match planned.plan.body() {
        Ok(edited) => edited,
        Err(error) => return meter.refuse(inbound.format, &error.into()),
    };
    planned.report(&mut meter.record);
    let edited_bytes = edited.as_ref().map(|body| body.as_str().len());
    let can_fall_back = edited.is_some() && !planned.plan.request().is_constrained();
    let mut sent = forward(&engine, &inbound, edited, false, &mut meter).await;
    if let Ok(response) = &mut sent
        && can_fall_back
        && !response.status().is_success()
    {
        let refusal = Refusal::read(response.status(), &upstream::peek(response, engine.settings.max_held).await);
        if fallback_for(&planned.plan, &refusal, edited_bytes).is_some() {
            meter.hide_call(Hidden::Refusal);
            let record = &mut meter.record;
            record.fallback = Some(Fallback::Original);
            record.tools = Change::none(record.tools.before);
            record.tokens = Change::none(record.tokens.before);
            sent = forward(&engine, &inbound, None, false, &mut meter).await;
        }
    }
    relay(&inbound, sent, meter, None)
}

async fn forward(
    engine: &Engine,
    inbound: &Inbound,
    edited: Option<Json>,
    must_read: bool,
    meter: &mut Meter,
) -> Result<Response, Fault> {
    let mut headers = inbound.headers.clone();
    if edited.is_some() {
        headers = upstream::without_body_headers(headers);
    }
    // We do not read Brotli.
    let accepted = headers.get(ACCEPT_ENCODING).and_then(|list| list.to_str().ok());
    if must_read && !inbound.is_sealed() && accepted.is_some_and(|list| list.contains("br")) {
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    let body = edited.map_or_else(|| inbound.body.clone(), Json::into_bytes);
    let url = inbound.base.join(&inbound.uri);
    meter.begin_call();
    let response = engine.upstream.post(Manner::Verbatim, url, &headers, body, inbound.signer.as_ref()).await?;
    meter.note_status(response.status());
    engine.repeats.note_status(response.status(), Instant::now());
    Ok(response)
}

fn relay(
    inbound: &Inbound,
    sent: Result<Response, Fault>,
    mut meter: Meter,
    afterwards: Option<Afterwards>,
) -> Outbound {
    let response = match sent {
        Ok(response) => response,
        Err(fault) => return meter.refuse(inbound.format, &fault),
    };
    let (status, headers) = (response.status(), upstream::end_to_end(response.headers()));
    meter.record.status = status.as_u16();
    let (record, copy) =
        (meter.record.clone(), (status.is_success() && inbound.endpoint == Endpoint::Generate).then(Vec::new));
    let tap = Tap { format: inbound.format, response, headers: headers.clone(), copy, meter: Some(meter), afterwards };
    let body = stream::unfold(Some(tap), |tap| async { tap?.next().await }).flat_map(stream::iter);
    Outbound { status, headers, body: Body::Stream(body.boxed()), record }
}

impl Tap {
    async fn next(mut self) -> Option<(Vec<Result<Bytes, Fault>>, Option<Self>)> {
        let chunk = match self.response.chunk().await {
            Ok(chunk) => chunk,
            Err(error) => return Some((self.break_off(error.into()), None)),
        };
        if let (Some(copy), Some(chunk)) = (&mut self.copy, &chunk) {
            copy.extend_from_slice(chunk);
            self.copy.take_if(|copy| copy.len() > MAX_COPY_BYTES);
        }
        // A server that has sent the declared length reads no further, so the end must be seen with it.
        if chunk.is_none() || self.response.content_length() == Some(0) {
            self.meter.iter_mut().for_each(Meter::end);
            return chunk.map(|last| (vec![Ok(last)], None));
        }
        Some((chunk.into_iter().map(Ok).collect(), Some(self)))
    }

    fn break_off(mut self, fault: Fault) -> Vec<Result<Bytes, Fault>> {
        if let Some(mut meter) = self.meter.take() {
            meter.record.error = Some(fault.message());
            meter.end();
        }
        if Framing::of(&self.headers, &[]) != Some(Framing::Sse) || self.headers.contains_key(CONTENT_ENCODING) {
            return vec![Err(fault)];
        }
        let mut sink = Sink::new(Framing::Sse);
        self.format.encoder(&Object::default()).fail(self.format.error(fault.status(), &fault.message()), &mut sink);
        // The blank line ends an event that was cut in two.
        [Bytes::from_static(b"\n\n")].into_iter().chain(sink.take()).map(Ok).collect()
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        let (Some(mut meter), Some(copy), Ok(runtime)) = (self.meter.take(), self.copy.take(), Handle::try_current())
        else {
            return;
        };
        let format = self.format;
        let headers = std::mem::take(&mut self.headers);
        let reading = runtime.spawn_blocking(move || {
            let answer = read_copy(format, &headers, copy.into());
            if let Some(answer) = &answer {
                meter.end();
                format.usage_keys().read(&answer.usage).into_iter().for_each(|usage| meter.note_usage(usage));
                meter.record.called =
                    answer.blocks.iter().filter_map(|block| block.call()).map(|call| call.name.clone()).collect();
            }
            (meter, answer)
        });
        if let Some(afterwards) = self.afterwards.take() {
            afterwards(reading);
        }
    }
}
