//! Anthropic's Messages.

mod history;
mod stream;

use http::{HeaderMap, StatusCode, Uri};

use super::openai::read_content;
use super::{
    Answer, Block, Decoder, Encoder, Ending, Endpoint, Format, Framing, Kind, Obstacle, Patch, Replay, Reply, Request,
    Shape, UsageKeys, View, version,
};
use crate::catalog::Tool;
use crate::conversation::{Call, Message, Role};
use crate::json::{Json, Object, object};

pub(super) struct Anthropic;

impl Format for Anthropic {
    fn name(&self) -> &'static str {
        "anthropic"
    }

    fn provider(&self) -> &'static str {
        "anthropic"
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        if path.ends_with("/messages/count_tokens") {
            return Some(Endpoint::CountTokens);
        }
        // OpenAI's threads have a `/messages` too.
        (path.ends_with("/messages") && !path.contains("/threads/") && !path.contains("/completions/"))
            .then_some(Endpoint::Generate)
    }

    fn claims(&self, _: &Uri, headers: &HeaderMap) -> bool {
        headers.contains_key("anthropic-version")
    }

    fn shape(&self, entry: &Object) -> Shape {
        if (!entry.has("type") || entry.is("type", "custom")) && entry.has("input_schema") {
            return Shape::Function { wrapper: None, schema_key: "input_schema", prune: true };
        }
        Shape::Other
    }

    fn declare(&self, tool: &Tool) -> Json {
        tool.definition("input_schema").into()
    }

    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object) {
        ("/v1/messages".to_owned(), object! {"model": model, "max_tokens": max_tokens.unwrap_or(4096)})
    }

    fn key_header(&self) -> (&'static str, &'static str) {
        ("x-api-key", "")
    }

    fn version_header(&self) -> Option<(&'static str, &'static str)> {
        Some(("anthropic-version", "2023-06-01"))
    }

    fn read(&self, body: &Object, _: &Uri) -> Option<View> {
        let items = body.get("messages").filter(|messages| messages.is_array())?.items();
        let messages: Vec<Message> = items.iter().map(|item| self.read_item(item)).collect();
        let choice = body.open("tool_choice");
        let mut named = history::referenced_tools(&items);
        named.extend(choice.get("name").map(|name| name.text().into()));
        let mut system = Message::empty(Role::System);
        read_content(&mut system, body.get("system"));
        let obstacle = if body.get("tools").is_some_and(runs_tool_search) {
            Some(Obstacle::HandsOff("client-tool-search"))
        } else if body.has("thread") || body.has("resumption") {
            Some(Obstacle::HandsOff("thread"))
        } else {
            // A paused turn ends with the assistant too, but with a built-in tool's blocks.
            messages
                .last()
                .filter(|last| last.role == Role::Assistant && last.attachments.is_empty())
                .map(|_| Obstacle::NoRetry("prefill"))
        };
        Some(View {
            model: body.text("model").into(),
            framing: (body.flag("stream") == Some(true)).then_some(Framing::Sse),
            tool_lists: body.get("tools").cloned().into_iter().collect(),
            system: system.text,
            forced: choice.is("type", "any") || choice.is("type", "tool"),
            uncached: !body.has("cache_control")
                && !body.members().any(|(_, value)| mentions(value, "\"cache_control\"")),
            needs_reasoning: body.open("thinking").is("type", "enabled"),
            items,
            messages,
            named,
            obstacle,
            ..View::default()
        })
    }

    fn read_item(&self, item: &Json) -> Message {
        history::read(&item.open())
    }

    fn write(&self, request: &Request, patch: Patch) -> Json {
        let mut body = request.body.clone();
        if let Some(tools) = patch.tool_lists.and_then(|mut lists| lists.pop()) {
            body.set("tools", tools);
        }
        if let Some(text) = patch.system {
            // Always a block of its own, and last: text merged into Claude Code's first block is lost.
            let mut blocks = history::blocks(body.get("system"));
            blocks.push(object! {"type": "text", "text": text});
            body.set("system", blocks);
        }
        if let Some(items) = patch.items {
            body.set("messages", items);
        }
        body.into()
    }

    fn loads_natively(&self, model: &str) -> Option<bool> {
        Some(version(model, "claude").is_some_and(|version| version >= (4, 5)))
    }

    fn signs_prefix(&self, model: &str) -> bool {
        version(model, "claude").is_some_and(|version| version >= (5, 1))
    }

    fn loads_by_result(&self) -> bool {
        true
    }

    fn new_call(&self, id: &str, name: &str, arguments: &Json) -> Block {
        block(object! {"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": arguments})
    }

    fn said(&self, _: &Request, blocks: &[Block]) -> Vec<Json> {
        // The provider writes blank text blocks, but refuses to read them.
        let content: Vec<&Object> = blocks
            .iter()
            .filter(|block| block.text().is_none_or(|text| !text.trim().is_empty()))
            .map(|block| &block.raw)
            .collect();
        if content.is_empty() { Vec::new() } else { vec![object! {"role": "assistant", "content": content}.into()] }
    }

    fn replies(&self, request: &Request, replies: &[Reply]) -> Vec<Json> {
        history::replies(request, replies)
    }

    fn replay(&self, replay: Replay) -> Vec<Json> {
        history::replay(&replay)
    }

    fn without_reasoning(&self, item: &Json) -> Option<Json> {
        let item = item.open();
        let mut content = history::blocks(item.get("content"));
        content.retain(|block| !is_thinking(block));
        (!content.is_empty()).then(|| item.with("content", content).into())
    }

    fn read_answer(&self, body: Object) -> Option<Answer> {
        let blocks = body
            .get("content")
            .filter(|content| content.is_array())?
            .items()
            .iter()
            .map(|raw| block(raw.open()))
            .collect();
        Some(Answer { blocks, usage: body.open("usage"), envelope: vec![body], ..Answer::default() })
    }

    fn is_cut(&self, body: &Object) -> bool {
        body.is("stop_reason", "max_tokens")
    }

    fn write_answer(&self, _: &Request, ending: &Ending) -> Json {
        let mut body = with_stop_reason(ending.last.envelope.first().cloned().unwrap_or_default(), ending);
        body.set("content", ending.shown.iter().map(|block| &block.raw).collect::<Json>());
        if let Some(usage) = &ending.usage {
            body.set("usage", usage);
        }
        body.into()
    }

    fn usage_keys(&self) -> &'static UsageKeys {
        &UsageKeys {
            input: &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"],
            cached: &["cache_read_input_tokens"],
            omits_zero: false,
            written: "cache_creation_input_tokens",
            output: &["output_tokens"],
            output_details: &["output_tokens_details.thinking_tokens"],
            total: "total_tokens",
        }
    }

    fn text_block(&self, like: Option<&Block>, text: &str) -> Block {
        block(like.map_or_else(|| object! {"type": "text"}, |like| like.raw.clone()).with("text", text))
    }

    fn call_block(&self, like: &Block, _: Option<&str>, name: &str, arguments: &Json) -> Block {
        let input = if arguments.is_object() { arguments.clone() } else { Json::literal("{}") };
        block(like.raw.clone().with("name", name).with("input", input))
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<stream::MessageDecoder>::default()
    }

    fn encoder(&self, _: &Object) -> Box<dyn Encoder> {
        Box::<stream::MessageEncoder>::default()
    }

    fn error(&self, status: StatusCode, message: &str) -> Object {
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
}

/// A quick test that saves opening what cannot matter.
fn mentions(value: &Json, text: &str) -> bool {
    memchr::memmem::find(value.as_str().as_bytes(), text.as_bytes()).is_some()
}

fn runs_tool_search(tools: &Json) -> bool {
    (mentions(tools, "\"tool_search_tool") || mentions(tools, "\"ToolSearch\"") || mentions(tools, "\"defer_loading\""))
        && tools.items().iter().map(Json::open).any(|tool| {
            tool.text("type").starts_with("tool_search_tool")
                || matches!(tool.text("name").to_lowercase().replace('_', "").as_str(), "toolsearch" | "searchtools")
        })
}

fn is_thinking(block: &Object) -> bool {
    block.is("type", "thinking") || block.is("type", "redacted_thinking")
}

fn read_call(block: &Object) -> Call {
    let arguments = block.get("input").map(Json::to_string).unwrap_or_default();
    Call { id: block.text("id").into(), name: block.text("name").into(), arguments }
}

fn block(raw: Object) -> Block {
    let kind = match &*raw.text("type") {
        "text" => Kind::Text(raw.text("text").into()),
        "tool_use" => Kind::Call(read_call(&raw)),
        _ if is_thinking(&raw) => Kind::Reasoning,
        _ => Kind::Other,
    };
    Block { kind, raw }
}

fn with_stop_reason(holder: Object, ending: &Ending) -> Object {
    match &*holder.text("stop_reason") {
        "tool_use" if ending.lost_its_calls() => holder.with("stop_reason", "end_turn"),
        "end_turn" if ending.gained_calls() => holder.with("stop_reason", "tool_use"),
        _ => holder,
    }
}
