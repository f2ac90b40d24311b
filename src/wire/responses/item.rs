//! Input items as messages, and output items as blocks.

use crate::conversation::{Call, Message, Role};
use crate::json::{Json, Object};
use crate::wire::openai::{is_system, qualified_name, read_arguments, read_content};
use crate::wire::{Block, Kind};

pub(super) const ADDITIONAL_TOOLS: &str = "additional_tools";

pub(super) fn read(item: &Object) -> Message {
    let kind = item.text("type");
    let mut message = Message::empty(if is_system(item) || kind == ADDITIONAL_TOOLS {
        Role::System
    } else if kind.ends_with("_output") || kind.ends_with("_response") {
        Role::Tool
    } else if item.is("role", "user") {
        Role::User
    } else {
        Role::Assistant
    });
    match &*kind {
        "function_call" => message.calls.push(read_call(item)),
        "reasoning" => message.has_reasoning = true,
        "item_reference" => message.by_reference = true,
        _ => read_content(&mut message, item.get("content").or(item.get("output"))),
    }
    if message.role == Role::Tool {
        message.answers(item.text("call_id"), message.text.len());
    }
    message.compacts = kind == "compaction";
    if !matches!(&*kind, "" | "message" | "reasoning" | "function_call" | "function_call_output") {
        message.details.push(item.clone());
    }
    if message.role == Role::Assistant {
        message.ids.extend(item.get("id").map(Json::text));
    }
    message
}

fn read_call(item: &Object) -> Call {
    Call { id: item.text("call_id").into(), name: qualified_name(item), arguments: read_arguments(item) }
}

pub(super) fn block(raw: Object) -> Block {
    let kind = match &*raw.text("type") {
        "message" => Kind::Text(raw.objects("content").iter().map(|part| part.text("text").to_string()).collect()),
        "function_call" => Kind::Call(read_call(&raw)),
        "reasoning" => Kind::Reasoning,
        "mcp_approval_request" => Kind::Custom,
        kind if kind.ends_with("_call") && raw.has("call_id") => Kind::Custom,
        _ => Kind::Other,
    };
    Block { kind, raw }
}
