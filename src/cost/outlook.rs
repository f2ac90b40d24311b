//! What traffic shows: whether a provider caches, how long conversations last, and how often they reroute.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::time::{Duration, Instant};

use blake3::Hash;
use moka::sync::Cache;

use super::{Choice, Decision, Price};
use crate::wire::Usage;

/// So many hits in a row that were due and did not come mean that there is no cache.
const MISSES: u8 = 2;
/// How long a shared opening that found no hit is not tried again.
const DOUBT: Duration = Duration::from_secs(3600);
/// What is assumed before any traffic: so many requests, in so many conversations.
const PRIOR: (f64, f64) = (10.0, 1.0);
/// Likewise, so many reroutes in so many requests.
const PRIOR_REROUTES: (f64, f64) = (0.5, 10.0);
/// Of some hundred bytes each.
const KEYS: u64 = 20_000;

pub(crate) struct Outlook {
    /// By tenant and model.
    habits: Cache<Hash, Arc<Habit>>,
    /// By tenant, model, catalog and system prompt.
    prefixes: Cache<Hash, Prefix>,
}

#[derive(Default)]
struct Habit {
    misses: AtomicU8,
    /// Requests for each conversation.
    requests: Rate,
    /// Reroutes for each request whose tools were trimmed.
    reroutes: Rate,
}

/// So many events in so many occasions.
#[derive(Default)]
struct Rate {
    events: AtomicU32,
    occasions: AtomicU32,
}

impl Rate {
    fn add(&self, events: u32, occasions: u32) {
        self.events.fetch_add(events, Relaxed);
        self.occasions.fetch_add(occasions, Relaxed);
    }

    fn mean(&self, prior: (f64, f64)) -> f64 {
        (prior.0 + f64::from(self.events.load(Relaxed))) / (prior.1 + f64::from(self.occasions.load(Relaxed)))
    }
}

#[derive(Clone, Copy, Default)]
struct Prefix {
    opened: Option<Instant>,
    /// The last opening that conversations can share.
    shared: Option<(Choice, Instant)>,
    refuted: Option<Instant>,
    credit: f64,
}

/// What a new conversation expects of the cache.
#[derive(Clone, Copy)]
pub(crate) struct Expectation {
    key: Hash,
    choice: Choice,
    /// The tokens that an earlier conversation should have left there.
    due: Option<u64>,
    /// What the decision adds to the credit, or takes from it.
    saved: f64,
}

impl Default for Outlook {
    fn default() -> Self {
        Self { habits: Cache::builder().max_capacity(KEYS).time_to_live(DOUBT).build(), prefixes: Cache::new(KEYS) }
    }
}

impl Outlook {
    /// Until shown otherwise, a provider is taken to cache.
    pub fn caches(&self, model: Hash) -> bool {
        self.habits.get(&model).is_none_or(|habit| habit.misses.load(Relaxed) < MISSES)
    }

    /// The mean length of a conversation, in requests.
    pub fn requests(&self, model: Hash) -> f64 {
        self.habits.get(&model).unwrap_or_default().requests.mean(PRIOR)
    }

    pub fn count(&self, model: Hash, opens: bool) {
        self.habits.get_with(model, Arc::default).requests.add(1, u32::from(opens));
    }

    /// The mean number of reroutes for a request whose tools were trimmed.
    pub fn reroutes(&self, model: Hash) -> f64 {
        self.habits.get(&model).unwrap_or_default().reroutes.mean(PRIOR_REROUTES)
    }

    pub fn count_trimmed(&self, model: Hash, reroutes: u32) {
        self.habits.get_with(model, Arc::default).reroutes.add(reroutes, 1);
    }

    /// `due` says that the request extended one that the cache should hold.
    pub fn observe(&self, model: Hash, usage: &Usage, due: bool) {
        let habit = self.habits.get_with(model, Arc::default);
        let misses = match usage.cached {
            None => MISSES,
            Some(0) if usage.written == 0 => (habit.misses.load(Relaxed) + u8::from(due)).min(MISSES),
            Some(_) => 0,
        };
        habit.misses.store(misses, Relaxed);
    }

    /// Whether conversations that start alike come often enough to share an opening.
    pub fn is_shared(&self, key: Hash, price: &Price) -> bool {
        let prefix = self.prefixes.get(&key).unwrap_or_default();
        prefix.opened.is_some_and(|last| last.elapsed() < price.lifetime)
            && prefix.refuted.is_none_or(|when| when.elapsed() > DOUBT)
    }

    pub fn credit(&self, key: Hash) -> f64 {
        self.prefixes.get(&key).unwrap_or_default().credit
    }

    pub fn expect(&self, key: Hash, decision: &Decision, price: &Price) -> Expectation {
        let (choice, tokens) = (decision.choice, decision.prefix);
        let shared = self.prefixes.get(&key).and_then(|prefix| prefix.shared);
        let is_there = shared.is_some_and(|(last, when)| last == choice && when.elapsed() < price.lifetime);
        // Our count is not the provider's, so a prefix near the minimum proves nothing.
        Expectation {
            key,
            choice,
            due: (is_there && tokens > price.minimum * 3 / 2).then_some(tokens),
            saved: decision.saved,
        }
    }

    /// The first answer of a conversation has come.
    pub fn opened(&self, expectation: Expectation, usage: &Usage) {
        let (mut prefix, now) = (self.prefixes.get(&expectation.key).unwrap_or_default(), Instant::now());
        prefix.opened = Some(now);
        prefix.credit += expectation.saved;
        if matches!(expectation.choice, Choice::Everything | Choice::Bare) {
            prefix.shared = Some((expectation.choice, now));
        }
        if expectation.due.is_some_and(|due| usage.cached.unwrap_or(0) < due / 4) {
            prefix.refuted = Some(now);
        }
        self.prefixes.insert(expectation.key, prefix);
    }
}
