//! The two-stage router: keywords and BM25, then embeddings, fused into a chance for each tool.
//!
//! A [`Selector`] holds a catalog's `index`, which is joined from a `profile` of each tool. A conversation becomes
//! a `query`, without its `envelope`; `rank` scores each tool, `ranking` turns the scores into chances, and
//! `pick` takes the tools that rules demand and then the likeliest.

mod actions;
mod addresses;
mod bm25;
mod builder;
mod companions;
mod context;
mod copies;
mod cues;
mod envelope;
mod evidence;
mod family;
mod find;
mod index;
mod indexer;
mod key;
mod keywords;
mod learned;
mod limits;
mod names;
mod orders;
mod origin;
mod parts;
mod pick;
mod postings;
mod profile;
mod query;
mod rank;
mod ranking;
mod scorer;
mod scores;
mod selection;
mod selector;
mod semantic;
mod standing;
mod terms;
mod tool_text;
mod vectors;
mod word_vectors;

#[cfg(feature = "turn")]
pub(crate) use addresses::in_words;
#[cfg(feature = "cli")]
pub(crate) use bm25::shared_terms;
pub use builder::SelectorBuilder;
pub(crate) use evidence::Evidence;
#[cfg(feature = "turn")]
pub(crate) use indexer::Indexer;
#[cfg(feature = "cli")]
pub(crate) use limits::Stages;
pub(crate) use limits::{Limits, globs};
pub(crate) use query::Query;
pub use selection::{Pick, Reason, Selection};
pub use selector::Selector;
pub use standing::Duty;
#[cfg(feature = "cli")]
pub(crate) use terms::terms;
