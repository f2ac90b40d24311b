//! `--learn`: what traffic teaches, whom it teaches, and what it cannot do.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::catalog::{Call, QUESTION, call, picked};
use crate::client::Client;
use crate::json::list;
use crate::provider::{CACHING, PLAIN};
use crate::rig::gateway::toolsieve;
use crate::rig::process::eventually;
use crate::rig::redis::Redis;
use crate::rig::{APPEND, Rig};
use crate::wire::CHAT;

const LEARN: &[&str] = &["--mode", "per-turn", "--learn"];
/// A firm's own slang, which no description holds.
const SLANG: [&str; 3] = [
    "Feed the hamsters, they are starving.",
    "The hamsters need feeding again.",
    "Could you feed our hamsters tonight?",
];
const NEW_SLANG: &str = "Please feed the hamsters now.";
const MEANT: &str = "create_virtual_machine";

fn tenant(rig: &Rig, key: &str) -> Client {
    let mut client = rig.client(CHAT);
    client.key = key.to_owned();
    client
}

fn offered(rig: &Rig, key: &str, words: &str) -> BTreeSet<String> {
    tenant(rig, key).ask(words);
    rig.provider.last().prompt.offered().into_iter().map(str::to_owned).collect()
}

fn learned(state: &str, verb: &[&str]) -> String {
    let output = toolsieve().arg("learned").args(verb).args(["--state", state]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn lessons(state: &str) -> Vec<Value> {
    list(&serde_json::from_str(&learned(state, &["show", "--json"])).unwrap()).to_vec()
}

/// Returns once the store holds it all.
fn teach(rig: &Rig, state: &str, key: &str, examples: &[(&str, Vec<Call>)]) {
    let count = || lessons(state).iter().map(|lesson| lesson["calls"].as_u64().unwrap() as usize).sum::<usize>();
    let expected = count() + examples.iter().map(|(_, calls)| calls.len()).sum::<usize>();
    examples.iter().for_each(|(words, calls)| rig.turn(&mut tenant(rig, key), words, calls));
    eventually("the lessons", || count() == expected);
}

fn slang() -> [(&'static str, Vec<Call>); 3] {
    SLANG.map(|words| (words, vec![call(MEANT)]))
}

#[test]
fn a_tenants_lessons_are_its_own_and_last_until_they_are_reset() {
    let mut rig = Rig::start(PLAIN, LEARN);
    let (state, mut client) = (rig.state.display().to_string(), rig.client(CHAT));
    assert!(!offered(&rig, "ours", NEW_SLANG).contains(MEANT));
    teach(&rig, &state, "ours", &slang());
    rig.restart(&mut client);
    assert!(offered(&rig, "ours", NEW_SLANG).contains(MEANT));
    assert!(!offered(&rig, "theirs", NEW_SLANG).contains(MEANT));
    assert!(learned(&state, &["show"]).contains(&format!("3  {MEANT}")));

    for file in std::fs::read_dir(&rig.state).unwrap().flatten().filter(|entry| entry.path().is_file()) {
        let bytes = std::fs::read(file.path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("hamster"), "{file:?} holds a prompt");
    }
    rig.restart_after(&mut client, |_| assert!(learned(&state, &["reset", "--tool", MEANT]).starts_with("forgot 1 ")));
    assert!(!offered(&rig, "ours", NEW_SLANG).contains(MEANT));
}

#[test]
fn nothing_is_learned_unless_asked() {
    let mut rig = Rig::start(PLAIN, &["--mode", "per-turn"]);
    slang().iter().for_each(|(words, calls)| rig.turn(&mut tenant(&rig, "ours"), words, calls));
    rig.gateway.process.terminate();
    assert!(rig.gateway.process.succeeds());
    assert!(lessons(&rig.state.display().to_string()).is_empty());
}

#[test]
fn replicas_share_their_lessons() {
    let redis = Redis::start(&[]);
    let start = || Rig::start(PLAIN, &[LEARN, &["--state", &redis.url()]].concat());
    teach(&start(), &redis.url(), "ours", &slang());
    assert!(offered(&start(), "ours", NEW_SLANG).contains(MEANT));
}

#[test]
fn a_tool_brings_the_one_that_goes_with_it() {
    let rig = Rig::start(PLAIN, LEARN);
    let (state, request) = (rig.state.display().to_string(), "Dim the lights in the hall.");
    assert!(!offered(&rig, "ours", request).contains("create_refund"));
    teach(&rig, &state, "ours", &SLANG.map(|words| (words, vec![call("dim_lights"), call("create_refund")])));
    assert!(learned(&state, &["show"]).contains("dim_lights  (with create_refund)"));
    assert!(offered(&rig, "ours", request).contains("create_refund"));
    learned(&state, &["reset", "--tool", "create_refund"]);
    assert!(!learned(&state, &["show"]).contains("create_refund"));
}

#[test]
fn wrong_examples_cannot_bury_a_tool() {
    let rig = Rig::start(PLAIN, LEARN);
    let nouns = ["recipe", "workout", "playlist", "newsletter", "shipment", "employee"];
    let wrong =
        nouns.map(|noun| (QUESTION, ["create", "get", "delete"].map(|verb| call(&format!("{verb}_{noun}"))).to_vec()));
    teach(&rig, &rig.state.display().to_string(), "ours", &[wrong.clone(), wrong].concat());
    let offered = offered(&rig, "ours", QUESTION);
    assert!(offered.iter().any(|name| nouns.iter().any(|noun| name.ends_with(noun))), "nothing was learned");
    assert!(offered.contains(&picked().name) && offered.len() <= 15, "{offered:?}");
}

#[test]
fn a_conversation_under_way_keeps_what_it_was_told() {
    let rig = Rig::start(CACHING, &[APPEND, &["--learn"]].concat());
    let mut client = tenant(&rig, "ours");
    rig.turn(&mut client, NEW_SLANG, &[]);
    let before = rig.provider.last().prompt;
    teach(&rig, &rig.state.display().to_string(), "ours", &slang());
    rig.turn(&mut client, NEW_SLANG, &[]);
    assert_eq!(rig.provider.last().prompt.departure_from(&before), None);
}
