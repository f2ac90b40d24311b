//! A catalog's vectors, and a text's closeness to them.

use std::sync::{Arc, Once};

use ndarray::{Array1, Array2, Axis};

use super::rank::{softmax, standardized};
use super::terms::parameter_text;
use crate::catalog::{Catalog, Tool};
use crate::embed::{Embedding, Encoder};
use crate::error::{Error, ErrorKind, Result};
use crate::text::{ends, head, words};

/// About as much English as the model reads.
const EMBEDDED_BYTES: usize = 640;
const NAME_WEIGHT: f32 = 0.5;
/// How decidedly each token of a request votes for its nearest tool.
const VOTE_SHARPNESS: f32 = 30.0;
const UNREADABLE: f32 = 0.3;

pub(super) struct Semantic {
    encoder: Arc<Encoder>,
    /// One row for each tool.
    pub vectors: Array2<f32>,
}

fn texts(tool: &Tool) -> Vec<(f32, String)> {
    let name = words(&tool.name).join(" ");
    let about = format!("{name}: {} {}", tool.description, parameter_text(tool).0.join(", "));
    let mut texts = vec![(1.0, head(about.trim(), 2 * EMBEDDED_BYTES).to_owned()), (NAME_WEIGHT, name)];
    texts.extend(tool.hints.summary.clone().map(|summary| (NAME_WEIGHT, summary)));
    let examples = &tool.hints.examples;
    texts.extend(examples.iter().map(|example| (2.0 / (examples.len() as f32 + 1.0), example.clone())));
    texts
}

impl Encoder {
    /// A message as the router embeds it.
    pub(crate) fn request(&self, text: &str) -> Result<Arc<Embedding>> {
        self.message(&ends(text, EMBEDDED_BYTES))
    }
}

impl Semantic {
    pub fn new(catalog: &Catalog, encoder: Arc<Encoder>) -> Result<Self> {
        let rows = catalog.tools().map(|tool| encoder.tool(&texts(tool))).collect::<Result<Vec<_>>>()?;
        let rows: Vec<_> = rows.iter().map(|row| row.view()).collect();
        let vectors = ndarray::stack(Axis(0), &rows).map_err(|error| Error::new(ErrorKind::Model, error))?;
        Ok(Self { encoder, vectors })
    }

    pub fn embed(&self, text: &str) -> Option<Arc<Embedding>> {
        static WARNING: Once = Once::new();
        let embedding =
            self.encoder.request(text).inspect_err(|error| tracing::warn!("cannot embed a message: {error}")).ok()?;
        if embedding.readable < UNREADABLE {
            WARNING.call_once(|| {
                tracing::warn!("the embedding model cannot read a message's language, so keywords choose its tools; use `--model multilingual`");
            });
        }
        Some(embedding).filter(|embedding| embedding.vector.len() == self.vectors.ncols())
    }

    pub fn closeness(&self, vector: &Array1<f32>) -> Array1<f32> {
        standardized(self.vectors.dot(vector))
    }

    /// The whole text's closeness, plus a vote from each token: a request for three things is close
    /// to none of their tools, but its parts are.
    pub fn scores(&self, text: &Embedding) -> Array1<f32> {
        let whole = self.closeness(&text.vector);
        let Some(tokens) = &text.tokens else { return whole * (2.0 * text.readable) };
        let mut votes = Array1::<f32>::zeros(whole.len());
        for cosines in tokens.dot(&self.vectors.t()).rows() {
            votes += &softmax(&cosines * VOTE_SHARPNESS);
        }
        (whole + standardized(votes.mapv(|vote| (vote + 1e-30).ln()))) * text.readable
    }
}
