//! What all turns share: the connections to providers, the store, the router, and what traffic has shown.

use std::sync::Arc;

use super::refusals::Refusals;
use super::repeats::Repeats;
use super::settings::Settings;
use super::shadow_backlog::Backlog;
use crate::cost::Outlook;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::routing::Router;
use crate::store::Store;
use crate::upstream::Upstream;

pub(crate) struct Engine {
    pub settings: Arc<Settings>,
    pub upstream: Upstream,
    pub store: Arc<Store>,
    pub router: Router,
    pub(super) ledger: Arc<Ledger>,
    pub(super) outlook: Arc<Outlook>,
    pub(super) refusals: Arc<Refusals>,
    /// The models that write a call as text where they were to make it through `use_tool`.
    pub(super) written_calls: Arc<Refusals>,
    pub(super) repeats: Arc<Repeats>,
    pub(super) shadow_backlog: Arc<Backlog>,
}

impl Engine {
    pub fn new(settings: Settings) -> Result<Arc<Self>> {
        let upstream = Upstream::new(settings.timeouts, &settings.network)?;
        let store = Arc::new(Store::new(&settings.state, settings.state_bounds)?);
        Ok(Arc::new(Self {
            router: Router::new(settings.routing.clone(), upstream.clone(), &store)?,
            ledger: Arc::new(Ledger::new(Arc::clone(&store))),
            outlook: Arc::default(),
            refusals: Arc::default(),
            written_calls: Arc::default(),
            repeats: Arc::default(),
            shadow_backlog: Arc::default(),
            settings: Arc::new(settings),
            upstream,
            store,
        }))
    }

    /// An engine with other settings, which has this one's store and all that traffic has shown it.
    pub fn with_settings(&self, settings: Settings) -> Result<Arc<Self>> {
        let upstream = Upstream::new(settings.timeouts, &settings.network)?;
        let mut router = Router::new(settings.routing.clone(), upstream.clone(), &self.store)?;
        router.learner = router.learner.take().map(|fresh| self.router.learner.clone().unwrap_or(fresh));
        Ok(Arc::new(Self {
            router,
            upstream,
            settings: Arc::new(settings),
            store: Arc::clone(&self.store),
            ledger: Arc::clone(&self.ledger),
            outlook: Arc::clone(&self.outlook),
            refusals: Arc::clone(&self.refusals),
            written_calls: Arc::clone(&self.written_calls),
            repeats: Arc::clone(&self.repeats),
            shadow_backlog: Arc::clone(&self.shadow_backlog),
        }))
    }

    /// Does now what would otherwise hold up the first request: loads the token tables, and opens the store.
    pub async fn warm_up(&self) {
        let _loaded = tokio::task::spawn_blocking(|| crate::text::tokens("")).await;
        self.store.attempt(self.store.entries(&[blake3::hash(b"")])).await;
    }

    /// Waits for the work that follows answers: shadow mode's, verification, and learning.
    pub async fn settle(&self) {
        self.shadow_backlog.settle().await;
        self.repeats.settle().await;
        if let Some(learner) = &self.router.learner {
            learner.settle().await;
        }
    }
}
