//! Remembers what we added to each conversation, because the client resends its history without it.

mod anchor;
mod claim;
mod entry;
mod history;
mod recall;
mod shelf;

use std::sync::Arc;

use blake3::Hash;

use anchor::{Anchor, Basis};
use claim::{Claim, Fit, claim, fit};
pub(crate) use entry::{Entry, Form, Given, Opening, Reset, Route, SectionMark, Splice, Stored};
pub(crate) use history::History;
pub(crate) use recall::Recall;
use shelf::Shelf;

use crate::conversation::Message;
use crate::json::Json;
use crate::store::Store;
use crate::wire::Toolset;

/// A conversation is recognised by so many of its newest answers.
const NEWEST: usize = 32;
/// Of the older ones, one request looks up at most so many in the store.
const OLDER: usize = 1000;

/// The default is one conversation's own ledger, which forgets nothing for as long as it lives.
#[derive(Default)]
pub(crate) struct Ledger(Shelf);

type Answers = [(Anchor, Option<Arc<Entry>>)];

impl Ledger {
    pub fn new(store: Arc<Store>) -> Self {
        Self(Shelf::new(store))
    }

    /// Finds the entries of a `recall` that has none yet.
    pub async fn fill(&self, recall: &mut Recall) {
        let newest = recall.answers.len().saturating_sub(NEWEST);
        // Another replica may have found that two conversations share a key.
        self.find(&mut recall.answers[newest..], Fit::Certain).await;
        let oldest = recall.oldest_in_reach().map_or(newest, |at| at.saturating_sub(NEWEST).min(newest));
        self.find(&mut recall.answers[oldest..newest], Fit::Likely).await;
        if let Some(key) = recall.previous_key {
            recall.previous = self.0.get(key).await;
        }
    }

    /// Finds the tools that the conversation opened with, where the client now sends others.
    pub async fn find_listing(&self, recall: &mut Recall, toolset: &Toolset) {
        let digest = recall.latest().map(|(_, entry)| &entry.opening.listing);
        if let Some(digest) = digest.filter(|digest| !digest.is_empty() && **digest != toolset.listing_digest) {
            recall.listing = self.0.get(recall.key("listing", digest)).await.and_then(|entry| entry.listing.clone());
        }
    }

    /// Keeps the names of the tools that a conversation opens with, once for all that open with them.
    pub async fn keep_listing(&self, recall: &Recall, toolset: &Toolset) {
        let entry = Entry { listing: Some(Arc::clone(&toolset.listing)), ..Entry::default() };
        self.0.add(&[recall.key("listing", &toolset.listing_digest)], &entry).await;
    }

    /// Keeps the `tools` that a thread is created with, once for all that have this `digest`.
    pub async fn keep_tools(&self, recall: &Recall, digest: &str, tools: &Json) {
        self.0.add(&[recall.key("tools", digest)], &Entry { tools: Some(tools.clone()), ..Entry::default() }).await;
    }

    /// The tools of the thread that the request continues.
    pub async fn thread_tools(&self, recall: &Recall) -> Option<Json> {
        let previous = self.0.get(recall.previous_key?).await?;
        self.0.get(recall.key("tools", previous.stored.as_ref()?.tools.as_ref()?)).await?.tools.clone()
    }

    /// Keeps `entry` for the answer that the client sees as `shown`, and may continue by `continuation`.
    pub async fn record(&self, recall: &Recall, shown: Vec<Message>, continuation: Option<&str>, mut entry: Entry) {
        // A stored history may come back whole, and we have not seen its start.
        entry.reach = recall.previous_key.is_none().then(|| recall.reach());
        if let Some(anchor) = recall.next_anchor(shown) {
            entry.fingerprint.clone_from(&anchor.fingerprint);
            entry.origin = Some(anchor.origin.clone());
            self.anchor(&anchor, &entry, recall.is_mid_answer()).await;
        }
        if let Some(id) = continuation {
            self.0.put(recall.key("stored", id), &entry).await;
        }
    }

    /// Puts `entry` under the anchor's keys. The first entry under a key stands.
    async fn anchor(&self, anchor: &Anchor, entry: &Entry, is_joined: bool) {
        let (spare, usual): (Vec<_>, Vec<_>) = anchor.keys.iter().partition(|(basis, _)| *basis == Basis::Origin);
        let hashes = |keys: &[&(Basis, Hash)]| keys.iter().map(|(_, key)| *key).collect::<Vec<_>>();
        for ((basis, key), standing) in usual.iter().zip(self.0.add(&hashes(&usual), entry).await) {
            let Some(standing) = standing else { continue };
            match claim(&standing, *basis, anchor, is_joined) {
                Claim::Share => {}
                Claim::Replace => self.0.put(*key, entry).await,
                Claim::Contest => {
                    if !standing.contested {
                        self.0.put(*key, &Entry { contested: true, ..(*standing).clone() }).await;
                    }
                    if *basis == Basis::Conversation {
                        self.0.add(&hashes(&spare), entry).await;
                    }
                }
            }
        }
    }

    /// Gives each answer the first entry under its keys that is not another's. One in memory must fit as well as
    /// `enough`, or the store is asked.
    async fn find(&self, answers: &mut Answers, enough: Fit) {
        for (anchor, found) in answers.iter_mut() {
            // A lesser key in memory may be an equal conversation's, while the best is in the store.
            let in_memory = anchor.keys.iter().map_while(|(basis, key)| Some((*basis, self.0.in_memory(key)?)));
            let first = first_fitting(anchor, in_memory).filter(|(fit, _)| [Fit::Certain, enough].contains(fit));
            *found = first.map(|(_, entry)| entry);
        }
        let missing: Vec<_> = answers.iter_mut().rev().filter(|(_, found)| found.is_none()).take(OLDER).collect();
        let keys: Vec<Hash> = missing.iter().flat_map(|(anchor, _)| &anchor.keys).map(|(_, key)| *key).collect();
        let mut entries = self.0.refresh(&keys).await.into_iter();
        for (anchor, found) in missing {
            let stored: Vec<_> = anchor.keys.iter().filter_map(|(basis, _)| Some((*basis, entries.next()??))).collect();
            *found = first_fitting(anchor, stored).map(|(_, entry)| entry);
        }
    }
}

fn first_fitting(anchor: &Anchor, entries: impl IntoIterator<Item = (Basis, Arc<Entry>)>) -> Option<(Fit, Arc<Entry>)> {
    let fitted = |(basis, entry): (Basis, Arc<Entry>)| (fit(&entry, basis, anchor), entry);
    entries.into_iter().map(fitted).find(|(fit, _)| *fit != Fit::Foreign)
}
