//! A whole answer, which has the shape of a stream's last line.

use super::Ollama;
use crate::conversation::Call;
use crate::json::{Json, Object, object};
use crate::wire::answer::UsageKeys;
use crate::wire::arguments::as_object;
use crate::wire::format::Answers;
use crate::wire::openai::read_arguments;
use crate::wire::{Answer, Block, Ending, Kind, Request};

const INPUT: &str = "prompt_eval_count";
const OUTPUT: &str = "eval_count";
/// A model that only ends its turn takes no more tokens than this.
const SILENCE: u64 = 4;

impl Answers for Ollama {
    fn read_answer(&self, body: Object) -> Option<Answer> {
        Some(answer(blocks_of(&body.get("message")?.open()), body))
    }

    fn is_cut(&self, body: &Object) -> bool {
        body.is("done_reason", "length")
    }

    fn write_answer(&self, _: &Request, ending: &Ending) -> Json {
        let body = last_line(ending);
        let message = fill(body.open("message"), ending.shown);
        body.with("message", message).into()
    }

    fn usage_keys(&self) -> &'static UsageKeys {
        &UsageKeys {
            input: &[INPUT],
            cached: &[],
            omits_zero: false,
            written: "",
            output: &[OUTPUT],
            output_details: &[],
            total: "",
        }
    }

    fn text_block(&self, _: Option<&Block>, text: &str) -> Block {
        Block { kind: Kind::Text(text.to_owned()), raw: Object::default() }
    }

    fn call_block(&self, like: &Block, _: Option<&str>, name: &str, arguments: &str) -> Option<Block> {
        let function = like.raw.open("function").with("name", name).with("arguments", as_object(arguments)?);
        Some(call_block(like.raw.clone().with("function", function)))
    }
}

pub(super) fn read_call(call: &Object) -> Call {
    let function = call.open("function");
    Call { id: call.text("id").into(), name: function.text("name").into(), arguments: read_arguments(&function) }
}

pub(super) fn call_block(raw: Object) -> Block {
    Block { kind: Kind::Call(read_call(&raw)), raw }
}

/// The thinking, the text and the calls of a message, or of a line's share of one.
pub(super) fn blocks_of(message: &Object) -> Vec<Block> {
    let (thinking, text) = (message.text("thinking"), message.text("content"));
    let thinking = (!thinking.is_empty()).then(|| Block { kind: Kind::Reasoning, raw: object! {"thinking": thinking} });
    let text = (!text.is_empty()).then(|| Block { kind: Kind::Text(text.into()), raw: Object::default() });
    thinking.into_iter().chain(text).chain(message.objects("tool_calls").into_iter().map(call_block)).collect()
}

/// Sets the thinking, the content and the calls of `message` to those of `blocks`.
pub(super) fn fill(mut message: Object, blocks: &[Block]) -> Object {
    message.set("content", blocks.iter().filter_map(Block::text).collect::<String>());
    let thinking: String = blocks.iter().map(|block| block.raw.text("thinking").to_string()).collect();
    let calls: Vec<&Object> = blocks.iter().filter(|block| block.call().is_some()).map(|block| &block.raw).collect();
    let message = if thinking.is_empty() { message.without("thinking") } else { message.with("thinking", thinking) };
    if calls.is_empty() { message.without("tool_calls") } else { message.with("tool_calls", calls) }
}

pub(super) fn answer(blocks: Vec<Block>, last: Object) -> Answer {
    let mut usage = last.clone();
    usage.rewrite(|key, count| [INPUT, OUTPUT].contains(&key).then(|| count.clone()));
    // The server drops a call to an undeclared tool, and says nothing of that.
    let is_mute = blocks.iter().all(|block| block.kind == Kind::Reasoning || block.text().is_some_and(is_blank));
    let may_have_lost_a_call = is_mute && last.is("done_reason", "stop") && last.count(OUTPUT) > Some(SILENCE);
    Answer { blocks, usage, envelope: vec![last], may_have_lost_a_call, ..Answer::default() }
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// The line or body that ends the answer, with the usage of all the attempts.
pub(super) fn last_line(ending: &Ending) -> Object {
    let mut line = ending.last.envelope.first().cloned().unwrap_or_default();
    ending.usage.iter().flat_map(Object::members).for_each(|(key, count)| line.set(&key, count));
    line
}
