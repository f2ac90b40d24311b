//! An assistant's message as blocks, and back.

use super::Chat;
use super::reasoning::{REASONING, SIGNATURES};
use crate::conversation::Call;
use crate::json::{Json, Object, object};
use crate::text::head;
use crate::wire::answer::UsageKeys;
use crate::wire::format::Answers;
use crate::wire::openai::read_arguments;
use crate::wire::{Answer, Block, Ending, Kind, Request};

impl Answers for Chat {
    fn read_answer(&self, body: Object) -> Option<Answer> {
        read(body)
    }

    fn is_cut(&self, body: &Object) -> bool {
        body.objects("choices").iter().any(|choice| choice.is("finish_reason", "length"))
    }

    fn write_answer(&self, _: &Request, ending: &Ending) -> Json {
        write(ending)
    }

    fn usage_keys(&self) -> &'static UsageKeys {
        &UsageKeys {
            input: &["prompt_tokens"],
            cached: &["prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens"],
            omits_zero: false,
            written: "prompt_tokens_details.cache_write_tokens",
            output: &["completion_tokens"],
            output_details: &["completion_tokens_details.reasoning_tokens"],
            total: "total_tokens",
        }
    }

    fn text_block(&self, _: Option<&Block>, text: &str) -> Block {
        Block { kind: Kind::Text(text.to_owned()), raw: Object::default() }
    }

    fn call_block(&self, like: &Block, _: Option<&str>, name: &str, arguments: &str) -> Option<Block> {
        let function = like.raw.open("function").with("name", name).with("arguments", arguments);
        Some(call_block(like.raw.clone().with("function", function)))
    }

    fn identified(&self, call: &Block, id: &str) -> Block {
        // Mistral and its templates take only nine letters and digits.
        call_block(call.raw.clone().with("id", head(id, 9)))
    }
}

pub(super) fn read_call(call: &Object) -> Option<Call> {
    let function = call.get("function")?.open();
    Some(Call { id: call.text("id").into(), name: function.text("name").into(), arguments: read_arguments(&function) })
}

pub(super) fn call_block(raw: Object) -> Block {
    Block { kind: read_call(&raw).map_or(Kind::Custom, Kind::Call), raw }
}

/// The text of a message or delta, and the other parts of a content that is a list, such as Mistral's thinking.
pub(super) fn read_content(message: &Object) -> (String, Vec<Object>) {
    let (texts, others): (Vec<_>, Vec<_>) = message.objects("content").into_iter().partition(is_text);
    let texts = texts.iter().map(|part| part.text("text")).chain([message.text("content")]);
    (texts.map(String::from).collect(), others)
}

fn is_text(part: &Object) -> bool {
    part.is("type", "text")
}

/// Sets the text of a delta, in the shape that its content has.
pub(super) fn set_text(delta: &mut Object, text: &str) {
    match delta.objects("content").into_iter().find(is_text) {
        Some(part) => delta.set("content", [part.with("text", text)]),
        None => delta.set("content", text),
    }
}

/// Some servers give an answer's text as one choice, and its calls as further ones.
fn only_choice(body: &Object) -> Option<Object> {
    let choices = body.objects("choices");
    let (first, further) = choices.split_first()?;
    let Some(last) = further.last() else { return Some(first.clone()) };
    let has_only_calls = |choice: &Object| {
        let message = choice.open("message");
        message.has("tool_calls") && read_content(&message).0.is_empty()
    };
    let calls = choices.iter().flat_map(|choice| choice.open("message").items("tool_calls"));
    let message = first.open("message").with("tool_calls", calls.collect::<Json>());
    let finish = last.get("finish_reason").unwrap_or(&Json::NULL).clone();
    further.iter().all(has_only_calls).then(|| first.clone().with("message", message).with("finish_reason", finish))
}

fn read(body: Object) -> Option<Answer> {
    let message = only_choice(&body)?.get("message")?.open();
    let mut reasoning = message.clone();
    reasoning.rewrite(|key, value| {
        ((REASONING.contains(&key) || SIGNATURES.contains(&key)) && !value.is_null()).then(|| value.clone())
    });
    let ((text, parts), mut blocks) = (read_content(&message), Vec::new());
    if !parts.is_empty() {
        reasoning.set("content", parts);
    }
    if !reasoning.is_empty() {
        blocks.push(Block { kind: Kind::Reasoning, raw: reasoning });
    }
    if !text.is_empty() {
        blocks.push(Block { kind: Kind::Text(text), raw: Object::default() });
    }
    blocks.extend(message.objects("tool_calls").into_iter().map(call_block));
    Some(Answer { blocks, usage: body.open("usage"), envelope: vec![body], ..Answer::default() })
}

/// Sets the reasoning, content and calls of `message` to those of `blocks`.
pub(super) fn fill(mut message: Object, blocks: &[Block]) -> Object {
    let text: String = blocks.iter().filter_map(Block::text).collect();
    let calls: Vec<&Object> = blocks
        .iter()
        .filter(|block| matches!(block.kind, Kind::Call(_) | Kind::Custom))
        .map(|block| &block.raw)
        .collect();
    let reasoning = || blocks.iter().filter(|block| block.kind == Kind::Reasoning).map(|block| &block.raw);
    let mut parts: Vec<Object> = reasoning().flat_map(|raw| raw.objects("content")).collect();
    let is_list = message.get("content").is_some_and(Json::is_array);
    if !is_list && parts.is_empty() {
        message.set("content", if text.is_empty() && !calls.is_empty() { Json::NULL } else { text.into() });
    } else if !is_list || read_content(&message).0 != text {
        parts.extend((!text.is_empty()).then(|| object! {"type": "text", "text": text}));
        message.set("content", parts);
    }
    for (key, value) in reasoning().flat_map(Object::members).filter(|(key, _)| key != "content") {
        message.set(&key, value);
    }
    if calls.is_empty() { message.without("tool_calls") } else { message.with("tool_calls", calls) }
}

fn write(ending: &Ending) -> Json {
    let body = ending.last.envelope.first().cloned().unwrap_or_default();
    let choice = only_choice(&body).unwrap_or_default();
    let message = fill(choice.open("message"), ending.shown);
    end(body.with("choices", [choice.with("message", message)]), ending).into()
}

/// Corrects the finish reason and the usage of a body or chunk, where it has them.
pub(super) fn end(mut body: Object, ending: &Ending) -> Object {
    let (wrong, right) = if ending.gained_calls() { ("stop", "tool_calls") } else { ("tool_calls", "stop") };
    if (ending.lost_its_calls() || ending.gained_calls())
        && let Some(choice) = body.objects("choices").pop().filter(|choice| choice.is("finish_reason", wrong))
    {
        body.set("choices", [choice.with("finish_reason", right)]);
    }
    match &ending.usage {
        Some(usage) if body.has("usage") => body.with("usage", usage),
        _ => body,
    }
}
