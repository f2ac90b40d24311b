//! A supervisor's settings.

use std::sync::Arc;
use std::time::Duration;

use super::crew::{Bounds, Crew};
use super::reply::Merge;
use super::supervisor::Supervisor;
use crate::assembly::Rewrite;
use crate::embed::Embedder;
use crate::error::Result;
use crate::provider::Provider;
use crate::registry::Registry;
use crate::routing::{Embeddings, RouterOptions, RoutingSettings};
use crate::turn::Settings;

/// Settings for a [`Supervisor`].
#[must_use]
pub struct SupervisorBuilder {
    registry: Registry,
    provider: Provider,
    embeddings: Embeddings,
    settings: Settings,
    bounds: Bounds,
}

impl SupervisorBuilder {
    /// Adds a plugin. They run in the order of these calls, after the agent's scope and plan mode.
    pub fn plugin(mut self, plugin: impl Rewrite + 'static) -> Self {
        self.settings.rewrites.push(Arc::new(plugin));
        self
    }

    /// Routes with this embedder in place of the registry's model: one of your own, or a shared one.
    pub fn embedder(self, embedder: Arc<dyn Embedder>) -> Self {
        Self { embeddings: Embeddings::Embedder(embedder), ..self }
    }

    /// For a model without tool calling: puts schemas into the prompt, and reads calls from its text.
    pub fn text_tools(mut self, text_tools: bool) -> Self {
        self.settings.text_tools = text_tools;
        self
    }

    /// How long one agent may work on one message; five minutes by default.
    pub fn agent_timeout(mut self, timeout: Duration) -> Self {
        self.bounds.agent_timeout = timeout;
        self
    }

    /// How long one handler may run before the model is told that it failed; a minute by default.
    pub fn tool_timeout(mut self, timeout: Duration) -> Self {
        self.bounds.tool_timeout = timeout;
        self
    }

    /// How often one agent may call tools and go on for one message; 20 by default.
    pub fn max_steps(mut self, steps: usize) -> Self {
        self.bounds.max_steps = steps;
        self
    }

    /// How many bytes of one result the model is told. Of a longer one it gets both ends. No bound by default.
    pub fn max_result(mut self, bytes: usize) -> Self {
        self.bounds.max_result = bytes;
        self
    }

    /// How the answers of several agents become one.
    pub fn merge(mut self, merge: Merge) -> Self {
        self.bounds.merge = merge;
        self
    }

    /// Starts the registry's MCP servers and loads its embedding model.
    ///
    /// # Errors
    /// If a server does not start, the model cannot be loaded, or the registry has no tool.
    pub async fn build(self) -> Result<Supervisor> {
        let Self { registry, provider, embeddings, mut settings, bounds } = self;
        let registry = Arc::new(registry.connect().await?);
        let router = RouterOptions { embeddings, registry: Some(Arc::clone(&registry)), ..RouterOptions::default() };
        settings.routing = router.load_off_worker(RoutingSettings::patient()).await?;
        Supervisor::new(registry, provider, settings, bounds)
    }
}

impl Supervisor {
    /// A supervisor whose agents all talk to `provider`.
    pub fn builder(registry: Registry, provider: Provider) -> SupervisorBuilder {
        let (embeddings, settings, bounds) = Default::default();
        SupervisorBuilder { registry, provider, embeddings, settings, bounds }
    }

    /// `registry` must be connected.
    pub(crate) fn new(registry: Arc<Registry>, provider: Provider, settings: Settings, bounds: Bounds) -> Result<Self> {
        Ok(Self { crew: Crew::new(registry, provider, settings, bounds)? })
    }
}
