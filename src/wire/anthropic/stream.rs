//! Message events as pieces, and pieces as one message.

use std::collections::BTreeMap;

use super::answer::with_stop_reason;
use super::content::block;
use super::hosts::is_stopped_by_guardrail;
use super::{Anthropic, thread};
use crate::json::{Json, Object, object};
use crate::wire::arguments::Arguments;
use crate::wire::format::Streams;
use crate::wire::stream::Numbering;
use crate::wire::{Answer, Block, Decoder, Encoder, End, Ending, Kind, Piece, Sink, Step};

impl Streams for Anthropic {
    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<MessageDecoder>::default()
    }

    fn encoder(&self, request: &Object) -> Box<dyn Encoder> {
        Box::new(MessageEncoder { is_in_thread: request.has("thread"), ..MessageEncoder::default() })
    }
}

struct Partial {
    index: Option<u64>,
    raw: Object,
    /// What the deltas have added to each member.
    strings: BTreeMap<String, String>,
    citations: Vec<Json>,
    input: Arguments,
    is_closed: bool,
}

#[derive(Default)]
struct MessageDecoder {
    blocks: Vec<Partial>,
    usage: Object,
    envelope: Vec<Object>,
    complete: bool,
    is_final: bool,
    id: Option<String>,
}

impl Decoder for MessageDecoder {
    fn event(&mut self, event: Object) -> Vec<Piece> {
        self.is_final |= is_stopped_by_guardrail(&event);
        let index = event.count("index");
        let known = self.blocks.iter().rposition(|block| index.is_none() || block.index == index);
        let step = match (&*event.text("type"), known) {
            ("message_start", _) => {
                self.usage = event.open("message").open("usage");
                self.id = Some(event.open("message").text("id").into());
                Step::Start
            }
            ("content_block_start", _) => return self.open(event),
            ("content_block_delta", Some(at)) => match self.blocks[at].add(at, &event.open("delta")) {
                Some(step) => step,
                None => return Vec::new(),
            },
            ("content_block_stop", Some(at)) => {
                self.blocks[at].is_closed = true;
                return self.blocks[at]
                    .settle(at)
                    .into_iter()
                    .chain([Piece { step: Step::Close(at), event }])
                    .collect();
            }
            (kind @ ("message_delta" | "message_stop"), _) => {
                self.complete |= kind == "message_stop" || event.open("delta").has("stop_reason");
                event
                    .open("usage")
                    .members()
                    .filter(|(_, value)| !value.is_null())
                    .for_each(|(key, value)| self.usage.set(&key, value));
                self.envelope.push(event);
                return Vec::new();
            }
            ("error", _) => Step::Error,
            ("ping", _) => return Vec::new(),
            _ => Step::Aside,
        };
        vec![Piece { step, event }]
    }

    fn flush(&mut self) -> Vec<Piece> {
        self.blocks.iter_mut().enumerate().filter_map(|(at, block)| block.settle(at)).collect()
    }

    fn finish(&mut self) -> Answer {
        let is_cut = !self.complete && self.blocks.iter().any(|block| !block.is_closed);
        let blocks: Vec<Block> = std::mem::take(&mut self.blocks).into_iter().map(Partial::into_block).collect();
        let end = if is_cut { End::Cut } else { End::of(self.complete, &blocks) };
        let (usage, envelope) = (std::mem::take(&mut self.usage), std::mem::take(&mut self.envelope));
        Answer {
            blocks,
            end,
            usage,
            envelope,
            continuation: self.id.take(),
            is_final: self.is_final,
            ..Answer::default()
        }
    }
}

impl MessageDecoder {
    fn open(&mut self, event: Object) -> Vec<Piece> {
        let (at, raw) = (self.blocks.len(), event.open("content_block"));
        self.blocks.push(Partial {
            index: event.count("index"),
            raw: raw.clone(),
            strings: BTreeMap::new(),
            citations: Vec::new(),
            input: Arguments::default(),
            is_closed: false,
        });
        let step = match block(raw.clone()).kind {
            Kind::Call(call) => Step::Call(at, call.name),
            Kind::Custom | Kind::Other => Step::Progress(at),
            // Text that comes with the opening must pass the marker filter like any other.
            Kind::Text(text) if !text.is_empty() => {
                let delta =
                    object! {"type": "content_block_delta", "index": at, "delta": object! {"type": "text_delta"}};
                let opening = Piece { step: Step::Quiet(at), event: event.with("content_block", raw.with("text", "")) };
                return vec![opening, Piece { step: Step::Text(at, text), event: delta }];
            }
            Kind::Text(_) | Kind::Reasoning => Step::Quiet(at),
        };
        vec![Piece { step, event }]
    }
}

impl Partial {
    /// `None` for input that has to wait, or that only repeats.
    fn add(&mut self, at: usize, delta: &Object) -> Option<Step> {
        if delta.has("partial_json") {
            let fragment = delta.text("partial_json");
            return (self.input.push(&fragment) || fragment.is_empty()).then_some(Step::Progress(at));
        }
        for (key, value) in delta.members().filter(|(key, value)| key != "type" && value.is_string()) {
            self.strings.entry(key.into()).or_default().push_str(&value.text());
        }
        self.citations.extend(delta.get("citation").cloned());
        Some(match &*delta.text("type") {
            "text_delta" => Step::Text(at, delta.text("text").into()),
            "signature_delta" | "citations_delta" => Step::Quiet(at),
            _ => Step::Progress(at),
        })
    }

    /// The rest of the input, if it was in doubt.
    fn settle(&mut self, at: usize) -> Option<Piece> {
        let rest = Some(self.input.settle()).filter(|rest| !rest.is_empty())?;
        let delta = object! {"type": "input_json_delta", "partial_json": rest};
        Some(Piece {
            step: Step::Progress(at),
            event: object! {"type": "content_block_delta", "index": at, "delta": delta},
        })
    }

    fn into_block(mut self) -> Block {
        self.input.settle();
        let input = Some(self.input.certain().to_owned()).filter(|input| !input.trim().is_empty());
        for (key, added) in &self.strings {
            self.raw.set(key, self.raw.get(key).map_or_else(|| added.into(), |start| start.extended(added)));
        }
        if !self.citations.is_empty() {
            self.raw.set("citations", self.citations);
        }
        if let Some(parsed) = input.as_deref().and_then(|input| Json::parse(input).ok()) {
            self.raw.set("input", parsed);
        }
        let mut whole = block(self.raw);
        if let (Kind::Call(call), Some(input)) = (&mut whole.kind, input) {
            call.arguments = input;
        }
        whole
    }
}

#[derive(Default)]
struct MessageEncoder {
    numbering: Numbering,
    started: bool,
    is_in_thread: bool,
    /// The provider's id for the attempt that the client saw begin.
    id: Option<String>,
}

impl Encoder for MessageEncoder {
    fn piece(&mut self, piece: Piece, sink: &mut Sink) {
        self.started = true;
        let block = piece.block();
        let mut event = piece.event;
        if piece.step == Step::Start && self.is_in_thread {
            self.id = Some(event.open("message").text("id").into());
            event.set("message", thread::marked(event.open("message")));
        }
        if let Some(block) = block {
            event.set("index", self.numbering.of(block));
        }
        if let Step::Text(_, text) = &piece.step {
            event.set("delta", event.open("delta").with("text", text));
        }
        sink.send_named(&event);
    }

    fn block(&mut self, block: &Block, sink: &mut Sink) {
        let raw = block.raw.clone();
        let (opening, deltas) = match &block.kind {
            Kind::Text(text) => (raw.with("text", ""), vec![object! {"type": "text_delta", "text": text}]),
            Kind::Call(call) => (
                raw.with("input", object! {}),
                vec![object! {"type": "input_json_delta", "partial_json": &call.arguments}],
            ),
            Kind::Reasoning if raw.is("type", "thinking") => {
                let thinking = object! {"type": "thinking_delta", "thinking": raw.text("thinking")};
                let signature = object! {"type": "signature_delta", "signature": raw.text("signature")};
                (raw.with("thinking", "").with("signature", ""), vec![thinking, signature])
            }
            Kind::Reasoning | Kind::Custom | Kind::Other => (raw, Vec::new()),
        };
        let index = self.numbering.fresh();
        sink.send_named(&object! {"type": "content_block_start", "index": index, "content_block": opening});
        for delta in deltas {
            sink.send_named(&object! {"type": "content_block_delta", "index": index, "delta": delta});
        }
        sink.send_named(&object! {"type": "content_block_stop", "index": index});
    }

    fn next_attempt(&mut self) {
        self.numbering.next_attempt();
    }

    fn finish(&mut self, ending: &Ending, sink: &mut Sink) {
        for mut event in ending.last.envelope.iter().cloned() {
            if event.is("type", "message_delta") {
                event.set("delta", with_stop_reason(event.open("delta"), ending));
                // Input given here overrides that of `message_start`, which may be an earlier attempt's.
                if let Some(usage) = &ending.usage {
                    event.set("usage", usage);
                }
            }
            sink.send_named(&event);
        }
    }

    fn keep_alive(&mut self, sink: &mut Sink) {
        if self.started { sink.send_named(&object! {"type": "ping"}) } else { sink.keep_alive() }
    }

    fn fail(&mut self, error: Object, sink: &mut Sink) {
        sink.send_named(&error.with("type", "error"));
    }

    fn continuation(&self) -> Option<String> {
        self.id.clone()
    }
}
