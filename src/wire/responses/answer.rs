//! A whole response.

use super::{Responses, item};
use crate::json::{Json, Object, object};
use crate::wire::answer::UsageKeys;
use crate::wire::format::Answers;
use crate::wire::{Answer, Block, Ending, Kind, Request};

impl Answers for Responses {
    fn read_answer(&self, body: Object) -> Option<Answer> {
        // A response that failed repeats our request too, and its output may hold hidden calls.
        let output = body.get("output")?.items();
        let blocks = output.iter().filter(|_| !body.has("error")).map(|raw| item::block(raw.open())).collect();
        let continuation = Some(body.text("id").into());
        Some(Answer { blocks, usage: body.open("usage"), envelope: vec![body], continuation, ..Answer::default() })
    }

    fn is_cut(&self, body: &Object) -> bool {
        body.is("status", "incomplete") || body.open("response").is("status", "incomplete")
    }

    fn echoes(&self, _: &Request) -> bool {
        true
    }

    fn write_answer(&self, request: &Request, ending: &Ending) -> Json {
        let response = ending.last.envelope.first().cloned().unwrap_or_default();
        ended(echo(response, &request.body), ending).into()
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

    fn call_block(&self, like: &Block, namespace: Option<&str>, name: &str, arguments: &str) -> Option<Block> {
        let is_same_tool = like.raw.text("name").eq_ignore_ascii_case(name);
        let raw = like.raw.clone().with("name", name).with("arguments", arguments);
        Some(item::block(match namespace {
            Some(namespace) => raw.with("namespace", namespace),
            None if is_same_tool && !like.raw.is("namespace", name) => raw,
            None => raw.without("namespace"),
        }))
    }

    fn with_arguments(&self, call: &Block, arguments: &Json) -> Block {
        item::block(call.raw.clone().with("arguments", arguments.as_str()))
    }

    fn identified(&self, call: &Block, id: &str) -> Block {
        item::block(call.raw.clone().with("call_id", format!("call_{id}")))
    }

    fn is_bound_reasoning(&self, block: &Block) -> bool {
        block.kind == Kind::Reasoning && block.raw.has("id")
    }
}

/// A response repeats its request, and the client must read its own there.
pub(super) fn echo(mut response: Object, request: &Object) -> Object {
    for (key, absent) in
        [("tools", Json::literal("[]")), ("instructions", Json::NULL), ("previous_response_id", Json::NULL)]
    {
        if response.has(key) {
            response.set(key, request.get(key).unwrap_or(&absent));
        }
    }
    match request.get("tool_choice") {
        Some(choice) if choice.is_object() && response.has("tool_choice") => response.with("tool_choice", choice),
        _ => response,
    }
}

pub(super) fn ended(mut response: Object, ending: &Ending) -> Object {
    response.set("output", ending.shown.iter().map(|block| &block.raw).collect::<Json>());
    if response.has("output_text") {
        response.set("output_text", ending.shown.iter().filter_map(Block::text).collect::<String>());
    }
    if let Some(usage) = &ending.usage {
        response.set("usage", usage);
    }
    response
}
