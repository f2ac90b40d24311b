//! The report's estimates beside the bills that the scripted provider runs up for the same conversations.

use super::figures;
use crate::catalog::{QUESTION, call};
use crate::client::Client;
use crate::provider::{Behaviour, CACHING, OUTPUT_TOKENS, PLAIN, Provider};
use crate::rig::{Rig, each, turn};
use crate::suites::operations::records;
use crate::wire::{CHAT, FORMATS, Format, Wire};

const READ: f64 = 0.1;
const WRITE: f64 = 1.25;
const PRICE: &[&str] = &["--price", "* read=0.1 write=1.25 output=5 minimum=1024 hits=1"];

/// Two of the nine turns need a tool that the words do not suggest.
const CONVERSATIONS: [[(&str, &str); 3]; 3] = [
    [(QUESTION, "list_invoices"), ("Refund the first one.", "create_refund"), ("And the other thing.", "dim_lights")],
    [
        ("Book a flight from Lisbon to Oslo.", "create_flight_booking"),
        ("Will it rain there?", "get_weather_forecast"),
        ("Put the trip into my calendar.", "create_calendar_event"),
    ],
    [
        ("Which pull requests are open?", "list_pull_requests"),
        ("Do what we agreed on.", "delete_recipe"),
        ("Open a support ticket about it.", "create_support_ticket"),
    ],
];

/// What the provider charges for the conversations, in uncached input tokens.
fn bill(provider: &Provider, url: &str, wire: Wire) -> f64 {
    for turns in CONVERSATIONS {
        let mut client = Client::new(url, wire);
        client.key = "one-tenant".to_owned();
        turns.into_iter().for_each(|(words, tool)| turn(provider, &mut client, words, &[call(tool)]));
    }
    let cost = |sent: &crate::provider::Exchange| {
        let write = if sent.usage.cached.is_some() && wire.format != Format::Gemini { WRITE } else { 1.0 };
        let cached = sent.usage.cached.unwrap_or(0);
        READ * cached as f64 + write * (sent.usage.input - cached) as f64 + 5.0 * OUTPUT_TOKENS as f64
    };
    provider.exchanges().iter().map(cost).sum()
}

/// The provider's bill through a gateway, and the report's two costs.
fn reported(behaviour: Behaviour, wire: Wire, mode: &str) -> [f64; 3] {
    let rig = Rig::start(behaviour, &[PRICE, &["--mode", mode]].concat());
    let paid = bill(&rig.provider, &rig.gateway.url, wire);
    records(&rig, 18);
    let totals = &figures(&rig.state.join("usage"), PRICE)["modes"][mode];
    [paid, totals["direct"].as_f64().unwrap(), totals["sieved"].as_f64().unwrap()]
}

fn check(behaviour: Behaviour, wire: Wire, modes: &[&str]) {
    let [direct, measured, foreseen] = reported(behaviour, wire, "shadow");
    assert!((direct - measured).abs() < 1.0, "what was sent is priced exactly: {direct} and {measured}");
    for mode in modes {
        let [paid, estimated, measured] = reported(behaviour, wire, mode);
        assert!((paid - measured).abs() < 1.0, "what was sent is priced exactly: {paid} and {measured}");
        let (truth, said) = (100.0 * (1.0 - paid / direct), 100.0 * (1.0 - paid / estimated));
        let shadow = (*mode == "auto").then_some(100.0 * (1.0 - foreseen / direct));
        println!(
            "{:?} {mode}, cache {}: saved {truth:.1}%, reported {said:.1}%, in shadow {shadow:.1?}",
            wire.format, behaviour.caches
        );
        for estimate in [said].into_iter().chain(shadow) {
            assert!((-10.0..6.0).contains(&(estimate - truth)), "{estimate:.1}% for {truth:.1}%");
        }
    }
}

#[test]
fn with_a_cache_the_estimates_are_near_the_bills() {
    each(FORMATS, |wire| {
        check(CACHING, wire, if wire.format == Format::Chat { &["auto", "per-turn", "lossless"] } else { &["auto"] })
    });
}

#[test]
fn without_a_cache_too() {
    check(PLAIN, CHAT, &["auto"]);
}
