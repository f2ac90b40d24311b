//! Keeps each tenant's lessons, in memory and in the store, off the requests' path.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use moka::sync::Cache;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Semaphore};

use super::indexed::IndexedCatalog;
use crate::embed::Encoder;
use crate::learn::{Experience, Lesson};
use crate::store::Store;

const VERSION: u32 = 1;
const MAX_TOOLS: usize = 2000;
/// How soon a replica sees what the others have learned.
const REFRESH: Duration = Duration::from_secs(15);
const MEMORY_BYTES: u64 = 32 << 20;
/// Examples beyond so many that wait are dropped.
const BACKLOG: usize = 256;

/// A lesson as it is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredLesson {
    pub version: u32,
    pub lesson: Lesson,
}

impl StoredLesson {
    /// `None` for a lesson that is damaged, or of another version.
    pub fn read(text: &[u8]) -> Option<Self> {
        serde_json::from_slice(text).ok().filter(|stored: &Self| stored.version == VERSION)
    }
}

/// One answer's calls, and what led to them.
pub(crate) struct Example {
    pub request: String,
    /// Each tool, and how many examples its call is worth.
    pub called: Vec<(String, f32)>,
    /// The call before these.
    pub after: Option<String>,
}

#[derive(Clone)]
struct Loaded {
    lessons: Arc<BTreeMap<String, Lesson>>,
    /// Tells one state of them from another.
    stamp: Hash,
    /// When all of them were last read from the store.
    read: Instant,
}

pub(crate) struct Learner {
    store: Arc<Store>,
    encoder: Arc<Encoder>,
    lessons: Cache<String, Loaded>,
    applied: Cache<(Hash, Hash), Arc<Experience>>,
    writing: Mutex<()>,
    backlog: Arc<Semaphore>,
}

impl Learner {
    pub fn new(store: Arc<Store>, encoder: Arc<Encoder>) -> Self {
        let lessons = Cache::builder().max_capacity(MEMORY_BYTES).time_to_live(REFRESH);
        let applied = Cache::builder().max_capacity(MEMORY_BYTES).time_to_idle(REFRESH);
        Self {
            store,
            encoder,
            lessons: lessons.weigher(|_, loaded: &Loaded| 200 + 4000 * loaded.lessons.len() as u32).build(),
            applied: applied.weigher(|_, experience: &Arc<Experience>| 9 * experience.vectors.len() as u32).build(),
            writing: Mutex::new(()),
            backlog: Arc::new(Semaphore::new(BACKLOG)),
        }
    }

    /// Vectors of different models cannot be mixed, so each has lessons of its own.
    fn owner(&self, tenant: Hash) -> String {
        format!("{}/{}", &tenant.to_hex()[..16], self.encoder.id())
    }

    async fn read(&self, owner: &str) -> Option<BTreeMap<String, Lesson>> {
        let stored = self.store.attempt(self.store.lessons(owner)).await?;
        let parse = move || {
            let readable = stored.iter().filter_map(|text| StoredLesson::read(text));
            readable.map(|stored| (stored.lesson.tool.clone(), stored.lesson)).collect()
        };
        tokio::task::spawn_blocking(parse).await.ok()
    }

    async fn lessons(&self, owner: &str) -> Option<Loaded> {
        if let Some(loaded) = self.lessons.get(owner).filter(|loaded| loaded.read.elapsed() < REFRESH) {
            return Some(loaded);
        }
        let loaded = Loaded::new(owner, self.read(owner).await?, Instant::now());
        self.lessons.insert(owner.to_owned(), loaded.clone());
        Some(loaded)
    }

    pub async fn experience(&self, tenant: Hash, catalog: &IndexedCatalog) -> Option<Arc<Experience>> {
        let Loaded { lessons, stamp, .. } =
            self.lessons(&self.owner(tenant)).await.filter(|loaded| !loaded.lessons.is_empty())?;
        self.applied
            .optionally_get_with((catalog.key, stamp), || catalog.selector.experience(lessons.values()).map(Arc::new))
    }

    pub fn learn(self: &Arc<Self>, tenant: Hash, example: Example) {
        let (this, Ok(place)) = (Arc::clone(self), Arc::clone(&self.backlog).try_acquire_owned()) else { return };
        tokio::spawn(async move {
            this.absorb(&this.owner(tenant), example).await;
            drop(place);
        });
    }

    pub async fn settle(&self) {
        let _idle = self.backlog.acquire_many(BACKLOG as u32).await;
    }

    async fn absorb(&self, owner: &str, example: Example) -> Option<()> {
        let _alone = self.writing.lock().await;
        let (encoder, request) = (Arc::clone(&self.encoder), example.request);
        let embed = move || Some((encoder.request(&request).ok()?, encoder.words_of(&request)));
        let (request, words) = tokio::task::spawn_blocking(embed).await.ok()??;
        let touched: Vec<&String> = example.called.iter().map(|(tool, _)| tool).chain(&example.after).collect();
        let loaded = self.lessons(owner).await?;
        let mut lessons = BTreeMap::clone(&loaded.lessons);
        for tool in &touched {
            // Another replica may have written this lesson since ours were read.
            let stored = self.store.attempt(self.store.lesson(owner, tool)).await?;
            let stored = stored.and_then(|text| StoredLesson::read(&text));
            lessons.insert((*tool).clone(), stored.map_or_else(|| Lesson::new(tool), |stored| stored.lesson));
        }
        for (tool, emphasis) in &example.called {
            lessons.get_mut(tool)?.called_for(&request, &words, *emphasis);
            for other in touched.iter().filter(|other| **other != tool) {
                lessons.get_mut(*other)?.went_with(tool);
            }
        }
        let stored = |tool: &String| {
            serde_json::to_vec(&StoredLesson { version: VERSION, lesson: lessons.get(tool)?.clone() }).ok()
        };
        let mut changes: Vec<_> = touched.iter().map(|tool| ((*tool).clone(), stored(tool))).collect();
        while lessons.len() > MAX_TOOLS {
            let rarest = lessons
                .values()
                .filter(|lesson| !touched.contains(&&lesson.tool))
                .min_by_key(|lesson| lesson.calls)?
                .tool
                .clone();
            lessons.remove(&rarest);
            changes.push((rarest, None));
        }
        self.store.attempt(self.store.put_lessons(owner, changes)).await;
        self.lessons.insert(owner.to_owned(), Loaded::new(owner, lessons, loaded.read));
        Some(())
    }
}

impl Loaded {
    fn new(owner: &str, lessons: BTreeMap<String, Lesson>, read: Instant) -> Self {
        let counts: Vec<_> =
            lessons.values().map(|lesson| (&lesson.tool, lesson.calls, lesson.companions.len())).collect();
        Self { stamp: blake3::hash(format!("{owner} {counts:?}").as_bytes()), lessons: Arc::new(lessons), read }
    }
}
