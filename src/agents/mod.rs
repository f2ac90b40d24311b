//! A supervisor that routes each message to the agents that own its tools, and runs them.
//!
//! ```no_run
//! use toolsieve::Provider;
//! use toolsieve::agents::{Conversation, Supervisor};
//! use toolsieve::registry::Registry;
//!
//! # async fn example() -> Result<(), toolsieve::Error> {
//! let provider = Provider::new("chat", "http://localhost:8080", "my-model")?;
//! let supervisor = Supervisor::builder(Registry::load("mcp.json")?, provider).build().await?;
//! let mut conversation = Conversation::new();
//! let reply = supervisor.ask(&mut conversation, "What time is it in Chengdu?").await?;
//! println!("{}", reply.text);
//! # Ok(())
//! # }
//! ```

mod builder;
mod conversation;
mod desk;
mod event;
mod merge;
mod options;
mod shift;
mod tools;

use std::fmt;
use std::sync::Arc;

use futures_util::future::join_all;

pub(crate) use builder::Bounds;
pub use builder::SupervisorBuilder;
pub use conversation::Conversation;
pub use desk::{Desk, DeskState};
pub use event::Event;
pub use merge::{Merge, Part, Reply};
pub use options::Options;

use crate::error::{Error, ErrorKind, Result};
use crate::provider::Provider;
use crate::registry::Registry;
use crate::select::Pick;
use crate::turn::{Engine, agents_for};
use crate::wire::Draft;
use shift::Shift;
use tools::Toolbox;

/// An agent starts with the picks that have this share of its likeliest one's chance. It can ask for the rest.
const WORTH_GIVING: f32 = 0.1;

/// Routes messages to a registry's agents. Build it once and share it between conversations.
pub struct Supervisor {
    engine: Arc<Engine>,
    registry: Arc<Registry>,
    provider: Provider,
    toolbox: Toolbox,
    /// A request that holds every tool, as a client's would, and nothing else.
    blank: Draft,
    bounds: Bounds,
}

/// An agent, or the one assistant of a registry without agents, and the tools that it starts with.
struct Assignment {
    agent: Option<String>,
    tools: Vec<String>,
}

impl Supervisor {
    /// A supervisor whose agents all talk to `provider`.
    pub fn builder(registry: Registry, provider: Provider) -> SupervisorBuilder {
        SupervisorBuilder::new(registry, provider)
    }

    /// Its registry, with the tools of the MCP servers.
    pub fn registry(&self) -> &Registry {
        &self.registry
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
        let run = |Assignment { agent, tools }| {
            options.tell(|| Event::Routed { agent: agent.clone(), tools: tools.clone() });
            let draft = conversation.draft_for(&agent, message, &self.blank);
            let mut shift = Shift::new(self, options, conversation.state(), message);
            (shift.agent, shift.wanted, shift.busy, shift.takers) = (agent, tools, busy.clone(), Arc::clone(&takers));
            shift.run(draft)
        };
        let (parts, drafts): (Vec<Part>, Vec<Draft>) =
            join_all(assignments.into_iter().map(run)).await.into_iter().unzip();
        let reply = self.merge(message, parts).await?;
        conversation.record(message, &reply, drafts);
        Ok(reply)
    }

    async fn assign(&self, conversation: &Conversation, message: &str, options: &Options) -> Result<Vec<Assignment>> {
        let named = self.addressee(options)?;
        let catalog = self.registry.catalog();
        let selection = self.engine.select_for_agents(&catalog, &conversation.recent_with(message)).await?;
        let mut agents = named.map_or_else(|| agents_for(&selection, conversation.agents()), |named| vec![named]);
        if agents.is_empty() {
            agents.extend(self.registry.agents().next());
        }
        let assignment = |agent: Option<&str>| {
            let picks = || selection.picks().iter().filter(|pick| tools::may_run(pick.tool(), agent, options.planning));
            let floor = WORTH_GIVING * picks().map(Pick::confidence).fold(0.0, f32::max);
            let tools = picks().filter(|pick| pick.confidence() >= floor).map(|pick| pick.tool().name().to_owned());
            Assignment { agent: agent.map(str::to_owned), tools: tools.collect() }
        };
        if agents.is_empty() {
            return Ok(vec![assignment(None)]);
        }
        Ok(agents.into_iter().map(Some).map(assignment).collect())
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let patience = self.bounds.agent_timeout;
        let late = |_| Error::new(ErrorKind::Provider, format!("no answer within {patience:?}"));
        tokio::time::timeout(patience, work).await.map_err(late)?
    }

    fn addressee(&self, options: &Options) -> Result<Option<&str>> {
        options.agent.as_deref().map(|name| self.agent_named(name)).transpose()
    }

    pub(crate) fn agent_named(&self, name: &str) -> Result<&str> {
        self.registry.agent_named(name).ok_or_else(|| {
            let agents = self.registry.agents().collect::<Vec<_>>().join(", ");
            let known = if agents.is_empty() { "it has none".to_owned() } else { format!("it has {agents}") };
            Error::new(ErrorKind::Setting, format!("the registry has no agent named `{name}`; {known}"))
        })
    }
}

impl fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut supervisor = f.debug_struct("Supervisor");
        supervisor.field("registry", &self.registry).field("provider", &self.provider).finish_non_exhaustive()
    }
}
