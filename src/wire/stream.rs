//! A streamed answer as pieces that the core can forward, hold or drop without knowing their format.

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_TYPE;

use super::{Answer, Block, Ending, eventstream};
use crate::json::{Json, Object};

/// What some streams send after their last event. It is no JSON.
pub(crate) const END_OF_STREAM: &str = "[DONE]";

/// How a stream separates its events.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framing {
    Sse,
    /// One JSON array that arrives by degrees.
    Array,
    /// One JSON object on each line.
    Lines,
    /// AWS's event stream.
    Binary,
}

impl Framing {
    /// How an answer with these headers and this body was streamed; `None` if it came whole.
    pub fn of(headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let types = [
            ("text/event-stream", Self::Sse),
            ("application/x-ndjson", Self::Lines),
            (eventstream::CONTENT_TYPE, Self::Binary),
        ];
        let declared = types.into_iter().find(|(kind, _)| has_content_type(headers, kind)).map(|(_, framing)| framing);
        declared.or_else(|| body.trim_ascii_start().starts_with(b"[").then_some(Self::Array))
    }

    /// Whether an answer with these headers may be such a stream. A server can ignore the wish for one.
    pub fn fits(self, headers: &HeaderMap) -> bool {
        self == Self::Array || !has_content_type(headers, "application/json")
    }
}

fn has_content_type(headers: &HeaderMap, kind: &str) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(kind.as_bytes()))
}

/// What a piece means to the client. A `usize` is the block's place in [`Answer::blocks`].
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Step {
    /// Opens the answer.
    Start,
    /// Opens a call to the named tool.
    Call(usize, String),
    Text(usize, String),
    /// Anything else that a client could show: reasoning, arguments, an image.
    Progress(usize),
    /// Belongs to a block but shows nothing: its opening, its signature.
    Quiet(usize),
    /// Nothing more will be added to the block's text.
    Close(usize),
    /// Belongs to no block.
    Aside,
    /// The provider gave up.
    Error,
}

#[derive(Debug, Clone)]
pub(crate) struct Piece {
    pub step: Step,
    pub event: Object,
}

impl Piece {
    pub fn block(&self) -> Option<usize> {
        match self.step {
            Step::Call(at, _) | Step::Text(at, _) | Step::Progress(at) | Step::Quiet(at) | Step::Close(at) => Some(at),
            Step::Start | Step::Aside | Step::Error => None,
        }
    }
}

/// Reads one attempt. It keeps the events that end the stream for [`Answer::envelope`].
pub(crate) trait Decoder: Send {
    fn event(&mut self, event: Object) -> Vec<Piece>;

    /// The stream said `[DONE]`.
    fn done(&mut self) {}

    /// The stream has ended: the pieces that waited for what might follow.
    fn flush(&mut self) -> Vec<Piece> {
        Vec::new()
    }

    /// All that has come, even of a stream that was cut short.
    fn finish(&mut self) -> Answer;
}

/// Writes the one answer that the client sees, with one id and no gap in its numbering.
pub(crate) trait Encoder: Send {
    fn piece(&mut self, piece: Piece, sink: &mut Sink);

    /// A block that was held back, all at once.
    fn block(&mut self, block: &Block, sink: &mut Sink);

    /// The pieces that follow come from another attempt.
    fn next_attempt(&mut self) {}

    /// Whether events open and close each block, so that no attempt can follow one that broke off in a block.
    fn closes_blocks(&self) -> bool {
        true
    }

    fn finish(&mut self, ending: &Ending, sink: &mut Sink);

    fn keep_alive(&mut self, sink: &mut Sink) {
        sink.keep_alive();
    }

    /// Ends the stream with `error`, a body in the provider's shape.
    fn fail(&mut self, error: Object, sink: &mut Sink);

    /// The id by which the client will continue this answer.
    fn continuation(&self) -> Option<String> {
        None
    }
}

/// Bytes on their way to the client.
pub(crate) struct Sink {
    framing: Framing,
    bytes: Vec<u8>,
    opened: bool,
}

impl Sink {
    pub fn new(framing: Framing) -> Self {
        Self { framing, bytes: Vec::new(), opened: false }
    }

    pub fn send(&mut self, event: &Object) {
        self.raw("", Json::from(event).as_str());
    }

    /// Sends `event` under the name in its `type`.
    pub fn send_named(&mut self, event: &Object) {
        self.raw(&event.text("type").replace(['\r', '\n'], ""), Json::from(event).as_str());
    }

    pub fn raw(&mut self, name: &str, data: &str) {
        match self.framing {
            Framing::Array => self.write(&[if self.opened { ",\r\n" } else { "[" }, data]),
            Framing::Lines => self.write(&[data, "\n"]),
            Framing::Binary => eventstream::write_message(name, data, &mut self.bytes),
            Framing::Sse => {
                if !name.is_empty() {
                    self.write(&["event: ", name, "\n"]);
                }
                data.split(['\r', '\n']).for_each(|line| self.write(&["data: ", line, "\n"]));
                self.blank_line();
            }
        }
        self.opened = true;
    }

    fn write(&mut self, texts: &[&str]) {
        texts.iter().for_each(|text| self.bytes.extend_from_slice(text.as_bytes()));
    }

    pub fn keep_alive(&mut self) {
        match self.framing {
            Framing::Sse => self.write(&[": keep-alive\n\n"]),
            Framing::Array => self.blank_line(),
            // Clients parse every line, even an empty one.
            Framing::Lines => self.write(&[" "]),
            // Clients pass over an event of a type that they do not know.
            Framing::Binary => self.raw("", r#"{"ping":{}}"#),
        }
    }

    /// Traffic that even a client without a full SSE parser skips.
    pub fn blank_line(&mut self) {
        self.bytes.push(b'\n');
    }

    pub fn close(&mut self) {
        if self.framing == Framing::Array {
            self.write(&[if self.opened { "\n]" } else { "[]" }]);
        }
    }

    pub fn take(&mut self) -> Option<Bytes> {
        (!self.bytes.is_empty()).then(|| std::mem::take(&mut self.bytes).into())
    }
}

/// Numbers the blocks that reach the client from zero, across attempts.
#[derive(Default)]
pub(super) struct Numbering {
    of_attempt: std::collections::HashMap<usize, usize>,
    next: usize,
}

impl Numbering {
    pub fn of(&mut self, block: usize) -> usize {
        let fresh = self.next;
        let number = *self.of_attempt.entry(block).or_insert(fresh);
        self.next += usize::from(number == fresh);
        number
    }

    pub fn fresh(&mut self) -> usize {
        self.next += 1;
        self.next - 1
    }

    pub fn next_attempt(&mut self) {
        self.of_attempt.clear();
    }
}
