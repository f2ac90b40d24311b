//! Savings over time, in periods of equal length.

use jiff::Timestamp;
use serde::Serialize;

use super::bill::Bill;
use super::totals::whole;
use crate::usage::Record;

const MAX_PERIODS: i64 = 48;
/// A minute, 5 and 15 minutes, an hour, 6 hours, a day and a week.
const STEPS: [i64; 7] = [60, 300, 900, 3600, 21_600, 86_400, 604_800];

#[derive(Default, Serialize)]
pub(super) struct Timeline {
    pub period_seconds: i64,
    /// Without gaps.
    pub periods: Vec<Period>,
}

#[derive(Default, Serialize)]
pub(super) struct Period {
    pub start: Timestamp,
    pub requests: u64,
    #[serde(serialize_with = "whole")]
    pub direct: f64,
    #[serde(serialize_with = "whole")]
    pub saved: f64,
    /// By the requests in shadow mode.
    #[serde(serialize_with = "whole")]
    pub would_save: f64,
}

impl Timeline {
    /// `bills` are in order.
    pub fn new(bills: &[(&Record, Bill)]) -> Self {
        let (Some((first, _)), Some((last, _))) = (bills.first(), bills.last()) else { return Self::default() };
        let span = |step: i64| first.time.as_second().div_euclid(step)..=last.time.as_second().div_euclid(step);
        let fits = |step: &i64| span(*step).end() - span(*step).start() < MAX_PERIODS;
        let longer = std::iter::successors(STEPS.last().copied(), |step| step.checked_mul(2));
        let step = STEPS.into_iter().chain(longer).find(fits).unwrap_or(i64::MAX);
        let start = |number: i64| Timestamp::from_second(number * step).unwrap_or(Timestamp::MIN);
        let mut periods: Vec<_> =
            span(step).map(|number| Period { start: start(number), ..Period::default() }).collect();
        for (record, bill) in bills {
            let period = &mut periods[(record.time.as_second().div_euclid(step) - span(step).start()) as usize];
            period.requests += u64::from(record.verification.is_none());
            period.direct += bill.direct;
            *if record.is_shadow() { &mut period.would_save } else { &mut period.saved } += bill.direct - bill.sieved;
        }
        Self { period_seconds: step, periods }
    }
}
