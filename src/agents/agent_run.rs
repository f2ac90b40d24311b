//! One agent's work on one message: model calls and tool runs in turn, until it answers.

use std::sync::Arc;

use futures_util::future::join_all;

use super::clock::Clock;
use super::crew::Crew;
use super::event::Event;
use super::options::Options;
use super::reply::Part;
use super::streamed::Streamed;
use super::toolbox::{capped, may_run};
use crate::assembly::State;
use crate::conversation::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::Ledger;
use crate::registry::{Invocation, Step};
use crate::text::is_chinese;
use crate::turn::{self, AgentChoice, DeskLayout, Inbound, Takers};
use crate::usage::Record;
use crate::wire::{Answer, Block, Draft, Format};

pub(super) struct AgentRun<'a> {
    crew: &'a Crew,
    options: &'a Options,
    state: &'a State,
    input: Arc<str>,
    /// It changes with each hand-off.
    pub agent: Option<String>,
    pub wanted: Vec<String>,
    /// The agents that have had this message, which cannot be handed it again.
    pub busy: Vec<String>,
    /// Those that any run on this message has handed it to.
    pub takers: Takers,
    pub ledger: Option<Arc<Ledger>>,
    pub steps: Vec<Step>,
    pub is_streamed: bool,
    clock: Clock,
    is_cut: bool,
}

/// What the model said in one call.
pub(super) struct ModelAnswer {
    pub blocks: Vec<Block>,
    /// It stopped at the token limit.
    pub is_cut: bool,
}

impl ModelAnswer {
    pub fn new(format: &dyn Format, answer: Answer) -> Self {
        Self { is_cut: answer.envelope.iter().any(|body| format.is_cut(body)), blocks: answer.blocks }
    }

    /// For the user who wrote `message`.
    pub fn text(&self, message: &str) -> String {
        let text: String = self.blocks.iter().filter_map(Block::text).collect();
        match (text.trim(), self.is_cut) {
            (text, false) | (text @ "", true) => text.to_owned(),
            (text, true) if is_chinese(message) => format!("{text}\n\n（回答达到长度上限，已被截断。）"),
            (text, true) => format!("{text}\n\n(This answer was cut off at the token limit.)"),
        }
    }
}

impl<'a> AgentRun<'a> {
    pub fn new(crew: &'a Crew, options: &'a Options, state: &'a State, input: &str) -> Self {
        let (agent, wanted, busy, takers, ledger, steps) = Default::default();
        let (input, clock, is_streamed, is_cut) = (input.into(), Clock::default(), false, false);
        Self { crew, options, state, input, agent, wanted, busy, takers, ledger, steps, is_streamed, clock, is_cut }
    }

    /// Returns the agent's part of the reply, and `draft` with all that led to it.
    pub async fn run(mut self, mut draft: Draft) -> (Part, Draft) {
        let answer = self.crew.in_time_by(&self.clock.clone(), self.work(&mut draft)).await;
        self.options.tell(|| match answer.clone() {
            Ok(text) => Event::Answered { agent: self.agent.clone(), text },
            Err(error) => Event::Failed { agent: self.agent.clone(), error },
        });
        (Part { agent: self.agent, steps: self.steps, answer, is_cut: self.is_cut }, draft)
    }

    async fn work(&mut self, draft: &mut Draft) -> Result<String> {
        let max_steps = self.crew.bounds.max_steps;
        for step in 0..=max_steps {
            let answer = self.ask_model(draft, None).await?;
            draft.answer(&answer.blocks);
            let calls: Vec<Call> = answer.blocks.iter().filter_map(Block::call).cloned().collect();
            if calls.is_empty() {
                self.is_cut = answer.is_cut;
                // After its calls a model may have nothing to add.
                let text = Some(answer.text(&self.input)).filter(|text| !text.is_empty() || !self.steps.is_empty());
                return text.ok_or_else(|| Error::new(ErrorKind::Provider, "the model refused, or wrote nothing"));
            }
            if step < max_steps {
                let results = self.run_calls(&calls).await;
                draft.results(calls.into_iter().zip(results));
            }
        }
        Err(Error::new(ErrorKind::Provider, format!("the model was still calling tools after {max_steps} steps")))
    }

    pub fn request(&self, draft: &Draft, desk: Option<DeskLayout>) -> Inbound {
        let options = turn::Options {
            agent: self.agent.clone().map_or(AgentChoice::None, AgentChoice::Named),
            busy_agents: self.busy.clone(),
            wanted: self.wanted.clone(),
            planning: self.options.planning,
            locale: self.options.locale.clone(),
            state: Some(self.state.clone()),
            desk,
            ..turn::Options::default()
        };
        let bare = Inbound::drafted(&self.crew.provider, draft, options);
        Inbound { takers: Arc::clone(&self.takers), ledger: self.ledger.clone(), ..bare }
    }

    /// One answer of the model's, after whatever reroutes and hand-offs it took. Its calls are whole.
    pub async fn ask_model(&mut self, draft: &Draft, desk: Option<DeskLayout>) -> Result<ModelAnswer> {
        let provider = &self.crew.provider;
        let answer = if self.is_streamed {
            self.stream(draft).await?
        } else {
            let outbound = turn::answer(&self.crew.engine, self.request(draft, desk)).await;
            self.follow(&outbound.record, &Record::default());
            outbound.read(provider).await?.0
        };
        let answer = ModelAnswer::new(provider.format, answer);
        // Arguments that end early can still fit their schema, and a later call may be missing altogether.
        let cut_off = match answer.blocks.iter().filter_map(Block::call).next_back() {
            _ if !answer.is_cut => return Ok(answer),
            Some(call) => format!("in a call to {}; none of its calls was run", call.name),
            None if answer.text("").is_empty() => "before it had any text".to_owned(),
            None => return Ok(answer),
        };
        Err(Error::new(ErrorKind::Provider, format!("the model ran out of tokens: its answer was cut off {cut_off}")))
    }

    async fn stream(&mut self, draft: &Draft) -> Result<Answer> {
        let call = Streamed::begin(self.crew, self.request(&draft.streamed(), None)).await;
        let began = call.record().clone();
        self.follow(&began, &Record::default());
        let wrote = |text| self.options.tell(|| Event::Wrote { agent: self.agent.clone(), text });
        let (answer, record) = call.read(self.crew, wrote).await?;
        self.follow(&record, &began);
        Ok(answer)
    }

    /// Takes in what has happened in the hidden calls since the record was `known`.
    fn follow(&mut self, record: &Record, known: &Record) {
        let known_agents = known.agents.len().max(1);
        let catalog = self.crew.registry.catalog();
        let mut takers = record.agents.iter().skip(known_agents).peekable();
        for tool in record.missed.iter().skip(known.missed.len()).filter_map(|name| catalog.get(name)) {
            if let Some(to) = takers.next_if(|taker| tool.agent() == Some(taker)) {
                let from = self.agent.replace(to.clone()).unwrap_or_default();
                self.options.tell(|| Event::HandedOff { from, to: to.clone(), tool: tool.name.clone() });
                self.wanted = vec![tool.name.clone()];
            } else if may_run(tool, self.agent.as_deref(), self.options.planning) {
                self.options.tell(|| Event::Loaded { agent: self.agent.clone(), tool: tool.name.clone() });
            }
        }
        self.agent = record.agents.last().cloned().or(self.agent.take());
        self.busy.extend(record.agents.iter().skip(known_agents).cloned());
    }

    /// Runs the calls of one answer: all at once if none changes anything, and else in their order.
    pub async fn run_calls(&mut self, calls: &[Call]) -> Vec<String> {
        let catalog = self.crew.registry.catalog();
        let is_harmless = calls.iter().all(|call| catalog.get(&call.name).is_some_and(|tool| tool.is_read_only()));
        let earlier = self.steps.len();
        for batch in calls.chunks(if is_harmless { calls.len().max(1) } else { 1 }) {
            let steps: Arc<[Step]> = self.steps.as_slice().into();
            let done = join_all(batch.iter().map(|call| self.run_call(call, Arc::clone(&steps)))).await;
            self.steps.extend(done);
        }
        self.steps[earlier..].iter().map(|step| step.result.clone()).collect()
    }

    async fn run_call(&self, call: &Call, steps: Arc<[Step]>) -> Step {
        let (agent, tool) = (&self.agent, &call.name);
        let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        self.options.tell(|| Event::Called { agent: agent.clone(), tool: tool.clone(), arguments: arguments.into() });
        let invocation = Invocation {
            tool: tool.clone(),
            id: call.id.clone(),
            arguments: arguments.to_owned(),
            agent: agent.clone(),
            input: Arc::clone(&self.input),
            state: self.state.clone(),
            steps,
        };
        let cap = |text| capped(text, self.crew.bounds.max_result);
        let step = match self.crew.toolbox.run(invocation, self.options, &self.clock).await.map(cap).map_err(cap) {
            // Anthropic refuses an empty result.
            Ok(result) if result.trim().is_empty() => Step::new(tool, arguments, "Done, with no output."),
            Ok(result) => Step::new(tool, arguments, result),
            Err(cause) => Step { failed: true, ..Step::new(tool, arguments, format!("Error: {cause}")) },
        };
        self.options.tell(|| Event::Returned { agent: agent.clone(), step: step.clone() });
        step
    }
}
