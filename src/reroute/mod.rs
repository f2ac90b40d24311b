//! Joins a model's attempts into the one stream that the client sees. It owns no socket and no clock.

mod frames;
mod gate;
mod marker;
mod reader;
mod sieve;
#[cfg(test)]
mod tests;
mod written_call;

use bytes::Bytes;

pub(crate) use frames::Broken;
use frames::{Frame, Frames};
pub(crate) use gate::Gate;
pub(crate) use marker::{MARKER, quoted_wishes};
pub(crate) use reader::StreamReader;
use reader::decode;
use sieve::Sieve;
pub(crate) use sieve::Sieved;
pub(crate) use written_call::{Opening, opening_of};

use crate::json::Object;
use crate::wire::{Answer, Block, Decoder, Encoder, End, Ending, Format, Framing, Kind, Piece, Sink, Step};

/// Sorts the blocks of an answer that came whole.
pub(crate) fn sieve_whole(format: &dyn Format, blocks: &[Block], gate: &dyn Gate) -> Sieved {
    Sieve::default().finish(format, blocks, gate)
}

/// The answer in a stream that is already complete.
pub(crate) fn read_stream(format: &dyn Format, framing: Framing, stream: &[u8]) -> Option<Answer> {
    let (mut frames, mut decoder) = (Frames::new(framing, usize::MAX), format.decoder());
    for frame in [frames.push(stream).ok()?, frames.finish().ok()?.0].into_iter().flatten() {
        decode(&mut *decoder, &frame);
    }
    Some(decoder.finish()).filter(|answer| answer.end != End::Cut)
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
    /// The error with which the provider has ended this attempt. It waits too, since another attempt may follow.
    failure: Option<Failure>,
}

struct Failure {
    frame: Frame,
    /// `None` where only the frame's name says that it is an error.
    piece: Option<Piece>,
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
            failure: None,
        }
    }

    /// Takes the provider's next bytes, however they are cut.
    pub fn push(&mut self, chunk: &[u8], gate: &dyn Gate) -> Result<(), Broken> {
        self.frames.push(chunk)?.into_iter().for_each(|frame| self.frame(frame, gate));
        Ok(())
    }

    fn frame(&mut self, frame: Frame, gate: &dyn Gate) {
        if self.failure.is_some() {
            return;
        }
        let pieces = decode(&mut *self.decoder, &frame);
        let error = pieces.iter().flatten().find(|piece| piece.step == Step::Error).cloned();
        match pieces {
            _ if error.is_some() || frame.name == "error" => self.failure = Some(Failure { frame, piece: error }),
            Some(pieces) => self.sift(pieces, gate),
            None => self.sink.raw(&frame.name, &frame.data),
        }
    }

    fn sift(&mut self, pieces: Vec<Piece>, gate: &dyn Gate) {
        let mut out = Vec::new();
        for piece in pieces {
            match (piece.block(), &piece.step) {
                (Some(at), _) => self.sieve.piece(at, piece, gate, &mut out),
                (None, Step::Start) => self.opening.iter_mut().for_each(|opening| opening.push(piece.clone())),
                (None, _) => out.push(piece),
            }
        }
        self.send(out);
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

    /// The provider's stream has ended. `None` if it was cut short, or if there is a [`Self::failure`].
    pub fn end_attempt(&mut self, gate: &dyn Gate) -> Option<Answer> {
        let (last, is_tidy) = self.frames.finish().ok()?;
        last.into_iter().for_each(|frame| self.frame(frame, gate));
        if self.failure.is_some() {
            return None;
        }
        let waiting = self.decoder.flush();
        self.sift(waiting, gate);
        let answer = self.decoder.finish();
        if answer.end == End::Cut || answer.end == End::Silent && !is_tidy {
            return None;
        }
        let mut out = Vec::new();
        self.sieve.end(gate, &mut out);
        self.send(out);
        Some(answer)
    }

    /// The error that the provider has sent, and the client has not got yet.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_ref().map(|failure| failure.frame.data.as_str())
    }

    /// What the client has seen of an attempt that failed; `None` if no other attempt can go on from that.
    pub fn abandon(&mut self, gate: &dyn Gate) -> Option<Vec<Block>> {
        let blocks = self.decoder.finish().blocks;
        let Sieved { visible, live, .. } = self.sieved(&blocks, gate);
        let seen: Vec<Block> = live.iter().filter_map(|at| visible.get(*at)?.clone()).collect();
        let is_words = |block: &Block| matches!(block.kind, Kind::Text(_) | Kind::Reasoning);
        (live.is_empty() || !self.encoder.closes_blocks() && seen.iter().all(is_words)).then_some(seen)
    }

    /// Ends the stream with the provider's own error.
    pub fn pass_failure(&mut self) {
        match self.failure.take() {
            Some(Failure { piece: Some(piece), .. }) => self.send(vec![piece]),
            Some(Failure { frame, piece: None }) => self.sink.raw(&frame.name, &frame.data),
            None => {}
        }
        self.sink.close();
    }

    pub fn sieved(&mut self, blocks: &[Block], gate: &dyn Gate) -> Sieved {
        std::mem::take(&mut self.sieve).finish(self.format, blocks, gate)
    }

    pub fn next_attempt(&mut self) {
        (self.frames, self.decoder) = (Frames::new(self.framing, self.max_event), self.format.decoder());
        self.opening.iter_mut().for_each(Vec::clear);
        self.failure = None;
        self.encoder.next_attempt();
    }

    /// Sends blocks that were `held`.
    pub fn release(&mut self, held: &[Block]) {
        for block in held {
            self.open();
            self.encoder.block(block, &mut self.sink);
        }
    }

    /// Ends the stream, after the blocks that were `held`.
    pub fn finish(&mut self, held: &[Block], ending: &Ending) {
        self.open();
        self.release(held);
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
