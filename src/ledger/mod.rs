//! Remembers what we added to each conversation, because the client resends its history without it.

mod anchor;
mod entry;
mod history;
mod recall;

use std::sync::Arc;

use blake3::Hash;
use bytes::Bytes;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

pub(crate) use entry::{Entry, Form, Given, Opening, Reset, Route, SectionMark, Splice, Stored};
pub(crate) use history::History;
pub(crate) use recall::Recall;

use crate::conversation::Message;
use crate::store::Store;
use crate::wire::View;

const MEMORY_BYTES: u64 = 12 << 20;
/// So that a purge, or another replica's entry under the same key, takes effect.
const MEMORY_LIFETIME: std::time::Duration = std::time::Duration::from_secs(3600);

pub(crate) struct Ledger {
    store: Option<Arc<Store>>,
    recent: Cache<Hash, Recent>,
}

#[derive(Clone)]
struct Recent {
    entry: Arc<Entry>,
    bytes: usize,
    /// Of what the store is known to hold.
    written: Option<Hash>,
}

/// One conversation's own ledger, which forgets nothing for as long as it lives.
impl Default for Ledger {
    fn default() -> Self {
        Self { store: None, recent: Cache::builder().build() }
    }
}

impl Ledger {
    pub fn new(store: Arc<Store>) -> Self {
        // Parsed, an entry takes some three times its text.
        let weight = |_: &Hash, recent: &Recent| u32::try_from(3 * recent.bytes + 500).unwrap_or(u32::MAX);
        let cache = Cache::builder().max_capacity(MEMORY_BYTES).weigher(weight).eviction_policy(EvictionPolicy::lru());
        Self { store: Some(store), recent: cache.time_to_live(MEMORY_LIFETIME).build() }
    }

    pub async fn recall(&self, owner: Hash, view: &View) -> Recall {
        let mut recall = Recall::new(owner, view);
        let previous = view.previous.as_ref().map(|id| vec![recall.key("stored", id)]).unwrap_or_default();
        let lists: Vec<&[Hash]> =
            recall.answers.iter().map(|(anchor, _)| &anchor.keys[..]).chain([&previous[..]]).collect();
        let mut entries = self.find(&lists).await;
        recall.previous = entries.pop().flatten();
        recall.answers.iter_mut().zip(entries).for_each(|((_, slot), entry)| *slot = entry);
        recall
    }

    /// Keeps `entry` for the answer that the client sees as `shown`, and may continue by `continuation`.
    pub async fn record(&self, recall: &Recall, shown: Vec<Message>, continuation: Option<&str>, mut entry: Entry) {
        let anchor = recall.next_anchor(shown);
        let mut keys: Vec<Hash> = continuation.map(|id| recall.key("stored", id)).into_iter().collect();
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
        let is_written = match &self.store {
            Some(store) if !is_there => store.attempt(store.put_entry(keys, text)).await.is_some(),
            _ => true,
        };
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
        let mut values = match &self.store {
            Some(store) => store.attempt(store.entries(&keys)).await.unwrap_or_default().into_iter(),
            None => Default::default(),
        };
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
