//! A catalog's vectors, and a text's closeness to them.

use std::sync::{Arc, Once};

use ndarray::{Array1, Array2, Axis};

use super::scores::{Scores, standardized, votes};
use super::tool_text::ToolText;
use crate::catalog::Tool;
use crate::embed::{EMBEDDED_BYTES, Embedding, Encoder};
use crate::error::{Error, ErrorKind, Result};
use crate::text::{head, words};

const NAME_WEIGHT: f32 = 0.5;
/// How decidedly each token of a request votes for its nearest tool.
const VOTE_SHARPNESS: f32 = 30.0;
pub(super) const UNREADABLE: f32 = 0.3;

pub(super) struct Semantic {
    encoder: Arc<Encoder>,
    /// One row for each tool.
    pub vectors: Array2<f32>,
    /// The mean of the rows, and each row's distance from it.
    mean: Array1<f32>,
    distances: Array1<f32>,
}

pub(super) fn embed_tool(encoder: &Encoder, tool: &Tool) -> Result<Array1<f32>> {
    let name = words(&tool.name).join(" ");
    let about = format!("{name}: {} {}", tool.description, ToolText::new(tool).parameter_names.join(", "));
    let mut texts = vec![(1.0, head(about.trim(), 2 * EMBEDDED_BYTES).to_owned()), (NAME_WEIGHT, name)];
    texts.extend(tool.hints.summary.clone().map(|summary| (NAME_WEIGHT, summary)));
    let examples = &tool.hints.examples;
    texts.extend(examples.iter().map(|example| (2.0 / (examples.len() as f32 + 1.0), example.clone())));
    encoder.tool(&texts)
}

impl Semantic {
    pub fn new(encoder: Arc<Encoder>, tools: &[&Array1<f32>]) -> Result<Self> {
        let rows: Vec<_> = tools.iter().map(|row| row.view()).collect();
        let vectors = ndarray::stack(Axis(0), &rows).map_err(|error| Error::new(ErrorKind::Model, error))?;
        let mean = vectors.mean_axis(Axis(0)).unwrap_or_default();
        let square = mean.dot(&mean);
        // The rows have length one.
        let distances = vectors.dot(&mean).mapv(|along| (1.0 - 2.0 * along + square).max(1e-9).sqrt());
        Ok(Self { encoder, vectors, mean, distances })
    }

    pub fn embed(&self, text: &str) -> Option<Arc<Embedding>> {
        let embedding =
            self.encoder.request(text).inspect_err(|error| tracing::warn!("cannot embed a message: {error}")).ok()?;
        warn_if_unreadable(embedding.readable);
        Some(embedding).filter(|embedding| embedding.vector.len() == self.vectors.ncols())
    }

    /// Of every other tool to `tool`, apart from what all of them have in common.
    pub fn likeness(&self, tool: usize) -> Scores {
        let own = &self.vectors.row(tool) - &self.mean;
        let mut cosines = (self.vectors.dot(&own) - self.mean.dot(&own)) / &self.distances / self.distances[tool];
        cosines[tool] = 0.0;
        cosines
    }

    pub fn scores(&self, text: &Embedding) -> Scores {
        closeness(&self.vectors, text) + closeness_of_parts(&self.vectors, text)
    }
}

/// Of the whole text to each row of `vectors`.
pub(super) fn closeness(vectors: &Array2<f32>, text: &Embedding) -> Scores {
    standardized(vectors.dot(&text.vector)) * text.readable
}

/// The votes of its tokens, where the runtime shows them.
pub(super) fn closeness_of_parts(vectors: &Array2<f32>, text: &Embedding) -> Scores {
    let by_tokens = |tokens: &Array2<f32>| votes(&tokens.dot(&vectors.t()), VOTE_SHARPNESS) * text.readable;
    text.tokens.as_ref().map_or_else(|| closeness(vectors, text), by_tokens)
}

/// `readable` is the share of a text that the model knows. This warns only once.
pub(super) fn warn_if_unreadable(readable: f32) {
    static WARNING: Once = Once::new();
    if readable < UNREADABLE {
        WARNING.call_once(|| {
            tracing::warn!("the embedding model cannot read a message's language, so keywords choose its tools; use `--model multilingual`");
        });
    }
}
