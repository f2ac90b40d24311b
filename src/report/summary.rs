//! The figures of a whole log.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::VERSION;
use super::input::Input;
use super::keyword;
use super::mcp::McpUse;
use super::timeline::Timeline;
use super::tools::{self, Missed, ServerUse, SilentlyMissed, ToolUse};
use super::totals::{Savings, Totals};
use super::verified::Findings;
use crate::cost::Prices;
use crate::usage::{Log, Record};

#[derive(Serialize)]
pub(crate) struct Report {
    version: u32,
    pub(super) from: Option<Timestamp>,
    pub(super) until: Option<Timestamp>,
    pub(super) requests: u64,
    pub(super) failed: u64,
    pub(super) skipped_lines: usize,
    pub(super) modes: BTreeMap<String, Totals>,
    /// By model, and then by mode.
    pub(super) models: BTreeMap<String, BTreeMap<String, Totals>>,
    #[serde(flatten)]
    pub(super) timeline: Timeline,
    /// Requests, by why no tool was dropped and by the class of their fallback.
    pub(super) untrimmed: BTreeMap<String, u64>,
    pub(super) fallbacks: BTreeMap<String, u64>,
    pub(super) input: Input,
    pub(super) servers: Vec<ServerUse>,
    pub(super) tools: Vec<ToolUse>,
    pub(super) never_called: Vec<String>,
    pub(super) missed: Vec<Missed>,
    pub(super) silently_missed: Vec<SilentlyMissed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) verification: Option<Findings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) mcp: Option<McpUse>,
}

impl Report {
    pub fn new(log: &Log, prices: Prices) -> Self {
        let (mut savings, mut models) = (Savings::new(prices), BTreeMap::<_, BTreeMap<_, Totals>>::new());
        let records: Vec<&Record> = log.records.iter().filter(|record| record.asks_a_model()).collect();
        let bills: Vec<_> = log.records.iter().filter_map(|record| Some((record, savings.bill(record)?))).collect();
        for (record, bill) in &bills {
            models
                .entry(record.model.clone())
                .or_default()
                .entry(record.mode.to_string())
                .or_default()
                .add(record, bill);
        }
        let count = |kind: fn(&Record) -> Option<String>| {
            let mut counts = BTreeMap::new();
            records.iter().filter_map(|record| kind(record)).for_each(|kind| *counts.entry(kind).or_default() += 1);
            counts
        };
        let billed: Vec<&Record> = bills.iter().map(|(record, _)| *record).collect();
        let input = Input::new(&billed);
        let tools = tools::tools(log, &billed, &input);
        let has_misses = tools.iter().any(|tool| tool.missed > 0) || !savings.verified.silent_misses.is_empty();
        let turns = if has_misses { keyword::turns(&billed) } else { Vec::new() };
        Self {
            version: VERSION,
            from: records.first().map(|record| record.time),
            until: records.last().map(|record| record.time),
            requests: savings.requests,
            failed: savings.failed,
            skipped_lines: log.skipped,
            modes: savings.modes,
            models,
            timeline: Timeline::new(&bills),
            untrimmed: count(|record| record.reason.map(|reason| reason.to_string())),
            fallbacks: count(|record| record.fallback.map(|fallback| fallback.to_string())),
            servers: tools::servers(&tools),
            never_called: tools.iter().filter(|tool| tool.calls == 0).map(|tool| tool.name.clone()).collect(),
            missed: tools::missed(&tools, &turns),
            silently_missed: tools::silently_missed(&savings.verified, &tools, &turns),
            verification: savings.verified.findings(),
            input,
            tools,
            mcp: McpUse::new(&log.records),
        }
    }
}
