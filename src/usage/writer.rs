//! Writes the log on a thread of its own. A slow or full disk costs records, and never holds up a request.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::Record;
use super::credentials::without_credentials;
use super::files::Folder;

/// What may wait for the disk, and what a record without a prompt counts as.
const WAITING_BYTES: u32 = 128 << 20;
const RECORD_BYTES: usize = 4 << 10;
const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

pub(crate) struct Writer {
    records: mpsc::UnboundedSender<(Record, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    lost: Arc<AtomicU64>,
}

impl Writer {
    /// Nothing is created before the first record. `bound` is the size of the whole folder.
    pub fn start(folder: PathBuf, bound: u64) -> Self {
        let (records, mut waiting) = mpsc::unbounded_channel();
        let writer = Self { records, room: Arc::new(Semaphore::new(WAITING_BYTES as usize)), lost: Arc::default() };
        let (mut folder, lost) = (Folder::new(folder, bound), Arc::clone(&writer.lost));
        std::thread::spawn(move || {
            let mut warned = None::<Instant>;
            while let Some((mut record, _room)) = waiting.blocking_recv() {
                record.request.iter_mut().for_each(|(_, body)| *body = without_credentials(body));
                let Err(error) = folder.append(record) else { continue };
                lost.fetch_add(1, Ordering::Relaxed);
                if warned.is_none_or(|last| last.elapsed() > BETWEEN_WARNINGS) {
                    warned = Some(Instant::now());
                    tracing::warn!("cannot write the usage log in {}: {error}; requests go on", folder.path.display());
                }
            }
        });
        writer
    }

    /// The count of the records that could not be written.
    pub fn lost(&self) -> u64 {
        self.lost.load(Ordering::Relaxed)
    }

    /// Waits until all that was queued is written.
    pub async fn flush(&self) {
        let _idle = self.room.acquire_many(WAITING_BYTES).await;
    }

    pub fn push(&self, record: Record) {
        let bytes = RECORD_BYTES + record.request.as_ref().map_or(0, |(_, body)| body.as_str().len());
        let room = Arc::clone(&self.room).try_acquire_many_owned(u32::try_from(bytes).unwrap_or(u32::MAX));
        if room.ok().and_then(|room| self.records.send((record, room)).ok()).is_none()
            && self.lost.fetch_add(1, Ordering::Relaxed) == 0
        {
            tracing::warn!("the disk does not keep up with the usage log, so records are left out");
        }
    }
}
