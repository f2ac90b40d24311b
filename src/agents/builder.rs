//! A supervisor's settings.

use std::sync::Arc;
use std::time::Duration;

use super::tools::Toolbox;
use super::{Merge, Supervisor};
use crate::assembly::Rewrite;
use crate::embed::{Embedder, Encoder, Model};
use crate::error::{Error, ErrorKind, Result};
use crate::provider::Provider;
use crate::registry::Registry;
use crate::turn::{Engine, Settings};

/// How far the work on one message may go.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bounds {
    pub agent_timeout: Duration,
    pub tool_timeout: Duration,
    pub max_steps: usize,
    pub merge: Merge,
}

impl Default for Bounds {
    fn default() -> Self {
        let (agent_timeout, tool_timeout) = (Duration::from_secs(300), Duration::from_secs(60));
        Self { agent_timeout, tool_timeout, max_steps: 20, merge: Merge::default() }
    }
}

/// Settings for a [`Supervisor`].
#[must_use]
pub struct SupervisorBuilder {
    registry: Registry,
    provider: Provider,
    embedder: Option<Arc<dyn Embedder>>,
    settings: Settings,
    bounds: Bounds,
}

impl SupervisorBuilder {
    pub(super) fn new(registry: Registry, provider: Provider) -> Self {
        Self { registry, provider, embedder: None, settings: Settings::default(), bounds: Bounds::default() }
    }

    /// Adds a plugin. They run in the order of these calls, after the agent's scope and plan mode.
    pub fn plugin(mut self, plugin: impl Rewrite + 'static) -> Self {
        self.settings.rewrites.push(Arc::new(plugin));
        self
    }

    /// Routes with this embedder in place of the registry's model: one of your own, or a shared one.
    pub fn embedder(self, embedder: Arc<dyn Embedder>) -> Self {
        Self { embedder: Some(embedder), ..self }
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
        let Self { registry, provider, embedder, mut settings, bounds } = self;
        let registry = registry.connect().await?;
        let model = Some(registry.model().unwrap_or("english")).filter(|name| !name.eq_ignore_ascii_case("none"));
        let model = model.map(Model::new);
        let load = move || match embedder {
            Some(embedder) => Ok(Some(Encoder::new(embedder, &Model::default().cache()))),
            None => model.as_ref().map(Encoder::load).transpose(),
        };
        let loaded = tokio::task::spawn_blocking(load).await.map_err(|error| Error::new(ErrorKind::Model, error))?;
        settings.encoder = loaded?.map(Arc::new);
        settings.limits.max_tools = registry.max_tools().unwrap_or(settings.limits.max_tools);
        Supervisor::new(Arc::new(registry), provider, settings, bounds)
    }
}

impl Supervisor {
    /// `registry` must be connected.
    pub(crate) fn new(registry: Arc<Registry>, provider: Provider, settings: Settings, bounds: Bounds) -> Result<Self> {
        let catalog = registry.catalog();
        if catalog.is_empty() {
            return Err(Error::new(
                ErrorKind::Registry,
                "the registry defines no tool, and has no server that lists one",
            ));
        }
        let mut blank = provider.draft();
        blank.offer(catalog.tools());
        Ok(Self {
            engine: Engine::new(Settings { registry: Some(Arc::clone(&registry)), ..settings.patient() })?,
            toolbox: Toolbox::new(Arc::clone(&registry), bounds.tool_timeout),
            registry,
            provider,
            blank,
            bounds,
        })
    }
}
