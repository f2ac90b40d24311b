//! Tools that come before the model asks for them, so that nobody waits for a hidden call.

use serde_json::{Value, json};

use crate::catalog::{Call, QUESTION, Tool, call, omitted, picked};
use crate::client::Client;
use crate::provider::{CACHING, DONE, Part, Prompt, Step};
use crate::rig::{APPEND, NOTES, Rig, each};
use crate::wire::{CHAT, FORMATS, MESSAGES, RESPONSES, WIRES};

const WEATHER: &str = "Will it rain in Évora?";
const KILN: [(&str, &str); 4] = [
    ("kiln__ignite", "Starts a firing."),
    ("kiln__vent", "Opens the flue."),
    ("kiln__soak", "Holds the heat."),
    ("kiln__quench", "Cools it fast."),
];

/// A client whose tools include those of a server with which no other tool shares a word.
fn potter(rig: &Rig, wire: crate::wire::Wire) -> Client {
    let mut client = rig.client(wire);
    client.tools.extend(KILN.map(|(name, about)| Tool::new(name, about, &["#minutes"], 1)));
    client
}

fn kiln(at: usize) -> Call {
    Call::new(KILN[at].0, json!({"minutes": 5}))
}

fn reached(prompt: &Prompt, client: &Client) -> usize {
    client.tools.iter().filter(|tool| prompt.reaches(&tool.name)).count()
}

/// The hidden calls of one answer, in which the model makes `wanted`.
#[track_caller]
fn waits_for(rig: &Rig, client: &mut Client, body: &Value, wanted: Call) -> usize {
    rig.provider.script([Step::Reach(vec![wanted.clone()])]);
    let answer = client.submit(body);
    assert_eq!(answer.calls, [wanted]);
    answer.reply.figure("reroutes")
}

#[test]
fn a_tool_that_is_asked_for_brings_its_server_unless_families_are_off() {
    for (flags, later_waits) in [(&[][..], 0), (&["--companions", "0"], 1), (&["--max-tools", "5"], 1)] {
        let rig = Rig::start(CACHING, &[APPEND, flags].concat());
        rig.each(FORMATS, |wire| {
            let mut client = potter(&rig, wire);
            let body = client.say(QUESTION).body();
            assert_eq!(waits_for(&rig, &mut client, &body, kiln(0)), 1);
            let body = client.body();
            assert_eq!(waits_for(&rig, &mut client, &body, kiln(1)), later_waits, "with {flags:?}");
            rig.provider.assert_append_only();
        });
    }
}

#[test]
fn a_dearer_wait_buys_more_guesses_within_the_limits() {
    let given = |flags: &[&str]| {
        let rig = Rig::start(CACHING, &[APPEND, flags].concat());
        let mut client = rig.client(CHAT);
        // More than one request may declare, so that no price buys them all.
        client.tools.extend(gauges().take(10));
        client.ask(QUESTION);
        let prompt = rig.provider.first().prompt;
        // Our own two come on top.
        assert!(prompt.offered().len() <= 22 + 2);
        reached(&prompt, &client)
    };
    let (free, dear) = (given(&["--wait-price", "0"]), given(&["--wait-price", "100"]));
    assert!(free <= 15 && free < dear && dear <= 30, "{free} and {dear}");
    assert!(given(&["--wait-price", "100", "--max-tools", "3"]) <= 3);
    let within_a_budget = |price| given(&["--wait-price", price, "--token-budget", "400"]);
    assert_eq!(within_a_budget("100"), within_a_budget("0"));
    assert!(given(&["--wait-price", "100", "--mode", "per-turn"]) <= 15);
}

#[test]
fn a_new_subject_after_a_call_brings_its_tool() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(WIRES, |wire| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[picked()]);
        let body = client.say(WEATHER).body();
        assert_eq!(waits_for(&rig, &mut client, &body, omitted()), 0);
        rig.provider.assert_append_only();
    });
}

#[test]
fn a_new_subject_brings_its_tool_under_a_budget_for_thinking() {
    let mut rig = Rig::start(CACHING, APPEND);
    let with_budget = |client: &Client| {
        let mut body = client.body();
        body["thinking"] = json!({"type": "enabled", "budget_tokens": 1024});
        body
    };
    each([MESSAGES, MESSAGES.streamed()], |wire| {
        rig.provider.reset();
        let mut client = rig.client(wire);
        for (words, wanted) in [(QUESTION, picked()), (WEATHER, omitted()), ("Dim the lamps.", call("dim_lights"))] {
            let body = with_budget(client.say(words));
            assert_eq!(waits_for(&rig, &mut client, &body, wanted), 0);
            assert_eq!(client.submit(&with_budget(&client)).text, DONE);
            rig.restart(&mut client);
        }
        rig.provider.assert_append_only();
    });
}

#[test]
fn a_new_subject_brings_its_tool_where_the_history_is_item_references() {
    let rig = Rig::start(CACHING, APPEND);
    let by_reference = |client: &Client| {
        let mut body = client.body();
        body["store"] = json!(true);
        for item in body["input"].as_array_mut().unwrap().iter_mut().filter(|item| item["id"].is_string()) {
            *item = json!({"type": "item_reference", "id": item["id"]});
        }
        body
    };
    rig.each([RESPONSES, RESPONSES.streamed(), RESPONSES.model("gpt-5.1")], |wire| {
        let mut client = rig.client(wire);
        for (words, wanted) in [(QUESTION, picked()), (WEATHER, omitted())] {
            let body = by_reference(client.say(words));
            assert_eq!(waits_for(&rig, &mut client, &body, wanted), 0);
            assert_eq!(client.submit(&by_reference(&client)).text, DONE);
        }
        rig.provider.assert_append_only();
    });
}

/// So many tools that their names alone are worth caching.
fn gauges() -> impl Iterator<Item = Tool> {
    (0..300).map(|number| Tool::new(&format!("read_boiler_gauge_{number}"), "Reads a gauge.", &["#bar"], 1))
}

#[test]
fn conversations_with_different_picks_share_a_long_list_of_names() {
    let mut rig = Rig::start(CACHING, &["--model", "none"]);
    let [mut one, mut other] = [(); 2].map(|()| rig.client(CHAT));
    for client in [&mut one, &mut other] {
        client.tools.extend(gauges());
    }
    one.ask(QUESTION);
    other.ask(WEATHER);
    let (first, second) = (rig.provider.first().body, rig.provider.last().body);
    assert_ne!(first["tools"], second["tools"]);
    assert_eq!(first["tools"][0], second["tools"][0]);
    let need_tool = first["tools"][0].to_string();
    assert!(one.tools.iter().all(|tool| need_tool.contains(&tool.name)));
    assert!(!first["messages"].to_string().contains("read_boiler_gauge_299"));

    rig.provider.reset();
    one.ask("Go on.");
    rig.restart(&mut one);
    one.tools.reverse();
    one.ask("Go on.");
    assert_eq!(rig.provider.last().body["tools"], first["tools"]);
}

#[test]
fn after_a_repair_has_failed_the_client_judges_the_arguments() {
    let rig = Rig::start(CACHING, NOTES);
    let unfit = Call::new(&omitted().name, json!({"town": "Évora"}));
    let wrapped = Call::new("use_tool", json!({"name": unfit.name, "arguments": unfit.arguments}));
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        client.say("Once more.");
        for attempts in [2, 1] {
            let before = rig.provider.count();
            rig.provider.script((0..attempts).map(|_| Step::Emit(vec![Part::Call(wrapped.clone())])));
            assert_eq!(client.send().calls, std::slice::from_ref(&unfit));
            assert_eq!(rig.provider.count() - before, attempts);
        }
        rig.provider.assert_append_only();
    });
}
