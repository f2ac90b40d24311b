//! Message events as pieces, and pieces as one message.

use std::collections::BTreeMap;

use super::Anthropic;
use super::answer::with_stop_reason;
use super::content::block;
use crate::json::{Json, Object, object};
use crate::wire::format::Streams;
use crate::wire::stream::Numbering;
use crate::wire::{Answer, Block, Decoder, Encoder, Ending, Kind, Piece, Sink, Step};

impl Streams for Anthropic {
    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<MessageDecoder>::default()
    }

    fn encoder(&self, _: &Object) -> Box<dyn Encoder> {
        Box::<MessageEncoder>::default()
    }
}

struct Partial {
    index: Option<u64>,
    raw: Object,
    /// What the deltas have added to each member.
    strings: BTreeMap<String, String>,
    citations: Vec<Json>,
}

#[derive(Default)]
struct MessageDecoder {
    blocks: Vec<Partial>,
    usage: Object,
    envelope: Vec<Object>,
    complete: bool,
}

impl Decoder for MessageDecoder {
    fn event(&mut self, event: Object) -> Vec<Piece> {
        let known = self.blocks.iter().rposition(|block| block.index == event.count("index"));
        let step = match (&*event.text("type"), known) {
            ("message_start", _) => {
                self.usage = event.open("message").open("usage");
                Step::Start
            }
            ("content_block_start", _) => return self.open(event),
            ("content_block_delta", Some(at)) => self.blocks[at].add(at, &event.open("delta")),
            ("content_block_stop", Some(at)) => Step::Close(at),
            (kind @ ("message_delta" | "message_stop"), _) => {
                self.complete |= kind == "message_stop";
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

    fn finish(&mut self) -> Option<Answer> {
        let blocks = std::mem::take(&mut self.blocks).into_iter().map(Partial::into_block).collect();
        let (usage, envelope) = (std::mem::take(&mut self.usage), std::mem::take(&mut self.envelope));
        self.complete.then(|| Answer { blocks, usage, envelope, ..Answer::default() })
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
    fn add(&mut self, at: usize, delta: &Object) -> Step {
        for (key, value) in delta.members().filter(|(key, value)| key != "type" && value.is_string()) {
            self.strings.entry(key.into()).or_default().push_str(&value.text());
        }
        self.citations.extend(delta.get("citation").cloned());
        match &*delta.text("type") {
            "text_delta" => Step::Text(at, delta.text("text").into()),
            "signature_delta" | "citations_delta" => Step::Quiet(at),
            _ => Step::Progress(at),
        }
    }

    fn into_block(mut self) -> Block {
        let input = self.strings.remove("partial_json").filter(|input| !input.trim().is_empty());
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
}

impl Encoder for MessageEncoder {
    fn piece(&mut self, piece: Piece, sink: &mut Sink) {
        self.started = true;
        let block = piece.block();
        let mut event = piece.event;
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
}
