//! What a tenant's lessons add to a ranking.

use ndarray::Array2;

use super::scores::{Scores, standardized};
use super::semantic::{Comparison, Semantic};
use super::word_vectors::Reading;
use crate::embed::Embedding;
use crate::learn::Experience;

/// The weights of the whole request and of its tokens, against 1 for its words.
const WHOLE_REQUEST: f32 = 2.5;
const TOKENS: f32 = 0.5;
const MAX_BONUS: f32 = 5.0;
/// The chance of a tool that always goes with a certain pick: enough for one of the last places.
const COMPANION_CHANCE: f32 = 0.01;

/// How much closer the request is to what led to a tool than to its description, and the tool's popularity.
pub(super) fn bonus(
    experience: &Experience,
    embedded: Option<(&Semantic, &Embedding)>,
    reading: Option<&Reading>,
) -> Scores {
    let mut gain = Scores::zeros(experience.popularity.len());
    if let Some((semantic, text)) = embedded {
        let score = |vectors: &Array2<f32>| {
            let comparison = Comparison::with(vectors, text);
            comparison.whole() * WHOLE_REQUEST + comparison.by_tokens() * TOKENS
        };
        gain += &(score(&experience.vectors) - score(&semantic.vectors.tools));
    }
    if let Some(reading) = reading {
        gain += &(standardized(experience.words.dot(&reading.sum)) * reading.readable - &reading.whole);
    }
    gain.mapv(|gain| gain.clamp(0.0, MAX_BONUS)) + &experience.popularity
}

/// The chances that tools have from going with the likely ones, and with the latest call.
pub(super) fn company(experience: &Experience, chances: &Scores, latest_call: Option<usize>) -> Scores {
    let mut lifted = Scores::zeros(chances.len());
    for (tool, companions) in experience.companions.iter().enumerate() {
        let presence = if latest_call == Some(tool) { 1.0 } else { chances[tool] };
        for (other, share) in companions {
            lifted[*other] += COMPANION_CHANCE * presence * share;
        }
    }
    lifted
}
