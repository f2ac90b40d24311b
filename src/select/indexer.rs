//! Makes selectors. It keeps each tool's profile, so a catalog with one changed tool costs one tool's work.

use std::sync::Arc;
use std::time::Duration;

use globset::GlobSet;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::index::Index;
use super::key::Key;
use super::limits::Limits;
use super::profile::Profile;
use super::selector::Selector;
use super::word_vectors::Vocabulary;
use crate::catalog::{Catalog, Hints, Tool};
use crate::embed::Encoder;

/// Some ten thousand tools. A selector shares the profiles of its own tools, and keeps them when this lets them go.
const MEMORY_BYTES: u64 = 48 << 20;
const IDLE: Duration = Duration::from_secs(3600);

pub(crate) struct Indexer {
    encoder: Option<Arc<Encoder>>,
    pins: GlobSet,
    limits: Limits,
    profiles: Cache<Key, Arc<Profile>>,
}

impl Indexer {
    pub fn new(encoder: Option<Arc<Encoder>>, pins: GlobSet, limits: Limits) -> Self {
        let profiles = Cache::builder()
            .max_capacity(MEMORY_BYTES)
            .weigher(|_, profile: &Arc<Profile>| u32::try_from(profile.bytes()).unwrap_or(u32::MAX))
            .eviction_policy(EvictionPolicy::lru())
            .time_to_idle(IDLE);
        Self { encoder, pins, limits, profiles: profiles.build() }
    }

    /// A selector that does without the transformer until it is prepared. This blocks.
    pub fn selector(&self, catalog: Catalog) -> Selector {
        let mut vocabulary = self.encoder.as_deref().filter(|_| self.limits.stages.bm25).and_then(Vocabulary::new);
        let profile = |tool| self.profiles.get_with(key(tool), || Arc::new(Profile::new(tool, vocabulary.as_mut())));
        let profiles = catalog.tools().map(profile).collect();
        Selector::over(Index::new(catalog, profiles, self.encoder.clone(), &self.pins, self.limits))
    }
}

/// Of all that a profile is made from.
fn key(tool: &Tool) -> Key {
    let Hints { summary, keywords, examples, .. } = &tool.hints;
    Key::of((&tool.name, &tool.description, &tool.parameters, summary, keywords, examples))
}
