//! A router as users set it up, before its model is loaded.

use std::sync::Arc;

use super::chooser::Chooser;
use super::settings::RoutingSettings;
use crate::embed::{Embedder, Encoder, Model, Runtime};
use crate::error::{Error, ErrorKind, Result};
use crate::registry::Registry;
use crate::select::Limits;

/// What gives the second stage its embeddings.
#[derive(Clone)]
pub(crate) enum Embeddings {
    /// The registry's model, else the English one.
    Default(Runtime),
    Model(Model),
    Embedder(Arc<dyn Embedder>),
    None,
}

impl Default for Embeddings {
    fn default() -> Self {
        Self::Default(Runtime::default())
    }
}

impl Embeddings {
    /// By the name that a flag or a registry gives.
    pub fn named(name: &str, runtime: Runtime) -> Self {
        if name.eq_ignore_ascii_case("none") { Self::None } else { Self::Model(Model::new(name).with_runtime(runtime)) }
    }

    fn default_for(registry: Option<&Registry>, runtime: Runtime) -> Self {
        Self::named(registry.and_then(Registry::model).unwrap_or("english"), runtime)
    }

    fn needs_download(&self, registry: Option<&Registry>) -> bool {
        match self {
            Self::Default(runtime) => Self::default_for(registry, *runtime).needs_download(None),
            Self::Model(model) => model.needs_download(),
            Self::Embedder(_) | Self::None => false,
        }
    }

    fn load(&self, registry: Option<&Registry>) -> Result<Option<Encoder>> {
        match self {
            Self::Default(runtime) => Self::default_for(registry, *runtime).load(None),
            Self::Model(model) => Encoder::load(model).map(Some),
            Self::Embedder(embedder) => Ok(Some(Encoder::new(Arc::clone(embedder), &Model::default().cache()))),
            Self::None => Ok(None),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct RouterOptions {
    pub embeddings: Embeddings,
    /// With its servers' tools.
    pub registry: Option<Arc<Registry>>,
    pub pins: Vec<String>,
    /// `None` leaves it to the registry.
    pub max_tools: Option<usize>,
    pub token_budget: Option<usize>,
    pub no_standing_tools: bool,
    pub chooser: Option<Chooser>,
}

impl RouterOptions {
    /// Whether loading needs no network.
    pub fn has_model_at_hand(&self) -> bool {
        !self.embeddings.needs_download(self.registry.as_deref())
    }

    /// Loads the model, which blocks, unless `rest` has one. What these options do not set is taken from `rest`.
    pub fn load(self, rest: RoutingSettings) -> Result<RoutingSettings> {
        let registry = self.registry.as_deref();
        let encoder = match &rest.encoder {
            Some(loaded) => Some(Arc::clone(loaded)),
            None => self.embeddings.load(registry)?.map(Arc::new),
        };
        if rest.learn && encoder.is_none() {
            return Err(Error::new(ErrorKind::Setting, "--learn needs an embedding model, and --model is `none`"));
        }
        let max_tools = self.max_tools.or(registry.and_then(Registry::max_tools)).unwrap_or(rest.limits.max_tools);
        Ok(RoutingSettings {
            // Keywords alone cannot tell when they are unsure.
            chooser: self.chooser.map(|chooser| if encoder.is_none() { chooser.always() } else { chooser }),
            encoder,
            pins: self.pins.into_iter().filter(|pin| !pin.trim().is_empty()).collect(),
            limits: Limits {
                max_tools,
                token_budget: self.token_budget,
                standing_tools: !self.no_standing_tools,
                ..rest.limits
            },
            registry: self.registry,
            ..rest
        })
    }

    /// As [`Self::load`], off the async workers.
    pub async fn load_off_worker(self, rest: RoutingSettings) -> Result<RoutingSettings> {
        let loading = tokio::task::spawn_blocking(move || self.load(rest));
        loading.await.map_err(|error| Error::caused(ErrorKind::Model, "cannot load the model", error))?
    }
}
