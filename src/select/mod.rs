//! The two-stage router: keywords and BM25, then embeddings, fused into a chance for each tool.

mod addresses;
mod bm25;
mod builder;
mod context;
mod cues;
mod cut;
mod find;
mod gist;
mod keywords;
mod query;
mod rank;
mod scores;
mod selection;
mod semantic;
mod taught;
mod terms;

use std::sync::{Arc, OnceLock};

use globset::GlobSet;

#[cfg(feature = "turn")]
pub(crate) use addresses::in_words;
#[cfg(feature = "cli")]
pub(crate) use bm25::shared_terms;
pub use builder::SelectorBuilder;
#[cfg(feature = "cli")]
pub(crate) use builder::Stages;
pub(crate) use builder::{Limits, globs};
pub(crate) use cut::Evidence;
pub(crate) use query::Query;
pub use selection::{Pick, Reason, Selection};
#[cfg(feature = "cli")]
pub(crate) use terms::terms;

use crate::catalog::Catalog;
use crate::conversation::Message;
use crate::embed::Encoder;
use crate::error::Result;
use bm25::Bm25;
use gist::Gist;
use keywords::Keywords;
use semantic::Semantic;

/// Tools by which agent frameworks hand a conversation on, or return structured output.
const STRUCTURAL: [&str; 6] =
    ["transfer_to_", "transfer_back_to_", "final_result", "final_answer", "structuredoutput", "structured_output"];

/// A coding agent's own hands, which nearly every task needs and hardly any request names.
const STAPLES: [&str; 7] = ["Bash", "Read", "Edit", "Write", "shell_command", "exec_command", "write_stdin"];

/// Picks the tools of one catalog that a turn needs. Build it once and share it between threads.
pub struct Selector {
    catalog: Catalog,
    keywords: Keywords,
    bm25: Bm25,
    gist: Option<Gist>,
    encoder: Option<Arc<Encoder>>,
    /// Set once the tools are embedded; `None` if that failed.
    semantic: OnceLock<Option<Semantic>>,
    always: Vec<(usize, Reason)>,
    limits: Limits,
}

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
        SelectorBuilder::new(catalog)
    }

    /// The tools that it chooses among.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The tools for one request of a user's. This may run the model, which takes some milliseconds.
    pub fn select(&self, request: &str) -> Selection {
        self.select_for(&[Message::user(request)])
    }

    /// The tools for the next answer in a conversation.
    pub fn select_for(&self, conversation: &[Message]) -> Selection {
        self.select_with(&Query::new(conversation, &self.catalog), Evidence::ALL)
    }

    /// Selects without the transformer until [`Self::prepare`] has run.
    pub(crate) fn unprepared(catalog: Catalog, encoder: Option<Arc<Encoder>>, pins: &GlobSet, limits: Limits) -> Self {
        let reason = |name: &str| match name.to_lowercase() {
            _ if pins.is_match(name) || STAPLES.contains(&name) => Some(Reason::Pinned),
            name if STRUCTURAL.iter().any(|prefix| name.starts_with(prefix)) => Some(Reason::Structural),
            _ => None,
        };
        let always = catalog.tools().enumerate().filter_map(|(at, tool)| Some((at, reason(&tool.name)?))).collect();
        let bm25 = Bm25::new(&catalog);
        Self {
            keywords: Keywords::new(&catalog),
            gist: encoder
                .as_ref()
                .filter(|_| limits.stages.bm25)
                .and_then(|encoder| Gist::new(&catalog, &bm25, encoder)),
            bm25,
            encoder,
            semantic: OnceLock::new(),
            always,
            limits,
            catalog,
        }
    }

    /// Embeds the tools, once however many threads ask.
    pub(crate) fn prepare(&self) {
        self.semantic.get_or_init(|| {
            let embedded = Semantic::new(&self.catalog, Arc::clone(self.encoder.as_ref()?));
            embedded
                .inspect_err(|error| {
                    tracing::warn!("cannot embed the tools, so keywords alone choose among them: {error}")
                })
                .ok()
        });
    }

    fn semantic(&self) -> Option<&Semantic> {
        self.semantic.get()?.as_ref()
    }
}

#[cfg(feature = "turn")]
impl Selector {
    /// The tools that are selected whatever is asked.
    pub(crate) fn always(&self) -> impl Iterator<Item = usize> {
        self.always.iter().map(|(at, _)| *at)
    }

    pub(crate) fn is_prepared(&self) -> bool {
        self.encoder.is_none() || self.semantic.get().is_some()
    }

    pub(crate) fn experience<'a>(
        &self,
        lessons: impl Iterator<Item = &'a crate::learn::Lesson>,
    ) -> Option<crate::learn::Experience> {
        let words = self
            .gist
            .as_ref()
            .map_or_else(|| ndarray::Array2::zeros((self.catalog.len(), 0)), |gist| gist.vectors.clone());
        Some(crate::learn::Experience::new(&self.catalog, self.semantic()?.vectors.clone(), words, lessons))
    }
}

impl std::fmt::Debug for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Selector")
            .field("tools", &self.catalog.len())
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
