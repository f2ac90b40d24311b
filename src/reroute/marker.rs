//! Takes `NEED_TOOL:` lines out of a text that arrives in pieces.
//!
//! `NEED_` may end one piece and `TOOL:x` begin the next, so whatever could still become the marker is
//! held, and goes out as soon as it cannot. The result is the same however the text is cut.

use crate::catalog::Catalog;

pub(crate) const MARKER: &str = "NEED_TOOL";
/// Markdown that models put around the marker.
const DECORATION: &str = " \t*`>";
const MAX_DECORATION: usize = 16;
const MAX_LEADING_BLANKS: usize = 256;
const MAX_WISH_BYTES: usize = 300;
const MAX_WISHES: usize = 16;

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
    in_code: bool,
    has_shown: bool,
    pub wishes: Vec<String>,
}

impl MarkerFilter {
    /// The part of the text so far that is safe to show. After a wish nothing is.
    pub fn push(&mut self, text: &str, catalog: &Catalog) -> String {
        let mut shown = String::new();
        text.chars().for_each(|letter| self.step(letter, catalog, &mut shown));
        shown
    }

    pub fn finish(&mut self, catalog: &Catalog) -> String {
        let mut shown = String::new();
        self.end_wish(catalog);
        self.release(&mut shown);
        shown
    }

    fn step(&mut self, letter: char, catalog: &Catalog, shown: &mut String) {
        let opens = MARKER.starts_with(letter);
        let next = match self.state {
            State::LineStart | State::Plain if opens => {
                self.note_fence();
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
                MARKER[matched..].starts_with(letter).then_some(State::InMarker(matched + 1))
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
                    self.end_wish(catalog);
                }
                goes_on.then_some(self.state)
            }
        };
        if let Some(next) = next {
            self.held.push(letter);
            self.state = next;
            return;
        }
        self.note_fence();
        self.release(shown);
        self.state = State::Plain;
        if opens {
            return self.step(letter, catalog, shown);
        }
        self.held.push(letter);
        self.release(shown);
        if letter == '\n' {
            self.state = State::LineStart;
        }
    }

    fn note_fence(&mut self) {
        self.in_code ^= self.state == State::LineStart && self.held.trim_start().starts_with("```");
    }

    fn end_wish(&mut self, catalog: &Catalog) {
        let State::InWish(start) = self.state else { return };
        let is_trimming = |letter: char| letter.is_whitespace() || "*`<>\"'.。".contains(letter);
        let line = self.held[start..].trim_matches(is_trimming);
        let first = line.split(|letter: char| letter.is_whitespace() || ",，".contains(letter)).next();
        let name = first.map(|word| word.trim_matches(is_trimming)).filter(|word| catalog.position(word).is_some());
        if let Some(wish) = if self.stands_alone { Some(line) } else { name }
            && self.wishes.len() < MAX_WISHES
        {
            self.wishes.push(wish.to_owned());
        }
        self.state = State::Plain;
    }

    fn release(&mut self, shown: &mut String) {
        if self.wishes.is_empty() {
            self.has_shown |= !self.held.is_empty();
            shown.push_str(&self.held);
        }
        self.held.clear();
    }
}
