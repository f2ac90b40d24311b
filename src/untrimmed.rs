//! Why no tool was dropped from a request.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Its names stand in headers, logs and the ledger: rename none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Untrimmed {
    Off,
    OtherPath,
    NoTools,
    Unreadable,
    TooManyTools,
    ClientToolSearch,
    Conversation,
    Background,
    Thread,
    CachedContent,
    SignedHistory,
    Fallback,
    InternalError,
    Overloaded,
    CheaperWhole,
    SmallCatalog,
    Lossless,
    MultipleChoices,
    Audio,
    Prefill,
    PartialArguments,
    StoredTools,
    UnknownConversation,
    NameClash,
    NoLateRoute,
    /// One that a later release has stored.
    #[serde(other)]
    Other,
}

impl fmt::Display for Untrimmed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
