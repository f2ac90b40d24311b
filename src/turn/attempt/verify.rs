//! Once the client has a trimmed request's answer, sends its own request to see what that would have got.
//!
//! Where the two answers differ, it is sent once more, to tell our doing from the model's own noise.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use tokio::runtime::Handle;

use super::commit::teach_silent_misses;
use super::comparison::{Calls, compare};
use super::planner::{Planned, Planner};
use crate::json::Json;
use crate::turn::answer_copy::{MAX_COPY_BYTES, holds_error, read_copy};
use crate::turn::exchange::Inbound;
use crate::turn::meter::Meter;
use crate::turn::request::Request;
use crate::upstream::{self, Manner};
use crate::usage::{Skip, Verification};
use crate::wire::{Block, Effect};

/// With these, a provider could take a repeat for an earlier request and give that one's answer.
const IDENTIFYING_HEADERS: [&str; 5] =
    ["idempotency-key", "x-idempotency-key", "x-request-id", "x-client-request-id", "x-openrouter-cache"];

struct Job {
    planner: Planner,
    /// What the client got.
    answer: Vec<Block>,
    /// For each of the client's tools, whether the model had it.
    shown: Vec<bool>,
    meter: Meter,
}

/// Arranges for the verification to begin when `meter` has reported the request.
pub(super) fn afterwards(Planned { planner, plan, .. }: &Planned, answer: &[Block], meter: &mut Meter) {
    let record = &meter.record;
    let tokens = (record.tokens.before + record.layout.as_ref().map_or(0, |layout| layout.rest)) as u64;
    // Repeats must not use up the bytes that clients' requests may take.
    let inbound = Arc::new(Inbound { reservation: None, ..Inbound::clone(&planner.inbound) });
    let mut job = Job {
        planner: Planner { inbound, ..planner.clone() },
        answer: answer.to_vec(),
        shown: record.shown.clone(),
        meter: meter.for_verification(),
    };
    // This stands if the task is never finished.
    job.meter.record.verification =
        Some(Verification { skipped: Some(Skip::Stopped), tokens, ..Verification::default() });
    let (obstacle, runtime) = (obstacle(plan.request()), Handle::current());
    meter.afterwards = Some(Box::new(move || {
        let room = obstacle.map_or_else(|| job.planner.engine.repeats.enter(job.planner.context.bytes().len()), Err);
        match room {
            Ok(places) => drop(runtime.spawn(async move {
                job.run().await;
                drop(places);
            })),
            Err(skip) => job.skip(skip),
        }
    }));
}

/// What rules a repeat out, short of what only a reading of all the tools would show.
fn obstacle(request: &Request) -> Option<Skip> {
    let context = request.context();
    if request.is_constrained() || context.options().is_restricted() {
        Some(Skip::Restricted)
    } else if context.is_signed() {
        Some(Skip::SignedHistory)
    } else {
        context.options().under_load.then_some(Skip::Busy)
    }
}

impl Job {
    fn skip(mut self, skip: Skip) {
        self.meter.record.verification.iter_mut().for_each(|verification| verification.skipped = Some(skip));
    }

    async fn run(mut self) {
        let engine = Arc::clone(&self.planner.engine);
        let outcome = tokio::select! {
            outcome = self.verify() => outcome,
            () = engine.repeats.stopped() => Err(Skip::Stopped),
        };
        if let Err(skip) = outcome {
            self.skip(skip);
        }
    }

    fn note(&mut self, found: Verification) {
        self.meter
            .record
            .verification
            .iter_mut()
            .for_each(|noted| *noted = Verification { tokens: noted.tokens, ..found.clone() });
    }

    async fn verify(&mut self) -> Result<(), Skip> {
        let (context, answer) = (Arc::clone(&self.planner.context), std::mem::take(&mut self.answer));
        let prepare = move || match context.format().effect(context.wire()) {
            Some(Effect::ServerTools) => Err(Skip::ServerTools),
            Some(Effect::Stored) => Err(Skip::Stored),
            None => {
                let own = context.format().unstored(Json::from(&context.wire().body));
                Ok((own.into_bytes(), Calls::of(&answer)))
            }
        };
        let (body, trimmed) = off_worker(prepare).await?;
        let direct = self.repeat(body.clone()).await?;
        let mut control = None;
        if direct != trimmed {
            // The report must know of a difference whose control is never had.
            self.note(Verification { skipped: Some(Skip::Stopped), ..compare(&trimmed, &direct, None, |_| false) });
            control = Some(self.repeat(body).await?);
        }
        let tools = &self.planner.context.catalog().toolset.catalog;
        let is_omitted = |name: &str| tools.position(name).and_then(|tool| self.shown.get(tool)) == Some(&false);
        let found = compare(&trimmed, &direct, control.as_ref(), is_omitted);
        teach_silent_misses(&self.planner, &found.silently_missed);
        self.note(found);
        Ok(())
    }

    async fn repeat(&mut self, body: Bytes) -> Result<Calls, Skip> {
        let Planner { engine, inbound, .. } = &self.planner;
        engine.repeats.check_rate(Instant::now())?;
        let mut headers = inbound.headers.clone();
        IDENTIFYING_HEADERS.iter().for_each(|name| drop(headers.remove(*name)));
        let url = inbound.base.join(&inbound.uri);
        self.meter.begin_call();
        let call = engine.upstream.post(Manner::Plain, url, &headers, body, inbound.signer.as_ref());
        let response = call.await.map_err(|_| Skip::Failed)?;
        let (format, status, headers) = (inbound.format, response.status(), response.headers().clone());
        self.meter.note_status(status);
        engine.repeats.note_status(status, Instant::now());
        if !status.is_success() {
            engine.repeats.check_rate(Instant::now())?;
            return Err(if status.is_client_error() { Skip::Refused } else { Skip::Failed });
        }
        let copy = upstream::read_body(response, MAX_COPY_BYTES).await.map_err(|_| Skip::Failed)?;
        self.meter.end_call();
        let read = move || {
            let is_sound = !holds_error(format, &headers, &copy);
            let answer = read_copy(format, &headers, copy).filter(|it| is_sound && !it.is_final).ok_or(Skip::Failed)?;
            Ok((Calls::of(&answer.blocks), format.usage_keys().read(&answer.usage)))
        };
        let (calls, usage) = off_worker(read).await?;
        usage.into_iter().for_each(|usage| self.meter.note_usage(usage));
        Ok(calls)
    }
}

async fn off_worker<T: Send + 'static>(work: impl FnOnce() -> Result<T, Skip> + Send + 'static) -> Result<T, Skip> {
    tokio::task::spawn_blocking(work).await.unwrap_or(Err(Skip::Failed))
}
