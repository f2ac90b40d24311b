//! How much a store keeps, and for how long.

use std::time::Duration;

pub(super) const LESSON_LIFETIME: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Bounds {
    /// Of the embedded store. Redis has its own `maxmemory`.
    pub bytes: u64,
    /// Of an entry, since it was last read from the store or written.
    pub age: Duration,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { bytes: 512 << 20, age: Duration::from_secs(30 * 24 * 3600) }
    }
}
