//! Where the ledger and the lessons live: SQLite in a folder, or Redis.
//!
//! A store that is down, slow, full or corrupt costs a warning, and never a request.

mod bounds;
mod redis;
mod sqlite;

use std::convert::Infallible;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use blake3::Hash;
use bytes::Bytes;

pub(crate) use bounds::Bounds;

use crate::error::{Error, ErrorKind, Result};

/// How long a request waits for the store.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a store that kept a request waiting is left alone.
const REST: Duration = Duration::from_secs(2);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(30);

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) enum Location {
    /// Nothing outlives the process.
    #[default]
    Memory,
    Folder(PathBuf),
    Redis(String),
}

impl FromStr for Location {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(if text.contains("://") { Self::Redis(text.trim().to_owned()) } else { Self::Folder(text.into()) })
    }
}

/// Without a password, so that it can be logged.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("memory"),
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Redis(url) => {
                let (scheme, rest) = url.split_once("://").unwrap_or_default();
                write!(
                    f,
                    "{scheme}://{}",
                    rest.rsplit('@').next().and_then(|rest| rest.split('?').next()).unwrap_or_default()
                )
            }
        }
    }
}

enum Backend {
    Memory,
    Sqlite(sqlite::Sqlite),
    Redis(Box<redis::Redis>),
}

pub(crate) struct Store {
    backend: Backend,
    location: Location,
    health: Mutex<Health>,
    failures: AtomicU64,
}

#[derive(Default)]
struct Health {
    stalled: Option<Instant>,
    warned: Option<Instant>,
}

macro_rules! on_backend {
    ($store:expr, $method:ident($($argument:expr),*)) => {
        match &$store.backend {
            Backend::Memory => Ok(Default::default()),
            Backend::Sqlite(backend) => backend.$method($($argument),*).await.map_err(|error| $store.error(error)),
            Backend::Redis(backend) => backend.$method($($argument),*).await.map_err(|error| $store.error(error)),
        }
    };
}

impl Store {
    /// Connects on first use, and again after a failure.
    pub fn new(location: &Location, bounds: Bounds) -> Result<Self> {
        let backend = match location {
            Location::Memory => Backend::Memory,
            Location::Folder(folder) => Backend::Sqlite(
                sqlite::Sqlite::new(folder.clone(), bounds)
                    .map_err(|error| Error::caused(ErrorKind::Store, "cannot start the state store", error))?,
            ),
            Location::Redis(url) => Backend::Redis(Box::new(redis::Redis::new(url, bounds).map_err(|error| {
                Error::new(
                    ErrorKind::Setting,
                    format!("--state {location} is neither a folder nor a redis:// or rediss:// URL: {error}"),
                )
            })?)),
        };
        Ok(Self { backend, location: location.clone(), health: Mutex::default(), failures: AtomicU64::new(0) })
    }

    /// The values that are there, by their place in `keys`.
    pub async fn entries(&self, keys: &[Hash]) -> Result<Vec<Option<Vec<u8>>>> {
        on_backend!(self, entries(keys))
    }

    pub async fn put_entry(&self, key: Hash, value: Bytes) -> Result<()> {
        on_backend!(self, put_entry(key, value))
    }

    /// Puts `value` under those of `keys` that have none. Returns the values that were there, by their place in `keys`.
    pub async fn add_entry(&self, keys: &[Hash], value: Bytes) -> Result<Vec<Option<Vec<u8>>>> {
        on_backend!(self, add_entry(keys, value))
    }

    /// Each of the owner's lessons.
    pub async fn lessons(&self, owner: &str) -> Result<Vec<Vec<u8>>> {
        on_backend!(self, lessons(owner))
    }

    pub async fn lesson(&self, owner: &str, tool: &str) -> Result<Option<Vec<u8>>> {
        on_backend!(self, lesson(owner, tool))
    }

    /// Writes each tool's lesson, or removes it on `None`.
    pub async fn put_lessons(&self, owner: &str, lessons: Vec<(String, Option<Vec<u8>>)>) -> Result<()> {
        on_backend!(self, put_lessons(owner, lessons))
    }

    /// For use on a request's path: the result of `operation`, or none after a warning.
    pub async fn attempt<T>(&self, operation: impl Future<Output = Result<T>>) -> Option<T> {
        let health = || self.health.lock().unwrap_or_else(PoisonError::into_inner);
        if health().stalled.is_some_and(|since| since.elapsed() < REST) {
            self.failures.fetch_add(1, Ordering::Relaxed);
            return None;
        }
        let error = match tokio::time::timeout(PATIENCE, operation).await {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => error,
            Err(_) => {
                health().stalled = Some(Instant::now());
                self.error(format!("no answer within {PATIENCE:?}"))
            }
        };
        self.failures.fetch_add(1, Ordering::Relaxed);
        let mut health = health();
        if health.warned.is_none_or(|last| last.elapsed() > BETWEEN_WARNINGS) {
            health.warned = Some(Instant::now());
            tracing::warn!("{error}; requests go on, and may miss the provider's cache");
        }
        None
    }

    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }

    fn error(&self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        Error::caused(ErrorKind::Store, format!("the state store at {} failed", self.location), cause)
    }
}

#[cfg(feature = "cli")]
impl Store {
    /// Erases every entry of the ledger, and returns how many there were.
    pub async fn purge_entries(&self) -> Result<usize> {
        on_backend!(self, purge_entries())
    }

    /// Everyone who has lessons.
    pub async fn owners(&self) -> Result<Vec<String>> {
        on_backend!(self, owners())
    }

    pub async fn forget_lessons(&self, owner: &str) -> Result<()> {
        on_backend!(self, forget_lessons(owner))
    }
}
