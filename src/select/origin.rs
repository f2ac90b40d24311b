//! What one tool shows of the server that it comes from.

use std::collections::{BTreeSet, HashSet};

use super::key::Key;
use super::names;
use crate::catalog::Tool;
use crate::text::{head, is_unspaced, words};

/// First words that say what a tool does, not whose it is.
const VERBS: [&str; 28] = [
    "add", "cancel", "check", "close", "convert", "create", "delete", "edit", "fetch", "find", "generate", "get",
    "list", "make", "move", "open", "query", "read", "remove", "run", "search", "send", "set", "show", "start", "stop",
    "update", "write",
];
const MAX_MENTIONS: usize = 32;
const MAX_FEATURES: usize = 64;
const MAX_NAME_BYTES: usize = 128;

pub(super) struct Origin {
    pub namespace: Option<Key>,
    pub prefix: Option<Key>,
    pub parameters: Vec<Key>,
    pub habits: Vec<Key>,
    /// What may be other tools' names in its text.
    pub mentions: Vec<String>,
}

impl Origin {
    /// `prose` is all that is said of the tool and its parameters.
    pub fn new(tool: &Tool, prose: &[String]) -> Self {
        let (namespace, own) = names::split(&tool.name);
        let words: Vec<String> = words(own).into_iter().filter(|word| word != "mcp").collect();
        let prefix = words.first().filter(|first| words.len() > 1 && !VERBS.contains(&first.as_str()));
        let properties = tool.parameters.as_ref().map(|schema| schema.open().open("properties")).unwrap_or_default();
        let parameters: BTreeSet<_> = properties.members().map(|(name, _)| name).take(MAX_FEATURES).collect();
        let identifiers = prose.iter().flat_map(|text| names::identifiers(text)).map(|(_, identifier)| identifier);
        let mut seen = HashSet::new();
        let mentions =
            identifiers.filter(|name| name.len() <= MAX_NAME_BYTES && names::is_compound(name) && seen.insert(*name));
        Self {
            namespace: (!namespace.is_empty()).then(|| Key::of(namespace)),
            prefix: prefix.map(Key::of),
            parameters: parameters.iter().map(Key::of).collect(),
            habits: habits(tool, own).iter().take(MAX_FEATURES).map(Key::of).collect(),
            mentions: mentions.take(MAX_MENTIONS).map(str::to_owned).collect(),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Key>() * (self.parameters.len() + self.habits.len())
            + self.mentions.iter().map(|name| name.len() + 24).sum::<usize>()
    }
}

/// How the tool's author, or the library that made its schema, spells and punctuates.
fn habits(tool: &Tool, name: &str) -> BTreeSet<String> {
    let spelling = |name: &str| (name.contains('-'), name.contains('_'), name.contains(char::is_uppercase));
    let description = tool.description.as_str();
    let mut habits = BTreeSet::from([
        format!("name {:?}", spelling(name)),
        format!("ends with {:?}", description.chars().last().filter(|last| !last.is_alphanumeric())),
        format!("length {}", (usize::BITS - description.len().leading_zeros()) / 2),
    ]);
    let mut note = |habit: &str, is_shown: bool| habits.extend(is_shown.then(|| habit.to_owned()));
    note("indented", description.starts_with(char::is_whitespace));
    note("unspaced", description.contains(is_unspaced));
    note("lines", description.trim().contains('\n'));
    description.lines().for_each(|line| note(line, line.len() < 30 && line.trim_end().ends_with(':')));
    let Some(schema) = tool.parameters.as_ref().map(|schema| schema.open()) else { return habits };
    for (key, value) in schema.members() {
        match &*key {
            "$schema" | "additionalProperties" => note(&format!("{key} {}", head(value.as_str(), 100)), true),
            key => note(&format!("key {key}"), !["properties", "required", "type", "$defs"].contains(&key)),
        }
    }
    for (name, parameter) in schema.open("properties").members().take(MAX_FEATURES) {
        let parameter = parameter.open();
        let full_stop = parameter.text("description").chars().last().map(|last| last == '.');
        note(&format!("parameter's full stop {full_stop:?}"), true);
        note("parameter's title", parameter.has("title"));
        note("parameter in snake case", name.contains('_'));
        note("parameter in camel case", name.contains(char::is_uppercase));
    }
    habits
}
