//! A whole answer, which has the shape of a stream's last chunk.

use super::keys::spelling;
use super::{Gemini, content};
use crate::json::{Json, Object, object};
use crate::wire::answer::UsageKeys;
use crate::wire::arguments::as_object;
use crate::wire::format::Answers;
use crate::wire::{Answer, Block, Ending, Request};

impl Answers for Gemini {
    fn read_answer(&self, body: Object) -> Option<Answer> {
        let [candidate] = &body.objects("candidates")[..] else { return None };
        let blocks = content::parts(&candidate.open("content")).into_iter().map(content::block).collect();
        Some(answer(blocks, body))
    }

    fn is_cut(&self, body: &Object) -> bool {
        body.objects("candidates").iter().any(|candidate| candidate.is("finishReason", "MAX_TOKENS"))
    }

    fn write_answer(&self, _: &Request, ending: &Ending) -> Json {
        last_chunk(ending, ending.shown.iter().map(|block| block.raw.clone()).collect()).into()
    }

    fn usage_keys(&self) -> &'static UsageKeys {
        &UsageKeys {
            input: &["promptTokenCount"],
            cached: &["cachedContentTokenCount"],
            omits_zero: true,
            written: "",
            output: &["candidatesTokenCount", "thoughtsTokenCount"],
            output_details: &[],
            total: "totalTokenCount",
        }
    }

    fn text_block(&self, like: Option<&Block>, text: &str) -> Block {
        content::block(like.map(|like| like.raw.clone()).unwrap_or_default().with("text", text))
    }

    fn call_block(&self, like: &Block, _: Option<&str>, name: &str, arguments: &str) -> Option<Block> {
        let key = spelling(&like.raw, content::CALL);
        let call = like.raw.open(key).with("name", name).with("args", as_object(arguments)?);
        Some(content::block(like.raw.clone().with(key, call)))
    }
}

pub(super) fn candidate(chunk: &Object) -> Object {
    chunk.objects("candidates").pop().unwrap_or_default()
}

pub(super) fn with_parts(chunk: Object, candidate: Object, parts: Vec<Object>) -> Object {
    let content = candidate.open("content").with("role", "model").with("parts", parts);
    chunk.with("candidates", [candidate.with("content", content)])
}

pub(super) fn answer(blocks: Vec<Block>, last: Object) -> Answer {
    let candidate = candidate(&last);
    let message = |reason| candidate.is("finishReason", reason).then(|| candidate.text("finishMessage").into());
    Answer {
        blocks,
        usage: last.open("usageMetadata"),
        envelope: vec![last],
        refused_call: message("UNEXPECTED_TOOL_CALL"),
        malformed_call: message("MALFORMED_FUNCTION_CALL"),
        ..Answer::default()
    }
}

/// The chunk or body that ends the answer, holding `parts`.
pub(super) fn last_chunk(ending: &Ending, mut parts: Vec<Object>) -> Object {
    let mut chunk = ending.last.envelope.first().cloned().unwrap_or_default();
    if let Some(usage) = &ending.usage {
        chunk.set("usageMetadata", usage);
    }
    let mut candidate = candidate(&chunk);
    if parts.is_empty() {
        if content::parts(&candidate.open("content")).is_empty() {
            return chunk;
        }
        // SDKs leave a turn out of their history if one of its chunks has no part.
        parts.push(object! {"text": ""});
    }
    if ending.last.refused_call.is_some() {
        candidate = candidate.with("finishReason", "STOP").without("finishMessage");
    }
    with_parts(chunk, candidate, parts)
}
