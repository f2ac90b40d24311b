//! Takes `NEED_TOOL:` lines out of a text that arrives in pieces.
//!
//! `NEED_` may end one piece and `TOOL:x` begin the next, so whatever could still become the marker is
//! held, and goes out as soon as it cannot. The result is the same however the text is cut.

use std::sync::LazyLock;

use regex::Regex;

use super::gate::Gate;

pub(crate) const MARKER: &str = "NEED_TOOL";
/// What stands for the wish where the model is told of the marker.
const PLACEHOLDER: &str = "<name>";
/// Markdown that models put around the marker.
const DECORATION: &str = " \t*`>";
const QUOTES: &str = "\"'`“”‘’„«»「」『』";
const MAX_DECORATION: usize = 16;
const MAX_LEADING_BLANKS: usize = 256;
const MAX_WISH_BYTES: usize = 300;
const MAX_WISHES: usize = 16;

static MARKER_IN_ANY_CASE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?i-u){MARKER}")).expect("a valid pattern"));

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    LineStart,
    Plain,
    /// So many bytes of the marker have matched.
    InMarker(usize),
    /// The wish starts at this byte of what is held.
    InWish(usize),
}

#[derive(Default)]
pub(super) struct MarkerFilter {
    state: State,
    held: String,
    /// The marker opens its line, outside any code. Elsewhere it must name a tool to count.
    stands_alone: bool,
    /// The line is a quotation, in which no marker counts.
    in_quotation: bool,
    /// The letter before the marker, or before what is held.
    preceding: char,
    in_code: bool,
    has_shown: bool,
    pub wishes: Vec<String>,
}

impl MarkerFilter {
    /// The part of the text so far that is safe to show. After a wish nothing is.
    pub fn push(&mut self, text: &str, gate: &dyn Gate) -> String {
        let mut shown = String::new();
        text.chars().for_each(|letter| self.step(letter, gate, &mut shown));
        shown
    }

    pub fn finish(&mut self, gate: &dyn Gate) -> String {
        let mut shown = String::new();
        self.end_wish(gate);
        self.release(&mut shown);
        shown
    }

    fn step(&mut self, letter: char, gate: &dyn Gate, shown: &mut String) {
        // Only at a line's start may it be in lower case, or every `n` would have to wait.
        let opens =
            MARKER.starts_with(if self.state == State::LineStart { letter.to_ascii_uppercase() } else { letter });
        let next = match self.state {
            State::LineStart | State::Plain if opens => {
                self.note_line_start();
                self.preceding = self.held.chars().next_back().unwrap_or(self.preceding);
                self.stands_alone = self.state == State::LineStart && !self.in_code;
                Some(State::InMarker(1))
            }
            State::LineStart if letter.is_whitespace() && !self.has_shown && self.held.trim().is_empty() => {
                (self.held.len() < MAX_LEADING_BLANKS).then_some(State::LineStart)
            }
            State::LineStart => (DECORATION.contains(letter)
                && self.held.trim_start_matches('\n').len() < MAX_DECORATION)
                .then_some(State::LineStart),
            State::Plain => None,
            State::InMarker(matched) if matched < MARKER.len() => {
                MARKER[matched..].starts_with(letter.to_ascii_uppercase()).then_some(State::InMarker(matched + 1))
            }
            State::InMarker(_) if matches!(letter, ':' | '：') => {
                Some(State::InWish(self.held.len() + letter.len_utf8()))
            }
            State::InMarker(matched) => {
                (" *`".contains(letter) && matched < MARKER.len() + 3).then_some(State::InMarker(matched + 1))
            }
            State::InWish(start) => {
                let wish = &self.held[start..];
                let goes_on =
                    wish.len() < MAX_WISH_BYTES && (letter != '\n' || self.stands_alone && wish.trim().is_empty());
                if !goes_on {
                    self.end_wish(gate);
                }
                goes_on.then_some(self.state)
            }
        };
        if let Some(next) = next {
            self.held.push(letter);
            self.state = next;
            return;
        }
        self.note_line_start();
        self.release(shown);
        self.state = State::Plain;
        if opens {
            return self.step(letter, gate, shown);
        }
        self.held.push(letter);
        self.preceding = letter;
        self.release(shown);
        if letter == '\n' {
            self.state = State::LineStart;
        }
    }

    fn note_line_start(&mut self) {
        if self.state == State::LineStart {
            self.in_code ^= self.held.trim_start().starts_with("```");
            self.in_quotation = self.held.trim_start().starts_with('>');
        }
    }

    fn end_wish(&mut self, gate: &dyn Gate) {
        let State::InWish(start) = self.state else { return };
        self.state = State::Plain;
        let is_trimming = |letter: char| letter.is_whitespace() || "*`<>\"'.。".contains(letter);
        let rest = &self.held[start..];
        let line = rest.trim_matches(is_trimming);
        let first = line.split(|letter: char| letter.is_whitespace() || ",，".contains(letter)).next();
        let is_tool = |word: &&str| gate.marker_tools().is_some_and(|tools| tools.position(word).is_some());
        let name = first.map(|word| word.trim_matches(is_trimming)).filter(is_tool);
        // A sentence that goes on after the closing quote speaks of the marker.
        let after_quote =
            rest.trim_start().split_once(|letter| QUOTES.contains(letter)).filter(|(inside, _)| !inside.is_empty());
        let is_mentioned = QUOTES.contains(self.preceding)
            && after_quote.is_some_and(|(_, after)| after.contains(char::is_alphanumeric));
        let is_quoted = self.in_quotation || is_mentioned || rest.trim_start().starts_with(PLACEHOLDER);
        let is_in_capitals = self.held[..start].contains(MARKER);
        let wish = match (self.stands_alone, is_in_capitals) {
            (true, true) => Some(line),
            (true, false) | (false, true) => name,
            (false, false) => None,
        };
        if let Some(wish) = wish
            && self.wishes.len() < MAX_WISHES
            && !is_quoted
            && !gate.quotes_marker(first_word(wish))
        {
            self.wishes.push(wish.to_owned());
        }
    }

    fn release(&mut self, shown: &mut String) {
        if self.wishes.is_empty() {
            self.has_shown |= !self.held.is_empty();
            shown.push_str(&self.held);
        }
        self.held.clear();
    }
}

/// The first word after each marker in `text`.
pub(crate) fn quoted_wishes(text: &str) -> impl Iterator<Item = &str> {
    let wishes = MARKER_IN_ANY_CASE.split(text).skip(1);
    wishes.filter_map(|rest| rest.trim_start_matches([' ', '*', '`']).strip_prefix([':', '：'])).map(first_word)
}

fn first_word(text: &str) -> &str {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .find(|word| !word.is_empty())
        .unwrap_or_default()
}
