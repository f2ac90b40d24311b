//! What can go wrong.

use std::fmt::Display;

/// A mistake in a file or setting, a model that cannot be loaded, or a failed call. Its message names the cause.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The part that an [`Error`] concerns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Tool definitions or a file that holds them.
    Tools,
    /// A setting.
    Setting,
    /// The embedding model.
    Model,
    /// The state store.
    Store,
    /// A call to a model provider.
    Provider,
    /// A registry of tools and agents.
    Registry,
    /// A plugin or a prompt slot that broke its contract.
    Protocol,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// The part that it concerns.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// `error` followed by its causes, which is where HTTP and TLS errors keep the useful part.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
