//! A whole answer.

use super::Converse;
use super::content::{CALL, CALL_ID, block};
use crate::json::{Json, Object, object};
use crate::wire::answer::UsageKeys;
use crate::wire::arguments::as_object;
use crate::wire::format::Answers;
use crate::wire::{Answer, Block, Ending, Request};

impl Answers for Converse {
    fn read_answer(&self, body: Object) -> Option<Answer> {
        let message = body.open("output").open("message");
        message.get("content").filter(|content| content.is_array())?;
        Some(Answer {
            blocks: message.objects("content").into_iter().map(block).collect(),
            usage: body.open("usage"),
            is_final: is_final(&body),
            envelope: vec![body],
            ..Answer::default()
        })
    }

    fn is_cut(&self, body: &Object) -> bool {
        body.is("stopReason", "max_tokens")
    }

    fn write_answer(&self, _: &Request, ending: &Ending) -> Json {
        let body = ending.last.envelope.first().cloned().unwrap_or_default();
        let output = body.open("output");
        let content: Json = ending.shown.iter().map(|block| &block.raw).collect();
        let message = output.open("message").with("content", content);
        ended(body.with("output", output.with("message", message)), ending).into()
    }

    fn usage_keys(&self) -> &'static UsageKeys {
        &UsageKeys {
            input: &["inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"],
            cached: &["cacheReadInputTokens"],
            omits_zero: false,
            written: "cacheWriteInputTokens",
            output: &["outputTokens"],
            output_details: &[],
            total: "totalTokens",
        }
    }

    fn text_block(&self, _: Option<&Block>, text: &str) -> Block {
        block(object! {"text": text})
    }

    fn call_block(&self, like: &Block, _: Option<&str>, name: &str, arguments: &str) -> Option<Block> {
        Some(block(object! {CALL: like.raw.open(CALL).with("name", name).with("input", as_object(arguments)?)}))
    }

    fn identified(&self, call: &Block, id: &str) -> Block {
        block(object! {CALL: call.raw.open(CALL).with(CALL_ID, format!("tooluse_{id}"))})
    }
}

/// Whether a guardrail or a filter has stopped the answer.
pub(super) fn is_final(holder: &Object) -> bool {
    holder.is("stopReason", "guardrail_intervened") || holder.is("stopReason", "content_filtered")
}

/// Corrects the reason to stop and the usage of a body or an event's payload, where it has them.
pub(super) fn ended(mut holder: Object, ending: &Ending) -> Object {
    match &*holder.text("stopReason") {
        "tool_use" if ending.lost_its_calls() => holder.set("stopReason", "end_turn"),
        "end_turn" if ending.gained_calls() => holder.set("stopReason", "tool_use"),
        _ => {}
    }
    let Some(mut usage) = ending.usage.clone().filter(|_| holder.has("usage")) else { return holder };
    // The provider gives each of these figures twice.
    for (key, again) in
        [("cacheReadInputTokens", "cacheReadInputTokenCount"), ("cacheWriteInputTokens", "cacheWriteInputTokenCount")]
    {
        if let Some(count) = usage.count(key).filter(|_| usage.has(again)) {
            usage.set(again, count);
        }
    }
    holder.with("usage", usage)
}
