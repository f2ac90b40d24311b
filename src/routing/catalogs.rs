//! Everything that is derived from a request's tools, made once for all the requests that repeat them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, PoisonError, RwLock};

use blake3::Hash;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::indexed::IndexedCatalog;
use super::settings::RoutingSettings;
use crate::json::Json;
use crate::untrimmed::Untrimmed;
use crate::wire::Format;

const MEMORY_BYTES: u64 = 256 << 20;
/// So many catalogs, each of at most so many bytes, are recognised without being hashed.
const RECENT: usize = 8;
const RECENT_BYTES: usize = 4 << 20;
/// A request waits for a new catalog's indexes, so there is a bound on its size as well as its count.
const MAX_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct Catalogs {
    settings: Arc<RoutingSettings>,
    all: Cache<Hash, Result<Arc<IndexedCatalog>, Untrimmed>>,
    recent: Arc<RwLock<VecDeque<Arc<IndexedCatalog>>>>,
}

impl Catalogs {
    pub fn new(settings: Arc<RoutingSettings>) -> Self {
        // The text is held some six times over, and each tool has two vectors.
        let bytes = |catalog: &Arc<IndexedCatalog>| 6 * catalog.bytes() + 4000 * catalog.tools().len();
        let weight = move |_: &Hash, catalog: &Result<_, _>| {
            u32::try_from(1000 + catalog.as_ref().map_or(0, bytes)).unwrap_or(u32::MAX)
        };
        let all = Cache::builder().max_capacity(MEMORY_BYTES).weigher(weight).eviction_policy(EvictionPolicy::lru());
        Self { settings, all: all.time_to_idle(std::time::Duration::from_secs(3600)).build(), recent: Arc::default() }
    }

    /// The recent list of tools that `text` starts with, which then needs no parsing.
    pub fn leading(&self, text: &str) -> Option<Json> {
        let recent = self.recent.read().unwrap_or_else(PoisonError::into_inner);
        let mut lists =
            recent.iter().filter_map(|catalog| catalog.toolset.sources.first()).filter(|list| list.is_array());
        lists.find(|list| text.starts_with(list.as_str())).cloned()
    }

    pub async fn get(
        &self,
        format: &'static dyn Format,
        lists: &[Json],
        descriptions: &BTreeMap<String, String>,
    ) -> Result<Arc<IndexedCatalog>, Untrimmed> {
        // What `leading` found has been compared once already.
        let is_equal = |(ours, theirs): (&Json, &Json)| std::ptr::eq(ours.as_str(), theirs.as_str()) || ours == theirs;
        let same = |catalog: &&Arc<IndexedCatalog>| {
            let sources = &catalog.toolset.sources;
            let is_alike = descriptions.is_empty() && catalog.format == format.name() && sources.len() == lists.len();
            is_alike && sources.iter().zip(lists).all(is_equal)
        };
        if let Some(catalog) = self.recent.read().unwrap_or_else(PoisonError::into_inner).iter().find(same) {
            return Ok(Arc::clone(catalog));
        }
        if lists.iter().map(|list| list.as_str().len()).sum::<usize>() > MAX_BYTES {
            return Err(Untrimmed::TooManyTools);
        }
        let mut key = blake3::Hasher::new();
        key.update(format!("{} {descriptions:?}", format.name()).as_bytes());
        let key = lists.iter().fold(&mut key, |key, list| key.update(list.as_str().as_bytes())).finalize();
        let catalog = match self.all.get(&key) {
            Some(catalog) => catalog?,
            None => {
                let (this, lists, descriptions) = (self.clone(), lists.to_vec(), descriptions.clone());
                let build = move || {
                    this.all.get_with(key, || {
                        IndexedCatalog::new(key, format, &lists, &descriptions, &this.settings).map(Arc::new)
                    })
                };
                tokio::task::spawn_blocking(build).await.map_err(|_| Untrimmed::InternalError)??
            }
        };
        let mut recent = self.recent.write().unwrap_or_else(PoisonError::into_inner);
        if descriptions.is_empty() && catalog.bytes() <= RECENT_BYTES && recent.iter().all(|other| other.key != key) {
            recent.truncate(RECENT - 1);
            recent.push_front(Arc::clone(&catalog));
        }
        Ok(catalog)
    }
}
