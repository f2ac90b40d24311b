//! Reads the settings of a gateway that is already running.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Command, FromArgMatches};

use super::messages::complaint;
use super::serve::ServeArgs;
use super::{file, sources};
use crate::error::{Error, ErrorKind, Result};

/// These keep the value that they had at the start.
const NEED_A_RESTART: [&str; 12] = [
    "listen",
    "metrics-listen",
    "state",
    "state-size",
    "state-age",
    "usage-log",
    "usage-log-size",
    "log-format",
    "model",
    "runtime",
    "max-requests",
    "max-in-flight",
];

/// The command line of `serve` or `run`, whose flags and variables never change, and its file, which may.
pub(crate) struct Configuration {
    command: Command,
    arguments: Vec<OsString>,
    path: Option<PathBuf>,
    at_start: file::Values,
}

impl Configuration {
    /// `at_start` are the values that the process has begun with.
    pub(super) fn new(command: Command, arguments: &[OsString], path: Option<PathBuf>, at_start: file::Values) -> Self {
        Self { command, arguments: arguments.to_vec(), path, at_start }
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The settings as they are now, and the changed ones among them that have been left as they were.
    pub fn read_again(&self) -> Result<(ServeArgs, Vec<&'static str>)> {
        let settings = sources::settings();
        let mut values = self.path().map(|path| file::read(path, &settings)).transpose()?.unwrap_or_default();
        let mut unapplied = NEED_A_RESTART.to_vec();
        unapplied.retain(|flag| values.get(*flag) != self.at_start.get(*flag));
        for flag in &unapplied {
            values.remove(*flag);
            values.extend(self.at_start.get(*flag).map(|words| ((*flag).to_owned(), words.clone())));
        }
        let invalid = |error: clap::Error| Error::new(ErrorKind::Setting, complaint(&error));
        let command = sources::with_sources(self.command.clone(), &settings, &values);
        let all = command.try_get_matches_from(&self.arguments).map_err(invalid)?;
        let matches = all.subcommand().map_or(&all, |(_, matches)| matches);
        let is_outranked = |flag: &str| {
            matches.value_source(&flag.replace('-', "_")).is_some_and(|from| from != ValueSource::DefaultValue)
        };
        unapplied.retain(|flag| !is_outranked(flag));
        Ok((ServeArgs::from_arg_matches(matches).map_err(invalid)?, unapplied))
    }
}
