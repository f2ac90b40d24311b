//! An index as one selection sees it: without the stages that are switched off, or for which there is no time.

use super::bm25::Bm25;
use super::index::Index;
use super::scores::{Scores, deviation};
use super::semantic::Semantic;
use super::word_vectors::Reading;

#[derive(Clone, Copy)]
pub(super) struct Scorer<'a> {
    pub index: &'a Index,
    pub bm25: Option<&'a Bm25>,
    pub semantic: Option<&'a Semantic>,
}

impl<'a> Scorer<'a> {
    pub fn new(index: &'a Index, has_time_for_model: bool) -> Self {
        let bm25 = index.limits.stages.bm25.then_some(&index.bm25);
        Self { index, bm25, semantic: index.semantic().filter(|_| has_time_for_model) }
    }

    pub fn zeros(self) -> Scores {
        Scores::zeros(self.index.catalog.len())
    }

    /// BM25, in deviations. The floor under the deviation keeps one stray word from looking like strong evidence.
    pub fn lexical(self, terms: &[String]) -> Scores {
        let Some(bm25) = self.bm25 else { return self.zeros() };
        let scores = bm25.scores(terms);
        let scale = deviation(&scores).max((scores.len() as f32 + 1.0).ln() / 2.0);
        scores / scale
    }

    /// `None` where the model has no vectors for words.
    pub fn read(self, text: &str) -> Option<Reading> {
        Some(self.index.word_vectors.as_ref()?.read(text, &self.index.bm25))
    }

    /// `None` where the model has no vectors for words.
    pub fn closeness_of_words(self, text: &str) -> Option<Scores> {
        Some(self.index.word_vectors.as_ref()?.closeness(text, &self.index.bm25))
    }

    /// The closeness of a whole text to each tool, by the vectors of its words if the model has those.
    pub fn closeness(self, text: &str) -> Option<Scores> {
        let by_transformer = |semantic: &Semantic| Some(semantic.closeness(&*semantic.embed(text)?));
        self.closeness_of_words(text).or_else(|| self.semantic.and_then(by_transformer))
    }
}
