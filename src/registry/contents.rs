//! What a registry holds, and how it is looked up.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::entry::Entry;
use super::handler::Handler;
use super::mistakes::Origin;
use crate::assembly::{PlanMode, PromptSlot};
use crate::catalog::{Catalog, Tool};
use crate::mcp::{Connection, McpServer, Offer};

/// Tools, and the agents that own them. Cloning shares the handlers and the MCP connections.
#[derive(Clone, Default)]
pub struct Registry {
    /// Globs first, so that an entry for one name has the last word.
    pub(super) entries: Vec<Entry>,
    /// So many of them, at the front, stand for the servers' tools.
    pub(super) entries_of_servers: usize,
    pub(super) agents: Vec<Agent>,
    pub(super) servers: Vec<Server>,
    /// The servers' tools, under every name that a request may give them.
    pub(super) names: HashMap<String, Names>,
    /// The same, under their names here.
    pub(super) served: HashMap<String, Served>,
    /// By server and tool. A name is given once, so none that a model has seen ever means another tool.
    pub(super) given_names: HashMap<(String, String), String>,
    /// The tools that its entries define.
    pub(super) declared: Catalog,
    pub(super) catalog: Catalog,
    pub(super) model: Option<String>,
    pub(super) max_tools: Option<usize>,
    pub(super) plan_mode: PlanMode,
    /// Those that it was read from, imports included.
    pub(crate) files: Vec<std::path::PathBuf>,
}

#[derive(Clone)]
pub(super) struct Agent {
    pub name: String,
    pub prompt: String,
    pub origin: Origin,
}

#[derive(Clone)]
pub(super) struct Server {
    pub name: String,
    pub origin: Origin,
    /// `None` once it has been tried.
    pub waiting: Option<McpServer>,
    pub connection: Option<Arc<Connection>>,
    /// What the catalog holds of it.
    pub offer: Option<Arc<Offer>>,
}

impl Server {
    pub fn new(name: String, server: McpServer, origin: Origin) -> Self {
        Self { name, origin, waiting: Some(server), connection: None, offer: None }
    }

    pub fn tools(&self) -> Vec<Served> {
        let (Some(connection), Some(offer)) = (&self.connection, &self.offer) else { return Vec::new() };
        let served = |position| Served {
            server: self.name.clone(),
            connection: Arc::clone(connection),
            offer: Arc::clone(offer),
            position,
        };
        (0..offer.tools.len()).map(served).collect()
    }
}

/// A tool of a server's.
#[derive(Clone)]
pub(crate) struct Served {
    pub server: String,
    pub connection: Arc<Connection>,
    pub offer: Arc<Offer>,
    position: usize,
}

impl Served {
    /// As the server lists it.
    pub fn tool(&self) -> &rmcp::model::Tool {
        &self.offer.tools[self.position]
    }
}

#[derive(Clone)]
pub(super) struct Names {
    pub here: String,
    /// Before its server's name was put in front.
    pub own: String,
}

impl Registry {
    /// The tools that it defines and, once it is connected, those of its MCP servers.
    pub fn catalog(&self) -> Catalog {
        self.catalog.clone()
    }

    /// The names of its agents. Each MCP server is one.
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        self.agents.iter().map(|agent| agent.name.as_str())
    }

    /// The names of its MCP servers.
    pub(crate) fn servers(&self) -> impl Iterator<Item = &str> {
        self.servers.iter().map(|server| server.name.as_str())
    }

    /// Those that have been started, each with its name.
    pub(crate) fn connections(&self) -> impl Iterator<Item = (&str, &Arc<Connection>)> {
        self.servers.iter().filter_map(|server| Some((server.name.as_str(), server.connection.as_ref()?)))
    }

    pub(crate) fn served(&self, tool: &str) -> Option<&Served> {
        self.served.get(tool)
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
        entry.matches(tool) || self.names.get(tool).is_some_and(is_meant)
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
