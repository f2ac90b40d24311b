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

/// A call to a member of a built-in toolset has the same type, and may have the name of a function.
pub(super) fn is_function_call(block: &Object) -> bool {
    block.is("type", "tool_use") && !block.has("toolset_name")
}

/// The places of the built-in tools' calls that have no result yet, and of the calls that their code has made.
pub(super) fn open_work(content: &[&Object]) -> Vec<usize> {
    let is_open = |block: &Object| match &*block.text("type") {
        "server_tool_use" | "mcp_tool_use" => content.iter().all(|other| other.get("tool_use_id") != block.get("id")),
        "tool_use" => block.has("caller") && !block.open("caller").is("type", "direct"),
        _ => false,
    };
    (0..content.len()).filter(|at| is_open(content[*at])).collect()
}

pub(super) fn read_call(block: &Object) -> Call {
    let arguments = block.get("input").map(Json::to_string).unwrap_or_default();
    Call { id: block.text("id").into(), name: block.text("name").into(), arguments }
}

pub(super) fn block(raw: Object) -> Block {
    let kind = match &*raw.text("type") {
        "text" => Kind::Text(raw.text("text").into()),
        "tool_use" if is_function_call(&raw) => Kind::Call(read_call(&raw)),
        "tool_use" => Kind::Custom,
        _ if is_thinking(&raw) => Kind::Reasoning,
        _ => Kind::Other,
    };
    Block { kind, raw }
}
