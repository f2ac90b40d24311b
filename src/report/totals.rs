//! Sums of bills.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::bill::{Bill, Biller};
use super::percent;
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
}

pub(super) fn whole<S: Serializer>(cost: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_i64(cost.round() as i64)
}

impl Totals {
    pub fn add(&mut self, record: &Record, bill: &Bill) {
        let saved = bill.direct - bill.sieved;
        let money = if self.requests == 0 { Some(0.0) } else { self.saved_money };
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
}

impl Savings {
    pub fn new(prices: Prices) -> Self {
        Self { biller: Biller::new(prices), modes: BTreeMap::new(), requests: 0, failed: 0, untrimmed: BTreeMap::new() }
    }

    /// Takes in what an earlier request left in the provider's cache, and counts nothing of it.
    pub fn recall(&mut self, record: &Record) {
        self.biller.bill(record);
    }

    pub fn add(&mut self, record: &Record) {
        self.bill(record);
    }

    pub(super) fn bill(&mut self, record: &Record) -> Option<Bill> {
        if !record.asks_a_model() {
            return None;
        }
        self.requests += 1;
        self.failed += u64::from(!record.succeeded());
        if let Some(reason) = record.reason.filter(|reason| *reason != Untrimmed::NoTools) {
            *self.untrimmed.entry(reason).or_default() += 1;
        }
        let bill = self.biller.bill(record)?;
        self.modes.entry(record.mode.to_string()).or_default().add(record, &bill);
        Some(bill)
    }
}
