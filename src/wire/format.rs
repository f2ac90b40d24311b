//! What a format has to say, job by job. A type that does all six is a [`Format`].

use http::{HeaderMap, StatusCode, Uri};

use super::answer::{Answer, Block, Ending, UsageKeys};
use super::request::{Patch, Replay, Reply, Request, View};
use super::stream::{Decoder, Encoder};
use super::toolset::Shape;
use crate::catalog::Tool;
use crate::conversation::{Message, Role};
use crate::json::{Json, Object, object};

/// What a path asks of the provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Generate,
    CountTokens,
}

/// Whose API a format is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Vendor {
    /// Chat Completions and Responses.
    OpenAi,
    /// Messages.
    Anthropic,
    /// `generateContent`.
    Gemini,
}

impl Vendor {
    /// As in `--openai-upstream`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }
}

pub(crate) trait Format: Api + ToolLists + Requests + History + Answers + Streams + Send + Sync {
    /// The body with `patch` applied. Providers refuse an empty list of tools, and a choice among none.
    fn patched(&self, request: &Request, patch: Patch) -> Json {
        let is_toolless = patch.tool_lists.as_ref().is_some_and(|lists| lists.iter().all(Vec::is_empty));
        let body = self.write(request, patch);
        if is_toolless { self.tool_keys().iter().fold(body.open(), |body, key| body.without(key)).into() } else { body }
    }
}

impl<T: Api + ToolLists + Requests + History + Answers + Streams + Send + Sync> Format for T {}

/// Where the format is served, and how a provider of it is addressed.
pub(crate) trait Api {
    fn name(&self) -> &'static str;

    /// Formats of one vendor share an upstream.
    fn vendor(&self) -> Vendor;

    fn endpoint(&self, path: &str) -> Option<Endpoint>;

    /// Whether a request to some other path is meant for this format's provider.
    fn claims(&self, _uri: &Uri, _headers: &HeaderMap) -> bool {
        false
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

    /// An error of our own, in the provider's shape.
    fn error(&self, status: StatusCode, message: &str) -> Object;
}

/// How the format declares tools, at the start and later.
pub(crate) trait ToolLists {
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

    /// Whether the model is known to take tools in mid-conversation; `None` if the format cannot.
    fn loads_natively(&self, _model: &str) -> Option<bool> {
        None
    }

    /// Whether only a call's result can load a tool, which must then be declared as deferred.
    fn loads_by_result(&self) -> bool {
        false
    }

    /// The most tools that one request may declare.
    fn max_tools(&self) -> usize {
        128
    }
}

/// Reads a request, and writes it again with our edits.
pub(crate) trait Requests {
    /// `None` where the body is not a request of this format.
    fn read(&self, body: &Object, uri: &Uri) -> Option<View>;

    fn write(&self, request: &Request, patch: Patch) -> Json;

    /// Whether the model signs its reasoning together with all that precedes it.
    fn signs_prefix(&self, _model: &str) -> bool {
        false
    }
}

/// The items of a conversation.
pub(crate) trait History {
    fn read_item(&self, item: &Json) -> Message;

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

    /// An assistant's item with these `ids`, one for each of its calls.
    fn with_call_ids(&self, item: &Json, ids: &[&str]) -> Json;

    /// An assistant's item that needs no valid signature; `None` if nothing is left of it.
    fn without_reasoning(&self, item: &Json) -> Option<Json>;
}

/// An answer that is whole.
pub(crate) trait Answers {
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

    /// The call `like`, made to another tool; `None` if the format has no place for such `arguments`.
    fn call_block(&self, like: &Block, namespace: Option<&str>, name: &str, arguments: &str) -> Option<Block>;

    /// `call` with other arguments.
    fn with_arguments(&self, call: &Block, arguments: &Json) -> Block {
        let name = call.call().map(|call| call.name.as_str()).unwrap_or_default();
        self.call_block(call, None, name, arguments.as_str()).unwrap_or_else(|| call.clone())
    }

    /// `call` with an id, where the format wants one and the server has left it out.
    fn identified(&self, call: &Block, _id: &str) -> Block {
        call.clone()
    }

    /// Whether `block` is a summary, from which on the provider ignores all that precedes it.
    fn is_compaction(&self, block: &Block) -> bool {
        block.raw.is("type", "compaction")
    }

    /// Whether `block` is reasoning that the provider accepts again only among the items that it came with.
    fn is_bound_reasoning(&self, _block: &Block) -> bool {
        false
    }
}

/// An answer that is streamed.
pub(crate) trait Streams {
    fn decoder(&self) -> Box<dyn Decoder>;

    /// `request` is the body as the client sent it.
    fn encoder(&self, request: &Object) -> Box<dyn Encoder>;
}
