//! Reads and writes the messages of a request.

use super::Chat;
use super::answer;
use super::reasoning::{REASONING, SIGNATURES};
use crate::conversation::{Image, Message, Role};
use crate::json::{Json, object};
use crate::wire::format::History;
use crate::wire::openai::{joined_messages, read_content};
use crate::wire::{Block, Reply, Request};

impl History for Chat {
    fn read_item(&self, item: &Json) -> Message {
        let item = item.open();
        let mut message = Message::empty(match &*item.text("role") {
            "system" | "developer" => Role::System,
            "assistant" => Role::Assistant,
            "tool" | "function" => Role::Tool,
            _ => Role::User,
        });
        read_content(&mut message, item.get("content"));
        if message.role == Role::Tool {
            message.answers(item.get("tool_call_id").map_or_else(|| item.text("name"), Json::text), message.text.len());
        }
        let calls = item.objects("tool_calls");
        message.has_reasoning = REASONING.iter().chain(&SIGNATURES).any(|key| item.has(key))
            || calls.iter().any(|call| call.has("extra_content"));
        message.calls = calls.iter().filter_map(answer::read_call).collect();
        let detail = |key: &str| Some(object! {key: item.get(key)?});
        message.details.extend(["name", "refusal", "audio", "function_call"].into_iter().filter_map(detail));
        message.details.extend(calls.into_iter().filter(|call| call.has("custom")));
        message
    }

    fn new_call(&self, id: &str, name: &str, arguments: &Json) -> Block {
        let function = object! {"name": name, "arguments": arguments.as_str()};
        answer::call_block(object! {"id": format!("call_{id}"), "type": "function", "function": function})
    }

    fn joined(&self, first: &Json, second: &Json) -> Option<Json> {
        let (first, second) = (first.open(), second.open());
        // A result holds only text.
        let fits = first.is("role", "user") || second.objects("content").iter().all(|part| part.has("text"));
        fits.then(|| joined_messages(first, &second, "text"))
    }

    fn said(&self, request: &Request, blocks: &[Block]) -> Vec<Json> {
        if blocks.is_empty() {
            return Vec::new();
        }
        let mut message = answer::fill(object! {"role": "assistant"}, blocks);
        // DeepSeek wants it back with every call, even where the model had not thought at all.
        let is_deepseeks = request.view.model.starts_with("deepseek-") && !request.view.model.contains('/');
        if is_deepseeks && message.has("tool_calls") && !REASONING.iter().any(|key| message.has(key)) {
            message.set("reasoning_content", "");
        }
        vec![message.into()]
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

    fn with_call_ids(&self, item: &Json, ids: &[&str]) -> Json {
        let item = item.open();
        let mut calls = item.objects("tool_calls");
        calls.iter_mut().filter(|call| call.has("function")).zip(ids).for_each(|(call, id)| call.set("id", *id));
        item.with("tool_calls", calls).into()
    }

    fn without_reasoning(&self, item: &Json) -> Option<Json> {
        // Unsigned reasoning stays: DeepSeek refuses a history without it.
        Some(item.open().without("reasoning_details").without("thinking_blocks").into())
    }
}
