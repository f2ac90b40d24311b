//! The part of a conversation that the router reads. Its size is bounded, whatever the conversation's.

use std::sync::LazyLock;

use regex::Regex;

use crate::catalog::Catalog;
use crate::conversation::{self, Message, Role};
use crate::text::ends;

const MESSAGE_BYTES: usize = 4000;
const EARLIER_MESSAGES: usize = 4;

/// Coding agents put notes of their own into the user's turn.
static REMINDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)<system-reminder>.*?</system-reminder>").expect("a valid pattern"));

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    /// What the user said last.
    pub request: String,
    /// What either side said before that, newest first.
    pub earlier: Vec<String>,
    /// In the middle of a tool loop: the model's latest words and the latest result.
    pub progress: Option<String>,
    /// The tools called so far, newest first, each once.
    pub called: Vec<usize>,
}

impl Query {
    pub fn new(messages: &[Message], catalog: &Catalog) -> Self {
        let asked = messages.iter().rposition(|message| message.role == Role::User && readable(message).is_some());
        let (before, since) = messages.split_at(asked.unwrap_or(0));
        let spoken = before.iter().rev().filter(|message| matches!(message.role, Role::User | Role::Assistant));
        let latest = |role| since.iter().rfind(|message| message.role == role).and_then(readable);
        let mut seen = vec![false; catalog.len()];
        let called = conversation::called(messages).rev().filter_map(|name| catalog.position(name));
        Self {
            request: asked.and_then(|at| readable(&messages[at])).unwrap_or_default(),
            earlier: spoken.filter_map(readable).take(EARLIER_MESSAGES).collect(),
            progress: [latest(Role::Assistant), latest(Role::Tool)]
                .into_iter()
                .flatten()
                .reduce(|said, result| format!("{said}\n{result}")),
            called: called.filter(|at| !std::mem::replace(&mut seen[*at], true)).collect(),
        }
    }

    pub fn of(request: &str) -> Self {
        Self { request: ends(request, MESSAGE_BYTES), ..Self::default() }
    }
}

fn readable(message: &Message) -> Option<String> {
    let text = ends(REMINDER.replace_all(&message.text, "").trim(), MESSAGE_BYTES);
    text.contains(char::is_alphanumeric).then_some(text)
}
