//! All that the router derives from one catalog.

use std::sync::{Arc, OnceLock};

use globset::GlobSet;

use super::bm25::Bm25;
use super::keywords::Keywords;
use super::limits::Limits;
use super::selection::Reason;
use super::semantic::Semantic;
use super::word_vectors::WordVectors;
use crate::catalog::Catalog;
use crate::embed::Encoder;

/// Tools by which agent frameworks hand a conversation on, or return structured output.
const STRUCTURAL: [&str; 6] =
    ["transfer_to_", "transfer_back_to_", "final_result", "final_answer", "structuredoutput", "structured_output"];

/// A coding agent's own hands, which nearly every task needs and hardly any request names.
const STAPLES: [&str; 7] = ["Bash", "Read", "Edit", "Write", "shell_command", "exec_command", "write_stdin"];

pub(super) struct Index {
    pub catalog: Catalog,
    pub limits: Limits,
    pub keywords: Keywords,
    pub bm25: Bm25,
    pub word_vectors: Option<WordVectors>,
    /// The tools that are selected whatever is asked.
    pub always: Vec<(usize, Reason)>,
    encoder: Option<Arc<Encoder>>,
    /// Set once the tools are embedded; `None` if that failed.
    semantic: OnceLock<Option<Semantic>>,
}

impl Index {
    pub fn new(catalog: Catalog, encoder: Option<Arc<Encoder>>, pins: &GlobSet, limits: Limits) -> Self {
        let reason = |name: &str| match name.to_lowercase() {
            _ if pins.is_match(name) || STAPLES.contains(&name) => Some(Reason::Pinned),
            name if STRUCTURAL.iter().any(|prefix| name.starts_with(prefix)) => Some(Reason::Structural),
            _ => None,
        };
        let always = catalog.tools().enumerate().filter_map(|(at, tool)| Some((at, reason(&tool.name)?))).collect();
        let keywords = Keywords::new(&catalog);
        let bm25 = Bm25::new(&catalog);
        let word_vectors = match &encoder {
            Some(encoder) if limits.stages.bm25 => WordVectors::new(&catalog, &bm25, encoder),
            _ => None,
        };
        Self { catalog, limits, keywords, bm25, word_vectors, always, encoder, semantic: OnceLock::new() }
    }

    /// Embeds the tools, once however many threads ask.
    pub fn prepare(&self) {
        self.semantic.get_or_init(|| {
            let embedded = Semantic::new(&self.catalog, Arc::clone(self.encoder.as_ref()?));
            embedded
                .inspect_err(|error| {
                    tracing::warn!("cannot embed the tools, so keywords alone choose among them: {error}")
                })
                .ok()
        });
    }

    pub fn is_prepared(&self) -> bool {
        self.encoder.is_none() || self.semantic.get().is_some()
    }

    pub fn semantic(&self) -> Option<&Semantic> {
        self.semantic.get()?.as_ref()
    }
}
