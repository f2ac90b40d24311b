//! What traffic teaches: which requests lead to a tool, and which tools go together.
//!
//! A lesson is two summed vectors and a few counts, so it holds no text of any request. It can only
//! raise a tool's score, by a bounded amount, so wrong examples cannot bury the right tool.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::embed::{Embedding, unit};

/// Older examples fade once a tool has this many.
const MAX_WEIGHT: f32 = 32.0;
/// This many examples count half as much as endless ones.
const PRIOR: f32 = 2.0;
/// How far endless examples pull a tool's vector, against 1 for its description.
const PULL: f32 = 2.0;
/// The weight of the logarithm of a tool's calls in its score.
const POPULARITY: f32 = 0.15;
const MAX_COMPANIONS: usize = 16;

/// All that is learned about one tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lesson {
    pub tool: String,
    pub calls: u64,
    /// Of the requests' embeddings.
    sum: Vec<f32>,
    /// Of their words' vectors, which keep a rare word that an embedding blurs.
    #[serde(default)]
    words: Vec<f32>,
    weight: f32,
    /// How often each other tool was called beside it or next.
    pub companions: BTreeMap<String, f32>,
}

impl Lesson {
    pub fn new(tool: &str) -> Self {
        Self { tool: tool.to_owned(), ..Self::default() }
    }

    /// The model called this tool after `request`, whose words add up to `words`. `emphasis` is how many
    /// examples that is worth.
    pub fn called_for(&mut self, request: &Embedding, words: &Array1<f32>, emphasis: f32) {
        let weight = emphasis * request.readable;
        let fade = (MAX_WEIGHT / (self.weight + weight)).min(1.0);
        for (sum, vector) in [(&mut self.sum, &request.vector), (&mut self.words, words)] {
            sum.resize(vector.len(), 0.0);
            sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum = fade * (*sum + weight * value));
        }
        self.weight = fade * (self.weight + weight);
        self.calls += 1;
    }

    pub fn went_with(&mut self, other: &str) {
        if self.companions.len() >= MAX_COMPANIONS && !self.companions.contains_key(other) {
            let rarest = self.companions.iter().min_by(|a, b| a.1.total_cmp(b.1)).map(|(name, _)| name.clone());
            rarest.and_then(|name| self.companions.remove(&name));
        }
        *self.companions.entry(other.to_owned()).or_default() += 1.0;
        let fade = (MAX_WEIGHT / self.companions.values().sum::<f32>()).min(1.0);
        self.companions.values_mut().for_each(|count| *count *= fade);
    }
}

/// One tenant's lessons, applied to one catalog.
pub(crate) struct Experience {
    /// Tells one state of the lessons from another.
    pub digest: blake3::Hash,
    /// Each tool's vector, pulled towards the requests that led to it.
    pub vectors: Array2<f32>,
    /// The same for the sums of their words; without columns where the model has no vectors for words.
    pub words: Array2<f32>,
    /// What being called often adds to each tool's score.
    pub popularity: Array1<f32>,
    /// For each tool, the others that go with it and how reliably, below 1.
    pub companions: Vec<Vec<(usize, f32)>>,
}

impl Experience {
    /// `vectors` and `words` are the tools' own.
    pub fn new<'a>(
        catalog: &Catalog,
        mut vectors: Array2<f32>,
        mut words: Array2<f32>,
        lessons: impl Iterator<Item = &'a Lesson>,
    ) -> Self {
        let (mut popularity, mut companions) = (Array1::zeros(catalog.len()), vec![Vec::new(); catalog.len()]);
        let mut digest = blake3::Hasher::new();
        for (at, lesson) in lessons.filter_map(|lesson| Some((catalog.position(&lesson.tool)?, lesson))) {
            for (rows, sum) in [(&mut vectors, &lesson.sum), (&mut words, &lesson.words)] {
                if sum.len() == rows.ncols() {
                    let pulled = unit(Array1::from(sum.clone()) * (PULL / (lesson.weight + PRIOR)) + rows.row(at));
                    rows.row_mut(at).assign(&pulled);
                }
            }
            let calls = (lesson.calls as f32).min(MAX_WEIGHT);
            popularity[at] = POPULARITY * calls.ln_1p();
            let total = lesson.companions.values().fold(calls, |most, count| most.max(*count)) + 1.0;
            companions[at] = lesson
                .companions
                .iter()
                .filter_map(|(name, count)| Some((catalog.position(name)?, count / total)))
                .collect();
            digest.update(format!("{at} {} {:?} {:?}", lesson.calls, lesson.sum.first(), companions[at]).as_bytes());
        }
        Self { digest: digest.finalize(), vectors, words, popularity, companions }
    }
}
