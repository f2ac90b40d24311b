//! Meaning without the transformer: a text as the sum of its words' vectors.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use ndarray::{Array1, Array2, Axis};

use super::bm25::{Bm25, fields};
use super::scores::{Scores, standardized, votes};
use super::terms::{content_words, stem};
use crate::catalog::Catalog;
use crate::embed::Encoder;

const MAX_WORDS: usize = 64;
const VOTE_SHARPNESS: f32 = 20.0;

pub(super) struct WordVectors {
    encoder: Arc<Encoder>,
    /// One row for each tool, less what all the tools have in common.
    pub vectors: Array2<f32>,
}

/// A text's closeness to each tool, scaled by how much of it can be read.
pub(super) struct Reading {
    pub whole: Scores,
    pub votes: Scores,
    pub readable: f32,
    /// The words' vectors, the rare ones counting most.
    pub sum: Array1<f32>,
}

fn is_latin(word: &str) -> bool {
    word.chars().all(|letter| letter < '\u{250}')
}

fn distinct_words(text: &str) -> Vec<String> {
    let (mut words, mut seen) = (content_words(text), HashSet::new());
    words.retain(|word| seen.insert(word.clone()));
    words
}

#[cfg(feature = "turn")]
impl Encoder {
    /// The direction of a request's words together; empty where the model has no vectors for words.
    pub(crate) fn words_of(&self, text: &str) -> Array1<f32> {
        let nothing = self.word("tool").unwrap_or_default() * 0.0;
        let vectors =
            distinct_words(text).into_iter().filter(|word| is_latin(word)).filter_map(|word| self.word(&word));
        crate::embed::unit(
            vectors.fold(nothing, |sum, vector| if vector.len() == sum.len() { sum + vector } else { sum }),
        )
    }
}

impl WordVectors {
    /// `None` where the model has no vectors for single words.
    pub fn new(catalog: &Catalog, bm25: &Bm25, encoder: &Arc<Encoder>) -> Option<Self> {
        let mut vectors = Array2::zeros((catalog.len(), encoder.word("tool")?.len()));
        let text = catalog.tools().flat_map(fields).collect::<Vec<_>>().join(" ");
        let mut spellings = BTreeMap::new();
        for word in distinct_words(&text).into_iter().filter(|word| is_latin(word)) {
            spellings.entry(stem(&word)).or_insert(word);
        }
        for (term, word) in spellings {
            let vector = encoder.word(&word).filter(|vector| vector.len() == vectors.ncols())?;
            bm25.posting(&term).iter().for_each(|(tool, weight)| vectors.row_mut(*tool).scaled_add(*weight, &vector));
        }
        let normalize = |vectors: &mut Array2<f32>| {
            vectors.rows_mut().into_iter().for_each(|mut row| row /= row.dot(&row).sqrt() + 1e-9);
        };
        normalize(&mut vectors);
        vectors -= &vectors.mean_axis(Axis(0))?;
        normalize(&mut vectors);
        Some(Self { encoder: Arc::clone(encoder), vectors })
    }

    pub fn read(&self, text: &str, bm25: &Bm25) -> Reading {
        let (mut known, foreign): (Vec<_>, Vec<_>) = distinct_words(text).into_iter().partition(|word| is_latin(word));
        // A Chinese word has about two characters.
        let unknown = foreign.iter().map(|word| word.chars().count()).sum::<usize>() as f32 / 2.0;
        let readable =
            if foreign.is_empty() { 1.0 } else { (known.len() as f32 / (known.len() as f32 + unknown)).powi(2) };
        if known.len() > MAX_WORDS {
            known.drain(MAX_WORDS / 2..known.len() - MAX_WORDS / 2);
        }
        let (mut words, mut rarities) = (Array2::zeros((0, self.vectors.ncols())), Vec::new());
        for word in known {
            if self.encoder.word(&word).is_some_and(|vector| words.push_row(vector.view()).is_ok()) {
                rarities.push(bm25.rarity(&stem(&word)));
            }
        }
        if rarities.is_empty() {
            let nothing = Scores::zeros(self.vectors.nrows());
            return Reading { whole: nothing.clone(), votes: nothing, readable, sum: Array1::zeros(words.ncols()) };
        }
        let sum = Array1::from(rarities).dot(&words);
        let (whole, votes) =
            (standardized(self.vectors.dot(&sum)), votes(&words.dot(&self.vectors.t()), VOTE_SHARPNESS));
        Reading { whole: whole * readable, votes: votes * readable, readable, sum }
    }
}
