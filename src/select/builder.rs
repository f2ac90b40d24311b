//! How a selector is made.

use std::sync::Arc;

use super::indexer::Indexer;
use super::limits::{Limits, globs};
use super::selector::Selector;
use crate::catalog::Catalog;
use crate::embed::{Embedder, Encoder, Model};
use crate::error::Result;

impl Selector {
    /// A selector with the English model, which is downloaded on first use. This blocks while it
    /// embeds the tools that it has not seen before.
    ///
    /// # Errors
    /// If the model cannot be downloaded or loaded.
    pub fn new(catalog: Catalog) -> Result<Self> {
        Self::builder(catalog).build()
    }

    /// A selector with other than the default settings.
    pub fn builder(catalog: Catalog) -> SelectorBuilder {
        let stage2 = Stage2::Model(Model::default());
        SelectorBuilder { catalog, stage2, pins: Vec::new(), limits: Limits::default() }
    }
}

enum Stage2 {
    Model(Model),
    Embedder(Arc<dyn Embedder>),
    None,
}

/// Settings for a [`Selector`].
#[must_use]
pub struct SelectorBuilder {
    catalog: Catalog,
    stage2: Stage2,
    pins: Vec<String>,
    limits: Limits,
}

impl SelectorBuilder {
    /// Uses another model than the English one.
    pub fn model(self, model: Model) -> Self {
        Self { stage2: Stage2::Model(model), ..self }
    }

    /// Uses an embedder of your own, or one that several selectors share.
    pub fn embedder(self, embedder: Arc<dyn Embedder>) -> Self {
        Self { stage2: Stage2::Embedder(embedder), ..self }
    }

    /// Uses keywords and BM25 alone, and no model.
    pub fn lexical_only(self) -> Self {
        Self { stage2: Stage2::None, ..self }
    }

    /// Always selects the tools that match `pattern`, a name or a glob such as `git_*`.
    pub fn pin(mut self, pattern: impl Into<String>) -> Self {
        self.pins.push(pattern.into());
        self
    }

    /// Ranks at most this many tools into a selection; 15 by default. Fewer go in where the router is sure, or
    /// beside standing tools.
    pub fn max_tools(mut self, count: usize) -> Self {
        self.limits.max_tools = count;
        self
    }

    /// Ranks no more tools into a selection than fit into this many tokens, once simplified.
    pub fn token_budget(mut self, tokens: usize) -> Self {
        self.limits.token_budget = Some(tokens);
        self
    }

    /// Whether an agent's standing tools are always selected: those for asking the user, finishing, its to-do list, the
    /// shell and files. They are by default.
    pub fn standing_tools(mut self, keep: bool) -> Self {
        self.limits.standing_tools = keep;
        self
    }

    /// Loads the model and embeds the tools. This blocks.
    ///
    /// # Errors
    /// If a pattern is invalid, or the model cannot be downloaded or loaded.
    pub fn build(self) -> Result<Selector> {
        let pins = globs(&self.pins)?;
        let encoder = match self.stage2 {
            Stage2::Model(model) => Some(Encoder::load(&model)?),
            Stage2::Embedder(embedder) => Some(Encoder::new(embedder, &Model::default().cache())),
            Stage2::None => None,
        };
        let selector = Indexer::new(encoder.map(Arc::new), pins, self.limits).selector(self.catalog);
        selector.prepare();
        Ok(selector)
    }
}
