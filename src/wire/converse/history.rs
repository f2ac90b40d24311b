//! Reads and writes the messages of a request.

use super::Converse;
use super::content::{CALL, CALL_ID, MARKER, REASONING, RESULT, block, extend_cached, read_call, seal, words};
use crate::conversation::{Image, Message, Role};
use crate::json::{Json, Object, object};
use crate::wire::format::History;
use crate::wire::{Block, Kind, Replay, Reply, Request};

/// The provider refuses blank text, and a content without a block.
const NOTHING: &str = "(empty)";

impl History for Converse {
    fn read_item(&self, item: &Json) -> Message {
        let item = item.open();
        let is_answer = item.is("role", "assistant");
        let mut message = Message::empty(if is_answer { Role::Assistant } else { Role::User });
        let (mut texts, mut parts) = (Vec::new(), Vec::new());
        for block in item.objects("content").into_iter().filter(|block| !block.has(MARKER)) {
            if let Some(call) = read_call(&block) {
                message.calls.push(call);
            } else if block.has(REASONING) {
                message.has_reasoning = true;
                message.ids.extend(seal(&block));
            } else if block.has(RESULT) && !is_answer {
                let result = block.open(RESULT);
                let content = result.objects("content");
                message.answers(result.text(CALL_ID), content.iter().filter_map(words).map(|text| text.len()).sum());
                parts.extend(content);
            } else {
                parts.push(block);
            }
        }
        for part in parts {
            match words(&part) {
                Some(text) => texts.push(text),
                None => message.attachments.push(part),
            }
        }
        message.set_text(texts);
        message
    }

    fn new_call(&self, id: &str, name: &str, arguments: &Json) -> Block {
        block(object! {CALL: object! {CALL_ID: format!("tooluse_{id}"), "name": name, "input": arguments}})
    }

    fn assistant_text(&self, text: &str) -> Json {
        object! {"role": "assistant", "content": [text_block(text)]}.into()
    }

    fn joined(&self, first: &Json, second: &Json) -> Option<Json> {
        let first = first.open();
        let mut content = first.objects("content");
        add_note(&mut content, second.open().objects("content"));
        Some(first.with("content", content).into())
    }

    fn said(&self, _: &Request, blocks: &[Block]) -> Vec<Json> {
        // Models write blank text and unsigned reasoning, and some then refuse to read them.
        let is_readable = |block: &&Block| match &block.kind {
            Kind::Text(text) => !text.trim().is_empty(),
            Kind::Reasoning => seal(&block.raw).is_some(),
            Kind::Call(_) | Kind::Custom | Kind::Other => true,
        };
        message("assistant", blocks.iter().filter(is_readable).map(|block| block.raw.clone()).collect())
    }

    fn replies(&self, _: &Request, replies: &[Reply]) -> Vec<Json> {
        let (mut content, mut notes) = (Vec::new(), Vec::new());
        for reply in replies {
            match &reply.call {
                Some(call) => {
                    content.push(object! {RESULT: object! {CALL_ID: &call.id, "content": [text_block(&reply.text)]}});
                }
                None => notes.extend(reply.parts(object! {}, image)),
            }
        }
        add_note(&mut content, notes);
        message("user", content)
    }

    /// Keeps the client's marker on the answer, and all results in one message, in the order of the calls.
    fn replay(&self, replay: Replay) -> Vec<Json> {
        let mut items = replay.answer.to_vec();
        let marker = content_of(replay.theirs).into_iter().rfind(|block| block.has(MARKER));
        if let (Some(last), Some(marker)) = (items.last_mut(), marker) {
            *last = last.open().with("content", [last.open().objects("content"), vec![marker]].concat()).into();
        }
        match replay.following.first().filter(|_| !replay.results.is_empty()) {
            Some(first) => {
                let calls: Vec<_> = content_of(replay.answer).iter().filter_map(read_call).collect();
                let mut merged = [content_of(replay.results), content_of(replay.following)].concat();
                merged.sort_by_cached_key(|block| {
                    let result = block.open(RESULT);
                    calls.iter().position(|call| result.is(CALL_ID, &call.id)).unwrap_or(usize::MAX)
                });
                items.push(first.open().with("content", merged).into());
            }
            None => items.extend([replay.results, replay.following].concat()),
        }
        items
    }

    fn with_call_ids(&self, item: &Json, ids: &[&str]) -> Json {
        let item = item.open();
        let mut content = item.objects("content");
        for (block, id) in content.iter_mut().filter(|block| read_call(block).is_some()).zip(ids) {
            block.set(CALL, block.open(CALL).with(CALL_ID, *id));
        }
        item.with("content", content).into()
    }

    fn without_reasoning(&self, item: &Json) -> Option<Json> {
        let item = item.open();
        let mut content = item.objects("content");
        content.retain(|block| !block.has(REASONING));
        content.iter().any(|block| !block.has(MARKER)).then(|| item.with("content", content).into())
    }
}

fn content_of(items: &[Json]) -> Vec<Object> {
    items.iter().flat_map(|item| item.open().objects("content")).collect()
}

fn message(role: &str, content: Vec<Object>) -> Vec<Json> {
    if content.is_empty() { Vec::new() } else { vec![object! {"role": role, "content": content}.into()] }
}

fn text_block(text: &str) -> Object {
    object! {"text": if text.trim().is_empty() { NOTHING } else { text }}
}

/// Some models refuse a message that holds both words and a result, so a note goes into the result that it follows.
fn add_note(content: &mut Vec<Object>, note: Vec<Object>) {
    match content.iter_mut().rfind(|block| !block.has(MARKER)).filter(|last| last.has(RESULT)) {
        Some(last) => {
            let result = last.open(RESULT);
            let inner = [result.objects("content"), note].concat();
            last.set(RESULT, result.with("content", inner));
        }
        None => extend_cached(content, note),
    }
}

/// The provider fetches no URL, so the model gets the address of such an image.
fn image(image: &Image) -> Object {
    let Some((media_type, data)) = image.inline() else { return object! {"text": image.url()} };
    object! {"image": object! {"format": media_type.trim_start_matches("image/"), "source": object! {"bytes": data}}}
}
