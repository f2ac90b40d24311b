//! Everything that is derived from a request's tools, made once for all the requests that repeat them.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use blake3::Hash;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tokio::sync::Semaphore;

use super::indexed::{IndexedCatalog, Known, bytes_of};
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
/// Catalogs of more bytes are indexed so many at a time, which leaves threads for all other work.
const LARGE_BYTES: usize = 512 << 10;
const LARGE_AT_ONCE: usize = 2;

type Indexed = Result<Arc<IndexedCatalog>, Untrimmed>;

#[derive(Clone)]
pub(crate) struct Catalogs {
    settings: Arc<RoutingSettings>,
    known: Arc<Known>,
    all: Cache<Hash, Indexed>,
    /// Requests that bring the same new catalog wait for one build, and hold no thread meanwhile.
    building: Arc<Mutex<HashMap<Hash, Shared<BoxFuture<'static, Indexed>>>>>,
    large_turns: Arc<Semaphore>,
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
        Self {
            known: Arc::new(Known::new(&settings)),
            settings,
            all: all.time_to_idle(std::time::Duration::from_secs(3600)).build(),
            building: Arc::default(),
            large_turns: Arc::new(Semaphore::new(LARGE_AT_ONCE)),
            recent: Arc::default(),
        }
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
    ) -> Indexed {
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
        if bytes_of(lists) > MAX_BYTES {
            return Err(Untrimmed::TooManyTools);
        }
        let mut key = blake3::Hasher::new();
        key.update(format!("{} {descriptions:?}", format.name()).as_bytes());
        let key = lists.iter().fold(&mut key, |key, list| key.update(list.as_str().as_bytes())).finalize();
        let catalog = match self.all.get(&key) {
            Some(catalog) => catalog?,
            None => self.build(key, format, lists, descriptions).await?,
        };
        let mut recent = self.recent.write().unwrap_or_else(PoisonError::into_inner);
        if descriptions.is_empty() && catalog.bytes() <= RECENT_BYTES && recent.iter().all(|other| other.key != key) {
            recent.truncate(RECENT - 1);
            recent.push_front(Arc::clone(&catalog));
        }
        Ok(catalog)
    }

    /// Joins the build of this catalog, or starts one that goes on if the request leaves.
    fn build(
        &self,
        key: Hash,
        format: &'static dyn Format,
        lists: &[Json],
        descriptions: &BTreeMap<String, String>,
    ) -> Shared<BoxFuture<'static, Indexed>> {
        let (this, lists, descriptions) = (self.clone(), lists.to_vec(), descriptions.clone());
        let work = async move {
            let turn = if bytes_of(&lists) > LARGE_BYTES { this.large_turns.acquire().await.ok() } else { None };
            let (settings, known) = (Arc::clone(&this.settings), Arc::clone(&this.known));
            let index =
                move || IndexedCatalog::new(key, format, &lists, &descriptions, &settings, &known).map(Arc::new);
            let indexed = tokio::task::spawn_blocking(index).await.unwrap_or(Err(Untrimmed::InternalError));
            drop(turn);
            this.all.insert(key, indexed.clone());
            this.building.lock().unwrap_or_else(PoisonError::into_inner).remove(&key);
            indexed
        };
        let start = || tokio::spawn(work).map(|done| done.unwrap_or(Err(Untrimmed::InternalError))).boxed().shared();
        self.building.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(start).clone()
    }
}
