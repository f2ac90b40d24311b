//! A request as the core sees it, and the edits that the core can ask for.

use std::sync::Arc;

use bytestring::ByteString;

use super::{Framing, Toolset};
use crate::conversation::{Call, Image, Message};
use crate::json::{Json, Object};
use crate::untrimmed::Untrimmed;

/// What a format reads from a request body.
#[derive(Default)]
pub(crate) struct View {
    pub model: String,
    /// How the client wants its answer streamed, if at all.
    pub framing: Option<Framing>,
    /// The lists that make up the catalog.
    pub tool_lists: Vec<Json>,
    /// A list of functions in an older shape, which we leave alone.
    pub legacy_tools: Option<Json>,
    /// Instructions that stand outside the history.
    pub system: ByteString,
    /// Instructions that the provider holds, with their variables.
    pub template: Option<Json>,
    pub items: Vec<Json>,
    /// One for each of `items`.
    pub messages: Vec<Message>,
    /// The model must call a tool.
    pub forced: bool,
    /// Tools that `tool_choice` or the history refers to, which must stay declared.
    pub named: Vec<String>,
    pub obstacle: Option<Obstacle>,
    /// The stored answer that this request continues.
    pub previous: Option<String>,
    /// The provider caches only on request, and this one does not ask.
    pub uncached: bool,
    /// Every assistant turn must open with signed reasoning, so we cannot write one.
    pub needs_reasoning: bool,
    /// A proxy translates the request for a model that then writes `{}` for any object without properties.
    pub empties_open_objects: bool,
    /// A built-in tool is still at work, so that nothing but results may follow the last answer.
    pub takes_only_results: bool,
    /// It asks for a summary of the conversation, or for the size of one that has had its answer.
    pub only_reviews: bool,
    /// The answer repeats the user's messages, so the client would see a note of ours among them.
    pub repeats_user: bool,
    /// The provider keeps the answer, so that a later request can continue it.
    pub stores_answer: bool,
    pub thread: Option<Thread>,
    /// It asks the cache to keep its prefix for an hour.
    pub caches_for_an_hour: bool,
}

/// A conversation whose tools and system prompt the provider keeps too, and never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Thread {
    Created,
    /// From an answer that came through a gateway. The request holds only what is new.
    Continued,
}

/// Why no tool may be dropped from a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// We could not ask again; schemas may still be simplified.
    NoRetry(Untrimmed),
    /// The request is not ours to edit.
    HandsOff(Untrimmed),
}

impl Obstacle {
    pub fn reason(self) -> Untrimmed {
        let (Self::NoRetry(reason) | Self::HandsOff(reason)) = self;
        reason
    }
}

/// What a request may do at the provider, besides getting an answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// The provider runs some of its tools. Any kind that is not known to run at the client counts as such.
    ServerTools,
    /// It belongs to a conversation that the provider keeps, or uses a prompt that is stored there with its tools.
    Stored,
}

impl Effect {
    pub(super) fn of(is_stored: bool, has_server_tools: bool) -> Option<Self> {
        if is_stored { Some(Self::Stored) } else { has_server_tools.then_some(Self::ServerTools) }
    }
}

/// A request's body. `known` may give the list of tools with which a text starts, which is then not scanned.
pub(crate) fn parse_body(text: ByteString, known: impl Fn(&str) -> Option<Json>) -> Option<Object> {
    Object::parse_knowing(text, |key, rest| (key.as_str() == "\"tools\"").then(|| known(rest)).flatten())
}

#[derive(Clone, Default)]
pub(crate) struct Request {
    pub body: Object,
    pub view: Arc<View>,
    pub toolset: Arc<Toolset>,
}

/// `None` and empty leave the client's own in place.
#[derive(Default)]
pub(crate) struct Patch {
    /// One for each of [`View::tool_lists`].
    pub tool_lists: Option<Vec<Vec<Json>>>,
    /// Text to follow the client's instructions.
    pub system: Option<String>,
    pub items: Option<Vec<Json>>,
    pub previous: Option<String>,
    /// Tools to declare once more under these names, which `tool_choice` then gives in place of their own.
    pub aliases: Vec<(usize, String)>,
}

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.tool_lists.is_none() && self.system.is_none() && self.items.is_none() && self.previous.is_none()
    }
}

/// What we tell the model: the result of one of its calls, or else a note.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reply {
    pub call: Option<Call>,
    pub text: String,
    /// Only a note can hold them.
    pub images: Vec<Image>,
    /// Tools to load by the format's native route.
    pub load: Vec<usize>,
}

impl Reply {
    /// A note's text in a part like `text_part`, unless it is blank, and then its images.
    pub(super) fn parts(&self, text_part: Object, image: impl Fn(&Image) -> Object) -> Vec<Object> {
        let text = (!self.text.trim().is_empty()).then(|| text_part.with("text", &self.text));
        text.into_iter().chain(self.images.iter().map(image)).collect()
    }
}

/// One recorded answer, to be put back in place of what the client saw.
pub(crate) struct Replay<'a> {
    /// The answer as the client sent it back.
    pub theirs: &'a [Json],
    pub answer: &'a [Json],
    /// Our results for the calls that the client never saw.
    pub results: &'a [Json],
    /// Where those calls stand among the answer's calls.
    pub hidden_calls: &'a [usize],
    /// The client's own results.
    pub following: &'a [Json],
}
