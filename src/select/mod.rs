//! The two-stage router: keywords and BM25, then embeddings, fused into a chance for each tool.
//!
//! A [`Selector`] holds a catalog's `index`. A conversation becomes a `query`; `rank` gives each tool a chance,
//! and `pick` takes the tools that rules demand and then the likeliest.

mod addresses;
mod bm25;
mod builder;
mod context;
mod cues;
mod evidence;
mod find;
mod index;
mod keywords;
mod learned;
mod limits;
mod pick;
mod query;
mod rank;
mod scorer;
mod scores;
mod selection;
mod selector;
mod semantic;
mod terms;
mod word_vectors;

#[cfg(feature = "turn")]
pub(crate) use addresses::in_words;
#[cfg(feature = "cli")]
pub(crate) use bm25::shared_terms;
pub use builder::SelectorBuilder;
pub(crate) use evidence::Evidence;
#[cfg(feature = "cli")]
pub(crate) use limits::Stages;
pub(crate) use limits::{Limits, globs};
pub(crate) use query::Query;
pub use selection::{Pick, Reason, Selection};
pub use selector::Selector;
#[cfg(feature = "cli")]
pub(crate) use terms::terms;
