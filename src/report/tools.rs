//! What each tool and each server cost, and what came of it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::keyword::{self, Keyword};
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
    pub calls: u64,
    pub missed: u64,
}

#[derive(Default, Serialize)]
pub(super) struct ServerUse {
    pub name: Option<String>,
    pub tools: u64,
    pub never_called: u64,
    pub offered_tokens: u64,
    pub calls: u64,
}

#[derive(Serialize)]
pub(super) struct Missed {
    pub name: String,
    pub missed: u64,
    pub calls: u64,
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
pub(super) fn tools(log: &Log, records: &[&Record]) -> Vec<ToolUse> {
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
        server.calls += tool.calls;
    }
    let mut servers: Vec<ServerUse> = servers.into_values().collect();
    servers.sort_by_key(|server| Reverse(server.offered_tokens));
    if servers.iter().all(|server| server.name.is_none()) { Vec::new() } else { servers }
}

/// The most missed first.
pub(super) fn missed(tools: &[ToolUse], records: &[&Record]) -> Vec<Missed> {
    /// Each keyword takes a pass over the prompts.
    const WITH_KEYWORDS: usize = 50;
    let mut tools: Vec<&ToolUse> = tools.iter().filter(|tool| tool.missed > 0).collect();
    tools.sort_by_key(|tool| Reverse(tool.missed));
    let turns = if tools.is_empty() { Vec::new() } else { keyword::turns(records) };
    let entry = |(rank, tool): (usize, &ToolUse)| Missed {
        name: tool.name.clone(),
        missed: tool.missed,
        calls: tool.calls,
        // A pin is a glob, and a comma would part two of them.
        pin: globset::escape(&tool.name).replace(',', "?"),
        pin_tokens: tool.tokens,
        keyword: (rank < WITH_KEYWORDS).then(|| keyword::suggest(&tool.name, &turns)).flatten(),
    };
    tools.into_iter().enumerate().map(entry).collect()
}
