//! Chat chunks as pieces. A chunk that mixes text, reasoning and calls is split into one for each.

use super::answer;
use super::calls::{Fragment, PartialCall};
use super::reasoning::{self, REASONING, SIGNATURES, is_blank};
use crate::json::{Json, Object, object};
use crate::wire::{Answer, Block, Decoder, End, Kind, Piece, Step};

enum Partial {
    Text(String),
    Reasoning(Vec<Object>),
    Call(Box<PartialCall>),
}

/// A step, and the delta that says it.
type Part = (Step, Object);

#[derive(Default)]
pub(super) struct ChatDecoder {
    blocks: Vec<Partial>,
    /// Members that go back with the reasoning and show nothing: signatures, and reasoning that is empty.
    unseen: Object,
    /// Members that we do not know and that came beside calls. The calls may be hidden, so these go out last.
    beside_calls: Object,
    /// The latest chunk with a choice, as a model for chunks of our own.
    latest: Object,
    usage: Object,
    envelope: Vec<Object>,
    is_finished: bool,
}

impl Decoder for ChatDecoder {
    fn event(&mut self, chunk: Object) -> Vec<Piece> {
        let choices = chunk.objects("choices");
        if chunk.has("error") || choices.iter().any(|choice| choice.has("error")) {
            return vec![Piece { step: Step::Error, event: chunk }];
        }
        if chunk.has("usage") {
            self.usage = chunk.open("usage");
        }
        if choices.is_empty() {
            if self.is_finished || chunk.has("usage") {
                self.envelope.push(chunk);
                return Vec::new();
            }
            return vec![Piece { step: Step::Start, event: chunk }];
        }
        choices.into_iter().flat_map(|choice| self.choice(&chunk, choice)).collect()
    }

    fn done(&mut self) {
        self.is_finished = true;
    }

    fn flush(&mut self) -> Vec<Piece> {
        let mut parts = Vec::new();
        for (at, call) in calls_in(&mut self.blocks) {
            parts.extend(settle(at, call));
        }
        parts.into_iter().map(|(step, delta)| Piece { step, event: self.chunk_of(delta) }).collect()
    }

    fn finish(&mut self) -> Answer {
        // Without a last chunk, calls that were held would have none to take their id from.
        let lacks_a_chunk = self.envelope.is_empty() && calls_in(&mut self.blocks).next().is_some();
        if !self.beside_calls.is_empty() || lacks_a_chunk {
            self.envelope.insert(0, self.chunk_of(self.beside_calls.clone()));
        }
        if !self.unseen.is_empty() {
            let unseen = std::mem::take(&mut self.unseen);
            self.add_reasoning(unseen);
        }
        let blocks: Vec<Block> = std::mem::take(&mut self.blocks).into_iter().map(Partial::into_block).collect();
        let (usage, envelope) = (std::mem::take(&mut self.usage), std::mem::take(&mut self.envelope));
        Answer { end: End::of(self.is_finished, &blocks), blocks, usage, envelope, ..Answer::default() }
    }
}

impl ChatDecoder {
    fn choice(&mut self, chunk: &Object, mut choice: Object) -> Vec<Piece> {
        let finishes = !choice.text("finish_reason").is_empty();
        let delta = choice.open("delta");
        let has_calls = !delta.items("tool_calls").is_empty();
        let mut pieces = Vec::new();
        for (step, delta) in self.split(&delta) {
            let (mut chunk, mut carrier) = (chunk.clone(), choice.clone());
            if finishes {
                chunk.remove("usage");
                carrier.set("finish_reason", Json::NULL);
            }
            pieces.push(Piece { step, event: chunk.with("choices", [carrier.with("delta", delta)]) });
            // Clients add them up.
            if choice.has("logprobs") {
                choice.set("logprobs", Json::NULL);
            }
        }
        let is_spent = !pieces.is_empty() || has_calls;
        let rest = || {
            chunk
                .clone()
                .with("choices", [if is_spent { choice.clone().with("delta", object! {}) } else { choice.clone() }])
        };
        if finishes || self.is_finished && !is_spent {
            self.is_finished = true;
            self.envelope.push(rest());
        } else if !is_spent {
            let opens = self.blocks.is_empty() && delta.text("refusal").is_empty();
            pieces.push(Piece { step: if opens { Step::Start } else { Step::Aside }, event: rest() });
        }
        self.latest.clone_from(chunk);
        pieces
    }

    fn chunk_of(&self, delta: Object) -> Object {
        let choice = object! {"index": 0usize, "delta": delta, "finish_reason": Json::NULL};
        self.latest.clone().without("usage").with("choices", [choice])
    }

    fn split(&mut self, delta: &Object) -> Vec<Part> {
        let mut parts = Vec::new();
        let (mut reasoning, mut unknown) = (Object::default(), Object::default());
        for (key, value) in delta.members().filter(|(_, value)| !value.is_null()) {
            let is_reasoning = REASONING.contains(&&*key);
            if SIGNATURES.contains(&&*key) || is_reasoning && value.as_str() == "\"\"" {
                self.unseen.set(&key, value);
            }
            if !is_blank(value) && !matches!(&*key, "role" | "content" | "tool_calls") {
                if is_reasoning { &mut reasoning } else { &mut unknown }.set(&key, value);
            }
        }
        let (text, others) = answer::read_content(delta);
        if !others.is_empty() {
            reasoning.set("content", others);
        }
        if !reasoning.is_empty() {
            parts.push((Step::Progress(self.add_reasoning(reasoning.clone())), reasoning));
        }
        if !text.is_empty() {
            let content = object! {"content": delta.get("content").cloned().unwrap_or(Json::NULL)};
            parts.push((Step::Text(self.add_text(&text), text), content));
        }
        let fragments = delta.objects("tool_calls");
        match &mut parts[..] {
            [(_, only)] if fragments.is_empty() => *only = delta.clone(),
            [.., (_, last)] => unknown.members().for_each(|(key, value)| last.set(&key, value)),
            [] if fragments.is_empty() => {}
            [] => unknown.members().for_each(|(key, value)| self.beside_calls.set(&key, value)),
        }
        fragments.into_iter().for_each(|fragment| self.add_fragment(Fragment::read(fragment), &mut parts));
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

    fn add_reasoning(&mut self, fragment: Object) -> usize {
        let at = self.block_like(Partial::Reasoning(Vec::new()));
        if let Partial::Reasoning(fragments) = &mut self.blocks[at] {
            fragments.push(fragment);
        }
        at
    }

    fn add_text(&mut self, text: &str) -> usize {
        let at = self.block_like(Partial::Text(String::new()));
        if let Partial::Text(all) = &mut self.blocks[at] {
            all.push_str(text);
        }
        at
    }

    fn add_fragment(&mut self, fragment: Fragment, parts: &mut Vec<Part>) {
        let calls = self.blocks.iter().enumerate().rev().filter_map(|(at, block)| match block {
            Partial::Call(call) => Some((at, &**call)),
            Partial::Text(_) | Partial::Reasoning(_) => None,
        });
        let at = fragment.place(calls).unwrap_or_else(|| {
            // SDKs take a call to be whole when the next one begins.
            if let Some((at, last)) = calls_in(&mut self.blocks).next_back() {
                parts.extend(announce(at, last));
                parts.extend(last.arguments.whole().and_then(|_| settle(at, last)));
            }
            self.blocks.push(Partial::Call(Box::default()));
            self.blocks.len() - 1
        });
        let Partial::Call(call) = &mut self.blocks[at] else { return };
        let news = call.add(fragment);
        if call.is_announced {
            parts.extend(news.map(|news| (Step::Progress(at), object! {"tool_calls": [news]})));
        } else if call.has_begun() {
            parts.extend(announce(at, call));
        }
    }
}

fn calls_in(blocks: &mut [Partial]) -> impl DoubleEndedIterator<Item = (usize, &mut PartialCall)> {
    blocks.iter_mut().enumerate().filter_map(|(at, block)| match block {
        Partial::Call(call) => Some((at, &mut **call)),
        Partial::Text(_) | Partial::Reasoning(_) => None,
    })
}

fn announce(at: usize, call: &mut PartialCall) -> Option<Part> {
    let is_due = !call.is_announced && !call.name.is_empty();
    call.is_announced |= is_due;
    is_due.then(|| (Step::Call(at, call.name.clone()), object! {"tool_calls": [call.so_far()]}))
}

/// The rest of the call's arguments, if they were in doubt.
fn settle(at: usize, call: &mut PartialCall) -> Option<Part> {
    let rest = Some(call.arguments.settle()).filter(|rest| call.is_announced && !rest.is_empty())?;
    Some((Step::Progress(at), object! {"tool_calls": [object! {"function": object! {"arguments": rest}}]}))
}

impl Partial {
    fn into_block(self) -> Block {
        match self {
            Self::Text(text) => Block { kind: Kind::Text(text), raw: Object::default() },
            Self::Call(mut call) => {
                call.arguments.settle();
                answer::call_block(call.so_far())
            }
            Self::Reasoning(fragments) => Block { kind: Kind::Reasoning, raw: reasoning::joined(&fragments) },
        }
    }
}
