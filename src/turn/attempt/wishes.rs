//! The wishes in a call to `need_tool`, as models write them.

use std::collections::HashSet;

use crate::json::Json;
use crate::text::head;
use crate::turn::wrapper::decoded;

/// As many as the model is told the names of.
const MAX_WISHES: usize = 1000;
const MAX_WISH_BYTES: usize = 1000;
const MAX_DEPTH: usize = 4;
/// Where a wish that is an object says what it wants, the best first.
const WISH_KEYS: [&str; 5] = ["name", "tool_name", "tool", "description", "query"];

/// Models also write one string in place of the list, the list as a string, another key, or objects.
pub(super) fn wishes_in(arguments: &str) -> Vec<String> {
    let mut wishes = Vec::new();
    match Json::parse(arguments).map(decoded) {
        Ok(arguments) if arguments.open().has("tools") => {
            arguments.open().get("tools").into_iter().for_each(|list| collect(list, 1, &mut wishes));
        }
        Ok(arguments) => collect(&arguments, 0, &mut wishes),
        // Of broken JSON, the strings that are no keys.
        Err(_) => {
            let pieces: Vec<&str> = arguments.split('"').chain([""]).collect();
            let values = pieces[1..].chunks_exact(2).filter(|pair| !pair[1].trim_start().starts_with(':'));
            wishes.extend(values.map(|pair| pair[0].to_owned()));
        }
    }
    bounded(wishes)
}

fn collect(value: &Json, depth: usize, wishes: &mut Vec<String>) {
    if depth > MAX_DEPTH {
        return;
    }
    let value =
        Some(decoded(value.clone())).filter(|inner| inner.is_array() || inner.is_object()).unwrap_or(value.clone());
    let members = value.open();
    let wish = WISH_KEYS.iter().find_map(|key| members.get(key)).cloned();
    let inner = wish.map_or_else(|| members.members().map(|(_, member)| member.clone()).collect(), |wish| vec![wish]);
    inner.iter().chain(&value.items()).for_each(|inner| collect(inner, depth + 1, wishes));
    wishes.extend(value.is_string().then(|| value.text().into()));
}

/// Each once, and none that is blank.
pub(super) fn bounded(wishes: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    let wishes = wishes.iter().map(|wish| head(wish.trim(), MAX_WISH_BYTES));
    wishes.filter(|wish| !wish.is_empty() && seen.insert(*wish)).take(MAX_WISHES).map(str::to_owned).collect()
}
