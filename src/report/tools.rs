//! What each tool and each server cost, and what came of it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::input::Input;
use super::keyword::{self, Keyword, Turn};
use super::verified::{SilentMiss, Verified};
use crate::usage::{Listed, Log, Record};

#[derive(Clone, Default, Serialize)]
pub(super) struct ToolUse {
    pub name: String,
    pub server: Option<String>,
    /// Of its definition.
    pub tokens: u64,
    /// The requests in which the client offered it, and the tokens that this took.
    pub offered: u64,
    pub offered_tokens: u64,
    /// Of its results, in all the requests that held them.
    pub result_tokens: u64,
    pub calls: u64,
    pub missed: u64,
}

#[derive(Default, Serialize)]
pub(super) struct ServerUse {
    pub name: Option<String>,
    pub tools: u64,
    pub never_called: u64,
    pub offered_tokens: u64,
    pub result_tokens: u64,
    pub calls: u64,
}

#[derive(Serialize)]
pub(super) struct Missed {
    pub name: String,
    pub missed: u64,
    pub calls: u64,
    #[serde(flatten)]
    pub fix: Fix,
}

#[derive(Serialize)]
pub(super) struct SilentlyMissed {
    pub name: String,
    pub missed: u64,
    /// What the model most often called in its place; `None` for no call.
    pub instead: Option<String>,
    pub latest_request: String,
    #[serde(flatten)]
    pub fix: Fix,
}

#[derive(Serialize)]
pub(super) struct Fix {
    /// The value for `--pin`, and what that adds to each request.
    pub pin: String,
    pub pin_tokens: u64,
    /// Only where prompts are logged.
    pub keyword: Option<Keyword>,
}

impl ToolUse {
    pub fn offer(&mut self, listed: &Listed, requests: u64) {
        (self.name, self.tokens) = (listed.name.clone(), listed.tokens as u64);
        self.server.clone_from(&listed.server);
        self.offered += requests;
        self.offered_tokens = self.offered_tokens.saturating_add(self.tokens.saturating_mul(requests));
    }
}

/// The tools that the client offered, costliest first.
pub(super) fn tools(log: &Log, records: &[&Record], input: &Input) -> Vec<ToolUse> {
    let (mut requests, mut tools) = (BTreeMap::<&str, u64>::new(), BTreeMap::<&str, ToolUse>::new());
    for layout in records.iter().flat_map(|record| &record.layout) {
        *requests.entry(&layout.catalog).or_default() += 1;
    }
    for (catalog, requests) in requests {
        for listed in log.listings.get(catalog).into_iter().flat_map(|listing| &listing.offered) {
            tools.entry(&listed.name).or_default().offer(listed, requests);
        }
    }
    for record in records {
        record.called.iter().for_each(|name| tools.get_mut(&**name).into_iter().for_each(|tool| tool.calls += 1));
        record.missed.iter().for_each(|name| tools.get_mut(&**name).into_iter().for_each(|tool| tool.missed += 1));
    }
    let mut tools: Vec<ToolUse> = tools.into_values().collect();
    tools.iter_mut().for_each(|tool| tool.result_tokens = input.results_of(&tool.name));
    tools.sort_by_key(|tool| Reverse(tool.offered_tokens));
    tools
}

/// Costliest first; none where no tool names its server.
pub(super) fn servers(tools: &[ToolUse]) -> Vec<ServerUse> {
    let mut servers = BTreeMap::<&Option<String>, ServerUse>::new();
    for tool in tools {
        let server = servers.entry(&tool.server).or_default();
        server.name.clone_from(&tool.server);
        server.tools += 1;
        server.never_called += u64::from(tool.calls == 0);
        server.offered_tokens = server.offered_tokens.saturating_add(tool.offered_tokens);
        server.result_tokens = server.result_tokens.saturating_add(tool.result_tokens);
        server.calls += tool.calls;
    }
    let mut servers: Vec<ServerUse> = servers.into_values().collect();
    servers.sort_by_key(|server| Reverse(server.offered_tokens.saturating_add(server.result_tokens)));
    if servers.iter().all(|server| server.name.is_none()) { Vec::new() } else { servers }
}

/// The most missed first.
pub(super) fn missed(tools: &[ToolUse], turns: &[Turn]) -> Vec<Missed> {
    let mut tools: Vec<&ToolUse> = tools.iter().filter(|tool| tool.missed > 0).collect();
    tools.sort_by_key(|tool| Reverse(tool.missed));
    let entry = |(rank, tool): (usize, &ToolUse)| Missed {
        name: tool.name.clone(),
        missed: tool.missed,
        calls: tool.calls,
        fix: Fix::new(&tool.name, tool.tokens, rank, turns),
    };
    tools.into_iter().enumerate().map(entry).collect()
}

/// The most missed first.
pub(super) fn silently_missed(verified: &Verified, tools: &[ToolUse], turns: &[Turn]) -> Vec<SilentlyMissed> {
    let tokens: BTreeMap<&String, u64> = tools.iter().map(|tool| (&tool.name, tool.tokens)).collect();
    let mut misses: Vec<_> = verified.silent_misses.iter().collect();
    misses.sort_by_key(|(_, miss)| Reverse(miss.count));
    let entry = |(rank, (name, miss)): (usize, (&String, &SilentMiss))| {
        let instead = miss.instead.iter().max_by_key(|(_, count)| **count).map(|(tool, _)| tool.clone());
        SilentlyMissed {
            name: name.clone(),
            missed: miss.count,
            instead: instead.filter(|tool| !tool.is_empty()),
            latest_request: miss.latest_request.clone(),
            fix: Fix::new(name, tokens.get(name).copied().unwrap_or(0), rank, turns),
        }
    };
    misses.into_iter().enumerate().map(entry).collect()
}

impl Fix {
    /// For the tool at `rank` in a list of misses.
    fn new(tool: &str, tokens: u64, rank: usize, turns: &[Turn]) -> Self {
        /// Each keyword takes a pass over the prompts.
        const WITH_KEYWORDS: usize = 50;
        let keyword = (rank < WITH_KEYWORDS).then(|| keyword::suggest(tool, turns)).flatten();
        Self { pin: pin(tool), pin_tokens: tokens, keyword }
    }

    pub fn flag(&self) -> String {
        pin_flag(&self.pin)
    }
}

/// A pin is a glob, and a comma would part two of them.
pub(super) fn pin(tool: &str) -> String {
    globset::escape(tool).replace(',', "?")
}

/// As one word of a POSIX shell.
pub(super) fn pin_flag(pin: &str) -> String {
    let is_plain = pin.chars().all(|letter| letter.is_alphanumeric() || "_-.:/".contains(letter));
    if is_plain { format!("--pin={pin}") } else { format!("--pin='{}'", pin.replace('\'', r"'\''")) }
}
