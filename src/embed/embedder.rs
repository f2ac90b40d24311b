//! What every runtime offers, and what it makes of a text.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use crate::error::{Error, ErrorKind, Result};

/// Longer texts are cut: the time grows with the length, and the gist comes early.
pub(super) const MAX_TOKENS: usize = 128;

/// Turns text into vectors. Implement it to route with a model or runtime of your own.
pub trait Embedder: Send + Sync {
    /// Names the model, its precision and its runtime. Vectors on disk are kept under this name, so
    /// it must change whenever they would.
    fn id(&self) -> &str;

    /// Embeds one text. It may block, and is never called on an async worker.
    ///
    /// # Errors
    /// If the model fails. The router then goes on with keywords alone.
    fn embed(&self, text: &str) -> Result<Embedding>;

    /// A vector for one lower-case English word, if the model can look it up without running. The router then
    /// ranks by these first, and calls [`Embedder::embed`] for a request only where they leave it unsure.
    fn look_up(&self, _word: &str) -> Option<Embedding> {
        None
    }
}

/// What an [`Embedder`] makes of a text.
#[derive(Debug, Clone)]
pub struct Embedding {
    pub(crate) vector: Array1<f32>,
    /// A unit vector for each token, where the runtime shows them.
    pub(crate) tokens: Option<Array2<f32>>,
    /// From 0, where the model knows none of the words, to 1.
    pub(crate) readable: f32,
    /// Of a single word: from 0 for the commonest of the language to about 3.
    pub(crate) rarity: f32,
}

impl Embedding {
    /// An embedding in the direction of `vector`.
    pub fn new(vector: Vec<f32>) -> Self {
        Self { vector: unit(vector.into()), tokens: None, readable: 1.0, rarity: 0.0 }
    }

    /// The vector, of length one.
    pub fn vector(&self) -> &[f32] {
        self.vector.as_slice().unwrap_or_default()
    }

    /// What it counts as one part of a longer text.
    pub(crate) fn weight(&self) -> f32 {
        self.tokens.as_ref().map_or(1.0, |tokens| (tokens.nrows() as f32).sqrt())
    }

    /// From a transformer's last states, which begin and end with those of its two special tokens.
    pub(super) fn from_states(states: ArrayView2<f32>, unknown_tokens: usize) -> Self {
        let vector = unit(states.sum_axis(Axis(0)));
        let words = states.nrows().saturating_sub(2);
        let tokens = (words > 0).then(|| {
            let mut tokens = states.slice(s![1..=words, ..]).to_owned();
            for mut row in tokens.rows_mut() {
                row /= row.dot(&row).sqrt() + 1e-9;
            }
            tokens
        });
        Self { vector, tokens, readable: readable(unknown_tokens, words), rarity: 0.0 }
    }
}

pub(super) fn readable(unknown_tokens: usize, tokens: usize) -> f32 {
    (1.0 - unknown_tokens as f32 / tokens.max(1) as f32).powi(2)
}

pub(crate) fn unit(vector: Array1<f32>) -> Array1<f32> {
    let length = vector.dot(&vector).sqrt();
    vector / (length + 1e-9)
}

pub(super) fn model_error(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Model, cause)
}
