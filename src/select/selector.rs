//! The router's front.

use super::evidence::Evidence;
use super::index::Index;
use super::query::Query;
use super::selection::Selection;
use super::{find, pick};
use crate::catalog::{Catalog, Tool};
use crate::conversation::Message;
#[cfg(feature = "turn")]
use crate::learn::{Experience, Lesson};

/// Picks the tools of one catalog that a turn needs. Build it once and share it between threads.
pub struct Selector {
    index: Index,
}

impl Selector {
    /// The tools that it chooses among.
    pub fn catalog(&self) -> &Catalog {
        &self.index.catalog
    }

    /// The tools for one request of a user's. This may run the model, which takes some milliseconds.
    pub fn select(&self, request: &str) -> Selection {
        self.select_for(&[Message::user(request)])
    }

    /// The tools for the next answer in a conversation.
    pub fn select_for(&self, conversation: &[Message]) -> Selection {
        self.select_with(&Query::new(conversation, self.catalog()), Evidence::ALL)
    }

    /// The few tools that a model may mean by `wish`: a name, a misspelt name or a description.
    pub fn find(&self, wish: &str) -> Vec<&Tool> {
        self.find_with(wish, Evidence::ALL).into_iter().map(|at| &**self.catalog().at(at)).collect()
    }

    /// The tools of the same server or family as the one named `tool`, nearest first. A registry's agents say which
    /// those are; without one they are inferred from the catalog. Empty if no tool has that name.
    pub fn companions_of(&self, tool: &str) -> Vec<&Tool> {
        let companions = self.catalog().position(tool).map(|tool| self.companions(tool)).unwrap_or_default();
        companions.into_iter().map(|at| &**self.catalog().at(at)).collect()
    }

    pub(super) fn over(index: Index) -> Self {
        Self { index }
    }

    /// Embeds the tools, once however many threads ask. Until then it selects without the transformer.
    pub(crate) fn prepare(&self) {
        while self.prepare_step() {}
    }

    /// Embeds a few tools, and says whether more are left.
    pub(crate) fn prepare_step(&self) -> bool {
        self.index.prepare_step()
    }

    /// As [`Self::companions_of`], by position.
    pub(crate) fn companions(&self, tool: usize) -> Vec<usize> {
        self.index.kinship().companions(tool)
    }

    pub(crate) fn select_with(&self, query: &Query, evidence: Evidence) -> Selection {
        pick::select(&self.index, query, evidence)
    }

    pub(crate) fn find_with(&self, wish: &str, evidence: Evidence) -> Vec<usize> {
        find::by_wish(&self.index, wish, evidence)
    }
}

#[cfg(feature = "turn")]
impl Selector {
    /// The tools that are selected whatever is asked.
    pub(crate) fn always(&self) -> impl Iterator<Item = usize> {
        self.index.always.iter().map(|(at, _)| *at)
    }

    pub(crate) fn is_prepared(&self) -> bool {
        self.index.is_prepared()
    }

    /// The tools with that name, or nearly that name.
    pub(crate) fn by_name(&self, wish: &str) -> Option<Vec<usize>> {
        find::by_name(self.catalog(), wish)
    }

    /// Puts the LLM's choice first. What the rules picked stays, and the ranked picks make room.
    pub(crate) fn promote(&self, selection: &mut Selection, chosen: &[usize]) {
        pick::promote(&self.index, selection, chosen);
    }

    pub(crate) fn experience<'a>(&self, lessons: impl Iterator<Item = &'a Lesson>) -> Option<Experience> {
        let words = match &self.index.word_vectors {
            Some(words) => words.vectors.clone(),
            None => ndarray::Array2::zeros((self.catalog().len(), 0)),
        };
        Some(Experience::new(self.catalog(), self.index.semantic()?.vectors.tools.clone(), words, lessons))
    }
}

impl std::fmt::Debug for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Selector")
            .field("tools", &self.catalog().len())
            .field("limits", &self.index.limits)
            .finish_non_exhaustive()
    }
}
