//! Sums of bills.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::bill::{Bill, Biller};
use super::percent;
use super::verified::Verified;
use crate::cost::Prices;
use crate::untrimmed::Untrimmed;
use crate::usage::Record;

/// Costs are in uncached input tokens.
#[derive(Clone, Default, Serialize)]
pub(super) struct Totals {
    pub requests: u64,
    /// Those for which the provider reported no usage.
    pub unreported: u64,
    #[serde(serialize_with = "whole")]
    pub direct: f64,
    #[serde(serialize_with = "whole")]
    pub sieved: f64,
    /// Negative for a loss.
    #[serde(serialize_with = "whole")]
    pub saved: f64,
    pub saved_percent: f64,
    /// `None` unless every model has a price in money.
    pub saved_money: Option<f64>,
    #[serde(skip)]
    direct_money: f64,
    pub tool_tokens_before: u64,
    pub tool_tokens_after: u64,
    /// Of the calls that were made, as the provider reported them.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub reroutes: u64,
    pub repairs: u64,
    pub fallbacks: u64,
    pub chooser_calls: u64,
    #[serde(serialize_with = "whole")]
    pub hidden_cost: f64,
    /// The requests that cost more than they would have directly, and by how much.
    pub losing_requests: u64,
    #[serde(serialize_with = "whole")]
    pub lost: f64,
    /// With just the tools that are called. A request that does not say which counts as the cheaper of its two costs.
    #[serde(serialize_with = "whole")]
    pub floor: f64,
    #[serde(skip)]
    pub knows_floor: bool,
    /// The requests whose clients waited for a hidden call, that wait, and the time of all requests.
    pub waiting_requests: u64,
    #[serde(serialize_with = "whole")]
    pub hidden_milliseconds: f64,
    #[serde(serialize_with = "whole")]
    pub milliseconds: f64,
    /// The repeats of `--verify`, and their part of `sieved`.
    pub verifying_calls: u64,
    #[serde(serialize_with = "whole")]
    pub verifying_cost: f64,
}

pub(super) fn whole<S: Serializer>(cost: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_i64(cost.round() as i64)
}

impl Totals {
    fn charge(&mut self, bill: &Bill) {
        let saved = bill.direct - bill.sieved;
        let money = if self.requests == 0 && self.verifying_calls == 0 { Some(0.0) } else { self.saved_money };
        self.saved_money = money.zip(bill.rate).map(|(money, rate)| money + saved * rate);
        self.direct += bill.direct;
        self.sieved += bill.sieved;
        self.saved += saved;
        self.direct_money += bill.direct * bill.rate.unwrap_or(0.0);
        // One model's tokens may be far dearer than another's.
        self.saved_percent = match self.saved_money.filter(|_| self.direct_money > 0.0) {
            Some(saved) => percent(saved, self.direct_money),
            None => percent(self.saved, self.direct),
        };
    }

    pub fn add(&mut self, record: &Record, bill: &Bill) {
        self.charge(bill);
        if record.verification.is_some() {
            self.verifying_calls += record.attempts.iter().filter(|attempt| attempt.was_answered()).count() as u64;
            self.verifying_cost += bill.sieved;
            return;
        }
        let saved = bill.direct - bill.sieved;
        self.floor += bill.floor.unwrap_or(bill.direct.min(bill.sieved));
        self.knows_floor |= bill.floor.is_some();
        self.hidden_milliseconds += record.hidden_milliseconds();
        self.milliseconds += record.milliseconds;
        self.hidden_cost += bill.hidden;
        self.lost += (-saved).max(0.0);
        let billed = record.billed();
        for (total, more) in [
            (&mut self.requests, 1),
            (&mut self.unreported, bill.unreported.into()),
            (&mut self.tool_tokens_before, record.tokens.before as u64),
            (&mut self.tool_tokens_after, record.tokens.after as u64),
            (&mut self.input_tokens, billed.input),
            (&mut self.cached_tokens, billed.cached.unwrap_or(0)),
            (&mut self.reroutes, record.reroutes.into()),
            (&mut self.repairs, record.repairs.into()),
            (&mut self.fallbacks, record.fallback.is_some().into()),
            (&mut self.chooser_calls, record.chooser.is_some().into()),
            (&mut self.losing_requests, (saved <= -0.5).into()),
            (&mut self.waiting_requests, record.attempts.iter().any(|attempt| attempt.hidden.is_some()).into()),
        ] {
            *total = total.saturating_add(more);
        }
    }
}

/// Running totals by mode.
pub(crate) struct Savings {
    biller: Biller,
    pub(super) modes: BTreeMap<String, Totals>,
    /// The requests for a model's answer, priced or not, and those of them that ended in an error.
    pub(super) requests: u64,
    pub(super) failed: u64,
    /// Those that kept all their tools, by their reason.
    pub(super) untrimmed: BTreeMap<Untrimmed, u64>,
    pub(super) verified: Verified,
}

impl Savings {
    pub fn new(prices: Prices) -> Self {
        let (modes, untrimmed, verified) = Default::default();
        Self { biller: Biller::new(prices), modes, requests: 0, failed: 0, untrimmed, verified }
    }

    /// Takes in what an earlier request left in the provider's cache, and counts nothing of it.
    pub fn recall(&mut self, record: &Record) {
        if record.asks_a_model() {
            self.biller.bill(record);
        }
    }

    pub fn add(&mut self, record: &Record) {
        self.bill(record);
    }

    pub(super) fn bill(&mut self, record: &Record) -> Option<Bill> {
        let bill = match &record.verification {
            Some(verification) => {
                self.verified.add(&record.id, verification);
                Some(self.biller.bill_repeats(record, verification)).filter(|bill| bill.sieved > 0.0)?
            }
            None if record.asks_a_model() => {
                self.count(record);
                self.biller.bill(record)?
            }
            None => return None,
        };
        self.modes.entry(record.mode.to_string()).or_default().add(record, &bill);
        Some(bill)
    }

    fn count(&mut self, record: &Record) {
        self.requests += 1;
        self.failed += u64::from(!record.succeeded());
        if let Some(reason) = record.reason.filter(|reason| *reason != Untrimmed::NoTools) {
            *self.untrimmed.entry(reason).or_default() += 1;
        }
    }
}
