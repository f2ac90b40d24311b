//! Reads and writes the messages of a request.

use super::Anthropic;
use super::content::{block, blocks, is_function_call, is_thinking, mentions, open_work, read_call};
use crate::conversation::{Image, Message, Role};
use crate::json::{Json, Object, object};
use crate::wire::format::History;
use crate::wire::openai::{joined_content, read_content};
use crate::wire::{Block, Replay, Reply, Request};

impl History for Anthropic {
    fn read_item(&self, item: &Json) -> Message {
        read(&item.open())
    }

    fn new_call(&self, id: &str, name: &str, arguments: &Json) -> Block {
        block(object! {"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": arguments})
    }

    fn joined(&self, first: &Json, second: &Json) -> Option<Json> {
        let (first, second) = (first.open(), second.open());
        let mut content = blocks(first.get("content"));
        // A server that translates for a template would make a message of what follows a result.
        match content.last_mut().filter(|last| last.is("type", "tool_result")) {
            Some(result) if !result.get("content").is_some_and(|inner| mentions(inner, "\"tool_reference\"")) => {
                result.set("content", joined_content(result.get("content"), second.get("content"), "text"));
            }
            _ => content.extend(blocks(second.get("content"))),
        }
        Some(first.with("content", content).into())
    }

    fn system_precedes_answer(&self) -> bool {
        true
    }

    fn lapses(&self, item: &Json) -> bool {
        item.open().is("clear_at", "next_user_message")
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
        replies_as_items(request, replies)
    }

    fn replay(&self, replay: Replay) -> Vec<Json> {
        replayed(&replay)
    }

    fn with_call_ids(&self, item: &Json, ids: &[&str]) -> Json {
        let item = item.open();
        let mut content = blocks(item.get("content"));
        let calls = content.iter_mut().filter(|block| is_function_call(block));
        calls.zip(ids).for_each(|(call, id)| call.set("id", *id));
        item.with("content", content).into()
    }

    fn without_reasoning(&self, item: &Json) -> Option<Json> {
        let item = item.open();
        let mut content = blocks(item.get("content"));
        content.retain(|block| !is_thinking(block));
        (!content.is_empty()).then(|| item.with("content", content).into())
    }
}

fn read(item: &Object) -> Message {
    let mut message = Message::empty(match &*item.text("role") {
        "assistant" => Role::Assistant,
        "system" => Role::System,
        _ => Role::User,
    });
    let mut texts = Vec::new();
    for block in blocks(item.get("content")) {
        match &*block.text("type") {
            "text" => texts.push(block.text("text")),
            "tool_use" if is_function_call(&block) => message.calls.push(read_call(&block)),
            "tool_result" => {
                let mut result = Message::empty(Role::Tool);
                read_content(&mut result, block.get("content"));
                message.answers(block.text("tool_use_id"), result.text.len());
                message.attachments.extend(result.attachments);
                texts.push(result.text);
            }
            _ if is_thinking(&block) => {
                message.has_reasoning = true;
                message
                    .ids
                    .extend(block.get("signature").or(block.get("data")).map(Json::text).filter(|id| !id.is_empty()));
            }
            kind => {
                // A compaction that has failed has no content.
                message.compacts |= kind == "compaction" && block.has("content");
                message.attachments.push(block.without("cache_control"));
            }
        }
    }
    message.set_text(texts);
    message
}

/// Whether the last answer has left a built-in tool at work.
pub(super) fn has_open_work(items: &[Json], messages: &[Message]) -> bool {
    let is_answer = |(_, message): &(&Json, &Message)| message.role == Role::Assistant;
    let answer = items.iter().zip(messages).rev().skip_while(|item| !is_answer(item)).take_while(is_answer);
    let content: Vec<Object> = answer.flat_map(|(item, _)| blocks(item.open().get("content"))).collect();
    !open_work(&content.iter().collect::<Vec<_>>()).is_empty()
}

/// The provider refuses a reference to a tool that is not declared.
pub(super) fn referenced_tools(items: &[Json]) -> Vec<String> {
    const MAX_DEPTH: usize = 5;
    fn collect(value: &Json, depth: usize, names: &mut Vec<String>) {
        if depth > MAX_DEPTH || !mentions(value, "\"tool_reference\"") {
            return;
        }
        let opened = value.open();
        if opened.is("type", "tool_reference") {
            names.extend(opened.get("tool_name").or(opened.get("name")).map(|name| name.text().into()));
        }
        let children = opened.members().map(|(_, child)| child.clone()).chain(value.items());
        children.for_each(|child| collect(&child, depth + 1, names));
    }
    let mut names = Vec::new();
    items.iter().for_each(|item| collect(item, 0, &mut names));
    names
}

fn image(image: &Image) -> Object {
    let source = match image.inline() {
        Some((media_type, data)) => object! {"type": "base64", "media_type": media_type, "data": data},
        None => object! {"type": "url", "url": image.url()},
    };
    object! {"type": "image", "source": source}
}

fn replies_as_items(request: &Request, replies: &[Reply]) -> Vec<Json> {
    let (mut results, mut notes) = (Vec::new(), Vec::new());
    for reply in replies {
        let text = object! {"type": "text", "text": &reply.text};
        let Some(call) = &reply.call else {
            notes.extend(reply.parts(object! {"type": "text"}, image));
            continue;
        };
        let reference =
            |&at: &usize| object! {"type": "tool_reference", "tool_name": request.toolset.catalog.at(at).name()};
        // References may not share a result with text.
        let content = if reply.load.is_empty() { vec![text] } else { reply.load.iter().map(reference).collect() };
        if !reply.load.is_empty() {
            notes.extend(reply.parts(object! {"type": "text"}, image));
        }
        results.push(object! {"type": "tool_result", "tool_use_id": &call.id, "content": content});
    }
    results.append(&mut notes);
    if results.is_empty() { Vec::new() } else { vec![object! {"role": "user", "content": results}.into()] }
}

/// Keeps the client's cache markers on the answer, and all results in one message.
fn replayed(replay: &Replay) -> Vec<Json> {
    let content = |items: &[Json]| items.iter().flat_map(|item| blocks(item.open().get("content"))).collect::<Vec<_>>();
    let mut items = replay.answer.to_vec();
    let mut markers: Vec<Json> =
        content(replay.theirs).iter().filter_map(|block| block.get("cache_control").cloned()).collect();
    if let Some(last) = items.last_mut().filter(|_| !markers.is_empty()) {
        let mut marked = content(std::slice::from_ref(last));
        for block in marked.iter_mut().rev().filter(|block| !is_thinking(block)) {
            if let Some(marker) = markers.pop() {
                block.set("cache_control", marker);
            }
        }
        *last = last.open().with("content", marked).into();
    }
    match replay.following.split_first() {
        Some((first, rest)) if !replay.results.is_empty() => {
            let mut merged = [content(replay.results), content(std::slice::from_ref(first))].concat();
            merged.sort_by_key(|block| !block.is("type", "tool_result"));
            items.push(first.open().with("content", merged).into());
            items.extend_from_slice(rest);
        }
        _ => items.extend([replay.results, replay.following].concat()),
    }
    items
}
