//! A catalog's vectors, and a text's closeness to them.

use std::sync::{Arc, Once};

use ndarray::{Array1, Array2, Axis};

use super::scores::{Scores, ballots, standardized, tally};
use super::tool_text::ToolText;
use super::vectors::Vectors;
use crate::catalog::Tool;
use crate::embed::{EMBEDDED_BYTES, Embedding, Encoder};
use crate::error::Result;
use crate::text::{head, sentences, words};

const NAME_WEIGHT: f32 = 0.5;
/// A description opens with what the tool is for, and goes on with how to call it.
const OPENING_WEIGHT: f32 = 0.5;
const OPENING_BYTES: usize = 300;
/// How decidedly each token of a request votes for its nearest tool.
const VOTE_SHARPNESS: f32 = 30.0;
pub(super) const UNREADABLE: f32 = 0.3;

pub(super) struct Semantic {
    encoder: Arc<Encoder>,
    pub vectors: Vectors,
    /// The mean of the tools' rows, and each row's distance from it.
    mean: Array1<f32>,
    distances: Array1<f32>,
}

pub(super) fn embed_tool(encoder: &Encoder, tool: &Tool) -> Result<Array1<f32>> {
    let name = words(&tool.name).join(" ");
    let about = format!("{name}: {} {}", tool.description, ToolText::new(tool).parameter_names.join(", "));
    let mut texts = vec![(1.0, head(about.trim(), 2 * EMBEDDED_BYTES).to_owned()), (NAME_WEIGHT, name)];
    let opening = sentences(&tool.description).next().map(|opening| head(opening, OPENING_BYTES));
    texts.extend(opening.map(|opening| (OPENING_WEIGHT, opening.to_owned())));
    texts.extend(tool.hints.summary.clone().map(|summary| (NAME_WEIGHT, summary)));
    let examples = &tool.hints.examples;
    texts.extend(examples.iter().map(|example| (2.0 / (examples.len() as f32 + 1.0), example.clone())));
    encoder.tool(&texts)
}

impl Semantic {
    pub fn new(encoder: Arc<Encoder>, vectors: Vectors) -> Self {
        let mean = vectors.tools.mean_axis(Axis(0)).unwrap_or_default();
        let square = mean.dot(&mean);
        // The rows have length one.
        let distances = vectors.tools.dot(&mean).mapv(|along| (1.0 - 2.0 * along + square).max(1e-9).sqrt());
        Self { encoder, vectors, mean, distances }
    }

    pub fn embed(&self, text: &str) -> Option<Arc<Embedding>> {
        let embedding =
            self.encoder.request(text).inspect_err(|error| tracing::warn!("cannot embed a message: {error}")).ok()?;
        warn_if_unreadable(embedding.readable);
        Some(embedding).filter(|embedding| embedding.vector.len() == self.mean.len())
    }

    /// Of every other tool to `tool`, apart from what all of them have in common.
    pub fn likeness(&self, tool: usize) -> Scores {
        let own = &self.vectors.tools.row(tool) - &self.mean;
        let mut cosines = (self.vectors.tools.dot(&own) - self.mean.dot(&own)) / &self.distances / self.distances[tool];
        cosines[tool] = 0.0;
        cosines
    }

    /// Of the whole text to each tool.
    pub fn closeness(&self, text: &Embedding) -> Scores {
        standardized(self.vectors.cosines(&text.vector)) * text.readable
    }

    pub fn compare(&self, text: &Embedding) -> Comparison {
        let of_tokens = text.tokens.as_ref().map(|tokens| self.vectors.cosines_of_each(tokens));
        Comparison::new(text, self.vectors.cosines(&text.vector), of_tokens)
    }
}

/// A text beside each tool.
pub(super) struct Comparison {
    cosines: Scores,
    /// The sum of its tokens' votes, where the runtime shows them.
    ballots: Option<Scores>,
    readable: f32,
}

impl Comparison {
    /// With other vectors than the catalog's own, one for each tool.
    pub fn with(tools: &Array2<f32>, text: &Embedding) -> Self {
        Self::new(text, tools.dot(&text.vector), text.tokens.as_ref().map(|tokens| tokens.dot(&tools.t())))
    }

    fn new(text: &Embedding, cosines: Scores, of_tokens: Option<Array2<f32>>) -> Self {
        let ballots = of_tokens.map(|cosines| ballots(&cosines, VOTE_SHARPNESS));
        Self { cosines, ballots, readable: text.readable }
    }

    /// Of the text that `parts` make up, which spares a run of the model. `None` without parts.
    pub fn joined(parts: &[(&Embedding, Self)]) -> Option<Self> {
        let mut cosines = Scores::zeros(parts.first()?.1.cosines.len());
        parts.iter().for_each(|(text, part)| cosines.scaled_add(text.weight(), &part.cosines));
        let ballots = parts.iter().filter_map(|(_, part)| part.ballots.clone()).reduce(|sum, part| sum + part);
        let readable = parts.iter().map(|(_, part)| part.readable).sum::<f32>() / parts.len() as f32;
        Some(Self { cosines, ballots, readable })
    }

    pub fn whole(&self) -> Scores {
        standardized(self.cosines.clone()) * self.readable
    }

    pub fn by_tokens(&self) -> Scores {
        self.ballots.as_ref().map_or_else(|| self.whole(), |ballots| tally(ballots) * self.readable)
    }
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
