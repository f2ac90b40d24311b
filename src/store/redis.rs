//! The shared store: Redis or Valkey.

use blake3::Hash;
use bytes::Bytes;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, FromRedisValue, Pipeline, RedisResult, pipe};
use tokio::sync::OnceCell;

use super::bounds::{Bounds, LESSON_LIFETIME};

const ENTRIES: &str = "toolsieve:1:entry:";
const LESSONS: &str = "toolsieve:1:lessons:";

pub(super) struct Redis {
    client: Client,
    connection: OnceCell<ConnectionManager>,
    seconds: u64,
}

impl Redis {
    pub fn new(url: &str, bounds: Bounds) -> RedisResult<Self> {
        let url = url.strip_prefix("valkey").map_or_else(|| url.to_owned(), |rest| format!("redis{rest}"));
        Ok(Self { client: Client::open(url)?, connection: OnceCell::new(), seconds: bounds.age.as_secs().max(1) })
    }

    async fn run<T: FromRedisValue>(&self, commands: &Pipeline) -> RedisResult<T> {
        // The next request tries again, so none waits for a back-off.
        let config = ConnectionManagerConfig::new().set_number_of_retries(0).set_response_timeout(None);
        let connect = || ConnectionManager::new_with_config(self.client.clone(), config);
        let mut connection = self.connection.get_or_try_init(connect).await?.clone();
        match commands.query_async(&mut connection).await {
            // Only a failed command makes the manager replace a connection that was dropped while idle.
            Err(error) if error.is_io_error() => commands.query_async(&mut connection).await,
            result => result,
        }
    }

    pub async fn entries(&self, keys: &[Hash]) -> RedisResult<Vec<Option<Vec<u8>>>> {
        let keys: Vec<String> = keys.iter().map(|key| format!("{ENTRIES}{key}")).collect();
        let (values,): (Vec<Option<Vec<u8>>>,) = self.run(pipe().cmd("MGET").arg(&keys)).await?;
        let mut renewals = pipe();
        for (key, _) in keys.iter().zip(&values).filter(|(_, value)| value.is_some()) {
            renewals.cmd("EXPIRE").arg(key).arg(self.seconds).ignore();
        }
        if !renewals.is_empty() {
            self.run::<()>(&renewals).await?;
        }
        Ok(values)
    }

    pub async fn put_entry(&self, key: Hash, value: Bytes) -> RedisResult<()> {
        self.run(pipe().set_ex(format!("{ENTRIES}{key}"), &value[..], self.seconds).ignore()).await
    }

    pub async fn add_entry(&self, keys: &[Hash], value: Bytes) -> RedisResult<Vec<Option<Vec<u8>>>> {
        let mut commands = pipe();
        commands.atomic();
        for key in keys.iter().map(|key| format!("{ENTRIES}{key}")) {
            commands.get(&key).cmd("SET").arg(&key).arg(&value[..]).arg("NX").arg("EX").arg(self.seconds).ignore();
        }
        self.run(&commands).await
    }

    pub async fn lessons(&self, owner: &str) -> RedisResult<Vec<Vec<u8>>> {
        self.run(pipe().hvals(format!("{LESSONS}{owner}"))).await.map(|(lessons,)| lessons)
    }

    pub async fn lesson(&self, owner: &str, tool: &str) -> RedisResult<Option<Vec<u8>>> {
        self.run(pipe().hget(format!("{LESSONS}{owner}"), tool)).await.map(|(lesson,)| lesson)
    }

    pub async fn put_lessons(&self, owner: &str, lessons: Vec<(String, Option<Vec<u8>>)>) -> RedisResult<()> {
        let (key, mut commands) = (format!("{LESSONS}{owner}"), pipe());
        for (tool, value) in lessons {
            match value {
                Some(value) => commands.hset(&key, tool, value).ignore(),
                None => commands.hdel(&key, tool).ignore(),
            };
        }
        self.run(commands.cmd("EXPIRE").arg(&key).arg(LESSON_LIFETIME.as_secs()).ignore()).await
    }
}

#[cfg(feature = "cli")]
impl Redis {
    async fn keys(&self, prefix: &str) -> RedisResult<Vec<String>> {
        let (mut cursor, mut keys) = (0u64, Vec::new());
        loop {
            let mut scan = pipe();
            scan.cmd("SCAN").arg(cursor).arg("MATCH").arg(format!("{prefix}*")).arg("COUNT").arg(1000);
            let ((next, page),): ((u64, Vec<String>),) = self.run(&scan).await?;
            keys.extend(page);
            cursor = next;
            if cursor == 0 {
                keys.sort_unstable();
                keys.dedup();
                return Ok(keys);
            }
        }
    }

    pub async fn purge_entries(&self) -> RedisResult<usize> {
        let keys = self.keys(ENTRIES).await?;
        for page in keys.chunks(1000) {
            self.run::<()>(pipe().del(page).ignore()).await?;
        }
        Ok(keys.len())
    }

    pub async fn owners(&self) -> RedisResult<Vec<String>> {
        Ok(self.keys(LESSONS).await?.iter().filter_map(|key| key.strip_prefix(LESSONS)).map(str::to_owned).collect())
    }

    pub async fn forget_lessons(&self, owner: &str) -> RedisResult<()> {
        self.run(pipe().del(format!("{LESSONS}{owner}")).ignore()).await
    }
}
