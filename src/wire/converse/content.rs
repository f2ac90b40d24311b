//! Content blocks, which requests and answers share. Each has one member, whose name is its kind.

use bytestring::ByteString;

use crate::conversation::Call;
use crate::json::{Json, Object};
use crate::wire::{Block, Kind};

pub(super) const CALL: &str = "toolUse";
pub(super) const RESULT: &str = "toolResult";
pub(super) const REASONING: &str = "reasoningContent";
pub(super) const MARKER: &str = "cachePoint";
pub(super) const CALL_ID: &str = "toolUseId";

/// `None` also for a built-in tool's call, which the provider answers itself.
pub(super) fn read_call(block: &Object) -> Option<Call> {
    let call = block.get(CALL)?.open();
    let arguments = call.get("input").map(Json::to_string).unwrap_or_default();
    let read = Call { id: call.text(CALL_ID).into(), name: call.text("name").into(), arguments };
    (!call.is("type", "server_tool_use")).then_some(read)
}

pub(super) fn block(raw: Object) -> Block {
    let kind = match read_call(&raw) {
        Some(call) => Kind::Call(call),
        None if raw.has("text") => Kind::Text(raw.text("text").into()),
        None if raw.has(REASONING) => Kind::Reasoning,
        None => Kind::Other,
    };
    Block { kind, raw }
}

/// What vouches for a block of reasoning, if anything does.
pub(super) fn seal(block: &Object) -> Option<ByteString> {
    let reasoning = block.open(REASONING);
    let seals = [reasoning.open("reasoningText").text("signature"), reasoning.text("redactedContent")];
    seals.into_iter().find(|seal| !seal.is_empty())
}

/// The words of a block, also where they are wrapped for a guardrail, or given as data.
pub(super) fn words(block: &Object) -> Option<ByteString> {
    let guarded = || block.open("guardContent").open("text").get("text").map(Json::text);
    let data = || block.get("json").map(|data| data.compact().as_str().into());
    block.get("text").map(Json::text).or_else(guarded).or_else(data)
}

/// Adds `more` after all of `blocks` but the markers that end them, and so inside what those cache.
pub(super) fn extend_cached(blocks: &mut Vec<Object>, more: Vec<Object>) {
    let end = blocks.iter().rposition(|block| !block.has(MARKER)).map_or(0, |last| last + 1);
    blocks.splice(end..end, more);
}
