//! Reads lists of tools, and prepares only the entries that it has not seen before.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::entry::{Entry, Layout, MARKER};
use super::listing::Listing;
use super::lists::{Shape, Shapes, Slot, Toolset, Unmanaged};
use crate::catalog::Catalog;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, Object};
use crate::{schema, text};

const MEMORY_BYTES: u64 = 64 << 20;

/// The entries of recent lists.
#[derive(Clone)]
pub(crate) struct KnownEntries(Cache<Hash, Arc<Entry>>);

impl Default for KnownEntries {
    fn default() -> Self {
        let weight = |_: &Hash, entry: &Arc<Entry>| u32::try_from(entry.bytes()).unwrap_or(u32::MAX);
        let cache = Cache::builder().max_capacity(MEMORY_BYTES).weigher(weight).eviction_policy(EvictionPolicy::lru());
        Self(cache.time_to_idle(Duration::from_secs(3600)).build())
    }
}

impl Toolset {
    /// `descriptions` replace those of the tools that they name.
    pub fn new(shapes: Shapes, sources: &[Json], descriptions: &BTreeMap<String, String>) -> Result<Self> {
        Reader::new(shapes, descriptions, None).read(sources)
    }

    /// As [`Self::new`], with the entries that are `known` from other lists in the format of that name.
    pub fn knowing(
        known: (&KnownEntries, &str),
        shapes: Shapes,
        sources: &[Json],
        descriptions: &BTreeMap<String, String>,
    ) -> Result<Self> {
        Reader::new(shapes, descriptions, Some(known)).read(sources)
    }
}

struct Reader<'a> {
    shapes: Shapes<'a>,
    descriptions: &'a BTreeMap<String, String>,
    /// With the name of the format whose shapes these are.
    known: Option<(&'a KnownEntries, &'a str)>,
    entries: Vec<Arc<Entry>>,
    listing: Listing,
    unmanaged: Unmanaged,
    has_helpers: bool,
    /// Of the functions that are left out of the lists' remainders.
    counted_tokens: usize,
}

impl<'a> Reader<'a> {
    fn new(
        shapes: Shapes<'a>,
        descriptions: &'a BTreeMap<String, String>,
        known: Option<(&'a KnownEntries, &'a str)>,
    ) -> Self {
        let (entries, listing, unmanaged) = Default::default();
        Self { shapes, descriptions, known, entries, listing, unmanaged, has_helpers: false, counted_tokens: 0 }
    }

    fn read(mut self, sources: &[Json]) -> Result<Toolset> {
        let sources: Vec<Json> = sources.iter().map(Json::detached).collect();
        let (mut lists, mut tokens) = (Vec::new(), 0);
        for source in &sources {
            let (slots, remainder) = self.list(source, None)?;
            tokens += text::tokens(remainder.as_str());
            lists.push(slots);
        }
        // One long text is hashed several times as fast as its pieces.
        let definitions: String = self.entries.iter().map(|entry| entry.definition.as_str()).collect();
        Ok(Toolset {
            catalog: Catalog::sharing(self.entries.iter().map(|entry| Arc::clone(&entry.tool)).collect())?,
            entries: self.entries,
            digest: blake3::hash(definitions.as_bytes()).into(),
            tokens: tokens + self.counted_tokens,
            listing_digest: self.listing.digest(),
            listing: Arc::new(self.listing),
            unmanaged: self.unmanaged,
            sources,
            lists,
        })
    }

    /// The slots of `list`, and what remains of it once the functions that have been counted are left out.
    fn list(&mut self, list: &Json, namespace: Option<&str>) -> Result<(Vec<Slot>, Json)> {
        let before = self.entries.len();
        let mut read = list.items().iter().map(|entry| self.slot(entry, namespace)).collect::<Result<Vec<_>>>()?;
        let mut remainder = Vec::new();
        for (at, (slot, text)) in read.iter().enumerate() {
            match (slot, read.get(at + 1)) {
                (Slot::Tool(tool), Some((Slot::Tool(_), _))) => {
                    self.counted_tokens += self.entries[*tool].listed_tokens
                }
                _ => remainder.push(text.compact()),
            }
        }
        if !self.has_helpers && namespace.is_none() && self.entries.len() > before {
            self.has_helpers = true;
            read.push((Slot::Helpers, Json::NULL));
        }
        Ok((read.into_iter().map(|(slot, _)| slot).collect(), remainder.into()))
    }

    /// The slot of an entry, and the entry less what has been counted.
    fn slot(&mut self, original: &Json, namespace: Option<&str>) -> Result<(Slot, Json)> {
        let cache = self.known.map(|(known, format)| (&known.0, key(format, namespace, original)));
        let is_as_written = |entry: &Arc<Entry>| !self.descriptions.contains_key(entry.tool.name());
        if let Some(entry) = cache.and_then(|(cache, key)| cache.get(&key)).filter(is_as_written) {
            return Ok((self.function(entry), original.clone()));
        }
        if original.depth() >= schema::MAX_DEPTH {
            let message = format!("the tools nest deeper than {} levels", schema::MAX_DEPTH);
            return Err(Error::new(ErrorKind::Tools, message));
        }
        let opened = original.open();
        match (self.shapes)(&opened) {
            Shape::Function { wrapper, schema_key, prune } if is_plain(&opened, wrapper) => {
                let layout = Layout { wrapper, schema_key, prune };
                let entry = Entry::new(&original.compact(), layout, namespace, |name| self.descriptions.get(name));
                let entry = Arc::new(entry);
                if let Some((cache, key)) = cache.filter(|_| is_as_written(&entry)) {
                    cache.insert(key, Arc::clone(&entry));
                }
                return Ok((self.function(entry), original.clone()));
            }
            Shape::Group { key, namespace } => {
                if let Some(list) = opened.get(key).filter(|list| !list.items().is_empty()) {
                    let (slots, remainder) = self.list(list, namespace.as_deref())?;
                    let shell = Json::from(opened.clone().with(key, remainder)).compact();
                    return Ok((Slot::Group { shell: shell.open(), key, slots }, shell));
                }
            }
            Shape::Marker => return Ok((Slot::Marker(original.compact()), original.clone())),
            Shape::Function { .. } | Shape::Other => {}
        }
        Ok((self.other(original, namespace), original.clone()))
    }

    fn function(&mut self, entry: Arc<Entry>) -> Slot {
        self.listing.add_tool(entry.tool.name());
        self.entries.push(entry);
        Slot::Tool(self.entries.len() - 1)
    }

    fn other(&mut self, original: &Json, namespace: Option<&str>) -> Slot {
        let compact = original.compact();
        let entry = compact.open();
        self.unmanaged.count += 1;
        self.unmanaged.tokens += text::tokens(compact.as_str());
        let name = entry.get("name").cloned().or_else(|| entry.open(&entry.text("type")).get("name").cloned());
        self.unmanaged.names.extend(
            name.map(|name| namespace.map_or_else(|| name.text().into(), |outer| format!("{outer}.{}", name.text()))),
        );
        let label = self.listing.add_other(&entry.without(MARKER).into());
        Slot::Unmanaged { entry: original.clone(), label }
    }
}

fn key(format: &str, namespace: Option<&str>, entry: &Json) -> Hash {
    let mut hasher = blake3::Hasher::new();
    hasher.update(format.as_bytes()).update(&namespace.map_or(0, |name| name.len() + 1).to_le_bytes());
    hasher.update(namespace.unwrap_or_default().as_bytes()).update(entry.as_str().as_bytes()).finalize()
}

/// Whether a function has a name, and the client does not load or call it by means of its own.
fn is_plain(entry: &Object, wrapper: Option<&str>) -> bool {
    let definition = wrapper.map_or_else(|| entry.clone(), |key| entry.open(key));
    let is_deferred = definition.flag("defer_loading").or(entry.flag("defer_loading")) == Some(true);
    !is_deferred && !entry.has("allowed_callers") && !definition.text("name").is_empty()
}
