//! What a registry says of one tool, or of all the tools that a glob matches.

use std::fmt::{self, Display};
use std::sync::Arc;

use globset::GlobMatcher;

use super::handler::{self, Handler, HandlerError, Invocation};
use super::mistakes::Origin;
use crate::assembly::PromptSlot;
use crate::catalog::{Hints, Tool};

/// A tool with all that the model does not see of it, or an annotation of tools that are defined elsewhere.
///
/// All the entries that match a tool apply. Keywords and examples add up; of the rest, an entry for
/// the name outranks a glob, and a later entry an earlier one.
#[derive(Clone, Default)]
#[must_use]
pub struct Entry {
    pub(super) name: String,
    pub(super) glob: Option<GlobMatcher>,
    pub(super) definition: Option<Tool>,
    pub(super) summary: Option<String>,
    pub(super) keywords: Vec<String>,
    pub(super) examples: Vec<String>,
    pub(super) agent: Option<(String, Origin)>,
    pub(super) read_only: Option<bool>,
    pub(super) slot: Option<PromptSlot>,
    pub(super) handler: Option<Arc<Handler>>,
    pub(super) remote: Option<Remote>,
    pub(super) origin: Origin,
}

/// The tool of an MCP server's that stands behind an entry.
#[derive(Clone)]
pub(super) struct Remote {
    pub server: String,
    pub tool: String,
    pub origin: Origin,
}

impl Entry {
    /// Defines `tool`.
    pub fn new(mut tool: Tool) -> Self {
        // Hints do not travel in a request, so they are kept here and applied to its tools.
        let Hints { summary, keywords, examples, agent, read_only } = std::mem::take(&mut tool.hints);
        let (agent, read_only) = (agent.map(|agent| (agent, Origin::default())), read_only.then_some(true));
        let (name, definition) = (tool.name.clone(), Some(tool));
        Self { name, definition, summary, keywords, examples, agent, read_only, ..Self::default() }
    }

    /// Annotates the tools with this name or glob: those of a file, of an MCP server or of a request.
    pub fn matching(pattern: impl Into<String>) -> Self {
        Self { name: pattern.into(), ..Self::default() }
    }

    /// A few words that the router reads.
    pub fn with_summary(self, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }

    /// Words that always select the tool when the user writes them.
    pub fn with_keywords(mut self, keywords: impl IntoIterator<Item: Into<String>>) -> Self {
        self.keywords.extend(keywords.into_iter().map(Into::into));
        self
    }

    /// Requests that need the tool, as users would write them.
    pub fn with_examples(mut self, examples: impl IntoIterator<Item: Into<String>>) -> Self {
        self.examples.extend(examples.into_iter().map(Into::into));
        self
    }

    /// The one agent that may run it. A tool without an owner is every agent's.
    pub fn with_agent(self, agent: impl Into<String>) -> Self {
        Self { agent: Some((agent.into(), Origin::default())), ..self }
    }

    /// Whether it changes nothing, and so stays in plan mode. This outranks an MCP annotation.
    pub fn with_read_only(self, read_only: bool) -> Self {
        Self { read_only: Some(read_only), ..self }
    }

    /// Text that it adds to each model call in which it is active.
    pub fn with_slot(self, slot: PromptSlot) -> Self {
        Self { slot: Some(slot), ..self }
    }

    /// The function that runs it. The model is told the result as it displays.
    pub fn with_handler<F, T>(self, handler: impl Fn(Invocation) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, HandlerError>> + Send + 'static,
        T: Display,
    {
        Self { handler: Some(handler::boxed(handler)), ..self }
    }

    /// Has the tool `tool` of the MCP server `server` run it. That tool is then known by this entry's
    /// name alone, and gives it the description and the schema that it lacks.
    pub fn with_mcp_handler(self, server: impl Into<String>, tool: impl Into<String>) -> Self {
        Self { remote: Some(Remote { server: server.into(), tool: tool.into(), origin: Origin::default() }), ..self }
    }

    pub(super) fn is_glob(&self) -> bool {
        self.name.contains(['*', '?', '[', '{'])
    }

    /// Whether it only says something of tools that are defined and run elsewhere.
    pub(super) fn is_annotation(&self) -> bool {
        self.definition.is_none() && self.remote.is_none() && self.handler.is_none()
    }

    pub(super) fn matches(&self, tool: &str) -> bool {
        match &self.glob {
            Some(glob) => glob.is_match(tool),
            None => self.name == tool,
        }
    }

    pub(super) fn annotate(&self, hints: &mut Hints) {
        hints.summary = self.summary.clone().or(hints.summary.take());
        hints.agent = self.agent.as_ref().map(|(agent, _)| agent.clone()).or(hints.agent.take());
        hints.read_only = self.read_only.unwrap_or(hints.read_only);
        for (all, more) in [(&mut hints.keywords, &self.keywords), (&mut hints.examples, &self.examples)] {
            let fresh: Vec<String> = more.iter().filter(|text| !all.contains(text)).cloned().collect();
            all.extend(fresh);
        }
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Entry").field("name", &self.name).finish_non_exhaustive()
    }
}
