//! A request's tools with all that is derived from them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use blake3::Hash;
use tokio::sync::{Semaphore, watch};

use super::settings::RoutingSettings;
use crate::catalog::Catalog;
use crate::json::Json;
use crate::schema::Validator;
use crate::select::{Indexer, Selector};
use crate::untrimmed::Untrimmed;
use crate::wire::{Format, KnownEntries, Toolset};

/// Further ones are too unlikely to be given.
const MAX_COMPANIONS: usize = 32;

/// What has been worked out for single tools, so that a changed catalog costs only its changes.
pub(crate) struct Known {
    entries: KnownEntries,
    indexer: Indexer,
}

impl Known {
    pub fn new(settings: &RoutingSettings) -> Self {
        Self { entries: KnownEntries::default(), indexer: settings.indexer() }
    }
}

pub(crate) struct IndexedCatalog {
    pub(super) key: Hash,
    pub(super) format: &'static str,
    /// The same for tools that differ only in where the client put its cache markers.
    pub digest: String,
    pub toolset: Arc<Toolset>,
    pub selector: Selector,
    validators: Vec<OnceLock<Validator>>,
    companions: Vec<OnceLock<Box<[usize]>>>,
    embedded: OnceLock<watch::Receiver<()>>,
}

impl IndexedCatalog {
    /// `descriptions` replace those of the tools that they name. This blocks.
    pub fn new(
        key: Hash,
        format: &dyn Format,
        lists: &[Json],
        descriptions: &BTreeMap<String, String>,
        settings: &RoutingSettings,
        known: &Known,
    ) -> Result<Self, Untrimmed> {
        let exceeds = |count: fn(&Json) -> usize| lists.iter().map(count).sum::<usize>() > settings.max_catalog;
        // Commas are far quicker to count than items, and never fewer.
        let commas = |list: &Json| 1 + list.as_str().bytes().filter(|byte| *byte == b',').count();
        if exceeds(commas) && exceeds(|list| list.items().len()) {
            return Err(Untrimmed::TooManyTools);
        }
        let toolset =
            Toolset::knowing((&known.entries, format.name()), &|entry| format.shape(entry), lists, descriptions);
        let mut toolset = toolset.map_err(|_| Untrimmed::Unreadable)?;
        match toolset.catalog.len() {
            0 => return Err(Untrimmed::NoTools),
            count if count > settings.max_catalog => return Err(Untrimmed::TooManyTools),
            _ => {}
        }
        if let Some(registry) = &settings.registry {
            toolset.catalog = registry.annotated(&toolset.catalog);
        }
        let catalog = toolset.catalog.clone();
        Ok(Self {
            key,
            format: format.name(),
            digest: hex::encode(&toolset.digest[..12]),
            validators: catalog.tools().map(|_| OnceLock::new()).collect(),
            companions: catalog.tools().map(|_| OnceLock::new()).collect(),
            selector: known.indexer.selector(catalog),
            toolset: Arc::new(toolset),
            embedded: OnceLock::new(),
        })
    }

    pub fn tools(&self) -> &Catalog {
        &self.toolset.catalog
    }

    /// What is wrong with the arguments of a call to the tool at `position`.
    pub fn fault(&self, position: usize, arguments: &str) -> Option<String> {
        let schema = self.tools().at(position).parameters.as_ref();
        self.validators[position].get_or_init(|| Validator::new(schema)).fault(arguments)
    }

    /// The tools that go with `tool`, nearest first. The first call takes time in proportion to the catalog.
    pub fn companions(&self, tool: usize) -> &[usize] {
        self.companions[tool].get_or_init(|| self.selector.companions(tool).into_iter().take(MAX_COMPANIONS).collect())
    }

    /// Works out the companions of `tools` off the async workers.
    pub async fn prepare_companions(self: &Arc<Self>, tools: impl IntoIterator<Item = usize>) {
        let unknown: Vec<usize> = tools.into_iter().filter(|tool| self.companions[*tool].get().is_none()).collect();
        if !unknown.is_empty() {
            let catalog = Arc::clone(self);
            let work = move || unknown.into_iter().for_each(|tool| _ = catalog.companions(tool));
            _ = tokio::task::spawn_blocking(work).await;
        }
    }

    /// Waits until the tools are embedded, which the first caller sets off and no caller cancels.
    pub(super) async fn embedded(self: &Arc<Self>, turns: &Arc<Semaphore>) {
        let start = || {
            let ((done, waiting), catalog, turns) = (watch::channel(()), Arc::downgrade(self), Arc::clone(turns));
            tokio::spawn(async move {
                // Each step queues anew, so a large catalog takes turns with those that come after it.
                while let (Ok(_turn), Some(catalog)) = (turns.acquire().await, catalog.upgrade()) {
                    let step = tokio::task::spawn_blocking(move || catalog.selector.prepare_step());
                    if !step.await.unwrap_or(false) {
                        break;
                    }
                }
                drop(done);
            });
            waiting
        };
        let _closed = self.embedded.get_or_init(start).clone().changed().await;
    }

    /// Of the tools as the client sent them.
    pub fn bytes(&self) -> usize {
        bytes_of(&self.toolset.sources)
    }
}

pub(super) fn bytes_of(lists: &[Json]) -> usize {
    lists.iter().map(|list| list.as_str().len()).sum()
}
