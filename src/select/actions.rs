//! The actions of a tool that has many behind one name. Each is matched by itself, since a request for one of
//! thirty resembles the whole definition very little.

use std::collections::HashSet;

use super::names;
use crate::json::Object;
use crate::text::{head, sentences, words};

const MIN_ACTIONS: usize = 5;
const MAX_ACTIONS: usize = 128;
const ACTION_BYTES: usize = 200;
/// A description of so many sentences is read in pieces, whatever its form.
const LONG_DESCRIPTION: usize = 16;
/// Last words of the names of parameters that choose the action.
const SWITCHES: [&str; 8] = ["action", "operation", "op", "command", "subcommand", "method", "function", "endpoint"];

/// One text for each action; none for an ordinary tool.
pub(super) fn of(description: &str, schema: &Schema) -> Vec<String> {
    let prose = [description].into_iter().chain(schema.prose.iter().map(String::as_str));
    let entries = prose.flat_map(clauses).filter_map(|clause| Some((entry_name(clause)?, clause)));
    let entries: Vec<_> = entries.filter(|(name, _)| !schema.parameters.contains(*name)).collect();
    let mut described: HashSet<&str> = entries.iter().map(|(name, _)| *name).collect();
    let others = schema.values.iter().map(String::as_str).filter(|value| described.insert(value));
    let mut actions: Vec<&str> = entries.iter().map(|(_, entry)| *entry).chain(others).collect();
    if actions.len() < MIN_ACTIONS {
        actions = clauses(description).flat_map(names_or_whole).collect();
        actions.truncate(if actions.len() < LONG_DESCRIPTION { 0 } else { MAX_ACTIONS });
    }
    let in_words = |action: &str| words(head(action, ACTION_BYTES)).join(" ");
    actions.into_iter().take(MAX_ACTIONS).map(in_words).filter(|action| !action.is_empty()).collect()
}

/// What a tool's parameters say of its actions.
#[derive(Default)]
pub(super) struct Schema {
    parameters: HashSet<String>,
    /// Of the parameters that choose the action: their values, and their descriptions.
    values: Vec<String>,
    prose: Vec<String>,
}

impl Schema {
    pub fn read(&mut self, node: &Object, name: Option<&str>) {
        let Some(name) = name else { return };
        self.parameters.insert(name.to_owned());
        if words(name).last().is_some_and(|last| SWITCHES.contains(&last.as_str())) {
            let variants = [vec![node.clone()], node.objects("oneOf"), node.objects("anyOf")].concat();
            for variant in variants {
                let values = variant.items("enum").into_iter().chain(variant.get("const").cloned());
                self.values.extend(values.map(|value| value.text().to_string()));
                self.prose.push(variant.text("description").to_string());
            }
        }
    }
}

/// The items of a list, and else sentences and their parts.
fn clauses(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).flat_map(|line| {
        if line.starts_with(['-', '*', '•', '|']) {
            return vec![line];
        }
        sentences(line)
            .flat_map(|sentence| sentence.split([';', '；', '|']))
            .flat_map(|part| part.split("), "))
            .collect()
    })
}

/// The name with which an entry such as "- `renew`: extends a lease" opens.
fn entry_name(clause: &str) -> Option<&str> {
    let (at, name) = names::identifiers(clause).find(|(_, name)| name.starts_with(char::is_alphabetic))?;
    let rest = clause[at + name.len()..].trim_start_matches(['`', '*', '"', '\'', ' ']);
    let is_first = !clause[..at].contains(char::is_alphabetic);
    let is_identifier = name.starts_with(char::is_lowercase) || names::is_compound(name);
    (is_first && is_identifier && rest.starts_with([':', '：', '-', '–', '—', '(', '=', '→', '|'])).then_some(name)
}

/// The names in a clause that only lists them.
fn names_or_whole(clause: &str) -> Vec<&str> {
    let listed: Vec<&str> =
        names::identifiers(clause).map(|(_, name)| name).filter(|name| names::is_compound(name)).collect();
    if listed.len() >= MIN_ACTIONS { listed } else { vec![clause] }
}
