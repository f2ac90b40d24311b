//! Meaning without the transformer: a text as the sum of its words' vectors.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use ndarray::{Array1, Array2};

use super::bm25::Bm25;
use super::scores::{Scores, ballots, standardized, tally};
use super::terms::{content_words, stem};
use crate::embed::{Embedding, Encoder, unit};

const MAX_WORDS: usize = 64;
const MAX_WORDS_OF_A_TOOL: usize = 512;
/// What a word counts in a tool's name, description and parameters.
const FIELD_WEIGHTS: [f32; 3] = [2.0, 1.0, 0.5];
/// A word of this weight counts half as much as one that is endlessly repeated.
const SATURATION: f32 = 1.2;
const MAX_REMEMBERED_WORDS: usize = 4096;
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

fn distinct(mut words: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    words.retain(|word| seen.insert(word.clone()));
    words
}

fn latin_share(words: &[String]) -> f32 {
    let latin = words.iter().filter(|word| is_latin(word)).count() as f32;
    // A Chinese word has about two characters.
    let other =
        words.iter().filter(|word| !is_latin(word)).map(|word| word.chars().count()).sum::<usize>() as f32 / 2.0;
    if other == 0.0 { 1.0 } else { (latin / (latin + other)).powi(2) }
}

#[cfg(feature = "turn")]
impl Encoder {
    /// The direction of a request's words together; empty where the model has no vectors for words.
    pub(crate) fn words_of(&self, text: &str) -> Array1<f32> {
        let mut sum = Array1::zeros(self.word("tool").map_or(0, |word| word.vector.len()));
        let words = distinct(content_words(text)).into_iter().filter(|word| is_latin(word));
        for word in words.filter_map(|word| self.word(&word)) {
            if word.vector.len() == sum.len() {
                sum += &word.vector;
            }
        }
        unit(sum)
    }
}

/// Sums the words of tools. It remembers those that it has looked up, since tools share most of theirs.
pub(super) struct Vocabulary<'a> {
    encoder: &'a Encoder,
    width: usize,
    known: HashMap<String, Option<Embedding>>,
}

impl<'a> Vocabulary<'a> {
    /// `None` where the model has no vectors for single words.
    pub fn new(encoder: &'a Encoder) -> Option<Self> {
        Some(Self { encoder, width: encoder.word("tool")?.vector.len(), known: HashMap::new() })
    }

    /// A word weighs by its rarity in the language, not in the catalog, so that the sum holds for any catalog.
    pub fn sum(&mut self, fields: &[Vec<String>; 3]) -> Array1<f32> {
        let mut weights: BTreeMap<String, (&String, f32)> = BTreeMap::new();
        for (words, weight) in fields.iter().zip(FIELD_WEIGHTS) {
            for word in words.iter().filter(|word| is_latin(word)).take(MAX_WORDS_OF_A_TOOL) {
                weights.entry(stem(word)).or_insert((word, 0.0)).1 += weight;
            }
        }
        if self.known.len() > MAX_REMEMBERED_WORDS {
            self.known.clear();
        }
        let mut sum = Array1::zeros(self.width);
        for (word, weight) in weights.into_values() {
            let found = self.known.entry(word.clone()).or_insert_with(|| self.encoder.word(word));
            if let Some(found) = found.as_ref().filter(|found| found.vector.len() == self.width) {
                sum.scaled_add(weight / (weight + SATURATION) * (1.0 + found.rarity), &found.vector);
            }
        }
        unit(sum)
    }
}

impl WordVectors {
    /// `sums` holds what [`Vocabulary::sum`] made of each tool.
    pub fn new(encoder: &Arc<Encoder>, sums: &[&Array1<f32>]) -> Option<Self> {
        let mut mean = Array1::zeros(sums.first()?.len());
        sums.iter().for_each(|sum| mean += *sum);
        mean /= sums.len() as f32;
        let mut values = Vec::with_capacity(sums.len() * mean.len());
        for sum in sums {
            let centred = *sum - &mean;
            let scale = 1.0 / (centred.dot(&centred).sqrt() + 1e-9);
            values.extend(centred.as_slice()?.iter().map(|value| value * scale));
        }
        let vectors = Array2::from_shape_vec((sums.len(), mean.len()), values).ok()?;
        Some(Self { encoder: Arc::clone(encoder), vectors })
    }

    pub fn read(&self, text: &str, bm25: &Bm25) -> Reading {
        let Words { vectors, sum, readable } = self.look_up(text, bm25);
        let whole = standardized(self.vectors.dot(&sum)) * readable;
        let votes = match vectors.nrows() {
            0 => Scores::zeros(whole.len()),
            _ => tally(&ballots(&vectors.dot(&self.vectors.t()), VOTE_SHARPNESS)) * readable,
        };
        Reading { whole, votes, readable, sum }
    }

    /// [`Reading::whole`] alone, which is the cheaper part.
    pub fn closeness(&self, text: &str, bm25: &Bm25) -> Scores {
        let Words { sum, readable, .. } = self.look_up(text, bm25);
        standardized(self.vectors.dot(&sum)) * readable
    }

    fn look_up(&self, text: &str, bm25: &Bm25) -> Words {
        let mut known = distinct(content_words(text));
        let readable = latin_share(&known);
        known.retain(|word| is_latin(word));
        if known.len() > MAX_WORDS {
            known.drain(MAX_WORDS / 2..known.len() - MAX_WORDS / 2);
        }
        let mut vectors = Array2::zeros((0, self.vectors.ncols()));
        let mut sum = Array1::zeros(self.vectors.ncols());
        for word in known {
            if let Some(found) = self.encoder.word(&word).filter(|found| vectors.push_row(found.vector.view()).is_ok())
            {
                sum.scaled_add(bm25.rarity(&stem(&word)), &found.vector);
            }
        }
        Words { vectors, sum, readable }
    }
}

struct Words {
    /// One row for each word.
    vectors: Array2<f32>,
    sum: Array1<f32>,
    readable: f32,
}
