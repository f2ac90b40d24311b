//! What all turns share: the connections to providers, the store, the router, and what traffic has shown.

use std::sync::Arc;

use super::refusals::Refusals;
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
    pub(super) ledger: Ledger,
    pub(super) outlook: Outlook,
    pub(super) refusals: Refusals,
    pub(super) shadow_backlog: Backlog,
}

impl Engine {
    pub fn new(settings: Settings) -> Result<Arc<Self>> {
        let upstream = Upstream::new(settings.timeouts, &settings.network)?;
        let store = Arc::new(Store::new(&settings.state, settings.state_bounds)?);
        Ok(Arc::new(Self {
            router: Router::new(settings.routing.clone(), upstream.clone(), &store)?,
            ledger: Ledger::new(Arc::clone(&store)),
            outlook: Outlook::default(),
            refusals: Refusals::default(),
            shadow_backlog: Backlog::default(),
            settings: Arc::new(settings),
            upstream,
            store,
        }))
    }

    /// Does now what would otherwise hold up the first request: loads the token tables, and opens the store.
    pub async fn warm_up(&self) {
        let _loaded = tokio::task::spawn_blocking(|| crate::text::tokens("")).await;
        self.store.attempt(self.store.entries(&[blake3::hash(b"")])).await;
    }

    /// Waits for the work that follows answers: shadow mode's, and learning.
    pub async fn settle(&self) {
        self.shadow_backlog.settle().await;
        if let Some(learner) = &self.router.learner {
            learner.settle().await;
        }
    }
}
