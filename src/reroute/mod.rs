//! Joins a model's attempts into the one stream that the client sees. It owns no socket and no clock.

mod frames;
mod marker;
mod sieve;
#[cfg(test)]
mod tests;

use bytes::Bytes;

pub(crate) use frames::Broken;
use frames::{Frame, Frames};
pub(crate) use marker::MARKER;
use sieve::Sieve;
pub(crate) use sieve::{Gate, Sieved};

use crate::json::Object;
use crate::wire::{Answer, Block, Decoder, END_OF_STREAM, Encoder, Ending, Format, Framing, Piece, Sink, Step};

/// Sorts the blocks of an answer that came whole.
pub(crate) fn sieve_whole(format: &dyn Format, blocks: &[Block], gate: &dyn Gate) -> Sieved {
    Sieve::default().finish(format, blocks, gate)
}

/// The answer in a stream that is already complete.
pub(crate) fn read_stream(format: &dyn Format, framing: Framing, stream: &[u8]) -> Option<Answer> {
    let (mut frames, mut decoder) = (Frames::new(framing, usize::MAX), format.decoder());
    for frame in [frames.push(stream).ok()?, frames.finish().ok()?].into_iter().flatten() {
        decode(&mut *decoder, &frame);
    }
    decoder.finish()
}

/// `None` for a frame that is no JSON object.
fn decode(decoder: &mut dyn Decoder, frame: &Frame) -> Option<Vec<Piece>> {
    if frame.data.trim() == END_OF_STREAM {
        decoder.done();
        return Some(Vec::new());
    }
    Object::parse(frame.data.as_str().into()).map(|event| decoder.event(event))
}

pub(crate) struct Relay {
    format: &'static dyn Format,
    framing: Framing,
    max_event: usize,
    frames: Frames,
    decoder: Box<dyn Decoder>,
    sieve: Sieve,
    encoder: Box<dyn Encoder>,
    sink: Sink,
    /// The events that open the answer. They wait, so that a wholly hidden attempt leaves no trace and
    /// the client gets the id of the attempt that it sees. `None` once they have gone out.
    opening: Option<Vec<Piece>>,
    /// The provider has sent an error, which has gone out.
    pub failed: bool,
}

impl Relay {
    /// `request` is the body as the client sent it.
    pub fn new(format: &'static dyn Format, request: &Object, framing: Framing, max_event: usize) -> Self {
        Self {
            format,
            framing,
            max_event,
            frames: Frames::new(framing, max_event),
            decoder: format.decoder(),
            sieve: Sieve::default(),
            encoder: format.encoder(request),
            sink: Sink::new(framing),
            opening: Some(Vec::new()),
            failed: false,
        }
    }

    /// Takes the provider's next bytes, however they are cut.
    pub fn push(&mut self, chunk: &[u8], gate: &dyn Gate) -> Result<(), Broken> {
        self.frames.push(chunk)?.iter().for_each(|frame| self.frame(frame, gate));
        Ok(())
    }

    fn frame(&mut self, frame: &Frame, gate: &dyn Gate) {
        if self.failed {
            return;
        }
        let Some(pieces) = decode(&mut *self.decoder, frame) else {
            return self.sink.raw(&frame.name, &frame.data);
        };
        let mut out = Vec::new();
        for piece in pieces {
            match (piece.block(), &piece.step) {
                (Some(at), _) => self.sieve.piece(at, piece, gate, &mut out),
                (None, Step::Start) => self.opening.iter_mut().for_each(|opening| opening.push(piece.clone())),
                (None, step) => {
                    self.failed |= *step == Step::Error;
                    out.push(piece);
                }
            }
        }
        self.send(out);
        if self.failed {
            self.sink.close();
        }
    }

    fn send(&mut self, pieces: Vec<Piece>) {
        if !pieces.is_empty() {
            self.open();
        }
        pieces.into_iter().for_each(|piece| self.encoder.piece(piece, &mut self.sink));
    }

    fn open(&mut self) {
        for piece in self.opening.take().unwrap_or_default() {
            self.encoder.piece(piece, &mut self.sink);
        }
    }

    /// The provider's stream has ended. `None` if it was cut short.
    pub fn end_attempt(&mut self, gate: &dyn Gate) -> Option<Answer> {
        self.frames.finish().ok()?.iter().for_each(|frame| self.frame(frame, gate));
        let answer = self.decoder.finish().filter(|_| !self.failed)?;
        let mut out = Vec::new();
        self.sieve.end_text(gate, &mut out);
        self.send(out);
        Some(answer)
    }

    pub fn sieved(&mut self, blocks: &[Block], gate: &dyn Gate) -> Sieved {
        std::mem::take(&mut self.sieve).finish(self.format, blocks, gate)
    }

    pub fn next_attempt(&mut self) {
        (self.frames, self.decoder) = (Frames::new(self.framing, self.max_event), self.format.decoder());
        self.opening.iter_mut().for_each(Vec::clear);
        self.encoder.next_attempt();
    }

    /// Ends the stream, after the blocks that were `held`.
    pub fn finish(&mut self, held: &[Block], ending: &Ending) {
        self.open();
        held.iter().for_each(|block| self.encoder.block(block, &mut self.sink));
        self.encoder.finish(ending, &mut self.sink);
        self.sink.close();
    }

    /// Ends the stream with `error`, a body in the provider's shape.
    pub fn fail(&mut self, error: Object) {
        self.encoder.fail(error, &mut self.sink);
        self.sink.close();
    }

    pub fn keep_alive(&mut self) {
        if self.opening.as_ref().is_some_and(|opening| !opening.is_empty()) {
            self.open();
        }
        self.encoder.keep_alive(&mut self.sink);
    }

    /// The id by which the client will continue the answer, once it has been told one.
    pub fn continuation(&self) -> Option<String> {
        self.encoder.continuation()
    }

    /// The bytes that are ready for the client.
    pub fn take(&mut self) -> Option<Bytes> {
        self.sink.take()
    }
}
