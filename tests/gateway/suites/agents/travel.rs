//! The travel registry's picks, and what its agents are sent over 200 model-labelled turns.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use toolsieve::agents::{Conversation, Merge};

use super::bench::*;
use crate::catalog::Tool;
use crate::json::{list, text};
use crate::provider::{Exchange, Step, words};
use crate::rig::gateway::toolsieve;
use crate::wire::CHAT;

#[test]
fn route_picks_the_tools_and_their_agents() {
    let cases: [(&str, &[&str], &[&str]); 3] = [
        (THREE_THINGS, &["search_flights", "search_hotels", "plan_itinerary"], &["transport", "hotel", "trip"]),
        ("到了成都怎么从机场去酒店", &["get_transportation"], &["trip"]),
        ("成都哪里好吃", &["search_restaurants"], &["food"]),
    ];
    for (request, tools, agents) in cases {
        let output = toolsieve().args(["route", "--registry", TRAVEL, "--json", request]).output().unwrap();
        let route: Value = serde_json::from_slice(&output.stdout).unwrap();
        let opens_with =
            |key: &str, names: &[&str]| list(&route[key]).iter().map(text).take(names.len()).eq(names.iter().copied());
        assert!(
            list(&route["tools"]).len() <= 5 && opens_with("tools", tools) && opens_with("agents", agents),
            "{route}"
        );
    }
}

#[derive(Deserialize)]
struct Turn {
    conversation: usize,
    text: String,
    tools: Vec<String>,
}

#[derive(Debug, Default)]
struct Tally {
    turns: usize,
    /// Turns on which no agent's first call was offered a tool that the turn needs.
    lacking: usize,
    calls: usize,
    tokens: usize,
}

fn tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().count_ordinary(text)
}

/// The tools, and all of the system prompt but the agent's base prompt, which is its first paragraph.
fn tool_tokens(exchange: &Exchange) -> usize {
    let (_, additions) = text(&exchange.body["messages"][0]["content"]).split_once("\n\n").unwrap();
    assert!(exchange.prompt.offered().len() + 1 == list(&exchange.body["tools"]).len(), "every tool is declared");
    tokens(&exchange.body["tools"].to_string()) + tokens(additions)
}

/// Asks each turn in its conversation. The scripted model answers "OK." and calls nothing.
fn tally(bench: &mut Bench, turns: &str) -> Tally {
    let turns: Vec<Turn> = turns.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut tally = Tally { turns: turns.len(), ..Tally::default() };
    for conversation in turns.chunk_by(|a, b| a.conversation == b.conversation) {
        bench.conversation = Conversation::new();
        for turn in conversation {
            bench.provider.reset();
            bench.provider.script([Step::Always(|_| vec![words("OK.")])]);
            bench.ask(&turn.text);
            let calls = bench.provider.exchanges();
            let offered: BTreeSet<&str> = calls.iter().flat_map(|call| call.prompt.offered()).collect();
            tally.lacking += usize::from(turn.tools.iter().any(|tool| !offered.contains(tool.as_str())));
            tally.calls += calls.len();
            tally.tokens += calls.iter().map(tool_tokens).sum::<usize>();
        }
    }
    tally
}

#[test]
fn agents_get_under_a_third_of_the_catalog_and_seldom_lack_a_tool() {
    let function = |tool: Tool| json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
    let entries = travel_tools().into_iter().map(|tool| json!({"type": "function", "function": function(tool)}));
    let catalog = tokens(&entries.collect::<Value>().to_string());
    let mut bench = Bench::new(travel::registry().unwrap(), CHAT, |builder| multilingual(builder).merge(Merge::Join));
    let tuned = tally(&mut bench, include_str!("travel-turns.jsonl"));
    // Nothing is to be tuned on these: they show what other wordings get.
    let unseen = tally(&mut bench, include_str!("travel-turns-unseen.jsonl"));
    for (name, Tally { turns, lacking, calls, tokens }) in [("tuned on", &tuned), ("unseen", &unseen)] {
        let mean = tokens / calls;
        println!(
            "{name}: {lacking} of {turns} turns lack a tool; {calls} agent calls, of {mean} tool tokens for {catalog}"
        );
    }
    assert_eq!(tuned.turns, 200);
    assert!(100 * tuned.tokens <= 31 * catalog * tuned.calls && 1000 * tuned.lacking < 47 * tuned.turns, "{tuned:?}");
    assert!(100 * unseen.lacking < 30 * unseen.turns, "{unseen:?}");
}
