//! The entries of one request's earlier answers.

use std::collections::HashSet;
use std::sync::Arc;

use blake3::Hash;

use super::anchor::{Anchor, Trail};
use super::entry::Entry;
use crate::conversation::{Message, Role};
use crate::wire::View;

/// What the ledger knows of one request's conversation.
pub(crate) struct Recall {
    pub(super) answers: Vec<(Anchor, Option<Arc<Entry>>)>,
    /// The entry of the stored answer that the request continues.
    pub previous: Option<Arc<Entry>>,
    /// As far as the end of the history, less an unfinished answer.
    trail: Trail,
    unfinished: Vec<Message>,
}

impl Recall {
    /// With every answer's keys, and no entry yet. `owner` stands for the tenant and the format.
    pub fn new(owner: Hash, view: &View) -> Self {
        let finished = view.messages.iter().rposition(|message| message.role != Role::Assistant).map_or(0, |at| at + 1);
        let unfinished = view.messages[finished..].to_vec();
        let mut trail = Trail::new(owner, &format!("{}{}", view.previous.as_deref().unwrap_or_default(), view.system));
        let mut anchors = trail.pass(&view.messages[..finished]);
        let last = trail.clone().pass(&unfinished).pop();
        anchors.extend(last.map(|anchor| Anchor { items: finished..view.messages.len(), ..anchor }));
        // A server that repeats its ids must not get one splice twice.
        let mut seen = HashSet::new();
        anchors.iter_mut().rev().for_each(|anchor| anchor.keys.retain(|key| seen.insert(*key)));
        Self { answers: anchors.into_iter().map(|anchor| (anchor, None)).collect(), previous: None, trail, unfinished }
    }

    /// The anchor of the next answer, which the client sees as `shown`.
    pub(super) fn next_anchor(&self, shown: Vec<Message>) -> Option<Anchor> {
        self.trail.clone().pass(&[self.unfinished.clone(), shown].concat()).pop()
    }

    /// The newest entry, and how many items precede its answer.
    pub fn latest(&self) -> Option<(usize, &Arc<Entry>)> {
        let found = self.answers.iter().rev().find_map(|(anchor, entry)| Some((anchor.items.start, entry.as_ref()?)));
        found.or(self.previous.as_ref().map(|entry| (0, entry)))
    }

    /// Whether the client holds reasoning that is valid only with something that we added.
    pub fn has_signed_splice(&self) -> bool {
        self.answers.iter().any(|(_, entry)| entry.as_ref().is_some_and(|entry| entry.splice.signed))
    }

    /// An id that equal conversations share, for `purpose`.
    pub fn id(&self, purpose: &str) -> String {
        self.trail.key(purpose, self.trail.digest().as_bytes()).to_hex()[..24].to_owned()
    }

    /// A key for a fact about this tenant.
    pub fn key(&self, kind: &str, value: &str) -> Hash {
        self.trail.key(kind, value)
    }
}
