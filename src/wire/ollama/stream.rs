//! Lines as pieces, and pieces as lines. Clients stop reading at `"done":true`, so that line brings nothing new.

use super::Ollama;
use super::answer::{answer, blocks_of, fill, last_line};
use crate::json::{Object, object};
use crate::wire::format::Streams;
use crate::wire::{Answer, Block, Decoder, Encoder, End, Ending, Kind, Piece, Sink, Step};

impl Streams for Ollama {
    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<LineDecoder>::default()
    }

    fn encoder(&self, _: &Object) -> Box<dyn Encoder> {
        Box::<LineEncoder>::default()
    }
}

/// A line before the last that holds `block`, with the model and the time of `like`.
fn line_of(block: &Block, like: &Object) -> Object {
    let mut line = like.clone();
    line.rewrite(|key, value| ["model", "created_at"].contains(&key).then(|| value.clone()));
    line.with("message", fill(object! {"role": "assistant"}, std::slice::from_ref(block))).with("done", false)
}

#[derive(Default)]
struct LineDecoder {
    /// Each with the thinking that it has had so far.
    blocks: Vec<(Block, String)>,
    last: Option<Object>,
}

impl Decoder for LineDecoder {
    fn event(&mut self, line: Object) -> Vec<Piece> {
        if line.has("error") {
            return vec![Piece { step: Step::Error, event: line }];
        }
        let (is_done, parts) = (line.flag("done") == Some(true), blocks_of(&line.open("message")));
        if is_done {
            self.last = Some(line.clone().with("message", fill(line.open("message"), &[])));
        } else if parts.is_empty() {
            return vec![Piece { step: if self.blocks.is_empty() { Step::Start } else { Step::Aside }, event: line }];
        }
        let stays_whole = !is_done && parts.len() == 1;
        let piece = |part: Block| {
            let event = if stays_whole { line.clone() } else { line_of(&part, &line) };
            Piece { step: self.add(part), event }
        };
        parts.into_iter().map(piece).collect()
    }

    fn finish(&mut self) -> Answer {
        let whole = |(block, thinking): (Block, String)| match block.kind {
            Kind::Reasoning => Block { raw: object! {"thinking": thinking}, ..block },
            _ => block,
        };
        let blocks = std::mem::take(&mut self.blocks).into_iter().map(whole).collect();
        let end = if self.last.is_some() { End::Announced } else { End::Cut };
        Answer { end, ..answer(blocks, self.last.take().unwrap_or_default()) }
    }
}

impl LineDecoder {
    fn add(&mut self, part: Block) -> Step {
        let thinking = part.raw.text("thinking");
        match (self.blocks.last_mut().map(|(last, thought)| (&mut last.kind, thought)), &part.kind) {
            (Some((Kind::Text(all), _)), Kind::Text(more)) => all.push_str(more),
            (Some((Kind::Reasoning, thought)), Kind::Reasoning) => thought.push_str(&thinking),
            _ => self.blocks.push((part.clone(), thinking.into())),
        }
        let at = self.blocks.len() - 1;
        match part.kind {
            Kind::Text(text) => Step::Text(at, text),
            Kind::Call(call) => Step::Call(at, call.name),
            Kind::Reasoning | Kind::Custom | Kind::Other => Step::Progress(at),
        }
    }
}

#[derive(Default)]
struct LineEncoder {
    /// Blocks that wait for the last line, which has the model's name.
    waiting: Vec<Block>,
    calls: usize,
}

impl LineEncoder {
    /// Numbers the line's call among those that the client sees.
    fn send(&mut self, mut line: Object, sink: &mut Sink) {
        let message = line.open("message");
        if let Some(mut call) = message.objects("tool_calls").pop() {
            if call.open("function").has("index") {
                call.set("function", call.open("function").with("index", self.calls));
            }
            self.calls += 1;
            line.set("message", message.with("tool_calls", [call]));
        }
        sink.send(&line);
    }
}

impl Encoder for LineEncoder {
    fn piece(&mut self, piece: Piece, sink: &mut Sink) {
        let mut line = piece.event;
        if let Step::Text(_, text) = &piece.step {
            line.set("message", line.open("message").with("content", text));
        }
        self.send(line, sink);
    }

    fn block(&mut self, block: &Block, _: &mut Sink) {
        self.waiting.push(block.clone());
    }

    fn closes_blocks(&self) -> bool {
        false
    }

    fn finish(&mut self, ending: &Ending, sink: &mut Sink) {
        let last = last_line(ending);
        for block in std::mem::take(&mut self.waiting) {
            self.send(line_of(&block, &last), sink);
        }
        sink.send(&last);
    }

    fn fail(&mut self, error: Object, sink: &mut Sink) {
        sink.send(&error);
    }
}
