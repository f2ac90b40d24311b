//! The attempts of one request, from the first call to the answer that the client sees.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;
use bytestring::ByteString;
use futures_util::FutureExt;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use reqwest::Response;

use super::case::Case;
use super::judge::{Delivery, Ladder, Verdict};
use super::memory::Delivered;
use super::opening::Start;
use super::outlet::Outlet;
use super::plan::Plan;
use super::refusal::Fallback;
use super::{textual, words};
use crate::json::{Json, Object};
use crate::reroute::{Broken, Relay, sieve_whole};
use crate::upstream::{self, Fault};
use crate::wire::{Answer, Block, Ending, Framing};

pub(super) struct Run {
    case: Arc<Case>,
    plan: Plan,
    outlet: Outlet,
    ladder: Ladder,
    fallback: Option<Fallback>,
    /// What earlier attempts have streamed to the client.
    shown: Vec<Block>,
    usages: Vec<Object>,
}

/// One answer of the provider's, with its bytes if it came whole.
struct Attempt {
    answer: Answer,
    bytes: Option<Bytes>,
}

impl Run {
    pub fn new(plan: Plan, mut outlet: Outlet) -> Self {
        let case = Arc::clone(&plan.case);
        let mut visited = case
            .entry_of_this_turn()
            .map(|entry| entry.visited.clone())
            .unwrap_or_else(|| case.inbound.options.busy_agents.clone());
        visited.extend(plan.opening.agent.clone().filter(|agent| !visited.contains(agent)));
        outlet.meter.record.agents.extend(plan.opening.agent.clone());
        Self {
            case,
            plan,
            outlet,
            ladder: Ladder { visited, ..Ladder::default() },
            fallback: None,
            shown: Vec::new(),
            usages: Vec::new(),
        }
    }

    pub async fn finish(mut self) {
        let panicked = |_| Err(Fault::new(StatusCode::INTERNAL_SERVER_ERROR, "an internal error; please report it"));
        if let Err(fault) = AssertUnwindSafe(self.attempts()).catch_unwind().await.unwrap_or_else(panicked) {
            self.outlet.fail(self.case.request.format, &fault).await;
        }
    }

    async fn attempts(&mut self) -> Result<(), Fault> {
        let case = Arc::clone(&self.case);
        let (format, inbound) = (case.request.format, &case.inbound);
        loop {
            let edited = self.plan.body()?.map(Json::into_bytes);
            self.take_figures();
            let body = edited.clone().unwrap_or_else(|| case.original.clone());
            let response = self
                .outlet
                .during(case.engine.upstream.call(inbound.base.join(&inbound.uri), &inbound.headers, body))
                .await?;
            let status = response.status();
            self.outlet.headers = upstream::without_body_headers(upstream::end_to_end(response.headers()));
            if !status.is_success() {
                let complaint = upstream::read_body(response, case.settings().max_held).await?;
                let is_open = status == StatusCode::BAD_REQUEST && self.fallback.is_none();
                self.fallback = is_open
                    .then(|| self.plan.fallback(&String::from_utf8_lossy(&complaint), edited.is_some()))
                    .flatten();
                let Some(fallback) = self.fallback else {
                    self.outlet.pass_error(format, status, complaint).await;
                    return Ok(());
                };
                self.outlet.meter.record.fallback = Some(fallback.name().to_owned());
                self.plan = Plan::new(&case, self.plan.start_after(fallback, &self.ladder.missed)).await?;
                continue;
            }
            let Some(mut attempt) = self.read(response).await? else { return Ok(()) };
            if let Some(message) = attempt.answer.malformed_call.take_if(|message| self.plan.is_our_doing(message)) {
                attempt.answer.refused_call = Some(message);
            }
            if let Some(delivery) = self.weigh(&attempt.answer).await? {
                self.deliver(attempt, delivery).await;
                return Ok(());
            }
            self.usages.push(attempt.answer.usage);
            self.outlet.relay.iter_mut().for_each(Relay::next_attempt);
        }
    }

    fn take_figures(&mut self) {
        let record = &mut self.outlet.meter.record;
        self.plan.report(record);
        (record.reroutes, record.repairs) = (self.ladder.reroutes, self.ladder.repairs);
        record.missed.clone_from(&self.ladder.missed);
    }

    /// `None` where the client has got the provider's own error, or an answer that we cannot read.
    async fn read(&mut self, mut response: Response) -> Result<Option<Attempt>, Fault> {
        let (settings, request, status) = (self.case.settings(), &self.case.request, response.status());
        let is_json =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        // A server may ignore `stream`, and then the client gets what it would have without us.
        let Some(framing) = request.view.framing.filter(|framing| *framing == Framing::Array || !is_json) else {
            let bytes = upstream::read_body(response, settings.max_held).await?;
            let body = ByteString::try_from(bytes.clone())
                .ok()
                .and_then(Object::parse)
                .filter(|_| self.outlet.relay.is_none());
            let Some(answer) = body.and_then(|body| request.format.read_answer(body)) else {
                self.outlet.pass_error(request.format, status, bytes).await;
                return Ok(None);
            };
            return Ok(Some(Attempt { answer, bytes: Some(bytes) }));
        };
        self.outlet.relay.get_or_insert_with(|| Relay::new(request, framing, settings.max_event));
        let mut size = 0;
        loop {
            let chunk = self.outlet.during(response.chunk()).await?;
            let Some(relay) = &mut self.outlet.relay else { return Ok(None) };
            let mut answer = None;
            match &chunk {
                Some(chunk) => relay.push(chunk, &self.plan).map_err(|broken| match broken {
                    Broken::TooLarge => Fault::bad_gateway(format_args!(
                        "an event is over the limit of {} bytes (--max-event)",
                        settings.max_event
                    )),
                    Broken::Malformed => Fault::bad_gateway("the provider's stream is not JSON"),
                })?,
                None => answer = relay.end_attempt(&self.plan),
            }
            if relay.failed {
                self.outlet.meter.record.error = Some("the provider ended its stream with an error".to_owned());
                self.outlet.close().await;
                return Ok(None);
            }
            self.outlet.flush().await;
            let Some(chunk) = chunk else {
                let answer =
                    answer.ok_or_else(|| Fault::bad_gateway("the provider's stream ended before its answer did"))?;
                return Ok(Some(Attempt { answer, bytes: None }));
            };
            size += chunk.len();
            if size > settings.max_held {
                return Err(upstream::too_large(settings.max_held));
            }
        }
    }

    /// `None` where the model is to be asked again.
    async fn weigh(&mut self, answer: &Answer) -> Result<Option<Delivery>, Fault> {
        let format = self.case.request.format;
        if let Some(usage) = format.usage_keys().read(&answer.usage) {
            self.plan.observe(&usage);
            self.outlet.meter.record.usage.push(usage);
        }
        let lifted = self.case.settings().text_tools.then(|| {
            let is_tool = |name: &str| name == words::NEED_TOOL || self.plan.catalog().get(name).is_some();
            // A text answer has no id of the provider's to tell it from an equal one.
            let seed = format!("{:?} {}", answer.envelope, self.usages.len());
            textual::lift(format, &answer.blocks, is_tool, |number| self.case.recall.id(&format!("{seed} {number}")))
        });
        let blocks = lifted.as_deref().unwrap_or(&answer.blocks);
        let sieved = match &mut self.outlet.relay {
            Some(relay) => relay.sieved(blocks, &self.plan),
            None => sieve_whole(format, blocks, &self.plan),
        };
        let streamed: Vec<Block> = sieved.live.iter().filter_map(|at| sieved.visible.get(*at)?.clone()).collect();
        match self.plan.judge(blocks, sieved, answer.refused_call.as_deref(), &mut self.ladder).await {
            Verdict::Deliver(delivery) => return Ok(Some(delivery)),
            Verdict::Again => {}
            Verdict::HandOff { agent, tool } => {
                self.ladder.visited.push(agent.clone());
                self.outlet.meter.record.agents.push(agent.clone());
                self.plan = Plan::new(&self.case, self.plan.start_for(agent, tool)).await?;
            }
        }
        self.shown.extend(streamed);
        Ok(None)
    }

    async fn deliver(&mut self, Attempt { answer, bytes }: Attempt, delivery: Delivery) {
        let (case, format) = (Arc::clone(&self.case), self.case.request.format);
        let is_joined = !self.shown.is_empty();
        let is_edited = !self.usages.is_empty() || delivery.truth.is_some() || case.settings().text_tools;
        self.shown.extend(delivery.shown.iter().cloned());
        let shown = std::mem::take(&mut self.shown);
        let usage = (!self.usages.is_empty() && !answer.usage.is_empty())
            .then(|| format.usage_keys().merge(&self.usages, &answer.usage, case.settings().billed_usage));
        let ending = Ending { last: &answer, shown: &shown, usage };
        self.outlet.relay.iter_mut().for_each(|relay| relay.finish(&delivery.held, &ending));

        self.take_figures();
        let called: Vec<String> = shown.iter().filter_map(Block::call).map(|call| call.name.clone()).collect();
        self.plan.count_reroutes(self.ladder.reroutes);
        self.plan.teach(&called, &self.ladder.missed);
        self.outlet.meter.record.called = called;
        if self.fallback == Some(Fallback::NativeRoute) {
            case.engine.ledger.mark(case.refusal_key()).await;
        }
        let known_as = self.outlet.relay.as_ref().and_then(Relay::continuation);
        let ids = answer
            .continuation
            .clone()
            .filter(|id| !id.is_empty())
            .map(|id| (known_as.unwrap_or_else(|| id.clone()), id));
        let truth = delivery.truth.as_deref().or(is_joined.then_some(&delivery.shown));
        let visited = std::mem::take(&mut self.ladder.visited);
        // Before the end goes out: whatever the client builds on this answer must find its entry.
        self.plan.remember(Delivered { shown: &shown, truth, ids, visited }).await;
        match bytes {
            Some(bytes) if !is_edited && !format.echoes() => self.outlet.whole(StatusCode::OK, bytes),
            Some(_) => self.outlet.whole(StatusCode::OK, format.write_answer(&case.request, &ending).into_bytes()),
            None => self.outlet.close().await,
        }
    }
}

impl Plan {
    /// The start of another agent's plan, which is given `tool`.
    fn start_for(&self, agent: String, tool: String) -> Start {
        // Reasoning that was signed under one agent's opening is refused under another's.
        let reset = self.case.is_signed().then_some(crate::ledger::Reset::Unsigned);
        Start { agent: Some(agent), wanted: vec![tool], reset: reset.or(self.reset), ..Start::default() }
    }

    /// Writes into `record` how this plan stands.
    pub fn report(&mut self, record: &mut crate::usage::Record) {
        (record.tools, record.tokens, record.continued) = (self.tools(), self.tokens(), self.continued);
        record.reason.clone_from(&self.opening.reason);
        record.layout = Some(self.layout());
        record.picks.append(&mut self.picks);
        if let Some(routed) = self.routed.take() {
            record.lexical |= routed.lexical;
            record.chooser = routed.chooser.paid.or(record.chooser.take());
            record.chooser_failed |= routed.chooser.failed;
        }
    }
}
