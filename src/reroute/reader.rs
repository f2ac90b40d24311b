//! Reads a stream as its client does, for a caller that shows the text as it comes.

use super::frames::{Frame, Frames};
use crate::json::Object;
use crate::wire::{Answer, Decoder, END_OF_STREAM, End, Format, Framing, Piece, Step};

pub(crate) struct StreamReader {
    frames: Frames,
    decoder: Box<dyn Decoder>,
    /// The event with which the stream was broken off.
    pub error: Option<String>,
}

impl StreamReader {
    pub fn new(format: &dyn Format, framing: Framing) -> Self {
        Self { frames: Frames::new(framing, usize::MAX), decoder: format.decoder(), error: None }
    }

    /// The text that these bytes add.
    pub fn push(&mut self, chunk: &[u8]) -> String {
        let mut text = String::new();
        for frame in self.frames.push(chunk).unwrap_or_default() {
            for piece in decode(&mut *self.decoder, &frame).unwrap_or_default() {
                match piece.step {
                    Step::Text(_, more) => text += &more,
                    Step::Error => self.error = Some(frame.data.clone()),
                    _ => {}
                }
            }
        }
        text
    }

    /// `None` if the stream was cut short, or broken off.
    pub fn finish(&mut self) -> Option<Answer> {
        self.push(b"\n\n");
        Some(self.decoder.finish()).filter(|answer| answer.end != End::Cut && self.error.is_none())
    }
}

/// `None` for a frame that is no JSON object.
pub(super) fn decode(decoder: &mut dyn Decoder, frame: &Frame) -> Option<Vec<Piece>> {
    if frame.data.trim() == END_OF_STREAM {
        decoder.done();
        return Some(Vec::new());
    }
    Object::parse(frame.data.as_str().into()).map(|event| decoder.event(event))
}
