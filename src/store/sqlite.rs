//! The embedded store. Several processes can share it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use blake3::Hash;
use bytes::Bytes;
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};
use tokio::sync::oneshot;

use super::bounds::{Bounds, LESSON_LIFETIME};

const FILE: &str = "state.sqlite3";
const VERSION: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL, used INTEGER NOT NULL);
    CREATE INDEX IF NOT EXISTS entries_by_use ON entries (used);
    CREATE TABLE IF NOT EXISTS lessons (
        owner TEXT NOT NULL, tool TEXT NOT NULL, value BLOB NOT NULL, used INTEGER NOT NULL, PRIMARY KEY (owner, tool)
    );
    CREATE INDEX IF NOT EXISTS lessons_by_use ON lessons (used);";
const BETWEEN_PRUNINGS: Duration = Duration::from_secs(60);
const BATCH: usize = 256;

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Values = Vec<Option<Vec<u8>>>;

/// One thread owns the connection, so the entries of requests that end together share a transaction.
pub(super) struct Sqlite(mpsc::Sender<Job>);

enum Job {
    Put(Put),
    Other(Box<dyn FnOnce(&mut Database) + Send>),
}

struct Put {
    keys: Vec<Hash>,
    value: Bytes,
    replaces: bool,
    done: oneshot::Sender<Result<Values, String>>,
}

struct Database {
    folder: PathBuf,
    bounds: Bounds,
    connection: Option<Connection>,
    pruned: Option<Instant>,
    written_since_pruning: u64,
}

impl Sqlite {
    pub fn new(folder: PathBuf, bounds: Bounds) -> std::io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let database = Database { folder, bounds, connection: None, pruned: None, written_since_pruning: 0 };
        std::thread::Builder::new().name("store".to_owned()).spawn(move || database.serve(&queue))?;
        Ok(Self(jobs))
    }

    /// `bytes` is about how much the job writes.
    async fn run<T: Send + 'static>(
        &self,
        bytes: usize,
        job: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (done, result) = oneshot::channel();
        let _stopped = self.0.send(Job::Other(Box::new(move |database| drop(done.send(database.run(bytes, job))))));
        result.await?
    }

    pub async fn entries(&self, keys: &[Hash]) -> Result<Values, Failure> {
        let keys = keys.to_vec();
        self.run(0, move |connection| {
            let mut read =
                connection.prepare_cached("SELECT value, used < unixepoch() - 3600 FROM entries WHERE key = ?1")?;
            let value = |key: &Hash| {
                let found: Option<(Vec<u8>, bool)> =
                    read.query_row([key.as_bytes()], |row| row.try_into()).optional()?;
                if found.as_ref().is_some_and(|(_, stale)| *stale) {
                    // A full disk must not stop reads.
                    let _ =
                        connection.execute("UPDATE entries SET used = unixepoch() WHERE key = ?1", [key.as_bytes()]);
                }
                Ok(found.map(|(value, _)| value))
            };
            keys.iter().map(value).collect()
        })
        .await
    }

    pub async fn put_entry(&self, key: Hash, value: Bytes) -> Result<(), Failure> {
        self.put(vec![key], value, true).await.map(drop)
    }

    pub async fn add_entry(&self, keys: &[Hash], value: Bytes) -> Result<Values, Failure> {
        self.put(keys.to_vec(), value, false).await
    }

    async fn put(&self, keys: Vec<Hash>, value: Bytes, replaces: bool) -> Result<Values, Failure> {
        let (done, result) = oneshot::channel();
        let _stopped = self.0.send(Job::Put(Put { keys, value, replaces, done }));
        Ok(result.await??)
    }

    pub async fn lessons(&self, owner: &str) -> Result<Vec<Vec<u8>>, Failure> {
        let owner = owner.to_owned();
        self.run(0, move |connection| {
            connection
                .prepare_cached("SELECT value FROM lessons WHERE owner = ?1")?
                .query_map([owner], |row| row.get(0))?
                .collect()
        })
        .await
    }

    pub async fn lesson(&self, owner: &str, tool: &str) -> Result<Option<Vec<u8>>, Failure> {
        let key = [owner.to_owned(), tool.to_owned()];
        self.run(0, move |connection| {
            connection
                .query_row("SELECT value FROM lessons WHERE owner = ?1 AND tool = ?2", key, |row| row.get(0))
                .optional()
        })
        .await
    }

    pub async fn put_lessons(&self, owner: &str, lessons: Vec<(String, Option<Vec<u8>>)>) -> Result<(), Failure> {
        let owner = owner.to_owned();
        self.run(lessons.iter().flat_map(|(_, value)| value).map(Vec::len).sum(), move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for (tool, value) in lessons {
                match value {
                    Some(value) => transaction.execute(
                        "REPLACE INTO lessons VALUES (?1, ?2, ?3, unixepoch())",
                        params![owner, tool, value],
                    )?,
                    None => transaction
                        .execute("DELETE FROM lessons WHERE owner = ?1 AND tool = ?2", params![owner, tool])?,
                };
            }
            transaction.commit()
        })
        .await
    }
}

#[cfg(feature = "cli")]
impl Sqlite {
    pub async fn purge_entries(&self) -> Result<usize, Failure> {
        self.run(0, |connection| {
            let count = connection.execute("DELETE FROM entries", [])?;
            // Deleted rows linger in free pages and in the write-ahead log.
            connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")?;
            Ok(count)
        })
        .await
    }

    pub async fn owners(&self) -> Result<Vec<String>, Failure> {
        self.run(0, |connection| {
            connection.prepare("SELECT DISTINCT owner FROM lessons")?.query_map([], |row| row.get(0))?.collect()
        })
        .await
    }

    pub async fn forget_lessons(&self, owner: &str) -> Result<(), Failure> {
        let owner = owner.to_owned();
        self.run(0, move |connection| connection.execute("DELETE FROM lessons WHERE owner = ?1", [owner]).map(drop))
            .await
    }
}

impl Database {
    fn serve(mut self, queue: &mpsc::Receiver<Job>) {
        while let Ok(first) = queue.recv() {
            let mut puts = Vec::new();
            for job in [first].into_iter().chain(queue.try_iter().take(BATCH)) {
                match job {
                    Job::Put(put) => puts.push(put),
                    Job::Other(job) => job(&mut self),
                }
            }
            if !puts.is_empty() {
                match self.put(&puts) {
                    Ok(found) => puts.into_iter().zip(found).for_each(|(put, found)| drop(put.done.send(Ok(found)))),
                    Err(error) => puts.into_iter().for_each(|put| drop(put.done.send(Err(error.to_string())))),
                }
            }
        }
    }

    /// For each of `puts`, the values that it has left standing.
    fn put(&mut self, puts: &[Put]) -> Result<Vec<Values>, Failure> {
        self.run(puts.iter().map(|put| put.keys.len() * put.value.len()).sum(), |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let write = |put: &Put, key: &Hash| {
                let insert = "INSERT INTO entries VALUES (?1, ?2, unixepoch())
                    ON CONFLICT DO UPDATE SET value = ?2, used = unixepoch() WHERE ?3";
                if transaction.prepare_cached(insert)?.execute(params![key.as_bytes(), &put.value[..], put.replaces])?
                    > 0
                {
                    return Ok(None);
                }
                let mut read = transaction.prepare_cached("SELECT value FROM entries WHERE key = ?1")?;
                read.query_row([key.as_bytes()], |row| row.get(0)).optional()
            };
            let found = puts.iter().map(|put| put.keys.iter().map(|key| write(put, key)).collect());
            let found = found.collect::<rusqlite::Result<_>>()?;
            transaction.commit().map(|()| found)
        })
    }

    fn run<T>(&mut self, bytes: usize, job: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, Failure> {
        let result = self.connected(bytes).and_then(|connection| Ok(job(connection)?));
        let code = result.as_ref().err().and_then(|error| error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code());
        if matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) {
            self.connection = None;
            tracing::warn!(
                "{} is corrupt: it is kept as {FILE}.corrupt, and a new one is begun",
                self.folder.join(FILE).display()
            );
            for suffix in ["-wal", "-shm", ""] {
                let _ = fs::rename(
                    self.folder.join(format!("{FILE}{suffix}")),
                    self.folder.join(format!("{FILE}.corrupt{suffix}")),
                );
            }
        }
        result
    }

    fn connected(&mut self, bytes: usize) -> Result<&mut Connection, Failure> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => open(&self.folder)?,
        };
        let connection = self.connection.insert(connection);
        self.written_since_pruning += bytes as u64;
        let due = self.pruned.is_none_or(|last| last.elapsed() > BETWEEN_PRUNINGS)
            || self.written_since_pruning > self.bounds.bytes / 20;
        if due && bytes > 0 {
            (self.pruned, self.written_since_pruning) = (Some(Instant::now()), 0);
            prune(connection, self.bounds)?;
        }
        Ok(connection)
    }
}

fn open(folder: &Path) -> Result<Connection, Failure> {
    let (mut directory, mut file) = (fs::DirBuilder::new(), fs::OpenOptions::new());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        directory.mode(0o700);
        // SQLite gives its other files the mode of this one.
        file.mode(0o600);
    }
    directory.recursive(true).create(folder)?;
    // Of two processes that both switch a new file to WAL, one fails without waiting.
    let lock = file.create(true).append(true).open(folder.join("state.lock"))?;
    lock.lock()?;
    // Closing any handle of the database would drop the locks that SQLite holds on it.
    if !folder.join(FILE).exists() {
        file.open(folder.join(FILE))?;
    }
    let connection = Connection::open(folder.join(FILE))?;
    connection.busy_timeout(Duration::from_secs(5))?;
    let version: u32 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    if version > VERSION {
        return Err(format!("its format {version} is a later toolsieve's; this one reads {VERSION}").into());
    }
    // NORMAL hands each commit to the kernel, which outlives the process, and syncs only at checkpoints.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608;",
    )?;
    if version < VERSION {
        connection.execute_batch(&format!("BEGIN IMMEDIATE; {SCHEMA} PRAGMA user_version = {VERSION}; COMMIT;"))?;
    }
    Ok(connection)
}

fn prune(connection: &Connection, bounds: Bounds) -> rusqlite::Result<()> {
    const USED_BYTES: &str = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    for (table, age) in [("entries", bounds.age), ("lessons", LESSON_LIFETIME)] {
        connection.execute(&format!("DELETE FROM {table} WHERE used < unixepoch() - ?1"), [age.as_secs_f64()])?;
    }
    for table in ["entries", "lessons"] {
        let oldest = format!("DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} ORDER BY used LIMIT 32)");
        while connection.query_row(USED_BYTES, [], |row| row.get::<_, f64>(0))? > 0.9 * bounds.bytes as f64
            && connection.execute(&oldest, [])? > 0
        {}
    }
    Ok(())
}
