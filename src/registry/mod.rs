//! Tools with their summaries, keywords, owners and handlers, and agents with their prompts.
//!
//! ```
//! use toolsieve::Tool;
//! use toolsieve::registry::{Entry, Invocation, Registry};
//!
//! let forecast = Entry::new(Tool::new("get_forecast", "The weather for the coming days."))
//!     .with_keywords(["weather", "天气"])
//!     .with_agent("trip")
//!     .with_handler(|_: Invocation| async { Ok("Sunny, 24 °C.") });
//! let registry = Registry::builder().agent("trip", "You plan trips.").entry(forecast).build()?;
//! assert_eq!(registry.catalog().get("get_forecast").and_then(Tool::agent), Some("trip"));
//! # Ok::<(), toolsieve::Error>(())
//! ```

mod builder;
mod connect;
mod document;
mod entry;
mod file;
mod handler;
mod mistakes;
mod servers;
mod slot;

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use builder::RegistryBuilder;
pub use entry::Entry;
pub(crate) use handler::Handler;
pub use handler::{HandlerError, Invocation, Step};

pub use crate::mcp::McpServer;

use crate::assembly::{PlanMode, PromptSlot};
use crate::catalog::{Catalog, Tool};
use crate::error::Result;
use connect::{Names, Server};
use mistakes::Origin;

/// Tools, and the agents that own them. Cloning shares the handlers and the MCP connections.
#[derive(Clone, Default)]
pub struct Registry {
    /// Globs first, so that an entry for one name has the last word.
    entries: Vec<Entry>,
    agents: Vec<Agent>,
    servers: Vec<Server>,
    /// The servers' tools, under every name that a request may give them.
    served: HashMap<String, Names>,
    catalog: Catalog,
    model: Option<String>,
    max_tools: Option<usize>,
    plan_mode: PlanMode,
}

#[derive(Clone)]
struct Agent {
    name: String,
    prompt: String,
    origin: Origin,
}

impl Registry {
    /// A registry that is put together in code, from files, or both.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::default()
    }

    /// Reads a registry in TOML or JSON, or an `mcpServers` file. No server is started.
    ///
    /// # Errors
    /// With every mistake that the file holds, each on a line that says where it is.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::builder().file(path).build()
    }

    /// The tools that it defines and, once it is connected, those of its MCP servers.
    pub fn catalog(&self) -> Catalog {
        self.catalog.clone()
    }

    /// The names of its agents. Each MCP server is one.
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        self.agents.iter().map(|agent| agent.name.as_str())
    }

    pub(crate) fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    pub(crate) fn max_tools(&self) -> Option<usize> {
        self.max_tools
    }

    pub(crate) fn plan_mode(&self) -> PlanMode {
        self.plan_mode.clone()
    }

    /// The agent's name as it was declared, whatever the case of `name`.
    pub(crate) fn agent_named(&self, name: &str) -> Option<&str> {
        self.agents().find(|declared| declared.to_lowercase() == name.trim().to_lowercase())
    }

    pub(crate) fn agent_prompt(&self, agent: &str) -> Option<&str> {
        self.agents.iter().find(|declared| declared.name == agent).map(|agent| agent.prompt.as_str())
    }

    /// A request's tools, in the same order, with what the registry knows of them.
    pub(crate) fn annotated(&self, catalog: &Catalog) -> Catalog {
        catalog.edited(|tool| self.annotate(tool))
    }

    pub(crate) fn annotate(&self, tool: &mut Tool) {
        for entry in self.entries.iter().filter(|entry| self.applies(entry, &tool.name)) {
            entry.annotate(&mut tool.hints);
        }
    }

    /// What is said of a server's tool holds under whatever prefix it comes.
    fn applies(&self, entry: &Entry, tool: &str) -> bool {
        let is_meant = |names: &Names| entry.matches(&names.here) || entry.is_annotation() && entry.matches(&names.own);
        entry.matches(tool) || self.served.get(tool).is_some_and(is_meant)
    }

    pub(crate) fn slot(&self, tool: &str) -> Option<&PromptSlot> {
        self.entries.iter().rev().find_map(|entry| entry.slot.as_ref().filter(|_| self.applies(entry, tool)))
    }

    pub(crate) fn handler(&self, tool: &str) -> Option<&Arc<Handler>> {
        self.entries.iter().rev().find_map(|entry| entry.handler.as_ref().filter(|_| entry.matches(tool)))
    }

    /// The names and globs of the entries that fit none of its own tools, and so wait for a request's.
    #[cfg(feature = "cli")]
    pub(crate) fn annotations(&self) -> impl Iterator<Item = &str> {
        let is_idle = |entry: &&Entry| {
            entry.remote.is_none() && !self.catalog.tools().any(|tool| self.applies(entry, tool.name()))
        };
        self.entries.iter().filter(is_idle).map(|entry| entry.name.as_str())
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let agents: Vec<&str> = self.agents().collect();
        f.debug_struct("Registry").field("tools", &self.catalog.len()).field("agents", &agents).finish_non_exhaustive()
    }
}
