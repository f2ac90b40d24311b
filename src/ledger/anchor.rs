//! The keys under which an answer's entry is kept, made from what the client will send back.
//!
//! An id that the provider issued is best, since clients prune results and put clocks in prompts.
//! Without one, the key is a hash of the whole conversation. Every key includes the tenant.

use std::ops::Range;

use blake3::{Hash, Hasher};
use serde_json::Value;

use super::entry::Origin;
use crate::conversation::{Message, Role};
use crate::json::{Json, Object};
use crate::wire::View;

/// What a key is made from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Basis {
    /// An id that looks unique. A server may repeat it all the same.
    Id,
    /// The conversation through the answer.
    Conversation,
    /// That and its [`Origin`], for an answer whose other keys are taken.
    Origin,
}

/// One answer in a history, which may span several items.
pub(super) struct Anchor {
    pub items: Range<usize>,
    pub fingerprint: String,
    pub origin: Origin,
    /// The provider holds the answer, and the client only refers to it.
    pub by_reference: bool,
    /// The best first.
    pub keys: Vec<(Basis, Hash)>,
}

/// Walks along a conversation.
#[derive(Clone)]
pub(super) struct Trail {
    owner: Hash,
    scope: String,
    /// Texts, calls and the user's attachments.
    conversation: Hasher,
    /// All else that the model reads.
    details: Hasher,
    /// Only what the user wrote.
    words: Hasher,
}

fn feed(hasher: &mut Hasher, part: impl AsRef<[u8]>) {
    let part = part.as_ref();
    hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
}

fn feed_object(hasher: &mut Hasher, object: &Object) {
    hasher.update(&(object.pieces().map(str::len).sum::<usize>() as u64).to_le_bytes());
    object.pieces().fold(hasher, |hasher, piece| hasher.update(piece.as_bytes()));
}

fn short(hasher: &Hasher) -> String {
    hasher.finalize().to_hex()[..32].to_owned()
}

/// Whether `id` is too long and mixed to be a counter, as `call_0` is.
fn is_unique(id: &str) -> bool {
    const RUN: usize = 12;
    let is_mixed = |run: &str| run.trim_matches('0').len() >= RUN / 2 && run.bytes().any(|byte| byte.is_ascii_digit());
    id.split(['_', '-', '.', ':']).any(|run| run.len() >= RUN && is_mixed(run))
}

impl Trail {
    /// `owner` stands for the tenant and the format, and `scope` for what the model is given besides the history.
    pub fn new(owner: Hash, scope: &str, view: &View) -> Self {
        let (mut conversation, mut details) = (Hasher::new(), Hasher::new());
        feed(&mut conversation, format!("{}{}", view.previous.as_deref().unwrap_or_default(), view.system));
        feed(&mut details, view.template.as_ref().map_or("", Json::as_str));
        Self {
            owner,
            scope: short(Hasher::new().update(scope.as_bytes())),
            conversation,
            details,
            words: Hasher::new(),
        }
    }

    pub fn key(&self, kind: &str, value: impl AsRef<[u8]>) -> Hash {
        let mut hasher = Hasher::new_keyed(self.owner.as_bytes());
        feed(&mut hasher, kind);
        hasher.update(value.as_ref()).finalize()
    }

    /// Stands for all that has been passed.
    pub fn digest(&self) -> String {
        short(self.details.clone().update(self.conversation.finalize().as_bytes()))
    }

    /// Passes `messages`, and returns the answers among them.
    pub fn pass(&mut self, messages: &[Message]) -> Vec<Anchor> {
        let (mut anchors, mut start) = (Vec::new(), 0);
        for run in messages.chunk_by(|a, b| a.role == Role::Assistant && b.role == Role::Assistant) {
            let items = start..start + run.len();
            start = items.end;
            match run {
                [message] if message.role != Role::Assistant => self.other(message),
                answer => anchors.push(self.answer(answer, items)),
            }
            run.iter().for_each(|message| self.note_details(message));
        }
        anchors
    }

    fn other(&mut self, message: &Message) {
        self.conversation.update(&[message.role as u8]);
        feed(&mut self.conversation, &*message.text);
        message.attachments.iter().for_each(|attachment| feed_object(&mut self.conversation, attachment));
        if message.role == Role::User {
            feed(&mut self.words, &*message.text);
        }
    }

    fn note_details(&mut self, message: &Message) {
        let attachments = message.attachments.iter().filter(|_| message.role == Role::Assistant);
        message.details.iter().chain(attachments).for_each(|detail| feed_object(&mut self.details, detail));
        // A fingerprint skips arguments that are no JSON.
        for call in message.calls.iter().filter(|call| Json::parse(call.arguments.as_str()).is_err()) {
            feed(&mut self.details, &call.arguments);
        }
    }

    fn answer(&mut self, answer: &[Message], items: Range<usize>) -> Anchor {
        let origin = Origin { history: self.digest(), words: short(&self.words), scope: self.scope.clone() };
        let fingerprint = fingerprint(answer);
        feed(&mut self.conversation, &fingerprint);
        let call = answer.iter().flat_map(|message| &message.calls).next();
        let last_id = answer.iter().flat_map(|message| &message.ids).last().filter(|id| is_unique(id));
        // Some servers number their calls as `functions.NAME:0`.
        let call_id = call.filter(|call| is_unique(&call.id) && !call.id.contains(&call.name)).map(|call| &call.id);
        let by_id = call_id.map(|id| self.key("call", id)).into_iter().chain(last_id.map(|id| self.key("id", &**id)));
        let by_hash = [
            (Basis::Conversation, self.key("conversation", self.conversation.finalize().as_bytes())),
            (Basis::Origin, self.key("origin", [&*origin.history, &origin.scope, &fingerprint].concat())),
        ];
        let keys = by_id.map(|key| (Basis::Id, key)).chain(by_hash).collect();
        Anchor { items, fingerprint, origin, by_reference: answer.iter().any(|message| message.by_reference), keys }
    }
}

/// The same however an SDK trims the text, splits it or writes the arguments.
fn fingerprint(answer: &[Message]) -> String {
    let mut hasher = Hasher::new();
    let text: String = answer.iter().flat_map(|message| message.text.split_whitespace()).collect();
    feed(&mut hasher, text);
    for call in answer.iter().flat_map(|message| &message.calls) {
        feed(&mut hasher, &call.name);
        feed_value(&mut hasher, &serde_json::from_str(&call.arguments).unwrap_or_default());
    }
    short(&hasher)
}

fn feed_value(hasher: &mut Hasher, value: &Value) {
    match value {
        Value::Null => {}
        Value::Bool(flag) => feed(hasher, [u8::from(*flag)]),
        Value::Number(number) => feed(hasher, number.as_f64().unwrap_or_default().to_le_bytes()),
        Value::String(text) => feed(hasher, text),
        Value::Array(items) => items.iter().for_each(|item| feed_value(hasher, item)),
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().filter(|(_, value)| !value.is_null()).collect();
            members.sort_by_key(|(key, _)| *key);
            for (key, value) in members {
                feed(hasher, key);
                feed_value(hasher, value);
            }
        }
    }
}
