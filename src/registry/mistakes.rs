//! Mistakes are collected, so that one load reports them all.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::text::{nearest, steers};

/// The file and the line of a declaration; nothing for one that was made in code.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Origin(pub Option<(Arc<Path>, usize)>);

impl Origin {
    pub fn error(&self, message: impl Display) -> Error {
        // Names come from files and servers, and end on a terminal.
        let message = message.to_string().replace(steers, " ");
        match &self.0 {
            Some((file, line)) => {
                Error::new(ErrorKind::Registry, format!("{}: line {line}: {message}", file.display()))
            }
            None => Error::new(ErrorKind::Registry, message),
        }
    }
}

#[derive(Default)]
pub(super) struct Mistakes(Vec<(Origin, Error)>);

impl Mistakes {
    pub fn add(&mut self, origin: &Origin, message: impl Display) {
        self.0.push((origin.clone(), origin.error(message)));
    }

    /// In the order of their lines.
    pub fn into_errors(mut self) -> Vec<Error> {
        self.0.sort_by(|a, b| a.0.cmp(&b.0));
        self.0.into_iter().map(|(_, error)| error).collect()
    }
}

/// One error that lists all of `errors`, if there are any.
pub(super) fn together(errors: &[Error]) -> Result<()> {
    match errors {
        [] => Ok(()),
        [only] => Err(only.clone()),
        several => {
            let lines: Vec<String> = several.iter().map(Error::to_string).collect();
            Err(Error::new(ErrorKind::Registry, format!("{} mistakes:\n{}", lines.len(), lines.join("\n"))))
        }
    }
}

/// The end of a message about an unknown name.
pub(super) fn hint(typed: &str, known: &[&str]) -> String {
    const MAX_LISTED: usize = 12;
    match nearest(typed, known.iter().copied()) {
        Some(near) => format!("; did you mean `{near}`?"),
        None if known.is_empty() || known.len() > MAX_LISTED => String::new(),
        None => format!("; use one of {}", known.join(", ")),
    }
}
