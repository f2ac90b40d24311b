//! Which tools a client has sent, and in what order. The ledger stores this: add fields with defaults, and rename none.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::json::Json;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Listing {
    /// The functions' names.
    pub tools: Vec<String>,
    /// A label for each other entry, and how many functions precede it.
    others: Vec<(String, usize)>,
}

/// Sorts the entries of a list.
pub(super) type Place = (usize, usize);

/// Where each entry of a [`Listing`] stands.
pub(super) struct Places<'a> {
    tools: HashMap<&'a str, Place>,
    others: HashMap<&'a str, Place>,
}

impl Listing {
    pub(super) fn add_tool(&mut self, name: &str) {
        self.tools.push(name.to_owned());
    }

    /// Returns the entry's label.
    pub(super) fn add_other(&mut self, entry: &Json) -> String {
        let label = blake3::hash(entry.as_str().as_bytes()).to_hex()[..16].to_owned();
        self.others.push((label.clone(), self.tools.len()));
        label
    }

    pub(super) fn digest(&self) -> String {
        blake3::hash(&serde_json::to_vec(self).unwrap_or_default()).to_hex()[..24].to_owned()
    }

    pub(super) fn places(&self) -> Places<'_> {
        let tools = self.tools.iter().enumerate().map(|(at, name)| (name.as_str(), (at, usize::MAX)));
        let others = self.others.iter().enumerate().map(|(at, (label, tools))| (label.as_str(), (*tools, at)));
        Places { tools: tools.collect(), others: others.collect() }
    }
}

impl Places<'_> {
    /// Of what the listing does not hold.
    pub const LAST: Place = (usize::MAX, 0);

    pub fn of_tool(&self, name: &str) -> Place {
        self.tools.get(name).copied().unwrap_or(Self::LAST)
    }

    pub fn of_other(&self, label: &str) -> Place {
        self.others.get(label).copied().unwrap_or(Self::LAST)
    }
}
