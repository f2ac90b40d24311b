//! The chances that tools have from going with the likeliest: a task seldom ends with one call to a server.

use super::index::Index;
use super::scores::Scores;
use crate::learn::Experience;

const LEADERS: usize = 3;
/// The share of a leader's chance that its family gets.
const FAMILY: f32 = 0.1;
/// Within a family, a tool's own chance counts only by this power, as the request may not hint at it at all.
const OWN_CHANCE: f32 = 0.25;
/// The share that the tools get which the leader's text names, as in "get the id from `find_station` first".
const MENTIONED: f32 = 0.2;
/// Less would only fill the last places of a request that needs none.
const LEAST_GAIN: f32 = 0.001;

/// `order` has the likeliest tool first. Where traffic has shown what goes with a leader, nothing is inferred.
pub(super) fn of_leaders(index: &Index, chances: &Scores, order: &[usize], experience: Option<&Experience>) -> Scores {
    let kinship = index.kinship();
    let own = chances.mapv(|chance| chance.powf(OWN_CHANCE));
    let mut gains = Scores::zeros(chances.len());
    let is_new = |tool: &usize| experience.is_none_or(|experience| experience.popularity[*tool] == 0.0);
    for leader in order.iter().copied().take(LEADERS).filter(is_new) {
        let kin = kinship.chances(leader);
        let weights = &kin * &own;
        // A tool without a family has little to give.
        let given = FAMILY * chances[leader] * kin.sum().min(1.0);
        gains.scaled_add(given / weights.sum().max(1e-20), &weights);

        let mentioned: Vec<usize> = kinship.mentioned_by(leader).filter(|tool| chances[*tool] > 0.0).collect();
        mentioned.iter().for_each(|tool| gains[*tool] += MENTIONED * chances[leader] / mentioned.len() as f32);
    }
    gains.mapv(|gain| if gain < LEAST_GAIN { 0.0 } else { gain })
}
