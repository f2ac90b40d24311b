//! Decides, piece by piece, what of one attempt goes out live and what waits for the verdict.

use std::collections::{BTreeMap, BTreeSet};

use super::gate::Gate;
use super::marker::MarkerFilter;
use super::written_call::{Opening, opening_of};
use crate::json::Object;
use crate::wire::{Block, Format, Piece, Step};

/// One attempt's blocks, sorted for the verdict.
#[derive(Default)]
pub(crate) struct Sieved {
    /// For each block, what of it the client has seen, or may see. `None` for text that was all marker.
    pub visible: Vec<Option<Block>>,
    /// The blocks that have gone out.
    pub live: BTreeSet<usize>,
    /// What marker lines asked for.
    pub wishes: Vec<String>,
}

#[derive(Default)]
pub(super) struct Sieve {
    live: BTreeSet<usize>,
    /// Pieces that show nothing by themselves, such as the opening of a text that may be all marker.
    pending: Vec<Piece>,
    /// Something waits for the verdict, so later blocks must too, to keep their order.
    holding: bool,
    /// The text block being read, its filter, and its latest event, which can carry what was held.
    text: Option<(usize, MarkerFilter, Object)>,
    /// The text that has gone out for each block.
    shown: BTreeMap<usize, String>,
    /// Live blocks whose remaining text follows a marker.
    silenced: BTreeSet<usize>,
    /// The start of the answer's text and its pieces, for as long as it may be a call.
    opening: (String, Vec<(usize, Piece)>),
    is_past_opening: bool,
    wishes: Vec<String>,
}

impl Sieve {
    /// Takes a piece of a block, and adds to `out` the pieces that can be sent.
    pub fn piece(&mut self, at: usize, piece: Piece, gate: &dyn Gate, out: &mut Vec<Piece>) {
        let is_watched = !self.is_past_opening && gate.marker_tools().is_some();
        let (opening, waiting) = &mut self.opening;
        match &piece.step {
            Step::Text(_, text) if is_watched && !(waiting.is_empty() && text.trim().is_empty()) => {
                opening.push_str(text);
                waiting.push((at, piece));
                match opening_of(opening) {
                    Opening::Undecided => return,
                    Opening::Call(name) if gate.holds_written_call(name) && !self.live.contains(&at) => {
                        self.holding = true;
                        // It has only the blanks before the call, which must not go out alone.
                        self.text.take_if(|(reading, ..)| *reading == at);
                    }
                    Opening::Call(_) | Opening::Other => {}
                }
                self.end_opening(gate, out);
            }
            _ => {
                self.end_opening(gate, out);
                self.sort(at, piece, gate, out);
            }
        }
    }

    /// Takes the end of the attempt.
    pub fn end(&mut self, gate: &dyn Gate, out: &mut Vec<Piece>) {
        self.end_opening(gate, out);
        self.end_text(gate, out);
    }

    fn end_opening(&mut self, gate: &dyn Gate, out: &mut Vec<Piece>) {
        for (at, piece) in std::mem::take(&mut self.opening.1) {
            self.is_past_opening = true;
            self.sort(at, piece, gate, out);
        }
    }

    fn sort(&mut self, at: usize, piece: Piece, gate: &dyn Gate, out: &mut Vec<Piece>) {
        if self.text.as_ref().is_some_and(|(reading, ..)| *reading < at || piece.step == Step::Close(*reading)) {
            self.end_text(gate, out);
        }
        let is_live = self.live.contains(&at);
        self.holding |= gate.holds_everything() || matches!(&piece.step, Step::Call(_, name) if !gate.passes(name));
        match (&piece.step, gate.marker_tools()) {
            _ if self.holding && !is_live => {}
            (Step::Text(..), _) if self.silenced.contains(&at) => {}
            (Step::Text(_, text), Some(_)) => {
                if self.text.as_ref().is_some_and(|(reading, ..)| *reading != at) {
                    self.end_text(gate, out);
                }
                let (_, filter, latest) =
                    self.text.get_or_insert_with(|| (at, MarkerFilter::default(), Object::default()));
                let text = filter.push(text, gate);
                latest.clone_from(&piece.event);
                self.show_text(at, text, piece.event, out);
            }
            (Step::Text(_, text), None) => self.show_text(at, text.clone(), piece.event, out),
            (Step::Quiet(_) | Step::Close(_), _) if !is_live => self.pending.push(piece),
            _ => self.show(at, piece, out),
        }
    }

    fn end_text(&mut self, gate: &dyn Gate, out: &mut Vec<Piece>) {
        let Some((at, mut filter, event)) = self.text.take() else { return };
        let text = filter.finish(gate);
        self.show_text(at, text, event, out);
        if !filter.wishes.is_empty() {
            self.holding = true;
            self.silenced.insert(at);
            self.wishes.append(&mut filter.wishes);
        }
    }

    fn show_text(&mut self, at: usize, text: String, event: Object, out: &mut Vec<Piece>) {
        if !text.is_empty() {
            self.shown.entry(at).or_default().push_str(&text);
            self.show(at, Piece { step: Step::Text(at, text), event }, out);
        }
    }

    fn show(&mut self, at: usize, piece: Piece, out: &mut Vec<Piece>) {
        if self.live.insert(at) {
            self.live.extend(self.pending.iter().filter_map(Piece::block));
            out.append(&mut self.pending);
        }
        out.push(piece);
    }

    /// Also reads the markers of the text that was never streamed, as all of a whole answer is.
    pub fn finish(mut self, format: &dyn Format, blocks: &[Block], gate: &dyn Gate) -> Sieved {
        let mut visible = Vec::new();
        for (at, block) in blocks.iter().enumerate() {
            let is_live = self.live.contains(&at);
            let shown = match (block.text(), gate.marker_tools()) {
                (None, _) => None,
                (Some(_), _) if is_live || self.silenced.contains(&at) => {
                    Some(self.shown.remove(&at).unwrap_or_default())
                }
                (Some(text), Some(_)) => {
                    let mut filter = MarkerFilter::default();
                    let shown = filter.push(text, gate) + &filter.finish(gate);
                    self.wishes.append(&mut filter.wishes);
                    Some(shown)
                }
                (Some(_), None) => None,
            };
            visible.push(match shown.filter(|shown| Some(shown.as_str()) != block.text()) {
                Some(shown) => (is_live || !shown.trim().is_empty()).then(|| format.text_block(Some(block), &shown)),
                None => Some(block.clone()),
            });
        }
        Sieved { visible, live: self.live, wishes: self.wishes }
    }
}
