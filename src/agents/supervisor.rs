//! Routes each message to its agents, and runs them.

use std::fmt;
use std::sync::Arc;

use futures_util::future::join_all;

use super::agent_run::AgentRun;
use super::conversation::Conversation;
use super::crew::Crew;
use super::desk::Desk;
use super::event::Event;
use super::merge::merge;
use super::options::Options;
use super::reply::{Part, Reply};
use super::toolbox::may_run;
use crate::conversation::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::registry::Registry;
use crate::routing::{agents_for, explain_agents};
use crate::select::Pick;
use crate::turn;
use crate::wire::{Block, Draft};

/// An agent starts with the picks that have this share of its likeliest one's chance. It can ask for the rest.
const WORTH_GIVING: f32 = 0.1;

/// Routes messages to a registry's agents. Build it once and share it between conversations.
pub struct Supervisor {
    pub(super) crew: Crew,
}

/// An agent, or the one assistant of a registry without agents, and the tools that it starts with.
struct Assignment {
    agent: Option<String>,
    tools: Vec<String>,
}

impl Supervisor {
    /// Its registry, with the tools of the MCP servers.
    pub fn registry(&self) -> &Registry {
        &self.crew.registry
    }

    /// Answers the user's next message.
    ///
    /// # Errors
    /// If every agent that had the message failed. The message is then no part of the conversation,
    /// and the error names the tools that had run.
    pub async fn ask(&self, conversation: &mut Conversation, message: &str) -> Result<Reply> {
        self.ask_with(conversation, message, &Options::default()).await
    }

    /// As [`Self::ask`], with an agent of your choice, in plan mode, or with an observer.
    ///
    /// # Errors
    /// As for [`Self::ask`], or if `options` name an agent that the registry lacks.
    pub async fn ask_with(&self, conversation: &mut Conversation, message: &str, options: &Options) -> Result<Reply> {
        if message.trim().is_empty() {
            return Err(Error::new(ErrorKind::Setting, "the message is empty"));
        }
        let assignments = self.assign(conversation, message, options).await?;
        let busy: Vec<String> = assignments.iter().filter_map(|assignment| assignment.agent.clone()).collect();
        let takers = Arc::default();
        let is_streamed = options.streaming && assignments.len() == 1;
        let run = |Assignment { agent, tools }| {
            options.tell(|| Event::Routed { agent: agent.clone(), tools: tools.clone() });
            let draft = conversation.draft_for(&agent, message, &self.crew.blank);
            let mut run = AgentRun::new(&self.crew, options, conversation.state(), message);
            run.agent = agent;
            run.wanted = tools;
            run.is_streamed = is_streamed;
            run.busy.clone_from(&busy);
            run.takers = Arc::clone(&takers);
            run.ledger = Some(conversation.ledger());
            run.run(draft)
        };
        let (parts, drafts): (Vec<Part>, Vec<Draft>) =
            join_all(assignments.into_iter().map(run)).await.into_iter().unzip();
        let reply = merge(&self.crew, message, parts).await?;
        conversation.record(message, &reply, drafts);
        Ok(reply)
    }

    /// Makes one model call for `desk`, runs the tools that it calls, and adds them to the desk's steps.
    /// Returns the answer once the model calls none. Between steps, show it the desk's current state.
    ///
    /// A desk has all the registry's tools, unless `options` name an agent.
    ///
    /// # Errors
    /// If the provider or a plugin fails, a prompt slot is invalid, or the token limit cut off a call.
    pub async fn step(&self, desk: &mut Desk, options: &Options) -> Result<Option<String>> {
        let (draft, layout) = desk.lay_out(&self.crew.blank)?;
        let mut run = self.run_at(desk, options)?;
        let answer = self.crew.in_time(run.ask_model(&draft, Some(layout))).await?;
        let calls: Vec<Call> = answer.blocks.iter().filter_map(Block::call).cloned().collect();
        run.run_calls(&calls).await;
        let answer = calls.is_empty().then(|| answer.text(&desk.purpose));
        if let Some(text) = &answer {
            options.tell(|| Event::Answered { agent: run.agent.clone(), text: text.clone() });
        }
        (desk.steps, desk.holders) = (run.steps, run.busy);
        Ok(answer)
    }

    /// The body of the request that [`Self::step`] would send first, in the provider's format. Nothing is sent.
    ///
    /// # Errors
    /// If a plugin fails, or a prompt slot is invalid.
    pub async fn render(&self, desk: &Desk, options: &Options) -> Result<String> {
        let (draft, layout) = desk.lay_out(&self.crew.blank)?;
        let (body, _) =
            turn::preview(&self.crew.engine, self.run_at(desk, options)?.request(&draft, Some(layout))).await?;
        Ok(body.unwrap_or_else(|| draft.body()).to_string())
    }

    fn run_at<'a>(&'a self, desk: &'a Desk, options: &'a Options) -> Result<AgentRun<'a>> {
        let mut run = AgentRun::new(&self.crew, options, &desk.state, &desk.purpose);
        run.busy = match self.addressee(options)? {
            Some(first) if desk.holders.first().is_some_and(|holder| holder == first) => desk.holders.clone(),
            first => first.map(str::to_owned).into_iter().collect(),
        };
        run.agent = run.busy.last().cloned();
        run.wanted = desk.steps.iter().map(|step| step.tool.clone()).collect();
        run.steps.clone_from(&desk.steps);
        Ok(run)
    }

    async fn assign(&self, conversation: &Conversation, message: &str, options: &Options) -> Result<Vec<Assignment>> {
        let named = self.addressee(options)?;
        let catalog = self.crew.registry.catalog();
        let selection = explain_agents(&self.crew.engine.router, &catalog, &conversation.recent_with(message)).await?;
        let mut agents = named.map_or_else(|| agents_for(&selection, conversation.agents()), |named| vec![named]);
        if agents.is_empty() {
            agents.extend(self.crew.registry.agents().next());
        }
        let assignment = |agent: Option<&str>| {
            let picks = || selection.picks().iter().filter(|pick| may_run(pick.tool(), agent, options.planning));
            let floor = WORTH_GIVING * picks().map(Pick::confidence).fold(0.0, f32::max);
            let tools = picks().filter(|pick| pick.confidence() >= floor).map(|pick| pick.tool().name().to_owned());
            Assignment { agent: agent.map(str::to_owned), tools: tools.collect() }
        };
        if agents.is_empty() {
            return Ok(vec![assignment(None)]);
        }
        Ok(agents.into_iter().map(Some).map(assignment).collect())
    }

    fn addressee(&self, options: &Options) -> Result<Option<&str>> {
        options.agent.as_deref().map(|name| self.agent_named(name)).transpose()
    }

    pub(crate) fn agent_named(&self, name: &str) -> Result<&str> {
        self.crew.registry.agent_named(name).ok_or_else(|| {
            let agents = self.crew.registry.agents().collect::<Vec<_>>().join(", ");
            let known = if agents.is_empty() { "it has none".to_owned() } else { format!("it has {agents}") };
            Error::new(ErrorKind::Setting, format!("the registry has no agent named `{name}`; {known}"))
        })
    }
}

impl fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut supervisor = f.debug_struct("Supervisor");
        supervisor.field("registry", &self.crew.registry).field("provider", &self.crew.provider).finish_non_exhaustive()
    }
}
