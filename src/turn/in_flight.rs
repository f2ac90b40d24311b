//! A bound on the memory that all requests in flight take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::fault::Fault;

/// Besides a body itself: its texts unescaped, its history put together again, and the body that we send.
const WORKING_COPIES: usize = 3;
/// What we keep of one message besides its text, with its keys in the ledger.
const BYTES_PER_ITEM: usize = 600;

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

    pub fn is_half_full(&self) -> bool {
        self.taken.load(Ordering::Relaxed) > self.limit / 2
    }

    pub fn reservation(&self) -> Arc<Reservation> {
        Arc::new(Reservation { all: self.clone(), bytes: AtomicUsize::new(0) })
    }
}

impl Reservation {
    /// For bytes of a request's body.
    pub fn grow(&self, bytes: usize) -> Result<(), Fault> {
        if self.add(bytes) > self.all.limit { Err(Fault::TooManyBytes) } else { Ok(()) }
    }

    /// For editing a body of `bytes`.
    pub(super) fn grow_for_copies(&self, bytes: usize) -> Result<(), Fault> {
        self.grow_unless_alone(WORKING_COPIES * bytes)
    }

    /// For reading so many `items`.
    pub(super) fn grow_for_items(&self, items: usize) -> Result<(), Fault> {
        self.grow_unless_alone(items.saturating_mul(BYTES_PER_ITEM))
    }

    /// Whether so many `items` would fit with no other request in flight.
    pub(super) fn could_hold(&self, items: usize) -> bool {
        items <= self.all.limit / BYTES_PER_ITEM
    }

    /// For what is never refused, such as an answer that has been paid for. Returns what all requests take.
    pub(super) fn add(&self, bytes: usize) -> usize {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        self.all.taken.fetch_add(bytes, Ordering::Relaxed) + bytes
    }

    /// A request that is alone would gain nothing by coming again.
    fn grow_unless_alone(&self, bytes: usize) -> Result<(), Fault> {
        let taken = self.add(bytes);
        let is_alone = taken == self.bytes.load(Ordering::Relaxed);
        if taken > self.all.limit && !is_alone { Err(Fault::TooManyBytes) } else { Ok(()) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.all.taken.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}
