//! Reads and writes the messages of a request. A content is always a string, and arguments are an object.

use super::Ollama;
use super::answer::{call_block, fill, read_call};
use crate::conversation::{Image, Message, Role};
use crate::json::{Json, object};
use crate::wire::format::History;
use crate::wire::{Block, Replay, Reply, Request};

impl History for Ollama {
    fn read_item(&self, item: &Json) -> Message {
        let item = item.open();
        let mut message = Message::empty(match &*item.text("role").to_lowercase() {
            "system" => Role::System,
            "assistant" => Role::Assistant,
            "tool" => Role::Tool,
            _ => Role::User,
        });
        message.text = item.text("content");
        if message.role == Role::Tool {
            let call = item.get("tool_call_id").map_or_else(|| item.text("tool_name"), Json::text);
            message.answers(call, message.text.len());
        }
        message.calls = item.objects("tool_calls").iter().map(read_call).collect();
        message.has_reasoning = !item.text("thinking").is_empty();
        message.attachments = item.items("images").iter().map(|image| object! {"image": image}).collect();
        message
    }

    fn new_call(&self, id: &str, name: &str, arguments: &Json) -> Block {
        call_block(object! {"id": format!("call_{id}"), "function": object! {"name": name, "arguments": arguments}})
    }

    fn joined(&self, first: &Json, second: &Json) -> Option<Json> {
        let (first, second) = (first.open(), second.open());
        let content = format!("{}\n\n{}", first.text("content"), second.text("content"));
        let images = [first.items("images"), second.items("images")].concat();
        let joined = first.with("content", content);
        Some(if images.is_empty() { joined } else { joined.with("images", images) }.into())
    }

    fn said(&self, _: &Request, blocks: &[Block]) -> Vec<Json> {
        if blocks.is_empty() { Vec::new() } else { vec![fill(object! {"role": "assistant"}, blocks).into()] }
    }

    fn replies(&self, _: &Request, replies: &[Reply]) -> Vec<Json> {
        replies.iter().map(item_of).collect()
    }

    /// Most templates pair results with calls by their order alone.
    fn replay(&self, replay: Replay) -> Vec<Json> {
        let mut results = replay.following.to_vec();
        let places = replay.hidden_calls.iter().copied().chain(std::iter::repeat(usize::MAX));
        for (ours, place) in replay.results.iter().zip(places) {
            results.insert(place.min(results.len()), ours.clone());
        }
        [replay.answer, &results].concat()
    }

    fn with_call_ids(&self, item: &Json, ids: &[&str]) -> Json {
        let item = item.open();
        let mut calls = item.objects("tool_calls");
        for (call, id) in calls.iter_mut().zip(ids) {
            *call = if id.is_empty() { call.clone().without("id") } else { call.clone().with("id", *id) };
        }
        item.with("tool_calls", calls).into()
    }

    /// Nothing is signed.
    fn without_reasoning(&self, item: &Json) -> Option<Json> {
        Some(item.clone())
    }
}

fn item_of(reply: &Reply) -> Json {
    if let Some(call) = &reply.call {
        let result = object! {"role": "tool", "content": &reply.text, "tool_name": &call.name};
        return if call.id.is_empty() { result } else { result.with("tool_call_id", &call.id) }.into();
    }
    // The server fetches no URL, so the model gets the address of such an image.
    let addresses = reply.images.iter().filter(|image| image.inline().is_none()).map(Image::url);
    let lines: Vec<&str> = [reply.text.as_str()].into_iter().chain(addresses).collect();
    let images: Vec<&str> = reply.images.iter().filter_map(Image::inline).map(|(_, data)| data).collect();
    let note = object! {"role": "user", "content": lines.join("\n")};
    if images.is_empty() { note } else { note.with("images", images) }.into()
}
