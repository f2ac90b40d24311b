//! A file of a live run's trials, one on a line, from which a later run goes on.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::files::invalid;
use super::trial::{Route, Trial, VERSION};
use crate::error::{ErrorKind, Result};
use crate::text::read_file;

#[derive(Default)]
pub(super) struct Journal {
    /// `None` keeps nothing.
    file: Option<(PathBuf, File)>,
    /// Those of earlier runs that were answered. A failure is tried again.
    answers: HashMap<(Route, String), Trial>,
}

impl Journal {
    pub fn open(path: Option<PathBuf>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let mut file =
            File::options().create(true).read(true).append(true).open(&path).map_err(|error| invalid(&path, error))?;
        let text = read_file(&path, ErrorKind::Tools)?;
        let trials = read(&path, &text)?.into_iter().filter(|trial| trial.error.is_none());
        let answers = trials.map(|trial| ((trial.route, trial.digest.clone()), trial)).collect();
        if !text.is_empty() && !text.ends_with('\n') {
            writeln!(file).map_err(|error| invalid(&path, error))?;
        }
        Ok(Self { file: Some((path, file)), answers })
    }

    pub fn answer(&self, route: Route, digest: &str) -> Option<&Trial> {
        self.answers.get(&(route, digest.to_owned()))
    }

    /// Waits for the file's lock, so whoever holds that pauses the run between two cases.
    pub fn append(&self, trial: &Trial) -> Result<()> {
        let Some((path, file)) = &self.file else { return Ok(()) };
        let write = |mut file: &File| -> io::Result<()> {
            file.lock()?;
            file.write_all((serde_json::to_string(trial)? + "\n").as_bytes())?;
            file.unlock()
        };
        write(file).map_err(|error| invalid(path, error))
    }
}

/// Refuses any other file, which the run would otherwise write into.
fn read(path: &Path, text: &str) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for (at, line) in text.lines().enumerate() {
        let line = line.trim_start_matches('\u{feff}').trim();
        match serde_json::from_str::<Trial>(line) {
            Ok(trial) if trial.version == VERSION && !trial.digest.is_empty() => trials.push(trial),
            // An empty line, or one that a crash has torn.
            Err(error) if error.is_eof() && (line.is_empty() || line.starts_with("{\"v")) => {}
            _ => return Err(invalid(path, format!("line {}: not a trial of `eval --live --journal`", at + 1))),
        }
    }
    Ok(trials)
}
