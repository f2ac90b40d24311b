//! What the input of requests is made of.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::percent;
use super::sheet::Column::{Code, Figure, Text};
use super::sheet::{Table, count, counted, share};
use crate::usage::Record;

/// Tokens by our own estimate, cached or not, and without hidden calls.
#[derive(Default, Serialize)]
pub(super) struct Input {
    /// Those that say what they were made of: the ones with tools and with all their history.
    requests: u64,
    /// As the clients sent them, what stood in their place, and those of the tools that were called.
    definitions: u64,
    definitions_sent: u64,
    definitions_needed: u64,
    system: u64,
    history: u64,
    results: u64,
    /// A result counts in every request that holds it. The empty name has those whose tool is not known.
    #[serde(skip)]
    by_tool: BTreeMap<String, u64>,
}

impl Input {
    pub fn new(records: &[&Record]) -> Self {
        let mut input = Self::default();
        let add = |sum: &mut u64, tokens: usize| *sum = sum.saturating_add(tokens as u64);
        for record in records {
            let Some((layout, makeup)) = record.layout.as_ref().and_then(|it| Some((it, it.makeup.as_ref()?))) else {
                continue;
            };
            input.requests += 1;
            add(&mut input.definitions, record.tokens.before);
            add(&mut input.definitions_sent, record.tokens.after);
            add(&mut input.definitions_needed, layout.needed.unwrap_or(0));
            add(&mut input.system, makeup.system);
            add(&mut input.history, makeup.history);
            for (tool, tokens) in &makeup.results {
                add(&mut input.results, *tokens);
                add(input.by_tool.entry(tool.clone()).or_default(), *tokens);
            }
        }
        input
    }

    pub fn results_of(&self, tool: &str) -> u64 {
        self.by_tool.get(tool).copied().unwrap_or(0)
    }

    pub fn parts(&self) -> Table {
        let definitions = [self.definitions, self.definitions_sent, self.definitions_needed];
        let parts = [
            ("tool definitions", definitions),
            ("system prompt", [self.system; 3]),
            ("history", [self.history; 3]),
            ("tool results", [self.results; 3]),
        ];
        let all = [0, 1, 2].map(|way| parts.iter().map(|(_, tokens)| tokens[way]).fold(0, u64::saturating_add));
        let row = |(part, [direct, sieved, floor]): (&str, [u64; 3])| {
            let of = |tokens: u64, all: u64| share(percent(tokens as f64, all as f64));
            [part.to_owned(), count(direct), of(direct, all[0]), count(sieved), of(sieved, all[1]), count(floor)]
        };
        let rows = parts.into_iter().chain([("all", all)]).filter(|_| self.requests > 0).map(row);
        let [direct, part, sieved, floor] = ["direct", "share", "with toolsieve", "floor"].map(Figure);
        Table::new("Where the input goes", [Text("part"), direct, part, sieved, part, floor], rows).noting(format!(
            "Estimated tokens, cached or not, of {} with tools and no stored history. toolsieve shortens only the definitions.",
            counted(self.requests, "request")
        ))
    }

    pub fn largest_results(&self) -> Table {
        let mut tools: Vec<(&String, &u64)> = self.by_tool.iter().filter(|(_, tokens)| **tokens > 0).collect();
        tools.sort_by_key(|(_, tokens)| Reverse(**tokens));
        let row = |(tool, tokens): (&String, &u64)| {
            let name = if tool.is_empty() { "(unknown)".to_owned() } else { tool.clone() };
            [name, count(*tokens), share(percent(*tokens as f64, self.results as f64))]
        };
        Table::new("Costliest results", [Code("tool"), Figure("tokens"), Figure("share")], tools.into_iter().map(row))
            .noting("A result is paid for again in every later request of its conversation.")
    }
}
