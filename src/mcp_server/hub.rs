//! What all clients share: the servers, the index of their tools, and the usage log.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use blake3::Hash;
use globset::GlobSet;
use tokio::sync::{OnceCell, watch};

use super::listing;
use super::lock::locked;
use super::relay::Parked;
use super::resources::Owners;
use super::searches::{Search, Searches};
use crate::catalog::Catalog;
use crate::error::Result;
use crate::json::Json;
use crate::mcp::Purpose;
use crate::registry::Registry;
use crate::routing::{Effort, Embeddings, IndexedCatalog, Routed, Router, RouterOptions, RoutingSettings, index};
use crate::select::{Limits, Query, globs};
use crate::store::Store;
use crate::text::tokens;
use crate::upstream::Upstream;
use crate::usage::{Change, McpEvent, Record, Writer};

/// The definitions that a search returns, unless the user sets another number.
const MATCHES: usize = 5;
/// How long the end may wait for lessons and records.
const LAST_WRITES: Duration = Duration::from_secs(2);

pub(crate) struct HubSettings {
    pub router: RouterOptions,
    pub learn: bool,
    pub embed_wait: Duration,
    pub start_wait: Duration,
    pub tool_timeout: Duration,
    pub store: Store,
    pub usage_log: Option<Writer>,
}

pub(crate) struct Hub {
    registry: Mutex<Arc<Registry>>,
    /// Closed once every server has been tried, or the wait for them is over.
    opening: watch::Receiver<()>,
    /// Without the embedding model at first. Closed once that is loaded, or cannot be.
    routing: watch::Receiver<Arc<RoutingSettings>>,
    model_awaited: OnceCell<()>,
    finder: tokio::sync::Mutex<Option<Arc<Finder>>>,
    list: OnceCell<Vec<rmcp::model::Tool>>,
    pins: GlobSet,
    upstream: Upstream,
    store: Arc<Store>,
    usage_log: Option<Writer>,
    searches: Mutex<Searches>,
    pub(super) tool_timeout: Duration,
    pub(super) parked: Arc<Parked>,
    pub(super) owners: Owners,
}

/// One state of the servers' tools, indexed.
pub(super) struct Finder {
    pub registry: Arc<Registry>,
    pub catalog: Arc<IndexedCatalog>,
    routing: Arc<RoutingSettings>,
    router: Router,
}

impl Finder {
    pub async fn rank(&self, query: &str) -> Option<Routed> {
        let (asker, all) = (self.router.asker(tenant()), vec![true; self.catalog.tools().len()]);
        self.router.select(&self.catalog, &asker, Query::of(query), all, Effort::Full).await
    }
}

/// All clients are the one user whose servers these are.
fn tenant() -> Hash {
    blake3::hash(b"toolsieve 1 mcp")
}

impl Hub {
    /// Sets off the servers and the loading of the model, and waits for neither.
    pub fn start(mut registry: Registry, settings: HubSettings) -> Result<Arc<Self>> {
        let HubSettings { mut router, learn, embed_wait, start_wait, tool_timeout, store, usage_log } = settings;
        let pins = globs(&std::mem::take(&mut router.pins))?;
        let limits = Limits { max_tools: MATCHES, ..Limits::default() };
        let rest = RoutingSettings { embed_wait, limits, ..RoutingSettings::default() };
        let lexical = RouterOptions { embeddings: Embeddings::None, ..router.clone() }.load(rest.clone())?;
        let ((loaded, routing), (opened, opening)) = (watch::channel(Arc::new(lexical)), watch::channel(()));
        let upstream = Upstream::new(Default::default(), &Default::default())?;
        registry.start(Purpose::Relay);
        let hub = Arc::new(Self {
            registry: Mutex::new(Arc::new(registry.clone())),
            opening,
            routing,
            model_awaited: OnceCell::new(),
            finder: Default::default(),
            list: OnceCell::new(),
            pins,
            upstream,
            store: Arc::new(store),
            usage_log,
            searches: Mutex::default(),
            tool_timeout,
            parked: Arc::default(),
            owners: Owners::default(),
        });
        tokio::spawn(async move {
            match router.load_off_worker(RoutingSettings { learn, ..rest }).await {
                Ok(settings) => drop(loaded.send_replace(Arc::new(settings))),
                Err(error) => tracing::warn!("{error}; tools are found by their words alone"),
            }
        });
        let warming = Arc::clone(&hub);
        tokio::spawn(async move {
            let _late = tokio::time::timeout(start_wait, registry.tried()).await;
            let failures = registry.refresh();
            failures.iter().for_each(|failure| tracing::warn!("{failure}"));
            *locked(&warming.registry) = Arc::new(registry);
            drop(opened);
            tokio::spawn(Arc::clone(&warming).record_list());
            if let Some(finder) = warming.finder_with_model().await {
                finder.router.prepare(&finder.catalog).await;
            }
        });
        Ok(hub)
    }

    /// With the tools that the servers have now. Soon after the start, this waits for them.
    pub(super) async fn registry(&self) -> Arc<Registry> {
        let _closed = self.opening.clone().changed().await;
        let mut registry = locked(&self.registry);
        if registry.is_stale() {
            Arc::make_mut(&mut registry).refresh();
        }
        Arc::clone(&registry)
    }

    /// It is made once, so no client sees it change.
    pub(super) async fn list(&self) -> &[rmcp::model::Tool] {
        self.list.get_or_init(|| async { listing::list(&*self.registry().await, &self.pins) }).await
    }

    /// `None` where there is no tool to find.
    pub(super) async fn finder(&self) -> Option<Arc<Finder>> {
        let mut kept = self.finder.lock().await;
        let (registry, routing) = (self.registry().await, Arc::clone(&self.routing.borrow()));
        let is_current =
            |finder: &Arc<Finder>| Arc::ptr_eq(&finder.registry, &registry) && Arc::ptr_eq(&finder.routing, &routing);
        if !kept.as_ref().is_some_and(is_current) {
            let all = registry.catalog();
            let tools =
                Catalog::new(all.tools().filter(|tool| registry.served(tool.name()).is_some()).cloned()).ok()?;
            let settings = RoutingSettings { registry: Some(Arc::clone(&registry)), ..(*routing).clone() };
            let router = Router::new(settings, self.upstream.clone(), &self.store).ok()?;
            if tools.is_empty() {
                return None;
            }
            let catalog = index(&router, &tools).await.inspect_err(|error| tracing::warn!("{error}")).ok()?;
            *kept = Some(Arc::new(Finder { registry, catalog, routing, router }));
        }
        kept.clone()
    }

    /// As [`Self::finder`], after the one bounded wait for the embedding model.
    pub(super) async fn finder_with_model(&self) -> Option<Arc<Finder>> {
        let mut routing = self.routing.clone();
        let patience = routing.borrow().embed_wait;
        let loaded = async move { while routing.changed().await.is_ok() {} };
        self.model_awaited.get_or_init(|| async { tokio::time::timeout(patience, loaded).await.unwrap_or(()) }).await;
        self.finder().await
    }

    pub(super) fn remember(&self, search: Search) {
        locked(&self.searches).add(search);
    }

    pub(super) fn learn(&self, finder: &Finder, client: u64, tool: &str) {
        if let Some(learner) = &finder.router.learner
            && let Some(example) = locked(&self.searches).example(client, tool)
        {
            learner.learn(tenant(), example);
        }
    }

    pub(super) fn record(&self, record: Record) {
        if let Some(log) = &self.usage_log {
            log.push(record);
        }
    }

    /// Records what the list costs, beside what the servers' own lists would.
    async fn record_list(self: Arc<Self>) {
        let (registry, list) = (self.registry().await, self.list().await.to_vec());
        let count = move || {
            let weight = |tool: &crate::catalog::Tool| tokens(Json::from(tool.definition("parameters")).as_str());
            let offers = registry.connections().filter_map(|(_, connection)| connection.offer());
            let all: Vec<_> = offers.flat_map(|offer| offer.tools.clone()).collect();
            let [before, after] =
                [&all, &list].map(|tools| tools.iter().map(|tool| weight(&crate::mcp::tool_of(tool))).sum());
            let tools = Change { before: all.len(), after: list.len() };
            Record { tools, tokens: Change { before, after }, ..Record::of_mcp(McpEvent::List) }
        };
        if let Ok(record) = tokio::task::spawn_blocking(count).await {
            self.record(record);
        }
    }

    /// Ends the servers, and writes what is still to be written.
    pub async fn close(&self) {
        let registry = Arc::clone(&locked(&self.registry));
        let writes = async {
            let learner = self.finder.try_lock().ok().and_then(|finder| finder.as_ref()?.router.learner.clone());
            if let Some(learner) = learner {
                learner.settle().await;
            }
            if let Some(log) = &self.usage_log {
                log.flush().await;
            }
        };
        let ((), _late) = tokio::join!(registry.close(), tokio::time::timeout(LAST_WRITES, writes));
    }
}
