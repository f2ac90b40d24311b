//! What is kept of one answer. This is a stored format: add fields with defaults, and rename none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::untrimmed::Untrimmed;
use crate::wire::Listing;

pub(super) const VERSION: u32 = 1;

/// What opens every upstream request of a conversation: its tools, and our part of its system prompt.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Opening {
    /// Tells this opening from the conversation's earlier ones.
    pub epoch: String,
    /// The digest of the client's tools.
    pub catalog: String,
    /// The digest of the [`Listing`] that it was made from.
    pub listing: String,
    pub agent: Option<String>,
    pub form: Form,
    /// Why no tool is dropped.
    pub reason: Option<Untrimmed>,
    pub route: Route,
    /// The declared tools. Each round stands after those before it, which a cache may then still hold.
    pub rounds: Vec<Vec<String>>,
    /// Forbidden when the conversation opened, and so neither declared nor named.
    pub unnamed: BTreeSet<String>,
    /// All tools are named in `need_tool`, which stands first, and none in the system prompt.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub names_first: bool,
    /// The name and the text of each section.
    pub system: Vec<(String, String)>,
    /// What may still be spent, in input tokens, on declaring tools at the price of a cache miss.
    pub allowance: u64,
    /// Our notes join the messages beside them, so that roles alternate.
    pub alternates: bool,
    /// `need_tool` is strict, as all the client's tools are.
    pub is_strict: bool,
    /// The omitted tools' names stand in an item, as the system prompt is not cached.
    pub names_in_item: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    /// The client's tools as they came.
    #[default]
    Untouched,
    /// All of them, simplified.
    Everything,
    Trimmed,
}

/// How a tool joins a conversation that is under way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Route {
    /// In the list of tools, which changes the opening.
    #[default]
    Declare,
    /// By the format's own means.
    Native,
    /// As a definition in a note, to be called through `use_tool`.
    Note,
}

/// From one answer on, what was added before it is left out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reset {
    Plain,
    /// So is the reasoning before it, whose signatures no longer hold.
    Unsigned,
}

/// Enough of a section to tell whether it has changed, and to take it back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SectionMark {
    pub digest: String,
    pub head: String,
}

/// What the model has been given since the opening.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Given {
    pub tools: BTreeSet<String>,
    /// By name; `None` takes a section back.
    pub sections: BTreeMap<String, Option<SectionMark>>,
}

impl Given {
    pub fn extend(&mut self, later: &Self) {
        self.tools.extend(later.tools.iter().cloned());
        self.sections.extend(later.sections.clone());
    }
}

/// How the provider's history differs from the client's at one answer.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Splice {
    /// Notes on either side of the user's last message.
    pub around_input: [Vec<Json>; 2],
    /// Notes and hidden exchanges, up to the answer.
    pub before: Vec<Json>,
    /// What the model said last, where the client saw something else.
    pub answer: Option<Vec<Json>>,
    /// Our results for the calls in it that the client never saw, and where those calls stand.
    pub results: Vec<Json>,
    pub hidden_calls: Vec<usize>,
    pub given: Given,
    /// Reasoning that the client holds is valid only with this splice, whatever the opening.
    pub signed: bool,
    /// The provider has compacted the history here, so that only `given` is left. These tools had been called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compacted: Option<Vec<String>>,
}

impl Splice {
    /// The items that the client does not have.
    pub fn additions(&self) -> impl Iterator<Item = &Json> {
        self.around_input.iter().flatten().chain(&self.before).chain(&self.results)
    }
}

/// A history that the provider holds, so that the client sends none of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Stored {
    /// The provider's id for the last attempt. The client may know the first one's.
    pub id: String,
    pub given: Given,
    pub called: BTreeSet<String>,
    /// Of a thread, whose later requests bring no tools: the digest under which the client's are kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<String>,
}

/// Digests of what led to an answer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    pub history: String,
    /// Of the user's messages alone.
    pub words: String,
    /// Of the tools, the model and the agent.
    pub scope: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub version: u32,
    pub opening: Opening,
    /// Of the answer as the client saw it.
    pub fingerprint: String,
    pub origin: Option<Origin>,
    /// An answer of another origin has had the same key.
    pub contested: bool,
    /// How many answers before this one stands the oldest whose entry changes the history.
    pub reach: Option<usize>,
    /// The digest of all the definitions that the model has.
    pub shown: String,
    pub splice: Splice,
    pub reset: Option<Reset>,
    pub stored: Option<Stored>,
    /// The agents that have had the user's latest message.
    pub visited: Vec<String>,
    /// All that an entry under a listing's digest holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listing: Option<Arc<Listing>>,
    /// All that an entry under the digest of a thread's tools holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Json>,
    /// When the provider read the request, and how many tokens it was. Only this process knows.
    #[serde(skip)]
    pub sent: Option<(Instant, u64)>,
}

impl Entry {
    /// Whether later requests differ without it.
    pub(super) fn changes_history(&self) -> bool {
        let Splice { around_input, before, answer, compacted, .. } = &self.splice;
        let has_notes = !before.is_empty() || around_input.iter().any(|notes| !notes.is_empty());
        has_notes || answer.is_some() || compacted.is_some() || self.reset.is_some()
    }
}
