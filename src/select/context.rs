//! What the conversation says besides the request: earlier messages, past calls and the latest result.

use super::Query;
use super::addresses::in_words;
use super::rank::Ranker;
use super::scores::{Scores, standardized};
use super::semantic::closeness;
use super::terms::distinct_terms;

/// A request of this many terms halves the weight of what was said before it.
const SELF_CONTAINED_TERMS: f32 = 8.0;
const DECAY: f32 = 0.7;
const RECENT_CALLS: usize = 4;
/// The weights of being like a recent call and, in mid-loop, like the latest one.
const LIKE_A_CALL: (f32, f32) = (0.5, 1.2);
/// The weights of the latest result's words, and of their meaning.
const PROGRESS: (f32, f32) = (0.6, 0.4);

impl Ranker<'_> {
    pub fn context(&self, query: &Query, request_terms: usize) -> Scores {
        let calls = &query.called[..query.called.len().min(RECENT_CALLS)];
        let mut scores = self.said(query, request_terms);
        let Some(progress) = query.progress.as_deref().map(in_words) else {
            return scores + self.alike_in_words(calls) * LIKE_A_CALL.0;
        };
        scores.scaled_add(LIKE_A_CALL.0, &self.alike(calls));
        scores.scaled_add(LIKE_A_CALL.1, &self.alike(&calls[..calls.len().min(1)]));
        scores.scaled_add(PROGRESS.0, &self.lexical(&distinct_terms(&progress)));
        let by_words = self.gist.map(|gist| gist.read(&progress, &self.selector.bm25).votes);
        by_words
            .or_else(|| self.by_model(&progress))
            .into_iter()
            .fold(scores, |sum, meaning| sum + meaning * PROGRESS.1)
    }

    /// Earlier messages rescue "yes, book it" and mislead when the topic changes, so they count by
    /// how little the request says.
    fn said(&self, query: &Query, request_terms: usize) -> Scores {
        let bm25 = &self.selector.bm25;
        let (mut words, mut meaning, mut squares) = (self.zeros(), self.zeros(), 0.0);
        let weights = std::iter::successors(Some(1.0), |weight| Some(weight * DECAY));
        for (text, weight) in query.earlier.iter().map(|text| in_words(text)).zip(weights) {
            if self.selector.limits.stages.bm25 {
                words.scaled_add(weight, &bm25.scores(&distinct_terms(&text)));
            }
            if let Some(closeness) = self.gist.map(|gist| gist.read(&text, bm25).whole).or_else(|| self.by_model(&text))
            {
                meaning.scaled_add(weight, &closeness);
            }
            squares += weight * weight;
        }
        (standardized(words) * 2.0 + meaning / f32::max(squares, 1.0).sqrt())
            * (SELF_CONTAINED_TERMS / (SELF_CONTAINED_TERMS + request_terms as f32))
    }

    fn by_model(&self, text: &str) -> Option<Scores> {
        let semantic = self.semantic?;
        Some(closeness(&semantic.vectors, &*semantic.embed(text)?))
    }

    /// By the tools' own vectors, which takes no run of the model.
    fn alike(&self, calls: &[usize]) -> Scores {
        match self.semantic {
            Some(semantic) => self.most(calls.iter().map(|call| semantic.likeness(*call))),
            None => self.alike_in_words(calls),
        }
    }

    fn alike_in_words(&self, calls: &[usize]) -> Scores {
        let likeness = |call: &usize| {
            let mut only = self.zeros();
            only[*call] = 1.0;
            self.selector.bm25.likeness(&only)
        };
        self.most(calls.iter().filter(|_| self.selector.limits.stages.bm25).map(likeness))
    }

    fn most(&self, all: impl Iterator<Item = Scores>) -> Scores {
        let greater = |mut most: Scores, other: Scores| {
            most.zip_mut_with(&other, |most, other| *most = most.max(*other));
            most
        };
        standardized(all.reduce(greater).unwrap_or_else(|| self.zeros()))
    }
}
