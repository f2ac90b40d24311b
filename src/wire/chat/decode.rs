//! Chat chunks as pieces. A chunk that mixes text, reasoning and calls is split into one for each.

use super::answer::{self, REASONING};
use crate::conversation::Call;
use crate::json::{Json, Object, object};
use crate::wire::{Answer, Block, Decoder, Kind, Piece, Step};

enum Partial {
    Text(String),
    Reasoning(Vec<(&'static str, Json)>),
    Call(PartialCall),
}

/// What a content holds besides text travels with the reasoning.
fn reasoning_keys() -> impl Iterator<Item = &'static str> {
    REASONING.into_iter().chain(["content"])
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    raw: Object,
    name: String,
    arguments: String,
    announced: bool,
}

#[derive(Default)]
pub(super) struct ChatDecoder {
    blocks: Vec<Partial>,
    usage: Object,
    envelope: Vec<Object>,
    complete: bool,
}

impl Decoder for ChatDecoder {
    fn event(&mut self, chunk: Object) -> Vec<Piece> {
        if chunk.has("error") {
            return vec![Piece { step: Step::Error, event: chunk }];
        }
        if chunk.has("usage") {
            self.usage = chunk.open("usage");
        }
        let Some(choice) = chunk.objects("choices").pop() else {
            if self.complete || chunk.has("usage") {
                self.envelope.push(chunk);
                return Vec::new();
            }
            return vec![Piece { step: Step::Start, event: chunk }];
        };
        let finishes = !choice.text("finish_reason").is_empty();
        let delta = choice.open("delta");
        let parts = self.split(&delta);
        let carrying = |delta: Object| {
            let (mut chunk, mut choice) = (chunk.clone(), choice.clone());
            if finishes {
                chunk.remove("usage");
                choice.set("finish_reason", Json::NULL);
            }
            chunk.with("choices", [choice.with("delta", delta)])
        };
        let has_calls = !delta.items("tool_calls").is_empty();
        let mut pieces: Vec<Piece> =
            parts.into_iter().map(|(step, delta)| Piece { step, event: carrying(delta) }).collect();
        if finishes || self.complete && pieces.is_empty() {
            self.complete = true;
            let emptied = !pieces.is_empty() || has_calls;
            self.envelope.push(if emptied { chunk.with("choices", [choice.with("delta", object! {})]) } else { chunk });
        } else if pieces.is_empty() && !has_calls {
            let opens = self.blocks.is_empty() && delta.text("refusal").is_empty();
            pieces.push(Piece { step: if opens { Step::Start } else { Step::Aside }, event: chunk });
        }
        pieces
    }

    fn done(&mut self) {
        self.complete = true;
    }

    fn finish(&mut self) -> Option<Answer> {
        let blocks = std::mem::take(&mut self.blocks).into_iter().map(Partial::into_block).collect();
        let (usage, envelope) = (std::mem::take(&mut self.usage), std::mem::take(&mut self.envelope));
        self.complete.then(|| Answer { blocks, usage, envelope, ..Answer::default() })
    }
}

impl ChatDecoder {
    fn split(&mut self, delta: &Object) -> Vec<(Step, Object)> {
        let mut parts = Vec::new();
        let mut reasoning = Object::default();
        for key in REASONING {
            if let Some(value) = delta.get(key).filter(|value| !matches!(value.as_str(), "\"\"" | "[]")) {
                reasoning.set(key, value);
            }
        }
        let (text, others) = answer::read_content(delta);
        if !others.is_empty() {
            reasoning.set("content", others);
        }
        if !reasoning.is_empty() {
            let at = self.block_like(Partial::Reasoning(Vec::new()));
            if let Partial::Reasoning(fragments) = &mut self.blocks[at] {
                fragments.extend(reasoning_keys().filter_map(|key| Some((key, reasoning.get(key)?.clone()))));
            }
            parts.push((Step::Progress(at), reasoning));
        }
        if !text.is_empty() {
            let at = self.block_like(Partial::Text(String::new()));
            if let Partial::Text(all) = &mut self.blocks[at] {
                all.push_str(&text);
            }
            parts
                .push((Step::Text(at, text), object! {"content": delta.get("content").cloned().unwrap_or(Json::NULL)}));
        }
        let fragments = delta.objects("tool_calls");
        if let ([(_, only)], true) = (&mut parts[..], fragments.is_empty()) {
            *only = delta.clone();
        }
        for fragment in fragments {
            let (at, own) = self.call_fragment(fragment);
            let steps = self.announce_before(at).into_iter().chain(own);
            parts.extend(steps.map(|(step, fragment)| (step, object! {"tool_calls": [fragment]})));
        }
        parts
    }

    /// A message has one text and one reasoning, however they interleave.
    fn block_like(&mut self, empty: Partial) -> usize {
        let found =
            self.blocks.iter().position(|block| std::mem::discriminant(block) == std::mem::discriminant(&empty));
        found.unwrap_or_else(|| {
            self.blocks.push(empty);
            self.blocks.len() - 1
        })
    }

    /// A name may arrive in fragments too, so a call is announced when its arguments begin.
    fn call_fragment(&mut self, fragment: Object) -> (usize, Option<(Step, Object)>) {
        let (index, id) = (fragment.count("index"), fragment.text("id"));
        // Some servers give every call index 0, and tell them apart by id.
        let continues = |block: &Partial| matches!(block, Partial::Call(call) if call.index == index && (id.is_empty() || !call.raw.has("id") || call.raw.is("id", &id)));
        let at = self.blocks.iter().rposition(continues).unwrap_or_else(|| {
            self.blocks.push(Partial::Call(PartialCall { index, ..PartialCall::default() }));
            self.blocks.len() - 1
        });
        let Partial::Call(call) = &mut self.blocks[at] else { return (at, None) };
        for (key, value) in
            fragment.members().filter(|(key, value)| key != "index" && !value.is_null() && value.as_str() != "\"\"")
        {
            call.raw.set(&key, value);
        }
        let custom = fragment.open("custom");
        let part = answer::read_call(&fragment).unwrap_or_else(|| Call {
            name: custom.text("name").into(),
            arguments: custom.text("input").into(),
            ..Call::default()
        });
        call.arguments.push_str(&part.arguments);
        if call.announced {
            return (at, Some((Step::Progress(at), fragment)));
        }
        if call.name != part.name {
            call.name.push_str(&part.name);
        }
        call.announced = fragment.has("custom") || !call.arguments.is_empty() && !call.name.is_empty();
        (at, call.announced.then(|| (Step::Call(at, call.name.clone()), call.so_far())))
    }

    /// A call without arguments is known to be whole when the next one begins.
    fn announce_before(&mut self, next: usize) -> Option<(Step, Object)> {
        let at = next.checked_sub(1)?;
        let Partial::Call(call) = &mut self.blocks[at] else { return None };
        let is_due = !call.announced && !call.name.is_empty();
        call.announced |= is_due;
        is_due.then(|| (Step::Call(at, call.name.clone()), call.so_far()))
    }
}

impl PartialCall {
    fn so_far(&self) -> Object {
        if self.raw.has("custom") {
            return self.raw.clone().with("custom", object! {"name": &self.name, "input": &self.arguments});
        }
        self.raw
            .clone()
            .with("type", "function")
            .with("function", object! {"name": &self.name, "arguments": &self.arguments})
    }
}

impl Partial {
    fn into_block(self) -> Block {
        match self {
            Self::Text(text) => Block { kind: Kind::Text(text), raw: Object::default() },
            Self::Call(call) => answer::call_block(call.so_far()),
            Self::Reasoning(fragments) => {
                let mut raw = Object::default();
                for key in reasoning_keys() {
                    let values: Vec<&Json> =
                        fragments.iter().filter(|(name, _)| *name == key).map(|(_, value)| value).collect();
                    match values.first() {
                        Some(first) if first.is_array() => {
                            raw.set(key, values.iter().flat_map(|value| value.items()).collect::<Json>())
                        }
                        Some(_) => {
                            raw.set(key, values.iter().map(|value| value.text().to_string()).collect::<String>())
                        }
                        None => {}
                    }
                }
                Block { kind: Kind::Reasoning, raw }
            }
        }
    }
}
