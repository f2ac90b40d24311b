//! A model's answer as a list of blocks, each with its original JSON.

use serde::{Deserialize, Serialize};

use super::arguments::object_in;
use crate::conversation::Call;
use crate::json::{Json, Object};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Kind {
    Text(String),
    Reasoning,
    Call(Call),
    /// A call that the client must answer, to something other than a function.
    Custom,
    /// Built-in tools' work, images and all else that we only pass on.
    Other,
}

#[derive(Debug, Clone)]
pub(crate) struct Block {
    pub kind: Kind,
    pub raw: Object,
}

impl Block {
    pub fn call(&self) -> Option<&Call> {
        match &self.kind {
            Kind::Call(call) => Some(call),
            _ => None,
        }
    }

    /// The tool and the input of a block of [`Kind::Custom`]. A built-in tool without a name goes by its type.
    pub fn custom_call(&self) -> (String, String) {
        let call = self.raw.get("custom").map_or_else(|| self.raw.clone(), Json::open);
        let input = ["input", "action", "actions", "operation"].iter().find_map(|key| call.get(key));
        let name = call.get("name").map_or_else(|| call.text("type"), Json::text);
        (name.into(), input.map(Json::to_string).unwrap_or_default())
    }

    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// How an answer came to its end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum End {
    /// With the format's last events, or as one document.
    #[default]
    Announced,
    /// Its stream stopped without them, as some servers' do, and nothing in it is seen to be unfinished.
    Silent,
    Cut,
}

impl End {
    /// Of a stream that held `blocks`, and perhaps its last events.
    pub(super) fn of(is_announced: bool, blocks: &[Block]) -> Self {
        let is_whole = |call: &Call| object_in(&call.arguments).is_some() || call.arguments.is_empty();
        if is_announced {
            Self::Announced
        } else if !blocks.is_empty() && blocks.iter().filter_map(Block::call).all(is_whole) {
            Self::Silent
        } else {
            Self::Cut
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Answer {
    pub blocks: Vec<Block>,
    pub end: End,
    pub usage: Object,
    /// The whole body, or the events that end the stream.
    pub envelope: Vec<Object>,
    /// The id by which a later request can continue this answer.
    pub continuation: Option<String>,
    /// The provider's words, where it stopped the model from calling an undeclared tool.
    pub refused_call: Option<String>,
    /// The provider's words, where it could not read a call. They quote the call.
    pub malformed_call: Option<String>,
    /// The model wrote something and nothing came of it, as when a server drops a call to an undeclared tool.
    pub may_have_lost_a_call: bool,
    /// A guardrail has stopped it, so the model must not be asked again.
    pub is_final: bool,
}

/// What the client is to get of all the attempts.
pub(crate) struct Ending<'a> {
    pub last: &'a Answer,
    pub shown: &'a [Block],
    /// `None` leaves the provider's own.
    pub usage: Option<Object>,
}

impl Ending<'_> {
    /// Whether the last attempt stopped for calls, of which the client gets none.
    pub fn lost_its_calls(&self) -> bool {
        (has_call(&self.last.blocks) || self.last.refused_call.is_some()) && !has_call(self.shown)
    }

    /// Whether the client gets calls that the model wrote as text.
    pub fn gained_calls(&self) -> bool {
        has_call(self.shown) && !has_call(&self.last.blocks)
    }
}

fn has_call(blocks: &[Block]) -> bool {
    blocks.iter().any(|block| matches!(block.kind, Kind::Call(_) | Kind::Custom))
}

/// Tokens as a provider reported them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Usage {
    /// All input, cached or not.
    pub input: u64,
    /// `None` where the provider says nothing of a cache.
    pub cached: Option<u64>,
    pub written: u64,
    pub output: u64,
}

/// Where a format keeps its counts; a dot steps into an object.
pub(crate) struct UsageKeys {
    /// These add up to all input.
    pub input: &'static [&'static str],
    pub cached: &'static [&'static str],
    /// The provider leaves a count out when it is zero.
    pub omits_zero: bool,
    pub written: &'static str,
    /// These add up to all output.
    pub output: &'static [&'static str],
    /// Parts of the output that are also given on their own.
    pub output_details: &'static [&'static str],
    pub total: &'static str,
}

impl UsageKeys {
    /// `None` where the provider reported nothing.
    pub fn read(&self, usage: &Object) -> Option<Usage> {
        (!usage.is_empty()).then(|| Usage {
            input: sum(usage, self.input),
            cached: self.cached.iter().find_map(|path| count(usage, path)).or(self.omits_zero.then_some(0)),
            written: count(usage, self.written).unwrap_or(0),
            output: sum(usage, self.output),
        })
    }

    /// The last attempt's usage with the earlier ones' output added, and their input if `billed`.
    pub fn merge(&self, earlier: &[Object], last: &Object, billed: bool) -> Object {
        let mut paths = [self.output, self.output_details].concat();
        if billed {
            paths.extend([self.input, self.cached, &[self.written]].concat());
            paths.sort_unstable();
            paths.dedup();
        }
        let mut merged = last.clone();
        for usage in earlier {
            for path in &paths {
                add(&mut merged, path, count(usage, path).unwrap_or(0));
            }
            if merged.has(self.total) {
                add(
                    &mut merged,
                    self.total,
                    sum(usage, self.output).saturating_add(if billed { sum(usage, self.input) } else { 0 }),
                );
            }
        }
        merged
    }
}

fn count(usage: &Object, path: &str) -> Option<u64> {
    match path.split_once('.') {
        Some((outer, inner)) => usage.open(outer).count(inner),
        None => usage.count(path),
    }
}

fn sum(usage: &Object, paths: &[&str]) -> u64 {
    paths.iter().filter_map(|path| count(usage, path)).fold(0, u64::saturating_add)
}

fn add(usage: &mut Object, path: &str, more: u64) {
    if more == 0 {
        return;
    }
    let total = count(usage, path).unwrap_or(0).saturating_add(more);
    match path.split_once('.') {
        Some((outer, inner)) => usage.set(outer, usage.open(outer).with(inner, total)),
        None => usage.set(path, total),
    }
}
