//! The keys under which an answer's entry is kept, made from what the client will send back.
//!
//! An id that the provider issued is best, since clients prune results and put clocks in prompts.
//! Without one, the key is a hash of the whole conversation. Every key includes the tenant.

use std::ops::Range;

use blake3::{Hash, Hasher};
use serde_json::Value;

use crate::conversation::{Message, Role};

/// One answer in a history, which may span several items.
pub(crate) struct Anchor {
    pub items: Range<usize>,
    pub fingerprint: String,
    /// The best first.
    pub keys: Vec<Hash>,
    /// How many of them an entry is kept under. The rest serve where the client has made the id up.
    pub recorded: usize,
}

/// Walks along a conversation.
#[derive(Clone)]
pub(crate) struct Trail {
    owner: Hash,
    everything: Hasher,
    /// Only what the user wrote, and the number of answers between.
    requests: Hasher,
}

fn feed(hasher: &mut Hasher, part: impl AsRef<[u8]>) {
    let part = part.as_ref();
    hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
}

/// Whether `id` is too long and mixed to be a counter, as `call_0` is.
fn is_unique(id: &str) -> bool {
    const RUN: usize = 12;
    let is_mixed = |run: &str| run.trim_matches('0').len() >= RUN / 2 && run.bytes().any(|byte| byte.is_ascii_digit());
    id.split(['_', '-', '.', ':']).any(|run| run.len() >= RUN && is_mixed(run))
}

impl Trail {
    /// `owner` stands for the tenant and the format.
    pub fn new(owner: Hash, system: &str) -> Self {
        let mut everything = Hasher::new();
        feed(&mut everything, system);
        Self { owner, everything, requests: Hasher::new() }
    }

    pub fn key(&self, kind: &str, value: impl AsRef<[u8]>) -> Hash {
        let mut hasher = Hasher::new_keyed(self.owner.as_bytes());
        feed(&mut hasher, kind);
        hasher.update(value.as_ref()).finalize()
    }

    /// Stands for all that has been passed.
    pub fn digest(&self) -> Hash {
        self.everything.finalize()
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
        }
        anchors
    }

    fn other(&mut self, message: &Message) {
        self.everything.update(&[message.role as u8]);
        feed(&mut self.everything, &*message.text);
        message.attachments.iter().for_each(|attachment| feed(&mut self.everything, attachment.as_str()));
        if message.role == Role::User {
            feed(&mut self.requests, &*message.text);
        }
    }

    fn answer(&mut self, answer: &[Message], items: Range<usize>) -> Anchor {
        let fingerprint = fingerprint(answer);
        feed(&mut self.everything, &fingerprint);
        feed(&mut self.requests, "");
        let call = answer.iter().flat_map(|message| &message.calls).next();
        let last_id = answer.iter().flat_map(|message| &message.ids).last().filter(|id| is_unique(id));
        // Some servers number their calls as `functions.NAME:0`.
        let call_id = call.filter(|call| is_unique(&call.id) && !call.id.contains(&call.name)).map(|call| &call.id);
        let mut keys: Vec<Hash> = call_id.map(|id| self.key("call", id)).into_iter().collect();
        keys.extend(last_id.map(|id| self.key("id", &**id)));
        let by_id = keys.len();
        keys.push(self.key("conversation", self.digest().as_bytes()));
        if let Some(call) = call.filter(|_| call_id.is_none()) {
            keys.push(self.key("requests", format!("{} {fingerprint} {}", self.requests.finalize(), call.id)));
        }
        Anchor { items, fingerprint, recorded: if call_id.is_some() { by_id } else { keys.len() }, keys }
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
    hasher.finalize().to_hex()[..32].to_owned()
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
