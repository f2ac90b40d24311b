//! Pieces as one message: blocks numbered from zero, each of them closed, one stop and one usage.

use std::collections::BTreeSet;

use super::answer::ended;
use super::content::{CALL, REASONING, RESULT};
use super::decode::{DELTA, INDEX, START, STOP};
use crate::json::{Json, Object, object};
use crate::wire::stream::Numbering;
use crate::wire::{Block, Encoder, Ending, Piece, Sink, Step};

#[derive(Default)]
pub(super) struct EventEncoder {
    numbering: Numbering,
    /// The blocks that the client has seen begin and not end. Some clients keep a block only once it ends.
    open: BTreeSet<usize>,
    /// Those blocks belong to an attempt that is over.
    is_new_attempt: bool,
}

impl Encoder for EventEncoder {
    fn piece(&mut self, piece: Piece, sink: &mut Sink) {
        if std::mem::take(&mut self.is_new_attempt) {
            self.close_all(sink);
        }
        let index = piece.block().map(|block| self.numbering.of(block));
        let mut event = piece.event;
        if let Some(index) = index {
            event.rewrite(|_, payload| {
                let mut payload = payload.open().with(INDEX, index);
                if let Step::Text(_, text) = &piece.step {
                    payload.set("delta", payload.open("delta").with("text", text));
                }
                Some(payload.into())
            });
            if matches!(piece.step, Step::Close(_)) {
                self.open.remove(&index);
            } else {
                self.open.insert(index);
            }
        }
        sink.send(&event);
    }

    fn block(&mut self, block: &Block, sink: &mut Sink) {
        self.close_all(sink);
        let (start, deltas) = events_of(block);
        let index = self.numbering.fresh();
        if let Some(start) = start {
            sink.send(&object! {START: object! {INDEX: index, "start": start}});
        }
        for delta in deltas {
            sink.send(&object! {DELTA: object! {INDEX: index, "delta": delta}});
        }
        sink.send(&object! {STOP: object! {INDEX: index}});
    }

    fn next_attempt(&mut self) {
        self.numbering.next_attempt();
        self.is_new_attempt = true;
    }

    fn finish(&mut self, ending: &Ending, sink: &mut Sink) {
        self.close_all(sink);
        for mut event in ending.last.envelope.iter().cloned() {
            event.rewrite(|_, payload| Some(ended(payload.open(), ending).into()));
            sink.send(&event);
        }
    }

    fn fail(&mut self, error: Object, sink: &mut Sink) {
        sink.raw("error", Json::from(error).as_str());
    }
}

impl EventEncoder {
    fn close_all(&mut self, sink: &mut Sink) {
        for index in std::mem::take(&mut self.open) {
            sink.send(&object! {STOP: object! {INDEX: index}});
        }
    }
}

/// What opens a block, if anything does, and its deltas.
fn events_of(block: &Block) -> (Option<Object>, Vec<Object>) {
    let raw = &block.raw;
    let split = |kind: &str, key: &str| {
        let mut start = raw.open(kind);
        let rest = start.remove(key).unwrap_or(Json::NULL);
        (Some(object! {kind: start}), rest)
    };
    if raw.has(CALL) {
        let (start, input) = split(CALL, "input");
        let input = block.call().map_or(input.as_str(), |call| &call.arguments);
        (start, vec![object! {CALL: object! {"input": input}}])
    } else if raw.has(RESULT) {
        let (start, content) = split(RESULT, "content");
        (start, vec![object! {RESULT: content}])
    } else if raw.has("image") {
        let (start, source) = split("image", "source");
        (start, vec![object! {"image": object! {"source": source}}])
    } else if raw.has(REASONING) {
        let (reasoning, mut deltas) = (raw.open(REASONING), Vec::new());
        let written = reasoning.open("reasoningText");
        for (holder, key) in [(&written, "text"), (&written, "signature"), (&reasoning, "redactedContent")] {
            deltas.extend(holder.get(key).map(|value| object! {REASONING: object! {key: value}}));
        }
        (None, deltas)
    } else {
        (None, vec![raw.clone()])
    }
}
