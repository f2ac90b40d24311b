//! Everything that is derived from a request's tools, made once for all the requests that repeat them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use blake3::Hash;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tokio::sync::{Semaphore, watch};

use super::{Settings, words};
use crate::json::Json;
use crate::schema::Validator;
use crate::select::{Selector, globs};
use crate::text::tokens;
use crate::wire::{Format, Toolset};

const MEMORY_BYTES: u64 = 256 << 20;
/// So many catalogs, each of at most so many bytes, are recognised without being hashed.
const RECENT: (usize, usize) = (8, 4 << 20);
/// A request waits for a new catalog's indexes, so there is a bound on its size as well as its count.
const MAX_BYTES: usize = 16 << 20;

/// Why a catalog is left alone.
pub(super) type Unusable = &'static str;

pub(super) struct Known {
    pub key: Hash,
    format: &'static str,
    /// The same for tools that differ only in where the client put its cache markers.
    pub digest: String,
    pub toolset: Arc<Toolset>,
    pub selector: Selector,
    /// What each tool's name adds to the list of omitted ones.
    pub name_tokens: Vec<usize>,
    /// `need_tool` and `use_tool`, with their tokens.
    pub helpers: [(Json, usize); 2],
    validators: Vec<OnceLock<Validator>>,
    embedded: OnceLock<watch::Receiver<()>>,
}

impl Known {
    /// What is wrong with the arguments of a call to the tool at `position`.
    pub fn fault(&self, position: usize, arguments: &str) -> Option<String> {
        let schema = self.toolset.catalog.at(position).parameters.as_ref();
        self.validators[position].get_or_init(|| Validator::new(schema)).fault(arguments)
    }

    /// Waits until the tools are embedded, which the first caller sets off and no caller cancels.
    pub async fn embedded(self: &Arc<Self>, turns: &Arc<Semaphore>) {
        let start = || {
            let ((done, waiting), known, turns) = (watch::channel(()), Arc::downgrade(self), Arc::clone(turns));
            tokio::spawn(async move {
                let _turn = turns.acquire().await;
                let prepared =
                    tokio::task::spawn_blocking(move || known.upgrade().map(|known| known.selector.prepare())).await;
                drop((prepared, done));
            });
            waiting
        };
        let _closed = self.embedded.get_or_init(start).clone().changed().await;
    }

    fn bytes(&self) -> usize {
        self.toolset.sources.iter().map(|list| list.as_str().len()).sum()
    }
}

#[derive(Clone)]
pub(super) struct Catalogs {
    settings: Arc<Settings>,
    all: Cache<Hash, Result<Arc<Known>, Unusable>>,
    recent: Arc<RwLock<VecDeque<Arc<Known>>>>,
}

impl Catalogs {
    pub fn new(settings: Arc<Settings>) -> Self {
        // The text is held some six times over, and each tool has two vectors.
        let bytes = |known: &Arc<Known>| 6 * known.bytes() + 4000 * known.validators.len();
        let weight = move |_: &Hash, known: &Result<_, _>| {
            u32::try_from(1000 + known.as_ref().map_or(0, bytes)).unwrap_or(u32::MAX)
        };
        let all = Cache::builder().max_capacity(MEMORY_BYTES).weigher(weight).eviction_policy(EvictionPolicy::lru());
        Self { settings, all: all.time_to_idle(std::time::Duration::from_secs(3600)).build(), recent: Arc::default() }
    }

    /// The known list of tools that `text` starts with, which then needs no parsing.
    pub fn leading(&self, text: &str) -> Option<Json> {
        let recent = self.recent.read().unwrap_or_else(PoisonError::into_inner);
        let mut lists = recent.iter().filter_map(|known| known.toolset.sources.first()).filter(|list| list.is_array());
        lists.find(|list| text.starts_with(list.as_str())).cloned()
    }

    pub async fn get(
        &self,
        format: &'static dyn Format,
        lists: &[Json],
        descriptions: &BTreeMap<String, String>,
    ) -> Result<Arc<Known>, Unusable> {
        // What `leading` found has been compared once already.
        let is_equal = |(ours, theirs): (&Json, &Json)| std::ptr::eq(ours.as_str(), theirs.as_str()) || ours == theirs;
        let same = |known: &&Arc<Known>| {
            let sources = &known.toolset.sources;
            let is_alike = descriptions.is_empty() && known.format == format.name() && sources.len() == lists.len();
            is_alike && sources.iter().zip(lists).all(is_equal)
        };
        if let Some(known) = self.recent.read().unwrap_or_else(PoisonError::into_inner).iter().find(same) {
            return Ok(Arc::clone(known));
        }
        if lists.iter().map(|list| list.as_str().len()).sum::<usize>() > MAX_BYTES {
            return Err("too-many-tools");
        }
        let mut key = blake3::Hasher::new();
        key.update(format!("{} {descriptions:?}", format.name()).as_bytes());
        let key = lists.iter().fold(&mut key, |key, list| key.update(list.as_str().as_bytes())).finalize();
        let known = match self.all.get(&key) {
            Some(known) => known?,
            None => {
                let (this, lists, descriptions) = (self.clone(), lists.to_vec(), descriptions.clone());
                let build =
                    move || this.all.get_with(key, || this.build(key, format, &lists, &descriptions).map(Arc::new));
                tokio::task::spawn_blocking(build).await.map_err(|_| "internal-error")??
            }
        };
        let mut recent = self.recent.write().unwrap_or_else(PoisonError::into_inner);
        if descriptions.is_empty() && known.bytes() <= RECENT.1 && recent.iter().all(|other| other.key != key) {
            recent.truncate(RECENT.0 - 1);
            recent.push_front(Arc::clone(&known));
        }
        Ok(known)
    }

    fn build(
        &self,
        key: Hash,
        format: &dyn Format,
        lists: &[Json],
        descriptions: &BTreeMap<String, String>,
    ) -> Result<Known, Unusable> {
        let settings = &self.settings;
        if lists.iter().map(|list| list.items().len()).sum::<usize>() > settings.max_catalog {
            return Err("too-many-tools");
        }
        let mut toolset = Toolset::new(&|entry| format.shape(entry), lists, descriptions).map_err(|_| "unreadable")?;
        match toolset.catalog.len() {
            0 => return Err("no-tools"),
            count if count > settings.max_catalog => return Err("too-many-tools"),
            _ => {}
        }
        if let Some(registry) = &settings.registry {
            toolset.catalog = registry.annotated(&toolset.catalog);
        }
        let catalog = toolset.catalog.clone();
        let helpers =
            words::helpers().map(|tool| format.declare(&tool)).map(|entry| (entry.clone(), tokens(entry.as_str())));
        Ok(Known {
            key,
            format: format.name(),
            digest: hex::encode(&toolset.digest[..12]),
            name_tokens: catalog.tools().map(|tool| tokens(&format!(" {}", tool.name()))).collect(),
            validators: catalog.tools().map(|_| OnceLock::new()).collect(),
            selector: Selector::unprepared(
                catalog,
                settings.encoder.clone(),
                &globs(&settings.pins).unwrap_or_default(),
                settings.limits,
            ),
            toolset: Arc::new(toolset),
            embedded: OnceLock::new(),
            helpers,
        })
    }
}
