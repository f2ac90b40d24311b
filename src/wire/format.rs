//! What a format has to say, job by job. A type that does all six is a [`Format`].

use http::{HeaderMap, StatusCode, Uri};

use super::answer::{Answer, Block, Ending, UsageKeys};
use super::model;
use super::request::{Effect, Patch, Replay, Reply, Request, View};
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
    /// A summary that is to stand for the conversation.
    Compact,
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
    /// Converse and InvokeModel.
    Bedrock,
    /// Claude and Gemini under a project of Google Cloud.
    Vertex,
    /// `/api/chat`.
    Ollama,
}

impl Vendor {
    /// As in `--openai-upstream`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Bedrock => "bedrock",
            Self::Vertex => "vertex",
            Self::Ollama => "ollama",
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

    /// A request that continues a thread, with the `tools` that the client created the thread with.
    fn with_tools(&self, request: &Request, uri: &Uri, tools: &Json) -> Option<Request> {
        let body = self.offering(request.body.clone(), tools.clone());
        Some(Request { view: self.read(&body, uri)?.into(), body, ..Request::default() })
    }
}

impl<T: Api + ToolLists + Requests + History + Answers + Streams + Send + Sync> Format for T {}

/// Where the format is served, and how a provider of it is addressed.
pub(crate) trait Api {
    fn name(&self) -> &'static str;

    /// Formats of one vendor share an upstream.
    fn vendor(&self) -> Vendor;

    fn endpoint(&self, path: &str) -> Option<Endpoint>;

    /// Whether `body` is of this format, at a path that another format has too.
    fn takes(&self, _endpoint: Endpoint, _body: &[u8]) -> bool {
        true
    }

    /// The model, where the path names it and the body does not.
    fn model_in(&self, _path: &str) -> Option<String> {
        None
    }

    /// Whether a request to some other path is meant for this format's provider.
    fn claims(&self, _uri: &Uri, _headers: &HeaderMap) -> bool {
        false
    }

    /// The version that opens the format's paths, where some clients expect the base URL to hold it and others add it.
    fn disputed_version(&self) -> Option<&'static str> {
        None
    }

    /// The path and the body of a request that says nothing yet.
    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object);

    /// The same request, for an answer in server-sent events.
    fn streamed(&self, path: &str, body: Object) -> (String, Object) {
        (path.to_owned(), body.with("stream", true))
    }

    /// A request whose answer the provider is not to keep.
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

    /// `error` as one on which clients send their whole conversation again, in a new thread.
    fn as_lost_thread(&self, error: Object) -> Object {
        error
    }
}

/// How the format declares tools, at the start and later.
pub(crate) trait ToolLists {
    /// What an entry of a tools list is.
    fn shape(&self, entry: &Object) -> Shape;

    /// A non-strict entry for a tool that the client did not send.
    fn declare(&self, tool: &Tool) -> Json;

    /// An `entry` of [`Self::declare`] whose calls the provider must hold to its schema.
    fn as_strict(&self, entry: &Json) -> Json {
        entry.open().with("strict", true).into()
    }

    /// Entries as the value of `tools`.
    fn tool_list(&self, entries: Vec<Json>) -> Json {
        entries.into()
    }

    /// `body` with that value as its tools.
    fn offering(&self, body: Object, tools: Json) -> Object {
        body.with("tools", tools)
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

    /// Whether a tool that was loaded natively can be declared too, as `tool_choice` needs it to be.
    fn takes_a_tool_twice(&self, _model: &str) -> bool {
        true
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

    /// `None` where sending the request again, [unstored](Api::unstored), can change nothing.
    fn effect(&self, request: &Request) -> Option<Effect>;

    /// Whether the model signs its reasoning together with all that precedes it.
    fn signs_prefix(&self, model: &str) -> bool {
        model::signs_prefix(model)
    }

    /// Whether the cached prefix holds [`Patch::system`]. If not, it holds only the items.
    fn caches_system(&self, _model: &str) -> bool {
        true
    }

    /// Whether the server drops the start of a prompt that is too long, and answers all the same.
    fn cuts_long_prompts(&self) -> bool {
        false
    }

    /// Whether a chat template may stand behind the request, which refuses a user's message after another, or after
    /// a result.
    fn may_need_alternation(&self, model: &str) -> bool {
        !model::takes_roles_in_any_order(model)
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

    /// An item with instructions, for a model that does not [cache the system prompt](Requests::caches_system).
    fn system_text(&self, text: &str) -> Json {
        object! {"role": "developer", "content": text}.into()
    }

    /// One item that says what `first` does, a user's message or a result, and then the user's message `second`.
    fn joined(&self, _first: &Json, _second: &Json) -> Option<Json> {
        None
    }

    /// Whether only an answer may follow a system message in mid-conversation.
    fn system_precedes_answer(&self) -> bool {
        false
    }

    /// Whether `item` is a system message that the model no longer sees once a result follows it.
    fn lapses(&self, _item: &Json) -> bool {
        false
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

    /// The items of one answer, so that they need no valid signature.
    fn unsigned(&self, answer: &[Json]) -> Vec<Json> {
        answer.iter().filter_map(|item| self.without_reasoning(item)).collect()
    }
}

/// An answer that is whole.
pub(crate) trait Answers {
    fn read_answer(&self, body: Object) -> Option<Answer>;

    /// Whether a whole answer stopped at its bound on tokens.
    fn is_cut(&self, body: &Object) -> bool;

    /// Whether the answer bears traces of our request, so that even an unedited one must be rewritten.
    fn echoes(&self, _request: &Request) -> bool {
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

    /// The places of the calls to built-in tools that are still at work. Only results may follow those.
    fn open_work(&self, _blocks: &[Block]) -> Vec<usize> {
        Vec::new()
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
