//! Remembers what we added to each conversation, because the client resends its history without it.

mod anchor;
mod entry;
mod history;

use std::collections::HashSet;
use std::sync::Arc;

use blake3::Hash;
use bytes::Bytes;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use anchor::{Anchor, Trail};
pub(crate) use entry::{Entry, Form, Given, Opening, Reset, Route, Splice, Stored, Told};
pub(crate) use history::History;

use crate::conversation::{Message, Role};
use crate::store::Store;
use crate::wire::View;

const MEMORY_BYTES: u64 = 12 << 20;
/// So that a purge, or another replica's entry under the same key, takes effect.
const MEMORY_LIFETIME: std::time::Duration = std::time::Duration::from_secs(3600);

pub(crate) struct Ledger {
    store: Arc<Store>,
    recent: Cache<Hash, Recent>,
}

#[derive(Clone)]
struct Recent {
    entry: Arc<Entry>,
    bytes: usize,
    /// Of what the store is known to hold.
    written: Option<Hash>,
}

/// What the ledger knows of one request's conversation.
pub(crate) struct Recall {
    answers: Vec<(Anchor, Option<Arc<Entry>>)>,
    /// The entry of the stored answer that the request continues.
    pub previous: Option<Arc<Entry>>,
    /// As far as the end of the history, less an unfinished answer.
    trail: Trail,
    unfinished: Vec<Message>,
}

impl Recall {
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

impl Ledger {
    pub fn new(store: Arc<Store>) -> Self {
        // Parsed, an entry takes some three times its text.
        let weight = |_: &Hash, recent: &Recent| u32::try_from(3 * recent.bytes + 500).unwrap_or(u32::MAX);
        let cache = Cache::builder().max_capacity(MEMORY_BYTES).weigher(weight).eviction_policy(EvictionPolicy::lru());
        Self { store, recent: cache.time_to_live(MEMORY_LIFETIME).build() }
    }

    pub async fn recall(&self, owner: Hash, view: &View) -> Recall {
        let finished = view.messages.iter().rposition(|message| message.role != Role::Assistant).map_or(0, |at| at + 1);
        let unfinished = view.messages[finished..].to_vec();
        let mut trail = Trail::new(owner, &format!("{}{}", view.previous.as_deref().unwrap_or_default(), view.system));
        let mut anchors = trail.pass(&view.messages[..finished]);
        let last = trail.clone().pass(&unfinished).pop();
        anchors.extend(last.map(|anchor| Anchor { items: finished..view.messages.len(), ..anchor }));
        // A server that repeats its ids must not get one splice twice.
        let mut seen = HashSet::new();
        anchors.iter_mut().rev().for_each(|anchor| anchor.keys.retain(|key| seen.insert(*key)));

        let previous = view.previous.as_ref().map(|id| vec![trail.key("stored", id)]).unwrap_or_default();
        let mut entries =
            self.find(&anchors.iter().map(|anchor| &anchor.keys[..]).chain([&previous[..]]).collect::<Vec<_>>()).await;
        Recall {
            previous: entries.pop().flatten(),
            answers: anchors.into_iter().zip(entries).collect(),
            trail,
            unfinished,
        }
    }

    /// Keeps `entry` for the answer that the client sees as `shown`, and may continue by `continuation`.
    pub async fn record(&self, recall: &Recall, shown: Vec<Message>, continuation: Option<&str>, mut entry: Entry) {
        let anchor = recall.trail.clone().pass(&[recall.unfinished.clone(), shown].concat()).pop();
        let mut keys: Vec<Hash> = continuation.map(|id| recall.trail.key("stored", id)).into_iter().collect();
        if let Some(anchor) = anchor {
            entry.fingerprint = anchor.fingerprint;
            keys.extend(&anchor.keys[..anchor.recorded]);
        }
        self.put(&keys, entry).await;
    }

    pub async fn is_marked(&self, key: Hash) -> bool {
        self.find(&[&[key]]).await.pop().flatten().is_some()
    }

    pub async fn mark(&self, key: Hash) {
        self.put(&[key], Entry::default()).await;
    }

    async fn put(&self, keys: &[Hash], mut entry: Entry) {
        entry.version = entry::VERSION;
        let Ok(text) = serde_json::to_vec(&entry).map(Bytes::from) else { return };
        let (digest, bytes) = (Some(blake3::hash(&text)), text.len());
        // Its items are slices of whole requests and answers, which must not be kept alive.
        if !entry.splice.before.is_empty() || entry.splice.answer.is_some() {
            entry.splice = serde_json::from_slice::<Entry>(&text).map(|copy| copy.splice).unwrap_or_default();
        }
        let is_there = keys.iter().all(|key| self.recent.get(key).is_some_and(|recent| recent.written == digest));
        let is_written = is_there || self.store.attempt(self.store.put_entry(keys, text)).await.is_some();
        let recent = Recent { entry: Arc::new(entry), bytes, written: digest.filter(|_| is_written) };
        keys.iter().for_each(|key| self.recent.insert(*key, recent.clone()));
    }

    /// For each list of keys, the entry under the first that has one.
    async fn find(&self, lists: &[&[Hash]]) -> Vec<Option<Arc<Entry>>> {
        // A lesser key in memory may be another conversation's, while the best is in the store.
        let mut found: Vec<_> =
            lists.iter().map(|keys| self.recent.get(keys.first()?).map(|recent| recent.entry)).collect();
        let missing: Vec<(usize, Hash)> = lists
            .iter()
            .enumerate()
            .filter(|(at, _)| found[*at].is_none())
            .flat_map(|(at, keys)| keys.iter().map(move |key| (at, *key)))
            .collect();
        if missing.is_empty() {
            return found;
        }
        let keys: Vec<Hash> = missing.iter().map(|(_, key)| *key).collect();
        let mut values = self.store.attempt(self.store.entries(&keys)).await.unwrap_or_default().into_iter();
        for (at, key) in missing {
            let value = values.next().flatten();
            if found[at].is_none() {
                found[at] = value
                    .and_then(|text| self.parse(key, &text))
                    .or_else(|| self.recent.get(&key).map(|recent| recent.entry));
            }
        }
        found
    }

    fn parse(&self, key: Hash, text: &[u8]) -> Option<Arc<Entry>> {
        let Some(entry) =
            serde_json::from_slice::<Entry>(text).ok().filter(|entry| entry.version == entry::VERSION).map(Arc::new)
        else {
            tracing::warn!("an entry of the ledger is damaged, or a later toolsieve's, and is ignored");
            return None;
        };
        self.recent
            .insert(key, Recent { entry: Arc::clone(&entry), bytes: text.len(), written: Some(blake3::hash(text)) });
        Some(entry)
    }
}
