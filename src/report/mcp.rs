//! What `toolsieve mcp` was used for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::sheet::Column::{Code, Figure, Text};
use super::sheet::{Table, count};
use crate::usage::{Change, McpEvent, Record};

#[derive(Default, Serialize)]
pub(super) struct McpUse {
    /// How often it started, and of the latest start: the servers' own lists, and ours.
    starts: u64,
    tools: Change,
    list_tokens: Change,
    searches: u64,
    search_tokens: u64,
    calls: u64,
    failed: u64,
    refused: u64,
    /// The most called first.
    called: Vec<Called>,
}

#[derive(Default, Serialize)]
struct Called {
    name: String,
    server: String,
    found: u64,
    calls: u64,
    failed: u64,
}

impl McpUse {
    /// `None` where no record is of that command.
    pub fn new(records: &[Record]) -> Option<Self> {
        let (mut sum, mut tools) = (None::<Self>, BTreeMap::<&str, Called>::new());
        for (record, event) in records.iter().filter_map(|record| Some((record, record.mcp?))) {
            let sum = sum.get_or_insert_default();
            match event {
                McpEvent::List => {
                    sum.starts += 1;
                    (sum.tools, sum.list_tokens) = (record.tools, record.tokens);
                }
                McpEvent::Search => {
                    sum.searches += 1;
                    sum.search_tokens = sum.search_tokens.saturating_add(record.tokens.after as u64);
                    record.picks.iter().for_each(|pick| tools.entry(&pick.tool).or_default().found += 1);
                }
                McpEvent::Refusal => sum.refused += 1,
                McpEvent::Call => {
                    sum.calls += 1;
                    sum.failed += u64::from(!record.succeeded());
                    for (name, server) in record.called.iter().zip(&record.agents) {
                        let tool = tools.entry(name).or_default();
                        (tool.name, tool.server) = (name.clone(), server.clone());
                        tool.calls += 1;
                        tool.failed += u64::from(!record.succeeded());
                    }
                }
            }
        }
        let mut called: Vec<Called> = tools.into_values().filter(|tool| tool.calls > 0).collect();
        called.sort_by_key(|tool| Reverse(tool.calls));
        sum.map(|sum| Self { called, ..sum })
    }

    pub fn tables(&self) -> [Table; 2] {
        let change = |change: Change| format!("{} → {}", count(change.before as u64), count(change.after as u64));
        let rows = [
            ("tools in the list", change(self.tools)),
            ("tokens of the list", change(self.list_tokens)),
            ("searches", count(self.searches)),
            ("tokens that they returned", count(self.search_tokens)),
            ("calls", count(self.calls)),
            ("of which failed", count(self.failed)),
            ("calls refused or corrected", count(self.refused)),
        ];
        let row = |tool: &Called| {
            [tool.name.clone(), tool.server.clone(), count(tool.found), count(tool.calls), count(tool.failed)]
        };
        let [found, calls, failed] = ["found", "calls", "failed"].map(Figure);
        [
            Table::new("As an MCP server", [Text("what"), Figure("count")], rows.map(|(what, sum)| [what.into(), sum]))
                .noting("The client sends the list with each model call. toolsieve sees none of those, so there is no bill."),
            Table::new("Tools called over MCP", [Code("tool"), Code("server"), found, calls, failed], self.called.iter().map(row))
                .noting("A tool that most conversations call is worth a --pin."),
        ]
    }
}
