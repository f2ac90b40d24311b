//! The models that keep refusing one way of adding tools.
//!
//! One refusal may be one conversation's fault, and a provider that refuses today may not tomorrow. So it takes
//! two to speak for other conversations, and they do so for an hour.

use std::time::{Duration, Instant};

use blake3::Hash;
use moka::sync::Cache;

const LIFETIME: Duration = Duration::from_secs(3600);
const MODELS: u64 = 10_000;

/// For each tenant's model, its latest refusal and the one before.
pub(super) struct Refusals(Cache<Hash, (Instant, Option<Instant>)>);

impl Default for Refusals {
    fn default() -> Self {
        Self(Cache::new(MODELS))
    }
}

impl Refusals {
    pub fn note(&self, model: Hash, now: Instant) {
        self.0.entry(model).and_upsert_with(|earlier| (now, earlier.map(|earlier| earlier.value().0)));
    }

    pub fn are_repeated(&self, model: Hash, now: Instant) -> bool {
        let is_near = |earlier: Instant, later: Instant| later.saturating_duration_since(earlier) < LIFETIME;
        matches!(self.0.get(&model), Some((latest, Some(before))) if is_near(before, latest) && is_near(latest, now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_refusals_within_an_hour_count_and_only_for_an_hour() {
        let table: [(&[u64], u64, bool); 5] =
            [(&[], 0, false), (&[0], 1, false), (&[0, 5], 60, true), (&[0, 5], 66, false), (&[0, 61], 62, false)];
        let (model, start) = (blake3::hash(b"one"), Instant::now());
        let at = |minute: u64| start + Duration::from_secs(60 * minute);
        for (refused, asked, counts) in table {
            let refusals = Refusals::default();
            refused.iter().for_each(|minute| refusals.note(model, at(*minute)));
            assert_eq!(refusals.are_repeated(model, at(asked)), counts, "{refused:?} at {asked}");
            assert!(!refusals.are_repeated(blake3::hash(b"another"), at(asked)));
        }
    }
}
