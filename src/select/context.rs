//! What the conversation says besides the request: attachments, earlier messages, past calls and the latest result.

use super::addresses::in_words;
use super::query::Query;
use super::scorer::Scorer;
use super::scores::{Scores, standardized};
use super::terms::distinct_terms;

/// A request of this many terms halves the weight of what was said before it.
const SELF_CONTAINED_TERMS: f32 = 8.0;
/// Each earlier message counts this much less than the next.
const DECAY: f32 = 0.7;
const EARLIER_WORDS: f32 = 2.0;
const RECENT_CALLS: usize = 4;
const LIKE_A_RECENT_CALL: f32 = 0.5;
/// These three count only in the middle of a tool loop.
const LIKE_THE_LATEST_CALL: f32 = 1.2;
const RESULT_WORDS: f32 = 0.6;
const RESULT_MEANING: f32 = 0.4;

pub(super) fn scores(scorer: Scorer, query: &Query, request_terms: usize) -> Scores {
    let calls = &query.called[..query.called.len().min(RECENT_CALLS)];
    // Earlier messages rescue "yes, book it" and mislead when the topic changes, so they count by how little the
    // request says.
    let dependence = SELF_CONTAINED_TERMS / (SELF_CONTAINED_TERMS + request_terms as f32);
    let mut scores = said_earlier(scorer, &query.earlier) * dependence;
    if !query.attached.is_empty() {
        // "Fix this" says nothing without what is attached, and a request of some words needs none of it.
        let weight = 1.0 / (1.0 + (request_terms as f32).powi(2) / 2.0);
        let attached = in_words(&query.attached);
        scores.scaled_add(weight, &scorer.lexical(&distinct_terms(&attached)));
        scores.scaled_add(weight, &scorer.closeness_of_words(&attached).unwrap_or_else(|| scorer.zeros()));
    }
    let Some(progress) = query.progress.as_deref().map(in_words) else {
        return scores + alike_in_words(scorer, calls) * LIKE_A_RECENT_CALL;
    };
    scores.scaled_add(LIKE_A_RECENT_CALL, &alike(scorer, calls));
    scores.scaled_add(LIKE_THE_LATEST_CALL, &alike(scorer, &calls[..calls.len().min(1)]));
    scores.scaled_add(RESULT_WORDS, &scorer.lexical(&distinct_terms(&progress)));
    if let Some(meaning) = scorer.read(&progress).map(|reading| reading.votes).or_else(|| scorer.closeness(&progress)) {
        scores.scaled_add(RESULT_MEANING, &meaning);
    }
    scores
}

fn said_earlier(scorer: Scorer, earlier: &[String]) -> Scores {
    let mut words = scorer.zeros();
    let mut meaning = scorer.zeros();
    let mut squares = 0.0;
    let weights = std::iter::successors(Some(1.0), |weight| Some(weight * DECAY));
    for (text, weight) in earlier.iter().map(|text| in_words(text)).zip(weights) {
        if let Some(bm25) = scorer.bm25 {
            words.scaled_add(weight, &bm25.scores(&distinct_terms(&text)));
        }
        if let Some(closeness) = scorer.closeness(&text) {
            meaning.scaled_add(weight, &closeness);
        }
        squares += weight * weight;
    }
    standardized(words) * EARLIER_WORDS + meaning / f32::max(squares, 1.0).sqrt()
}

/// By the tools' own vectors, which takes no run of the model.
fn alike(scorer: Scorer, calls: &[usize]) -> Scores {
    match scorer.semantic {
        Some(semantic) => greatest(scorer, calls.iter().map(|call| semantic.likeness(*call))),
        None => alike_in_words(scorer, calls),
    }
}

fn alike_in_words(scorer: Scorer, calls: &[usize]) -> Scores {
    let Some(bm25) = scorer.bm25 else { return scorer.zeros() };
    greatest(scorer, calls.iter().map(|call| bm25.cosines(*call, &scorer.index.profiles[*call].document)))
}

fn greatest(scorer: Scorer, all: impl Iterator<Item = Scores>) -> Scores {
    let greater = |mut most: Scores, other: Scores| {
        most.zip_mut_with(&other, |most, other| *most = most.max(*other));
        most
    };
    standardized(all.reduce(greater).unwrap_or_else(|| scorer.zeros()))
}
