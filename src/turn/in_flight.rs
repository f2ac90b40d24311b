//! A bound on the bytes of all requests in flight.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::fault::Fault;

#[derive(Clone)]
pub(crate) struct InFlight {
    limit: usize,
    taken: Arc<AtomicUsize>,
}

/// One request's share, which is given back when it is dropped.
pub(crate) struct Reservation {
    all: InFlight,
    bytes: AtomicUsize,
}

impl InFlight {
    pub fn new(limit: usize) -> Self {
        Self { limit, taken: Arc::default() }
    }

    pub fn reservation(&self) -> Arc<Reservation> {
        Arc::new(Reservation { all: self.clone(), bytes: AtomicUsize::new(0) })
    }
}

impl Reservation {
    pub fn grow(&self, bytes: usize) -> Result<(), Fault> {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        if self.all.taken.fetch_add(bytes, Ordering::Relaxed) + bytes > self.all.limit {
            return Err(Fault::TooManyBytes);
        }
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.all.taken.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}
