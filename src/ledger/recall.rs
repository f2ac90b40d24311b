//! The entries of one request's earlier answers.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use blake3::Hash;

use super::anchor::{Anchor, Trail};
use super::entry::Entry;
use crate::conversation::{Message, Role};
use crate::json::Json;
use crate::wire::{Listing, View};

/// What the ledger knows of one request's conversation.
pub(crate) struct Recall {
    pub(super) answers: Vec<(Anchor, Option<Arc<Entry>>)>,
    /// The entry of the stored answer that the request continues.
    pub previous: Option<Arc<Entry>>,
    pub(super) previous_key: Option<Hash>,
    /// The tools that the conversation opened with, where the client now lists others, or in another order.
    pub listing: Option<Arc<Listing>>,
    /// As far as the end of the history, less an unfinished answer.
    trail: Trail,
    unfinished: Vec<Message>,
}

impl Recall {
    /// With every answer's keys, and no entry yet. `owner` stands for the tenant and the format, and `scope` for what
    /// the model is given besides the history.
    pub fn new(owner: Hash, scope: &str, view: &View) -> Self {
        let is_finished = |message: &Message| message.role != Role::Assistant || view.only_reviews;
        let finished = view.messages.iter().rposition(is_finished).map_or(0, |at| at + 1);
        let unfinished = view.messages[finished..].to_vec();
        let mut trail = Trail::new(owner, scope, view);
        let mut anchors = trail.pass(&view.messages[..finished]);
        let last = trail.clone().pass(&unfinished).pop();
        anchors.extend(last.map(|anchor| Anchor { items: finished..view.messages.len(), ..anchor }));
        // A server that repeats its ids must not get one splice twice.
        let mut seen = HashSet::new();
        anchors.iter_mut().rev().for_each(|anchor| anchor.keys.retain(|(_, key)| seen.insert(*key)));
        Self {
            answers: anchors.into_iter().map(|anchor| (anchor, None)).collect(),
            previous: None,
            previous_key: view.previous.as_ref().map(|id| trail.key("stored", id)),
            listing: None,
            trail,
            unfinished,
        }
    }

    /// The anchor of the next answer, which the client sees as `shown`.
    pub(super) fn next_anchor(&self, shown: Vec<Message>) -> Option<Anchor> {
        self.trail.clone().pass(&[self.unfinished.clone(), shown].concat()).pop()
    }

    /// Whether the next answer completes an unfinished one.
    pub(super) fn is_mid_answer(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// Which answer is the oldest that the newest entry says is worth looking up.
    pub(super) fn oldest_in_reach(&self) -> Option<usize> {
        let (at, entry) =
            self.answers.iter().enumerate().rev().find_map(|(at, (_, entry))| Some((at, entry.as_ref()?)))?;
        Some(entry.reach.map_or(0, |reach| at.saturating_sub(reach)))
    }

    /// How many answers before the next one stands the oldest whose entry changes the history.
    pub(super) fn reach(&self) -> usize {
        let matters =
            |(_, entry): &(_, Option<Arc<Entry>>)| entry.as_ref().is_some_and(|entry| entry.changes_history());
        self.answers.iter().position(matters).map_or(0, |oldest| self.answers.len() - oldest)
    }

    /// The tools that were given after the opening of `epoch`, and that no compaction has taken away since.
    pub fn given_tools(&self, epoch: &str) -> BTreeSet<&str> {
        let of_epoch = |entry: &&Arc<Entry>| entry.opening.epoch == epoch;
        let stored = self.previous.iter().filter(of_epoch).flat_map(|entry| &entry.stored);
        let mut tools: BTreeSet<&str> = stored.flat_map(|stored| &stored.given.tools).map(String::as_str).collect();
        for entry in self.answers.iter().filter_map(|(_, entry)| entry.as_ref()).filter(of_epoch) {
            if entry.splice.compacted.is_some() {
                tools.clear();
            }
            tools.extend(entry.splice.given.tools.iter().map(String::as_str));
        }
        tools
    }

    /// The tools that were called before the newest compaction, which the client may no longer show.
    pub fn called_before_compaction(&self) -> impl Iterator<Item = &str> {
        let newest = self.answers.iter().rev().find_map(|(_, entry)| entry.as_ref()?.splice.compacted.as_ref());
        newest.into_iter().flatten().map(String::as_str)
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

    /// Our notes and results among the items of the history.
    pub fn our_items(&self) -> impl Iterator<Item = &Json> {
        let entries = self.answers.iter().filter_map(|(_, entry)| entry.as_ref()).chain(&self.previous);
        entries.flat_map(|entry| entry.splice.additions())
    }

    /// An id that equal conversations share, for `purpose`.
    pub fn id(&self, purpose: &str) -> String {
        self.trail.key(purpose, self.trail.digest()).to_hex()[..24].to_owned()
    }

    /// A key for a fact about this tenant.
    pub fn key(&self, kind: &str, value: &str) -> Hash {
        self.trail.key(kind, value)
    }
}
