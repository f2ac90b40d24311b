//! Pieces as one Chat stream: one id, one role, calls numbered from zero, one finish, one `[DONE]`.

use super::answer;
use super::reasoning::{SIGNATURES, is_blank};
use crate::json::{Json, Object, object};
use crate::wire::stream::Numbering;
use crate::wire::{Block, END_OF_STREAM, Encoder, End, Ending, Kind, Piece, Sink, Step};

#[derive(Default)]
pub(super) struct ChatEncoder {
    /// The first chunk with an id, without its choices.
    head: Option<Object>,
    /// Deltas that wait for a head, because no chunk has gone out yet.
    waiting: Vec<Object>,
    has_role: bool,
    calls: Numbering,
}

impl Encoder for ChatEncoder {
    fn piece(&mut self, piece: Piece, sink: &mut Sink) {
        let block = piece.block();
        let mut chunk = piece.event;
        if piece.step == Step::Error {
            return sink.send(&chunk);
        }
        if let Some(choice) = chunk.objects("choices").pop() {
            let mut delta = choice.open("delta");
            if let Step::Text(_, text) = &piece.step {
                answer::set_text(&mut delta, text);
            } else if let (Some(call), Some(block)) = (delta.objects("tool_calls").pop(), block) {
                delta.set("tool_calls", [call.with("index", self.calls.of(block))]);
            }
            chunk.set("choices", [choice.with("delta", self.with_one_role(delta))]);
        }
        self.send(chunk, sink);
    }

    fn block(&mut self, block: &Block, _: &mut Sink) {
        let delta = match &block.kind {
            Kind::Text(text) => object! {"content": text},
            Kind::Reasoning => {
                // Signatures go out with the chunks that brought them.
                let mut shown = block.raw.clone();
                shown.rewrite(|key, value| (!SIGNATURES.contains(&key) && !is_blank(value)).then(|| value.clone()));
                shown
            }
            Kind::Call(_) | Kind::Custom | Kind::Other => {
                object! {"tool_calls": [block.raw.clone().with("index", self.calls.fresh())]}
            }
        };
        self.waiting.extend(Some(delta).filter(|delta| !delta.is_empty()));
    }

    fn next_attempt(&mut self) {
        self.calls.next_attempt();
    }

    fn finish(&mut self, ending: &Ending, sink: &mut Sink) {
        let head =
            self.head.clone().or_else(|| ending.last.envelope.first().cloned()).unwrap_or_default().without("usage");
        for delta in std::mem::take(&mut self.waiting) {
            let choice = object! {"index": 0usize, "delta": self.with_one_role(delta), "finish_reason": Json::NULL};
            self.send(head.clone().with("choices", [choice]), sink);
        }
        for chunk in &ending.last.envelope {
            let mut chunk = answer::end(chunk.clone(), ending);
            if let Some(choice) = chunk.objects("choices").pop().filter(|choice| choice.open("delta").has("role")) {
                let delta = self.with_one_role(choice.open("delta"));
                chunk.set("choices", [choice.with("delta", delta)]);
            }
            self.send(chunk, sink);
        }
        if ending.last.end == End::Announced {
            sink.raw("", END_OF_STREAM);
        }
    }

    fn closes_blocks(&self) -> bool {
        false
    }

    fn fail(&mut self, error: Object, sink: &mut Sink) {
        sink.send(&error);
    }
}

impl ChatEncoder {
    /// SDKs join repeated roles into "assistantassistant".
    fn with_one_role(&mut self, delta: Object) -> Object {
        match std::mem::replace(&mut self.has_role, true) {
            true if delta.has("role") => delta.without("role"),
            true => delta,
            false => delta.with("role", "assistant"),
        }
    }

    fn send(&mut self, mut chunk: Object, sink: &mut Sink) {
        // Azure opens with a chunk whose id is empty.
        if !chunk.text("id").is_empty() {
            let head = self.head.get_or_insert_with(|| chunk.clone().with("choices", Json::literal("[]")));
            for key in ["id", "created"] {
                if let Some(value) = head.get(key) {
                    chunk.set(key, value);
                }
            }
        }
        sink.send(&chunk);
    }
}
