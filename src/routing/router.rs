//! Runs the selector for requests: cached, off the async workers, and never for longer than allowed.

use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use blake3::Hash;
use moka::sync::Cache;
use tokio::sync::Semaphore;

use super::asker::Asker;
use super::catalogs::Catalogs;
use super::chooser::Consulted;
use super::indexed::IndexedCatalog;
use super::learner::Learner;
use super::settings::RoutingSettings;
use crate::error::Result;
use crate::select::{Evidence, Query, Selection, globs};
use crate::store::Store;
use crate::upstream::Upstream;

const CACHE_BYTES: u64 = 2 << 20;
/// With more requests than this waiting for each core, the rest do without embeddings.
const QUEUE_PER_CORE: usize = 32;

#[derive(Clone, Default)]
pub(crate) struct Routed {
    pub selection: Arc<Selection>,
    /// The embeddings were left out for lack of time.
    pub lexical: bool,
    pub chooser: Consulted,
}

/// What a ranking may cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Local,
    /// The LLM may be asked too.
    Full,
}

pub(crate) struct Router {
    settings: Arc<RoutingSettings>,
    pub catalogs: Catalogs,
    upstream: Upstream,
    pub learner: Option<Arc<Learner>>,
    selections: Cache<[u64; 2], Arc<Selection>>,
    /// Two keyed hashes make a key that no client can aim at another's.
    hashers: [RandomState; 2],
    queue: Semaphore,
    cores: Arc<Semaphore>,
    /// New catalogs take turns, and leave the other cores to requests.
    indexing: Arc<Semaphore>,
}

impl Router {
    pub fn new(settings: RoutingSettings, upstream: Upstream, store: &Arc<Store>) -> Result<Self> {
        globs(&settings.pins)?;
        let settings = Arc::new(settings);
        let encoder = settings.encoder.clone().filter(|_| settings.learn);
        let learner = encoder.map(|encoder| Arc::new(Learner::new(Arc::clone(store), encoder)));
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let weight =
            |_: &_, selection: &Arc<Selection>| (200 + 8 * selection.rest.len() + 150 * selection.picks.len()) as u32;
        Ok(Self {
            catalogs: Catalogs::new(Arc::clone(&settings)),
            settings,
            upstream,
            learner,
            selections: Cache::builder().max_capacity(CACHE_BYTES).weigher(weight).build(),
            hashers: Default::default(),
            queue: Semaphore::new(cores * QUEUE_PER_CORE),
            cores: Arc::new(Semaphore::new(cores)),
            indexing: Arc::new(Semaphore::new(cores.div_ceil(2))),
        })
    }

    /// For a new request of `tenant`'s.
    pub fn asker(&self, tenant: Hash) -> Asker {
        Asker::new(tenant, self.settings.embed_wait)
    }

    /// `None` if selection failed.
    pub async fn select(
        &self,
        catalog: &Arc<IndexedCatalog>,
        asker: &Asker,
        query: Query,
        permitted: Vec<bool>,
        effort: Effort,
    ) -> Option<Routed> {
        let mut routed = self.select_locally(catalog, asker, &query, permitted).await?;
        if let Some(chooser) = self.settings.chooser.as_ref().filter(|_| effort == Effort::Full) {
            routed.chooser =
                chooser.improve(&self.upstream, asker.tenant, &catalog.selector, &query, &mut routed.selection).await;
        }
        Some(routed)
    }

    async fn select_locally(
        &self,
        catalog: &Arc<IndexedCatalog>,
        asker: &Asker,
        query: &Query,
        permitted: Vec<bool>,
    ) -> Option<Routed> {
        let is_ready = self.prepared(catalog, asker).await;
        let experience = match &self.learner {
            Some(learner) if is_ready => learner.experience(asker.tenant, catalog).await,
            _ => None,
        };
        let inputs = (catalog.key, query, &permitted, experience.as_ref().map(|experience| experience.digest));
        let key = self.hashers.each_ref().map(|hasher| hasher.hash_one(inputs));
        let (selection, embedded) = match self.selections.get(&key) {
            Some(selection) => (selection, true),
            None => {
                let (catalog, query) = (Arc::clone(catalog), query.clone());
                let select = move |embeddings| {
                    let evidence =
                        Evidence { embeddings, experience: experience.as_deref(), permitted: Some(&permitted) };
                    (Arc::new(catalog.selector.select_with(&query, evidence)), embeddings)
                };
                let (selection, embedded) = self.compute(asker, is_ready, select).await?;
                if embedded {
                    self.selections.insert(key, Arc::clone(&selection));
                }
                (selection, embedded)
            }
        };
        Some(Routed { selection, lexical: !embedded, chooser: Consulted::default() })
    }

    /// The tools that the model may mean by `wish`. Only a description is confined to `permitted`.
    pub async fn find(
        &self,
        catalog: &Arc<IndexedCatalog>,
        asker: &Asker,
        wish: &str,
        permitted: Vec<bool>,
    ) -> Vec<usize> {
        if let Some(exact) = catalog.tools().position(wish) {
            return vec![exact];
        }
        let (is_ready, catalog, wish) = (self.prepared(catalog, asker).await, Arc::clone(catalog), wish.to_owned());
        let find = move |embeddings| {
            catalog.selector.find_with(&wish, Evidence { embeddings, permitted: Some(&permitted), ..Evidence::ALL })
        };
        self.compute(asker, is_ready, find).await.unwrap_or_default()
    }

    /// Embeds a catalog ahead of its first request.
    pub async fn prepare(&self, catalog: &Arc<IndexedCatalog>) {
        catalog.embedded(&self.indexing).await;
    }

    async fn prepared(&self, catalog: &Arc<IndexedCatalog>, asker: &Asker) -> bool {
        if !catalog.selector.is_prepared() {
            asker.wait_for(catalog.embedded(&self.indexing)).await;
        }
        catalog.selector.is_prepared()
    }

    /// Runs `job`, telling it whether it may use the model. If the model panics, it runs again without.
    async fn compute<T: Send + 'static>(
        &self,
        asker: &Asker,
        is_ready: bool,
        job: impl Fn(bool) -> T + Send + 'static,
    ) -> Option<T> {
        let place = self.queue.try_acquire().ok().filter(|_| is_ready);
        let core = match place {
            Some(_) => asker.wait_for(Arc::clone(&self.cores).acquire_owned()).await,
            None => None,
        };
        let with_model =
            move |job: &dyn Fn(bool) -> T| core.and_then(|_core| catch_unwind(AssertUnwindSafe(|| job(true))).ok());
        let result = tokio::task::spawn_blocking(move || with_model(&job).unwrap_or_else(|| job(false))).await;
        result.inspect_err(|error| tracing::error!("selection failed: {error}")).ok()
    }
}
