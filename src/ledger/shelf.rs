//! Entries by their keys: the recent ones in memory, and all of them in the store.

use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use bytes::Bytes;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use serde::Deserialize;

use super::entry::{Entry, Splice, VERSION};
use crate::store::Store;

const MEMORY_BYTES: u64 = 12 << 20;
/// So that a purge, or another replica's entry under the same key, takes effect.
const MEMORY_LIFETIME: Duration = Duration::from_secs(3600);

pub(super) struct Shelf {
    store: Option<Arc<Store>>,
    recent: Cache<Hash, Recent>,
}

#[derive(Clone)]
struct Recent {
    entry: Arc<Entry>,
    bytes: usize,
}

/// Without a store it forgets nothing for as long as it lives.
impl Default for Shelf {
    fn default() -> Self {
        Self { store: None, recent: Cache::builder().build() }
    }
}

impl Shelf {
    pub fn new(store: Arc<Store>) -> Self {
        // Parsed, an entry takes some three times its text.
        let weight = |_: &Hash, recent: &Recent| u32::try_from(3 * recent.bytes + 500).unwrap_or(u32::MAX);
        let cache = Cache::builder().max_capacity(MEMORY_BYTES).weigher(weight).eviction_policy(EvictionPolicy::lru());
        Self { store: Some(store), recent: cache.time_to_live(MEMORY_LIFETIME).build() }
    }

    pub fn in_memory(&self, key: &Hash) -> Option<Arc<Entry>> {
        self.recent.get(key).map(|recent| recent.entry)
    }

    pub async fn get(&self, key: Hash) -> Option<Arc<Entry>> {
        if self.in_memory(&key).is_none() {
            self.refresh(&[key]).await;
        }
        self.in_memory(&key)
    }

    /// The entries under `keys` as the store has them, in one look-up; else as memory has them.
    pub async fn refresh(&self, keys: &[Hash]) -> Vec<Option<Arc<Entry>>> {
        let mut values = match self.store.as_ref().filter(|_| !keys.is_empty()) {
            Some(store) => store.attempt(store.entries(keys)).await.unwrap_or_default().into_iter(),
            None => Default::default(),
        };
        let refreshed = |key: &Hash| {
            let in_memory = self.in_memory(key);
            let Some(mut stored) = values.next().flatten().and_then(|text| parse(&text)) else { return in_memory };
            if let Some(entry) = Arc::get_mut(&mut stored.entry) {
                entry.sent = in_memory.as_ref().and_then(|entry| entry.sent);
                entry.contested |= in_memory.is_some_and(|entry| entry.contested);
            }
            self.recent.insert(*key, stored.clone());
            Some(stored.entry)
        };
        keys.iter().map(refreshed).collect()
    }

    /// Puts `entry` under those of `keys` that have none. For each key, returns the entry that was there before.
    pub async fn add(&self, keys: &[Hash], entry: &Entry) -> Vec<Option<Arc<Entry>>> {
        let mut standing: Vec<_> = keys.iter().map(|key| self.in_memory(key)).collect();
        let free: Vec<Hash> =
            keys.iter().zip(&standing).filter(|(_, entry)| entry.is_none()).map(|(key, _)| *key).collect();
        let Some((ours, text)) = (!free.is_empty()).then(|| write(entry)).flatten() else { return standing };
        let mut values = match &self.store {
            Some(store) => store.attempt(store.add_entry(&free, text)).await.unwrap_or_default().into_iter(),
            None => Default::default(),
        };
        // Only now, or a conversation whose entry is in the store could meanwhile have found ours.
        for (key, slot) in free.into_iter().zip(standing.iter_mut().filter(|entry| entry.is_none())) {
            let first = values.next().flatten().and_then(|text| parse(&text)).unwrap_or_else(|| ours.clone());
            let first = self.recent.entry(key).or_insert(first).into_value().entry;
            *slot = Some(first).filter(|first| !Arc::ptr_eq(first, &ours.entry));
        }
        standing
    }

    /// Replaces what is under `key`.
    pub async fn put(&self, key: Hash, entry: &Entry) {
        let Some((recent, text)) = write(entry) else { return };
        if let Some(store) = &self.store {
            store.attempt(store.put_entry(key, text)).await;
        }
        self.recent.insert(key, recent);
    }
}

fn write(entry: &Entry) -> Option<(Recent, Bytes)> {
    let mut entry = Entry { version: VERSION, ..entry.clone() };
    let text = Bytes::from(serde_json::to_vec(&entry).ok()?);
    // Its items are slices of whole requests and answers, which must not be kept alive.
    if !entry.splice.before.is_empty() || entry.splice.answer.is_some() {
        #[derive(Deserialize)]
        struct Copy {
            splice: Splice,
        }
        entry.splice = serde_json::from_slice::<Copy>(&text).map(|copy| copy.splice).unwrap_or_default();
    }
    Some((Recent { entry: Arc::new(entry), bytes: text.len() }, text))
}

fn parse(text: &[u8]) -> Option<Recent> {
    let entry = serde_json::from_slice::<Entry>(text).ok().filter(|entry| entry.version == VERSION);
    if entry.is_none() {
        tracing::warn!("an entry of the ledger is damaged, or a later toolsieve's, and is ignored");
    }
    Some(Recent { entry: Arc::new(entry?), bytes: text.len() })
}
