//! What the router may draw on, and how much it may pick.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::error::{Error, ErrorKind, Result};

/// What the router draws on. Only the baselines of `eval` leave something out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stages {
    pub keywords: bool,
    pub bm25: bool,
    pub embeddings: bool,
}

/// How much the router may pick, besides what must always be sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Limits {
    pub max_tools: usize,
    pub token_budget: Option<usize>,
    /// An agent's standing tools are always picked.
    pub standing_tools: bool,
    pub stages: Stages,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_tools: 15,
            token_budget: None,
            standing_tools: true,
            stages: Stages { keywords: true, bm25: true, embeddings: true },
        }
    }
}

/// Patterns for names, whatever their case.
pub(crate) fn globs(patterns: &[String]) -> Result<GlobSet> {
    let invalid = |error| Error::new(ErrorKind::Setting, error);
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(GlobBuilder::new(pattern.trim()).case_insensitive(true).build().map_err(invalid)?);
    }
    set.build().map_err(invalid)
}
