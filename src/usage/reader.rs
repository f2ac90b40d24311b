//! Reads the log. A line that is torn, foreign or of another version is counted, and costs no other.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use jiff::Timestamp;

use super::record::VERSION;
use super::{Listing, Record, files};
use crate::error::{Error, ErrorKind, Result};

#[derive(Default)]
pub(crate) struct Log {
    /// In the order in which their requests arrived.
    pub records: Vec<Record>,
    /// By digest.
    pub listings: HashMap<String, Listing>,
    /// The lines that could not be read.
    pub skipped: usize,
}

impl Log {
    /// Reads one file, or all those of a log's folder, and keeps the requests from `since` on.
    pub fn read_since(path: &Path, since: Timestamp) -> Result<Self> {
        let unreadable = |path: &Path, error: std::io::Error| {
            Error::caused(ErrorKind::Store, format!("cannot read {}", path.display()), error)
        };
        let mut log = Self::default();
        if path.is_dir() {
            let files = files::list(path).map_err(|error| unreadable(path, error))?;
            for file in
                files.iter().filter(|file| Timestamp::try_from(file.modified).is_ok_and(|modified| modified >= since))
            {
                match log.add_file(&file.path) {
                    // A gateway has just rotated it away.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    read => read.map_err(|error| unreadable(&file.path, error))?,
                }
            }
        } else {
            log.add_file(path).map_err(|error| unreadable(path, error))?;
        }
        log.records.retain(|record| record.time >= since);
        log.records.sort_by(|a, b| (a.time, &a.id).cmp(&(b.time, &b.id)));
        Ok(log)
    }

    fn add_file(&mut self, path: &Path) -> io::Result<()> {
        for line in BufReader::new(File::open(path)?).split(b'\n') {
            let line = line?;
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            let is_record = |record: &Record| record.version == VERSION && !record.format.is_empty();
            if let Some(record) = serde_json::from_slice(line).ok().filter(is_record) {
                self.records.push(record);
            } else if let Ok(listing @ Listing { version: VERSION, .. }) = serde_json::from_slice(line) {
                self.listings.insert(listing.catalog.clone(), listing);
            } else {
                self.skipped += usize::from(!line.is_empty());
            }
        }
        Ok(())
    }
}
