//! Reads and writes the items of a request's input.

use super::Responses;
use super::item::{self, ADDITIONAL_TOOLS};
use crate::conversation::{Image, Message};
use crate::json::{Json, Object, object};
use crate::wire::format::History;
use crate::wire::openai::{joined_content, joined_messages};
use crate::wire::{Block, Reply, Request};

impl History for Responses {
    fn read_item(&self, item: &Json) -> Message {
        item::read(&item.open())
    }

    fn new_call(&self, id: &str, name: &str, arguments: &Json) -> Block {
        let call = object! {"type": "function_call", "id": format!("fc_{id}"), "call_id": format!("call_{id}")};
        item::block(call.with("name", name).with("arguments", arguments.as_str()).with("status", "completed"))
    }

    fn joined(&self, first: &Json, second: &Json) -> Option<Json> {
        let (first, second) = (first.open(), second.open());
        if first.is("type", "function_call_output") {
            let output = joined_content(first.get("output"), second.get("content"), "input_text");
            return Some(first.with("output", output).into());
        }
        first.is("role", "user").then(|| joined_messages(first, &second, "input_text"))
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

    fn with_call_ids(&self, item: &Json, ids: &[&str]) -> Json {
        ids.iter().fold(item.open(), |call, id| call.with("call_id", *id)).into()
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

    /// A reference cannot do without its id, so it keeps the reasoning that led to it.
    fn unsigned(&self, answer: &[Json]) -> Vec<Json> {
        let is_kept_reference =
            |item: &Json| item.open().is("type", "item_reference") && self.without_reasoning(item).is_some();
        let kept = |(at, item): (usize, &Json)| match answer.get(at + 1) {
            Some(next) if is_kept_reference(next) => Some(item.clone()),
            _ => self.without_reasoning(item),
        };
        answer.iter().enumerate().filter_map(kept).collect()
    }
}

pub(super) fn stores(body: &Object) -> bool {
    body.flag("store") != Some(false)
}
