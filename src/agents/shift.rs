//! One agent's work on one message: model calls and tool runs in turn, until it answers.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use futures_util::TryStreamExt;
use futures_util::future::join_all;

use super::{Event, Options, Part, Supervisor};
use crate::assembly::State;
use crate::conversation::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::registry::{Invocation, Step};
use crate::turn::{self, AgentChoice, Body, DeskLayout, Inbound};
use crate::usage::Record;
use crate::wire::{Block, Draft};

pub(super) struct Shift<'a> {
    supervisor: &'a Supervisor,
    options: &'a Options,
    state: &'a State,
    input: Arc<str>,
    /// It changes with each hand-off.
    pub agent: Option<String>,
    pub wanted: Vec<String>,
    /// The agents that have had this message, which cannot be handed it again.
    pub busy: Vec<String>,
    /// Those that any shift on this message has handed it to.
    pub takers: Arc<Mutex<HashSet<String>>>,
    pub steps: Vec<Step>,
}

impl<'a> Shift<'a> {
    pub fn new(supervisor: &'a Supervisor, options: &'a Options, state: &'a State, input: &str) -> Self {
        let (agent, wanted, busy, takers, steps) = Default::default();
        Self { supervisor, options, state, input: input.into(), agent, wanted, busy, takers, steps }
    }

    /// Returns the agent's part of the reply, and `draft` with all that led to it.
    pub async fn run(mut self, mut draft: Draft) -> (Part, Draft) {
        let answer = self.supervisor.in_time(self.work(&mut draft)).await;
        self.options.tell(|| match answer.clone() {
            Ok(text) => Event::Answered { agent: self.agent.clone(), text },
            Err(error) => Event::Failed { agent: self.agent.clone(), error },
        });
        (Part { agent: self.agent, steps: self.steps, answer }, draft)
    }

    async fn work(&mut self, draft: &mut Draft) -> Result<String> {
        let max_steps = self.supervisor.bounds.max_steps;
        for step in 0..=max_steps {
            let blocks = self.ask_model(draft, None).await?;
            draft.answer(&blocks);
            let calls: Vec<Call> = blocks.iter().filter_map(Block::call).cloned().collect();
            if calls.is_empty() {
                // After its calls a model may have nothing to add.
                let text = Some(text_of(&blocks)).filter(|text| !text.is_empty() || !self.steps.is_empty());
                return text.ok_or_else(|| {
                    Error::new(ErrorKind::Provider, "the model refused, or ran out of tokens before it wrote anything")
                });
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
            takers: Arc::clone(&self.takers),
            wanted: self.wanted.clone(),
            planning: self.options.planning,
            locale: self.options.locale.clone(),
            state: Some(self.state.clone()),
            desk,
            ..turn::Options::default()
        };
        Inbound::new(&self.supervisor.provider, draft, options)
    }

    /// One answer of the model's, after whatever reroutes and hand-offs it took.
    pub async fn ask_model(&mut self, draft: &Draft, desk: Option<DeskLayout>) -> Result<Vec<Block>> {
        let outbound = self.supervisor.engine.answer(self.request(draft, desk)).await;
        self.follow(&outbound.record);
        if let Some(fault) = outbound.record.fault {
            return Err(fault);
        }
        let body = match outbound.body {
            Body::Whole(bytes) => bytes.into(),
            Body::Stream(chunks) => chunks.try_collect::<Vec<_>>().await?.concat(),
        };
        Ok(self.supervisor.provider.read(outbound.status, &body)?.blocks)
    }

    /// Takes in what happened in the hidden calls.
    fn follow(&mut self, record: &Record) {
        let catalog = self.supervisor.registry.catalog();
        let mut takers = record.agents.iter().skip(1).peekable();
        for tool in record.missed.iter().filter_map(|name| catalog.get(name)) {
            if let Some(to) = takers.next_if(|taker| tool.agent() == Some(taker)) {
                let from = self.agent.replace(to.clone()).unwrap_or_default();
                self.options.tell(|| Event::HandedOff { from, to: to.clone(), tool: tool.name.clone() });
                self.wanted = vec![tool.name.clone()];
            } else if super::tools::may_run(tool, self.agent.as_deref(), self.options.planning) {
                self.options.tell(|| Event::Loaded { agent: self.agent.clone(), tool: tool.name.clone() });
            }
        }
        self.agent = record.agents.last().cloned().or(self.agent.take());
        self.busy.extend(record.agents.iter().skip(1).cloned());
    }

    /// Runs the calls of one answer: all at once if none changes anything, and else in their order.
    pub async fn run_calls(&mut self, calls: &[Call]) -> Vec<String> {
        let catalog = self.supervisor.registry.catalog();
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
        let step = match self.supervisor.toolbox.run(invocation, self.options.planning).await {
            // Anthropic refuses an empty result.
            Ok(result) if result.trim().is_empty() => Step::new(tool, arguments, "Done, with no output."),
            Ok(result) => Step::new(tool, arguments, result),
            Err(cause) => Step { failed: true, ..Step::new(tool, arguments, format!("Error: {cause}")) },
        };
        self.options.tell(|| Event::Returned { agent: agent.clone(), step: step.clone() });
        step
    }
}

pub(super) fn text_of(blocks: &[Block]) -> String {
    blocks.iter().filter_map(Block::text).collect::<String>().trim().to_owned()
}
