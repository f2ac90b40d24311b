//! What one model's tokens cost, as multiples of an uncached input token.

use std::time::Duration;

use crate::wire::Usage;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Price {
    pub read: f64,
    pub write: f64,
    /// Of a write that is to last an hour, where a request can ask for that.
    pub hour_write: Option<f64>,
    pub output: f64,
    /// A shorter prompt is not cached.
    pub minimum: u64,
    pub lifetime: Duration,
    /// The share of the hits that are due which a plan may count on.
    pub hits: f64,
    /// Of a million uncached input tokens, in the user's currency, where the user gives it.
    pub input: Option<f64>,
}

impl Default for Price {
    fn default() -> Self {
        let lifetime = Duration::from_secs(300);
        Self { read: 0.5, write: 1.0, hour_write: None, output: 5.0, minimum: 1024, lifetime, hits: 1.0, input: None }
    }
}

impl Price {
    pub fn without_cache(self) -> Self {
        Self { read: 1.0, write: 1.0, ..self }
    }

    /// Of one token that joins a conversation, and stays for so many `requests`.
    pub(super) fn held_for(&self, requests: f64) -> f64 {
        self.write + (requests - 1.0).max(0.0) * self.read
    }

    /// For a request that asks the cache to keep its prefix for an hour.
    pub fn for_an_hour(self) -> Self {
        self.hour_write.map_or(self, |write| Self { write, lifetime: Duration::from_secs(3600), ..self })
    }

    /// With the price of a read raised by the hits that will not come.
    pub fn expected(self) -> Self {
        Self { read: self.hits * self.read + (1.0 - self.hits) * self.write, hits: 1.0, ..self }
    }

    /// What one call cost, in uncached input tokens.
    pub fn of(&self, usage: &Usage) -> f64 {
        let cached = usage.cached.unwrap_or(0);
        let plain = usage.input.saturating_sub(cached).saturating_sub(usage.written);
        plain as f64 + self.read * cached as f64 + self.write * usage.written as f64 + self.output * usage.output as f64
    }
}
