//! Arithmetic on scores, of which there is one for each tool.

use ndarray::{Array1, Array2};

use super::selection::Reason;

pub(super) type Scores = Array1<f32>;

/// Scores or chances, under the reason that they stand for.
pub(super) struct Signal {
    pub reason: Reason,
    pub scores: Scores,
}

/// In standard deviations over the catalog, so that weights hold for any catalog.
pub(super) fn standardized(values: Scores) -> Scores {
    let (mean, deviation) = (values.mean().unwrap_or(0.0), deviation(&values));
    (values - mean) / (deviation + 1e-6)
}

pub(super) fn deviation(values: &Scores) -> f32 {
    if values.is_empty() { 0.0 } else { values.std(0.0) }
}

pub(super) fn softmax(values: Scores) -> Scores {
    let most = values.fold(f32::MIN, |most, value| most.max(*value));
    let powers = values.mapv(|value| (value - most).exp());
    let total = powers.sum().max(f32::MIN_POSITIVE);
    powers / total
}

/// Each row holds the cosines of one word of a request, which votes for its nearest tools: a request for
/// three things is close to none of their tools, but its words are.
pub(super) fn ballots(cosines: &Array2<f32>, sharpness: f32) -> Scores {
    let mut ballots = Scores::zeros(cosines.ncols());
    cosines.rows().into_iter().for_each(|row| ballots += &softmax(&row * sharpness));
    ballots
}

/// [`ballots`] as scores.
pub(super) fn tally(ballots: &Scores) -> Scores {
    standardized(ballots.mapv(|votes| (votes + 1e-30).ln()))
}

/// Positions from the greatest value to the least; equal ones keep the catalog's order.
pub(super) fn descending(values: &Scores) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|a, b| values[*b].total_cmp(&values[*a]));
    order
}
