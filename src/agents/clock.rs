//! An agent's time, which stands still while it waits for the user.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

#[derive(Clone, Default)]
pub(super) struct Clock {
    is_stopped: watch::Sender<bool>,
}

impl Clock {
    pub async fn stopped_during<T>(&self, wait: impl Future<Output = T>) -> T {
        self.is_stopped.send_replace(true);
        let value = wait.await;
        self.is_stopped.send_replace(false);
        value
    }

    /// `None` once the clock has run for `left`.
    pub async fn within<T>(&self, mut left: Duration, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut changes) = (std::pin::pin!(work), self.is_stopped.subscribe());
        loop {
            let (is_running, since) = (!*changes.borrow_and_update(), Instant::now());
            tokio::select! {
                biased;
                value = &mut work => return Some(value),
                _ = changes.changed() => {}
                () = tokio::time::sleep(left), if is_running => return None,
            }
            if is_running {
                left = left.saturating_sub(since.elapsed());
            }
        }
    }
}
