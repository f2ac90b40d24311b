//! Why no tool was dropped from a request.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Its names stand in headers, logs and the ledger: rename none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    AwsSignature,
    /// One that a later release has stored.
    #[serde(other)]
    Other,
}

impl Untrimmed {
    /// What the reason means for the user, and what would have the request trimmed.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Off => "the mode is `off`; set --mode auto, and send no other x-toolsieve-mode",
            Self::OtherPath => "the path is none that asks a model; if it was meant to, check the client's base URL",
            Self::NoTools => "the request has no function tools, so there is nothing to trim",
            Self::Unreadable => {
                "the body is not JSON of its path's format, or names a tool twice; `toolsieve audit` reads a saved copy"
            }
            Self::TooManyTools => "the tools are more than --max-catalog, which you can raise, or take over 16 MB",
            Self::ClientToolSearch => {
                "the client searches its tools itself; switch that off (Claude Code: ENABLE_TOOL_SEARCH=false)"
            }
            Self::Conversation => {
                "`conversation` would keep our hidden calls; use `previous_response_id`, or send the history"
            }
            Self::Background => "a background response cannot be asked again; leave out `background`",
            Self::Thread => {
                "the thread was not trimmed when it began, or `resumption` is on; start a new one without that"
            }
            Self::CachedContent => "`cachedContent` fixes the tools at the provider; send them in the request instead",
            Self::SignedHistory => "its thinking was signed before the gateway saw it; new conversations are trimmed",
            Self::Fallback => {
                "the provider refused the trimmed request; try --late-tools note or --no-use-tool, and report it"
            }
            Self::InternalError => "selection failed; please report it, with the log",
            Self::Overloaded => "shadow mode fell behind and only counted the request; give the gateway more cores",
            Self::CheaperWhole => {
                "all the tools from the cache cost less; check --price, or force trimming with --mode per-turn"
            }
            Self::SmallCatalog => "the tools are no more than --max-tools; lower that to trim them",
            Self::Lossless => "the mode is `lossless`; set --mode auto to drop tools too",
            Self::MultipleChoices => "several choices cannot be asked again; leave `n` or `candidateCount` at 1",
            Self::Audio => "a spoken answer cannot be asked again; leave `audio` out of `modalities`",
            Self::Prefill => "the messages end with the assistant's words; end them with the user's, or with a result",
            Self::PartialArguments => {
                "calls that come in parts cannot be checked; leave out `streamFunctionCallArguments`"
            }
            Self::StoredTools => {
                "later requests inherit tools from a stored input; put them into `tools`, or set `store` to false"
            }
            Self::UnknownConversation => {
                "the ledger does not know the conversation; keep --state across restarts, and share it among replicas"
            }
            Self::NameClash => "the client has a tool named `need_tool` or `use_tool`; rename it",
            Self::NoLateRoute => {
                "no tool could be added later; allow `use_tool`, make one tool not strict, or set --late-tools native"
            }
            Self::AwsSignature => {
                "an edit would void the request's signature; set --aws-sign with a Bedrock upstream, or use a Bedrock API key"
            }
            Self::Other => "a later toolsieve has recorded this reason; upgrade to read it",
        }
    }

    /// The reason of that name.
    #[cfg(feature = "cli")]
    pub fn named(name: &str) -> Self {
        serde_json::from_value(name.into()).unwrap_or(Self::Other)
    }
}

impl fmt::Display for Untrimmed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
