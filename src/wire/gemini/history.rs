//! The contents of a request.

use super::{Gemini, content};
use crate::conversation::Message;
use crate::json::{Json, Object, object};
use crate::wire::format::History;
use crate::wire::{Block, Replay, Reply, Request};

impl History for Gemini {
    fn read_item(&self, item: &Json) -> Message {
        content::read(&item.open())
    }

    fn new_call(&self, id: &str, name: &str, arguments: &Json) -> Block {
        content::block(object! {"functionCall": object! {"id": id, "name": name, "args": arguments}})
    }

    fn assistant_text(&self, text: &str) -> Json {
        object! {"role": "model", "parts": [object! {"text": text}]}.into()
    }

    fn said(&self, _: &Request, blocks: &[Block]) -> Vec<Json> {
        let parts: Vec<&Object> = blocks.iter().map(|block| &block.raw).collect();
        if parts.is_empty() { Vec::new() } else { vec![object! {"role": "model", "parts": parts}.into()] }
    }

    fn replies(&self, _: &Request, replies: &[Reply]) -> Vec<Json> {
        content::replies(replies)
    }

    fn replay(&self, replay: Replay) -> Vec<Json> {
        content::replay(&replay)
    }

    fn with_call_ids(&self, item: &Json, ids: &[&str]) -> Json {
        content::with_call_ids(item.open(), ids)
    }

    fn without_reasoning(&self, item: &Json) -> Option<Json> {
        content::without_signatures(item.open())
    }
}
