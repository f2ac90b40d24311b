//! What can go wrong.

use std::fmt::{self, Display};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// A mistake in a file or setting, a model that cannot be loaded, or a failed call.
///
/// Its message names the cause, and [`source`](std::error::Error::source) gives it where it is another error.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    party: Party,
    message: String,
    cause: Option<Arc<AssertUnwindSafe<Cause>>>,
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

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

/// Whose fault an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Party {
    /// The caller's: its request, its files or its settings.
    Client,
    /// The model provider's, or that of the way there.
    Provider,
    /// toolsieve's own, or that of its model, its store or a plugin.
    Gateway,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let party = match kind {
            ErrorKind::Tools | ErrorKind::Setting | ErrorKind::Registry => Party::Client,
            ErrorKind::Provider => Party::Provider,
            ErrorKind::Model | ErrorKind::Store | ErrorKind::Protocol => Party::Gateway,
        };
        Self { kind, party, message: message.to_string(), cause: None }
    }

    /// The part that it concerns.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whose fault it is.
    pub fn party(&self) -> Party {
        self.party
    }

    /// What failed, such as "cannot read tools.json", followed by why.
    pub(crate) fn caused(kind: ErrorKind, what: impl Display, cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        Self::new(kind, format_args!("{what}: {cause}")).with_cause(cause)
    }

    pub(crate) fn with_cause(self, cause: impl Into<Cause>) -> Self {
        Self { cause: Some(Arc::new(AssertUnwindSafe(cause.into()))), ..self }
    }

    pub(crate) fn with_party(self, party: Party) -> Self {
        Self { party, ..self }
    }

    /// The same error in other words.
    pub(crate) fn reworded(&self, message: impl Display) -> Self {
        Self { message: message.to_string(), ..self.clone() }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_ref().map(|cause| &*cause.0 as _)
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// `error` followed by its causes, which is where HTTP and TLS errors keep the useful part. An [`Error`] has
/// named its own.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source().filter(|_| !error.is::<Error>()));
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
