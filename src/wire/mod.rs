//! The providers' formats. Bytes that we did not edit leave as they arrived.
//!
//! Each folder knows one format. It gives the core a small read-only view and patches the original
//! document; nothing is translated from one format to another. A new format is one more folder and
//! one more entry in [`FORMATS`].

mod answer;
mod anthropic;
mod chat;
mod draft;
mod file;
mod gemini;
mod openai;
mod request;
mod responses;
mod stream;
mod toolset;

pub(crate) use answer::{Answer, Block, Ending, Kind, Usage, UsageKeys};
pub(crate) use draft::Draft;
pub(crate) use file::ToolsFile;
pub(crate) use request::{Obstacle, Patch, Replay, Reply, Request, View};
pub(crate) use stream::{Decoder, Encoder, Framing, Piece, Sink, Step};
pub(crate) use toolset::{Declaration, Shape, Toolset};

use http::{HeaderMap, StatusCode, Uri};

use crate::catalog::Tool;
use crate::conversation::{Message, Role};
use crate::json::{Json, Object, object};

pub(crate) static FORMATS: [&dyn Format; 4] =
    [&chat::Chat, &responses::Responses, &anthropic::Anthropic, &gemini::Gemini];

/// What a path asks of the provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Generate,
    CountTokens,
}

/// The format and endpoint of a POST to `path`.
pub(crate) fn detect(path: &str) -> Option<(&'static dyn Format, Endpoint)> {
    let path = path.trim_end_matches('/');
    FORMATS.iter().find_map(|format| Some((*format, format.endpoint(path)?)))
}

/// The format whose provider should get a request, also for paths that we only forward.
pub(crate) fn owner(uri: &Uri, headers: &HeaderMap) -> &'static dyn Format {
    let by_path = detect(uri.path()).map(|(format, _)| format);
    by_path.or_else(|| FORMATS.iter().copied().find(|format| format.claims(uri, headers))).unwrap_or(FORMATS[0])
}

pub(crate) trait Format: Send + Sync {
    fn name(&self) -> &'static str;

    /// Formats of one provider share an upstream.
    fn provider(&self) -> &'static str;

    fn endpoint(&self, path: &str) -> Option<Endpoint>;

    /// Whether a request to some other path is meant for this format's provider.
    fn claims(&self, _uri: &Uri, _headers: &HeaderMap) -> bool {
        false
    }

    /// What an entry of a tools list is.
    fn shape(&self, entry: &Object) -> Shape;

    /// A non-strict entry for a tool that the client did not send.
    fn declare(&self, tool: &Tool) -> Json;

    /// Entries as the value of `tools`.
    fn tool_list(&self, entries: Vec<Json>) -> Json {
        entries.into()
    }

    /// The members of a request that make no sense without tools.
    fn tool_keys(&self) -> &'static [&'static str] {
        &["tools", "tool_choice", "parallel_tool_calls"]
    }

    /// The path and the body of a request that says nothing yet.
    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object);

    /// A request whose answer no later one continues.
    fn unstored(&self, body: Json) -> Json {
        body
    }

    /// The header that carries an API key, and what precedes the key.
    fn key_header(&self) -> (&'static str, &'static str) {
        ("authorization", "Bearer ")
    }

    fn version_header(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// `None` where the body is not a request of this format.
    fn read(&self, body: &Object, uri: &Uri) -> Option<View>;

    fn read_item(&self, item: &Json) -> Message;

    fn write(&self, request: &Request, patch: Patch) -> Json;

    /// Whether the model is known to take tools in mid-conversation; `None` if the format cannot.
    fn loads_natively(&self, _model: &str) -> Option<bool> {
        None
    }

    /// Whether the model signs its reasoning together with all that precedes it.
    fn signs_prefix(&self, _model: &str) -> bool {
        false
    }

    /// Whether only a call's result can load a tool, which must then be declared as deferred.
    fn loads_by_result(&self) -> bool {
        false
    }

    /// A call as if the model had made it. `id` gets the format's prefix.
    fn new_call(&self, id: &str, name: &str, arguments: &Json) -> Block;

    /// An assistant's item that holds only `text`, and that no provider has issued.
    fn assistant_text(&self, text: &str) -> Json {
        object! {"role": "assistant", "content": text}.into()
    }

    /// What the model said, as items of the history.
    fn said(&self, request: &Request, blocks: &[Block]) -> Vec<Json>;

    /// Our replies, as items of the history.
    fn replies(&self, request: &Request, replies: &[Reply]) -> Vec<Json>;

    /// The model's true answer and the results that follow it.
    fn replay(&self, replay: Replay) -> Vec<Json> {
        // Nothing may come between a call and its result.
        let (results, notes): (Vec<_>, Vec<_>) =
            replay.results.iter().cloned().partition(|item| self.read_item(item).role == Role::Tool);
        [replay.answer, &results, replay.following, &notes].concat()
    }

    /// An assistant's item that needs no valid signature; `None` if nothing is left of it.
    fn without_reasoning(&self, item: &Json) -> Option<Json>;

    fn read_answer(&self, body: Object) -> Option<Answer>;

    /// Whether a whole answer stopped at its bound on tokens.
    fn is_cut(&self, body: &Object) -> bool;

    /// Whether an answer repeats parts of its request, so that even an unedited one must be rewritten.
    fn echoes(&self) -> bool {
        false
    }

    fn write_answer(&self, request: &Request, ending: &Ending) -> Json;

    fn usage_keys(&self) -> &'static UsageKeys;

    /// `like`, a text block or none, holding `text`.
    fn text_block(&self, like: Option<&Block>, text: &str) -> Block;

    /// The call `like`, made to another tool.
    fn call_block(&self, like: &Block, namespace: Option<&str>, name: &str, arguments: &Json) -> Block;

    fn decoder(&self) -> Box<dyn Decoder>;

    /// `request` is the body as the client sent it.
    fn encoder(&self, request: &Object) -> Box<dyn Encoder>;

    /// An error of our own, in the provider's shape.
    fn error(&self, status: StatusCode, message: &str) -> Object;
}

/// The first version in a model's name after `family`: `claude-opus-4-5-20251101` is (4, 5).
fn version(model: &str, family: &str) -> Option<(u32, u32)> {
    let (_, rest) = model.split_once(family)?;
    let mut parts =
        rest.split(['-', '.', '@', '[', ':']).skip_while(|part| !part.starts_with(|c: char| c.is_ascii_digit()));
    let major = parts.next()?.parse().ok()?;
    // A date may follow the major version.
    Some((major, parts.next().filter(|part| part.len() <= 2).and_then(|part| part.parse().ok()).unwrap_or(0)))
}
