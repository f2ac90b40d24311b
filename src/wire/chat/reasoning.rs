//! A model's reasoning, which compatible servers stream in fragments and want back whole.

use crate::json::{Json, Object};

/// Where they put it.
pub(super) const REASONING: [&str; 5] =
    ["reasoning_content", "reasoning", "reasoning_text", "reasoning_details", "thinking_blocks"];

/// Where they put a signature of the whole message. A client has nothing to show of it.
pub(super) const SIGNATURES: [&str; 3] = ["extra_content", "thought_signature", "reasoning_opaque"];

/// The members of a list's item that grow with each fragment.
const TEXTS: [&str; 3] = ["text", "summary", "thinking"];

pub(super) fn is_blank(value: &Json) -> bool {
    matches!(value.as_str(), "null" | "\"\"" | "[]" | "{}")
}

/// The members of `fragments` as an answer that was not streamed would have them.
pub(super) fn joined(fragments: &[Object]) -> Object {
    // What a content holds besides text is Mistral's thinking.
    join_members(fragments, |key| REASONING.contains(&key) || key == "content", 2)
}

/// Members that `grow` are joined; of the others the last that says anything counts. `depth` bounds the nesting.
fn join_members(fragments: &[Object], grows: impl Fn(&str) -> bool, depth: usize) -> Object {
    let mut whole = Object::default();
    for (key, value) in fragments.iter().flat_map(Object::members) {
        if !is_blank(value) || !whole.has(&key) {
            whole.set(&key, value);
        }
    }
    whole.rewrite(|key, last| {
        let values = fragments.iter().filter_map(|fragment| fragment.get(key));
        Some(if grows(key) && last.is_string() {
            values.map(|value| value.text().to_string()).collect::<String>().into()
        } else if grows(key) && last.is_array() {
            join_items(values.flat_map(Json::items).collect(), depth)
        } else {
            last.clone()
        })
    });
    whole
}

fn join_items(items: Vec<Json>, depth: usize) -> Json {
    if depth == 0 || !items.iter().all(Json::is_object) {
        return items.into();
    }
    let items: Vec<Object> = items.iter().map(Json::open).collect();
    items.chunk_by(is_continued_by).map(|run| join_members(run, |key| TEXTS.contains(&key), depth - 1)).collect()
}

/// A signature ends a thought, and what is encrypted comes whole.
fn is_continued_by(item: &Object, next: &Object) -> bool {
    let agree = |key| item.get(key).zip(next.get(key)).is_none_or(|(one, other)| one == other);
    let has = |holder: &Object, key| holder.get(key).is_some_and(|value| !is_blank(value));
    let is_thought =
        |holder: &Object| !holder.has("data") && (holder.has("signature") || TEXTS.iter().any(|key| holder.has(key)));
    let is_ended = has(item, "signature") && TEXTS.iter().any(|key| has(next, key));
    ["type", "index", "id"].into_iter().all(agree) && is_thought(item) && is_thought(next) && !is_ended
}
