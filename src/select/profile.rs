//! All that the router derives from one tool, whichever catalog it is in.

use std::sync::OnceLock;

use ndarray::Array1;

use super::bm25::Document;
use super::key::Key;
use super::origin::Origin;
use super::selection::Reason;
use super::standing::{self, Candidate};
use super::terms::content_words;
use super::tool_text::ToolText;
use super::word_vectors::Vocabulary;
use super::{copies, keywords};
use crate::catalog::Tool;

/// The size of the usual models' vectors.
const VECTOR_BYTES: usize = 1536;

pub(super) struct Profile {
    pub document: Document,
    pub patterns: Vec<(String, Reason)>,
    pub origin: Origin,
    pub identity: Option<Key>,
    pub standing: Option<Candidate>,
    pub actions: Vec<Action>,
    /// The sum of its words' vectors, where the model has those.
    pub words: Option<Array1<f32>>,
    /// The transformer's vector is filled in later.
    pub vector: OnceLock<Array1<f32>>,
}

/// One of the many things that some tools do.
pub(super) struct Action {
    pub text: String,
    pub vector: OnceLock<Array1<f32>>,
}

impl Profile {
    pub fn new(tool: &Tool, vocabulary: Option<&mut Vocabulary>) -> Self {
        let text = ToolText::new(tool);
        let fields = text.fields();
        let words = fields.each_ref().map(|field| content_words(field));
        let actions = text.actions();
        Self {
            document: Document::new(&words, &actions),
            identity: copies::identity(tool),
            standing: standing::candidate(tool),
            actions: actions.into_iter().map(|text| Action { text, vector: OnceLock::new() }).collect(),
            patterns: keywords::patterns(tool),
            origin: Origin::new(tool, &fields[1..]),
            words: vocabulary.map(|vocabulary| vocabulary.sum(&words)),
            vector: OnceLock::new(),
        }
    }

    /// About how much memory it takes once it is embedded.
    pub fn bytes(&self) -> usize {
        let texts = self.patterns.iter().map(|(text, _)| text).chain(self.actions.iter().map(|action| &action.text));
        let vectors = (2 + self.actions.len()) * VECTOR_BYTES;
        size_of::<Self>()
            + self.document.bytes()
            + self.origin.bytes()
            + vectors
            + texts.map(String::len).sum::<usize>()
    }
}
