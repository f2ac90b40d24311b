//! The worked conversation of `docs/how-it-works.md`, billed by the scripted provider's simulated cache.

use crate::catalog::{QUESTION, call};
use crate::provider::{CACHING, OUTPUT_TOKENS};
use crate::rig::{APPEND, Rig};
use crate::wire::CHAT;

const TURNS: [(&str, &str); 3] = [
    (QUESTION, "list_invoices"),
    ("What is the weather forecast for Porto?", "get_weather_forecast"),
    ("Now do what we agreed on.", "dim_lights"),
];

/// In uncached input tokens, at 0.1 for a read, 1.25 for a write and 5 for output.
fn bill(mode: &str) -> u64 {
    let rig = Rig::start(CACHING, &[APPEND, &["--mode", mode]].concat());
    let mut client = rig.client(CHAT);
    client.system = "Check each figure twice, and answer in few words. ".repeat(400);
    TURNS.into_iter().for_each(|(words, tool)| rig.turn(&mut client, words, &[call(tool)]));
    let calls: Vec<_> =
        rig.provider.exchanges().iter().map(|sent| (sent.usage.input, sent.usage.cached.unwrap())).collect();
    let cost = calls.iter().map(|(input, cached)| 10 * cached + 125 * (input - cached) + 500 * OUTPUT_TOKENS);
    let cost = cost.sum::<u64>() / 100;
    println!("{mode}: {cost}, from the input and cached tokens {calls:?}");
    cost
}

#[test]
fn appending_costs_less_than_all_tools_and_less_than_picking_afresh() {
    let [direct, afresh, appended] = ["off", "per-turn", "auto"].map(bill);
    assert!(2 * appended < direct && 2 * appended < afresh);
}
