//! Prices a request both ways. The way that it went is priced from what the provider reported; the other is
//! estimated, and where the log leaves room for doubt, the estimate goes against toolsieve.
//!
//! The cache decides most of it. Without us a client's tools open every one of its prompts, so they are read
//! from the cache whenever any request has sent them within its lifetime, and a token that we drop saves
//! only the price of a cached one.

use std::collections::HashSet;

use jiff::Timestamp;
use moka::sync::Cache;

use crate::cost::{Price, Prices};
use crate::usage::{Layout, Record, Verification};
use crate::wire::Usage;

/// What a model writes to ask for a tool.
const ASKING_TOKENS: u64 = 40;
/// The most that a provider's count of the same tools is taken to exceed ours by.
const MAX_SCALE: f64 = 1.5;
const OPENINGS: u64 = 100_000;

/// In uncached input tokens of the request's model.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Bill {
    pub direct: f64,
    pub sieved: f64,
    /// The part of `sieved` that went to hidden calls and to the LLM that chose the tools.
    pub hidden: f64,
    /// With just the tools that the conversation has called. `None` where the record does not say which.
    pub floor: Option<f64>,
    /// The money for one such token, where the user has given it.
    pub rate: Option<f64>,
    /// The provider reported no usage, so both sides are estimates.
    pub unreported: bool,
}

/// Takes records in the order of their requests.
pub(super) struct Biller {
    prices: Prices,
    /// When each list of tools was last sent, by mode and model. Each mode is judged as traffic of its own.
    sent: Cache<String, Timestamp>,
    /// By model and catalog, the provider's tokens for each of ours. What we do not count, such as images, only
    /// ever raises that ratio, so the least is kept.
    scales: Cache<String, f64>,
    /// The models that have reported writes to their cache.
    writers: HashSet<String>,
}

/// One request, and what is known of the cache when it came.
struct Case<'a> {
    record: &'a Record,
    layout: &'a Layout,
    price: Price,
    /// The provider's tokens for each of ours.
    scale: f64,
    caches: bool,
    writes: bool,
    /// Whether the cache would hold the client's tools, and whether it would hold ours.
    holds_theirs: bool,
    holds_ours: bool,
}

impl Biller {
    pub fn new(prices: Prices) -> Self {
        Self { prices, sent: Cache::new(OPENINGS), scales: Cache::new(OPENINGS), writers: HashSet::new() }
    }

    /// `None` for a request that cost nothing that we know of.
    pub fn bill(&mut self, record: &Record) -> Option<Bill> {
        if record.model.is_empty() || record.usage.is_empty() && (record.layout.is_none() || !record.succeeded()) {
            return None;
        }
        let price = self.prices.of(&record.model);
        let rate = price.input.map(|per_million| per_million / 1e6);
        let Some(layout) = &record.layout else {
            let paid = record.usage.iter().map(|usage| price.of(usage)).sum();
            return Some(Bill { direct: paid, sieved: paid, rate, ..Bill::default() });
        };
        if record.usage.iter().any(|usage| usage.written > 0) {
            self.writers.insert(record.model.clone());
        }
        let holds = |tools: &str| {
            let key = format!("{} {} {tools}", record.mode, record.model);
            let last = self.sent.get(&key);
            self.sent.insert(key, record.time);
            last.is_some_and(|last| record.time.duration_since(last).unsigned_abs() < price.lifetime)
        };
        let case = Case {
            scale: self.scale(record, layout),
            caches: layout.caches && record.usage.first().is_none_or(|usage| usage.cached.is_some()),
            writes: self.writers.contains(&record.model),
            holds_theirs: holds(&layout.catalog),
            holds_ours: holds(&layout.opening),
            record,
            layout,
            price,
        };
        let bill = match &record.usage[..] {
            [] => Bill { unreported: true, ..case.sent_directly(&case.imagined()) },
            [.., usage] if record.is_shadow() => case.sent_directly(usage),
            [first, ..] => case.sent_by_us(first, &record.usage),
        };
        let chooser = record.chooser.as_ref().map_or(0.0, |(model, usage)| self.prices.beside(&price, model, usage));
        Some(Bill { sieved: bill.sieved + chooser, hidden: bill.hidden + chooser, rate, ..bill })
    }

    /// What the repeats of a verification cost. One without usage counts as if nothing of it was cached.
    pub fn bill_repeats(&self, record: &Record, verification: &Verification) -> Bill {
        let price = self.prices.of(&record.model);
        let estimate = Usage { input: verification.tokens, output: ASKING_TOKENS, ..Usage::default() };
        let answered = record.attempts.iter().filter(|attempt| attempt.was_answered());
        let sieved = answered.fold(0.0, |sum, attempt| sum + price.of(&attempt.usage.unwrap_or(estimate)));
        Bill { sieved, rate: price.input.map(|per_million| per_million / 1e6), ..Bill::default() }
    }

    fn scale(&self, record: &Record, layout: &Layout) -> f64 {
        let Some(usage) = record.usage.last() else { return 1.0 };
        let sent = if record.is_shadow() { record.tokens.before } else { record.tokens.after };
        let ratio = usage.input as f64 / (sent as f64 + layout.rest as f64).max(1.0);
        // A provider's own preamble weighs on a trimmed request, and would be multiplied into the whole catalog.
        if !record.is_shadow() {
            return ratio.min(1.0);
        }
        let key = format!("{} {}", record.model, layout.catalog);
        let known = self.scales.get(&key);
        if sent < layout.rest {
            return known.unwrap_or(1.0).min(ratio);
        }
        let scale = ratio.min(known.unwrap_or(MAX_SCALE));
        self.scales.insert(key, scale);
        scale
    }
}

impl Case<'_> {
    /// `usage` is that of the client's own request, and ours is estimated.
    fn sent_directly(&self, usage: &Usage) -> Bill {
        let (record, layout, direct) = (self.record, self.layout, self.price.of(usage));
        let floor = self.floor(usage.input, uncached(usage), usage);
        if self.is_untouched() {
            return Bill { direct, sieved: direct, floor, ..Bill::default() };
        }
        let (rest, tools) = self.swap(usage.input, record.tokens.before, record.tokens.after);
        let (input, appended) = (rest.saturating_add(tools), layout.appended as u64);
        let unread = uncached(usage).min(rest);
        let uncached = match usage.cached.unwrap_or(0) {
            0 => input,
            _ if record.reason.is_some() => unread,
            _ if self.holds_ours && (record.continued || !layout.under_way) => {
                unread.max(layout.fresh as u64).saturating_add(appended)
            }
            _ => input,
        };
        let sieved = self.cost(input, uncached, usage);
        // A further call finds the first in the cache, unless the tool was declared and the first was not cached.
        let again = if appended > 0 || layout.under_way { ASKING_TOKENS } else { input };
        let hidden = (f64::from(record.reroutes) + f64::from(record.repairs))
            * self.cost(input, again, &Usage { output: ASKING_TOKENS, ..*usage });
        Bill { direct, sieved: sieved + hidden, hidden, floor, ..Bill::default() }
    }

    /// `calls` are ours, and the client's own request is estimated.
    fn sent_by_us(&self, first: &Usage, calls: &[Usage]) -> Bill {
        let (record, layout, last) = (self.record, self.layout, calls.last().unwrap_or(first));
        let sieved: f64 = calls.iter().map(|usage| self.price.of(usage)).sum();
        let answer = Usage { output: last.output, ..*first };
        let hidden = (sieved - self.price.of(&answer)).max(0.0);
        if self.is_untouched() && record.fallback.is_none() {
            let floor = self.floor(first.input, uncached(first), &answer);
            return Bill { direct: sieved - hidden, sieved, hidden, floor, ..Bill::default() };
        }
        let (rest, tools) = self.swap(last.input, record.tokens.after, record.tokens.before);
        // What the hidden calls added to the conversation would not be there.
        let rest = rest.min(first.input);
        let input = rest.saturating_add(tools);
        // Where we changed nothing ahead of the new messages, the client's request would have fared as ours did.
        let is_alike =
            record.fallback.is_none() && layout.appended == 0 && (record.continued || record.reason.is_some());
        let (is_hit, was_due) = (first.cached.unwrap_or(0) > 0, first.input > self.price.minimum * 3 / 2);
        let uncached = if is_alike && is_hit {
            uncached(first)
        } else if is_alike && was_due {
            if self.holds_theirs && record.reason.is_none() { rest } else { input }
        } else if self.holds_theirs || is_hit {
            (layout.fresh as u64).min(rest)
        } else {
            input
        };
        let floor = self.floor(input, uncached, &answer);
        Bill { direct: self.cost(input, uncached, &answer), sieved, hidden, floor, ..Bill::default() }
    }

    /// The cost of the client's own request without the tools that it did not need. Tools come first in a prompt,
    /// so they are the first of it to be cached.
    fn floor(&self, input: u64, uncached: u64, like: &Usage) -> Option<f64> {
        let (rest, needed) = self.swap(input, self.record.tokens.before, self.layout.needed?);
        let least = rest.saturating_add(needed);
        // A prompt that is too short for the cache can cost more than a longer one.
        Some(self.cost(least, uncached.min(least), like).min(self.cost(input, uncached, like)))
    }

    fn is_untouched(&self) -> bool {
        self.record.reason.is_some() && self.record.tokens.before == self.record.tokens.after
    }

    /// The client's own request, where the provider said nothing: a cache that never fails, and no output.
    fn imagined(&self) -> Usage {
        let input = (self.record.tokens.before as u64).saturating_add(self.layout.rest as u64);
        let is_held = self.caches && self.holds_theirs && input >= self.price.minimum;
        let cached = if is_held { input.saturating_sub(self.layout.fresh as u64) } else { 0 };
        Usage { input, cached: Some(cached), ..Usage::default() }
    }

    /// Of a prompt that the provider counted as `input` and whose tools we counted as `sent`: the tokens besides
    /// the tools, and those of the `other` tools.
    fn swap(&self, input: u64, sent: usize, other: usize) -> (u64, u64) {
        (input.saturating_sub((self.scale * sent as f64) as u64), (self.scale * other as f64) as u64)
    }

    /// The cost of a call that was not made, with the output of `like`.
    fn cost(&self, input: u64, uncached: u64, like: &Usage) -> f64 {
        if !self.caches || input < self.price.minimum {
            return self.price.of(&Usage { input, output: like.output, ..Usage::default() });
        }
        // What stands behind the client's last cache marker is neither read nor written, either way.
        let is_marked = like.written > 0 || like.cached.unwrap_or(0) > 0;
        let behind = if self.writes && is_marked { self::uncached(like).saturating_sub(like.written) } else { 0 };
        let cached = Some(input.saturating_sub(uncached.max(behind))).filter(|cached| *cached >= self.price.minimum);
        let written = if self.writes { (input - cached.unwrap_or(0)).saturating_sub(behind) } else { 0 };
        self.price.of(&Usage { input, cached, written, output: like.output })
    }
}

fn uncached(usage: &Usage) -> u64 {
    usage.input.saturating_sub(usage.cached.unwrap_or(0))
}
