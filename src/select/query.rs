//! The part of a conversation that the router reads.

use bytestring::ByteString;

use super::envelope::{Envelopes, Opened, without_notes};
use crate::catalog::Catalog;
use crate::conversation::{self, Message, Role};
use crate::text::ends;

const MESSAGE_BYTES: usize = 4000;
const EARLIER_MESSAGES: usize = 4;
/// So many of the user's messages are compared, to find what repeats.
const COMPARED_MESSAGES: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    /// What the user said last, without its envelope.
    pub request: String,
    /// What was pasted or attached to that.
    pub attached: String,
    /// What either side said before that, newest first.
    pub earlier: Vec<String>,
    /// In the middle of a tool loop: the model's latest words and the latest result.
    pub progress: Option<String>,
    /// The tools called so far, newest first, each once.
    pub called: Vec<usize>,
    /// The system prompt, in its parts.
    pub instructions: Vec<ByteString>,
    /// The caller wants what matches, and not all that a task will need: standing tools are ranked like any
    /// other, and no companions are added.
    pub only_matches: bool,
}

impl Query {
    pub fn new(messages: &[Message], catalog: &Catalog) -> Self {
        let from = |role| messages.iter().enumerate().filter(move |(_, message)| message.role == role);
        let envelopes = Envelopes::new(from(Role::User).rev().take(COMPARED_MESSAGES).map(|(_, user)| user.text()));
        let opened = |message: &Message| envelopes.open(message.text()).filter(|opened| has_words(&opened.words));
        let as_it_is = |(at, message): (usize, &Message)| {
            Some((at, Opened { words: readable(&without_notes(message.text()))?, ..Opened::default() }))
        };
        let (asked, request) = from(Role::User)
            .rev()
            .find_map(|(at, message)| Some((at, opened(message)?)))
            .or_else(|| from(Role::User).rev().find_map(as_it_is))
            .unwrap_or_default();

        let (before, since) = messages.split_at(asked);
        let said = |message: &Message| match message.role {
            Role::User => readable(&opened(message)?.words),
            Role::Assistant => readable(message.text()),
            Role::System | Role::Tool => None,
        };
        let latest = |role| readable(&without_notes(since.iter().rfind(|message| message.role == role)?.text()));
        let mut seen = vec![false; catalog.len()];
        let called = conversation::called(messages).rev().filter_map(|name| catalog.position(name));
        Self {
            request: ends(&request.words, MESSAGE_BYTES),
            attached: ends(&request.attached, MESSAGE_BYTES),
            earlier: before.iter().rev().filter_map(said).take(EARLIER_MESSAGES).collect(),
            progress: [latest(Role::Assistant), latest(Role::Tool)]
                .into_iter()
                .flatten()
                .reduce(|said, result| format!("{said}\n{result}")),
            called: called.filter(|at| !std::mem::replace(&mut seen[*at], true)).collect(),
            instructions: from(Role::System).map(|(_, message)| message.text.clone()).collect(),
            only_matches: false,
        }
    }

    /// For the tools that match one text.
    pub fn of(request: &str) -> Self {
        Self { request: ends(request, MESSAGE_BYTES), only_matches: true, ..Self::default() }
    }

    /// Adds a system prompt that the format keeps apart from the messages.
    #[cfg(feature = "turn")]
    pub fn with_system(mut self, prompt: &ByteString) -> Self {
        self.instructions.push(prompt.clone());
        self
    }
}

fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}

fn readable(text: &str) -> Option<String> {
    Some(ends(text.trim(), MESSAGE_BYTES)).filter(|text| has_words(text))
}
