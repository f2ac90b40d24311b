//! OpenAI's Responses.

mod decode;
mod encode;
mod item;

use http::{StatusCode, Uri};

use super::openai::{self, extend_content, is_system, read_tool_choice};
use super::{
    Answer, Block, Decoder, Encoder, Ending, Endpoint, Format, Framing, Kind, Obstacle, Patch, Reply, Request, Shape,
    UsageKeys, View, version,
};
use crate::catalog::Tool;
use crate::conversation::{Image, Message, Role};
use crate::json::{Json, Object, object};
use crate::schema::unreachable_definitions;

const ADDITIONAL_TOOLS: &str = "additional_tools";

pub(super) struct Responses;

impl Format for Responses {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn provider(&self) -> &'static str {
        "openai"
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        if path.ends_with("/responses/input_tokens") {
            return Some(Endpoint::CountTokens);
        }
        path.ends_with("/responses").then_some(Endpoint::Generate)
    }

    fn shape(&self, entry: &Object) -> Shape {
        match &*entry.text("type") {
            "function" => {
                let prune = entry.has("strict") || !entry.get("parameters").is_some_and(pruning_could_make_strict);
                Shape::Function { wrapper: None, schema_key: "parameters", prune }
            }
            "namespace" => Shape::Group { key: "tools", namespace: Some(entry.text("name").into()) },
            _ => Shape::Other,
        }
    }

    fn declare(&self, tool: &Tool) -> Json {
        tool.definition("parameters").with("type", "function").with("strict", false).into()
    }

    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object) {
        let body = max_tokens
            .into_iter()
            .fold(object! {"model": model}, |body, tokens| body.with("max_output_tokens", tokens));
        ("/v1/responses".to_owned(), body)
    }

    fn unstored(&self, body: Json) -> Json {
        body.open().with("store", false).into()
    }

    fn read(&self, body: &Object, _: &Uri) -> Option<View> {
        let items = match body.get("input") {
            Some(text) if text.is_string() => vec![object! {"role": "user", "content": text}.into()],
            Some(list) if !list.is_array() => return None,
            _ => body.items("input"),
        };
        let messages: Vec<Message> = items.iter().map(|item| self.read_item(item)).collect();
        let previous = body.get("previous_response_id").map(|id| id.text().to_string());
        // Tools that the client adds after the opening are its own appending, and stay as they are.
        let opening = messages.iter().take_while(|message| previous.is_none() && message.role != Role::Assistant);
        let in_input: Vec<Json> = opening
            .zip(&items)
            .filter(|(message, _)| message.role == Role::System)
            .filter_map(|(_, item)| added_tools(item))
            .collect();
        // Follow-ups inherit such tools without sending them, so we could never add one.
        let stores_tools = !in_input.is_empty() && stores(body);
        let tool_lists: Vec<Json> = body.get("tools").cloned().into_iter().chain(in_input).collect();
        let (forced, named) = read_tool_choice(body);
        let obstacle = if tool_lists.iter().any(runs_tool_search) {
            Some(Obstacle::HandsOff("client-tool-search"))
        } else if body.has("conversation") {
            Some(Obstacle::HandsOff("conversation"))
        } else if body.flag("background") == Some(true) {
            Some(Obstacle::HandsOff("background"))
        } else {
            stores_tools.then_some(Obstacle::NoRetry("stored-tools"))
        };
        Some(View {
            model: body.text("model").into(),
            framing: (body.flag("stream") == Some(true)).then_some(Framing::Sse),
            system: body.text("instructions"),
            tool_lists,
            items,
            messages,
            forced,
            named,
            obstacle,
            previous,
            ..View::default()
        })
    }

    fn read_item(&self, item: &Json) -> Message {
        item::read(&item.open())
    }

    fn write(&self, request: &Request, patch: Patch) -> Json {
        let mut body = request.body.clone();
        let mut edited = patch.items.is_some();
        let mut items = patch.items.unwrap_or_else(|| request.view.items.clone());
        let mut lists = patch.tool_lists.unwrap_or_default().into_iter();
        if let Some(tools) = body.has("tools").then(|| lists.next()).flatten() {
            body.set("tools", tools);
        }
        items.retain_mut(|item| {
            let Some(tools) = (lists.len() > 0 && added_tools(item).is_some()).then(|| lists.next()).flatten() else {
                return true;
            };
            edited = true;
            *item = item.open().with("tools", tools.clone()).into();
            !tools.is_empty()
        });
        if let Some(text) = patch.system {
            // A stored input is inherited by later requests; `instructions` is not.
            let in_input = !body.has("instructions") && !stores(&body) && request.view.previous.is_none();
            let leading = items.iter().map(Json::open).take_while(is_system).position(|item| item.has("content"));
            match leading.filter(|_| in_input) {
                Some(at) => {
                    let first = items[at].open();
                    items[at] =
                        first.clone().with("content", extend_content(first.get("content"), "input_text", &text)).into();
                    edited = true;
                }
                None => body.set("instructions", extend_content(body.get("instructions"), "input_text", &text)),
            }
        }
        if edited {
            body.set("input", items);
        }
        if let Some(id) = patch.previous {
            body.set("previous_response_id", id);
        }
        body.into()
    }

    fn loads_natively(&self, model: &str) -> Option<bool> {
        Some(version(model, "gpt").is_some_and(|version| version >= (5, 4) && version.0 < 20))
    }

    fn new_call(&self, id: &str, name: &str, arguments: &Json) -> Block {
        let call = object! {"type": "function_call", "id": format!("fc_{id}"), "call_id": format!("call_{id}")};
        item::block(call.with("name", name).with("arguments", arguments.as_str()).with("status", "completed"))
    }

    fn said(&self, request: &Request, blocks: &[Block]) -> Vec<Json> {
        // Unstored reasoning without its content cannot be sent back, and ids would then point at it.
        let lost = |block: &Block| {
            block.raw.is("type", "reasoning")
                && !block.raw.has("encrypted_content")
                && block.raw.items("content").is_empty()
        };
        if !stores(&request.body) && blocks.iter().any(lost) {
            return blocks.iter().filter_map(|block| self.without_reasoning(&(&block.raw).into())).collect();
        }
        blocks.iter().map(|block| (&block.raw).into()).collect()
    }

    fn replies(&self, request: &Request, replies: &[Reply]) -> Vec<Json> {
        let image = |image: &Image| object! {"type": "input_image", "image_url": image.url(), "detail": "auto"};
        let mut items: Vec<Object> = (replies.iter())
            .filter(|reply| reply.call.is_some() || !reply.text.is_empty() || !reply.images.is_empty())
            .map(|reply| match &reply.call {
                Some(call) => object! {"type": "function_call_output", "call_id": &call.id, "output": &reply.text},
                None => object! {"type": "message", "role": "user", "content": reply.parts(object! {"type": "input_text"}, image)},
            })
            .collect();
        let load: Vec<usize> = replies.iter().flat_map(|reply| &reply.load).copied().collect();
        if !load.is_empty() {
            items.push(object! {"type": ADDITIONAL_TOOLS, "role": "developer", "tools": request.toolset.only(&load)});
        }
        items.into_iter().map(Json::from).collect()
    }

    fn without_reasoning(&self, item: &Json) -> Option<Json> {
        let item = item.open();
        match &*item.text("type") {
            "reasoning" => None,
            "item_reference" => (!item.text("id").starts_with("rs_")).then(|| item.into()),
            // An item with its id is refused without the reasoning that led to it.
            "message" | "function_call" | "custom_tool_call" => Some(item.without("id").into()),
            _ => Some(item.into()),
        }
    }

    fn read_answer(&self, body: Object) -> Option<Answer> {
        // A response that failed repeats our request too, and its output may hold hidden calls.
        let output = body.get("output")?.items();
        let blocks = output.iter().filter(|_| !body.has("error")).map(|raw| item::block(raw.open())).collect();
        let continuation = Some(body.text("id").into());
        Some(Answer { blocks, usage: body.open("usage"), envelope: vec![body], continuation, ..Answer::default() })
    }

    fn echoes(&self) -> bool {
        true
    }

    fn is_cut(&self, body: &Object) -> bool {
        body.is("status", "incomplete")
    }

    fn write_answer(&self, request: &Request, ending: &Ending) -> Json {
        let response = ending.last.envelope.first().cloned().unwrap_or_default();
        encode::ended(encode::echo(response, &request.body), ending).into()
    }

    fn usage_keys(&self) -> &'static UsageKeys {
        &UsageKeys {
            input: &["input_tokens"],
            cached: &["input_tokens_details.cached_tokens"],
            omits_zero: false,
            written: "input_tokens_details.cache_write_tokens",
            output: &["output_tokens"],
            output_details: &["output_tokens_details.reasoning_tokens"],
            total: "total_tokens",
        }
    }

    fn text_block(&self, like: Option<&Block>, text: &str) -> Block {
        let message = like.map_or_else(
            || {
                let id = format!("msg_{}", &blake3::hash(text.as_bytes()).to_hex()[..32]);
                object! {"type": "message", "id": id, "role": "assistant", "status": "completed"}
            },
            |like| like.raw.clone(),
        );
        let part = message.objects("content").into_iter().find(|part| part.has("text"));
        let part = part.unwrap_or_else(|| object! {"type": "output_text", "annotations": Json::literal("[]")});
        Block { kind: Kind::Text(text.to_owned()), raw: message.with("content", [part.with("text", text)]) }
    }

    fn call_block(&self, like: &Block, namespace: Option<&str>, name: &str, arguments: &Json) -> Block {
        let raw = like.raw.clone().with("name", name).with("arguments", arguments.as_str());
        item::block(match namespace {
            Some(namespace) => raw.with("namespace", namespace),
            None => raw.without("namespace"),
        })
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::ResponseDecoder>::default()
    }

    fn encoder(&self, request: &Object) -> Box<dyn Encoder> {
        Box::new(encode::ResponseEncoder::new(request.clone()))
    }

    fn error(&self, status: StatusCode, message: &str) -> Object {
        openai::error(status, message)
    }
}

fn stores(body: &Object) -> bool {
    body.flag("store") != Some(false)
}

fn added_tools(item: &Json) -> Option<Json> {
    let item = item.open();
    item.get("tools").filter(|_| item.is("type", ADDITIONAL_TOOLS)).cloned()
}

fn runs_tool_search(tools: &Json) -> bool {
    tools.as_str().contains("\"tool_search\"") && tools.items().iter().any(|tool| tool.open().is("type", "tool_search"))
}

/// Without `strict` the provider makes a tool strict if it can. Unused definitions may be all that
/// stops it, and then they have to stay.
fn pruning_could_make_strict(schema: &Json) -> bool {
    const NOT_STRICT: [&str; 6] =
        ["\"oneOf\":", "\"allOf\":", "\"not\":", "\"if\":", "\"patternProperties\":", "\"additionalProperties\":true"];
    let obstacles =
        |schema: &Json| NOT_STRICT.iter().map(|keyword| schema.as_str().matches(keyword).count()).sum::<usize>();
    let all = obstacles(schema);
    all > 0 && unreachable_definitions(schema).iter().map(obstacles).sum::<usize>() == all
}
