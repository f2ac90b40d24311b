//! From a request to its ranked tools. All here may wait: for an index, the embeddings, the LLM or the lessons.

mod agent;
mod asker;
mod catalogs;
mod chooser;
mod explain;
mod indexed;
mod learner;
mod options;
mod router;
mod settings;

pub(crate) use agent::{agents_for, select_for_agents};
pub(crate) use asker::Asker;
pub use chooser::Chooser;
pub(crate) use explain::{explain, explain_agents, index};
pub(crate) use indexed::IndexedCatalog;
#[cfg(test)]
pub(crate) use indexed::Known;
pub(crate) use learner::{Example, StoredLesson};
pub(crate) use options::{Embeddings, RouterOptions};
pub(crate) use router::{Effort, Routed, Router};
pub(crate) use settings::RoutingSettings;
