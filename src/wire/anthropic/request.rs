//! Requests: their paths, their tools and their bodies.

use http::{HeaderMap, StatusCode, Uri};

use super::content::{blocks, mentions};
use super::{Anthropic, history, thread};
use crate::catalog::Tool;
use crate::conversation::{Message, Role};
use crate::json::{Json, Object, object};
use crate::untrimmed::Untrimmed;
use crate::wire::cache_markers::{has_marker, with_cached_part};
use crate::wire::format::{Api, History, Requests, ToolLists};
use crate::wire::model::{is_gemini, signs_prefix, version};
use crate::wire::openai::{effect_of_extensions, read_content};
use crate::wire::{Effect, Endpoint, Obstacle, Patch, Request, Shape, Thread, Vendor, View, bedrock};

impl Api for Anthropic {
    fn name(&self) -> &'static str {
        match self {
            Self::Direct => "anthropic",
            Self::Vertex => "vertex",
            Self::Bedrock => "invoke",
        }
    }

    fn vendor(&self) -> Vendor {
        match self {
            Self::Direct => Vendor::Anthropic,
            Self::Vertex => Vendor::Vertex,
            Self::Bedrock => Vendor::Bedrock,
        }
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        self.endpoint_at(path)
    }

    fn takes(&self, endpoint: Endpoint, body: &[u8]) -> bool {
        /// The first member of `input` says what Bedrock is to count.
        const HEAD: usize = 200;
        let head = &body[..body.len().min(HEAD)];
        *self != Self::Bedrock
            || endpoint == Endpoint::Generate
            || memchr::memmem::find(head, b"\"invokeModel\"").is_some()
    }

    fn model_in(&self, path: &str) -> Option<String> {
        self.model_at(path)
    }

    fn claims(&self, _: &Uri, headers: &HeaderMap) -> bool {
        *self == Self::Direct && headers.contains_key("anthropic-version")
    }

    fn disputed_version(&self) -> Option<&'static str> {
        (*self == Self::Direct).then_some("v1")
    }

    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object) {
        let (path, body) = self.blank_request(model);
        (path, body.with("max_tokens", max_tokens.unwrap_or(4096)))
    }

    fn key_header(&self) -> (&'static str, &'static str) {
        if *self == Self::Direct { ("x-api-key", "") } else { ("authorization", "Bearer ") }
    }

    fn version_header(&self) -> Option<(&'static str, &'static str)> {
        (*self == Self::Direct).then_some(("anthropic-version", "2023-06-01"))
    }

    fn error(&self, status: StatusCode, message: &str) -> Object {
        if *self == Self::Bedrock {
            return bedrock::error(status, message);
        }
        let kind = match status.as_u16() {
            401 => "authentication_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            503 => "overloaded_error",
            504 => "timeout_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        object! {"type": "error", "error": object! {"type": kind, "message": message}}
    }

    fn as_lost_thread(&self, error: Object) -> Object {
        thread::as_lost(error)
    }
}

impl ToolLists for Anthropic {
    fn shape(&self, entry: &Object) -> Shape {
        if (!entry.has("type") || entry.is("type", "custom")) && entry.has("input_schema") {
            return Shape::Function { wrapper: None, schema_key: "input_schema", prune: true };
        }
        Shape::Other
    }

    fn declare(&self, tool: &Tool) -> Json {
        tool.definition("input_schema").into()
    }

    fn loads_natively(&self, model: &str) -> Option<bool> {
        Some(version(model, "claude").is_some_and(|version| version >= (4, 5)))
    }

    fn loads_by_result(&self) -> bool {
        true
    }

    fn max_tools(&self) -> usize {
        10_000
    }
}

impl Requests for Anthropic {
    fn read(&self, body: &Object, uri: &Uri) -> Option<View> {
        let body = &self.unwrapped(body)?;
        let items = body.get("messages").filter(|messages| messages.is_array())?.items();
        let messages: Vec<Message> = items.iter().map(|item| self.read_item(item)).collect();
        let choice = body.open("tool_choice");
        let mut named = history::referenced_tools(&items);
        named.extend(choice.get("name").map(|name| name.text().into()));
        let mut system = Message::empty(Role::System);
        read_content(&mut system, body.get("system"));
        let (thread, previous) = thread::read(body);
        let last_answer = messages.last().filter(|last| last.role == Role::Assistant);
        let counts = self.endpoint(uri.path().trim_end_matches('/')) == Some(Endpoint::CountTokens);
        let only_reviews = if counts { last_answer.is_some() } else { body.has("compaction") };
        let resumes = body.has("resumption") && !body.open("resumption").is("type", "disabled");
        let obstacle = if body.get("tools").is_some_and(runs_tool_search) {
            Some(Obstacle::HandsOff(Untrimmed::ClientToolSearch))
        } else if body.has("thread") && thread.is_none() || resumes {
            Some(Obstacle::HandsOff(Untrimmed::Thread))
        } else {
            // A paused turn ends with the assistant too, but with a built-in tool's blocks.
            let prefill = last_answer.filter(|last| last.attachments.is_empty() && !only_reviews);
            prefill.map(|_| Obstacle::NoRetry(Untrimmed::Prefill))
        };
        let mentioned = |text: &str| body.members().any(|(_, value)| mentions(value, text));
        let uncached = !body.has("cache_control") && !mentioned("\"cache_control\"");
        Some(View {
            model: self.model_at(uri.path()).unwrap_or_else(|| body.text("model").into()),
            empties_open_objects: is_gemini(&body.text("model")),
            framing: self.framing(uri.path(), body),
            tool_lists: body.get("tools").cloned().into_iter().collect(),
            system: system.text,
            forced: choice.is("type", "any") || choice.is("type", "tool"),
            uncached,
            caches_for_an_hour: !uncached && (mentioned("\"ttl\":\"1h\"") || mentioned("\"ttl\": \"1h\"")),
            takes_only_results: history::has_open_work(&items, &messages),
            only_reviews,
            stores_answer: thread.is_some(),
            thread,
            previous,
            needs_reasoning: body.open("thinking").is("type", "enabled"),
            items,
            messages,
            named,
            obstacle,
            ..View::default()
        })
    }

    fn write(&self, request: &Request, patch: Patch) -> Json {
        let mut body = self.unwrapped(&request.body).unwrap_or_default();
        thread::unmark_diagnostics(&mut body);
        if let Some(items) = patch.items {
            body.set("messages", items);
        }
        if request.view.thread == Some(Thread::Continued) {
            let id = patch.previous.as_ref().or(request.view.previous.as_ref());
            return self.wrapped(&request.body, thread::continuing(body, id.map_or("", String::as_str)));
        }
        if let Some(tools) = patch.tool_lists.and_then(|mut lists| lists.pop()) {
            body.set("tools", tools);
        }
        if let Some(text) = patch.system {
            body.set("system", system_with(&body, &text, self.signs_prefix(&request.view.model)));
        }
        self.wrapped(&request.body, body)
    }

    fn effect(&self, request: &Request) -> Option<Effect> {
        let body = &request.body;
        let has_server_tools = body.has("container") || !body.objects("tools").iter().all(runs_at_client);
        Effect::of(body.has("thread"), has_server_tools).or_else(|| effect_of_extensions(body))
    }

    fn signs_prefix(&self, model: &str) -> bool {
        signs_prefix(model) || bedrock::hides_its_model(model)
    }
}

/// Ours is always a block of its own: text merged into Claude Code's first block is lost. Where the prefix
/// `is_signed`, its place must not depend on the client's markers, which move.
fn system_with(body: &Object, text: &str, is_signed: bool) -> Vec<Object> {
    const MAX_MARKERS: usize = 4;
    let (theirs, ours) = (blocks(body.get("system")), object! {"type": "text", "text": text});
    if body.has("cache_control") || body.get("messages").is_some_and(has_marker) {
        return [theirs, vec![ours]].concat();
    }
    let tools = body.get("tools").filter(|tools| has_marker(tools)).map(Json::items).unwrap_or_default();
    let marked = tools.iter().filter(|tool| has_marker(tool));
    let mut markers: Vec<Json> = marked.filter_map(|tool| tool.open().remove("cache_control")).collect();
    let of_tools = (markers.len() < MAX_MARKERS).then(|| markers.pop()).flatten();
    with_cached_part(theirs, ours, of_tools, is_signed)
}

fn runs_at_client(tool: &Object) -> bool {
    let kind = tool.text("type");
    kind.is_empty()
        || ["custom", "bash_", "text_editor_", "computer_", "memory_"].iter().any(|start| kind.starts_with(start))
}

fn runs_tool_search(tools: &Json) -> bool {
    (mentions(tools, "\"tool_search_tool") || mentions(tools, "\"ToolSearch\"") || mentions(tools, "\"defer_loading\""))
        && tools.items().iter().map(Json::open).any(|tool| {
            tool.text("type").starts_with("tool_search_tool")
                || matches!(tool.text("name").to_lowercase().replace('_', "").as_str(), "toolsearch" | "searchtools")
        })
}
