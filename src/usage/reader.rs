//! Reads the log. A line that is torn, foreign or of another version is counted, and costs no other.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use jiff::Timestamp;

use super::record::VERSION;
use super::{Listing, LoggedTools, Record, files};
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

pub(crate) enum Line {
    Record(Box<Record>),
    Listing(Listing),
    Unreadable,
}

impl Log {
    /// Reads one file, or all those of a log's folder, and keeps the requests from `since` on.
    pub fn read_since(path: &Path, since: Timestamp) -> Result<Self> {
        let mut log = Self::default();
        scan(path, since, |line| match line {
            Line::Record(record) => log.records.extend((record.time >= since).then_some(*record)),
            Line::Listing(listing) => drop(log.listings.insert(listing.catalog.clone(), listing)),
            Line::Unreadable => log.skipped += 1,
        })?;
        log.records.sort_by(|a, b| (a.time, &a.id).cmp(&(b.time, &b.id)));
        Ok(log)
    }
}

/// Gives `take` the lines of one file, or of all those in a log's folder that were written to from `since` on.
pub(crate) fn scan(path: &Path, since: Timestamp, mut take: impl FnMut(Line)) -> Result<()> {
    let unreadable = |path: &Path, error: io::Error| {
        Error::caused(ErrorKind::Store, format!("cannot read {}", path.display()), error)
    };
    if !path.is_dir() {
        return scan_file(path, &mut take).map_err(|error| unreadable(path, error));
    }
    let files = files::list(path).map_err(|error| unreadable(path, error))?;
    for file in files.iter().filter(|file| Timestamp::try_from(file.modified).is_ok_and(|modified| modified >= since)) {
        match scan_file(&file.path, &mut take) {
            // A gateway has just rotated it away.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            read => read.map_err(|error| unreadable(&file.path, error))?,
        }
    }
    Ok(())
}

fn scan_file(path: &Path, take: &mut impl FnMut(Line)) -> io::Result<()> {
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        let line = line?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let is_record = |record: &Record| record.version == VERSION && !record.format.is_empty();
        // Only `eval` has a use for these.
        let is_tools = || matches!(serde_json::from_slice(line), Ok(LoggedTools { version: VERSION, .. }));
        if let Some(record) = serde_json::from_slice(line).ok().filter(is_record) {
            take(Line::Record(Box::new(record)));
        } else if let Ok(listing @ Listing { version: VERSION, .. }) = serde_json::from_slice(line) {
            take(Line::Listing(listing));
        } else if !line.is_empty() && !is_tools() {
            take(Line::Unreadable);
        }
    }
    Ok(())
}
