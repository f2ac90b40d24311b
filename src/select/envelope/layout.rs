//! A message as paragraphs, each with what stands around it: tags, a fence, a caption or a JSON key.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::select::terms::is_stop_word;
use crate::text::words;

const MAX_CAPTION_BYTES: usize = 60;
const REQUEST_WORDS: [&str; 7] = ["request", "query", "question", "task", "prompt", "message", "input"];
const OWNER_WORDS: [&str; 6] = ["user", "human", "my", "current", "latest", "new"];
const SETTING_WORDS: [&str; 5] = ["system", "reminder", "environment", "context", "metadata"];

static TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"</?[A-Za-z][[:word:]:.\-]*(?:[ \n][^<>]*)?>").expect("a valid pattern"));
static MEMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""([^"\\]*)" *: *("(?:[^"\\]|\\.)*")"#).expect("a valid pattern"));

/// What the words of a tag, a caption or a key say of the text under them. Most say nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Label {
    #[default]
    None,
    Request,
    /// The client's own notes.
    Setting,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Place {
    #[default]
    Bare,
    Captioned,
    /// With the sizes of the elements around it.
    Enclosed {
        innermost: usize,
        outermost: usize,
    },
    Fenced,
}

#[derive(Default)]
pub(super) struct Paragraph<'a> {
    pub lines: Vec<Cow<'a, str>>,
    pub label: Label,
    pub place: Place,
}

/// Whether it is one line without markup.
pub(super) fn is_plain(message: &str) -> bool {
    let message = message.trim();
    !message.contains('\n') && !message.contains("</") && !is_json(message)
}

pub(super) fn paragraphs(message: &str) -> Vec<Paragraph<'_>> {
    let mut reader = Reader::default();
    let mut outside = Vec::new();
    let mut read = 0;
    for tag in paired_tags(message) {
        reader.read(&message[read..tag.range.start]);
        read = tag.range.end;
        match tag.opens {
            Some(bytes) => {
                outside.push(reader.scope);
                reader.scope = reader.scope.inside(tag.name, bytes);
            }
            None => reader.scope = outside.pop().unwrap_or_default(),
        }
        reader.caption = None;
    }
    reader.read(&message[read..]);
    let mut paragraphs = reader.paragraphs;
    set_ends_apart(&mut paragraphs);
    paragraphs
}

struct Tag<'a> {
    name: &'a str,
    range: Range<usize>,
    /// The size of the element that it opens.
    opens: Option<usize>,
}

/// The tags that open and close an element. The others, as in `Vec<String>`, are text.
fn paired_tags(message: &str) -> Vec<Tag<'_>> {
    let mut paired = Vec::new();
    let mut open: Vec<Tag> = Vec::new();
    let mut open_names: HashMap<&str, usize> = HashMap::new();
    for found in TAG.find_iter(message) {
        let name = found.as_str().trim_start_matches(['<', '/']).split([' ', '\n', '>']).next().unwrap_or_default();
        let tag = Tag { name, range: found.range(), opens: None };
        if !found.as_str().starts_with("</") {
            *open_names.entry(name).or_default() += 1;
            open.push(tag);
        } else if open_names.get(name).is_some_and(|count| *count > 0) {
            while let Some(opening) = open.pop() {
                open_names.entry(opening.name).and_modify(|count| *count -= 1);
                if opening.name == name {
                    paired.extend([Tag { opens: Some(tag.range.start - opening.range.end), ..opening }, tag]);
                    break;
                }
            }
        }
    }
    paired.sort_unstable_by_key(|tag| tag.range.start);
    paired
}

#[derive(Clone, Copy, Default)]
struct Scope {
    label: Label,
    place: Place,
    is_fenced: bool,
}

impl Scope {
    fn inside(self, name: &str, bytes: usize) -> Self {
        let outermost = match self.place {
            Place::Enclosed { outermost, .. } => outermost,
            _ => bytes,
        };
        let label = match label_of(name) {
            Label::None => self.label,
            label => label,
        };
        Self { label, place: Place::Enclosed { innermost: bytes, outermost }, ..self }
    }
}

#[derive(Default)]
struct Reader<'a> {
    paragraphs: Vec<Paragraph<'a>>,
    lines: Vec<Cow<'a, str>>,
    scope: Scope,
    /// A request's caption holds until the next one, and any other for one paragraph.
    caption: Option<Label>,
}

impl<'a> Reader<'a> {
    /// `text` holds no paired tag.
    fn read(&mut self, text: &'a str) {
        for line in text.lines().map(str::trim) {
            if line.starts_with("```") && !line.trim_start_matches('`').contains("```") {
                self.end_paragraph();
                self.scope.is_fenced = !self.scope.is_fenced;
            } else if !line.contains(char::is_alphanumeric) {
                self.end_paragraph();
            } else if self.scope.is_fenced || self.scope.label == Label::Request {
                self.lines.push(line.into());
            } else if is_json(line) {
                self.read_members(line);
            } else {
                self.read_line(line);
            }
        }
        self.end_paragraph();
    }

    fn read_line(&mut self, line: &'a str) {
        let may_label = self.scope.label == Label::None;
        let is_request = |caption: &str| may_label && label_of(caption) == Label::Request;
        if is_caption(line) || line.ends_with(':') && is_request(line) {
            self.end_paragraph();
            // A heading may be all that the user wrote.
            if line.starts_with('#') && !line.contains(':') && words(line).len() > 3 && !is_request(line) {
                self.lines.push(line.into());
            }
            self.caption = Some(if is_request(line) { Label::Request } else { Label::None });
        } else if let Some((_, request)) = line.split_once(": ").filter(|(key, _)| is_request(key)) {
            self.end_paragraph();
            self.caption = Some(Label::Request);
            self.lines.push(request.into());
        } else {
            self.lines.push(line.into());
        }
    }

    fn read_members(&mut self, line: &'a str) {
        self.end_paragraph();
        for (_, [key, value]) in MEMBER.captures_iter(line).map(|member| member.extract()) {
            let Ok(text) = serde_json::from_str::<String>(value) else { continue };
            let Scope { label, place, .. } = self.scope.inside(key, text.len());
            let label = if self.scope.label == Label::Setting { Label::Setting } else { label };
            if text.contains(char::is_alphabetic) && (text.contains(' ') || !text.is_ascii() || label == Label::Request)
            {
                self.paragraphs.push(Paragraph { lines: vec![text.into()], label, place });
            }
        }
    }

    fn end_paragraph(&mut self) {
        if self.lines.is_empty() {
            return;
        }
        let Scope { label, place, is_fenced } = self.scope;
        let (label, place) = match (self.caption, place) {
            _ if is_fenced => (if label == Label::Setting { label } else { Label::None }, Place::Fenced),
            (Some(caption), Place::Bare) => (caption, Place::Captioned),
            (Some(Label::Request), _) => (Label::Request, place),
            _ => (label, place),
        };
        self.paragraphs.push(Paragraph { lines: std::mem::take(&mut self.lines), label, place });
        self.caption = self.caption.filter(|caption| *caption == Label::Request);
    }
}

/// Clients join their notes and the user's words with a single line break, so the first and the last line stand alone.
fn set_ends_apart(paragraphs: &mut Vec<Paragraph>) {
    let can_cut = |paragraph: &Paragraph, at: usize| {
        let is_outside = paragraph.label == Label::None && matches!(paragraph.place, Place::Bare | Place::Captioned);
        let Some([before, after]) = paragraph.lines.get(at.wrapping_sub(1)..at + 1) else { return false };
        let goes_on = after.starts_with(char::is_lowercase) && before.ends_with(|last: char| last.is_alphabetic());
        is_outside && !goes_on && after.starts_with(char::is_alphabetic)
    };
    if let Some(last) = paragraphs.last_mut().filter(|last| can_cut(last, last.lines.len() - 1)) {
        let lines = last.lines.split_off(last.lines.len() - 1);
        paragraphs.push(Paragraph { lines, ..Paragraph::default() });
    }
    if let Some(first) = paragraphs.first_mut().filter(|first| first.place == Place::Bare && can_cut(first, 1)) {
        let lines = vec![first.lines.remove(0)];
        paragraphs.insert(0, Paragraph { lines, ..Paragraph::default() });
    }
}

fn is_json(line: &str) -> bool {
    let inside = line.trim_start_matches(['[', '{', ' ']);
    inside.strip_prefix('"').and_then(|rest| rest.split_once('"')).is_some_and(|(_, rest)| rest.starts_with(':'))
}

/// A heading, a line between ornaments, or some nouns before a colon: "Open tabs:", but not "Translate this:".
fn is_caption(line: &str) -> bool {
    if line.len() > MAX_CAPTION_BYTES {
        return false;
    }
    let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
    let ornaments = [("--", "--"), ("==", "=="), ("**", "**"), ("[", "]"), ("【", "】")];
    let is_ornate = ornaments.iter().any(|(left, right)| line.starts_with(left) && line.ends_with(right));
    is_heading
        || is_ornate
        || line.ends_with(':') && line.is_ascii() && !words(line).iter().any(|word| is_stop_word(word))
}

fn label_of(name: &str) -> Label {
    if name.len() > MAX_CAPTION_BYTES {
        return Label::None;
    }
    let words = words(name);
    let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
    let is_owned = words.first().is_some_and(|first| OWNER_WORDS.contains(&first.as_str()));
    match words.len() {
        _ if has(&SETTING_WORDS) => Label::Setting,
        1 if has(&REQUEST_WORDS) => Label::Request,
        2..=4 if is_owned && REQUEST_WORDS.contains(&words[1].as_str()) && !has(&["end", "id", "time"]) => {
            Label::Request
        }
        _ => Label::None,
    }
}
