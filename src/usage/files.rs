//! The log's folder: a file for each gateway at a time, and a bound on them all.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use serde::Serialize;

use super::logged_tools::LoggedTools;
use super::{Listing, Record};

const PREFIX: &str = "usage-";
const TIME: &str = "%Y%m%dT%H%M%SZ";
const SUFFIX: &str = ".jsonl";
/// A file is closed at this share of the bound, so that much goes at a time.
const FILES: u64 = 16;

pub(super) struct Stored {
    pub path: PathBuf,
    pub modified: SystemTime,
    bytes: u64,
}

impl Stored {
    /// A user's own `usage-november.jsonl` is read with the log, and never removed.
    fn has_our_name(&self) -> bool {
        let time = self.path.file_name().and_then(|name| name.to_str()?.split('-').nth(1));
        time.is_some_and(|time| jiff::civil::DateTime::strptime(TIME, time).is_ok())
    }
}

/// The log's files, oldest first. Whatever else lies in the folder is not ours.
pub(super) fn list(folder: &Path) -> io::Result<Vec<Stored>> {
    let ours = |entry: fs::DirEntry| {
        entry.file_name().to_str()?.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?;
        let found = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        Some(Stored { path: entry.path(), modified: found.modified().ok()?, bytes: found.len() })
    };
    let mut files: Vec<Stored> = fs::read_dir(folder)?.flatten().filter_map(ours).collect();
    files.sort_by(|a, b| (a.modified, &a.path).cmp(&(b.modified, &b.path)));
    Ok(files)
}

pub(super) struct Folder {
    pub path: PathBuf,
    bound: u64,
    open: Option<Open>,
}

struct Open {
    file: File,
    path: PathBuf,
    /// Without the first catalog, or a large one would fill each file by itself.
    bytes: u64,
    /// The digests of the listings and the lists of tools that it holds.
    listed: HashSet<String>,
}

impl Folder {
    pub fn new(path: PathBuf, bound: u64) -> Self {
        Self { path, bound, open: None }
    }

    /// After an error the next record goes to a new file, and so does not join a torn line.
    pub fn append(&mut self, mut record: Record) -> io::Result<()> {
        let usable = self.open.take().filter(|open| open.bytes < self.bound / FILES && open.path.exists());
        let mut open = usable.map_or_else(|| self.begin(), Ok)?;
        let (has_catalog, mut catalog_bytes) = (!open.listed.is_empty(), 0);
        if let (Some(layout), Some(toolset)) = (&record.layout, &record.toolset)
            && open.listed.insert(layout.catalog.clone())
        {
            catalog_bytes += open.write(&Listing::new(&layout.catalog, toolset))?;
        }
        for tools in record.request.as_mut().map(|(path, body)| LoggedTools::take(path, body)).unwrap_or_default() {
            if open.listed.insert(tools.digest.clone()) {
                catalog_bytes += open.write(&tools)?;
            }
            record.request_tools.push(tools.digest);
        }
        open.bytes += open.write(&record)? + if has_catalog { catalog_bytes } else { 0 };
        self.open = Some(open);
        Ok(())
    }

    fn begin(&self) -> io::Result<Open> {
        let mut directory = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut directory, 0o700);
        directory.recursive(true).create(&self.path)?;
        self.make_room()?;
        let prefix = format!("{PREFIX}{}-", Timestamp::now().strftime(TIME));
        // Such a file has a name of its own, and only its owner may read it.
        let (file, path) = tempfile::Builder::new().prefix(&prefix).suffix(SUFFIX).tempfile_in(&self.path)?.keep()?;
        // The lock marks the file as in use. On Windows it would also forbid our own writes.
        #[cfg(unix)]
        let _unsupported = file.lock_shared();
        Ok(Open { file, path, bytes: 0, listed: HashSet::new() })
    }

    /// Removes the oldest files until a new one fits, but none that a gateway is writing to.
    fn make_room(&self) -> io::Result<()> {
        let mut files = list(&self.path)?;
        files.retain(Stored::has_our_name);
        let mut total = self.bound / FILES + files.iter().map(|file| file.bytes).sum::<u64>();
        for file in files {
            let is_in_use = |file: File| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock));
            if total > self.bound && !File::open(&file.path).is_ok_and(is_in_use) {
                // Another gateway may have removed it first.
                let _gone = fs::remove_file(&file.path);
                total -= file.bytes;
            }
        }
        Ok(())
    }
}

impl Open {
    fn write(&mut self, value: &impl Serialize) -> io::Result<u64> {
        let line = crate::text::escaped(&serde_json::to_string(value)?, "") + "\n";
        self.file.write_all(line.as_bytes()).map(|()| line.len() as u64)
    }
}
