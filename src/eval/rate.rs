//! A share of cases, with its 95% confidence interval.

use std::fmt;

use serde::Serialize;

use crate::paired::Z;

/// In percent.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Rate {
    pub percent: f64,
    low: f64,
    high: f64,
}

impl Rate {
    /// Wilson's interval, which also holds for few cases and near 100%.
    pub(super) fn new(hits: usize, cases: usize) -> Option<Self> {
        let (share, count) = (hits as f64 / cases as f64, cases as f64);
        let centre = share + Z * Z / (2.0 * count);
        let reach = Z * (share * (1.0 - share) / count + (Z / (2.0 * count)).powi(2)).sqrt();
        let bound = |bound: f64| rounded(100.0 * bound / (1.0 + Z * Z / count)).abs();
        (cases > 0).then(|| Self {
            percent: rounded(100.0 * share),
            low: bound(centre - reach),
            high: bound(centre + reach),
        })
    }

    /// The suites count alike and are independent, so their margins add as squares.
    pub(super) fn mean(rates: &[Self]) -> Option<Self> {
        let count = rates.len() as f64;
        let percent = rates.iter().map(|rate| rate.percent).sum::<f64>() / count;
        let margin = |bound: fn(&Self) -> f64| {
            rates.iter().map(|rate| (bound(rate) - rate.percent).powi(2)).sum::<f64>().sqrt() / count
        };
        (!rates.is_empty()).then(|| Self {
            percent: rounded(percent),
            low: rounded(percent - margin(|rate| rate.low)),
            high: rounded(percent + margin(|rate| rate.high)),
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.1}% ({:.0}-{:.0})", self.percent, self.low, self.high)
    }
}

pub(super) fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}
