//! Events as pieces. Text and reasoning have no event that opens them, and the usage follows the stop.

use super::answer::is_final;
use super::content::{CALL, REASONING, RESULT, block};
use crate::json::{Json, Object, object};
use crate::wire::arguments::{Arguments, as_object};
use crate::wire::{Answer, Block, Decoder, End, Kind, Piece, Step};

pub(super) const START: &str = "contentBlockStart";
pub(super) const DELTA: &str = "contentBlockDelta";
pub(super) const STOP: &str = "contentBlockStop";
pub(super) const INDEX: &str = "contentBlockIndex";

#[derive(Default)]
struct Partial {
    index: Option<u64>,
    /// What its opening held, if it had one.
    start: Object,
    text: String,
    /// The members of the reasoning's deltas besides their text; `None` for a block of another kind.
    reasoning: Option<Object>,
    input: Arguments,
    /// Of a built-in tool's result.
    content: Vec<Json>,
    /// The members of an image's deltas.
    image: Object,
    is_closed: bool,
}

#[derive(Default)]
pub(super) struct EventDecoder {
    blocks: Vec<Partial>,
    usage: Object,
    envelope: Vec<Object>,
    is_stopped: bool,
    is_final: bool,
}

impl Decoder for EventDecoder {
    fn event(&mut self, event: Object) -> Vec<Piece> {
        let Some((kind, payload)) = event.members().next().map(|(kind, payload)| (kind, payload.open())) else {
            return Vec::new();
        };
        let index = payload.count(INDEX);
        let known = self.blocks.iter().rposition(|block| block.index == index && !block.is_closed);
        let step = match &*kind {
            "messageStart" => Step::Start,
            START => {
                let (at, start) = (self.blocks.len(), payload.open("start"));
                self.blocks.push(Partial { index, start: start.clone(), ..Partial::default() });
                match block(start.clone()).kind {
                    Kind::Call(call) => Step::Call(at, call.name),
                    _ if start.is_empty() => Step::Quiet(at),
                    _ => Step::Progress(at),
                }
            }
            DELTA => {
                let at = known.unwrap_or_else(|| self.open(index));
                let Some(step) = self.blocks[at].add(at, &payload.open("delta")) else { return Vec::new() };
                step
            }
            STOP => {
                let at = known.unwrap_or_else(|| self.open(index));
                self.blocks[at].is_closed = true;
                let close = Piece { step: Step::Close(at), event };
                return self.blocks[at].settle(at).into_iter().chain([close]).collect();
            }
            "messageStop" | "metadata" => {
                self.is_stopped |= kind == "messageStop";
                self.is_final |= is_final(&payload);
                if payload.has("usage") {
                    self.usage = payload.open("usage");
                }
                self.envelope.push(event);
                return Vec::new();
            }
            "ping" => return Vec::new(),
            _ => Step::Aside,
        };
        vec![Piece { step, event }]
    }

    fn flush(&mut self) -> Vec<Piece> {
        self.blocks.iter_mut().enumerate().filter_map(|(at, block)| block.settle(at)).collect()
    }

    fn finish(&mut self) -> Answer {
        let Self { blocks, usage, envelope, is_stopped, is_final } = std::mem::take(self);
        let blocks = blocks.into_iter().map(Partial::into_block).collect();
        let end = if is_stopped { End::Announced } else { End::Cut };
        Answer { blocks, end, usage, envelope, is_final, ..Answer::default() }
    }
}

impl EventDecoder {
    fn open(&mut self, index: Option<u64>) -> usize {
        self.blocks.push(Partial { index, ..Partial::default() });
        self.blocks.len() - 1
    }
}

impl Partial {
    /// `None` for input that has to wait, or that only repeats.
    fn add(&mut self, at: usize, delta: &Object) -> Option<Step> {
        if delta.has(CALL) {
            let fragment = delta.open(CALL).text("input");
            return (self.input.push(&fragment) || fragment.is_empty()).then_some(Step::Progress(at));
        }
        if delta.has(REASONING) {
            let mut more = delta.open(REASONING);
            let text = more.remove("text").map(|text| text.text()).unwrap_or_default();
            self.text.push_str(&text);
            let all = self.reasoning.get_or_insert_default();
            for (key, value) in more.members() {
                all.set(&key, all.get(&key).map_or_else(|| value.clone(), |start| start.extended(&value.text())));
            }
            return Some(if text.is_empty() { Step::Quiet(at) } else { Step::Progress(at) });
        }
        let text = delta.text("text");
        self.text.push_str(&text);
        self.content.extend(delta.items(RESULT));
        delta.open("image").members().for_each(|(key, value)| self.image.set(&key, value));
        Some(match (text.is_empty(), self.start.is_empty()) {
            (false, _) => Step::Text(at, text.into()),
            (true, true) => Step::Quiet(at),
            (true, false) => Step::Progress(at),
        })
    }

    /// The rest of the input, if it was in doubt.
    fn settle(&mut self, at: usize) -> Option<Piece> {
        let rest = Some(self.input.settle()).filter(|rest| !rest.is_empty())?;
        let event = object! {DELTA: object! {INDEX: at, "delta": object! {CALL: object! {"input": rest}}}};
        Some(Piece { step: Step::Progress(at), event })
    }

    fn into_block(mut self) -> Block {
        self.input.settle();
        let input = self.input.certain();
        let raw = if self.start.has(CALL) {
            object! {CALL: self.start.open(CALL).with("input", as_object(input).unwrap_or(Json::literal("{}")))}
        } else if self.start.has(RESULT) {
            object! {RESULT: self.start.open(RESULT).with("content", self.content)}
        } else if self.start.has("image") {
            let add = |image: Object, (key, value): (bytestring::ByteString, &Json)| image.with(&key, value);
            object! {"image": self.image.members().fold(self.start.open("image"), add)}
        } else {
            match self.reasoning {
                Some(redacted) if redacted.has("redactedContent") => object! {REASONING: redacted},
                Some(seal) => object! {REASONING: object! {"reasoningText": seal.with("text", self.text)}},
                None => object! {"text": self.text},
            }
        };
        let mut whole = block(raw);
        if let Kind::Call(call) = &mut whole.kind
            && !input.trim().is_empty()
        {
            input.clone_into(&mut call.arguments);
        }
        whole
    }
}
