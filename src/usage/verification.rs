//! What came of sending a client's own request after its trimmed one. It names tools, and holds no argument.
//!
//! This is a stored format: add fields with defaults, and rename none.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Verification {
    /// Why it was not finished. There may be a `direct` answer all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<Skip>,
    /// The tools whose calls the client got.
    pub trimmed: Vec<String>,
    /// The answer to the client's own request.
    pub direct: Option<Repeat>,
    /// A second one, which is asked for only where the first differs from the client's.
    pub control: Option<Repeat>,
    /// Between those two.
    pub noise: Difference,
    /// The tools that both of them called, and that the trimmed request neither showed nor called.
    pub silently_missed: Vec<String>,
    /// Our estimate of a repeat's input, for a provider that reports none.
    pub tokens: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Repeat {
    pub called: Vec<String>,
    /// From the answer that the client got.
    pub difference: Difference,
}

/// Between the calls of two answers. Each kind includes those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Difference {
    #[default]
    None,
    Arguments,
    Tools,
    /// One calls a tool, and the other none.
    CallOrNone,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Skip {
    ServerTools,
    Stored,
    SignedHistory,
    Restricted,
    Busy,
    RateLimit,
    Refused,
    Failed,
    Stopped,
    /// One that a later release has stored.
    #[serde(other)]
    Other,
}

impl Skip {
    pub fn cause(self) -> &'static str {
        match self {
            Self::ServerTools => "the request has tools that the provider runs, which could act twice",
            Self::Stored => "the provider keeps its conversation, thread or prompt",
            Self::SignedHistory => "its reasoning is signed under the trimmed prefix",
            Self::Restricted => "an agent's scope, plan mode, a slot, a plugin or --text-tools has changed it too",
            Self::Busy => "the gateway was under load, or too many repeats were under way",
            Self::RateLimit => "the provider had just said that it was rate-limited or overloaded",
            Self::Refused => "the provider refused the client's own request, for instance for its number of tools",
            Self::Failed => "a repeat got no answer that could be read",
            Self::Stopped => "the gateway stopped first",
            Self::Other => "a later toolsieve has recorded this reason; upgrade to read it",
        }
    }
}

impl Verification {
    /// One word of a short list.
    pub fn outcome(&self) -> String {
        let differs = |repeat: &Option<Repeat>| repeat.as_ref().is_some_and(|it| it.difference != Difference::None);
        match self.skipped {
            Some(skip) => skip.to_string(),
            None if !self.silently_missed.is_empty() => "silent-miss".to_owned(),
            None if !differs(&self.direct) => "same".to_owned(),
            None if self.noise == Difference::None => "different".to_owned(),
            None => "noisy".to_owned(),
        }
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
