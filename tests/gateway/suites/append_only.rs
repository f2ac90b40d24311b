//! The invariant of `auto`: over random conversations, each upstream request extends the one before.

use fastrand::Rng;

use crate::catalog::{Call, Tool};
use crate::client::Client;
use crate::provider::{CACHING, DONE, Part, Step, need_tool, words};
use crate::rig::{APPEND, NOTES, Rig, assert_trimmed, each};
use crate::wire::{Format, Wire};

const CONVERSATIONS: u64 = 5;
const TURNS: usize = 5;

fn random_tool(rng: &mut Rng, client: &Client) -> Tool {
    rng.choice(&client.tools).unwrap().clone()
}

/// What the model does before it gets to its calls: nothing, or some way of asking for a tool.
fn opening(rng: &mut Rng, name: &str) -> Option<Step> {
    let parts = match rng.usize(..7) {
        0 => vec![words(&format!("NEED_TOOL:{name}"))],
        1 => vec![words(&format!("Checking.\nNEED_TOOL:{name}\n"))],
        2 => vec![words("Checking."), need_tool(&[name])],
        _ => return None,
    };
    Some(Step::Emit(parts))
}

fn converse(rig: &mut Rig, wire: Wire, rng: &mut Rng) {
    let mut client = rig.client(wire);
    for _ in 0..TURNS {
        let topic = random_tool(rng, &client);
        // Repeated words give equal messages, which a ledger must still tell apart.
        client.say(if rng.usize(..3) == 0 { "Go on." } else { &topic.description });
        for _ in 0..rng.usize(..3) {
            let mut calls: Vec<Call> = Vec::new();
            for variant in 0..rng.usize(1..=3) {
                calls.push(if rng.bool() { topic.call(variant) } else { random_tool(rng, &client).call(variant) });
            }
            let other = random_tool(rng, &client).name;
            if rng.usize(..5) == 0 {
                let mut parts: Vec<_> = calls.iter().cloned().map(Part::Call).collect();
                parts.insert(rng.usize(..=parts.len()), need_tool(&[&other]));
                rig.provider.script([Step::Emit(parts)]);
            } else {
                rig.provider.script(opening(rng, &other).into_iter().chain([Step::Reach(calls.clone())]));
            }
            assert_eq!(client.send().calls, calls);
            maybe_crash(rig, &mut client, rng);
        }
        rig.provider.script(opening(rng, &topic.name));
        assert!(client.send().text.ends_with(DONE));
        maybe_crash(rig, &mut client, rng);
    }
    assert_trimmed(&rig.provider.first().prompt);
    rig.provider.assert_append_only();
}

fn maybe_crash(rig: &mut Rig, client: &mut Client, rng: &mut Rng) {
    if rng.usize(..12) == 0 {
        rig.restart(client);
    }
}

fn holds_for(format: Format) {
    let wires: Vec<_> = format.wires().collect();
    for (flags, first_seed) in [(APPEND, 0), (NOTES, CONVERSATIONS)] {
        let mut rig = Rig::start(CACHING, flags);
        each((first_seed..first_seed + CONVERSATIONS).zip(wires.iter().cycle()), |(seed, wire)| {
            rig.provider.reset();
            converse(&mut rig, *wire, &mut Rng::with_seed(seed));
        });
    }
}

#[test]
fn chat() {
    holds_for(Format::Chat);
}

#[test]
fn responses() {
    holds_for(Format::Responses);
}

#[test]
fn messages() {
    holds_for(Format::Messages);
}

#[test]
fn bedrocks_converse() {
    holds_for(Format::Converse);
}

#[test]
fn gemini() {
    holds_for(Format::Gemini);
}
