//! A whole message.

use super::content::{block, open_work};
use super::hosts::is_stopped_by_guardrail;
use super::{Anthropic, thread};
use crate::json::{Json, Object, object};
use crate::wire::answer::UsageKeys;
use crate::wire::arguments::as_object;
use crate::wire::format::Answers;
use crate::wire::{Answer, Block, Ending, Request};

impl Answers for Anthropic {
    fn read_answer(&self, body: Object) -> Option<Answer> {
        let blocks = body
            .get("content")
            .filter(|content| content.is_array())?
            .items()
            .iter()
            .map(|raw| block(raw.open()))
            .collect();
        let continuation = Some(body.text("id").into());
        let (usage, is_final) = (body.open("usage"), is_stopped_by_guardrail(&body));
        Some(Answer { blocks, usage, envelope: vec![body], continuation, is_final, ..Answer::default() })
    }

    fn is_cut(&self, body: &Object) -> bool {
        body.is("stop_reason", "max_tokens") || body.open("delta").is("stop_reason", "max_tokens")
    }

    fn echoes(&self, request: &Request) -> bool {
        request.view.thread.is_some()
    }

    fn write_answer(&self, request: &Request, ending: &Ending) -> Json {
        let mut body = with_stop_reason(ending.last.envelope.first().cloned().unwrap_or_default(), ending);
        body.set("content", ending.shown.iter().map(|block| &block.raw).collect::<Json>());
        if let Some(usage) = &ending.usage {
            body.set("usage", usage);
        }
        if request.view.thread.is_some() { thread::marked(body) } else { body }.into()
    }

    fn usage_keys(&self) -> &'static UsageKeys {
        &UsageKeys {
            input: &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"],
            cached: &["cache_read_input_tokens"],
            omits_zero: false,
            written: "cache_creation_input_tokens",
            output: &["output_tokens"],
            output_details: &["output_tokens_details.thinking_tokens"],
            total: "total_tokens",
        }
    }

    fn text_block(&self, like: Option<&Block>, text: &str) -> Block {
        block(like.map_or_else(|| object! {"type": "text"}, |like| like.raw.clone()).with("text", text))
    }

    fn call_block(&self, like: &Block, _: Option<&str>, name: &str, arguments: &str) -> Option<Block> {
        Some(block(like.raw.clone().with("name", name).with("input", as_object(arguments)?)))
    }

    fn open_work(&self, blocks: &[Block]) -> Vec<usize> {
        open_work(&blocks.iter().map(|block| &block.raw).collect::<Vec<_>>())
    }
}

pub(super) fn with_stop_reason(holder: Object, ending: &Ending) -> Object {
    match &*holder.text("stop_reason") {
        "tool_use" if ending.lost_its_calls() => holder.with("stop_reason", "end_turn"),
        "end_turn" if ending.gained_calls() => holder.with("stop_reason", "tool_use"),
        _ => holder,
    }
}
