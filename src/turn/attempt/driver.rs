//! The attempts of one request, from the first call to the answer that the client sees.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, PoisonError};
use std::time::Instant;

use bytes::Bytes;
use bytestring::ByteString;
use futures_util::FutureExt;
use http::StatusCode;
use reqwest::Response;

use super::client_stream::{self, ClientStream};
use super::commit::{Delivered, commit};
use super::fallback::{fallback_for, start_after, undeclared_tool};
use super::findings::{Findings, is_our_doing};
use super::ladder::{Ladder, Outcome, Step};
use super::planner::{Planned, Planner};
use super::verdict::{Delivery, HandOff, Judge, Matches, Verdict};
use super::verify;
use crate::fault::Fault;
use crate::json::{Json, Object};
use crate::ledger::{Reset, Route};
use crate::reroute::{Broken, Relay, sieve_whole};
use crate::turn::exchange::Outbound;
use crate::turn::meter::Meter;
use crate::turn::plan::{Start, text_tools};
use crate::upstream::{self, Manner};
use crate::usage::{Fallback, Hidden, Record};
use crate::wire::{Answer, Block, Ending, ErrorBody, Framing, Refusal};

struct Driver {
    planner: Planner,
    planned: Planned,
    client: ClientStream,
    ladder: Ladder,
    /// The size of the latest attempt's body, unless that was the client's own.
    edited: Option<usize>,
    /// The tools that the model needed and had not been shown.
    missed: Vec<String>,
    /// The agents that have had the user's message.
    visited: Vec<String>,
    /// What earlier attempts have streamed to the client.
    shown: Vec<Block>,
    /// Those of the earlier attempts.
    usages: Vec<Object>,
    /// An answer that lost its call has been met with more tools, which is done once.
    has_widened: bool,
    /// The conversation has then got a new opening, without notes.
    has_left_notes: bool,
    /// The provider has dropped part of a prompt, so its answers teach nothing.
    is_prompt_cut: bool,
}

/// One answer of the provider's, with its bytes if it came whole.
struct Attempt {
    answer: Answer,
    bytes: Option<Bytes>,
}

/// What a call to the provider has come to.
enum Reading {
    Answer(Box<Attempt>),
    /// The provider has refused, and the plan has changed for another attempt.
    Refused,
    /// The client has got the provider's own error, or an answer that we cannot read.
    Passed,
}

/// Runs the attempts as far as the head of the client's answer. The rest runs while its body is read.
pub(in crate::turn) async fn drive(planned: Planned, meter: Meter) -> Outbound {
    let format = planned.planner.context.format();
    let keep_alive = planned.planner.context.settings().keep_alive;
    let outbound = client_stream::run(meter, keep_alive, |client| Driver::new(planned, client).finish()).await;
    outbound.unwrap_or_else(|| Outbound::fault(format, &Fault::Internal, Record::default()))
}

impl Driver {
    fn new(planned: Planned, mut client: ClientStream) -> Self {
        let planner = planned.planner.clone();
        let context = &planner.context;
        let mut visited =
            context.entry_of_this_turn().map_or(&context.options().busy_agents, |entry| &entry.visited).clone();
        let agent = planned.plan.request().agent().map(str::to_owned);
        visited.extend(agent.clone().filter(|agent| !visited.contains(agent)));
        client.meter.record.agents.extend(agent);
        let (ladder, edited, missed, shown, usages) = Default::default();
        Self {
            planner,
            planned,
            client,
            ladder,
            edited,
            missed,
            visited,
            shown,
            usages,
            has_widened: false,
            has_left_notes: false,
            is_prompt_cut: false,
        }
    }

    async fn finish(mut self) {
        let outcome = AssertUnwindSafe(self.attempts()).catch_unwind().await;
        if let Err(fault) = outcome.unwrap_or(Err(Fault::Internal)) {
            self.client.fail(self.planner.context.format(), &fault).await;
        }
    }

    async fn attempts(&mut self) -> Result<(), Fault> {
        loop {
            if self.planned.plan.outgrows_thread() {
                return Err(Fault::ThreadLost);
            }
            let edited = self.planned.plan.body()?.map(Json::into_bytes);
            self.edited = edited.as_ref().map(Bytes::len);
            self.report();
            let response = self.call(edited).await?;
            let mut attempt = match self.read(response).await? {
                Reading::Answer(attempt) => *attempt,
                Reading::Refused => continue,
                Reading::Passed => return Ok(()),
            };
            self.client.meter.end_call();
            let repairs = self.ladder.repairs();
            match self.judge(&mut attempt.answer).await? {
                Verdict::Deliver(delivery) => {
                    self.deliver(attempt, delivery).await;
                    return Ok(());
                }
                Verdict::AskAgain if self.ladder.repairs() > repairs => self.client.meter.hide_call(Hidden::Repair),
                Verdict::AskAgain => self.client.meter.hide_call(Hidden::Reroute),
                Verdict::HandOff(hand_off) => self.hand_off(hand_off).await?,
            }
            self.usages.push(attempt.answer.usage);
            self.client.relay.iter_mut().for_each(Relay::next_attempt);
        }
    }

    fn report(&mut self) {
        let record = &mut self.client.meter.record;
        self.planned.report(record);
        record.reroutes = self.ladder.reroutes();
        record.repairs = self.ladder.repairs();
        record.fallback = self.ladder.fallback();
        record.missed.clone_from(&self.missed);
    }

    /// Sends `edited`, else the client's own body.
    async fn call(&mut self, edited: Option<Bytes>) -> Result<Response, Fault> {
        let Planner { engine, inbound, context, .. } = &self.planner;
        let body = edited.unwrap_or_else(|| context.bytes().clone());
        let url = inbound.base.join(&inbound.uri);
        let call = engine.upstream.post(Manner::Plain, url, &inbound.headers, body, inbound.signer.as_ref());
        self.client.meter.begin_call();
        let response = self.client.during(call).await?;
        self.client.meter.note_status(response.status());
        engine.repeats.note_status(response.status(), Instant::now());
        self.client.headers = upstream::without_body_headers(upstream::end_to_end(response.headers()));
        Ok(response)
    }

    /// Changes the plan to suit a refusal, and says whether that was possible.
    async fn recover(&mut self, refusal: &Refusal) -> Result<bool, Fault> {
        let plan = &mut self.planned.plan;
        if let Some(tool) = undeclared_tool(plan, refusal).filter(|_| self.ladder.can_reroute())
            && plan.declare(tool)
        {
            self.ladder.climb(Outcome { asks_for_tools: true, ..Outcome::default() });
            self.missed.push(plan.request().name(tool).to_owned());
            self.client.meter.hide_call(Hidden::Reroute);
            return Ok(true);
        }
        let fallback = fallback_for(plan, refusal, self.edited).filter(|fallback| self.ladder.fall_back(*fallback));
        let Some(fallback) = fallback else { return Ok(false) };
        self.client.meter.hide_call(Hidden::Refusal);
        self.planned = self.planner.plan(start_after(plan, fallback, &self.missed)).await?;
        Ok(true)
    }

    async fn read(&mut self, response: Response) -> Result<Reading, Fault> {
        // A server may ignore `stream`, and then the client gets what it would have without us.
        let framing = self.planner.context.view().framing.filter(|framing| framing.fits(response.headers()));
        match framing.filter(|_| response.status().is_success()) {
            Some(framing) => self.read_stream(response, framing).await,
            None => self.read_whole(response).await,
        }
    }

    async fn read_whole(&mut self, response: Response) -> Result<Reading, Fault> {
        let context = Arc::clone(&self.planner.context);
        let status = response.status();
        let bytes = upstream::read_body(response, context.settings().max_held).await?;
        self.planner.inbound.hold(bytes.len());
        let body = ByteString::try_from(bytes.clone()).ok().and_then(Object::parse);
        let is_error = !status.is_success() || body.as_ref().is_some_and(ErrorBody::is_in);
        if is_error && self.recover(&Refusal::read(status, &String::from_utf8_lossy(&bytes))).await? {
            return Ok(Reading::Refused);
        }
        let body = body.filter(|_| status.is_success() && !self.client.has_begun());
        match body.and_then(|body| context.format().read_answer(body)) {
            Some(answer) => {
                self.client.relay = None;
                Ok(Reading::Answer(Box::new(Attempt { answer, bytes: Some(bytes) })))
            }
            None => {
                self.client.pass_error(context.format(), status, bytes).await;
                Ok(Reading::Passed)
            }
        }
    }

    async fn read_stream(&mut self, mut response: Response, framing: Framing) -> Result<Reading, Fault> {
        let context = &self.planner.context;
        let settings = context.settings();
        self.client
            .relay
            .get_or_insert_with(|| Relay::new(context.format(), &context.wire().body, framing, settings.max_event));
        let mut size = 0;
        loop {
            let chunk = self.client.during(response.chunk()).await?;
            let Some(relay) = &mut self.client.relay else { return Ok(Reading::Passed) };
            let mut answer = None;
            match &chunk {
                Some(chunk) => relay.push(chunk, &self.planned.plan).map_err(|broken| match broken {
                    Broken::TooLarge => Fault::EventTooLarge { limit: settings.max_event },
                    Broken::Malformed => Fault::StreamMalformed,
                })?,
                None => answer = relay.end_attempt(&self.planned.plan),
            }
            if let Some(error) = relay.failure() {
                let refusal = Refusal::read(response.status(), error);
                return self.meet_failure(&refusal).await;
            }
            self.client.flush().await;
            let Some(chunk) = chunk else {
                return Ok(Reading::Answer(Box::new(Attempt { answer: answer.ok_or(Fault::StreamCut)?, bytes: None })));
            };
            size += chunk.len();
            self.planner.inbound.hold(chunk.len());
            if size > settings.max_held {
                return Err(Fault::AnswerTooLarge { limit: settings.max_held });
            }
        }
    }

    /// After an error inside a stream. Where the client has seen some of the attempt, another one would say that
    /// again, which is worth it only if the error is surely our doing.
    async fn meet_failure(&mut self, refusal: &Refusal) -> Result<Reading, Fault> {
        let plan = &self.planned.plan;
        let seen = self.client.relay.as_mut().and_then(|relay| relay.abandon(plan));
        if let Some(seen) = seen.filter(|seen| seen.is_empty() || is_our_doing(plan, &refusal.complaint))
            && self.recover(refusal).await?
        {
            self.shown.extend(seen);
            self.client.relay.iter_mut().for_each(Relay::next_attempt);
            return Ok(Reading::Refused);
        }
        self.client.meter.record.error = Some("the provider ended its stream with an error".to_owned());
        self.client.relay.iter_mut().for_each(Relay::pass_failure);
        self.client.close().await;
        Ok(Reading::Passed)
    }

    async fn judge(&mut self, answer: &mut Answer) -> Result<Verdict, Fault> {
        if let Some(usage) = self.planner.context.format().usage_keys().read(&answer.usage) {
            self.is_prompt_cut |= self.planned.warns_of_cut_prompt(&usage);
            if !self.is_prompt_cut {
                self.planned.observe(&usage);
            }
            self.client.meter.note_usage(usage);
        }
        self.planned.plan.note_stored(answer.continuation.as_deref());
        let findings = self.examine(answer);
        let step = if answer.is_final { Step::Deliver } else { self.ladder.climb(findings.outcome) };
        let matches = match step {
            Step::GiveUp => Matches::new(),
            _ => {
                let request = self.planned.plan.request();
                self.planner.look_up(request, findings.wishes_to_look_up(request.tools())).await
            }
        };
        let sieved = &findings.sieved;
        let streamed: Vec<Block> = sieved.live.iter().filter_map(|at| sieved.visible.get(*at)?.clone()).collect();
        let lost_call = findings.written_call(&self.planned.plan).or(answer.may_have_lost_a_call.then(Vec::new));
        if let Some(named) = lost_call.filter(|_| step == Step::Deliver && !answer.is_final)
            && self.widen(named).await?
        {
            self.shown.extend(streamed);
            return Ok(Verdict::AskAgain);
        }
        // The next attempt brings their results, which the client can place only if it has the calls.
        let at_work = self.planner.context.format().open_work(&findings.blocks).into_iter();
        let at_work: Vec<Block> =
            at_work.filter(|at| !sieved.live.contains(at)).map(|at| findings.blocks[at].clone()).collect();

        // Locked until the verdict, so that of two agents at work only one hands the message to a third.
        let mut takers = self.planner.inbound.takers.lock().unwrap_or_else(PoisonError::into_inner);
        let busy_agents = takers.iter().chain(&self.visited).cloned().collect();
        let judge = Judge {
            plan: &mut self.planned.plan,
            ladder: &self.ladder,
            matches: &matches,
            busy_agents: &busy_agents,
            missed: &mut self.missed,
        };
        let verdict = judge.verdict(findings, step);
        if let Verdict::HandOff(HandOff { agent, .. }) = &verdict {
            takers.insert(agent.clone());
        }
        if !matches!(verdict, Verdict::Deliver(_)) {
            self.shown.extend(streamed);
        }
        if matches!(verdict, Verdict::AskAgain) {
            self.client.relay.iter_mut().for_each(|relay| relay.release(&at_work));
            self.shown.extend(at_work);
        }
        Ok(verdict)
    }

    /// After an answer that may have lost a call: declares the tools that it `named`, else the next likeliest. Says
    /// whether it did.
    async fn widen(&mut self, named: Vec<usize>) -> Result<bool, Fault> {
        if self.is_prompt_cut || !self.ladder.can_reroute() || std::mem::replace(&mut self.has_widened, true) {
            return Ok(false);
        }
        let plan = &mut self.planned.plan;
        let unseen = named.iter().filter(|tool| !plan.offer().is_shown(**tool));
        self.missed.extend(unseen.map(|tool| plan.request().name(*tool).to_owned()));
        // While the note stands, such a model writes its call as text again.
        self.has_left_notes = plan.offer().route() == Route::Note && !named.is_empty();
        let is_wider = if self.has_left_notes {
            let (agent, wanted) = (plan.request().agent().map(str::to_owned), plan.request().names(&named));
            let wanted = wanted.into_iter().map(str::to_owned).collect();
            let reset = plan.reset().or(Some(Reset::Plain));
            let start = Start { agent, wanted, reset, fallback: self.ladder.fallback(), without_notes: true };
            self.planned = self.planner.plan(start).await?;
            true
        } else {
            let tools = if named.is_empty() { self.planner.next_likeliest(plan).await } else { named };
            tools.into_iter().filter(|tool| plan.declare(*tool)).count() > 0
        };
        if is_wider {
            self.ladder.climb(Outcome { asks_for_tools: true, ..Outcome::default() });
        }
        Ok(is_wider)
    }

    fn examine(&mut self, answer: &mut Answer) -> Findings {
        let (context, plan) = (&self.planner.context, &self.planned.plan);
        if let Some(message) = answer.malformed_call.take_if(|message| is_our_doing(plan, message)) {
            answer.refused_call = Some(message);
        }
        let blocks = if context.settings().text_tools {
            // A text answer has no id of the provider's to tell it from an equal one.
            let seed = format!("{:?} {}", answer.envelope, self.usages.len());
            let id = |number| context.recall().id(&format!("{seed} {number}"));
            text_tools::lift(context.format(), &answer.blocks, plan.request().tools(), id)
        } else {
            answer.blocks.clone()
        };
        let sieved = match &mut self.client.relay {
            Some(relay) => relay.sieved(&blocks, plan),
            None => sieve_whole(context.format(), &blocks, plan),
        };
        Findings::new(plan, blocks, sieved, answer.refused_call.as_deref())
    }

    async fn hand_off(&mut self, HandOff { agent, tool }: HandOff) -> Result<(), Fault> {
        self.client.meter.hide_call(Hidden::HandOff);
        self.visited.push(agent.clone());
        self.client.meter.record.agents.push(agent.clone());
        // Reasoning that was signed under one agent's opening is refused under another's.
        let reset = self.planner.context.is_signed().then_some(Reset::Unsigned).or(self.planned.plan.reset());
        self.planned =
            self.planner.plan(Start { agent: Some(agent), wanted: vec![tool], reset, ..Start::default() }).await?;
        Ok(())
    }

    async fn deliver(&mut self, Attempt { answer, bytes }: Attempt, delivery: Delivery) {
        let is_joined = !self.shown.is_empty();
        let shown = [std::mem::take(&mut self.shown), delivery.shown.clone()].concat();
        self.client.meter.record.called = shown.iter().filter_map(Block::call).map(|call| call.name.clone()).collect();
        self.report();
        let Planner { engine, context, model_key, .. } = &self.planner;
        let (format, settings) = (context.format(), context.settings());
        let is_edited = !self.usages.is_empty() || delivery.truth.is_some() || settings.text_tools;
        let usage = (!self.usages.is_empty() && !answer.usage.is_empty())
            .then(|| format.usage_keys().merge(&self.usages, &answer.usage, settings.billed_usage));
        let ending = Ending { last: &answer, shown: &shown, usage };
        self.client.relay.iter_mut().for_each(|relay| relay.finish(&delivery.held, &ending));

        if self.planned.plan.offer().is_trimmed() {
            engine.outlook.count_trimmed(*model_key, self.ladder.reroutes());
            if !answer.is_final && !self.is_prompt_cut && engine.repeats.is_due(settings.verify) {
                verify::afterwards(&self.planned, &shown, &mut self.client.meter);
            }
        }
        if self.ladder.fallback() == Some(Fallback::NativeRoute) {
            engine.refusals.note(*model_key, Instant::now());
        }
        // Text that has become a call was meant as one.
        if self.has_left_notes && !self.client.meter.record.called.is_empty() {
            engine.written_calls.note(*model_key, Instant::now());
        }
        let known_as = self.client.relay.as_ref().and_then(Relay::continuation);
        let delivered = Delivered {
            shown: &shown,
            truth: delivery.truth.as_deref().or(is_joined.then_some(&delivery.shown)),
            stored_as: answer.continuation.as_deref().filter(|id| !id.is_empty()),
            known_as: known_as.as_deref(),
            visited: &self.visited,
            missed: &self.missed,
            is_prompt_cut: self.is_prompt_cut,
        };
        // Before the end goes out: whatever the client builds on this answer must find its entry.
        commit(&self.planned, delivered).await;
        match bytes {
            Some(bytes) if !is_edited && !format.echoes(context.wire()) => self.client.whole(StatusCode::OK, bytes),
            Some(_) => self.client.whole(StatusCode::OK, format.write_answer(context.wire(), &ending).into_bytes()),
            None => self.client.close().await,
        }
    }
}
