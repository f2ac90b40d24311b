//! Finds the user's own words in a message that an editor or a framework has wrapped in its environment, file trees
//! and reminders.
//!
//! `layout` cuts a message into paragraphs, and `voice` tells how each one speaks. A paragraph is left out only while
//! another can be the request, and where several can, all stay: the ranking gives each part its picks.

mod layout;
mod voice;

use std::borrow::Cow;
use std::collections::HashSet;

use self::layout::{Label, Paragraph, Place};
use super::key::{Key, KeyMap};
use crate::text::ends;

/// Of a longer message, only both ends are read.
const READ_BYTES: usize = 128 << 10;
/// Up to this size, a text may be the request wherever it stands.
const SHORT_BYTES: usize = 300;
/// And up to this one, if it asks for something.
const LONG_REQUEST_BYTES: usize = 1500;
/// Without tags, less than this is no envelope: people paste a link, or say a line twice.
const LEAST_ENVELOPE_BYTES: usize = 160;

/// A message without its envelope.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Opened {
    pub words: String,
    /// What was pasted or attached, which a request such as "fix this" points to.
    pub attached: String,
}

/// The envelopes of one conversation.
pub(super) struct Envelopes {
    /// How many of the user's messages hold each line.
    holders: KeyMap<usize>,
}

impl Envelopes {
    /// `messages` are the user's latest.
    pub fn new<'a>(messages: impl Iterator<Item = &'a str>) -> Self {
        let mut holders = KeyMap::default();
        for message in messages.filter(|message| !layout::is_plain(message)).map(bounded) {
            let paragraphs = layout::paragraphs(&message);
            let lines: HashSet<Key> = paragraphs.iter().flat_map(|paragraph| &paragraph.lines).map(Key::of).collect();
            lines.into_iter().for_each(|line| *holders.entry(line).or_default() += 1);
        }
        Self { holders }
    }

    /// `None` if the message is all envelope.
    pub fn open(&self, message: &str) -> Option<Opened> {
        let message = bounded(message);
        let whole = || Some(Opened { words: message.trim().to_owned(), attached: String::new() });
        if layout::is_plain(&message) {
            return whole();
        }
        let paragraphs = layout::paragraphs(&message);
        let pieces: Vec<Piece> = paragraphs.iter().map(|paragraph| self.piece(paragraph)).collect();
        let chosen = choose(&pieces);
        let has_tags = pieces.iter().any(|piece| matches!(piece.place, Place::Enclosed { .. }));
        let words = joined(chosen.iter().flatten().copied());
        if !has_tags && (words.is_empty() || message.len().saturating_sub(words.len()) < LEAST_ENVELOPE_BYTES) {
            return whole();
        }
        let left_out = pieces.iter().zip(&chosen).filter(|(_, chosen)| chosen.is_none()).map(|(piece, _)| piece);
        let attached = left_out.filter(|piece| piece.label != Label::Setting && !voice::lays_down_rules(&piece.prose));
        let attached = joined(attached.map(|piece| piece.fresh.as_str()));
        (!words.is_empty()).then_some(Opened { words, attached })
    }

    fn piece(&self, paragraph: &Paragraph) -> Piece {
        let lines = || paragraph.lines.iter().map(|line| &**line);
        let is_fresh = |line: &&str| self.holders.get(&Key::of(line)).is_none_or(|holders| *holders < 2);
        let is_readable = paragraph.label != Label::Setting && paragraph.place != Place::Fenced;
        let prose = if is_readable { voice::prose(lines()) } else { Vec::new() };
        Piece {
            label: paragraph.label,
            place: paragraph.place,
            whole: joined(lines()),
            fresh: joined(lines().filter(is_fresh)),
            prose: joined(prose.into_iter().filter(is_fresh)),
        }
    }
}

/// A tool's result without the notes that the client has added to it.
pub(super) fn without_notes(result: &str) -> Cow<'_, str> {
    if !result.contains("</") {
        return result.into();
    }
    let result = bounded(result);
    let paragraphs = layout::paragraphs(&result);
    let own = paragraphs.iter().filter(|paragraph| paragraph.label != Label::Setting);
    joined(own.flat_map(|paragraph| &paragraph.lines).map(|line| &**line)).into()
}

/// A paragraph, with ever less of its text.
struct Piece {
    label: Label,
    place: Place,
    whole: String,
    /// Without the lines that other turns hold too.
    fresh: String,
    /// And without those that are data.
    prose: String,
}

/// What a piece gives to the request, if anything.
type Test = for<'a> fn(&'a Piece) -> Option<&'a str>;

/// For each piece, the text that it gives to the request. Each test is tried only if those before it find nothing.
fn choose(pieces: &[Piece]) -> Vec<Option<&str>> {
    let is_labelled = pieces.iter().any(|piece| piece.label == Label::Request);
    let has_new_labelled_words = pieces.iter().any(|piece| piece.labelled().is_some());
    let tests: &[Test] = match (is_labelled, has_new_labelled_words) {
        (true, true) => &[|piece| piece.labelled().or_else(|| piece.beside_a_label())],
        (true, false) => &[|piece| (piece.label == Label::Request).then_some(&piece.whole)],
        (false, _) => &[Piece::likely, Piece::short_inside, Piece::said_again, Piece::any_prose, Piece::bare],
    };
    let mut results = tests.iter().map(|test| pieces.iter().map(test).collect::<Vec<_>>());
    results.find(|chosen| chosen.iter().any(Option::is_some)).unwrap_or_default()
}

impl Piece {
    fn prose_if(&self, test: impl Fn(&str) -> bool) -> Option<&str> {
        Some(self.prose.as_str()).filter(|prose| !prose.is_empty() && test(prose))
    }

    fn labelled(&self) -> Option<&str> {
        let is_request = self.label == Label::Request && !self.fresh.is_empty() && !voice::lays_down_rules(&self.fresh);
        is_request.then_some(&self.fresh)
    }

    fn beside_a_label(&self) -> Option<&str> {
        let is_outside = matches!(self.place, Place::Bare | Place::Captioned);
        self.prose_if(|prose| is_outside && prose.len() <= SHORT_BYTES && voice::may_ask(prose))
    }

    fn likely(&self) -> Option<&str> {
        self.prose_if(|prose| match self.place {
            Place::Bare => prose.len() <= SHORT_BYTES || voice::may_ask(prose),
            Place::Captioned => voice::may_ask(prose),
            Place::Enclosed { outermost, .. } if outermost <= SHORT_BYTES => voice::may_ask(prose),
            Place::Enclosed { innermost, .. } => innermost <= LONG_REQUEST_BYTES && voice::asks(prose),
            Place::Fenced => false,
        })
    }

    /// The user has sent the same request once more.
    fn said_again(&self) -> Option<&str> {
        let is_short = matches!(self.place, Place::Bare | Place::Enclosed { outermost: ..=SHORT_BYTES, .. })
            && self.whole.len() <= SHORT_BYTES;
        let is_prose = || self.label != Label::Setting && !voice::prose(self.whole.lines()).is_empty();
        (is_short && self.fresh.is_empty() && is_prose() && voice::may_ask(&self.whole)).then_some(&self.whole)
    }

    fn short_inside(&self) -> Option<&str> {
        let is_short = matches!(self.place, Place::Enclosed { innermost: ..=SHORT_BYTES, .. });
        self.prose_if(|prose| is_short && voice::may_ask(prose))
    }

    fn any_prose(&self) -> Option<&str> {
        self.prose_if(|prose| self.place == Place::Bare || !voice::lays_down_rules(prose))
    }

    fn bare(&self) -> Option<&str> {
        (self.place == Place::Bare).then_some(&self.whole)
    }
}

fn bounded(text: &str) -> Cow<'_, str> {
    if text.len() > READ_BYTES { ends(text, READ_BYTES).into() } else { text.into() }
}

fn joined<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests;
