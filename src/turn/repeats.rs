//! Which requests are verified, and whether there is room for their repeats.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SetOnce};

use crate::usage::Skip;

/// A request that is being verified takes a place for each `PLACE_BYTES` begun. None waits for one.
const PLACES: u32 = 16;
const PLACE_BYTES: usize = 4 << 20;
/// Repeats spend the clients' own rate limit, so they stand back for this long once the provider pushes back.
const PAUSE: Duration = Duration::from_secs(60);
const PUSHING_BACK: [u16; 3] = [429, 503, 529];
/// How long a gateway that stops waits for repeats, which have been paid for.
const GRACE: Duration = Duration::from_secs(10);
/// 2⁶⁴ over the golden ratio. Its multiples spread evenly, and keep step with no agent's loop.
const GOLDEN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

pub(super) struct Repeats {
    phase: AtomicU64,
    places: Arc<Semaphore>,
    pushed_back: Mutex<Option<Instant>>,
    stop: SetOnce<()>,
}

impl Default for Repeats {
    fn default() -> Self {
        let (phase, pushed_back, stop) = Default::default();
        Self { phase, places: Arc::new(Semaphore::new(PLACES as usize)), pushed_back, stop }
    }
}

impl Repeats {
    /// Whether the next trimmed request is among the `share` that is verified.
    pub fn is_due(&self, share: f64) -> bool {
        share > 0.0 && self.phase.fetch_add(GOLDEN_STEP, Ordering::Relaxed) as f64 <= share * u64::MAX as f64
    }

    /// Takes in the status of any call to a provider.
    pub fn note_status(&self, status: StatusCode, now: Instant) {
        if PUSHING_BACK.contains(&status.as_u16()) {
            *self.pushed_back.lock().unwrap_or_else(PoisonError::into_inner) = Some(now);
        }
    }

    pub fn check_rate(&self, now: Instant) -> Result<(), Skip> {
        let pushed_back = *self.pushed_back.lock().unwrap_or_else(PoisonError::into_inner);
        if pushed_back.is_some_and(|then| now.duration_since(then) < PAUSE) { Err(Skip::RateLimit) } else { Ok(()) }
    }

    /// Room for a request of `bytes`.
    pub fn enter(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Skip> {
        let places = u32::try_from(1 + bytes / PLACE_BYTES).unwrap_or(u32::MAX);
        Arc::clone(&self.places).try_acquire_many_owned(places).map_err(|_| Skip::Busy)
    }

    /// Ends when repeats are to be given up.
    pub async fn stopped(&self) {
        self.stop.wait().await;
    }

    pub async fn settle(&self) {
        if tokio::time::timeout(GRACE, self.places.acquire_many(PLACES)).await.is_err() {
            let _again = self.stop.set(());
            let _idle = self.places.acquire_many(PLACES).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_holds_for_each_step_of_a_loop() {
        for (share, steps) in [(0.5, 2), (0.25, 4), (0.1, 5), (1.0, 3), (0.0, 1)] {
            let repeats = Repeats::default();
            let due: Vec<bool> = (0..1000 * steps).map(|_| repeats.is_due(share)).collect();
            for step in 0..steps {
                let count = due.iter().skip(step).step_by(steps).filter(|is_due| **is_due).count();
                assert!((count as f64 - 1000.0 * share).abs() <= 5.0, "{share}: {count} at step {step}");
            }
        }
    }

    #[test]
    fn repeats_pause_for_a_minute_when_the_provider_pushes_back() {
        let (repeats, start) = (Repeats::default(), Instant::now());
        repeats.note_status(StatusCode::BAD_REQUEST, start);
        assert_eq!(repeats.check_rate(start), Ok(()));
        repeats.note_status(StatusCode::TOO_MANY_REQUESTS, start);
        assert_eq!(repeats.check_rate(start + Duration::from_secs(59)), Err(Skip::RateLimit));
        assert_eq!(repeats.check_rate(start + Duration::from_secs(60)), Ok(()));
    }
}
