//! What traffic shows: whether a provider caches, how long conversations last, and how often they reroute.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::time::{Duration, Instant};

use blake3::Hash;
use moka::sync::Cache;

use super::opening::{Choice, Decision, USUAL_REROUTES};
use super::price::Price;
use crate::wire::Usage;

/// So many hits in a row that were due and did not come mean that there is no cache.
const MISSES: u8 = 2;
/// How long a shared opening that found no hit is not tried again.
const DOUBT: Duration = Duration::from_secs(3600);
/// What is assumed before any traffic.
const REQUESTS_IN_CONVERSATIONS: Prior = Prior { events: 10.0, occasions: 1.0 };
const REROUTES_IN_REQUESTS: Prior = Prior { events: 20.0 * USUAL_REROUTES, occasions: 20.0 };
/// Of some hundred bytes each.
const KEYS: u64 = 20_000;

/// What a plan may count on.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Forecast {
    pub caches: bool,
    /// The mean length of a conversation, in requests.
    pub requests: f64,
    /// The mean number of reroutes for a request whose tools were trimmed.
    pub reroutes: f64,
    /// Conversations that start alike come often enough to share an opening.
    pub is_shared: bool,
    /// What they have left of their premiums.
    pub credit: f64,
}

/// Before any traffic.
impl Default for Forecast {
    fn default() -> Self {
        Habit::default().forecast()
    }
}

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

impl Habit {
    fn forecast(&self) -> Forecast {
        Forecast {
            // Until shown otherwise, a provider is taken to cache.
            caches: self.misses.load(Relaxed) < MISSES,
            requests: self.requests.mean(REQUESTS_IN_CONVERSATIONS),
            reroutes: self.reroutes.mean(REROUTES_IN_REQUESTS),
            is_shared: false,
            credit: 0.0,
        }
    }
}

/// So many events in so many occasions.
#[derive(Default)]
struct Rate {
    events: AtomicU32,
    occasions: AtomicU32,
}

struct Prior {
    events: f64,
    occasions: f64,
}

impl Rate {
    fn add(&self, events: u32, occasions: u32) {
        self.events.fetch_add(events, Relaxed);
        self.occasions.fetch_add(occasions, Relaxed);
    }

    fn mean(&self, prior: Prior) -> f64 {
        (prior.events + f64::from(self.events.load(Relaxed)))
            / (prior.occasions + f64::from(self.occasions.load(Relaxed)))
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
    /// For a conversation under way.
    pub fn forecast(&self, model: Hash) -> Forecast {
        self.habits.get(&model).map(|habit| habit.forecast()).unwrap_or_default()
    }

    /// For a conversation that opens with the tools and the system prompt that `prefix` stands for.
    pub fn forecast_opening(&self, model: Hash, prefix: Hash, price: &Price) -> Forecast {
        let prefix = self.prefixes.get(&prefix).unwrap_or_default();
        let is_shared = prefix.opened.is_some_and(|last| last.elapsed() < price.lifetime)
            && prefix.refuted.is_none_or(|when| when.elapsed() > DOUBT);
        Forecast { is_shared, credit: prefix.credit, ..self.forecast(model) }
    }

    pub fn count(&self, model: Hash, opens: bool) {
        self.habits.get_with(model, Arc::default).requests.add(1, u32::from(opens));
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
        if matches!(expectation.choice, Choice::Everything | Choice::Most | Choice::Bare) {
            prefix.shared = Some((expectation.choice, now));
        }
        if expectation.due.is_some_and(|due| usage.cached.unwrap_or(0) < due / 4) {
            prefix.refuted = Some(now);
        }
        self.prefixes.insert(expectation.key, prefix);
    }
}
