//! Which call a streamed fragment belongs to.
//!
//! By the documentation the index tells. But servers leave it out, give every call the same one, change or empty
//! a call's id, and repeat its name, so a fragment is also judged by what it would add.

use super::answer::read_call;
use crate::conversation::Call;
use crate::json::{Json, Object, object};
use crate::wire::arguments::{Arguments, is_nothing, object_in};

/// One entry of a delta's `tool_calls`.
pub(super) struct Fragment {
    index: Option<u64>,
    part: Call,
    raw: Object,
}

impl Fragment {
    pub fn read(raw: Object) -> Self {
        let custom = raw.open("custom");
        let part = read_call(&raw).unwrap_or_else(|| Call {
            id: raw.text("id").into(),
            name: custom.text("name").into(),
            arguments: custom.text("input").into(),
        });
        Self { index: raw.count("index"), part, raw }
    }

    /// The call that it continues, among `calls` and their places, the newest first.
    pub fn place<'a>(&self, calls: impl Iterator<Item = (usize, &'a PartialCall)> + Clone) -> Option<usize> {
        let Call { id, name, .. } = &self.part;
        let at_index = || calls.clone().filter(|(_, call)| self.index.is_none() || call.index == self.index);
        let has_id = |(_, call): &(usize, &PartialCall)| !id.is_empty() && call.id == *id;
        let under_another_index = || {
            let unfinished = calls.clone().take(1).find(|(_, last)| id.is_empty() && last.arguments.whole().is_none());
            calls.clone().find(has_id).or(unfinished).filter(|_| name.is_empty())
        };
        let (at, call) = at_index().find(has_id).or_else(|| at_index().next()).or_else(under_another_index)?;
        (!call.ends_before(self)).then_some(at)
    }
}

#[derive(Default)]
pub(super) struct PartialCall {
    index: Option<u64>,
    /// The first that came.
    id: String,
    pub name: String,
    pub arguments: Arguments,
    /// Its members so far, and those of its function.
    raw: Object,
    function: Object,
    fragments: usize,
    repeats_name: bool,
    /// Its opening has become a piece, so its name is final.
    pub is_announced: bool,
}

impl PartialCall {
    /// Takes a fragment, and returns what is new in it, for a client that has had the call's opening.
    pub fn add(&mut self, Fragment { index, part, raw }: Fragment) -> Option<Object> {
        if self.fragments == 0 {
            self.index = index;
        }
        self.fragments += 1;
        let mut news = take_in(&mut self.raw, &raw, &["index", "id", "function", "custom"]);
        news.remove("type");
        if self.id.is_empty() && raw.has("id") {
            self.raw.set("id", &part.id);
            self.id = part.id;
            if !self.id.is_empty() {
                news.set("id", &self.id);
            }
        }
        self.add_to_name(&part.name);
        if raw.has("custom") {
            self.raw.set("custom", object! {});
            self.arguments.push_text(&part.arguments);
            return Some(news.with("custom", object! {"input": part.arguments}));
        }
        let function = take_in(&mut self.function, &raw.open("function"), &["name", "arguments"]);
        let arguments = if self.arguments.push(&part.arguments) { part.arguments } else { String::new() };
        let is_news = !news.is_empty() || !function.is_empty() || !arguments.is_empty();
        is_news.then(|| news.with("function", function.with("arguments", arguments)))
    }

    /// A name may come in fragments too, until the arguments begin.
    fn add_to_name(&mut self, more: &str) {
        self.repeats_name |= !more.is_empty() && self.name == more;
        if self.is_announced {
            return;
        }
        if more.starts_with(&self.name) {
            self.name.clear();
        }
        self.name.push_str(more);
    }

    pub fn has_begun(&self) -> bool {
        self.raw.has("custom") || !self.arguments.is_empty()
    }

    /// The call with all that is certain of its arguments.
    pub fn so_far(&self) -> Object {
        let (name, arguments) = (&self.name, self.arguments.certain());
        if self.raw.has("custom") {
            return self.raw.clone().with("custom", object! {"name": name, "input": arguments});
        }
        let mut function = object! {"name": name, "arguments": arguments};
        self.function.members().for_each(|(key, value)| function.set(&key, value));
        self.raw.clone().with("type", "function").with("function", function)
    }

    /// Whether `next`, which seems to be of this call, opens another.
    fn ends_before(&self, next: &Fragment) -> bool {
        let Call { id, name, arguments } = &next.part;
        if name.is_empty() || self.name.is_empty() {
            return false;
        }
        let has_same_id = !id.is_empty() && *id == self.id;
        let has_other_id = !id.is_empty() && !self.id.is_empty() && !has_same_id;
        let is_apart = has_other_id || id.is_empty() && self.id.is_empty();
        if *name != self.name {
            let opens = !has_same_id && (next.raw.has("id") || next.raw.has("type"));
            return has_other_id || opens || self.arguments.whole().is_some();
        }
        if self.raw.has("custom") {
            return has_other_id;
        }
        if self.arguments.is_empty() {
            return has_other_id && arguments.is_empty();
        }
        let Some(whole) = self.arguments.whole() else { return false };
        match object_in(arguments) {
            None if arguments.trim().is_empty() => is_apart && !self.repeats_name,
            Some(again) if again == whole => is_apart && self.fragments == 1,
            Some(other) if is_nothing(&other) => is_apart,
            _ => is_apart || !is_nothing(&whole),
        }
    }
}

/// Copies the members of `fragment` but the `known` ones into `all`, and returns those that are new.
fn take_in(all: &mut Object, fragment: &Object, known: &[&str]) -> Object {
    let is_blank = |value: &Json| value.is_null() || value.as_str() == "\"\"";
    let mut news = fragment.clone();
    news.rewrite(|key, value| {
        (!known.contains(&key) && !is_blank(value) && all.get(key) != Some(value)).then(|| value.clone())
    });
    news.members().for_each(|(key, value)| all.set(&key, value));
    news
}
