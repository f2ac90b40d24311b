//! The parts of a record that say how its request went. They hold tools' names and figures, and no other text.
//!
//! This is a stored format: add fields with defaults, and rename none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cost::Choice;
use crate::ledger::Route;
use crate::wire::Usage;

/// One call to the provider.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Attempt {
    /// In milliseconds after the request arrived.
    pub start: f64,
    pub milliseconds: f64,
    /// `None` where the provider was not reached, or was not waited for.
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Why another call followed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<Hidden>,
}

impl Attempt {
    pub fn was_answered(&self) -> bool {
        self.status.is_some_and(|status| (200..300).contains(&status))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Hidden {
    Reroute,
    Repair,
    HandOff,
    Refusal,
}

impl Hidden {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reroute => "reroute",
            Self::Repair => "repair",
            Self::HandOff => "hand-off",
            Self::Refusal => "refusal",
        }
    }
}

/// The opening of a trimmed request's first call, or of the one that took its place.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Opened {
    /// An earlier request of the conversation had chosen it.
    pub inherited: bool,
    /// The cost model's, where this request asked it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<Choice>,
    pub route: Route,
    pub declared: Names,
    /// Given in the conversation, by `route`.
    pub appended: Names,
}

/// Some tools. Of many, only the first are named.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Names {
    pub count: usize,
    pub first: Vec<String>,
}

impl Names {
    pub fn new(names: &[&str]) -> Self {
        const NAMED: usize = 32;
        Self { count: names.len(), first: names.iter().take(NAMED).map(|name| (*name).to_owned()).collect() }
    }
}

/// The tokens of the client's request besides its tools' definitions, by our estimate.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Makeup {
    pub system: usize,
    /// What the user and the model said, calls included.
    pub history: usize,
    /// By tool. The empty name has the results whose tool is not known.
    pub results: BTreeMap<String, usize>,
}
