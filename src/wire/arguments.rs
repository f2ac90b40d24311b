//! A call's arguments, from the fragments in which a server streams them.
//!
//! Most servers send what is new. Some send all so far, some repeat the whole at the end, and some open with a
//! `{}` that stands for nothing. `{"a":` followed by `{"a":` may be either of the first two, so from such a
//! fragment on nothing is released until the call ends, and the reading that gives JSON wins.

use crate::json::Json;

const NOTHING: &str = "{}";

#[derive(Default)]
pub(super) struct Arguments {
    /// The start of every reading.
    certain: String,
    doubtful: Vec<String>,
}

impl Arguments {
    /// Takes a fragment, and says whether it can go to the client as it is.
    pub fn push(&mut self, fragment: &str) -> bool {
        if fragment.is_empty() || self.is_repeated_by(fragment) {
            return false;
        }
        let may_start_anew = match self.certain.trim() {
            "" => fragment.trim() == NOTHING,
            _ => fragment.starts_with(&self.certain),
        };
        if may_start_anew || !self.doubtful.is_empty() {
            self.doubtful.push(fragment.to_owned());
            return false;
        }
        self.push_text(fragment);
        true
    }

    /// Takes a fragment of an input that is no JSON, and so has one reading.
    pub fn push_text(&mut self, fragment: &str) {
        self.certain.push_str(fragment);
    }

    /// All that has been released.
    pub fn certain(&self) -> &str {
        &self.certain
    }

    pub fn is_empty(&self) -> bool {
        self.certain.is_empty() && self.doubtful.is_empty()
    }

    /// The arguments, compact, if they are a whole object by now.
    pub fn whole(&self) -> Option<Json> {
        let last = self.doubtful.last().unwrap_or(&self.certain);
        last.trim_end().ends_with('}').then(|| object_in(&self.reading())).flatten()
    }

    /// Decides on a reading, and releases the rest of it.
    pub fn settle(&mut self) -> String {
        if self.doubtful.is_empty() {
            return String::new();
        }
        let reading = self.reading();
        let rest = reading.strip_prefix(&self.certain).unwrap_or_default().to_owned();
        *self = Self { certain: reading, doubtful: Vec::new() };
        rest
    }

    fn is_repeated_by(&self, fragment: &str) -> bool {
        object_in(fragment).is_some_and(|again| self.whole().is_some_and(|whole| whole == again || is_nothing(&again)))
    }

    fn reading(&self) -> String {
        let placeholders = usize::from(self.certain.trim().is_empty() && self.doubtful.len() > 1);
        let joined = |fragments: &[String]| self.certain.clone() + &fragments.concat();
        let grown = |fragments: &[String]| {
            let grow = |all: String, next: &String| if next.starts_with(&all) { next.clone() } else { all + next };
            fragments.iter().fold(self.certain.clone(), grow)
        };
        let meant = &self.doubtful[placeholders..];
        let last = meant.last().filter(|last| last.starts_with(&self.certain)).cloned();
        let mut readings = [joined(meant), grown(meant)].into_iter().chain(last);
        readings.find(|reading| object_in(reading).is_some()).unwrap_or_else(|| joined(meant))
    }
}

/// The JSON object that `text` is, compact.
pub(super) fn object_in(text: &str) -> Option<Json> {
    let text = text.trim();
    (text.starts_with('{') && text.ends_with('}')).then(|| Json::parse(text).ok()).flatten().map(|json| json.compact())
}

pub(super) fn is_nothing(arguments: &Json) -> bool {
    arguments.as_str() == NOTHING
}

/// `arguments` as they were written, for a format that takes only an object.
pub(super) fn as_object(arguments: &str) -> Option<Json> {
    Json::parse(if arguments.trim().is_empty() { NOTHING } else { arguments }).ok().filter(Json::is_object)
}
