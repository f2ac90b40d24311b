//! Pieces as one response: one lifecycle, one id, no gap in the indices, rising sequence numbers.

use std::collections::HashMap;

use super::answer::{echo, ended};
use crate::json::{Json, Object, object};
use crate::wire::stream::Numbering;
use crate::wire::{Block, Encoder, Ending, Kind, Piece, Sink, Step};

pub(super) struct ResponseEncoder {
    request: Object,
    /// The response as the client first saw it.
    opened: Option<Object>,
    numbering: Numbering,
    sequence: u64,
    /// The text sent for each output index and content index, which the closing events repeat.
    texts: HashMap<(usize, u64), String>,
}

impl ResponseEncoder {
    pub fn new(request: Object) -> Self {
        Self { request, opened: None, numbering: Numbering::default(), sequence: 0, texts: HashMap::new() }
    }

    fn send(&mut self, mut event: Object, sink: &mut Sink) {
        if event.has("response") {
            let response = echo(event.open("response"), &self.request);
            let opened = self.opened.get_or_insert_with(|| response.clone());
            event.set("response", response.with("id", opened.text("id")));
        }
        sink.send_named(&event.with("sequence_number", self.sequence));
        self.sequence += 1;
    }

    /// Codex reads only `response.failed`, so one follows an `error`. Its output may hold hidden calls.
    fn pass_error(&mut self, event: Object, sink: &mut Sink) {
        let mut failed = event.get("response").map(Json::open);
        if failed.is_none() {
            let cause = |key| event.get(key).cloned().or(event.open("error").get(key).cloned()).unwrap_or(Json::NULL);
            let error = object! {"code": cause("code"), "message": cause("message")};
            failed = self.opened.clone().map(|response| response.with("status", "failed").with("error", error));
            self.send(event, sink);
        }
        if let Some(failed) = failed {
            self.send(
                object! {"type": "response.failed", "response": failed.with("output", Json::literal("[]"))},
                sink,
            );
        }
    }

    fn with_sent_text(&self, part: Object, index: usize, content: u64) -> Object {
        if !part.is("type", "output_text") && !part.is("type", "response.output_text.done") {
            return part;
        }
        match self.texts.get(&(index, content)).map_or("", String::as_str) {
            sent if part.text("text") == sent => part,
            sent => part.with("text", sent),
        }
    }
}

impl Encoder for ResponseEncoder {
    fn piece(&mut self, piece: Piece, sink: &mut Sink) {
        if piece.step == Step::Error {
            return self.pass_error(piece.event, sink);
        }
        let Some(block) = piece.block() else { return self.send(piece.event, sink) };
        let index = self.numbering.of(block);
        let mut event = piece.event.with("output_index", index);
        let content = event.count("content_index").unwrap_or(0);
        if let Step::Text(_, text) = &piece.step {
            self.texts.entry((index, content)).or_default().push_str(text);
            event.set("delta", text);
        } else if event.has("part") {
            event.set("part", self.with_sent_text(event.open("part"), index, content));
        } else if let Some(item) = Some(event.open("item")).filter(|item| item.is("type", "message")) {
            let parts = item
                .objects("content")
                .into_iter()
                .zip(0..)
                .map(|(part, content)| self.with_sent_text(part, index, content));
            event.set("item", item.with("content", parts.collect::<Json>()));
        }
        self.send(self.with_sent_text(event, index, content), sink);
    }

    fn block(&mut self, block: &Block, sink: &mut Sink) {
        let (index, item) = (self.numbering.fresh(), &block.raw);
        let event = |kind: &str| object! {"type": format!("response.{kind}"), "output_index": index};
        let within = |kind: &str| event(kind).with("item_id", item.text("id"));
        let opening = item.clone().with("status", "in_progress");
        let mut events = Vec::new();
        match &block.kind {
            Kind::Call(call) => events.extend([
                event("output_item.added").with("item", opening.with("arguments", "")),
                within("function_call_arguments.delta").with("delta", &call.arguments),
                within("function_call_arguments.done")
                    .with("name", item.text("name"))
                    .with("arguments", &call.arguments),
            ]),
            Kind::Text(_) => {
                events.push(event("output_item.added").with("item", opening.with("content", Json::literal("[]"))));
                for (content, part) in item.objects("content").into_iter().enumerate() {
                    let of_part = |kind: &str| within(kind).with("content_index", content);
                    let of_text = |kind: &str, key: &str| {
                        of_part(kind).with(key, part.text("text")).with("logprobs", Json::literal("[]"))
                    };
                    events.push(of_part("content_part.added").with("part", part.clone().with("text", "")));
                    events.extend([of_text("output_text.delta", "delta"), of_text("output_text.done", "text")]);
                    events.push(of_part("content_part.done").with("part", &part));
                }
            }
            Kind::Reasoning | Kind::Custom | Kind::Other => events.push(event("output_item.added").with("item", item)),
        }
        events.push(event("output_item.done").with("item", item));
        events.into_iter().for_each(|event| self.send(event, sink));
    }

    fn next_attempt(&mut self) {
        self.numbering.next_attempt();
    }

    fn finish(&mut self, ending: &Ending, sink: &mut Sink) {
        for event in &ending.last.envelope {
            self.send(event.clone().with("response", ended(event.open("response"), ending)), sink);
        }
    }

    fn fail(&mut self, body: Object, sink: &mut Sink) {
        let error = body.open("error");
        let (code, message) = (error.get("code").cloned().unwrap_or("server_error".into()), error.text("message"));
        // SDKs raise on the nested `error`.
        let event = object! {"type": "error", "code": code, "message": message, "param": Json::NULL, "error": error};
        self.pass_error(event, sink);
    }

    fn continuation(&self) -> Option<String> {
        self.opened.as_ref().map(|response| response.text("id").into())
    }
}
