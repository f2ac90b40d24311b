//! OpenAI's Chat Completions, and the many servers that speak it.

mod answer;
mod decode;
mod encode;

use http::{StatusCode, Uri};

use super::openai::{self, extend_content, is_system, read_content, read_tool_choice};
use super::{
    Answer, Block, Decoder, Encoder, Ending, Endpoint, Format, Framing, Kind, Obstacle, Patch, Reply, Request, Shape,
    UsageKeys, View,
};
use crate::catalog::Tool;
use crate::conversation::{Image, Message, Role};
use crate::json::{Json, Object, object};

/// Where compatible servers put a model's reasoning.
const REASONING: [&str; 4] = ["reasoning_content", "reasoning", "reasoning_details", "thinking_blocks"];

pub(super) struct Chat;

impl Format for Chat {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn provider(&self) -> &'static str {
        "openai"
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        path.ends_with("/chat/completions").then_some(Endpoint::Generate)
    }

    fn shape(&self, entry: &Object) -> Shape {
        if entry.is("type", "function") && entry.has("function") {
            return Shape::Function { wrapper: Some("function"), schema_key: "parameters", prune: true };
        }
        Shape::Other
    }

    fn declare(&self, tool: &Tool) -> Json {
        object! {"type": "function", "function": tool.definition("parameters")}.into()
    }

    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object) {
        // OpenAI's reasoning models refuse the older name, and many other servers know no other.
        let name = model.to_lowercase();
        let is_openai =
            name.starts_with("gpt-") || name.strip_prefix('o').is_some_and(|rest| rest.starts_with(char::is_numeric));
        let bound = if is_openai { "max_completion_tokens" } else { "max_tokens" };
        (
            "/v1/chat/completions".to_owned(),
            max_tokens.into_iter().fold(object! {"model": model}, |body, tokens| body.with(bound, tokens)),
        )
    }

    fn read(&self, body: &Object, _: &Uri) -> Option<View> {
        let items = body.get("messages").filter(|messages| messages.is_array())?.items();
        let messages: Vec<Message> = items.iter().map(|item| self.read_item(item)).collect();
        let (forced, named) = read_tool_choice(body);
        let obstacle = if body.count("n").is_some_and(|n| n > 1) {
            Some("multiple-choices")
        } else if body.items("modalities").iter().any(|modality| modality.text() == "audio") {
            Some("audio")
        } else {
            messages.last().filter(|last| last.role == Role::Assistant).map(|_| "prefill")
        };
        Some(View {
            model: body.text("model").into(),
            framing: (body.flag("stream") == Some(true)).then_some(Framing::Sse),
            tool_lists: body.get("tools").cloned().into_iter().collect(),
            obstacle: obstacle.map(Obstacle::NoRetry),
            items,
            messages,
            forced,
            named,
            ..View::default()
        })
    }

    fn read_item(&self, item: &Json) -> Message {
        let item = item.open();
        let mut message = Message::empty(match &*item.text("role") {
            "system" | "developer" => Role::System,
            "assistant" => Role::Assistant,
            "tool" | "function" => Role::Tool,
            _ => Role::User,
        });
        read_content(&mut message, item.get("content"));
        let calls = item.objects("tool_calls");
        message.has_reasoning =
            REASONING.iter().any(|key| item.has(key)) || calls.iter().any(|call| call.has("extra_content"));
        message.calls = calls.iter().filter_map(answer::read_call).collect();
        message
    }

    fn write(&self, request: &Request, patch: Patch) -> Json {
        let mut body = request.body.clone();
        if let Some(tools) = patch.tool_lists.and_then(|mut lists| lists.pop()) {
            body.set("tools", tools);
        }
        if patch.items.is_some() || patch.system.is_some() {
            let mut items = patch.items.unwrap_or_else(|| request.view.items.clone());
            if let Some(text) = patch.system {
                // Some chat templates refuse a second system message.
                match items.first().map(Json::open).filter(is_system) {
                    Some(first) => {
                        items[0] =
                            first.clone().with("content", extend_content(first.get("content"), "text", &text)).into()
                    }
                    None => items.insert(0, object! {"role": "system", "content": text}.into()),
                }
            }
            body.set("messages", items);
        }
        body.into()
    }

    fn new_call(&self, id: &str, name: &str, arguments: &Json) -> Block {
        let function = object! {"name": name, "arguments": arguments.as_str()};
        answer::call_block(object! {"id": format!("call_{id}"), "type": "function", "function": function})
    }

    fn said(&self, _: &Request, blocks: &[Block]) -> Vec<Json> {
        if blocks.is_empty() {
            return Vec::new();
        }
        vec![answer::fill(object! {"role": "assistant"}, blocks).into()]
    }

    fn replies(&self, _: &Request, replies: &[Reply]) -> Vec<Json> {
        let item = |reply: &Reply| match &reply.call {
            Some(call) => object! {"role": "tool", "tool_call_id": &call.id, "content": &reply.text},
            None if reply.images.is_empty() => object! {"role": "user", "content": &reply.text},
            None => {
                let image = |image: &Image| object! {"type": "image_url", "image_url": object! {"url": image.url()}};
                object! {"role": "user", "content": reply.parts(object! {"type": "text"}, image)}
            }
        };
        replies.iter().map(|reply| item(reply).into()).collect()
    }

    fn without_reasoning(&self, item: &Json) -> Option<Json> {
        // Unsigned reasoning stays: DeepSeek refuses a history without it.
        Some(item.open().without("reasoning_details").without("thinking_blocks").into())
    }

    fn read_answer(&self, body: Object) -> Option<Answer> {
        answer::read(body)
    }

    fn is_cut(&self, body: &Object) -> bool {
        body.objects("choices").iter().any(|choice| choice.is("finish_reason", "length"))
    }

    fn write_answer(&self, _: &Request, ending: &Ending) -> Json {
        answer::write(ending)
    }

    fn usage_keys(&self) -> &'static UsageKeys {
        &UsageKeys {
            input: &["prompt_tokens"],
            cached: &["prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens"],
            omits_zero: false,
            written: "prompt_tokens_details.cache_write_tokens",
            output: &["completion_tokens"],
            output_details: &["completion_tokens_details.reasoning_tokens"],
            total: "total_tokens",
        }
    }

    fn text_block(&self, _: Option<&Block>, text: &str) -> Block {
        Block { kind: Kind::Text(text.to_owned()), raw: Object::default() }
    }

    fn call_block(&self, like: &Block, _: Option<&str>, name: &str, arguments: &Json) -> Block {
        let function = like.raw.open("function").with("name", name).with("arguments", arguments.as_str());
        answer::call_block(like.raw.clone().with("function", function))
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::ChatDecoder>::default()
    }

    fn encoder(&self, _: &Object) -> Box<dyn Encoder> {
        Box::<encode::ChatEncoder>::default()
    }

    fn error(&self, status: StatusCode, message: &str) -> Object {
        openai::error(status, message)
    }
}
