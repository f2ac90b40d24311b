//! Content blocks, which requests and answers share.

use crate::conversation::Call;
use crate::json::{Json, Object, object};
use crate::wire::{Block, Kind};

/// A content as blocks, whether it is a list or a string.
pub(super) fn blocks(content: Option<&Json>) -> Vec<Object> {
    match content {
        Some(text) if text.is_string() && !text.text().trim().is_empty() => {
            vec![object! {"type": "text", "text": text}]
        }
        Some(list) => list.items().iter().map(Json::open).collect(),
        None => Vec::new(),
    }
}

/// A quick test that saves opening what cannot matter.
pub(super) fn mentions(value: &Json, text: &str) -> bool {
    memchr::memmem::find(value.as_str().as_bytes(), text.as_bytes()).is_some()
}

pub(super) fn is_thinking(block: &Object) -> bool {
    block.is("type", "thinking") || block.is("type", "redacted_thinking")
}

pub(super) fn read_call(block: &Object) -> Call {
    let arguments = block.get("input").map(Json::to_string).unwrap_or_default();
    Call { id: block.text("id").into(), name: block.text("name").into(), arguments }
}

pub(super) fn block(raw: Object) -> Block {
    let kind = match &*raw.text("type") {
        "text" => Kind::Text(raw.text("text").into()),
        "tool_use" => Kind::Call(read_call(&raw)),
        _ if is_thinking(&raw) => Kind::Reasoning,
        _ => Kind::Other,
    };
    Block { kind, raw }
}
