//! The requests that shadow mode has yet to work out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use blake3::Hash;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SetOnce};

/// A waiting request takes one place for each mebibyte begun. One that finds no room is only counted.
const PLACES: u32 = 256;

/// Each tenant's requests take turns, as one builds on the ledger's entry for the one before.
pub(super) struct Backlog {
    places: Arc<Semaphore>,
    latest: Mutex<HashMap<Hash, Weak<SetOnce<()>>>>,
}

pub(super) struct Ticket {
    ahead: Option<Arc<SetOnce<()>>>,
    over: Arc<SetOnce<()>>,
    _places: OwnedSemaphorePermit,
}

impl Default for Backlog {
    fn default() -> Self {
        Self { places: Arc::new(Semaphore::new(PLACES as usize)), latest: Mutex::default() }
    }
}

impl Backlog {
    pub fn join(&self, tenant: Hash, bytes: usize) -> Option<Ticket> {
        let _places = Arc::clone(&self.places).try_acquire_many_owned(1 + u32::try_from(bytes >> 20).ok()?).ok()?;
        let (over, mut latest) = (Arc::default(), self.latest.lock().unwrap_or_else(PoisonError::into_inner));
        latest.retain(|_, over| over.strong_count() > 0);
        let ahead = latest.insert(tenant, Arc::downgrade(&over)).and_then(|ahead| ahead.upgrade());
        Some(Ticket { ahead, over, _places })
    }

    pub async fn settle(&self) {
        let _idle = self.places.acquire_many(PLACES).await;
    }
}

impl Ticket {
    pub async fn wait_for_its_turn(&self) {
        if let Some(ahead) = &self.ahead {
            ahead.wait().await;
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let _only_here = self.over.set(());
    }
}
