//! A bound on the bytes of all requests in flight.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use http::StatusCode;

use crate::upstream::Fault;

#[derive(Clone)]
pub(crate) struct Budget {
    limit: usize,
    taken: Arc<AtomicUsize>,
}

/// One request's share, which is given back when it is dropped.
pub(crate) struct Reservation {
    budget: Budget,
    bytes: AtomicUsize,
}

#[cfg(feature = "cli")]
impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, taken: Arc::default() }
    }

    pub fn reservation(&self) -> Arc<Reservation> {
        Arc::new(Reservation { budget: self.clone(), bytes: AtomicUsize::new(0) })
    }
}

impl Reservation {
    pub fn grow(&self, bytes: usize) -> Result<(), Fault> {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        if self.budget.taken.fetch_add(bytes, Ordering::Relaxed) + bytes > self.budget.limit {
            return Err(Fault::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the requests in flight are too large together (--max-in-flight)",
            ));
        }
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.taken.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}
