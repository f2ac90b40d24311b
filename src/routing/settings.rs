//! What a router is set up with.

use std::sync::Arc;
use std::time::Duration;

use super::chooser::Chooser;
use crate::embed::Encoder;
use crate::registry::Registry;
use crate::select::{Indexer, Limits, globs};

#[derive(Clone)]
pub(crate) struct RoutingSettings {
    /// `None` leaves the choice to keywords and the LLM.
    pub encoder: Option<Arc<Encoder>>,
    pub embed_wait: Duration,
    pub chooser: Option<Chooser>,
    pub learn: bool,
    pub pins: Vec<String>,
    pub limits: Limits,
    pub registry: Option<Arc<Registry>>,
    /// A request with more tools passes untouched.
    pub max_catalog: usize,
}

impl Default for RoutingSettings {
    fn default() -> Self {
        Self {
            encoder: None,
            embed_wait: Duration::from_secs(2),
            chooser: None,
            learn: false,
            pins: Vec::new(),
            limits: Limits::default(),
            registry: None,
            max_catalog: 10_000,
        }
    }
}

impl RoutingSettings {
    /// For callers whose picks must not depend on the machine's speed: embeddings are always waited for.
    pub fn patient() -> Self {
        Self { embed_wait: Duration::MAX, ..Self::default() }
    }

    /// What makes the catalogs' selectors. The router has checked the pins.
    pub fn indexer(&self) -> Indexer {
        Indexer::new(self.encoder.clone(), globs(&self.pins).unwrap_or_default(), self.limits)
    }
}
