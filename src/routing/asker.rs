//! One request as the router knows it: whose it is, and how long it may still wait for embeddings.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use blake3::Hash;

/// Clones share the time that is left.
#[derive(Clone)]
pub(crate) struct Asker {
    pub tenant: Hash,
    patience: Arc<Mutex<Duration>>,
}

impl Asker {
    pub(super) fn new(tenant: Hash, patience: Duration) -> Self {
        Self { tenant, patience: Arc::new(Mutex::new(patience)) }
    }

    /// `None` once the request's waits have together used up its patience. What is ready at once needs none.
    pub(super) async fn wait_for<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let patience = || self.patience.lock().unwrap_or_else(PoisonError::into_inner);
        let (left, start) = (*patience(), Instant::now());
        let result = tokio::time::timeout(left, future).await;
        *patience() = left.saturating_sub(start.elapsed());
        result.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn all_of_a_requests_waits_share_one_bound() {
        let asker = Asker::new(blake3::hash(b""), Duration::from_millis(20));
        assert_eq!(asker.clone().wait_for(std::future::pending::<()>()).await, None);
        assert_eq!(*asker.patience.lock().unwrap(), Duration::ZERO);
        assert_eq!(asker.wait_for(async { "ready" }).await, Some("ready"));
    }
}
