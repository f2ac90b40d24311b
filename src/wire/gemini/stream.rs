//! Chunks as pieces, one for each part, and pieces as one stream with one finish.

use super::answer::{answer, candidate, last_chunk, with_parts};
use super::{Gemini, content};
use crate::json::{Json, Object};
use crate::wire::format::Streams;
use crate::wire::{Answer, Block, Decoder, Encoder, End, Ending, Kind, Piece, Sink, Step};

impl Streams for Gemini {
    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<ChunkDecoder>::default()
    }

    fn encoder(&self, _: &Object) -> Box<dyn Encoder> {
        Box::<ChunkEncoder>::default()
    }
}

#[derive(Default)]
struct ChunkDecoder {
    /// Each block's members, and the text of all its parts.
    blocks: Vec<(Object, String)>,
    usage: Option<Json>,
    last: Option<Object>,
    /// Stands in for `last` where no chunk gives a reason to finish.
    latest: Object,
}

impl Decoder for ChunkDecoder {
    fn event(&mut self, chunk: Object) -> Vec<Piece> {
        if chunk.has("error") {
            return vec![Piece { step: Step::Error, event: chunk }];
        }
        let candidate = candidate(&chunk);
        self.usage = chunk.get("usageMetadata").cloned().or(self.usage.take());
        if candidate.has("finishReason") || chunk.open("promptFeedback").has("blockReason") {
            self.last = Some(chunk.clone());
        }
        self.latest.clone_from(&chunk);
        let parts = content::parts(&candidate.open("content"));
        if parts.is_empty() && self.last.is_none() {
            return vec![Piece { step: if self.blocks.is_empty() { Step::Start } else { Step::Aside }, event: chunk }];
        }
        let piece = |part: Object| Piece {
            step: self.add(&part),
            event: with_parts(chunk.clone(), candidate.clone(), vec![part]),
        };
        parts.into_iter().map(piece).collect()
    }

    fn finish(&mut self) -> Answer {
        let is_announced = self.last.is_some();
        let mut last = self.last.take().unwrap_or_else(|| std::mem::take(&mut self.latest));
        if let Some(usage) = &self.usage {
            last.set("usageMetadata", usage);
        }
        let whole =
            |(raw, text): (Object, String)| content::block(if raw.has("text") { raw.with("text", text) } else { raw });
        let blocks: Vec<Block> = std::mem::take(&mut self.blocks).into_iter().map(whole).collect();
        Answer { end: End::of(is_announced, &blocks), ..answer(blocks, last) }
    }
}

impl ChunkDecoder {
    fn add(&mut self, part: &Object) -> Step {
        let signed = |part: &Object| part.has("thoughtSignature");
        let continues = self.blocks.last().is_some_and(|(last, _)| {
            last.has("text")
                && part.has("text")
                && last.flag("thought") == part.flag("thought")
                && !(signed(last) && signed(part))
        });
        if !continues {
            self.blocks.push(Default::default());
        }
        let at = self.blocks.len() - 1;
        let (raw, text) = &mut self.blocks[at];
        part.members().for_each(|(key, value)| raw.set(&key, value));
        text.push_str(&part.text("text"));
        match content::block(part.clone()).kind {
            Kind::Call(call) => Step::Call(at, call.name),
            Kind::Text(text) if text.is_empty() => Step::Quiet(at),
            Kind::Text(text) => Step::Text(at, text),
            Kind::Reasoning | Kind::Custom | Kind::Other => Step::Progress(at),
        }
    }
}

#[derive(Default)]
struct ChunkEncoder {
    id: Option<Json>,
    /// Parts of a finishing chunk, which go out with the finish, as they came.
    waiting: Vec<Object>,
}

impl ChunkEncoder {
    fn send(&mut self, mut chunk: Object, sink: &mut Sink) {
        if let Some(id) = chunk.get("responseId").cloned() {
            chunk.set("responseId", &*self.id.get_or_insert(id));
        }
        sink.send(&chunk);
    }
}

impl Encoder for ChunkEncoder {
    fn piece(&mut self, piece: Piece, sink: &mut Sink) {
        let candidate = candidate(&piece.event);
        let Some(mut part) = content::parts(&candidate.open("content")).pop().filter(|_| piece.block().is_some())
        else {
            return self.send(piece.event, sink);
        };
        if let Step::Text(_, text) = &piece.step {
            part.set("text", text);
        }
        self.waiting.push(part);
        if !candidate.has("finishReason") {
            let parts = std::mem::take(&mut self.waiting);
            self.send(with_parts(piece.event, candidate, parts), sink);
        }
    }

    fn block(&mut self, block: &Block, _: &mut Sink) {
        self.waiting.push(block.raw.clone());
    }

    fn finish(&mut self, ending: &Ending, sink: &mut Sink) {
        if ending.last.end == End::Announced || !self.waiting.is_empty() {
            let chunk = last_chunk(ending, std::mem::take(&mut self.waiting));
            self.send(chunk, sink);
        }
    }

    fn closes_blocks(&self) -> bool {
        false
    }

    fn keep_alive(&mut self, sink: &mut Sink) {
        // Google's SDKs take an SSE comment for a piece of JSON.
        sink.blank_line();
    }

    fn fail(&mut self, error: Object, sink: &mut Sink) {
        sink.send(&error);
    }
}
