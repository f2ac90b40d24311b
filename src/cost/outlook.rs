//! What the hits that a provider reports say of its cache.

use std::time::{Duration, Instant};

use blake3::Hash;
use moka::sync::Cache;

use super::{Choice, Price};
use crate::wire::Usage;

/// So many hits in a row that were due and did not come mean that there is no cache.
const MISSES: u8 = 2;
/// How long a shared opening that found no hit is not tried again.
const DOUBT: Duration = Duration::from_secs(3600);
/// Of some hundred bytes each.
const KEYS: u64 = 20_000;

pub(crate) struct Outlook {
    /// By tenant and model.
    misses: Cache<Hash, u8>,
    /// By tenant, model, catalog and system prompt.
    prefixes: Cache<Hash, Prefix>,
}

#[derive(Clone, Copy, Default)]
struct Prefix {
    opened: Option<Instant>,
    /// The last opening that conversations can share.
    shared: Option<(Choice, Instant)>,
    refuted: Option<Instant>,
}

/// What a new conversation expects of the cache.
#[derive(Clone, Copy)]
pub(crate) struct Expectation {
    key: Hash,
    choice: Choice,
    /// The tokens that an earlier conversation should have left there.
    due: Option<u64>,
}

impl Default for Outlook {
    fn default() -> Self {
        Self { misses: Cache::builder().max_capacity(KEYS).time_to_live(DOUBT).build(), prefixes: Cache::new(KEYS) }
    }
}

impl Outlook {
    /// Until shown otherwise, a provider is taken to cache.
    pub fn caches(&self, model: Hash) -> bool {
        self.misses.get(&model).is_none_or(|misses| misses < MISSES)
    }

    /// `due` says that the request extended one that the cache should hold.
    pub fn observe(&self, model: Hash, usage: &Usage, due: bool) {
        let before = self.misses.get(&model).unwrap_or(0);
        let misses = match usage.cached {
            None => MISSES,
            Some(0) if usage.written == 0 => (before + u8::from(due)).min(MISSES),
            Some(_) => 0,
        };
        if misses != before {
            self.misses.insert(model, misses);
        }
    }

    /// Whether conversations that start alike come often enough to share an opening.
    pub fn is_shared(&self, key: Hash, price: &Price) -> bool {
        let prefix = self.prefixes.get(&key).unwrap_or_default();
        prefix.opened.is_some_and(|last| last.elapsed() < price.lifetime)
            && prefix.refuted.is_none_or(|when| when.elapsed() > DOUBT)
    }

    pub fn expect(&self, key: Hash, choice: Choice, tokens: u64, price: &Price) -> Expectation {
        let shared = self.prefixes.get(&key).and_then(|prefix| prefix.shared);
        let is_there = shared.is_some_and(|(last, when)| last == choice && when.elapsed() < price.lifetime);
        // Our count is not the provider's, so a prefix near the minimum proves nothing.
        Expectation { key, choice, due: (is_there && tokens > price.minimum * 3 / 2).then_some(tokens) }
    }

    /// The first answer of a conversation has come.
    pub fn opened(&self, expectation: Expectation, usage: &Usage) {
        let (mut prefix, now) = (self.prefixes.get(&expectation.key).unwrap_or_default(), Instant::now());
        prefix.opened = Some(now);
        if matches!(expectation.choice, Choice::Everything | Choice::Bare) {
            prefix.shared = Some((expectation.choice, now));
        }
        if expectation.due.is_some_and(|due| usage.cached.unwrap_or(0) < due / 4) {
            prefix.refuted = Some(now);
        }
        self.prefixes.insert(expectation.key, prefix);
    }
}
