//! `toolsieve explain`, on the log that a gateway writes by default.

use serde_json::{Value, json};

use super::{assert_holds, complaint, output, records, told};
use crate::catalog::{QUESTION, omitted, picked};
use crate::client::Client;
use crate::provider::{CACHING, PLAIN, Step, use_tool};
use crate::rig::gateway::toolsieve;
use crate::rig::{NOTES, Rig};
use crate::suites::report::{log_of, record};
use crate::wire::{CHAT, FORMATS};

fn ask(client: &mut Client) -> String {
    client.ask(QUESTION).reply.header("x-toolsieve-request-id").to_owned()
}

#[test]
fn it_tells_of_picks_near_misses_hidden_calls_and_the_cache() {
    let rig = Rig::start(CACHING, &[]);
    for (number, wire) in FORMATS.into_iter().enumerate() {
        rig.provider.reset();
        rig.provider.script([Step::Reach(vec![omitted()])]);
        let mut client = rig.client(wire.streamed());
        let id = ask(&mut client);
        client.send();
        records(&rig, 2 * number + 2);

        let story = told(&rig, &["explain", &id]);
        let parts = [
            &*format!("Request {id}"),
            wire.model,
            "tools: 124 → ",
            "Opening: ",
            "Near misses",
            "hidden: the model needed another tool",
            "The model asked for: get_weather_forecast",
            "The client got: a call to get_weather_forecast",
            "Not verified",
        ];
        assert_holds(&story, &parts);
        let pick = story.lines().find(|line| line.trim_start().starts_with(&picked().name)).expect("the pick");
        assert!(pick.contains("% ") && (pick.contains("shares words") || pick.contains("in meaning")), "{pick}");
        assert!(!story.contains("unpaid"));

        let request = &serde_json::from_str::<Value>(&told(&rig, &["explain", &id, "--json"])).unwrap()["request"];
        let exchanges = rig.provider.exchanges();
        for (attempt, exchange) in request["attempts"].as_array().unwrap().iter().zip(&exchanges) {
            let usage = &attempt["usage"];
            assert_eq!(json!([usage["input"], usage["cached"]]), json!([exchange.usage.input, exchange.usage.cached]));
        }
        let near_misses = request["near_misses"].as_array().unwrap();
        assert!(
            near_misses.len() == 5 && near_misses.iter().all(|it| !exchanges[0].prompt.reaches(it.as_str().unwrap()))
        );
        assert_holds(&told(&rig, &["explain", "LAST"]), &["conversation's last request", "The client got: no call"]);
    }
}

#[test]
fn it_tells_of_a_repair_a_fallback_an_error_and_a_request_that_kept_its_tools() {
    let rig = Rig::start(CACHING, NOTES);
    let story = |count: usize| {
        records(&rig, count);
        told(&rig, &["explain", "last"])
    };
    let faulty = use_tool(&picked().name, &json!({"customer_id": 42}));
    rig.provider.script([Step::Emit(vec![faulty]), Step::Reach(vec![picked()])]);
    ask(&mut rig.client(CHAT));
    assert_holds(&story(1), &["hidden: the arguments did not fit", "called through use_tool"]);

    rig.provider.script([Step::Fail(400, "unknown field")]);
    ask(&mut rig.client(CHAT));
    assert_holds(&story(2), &[" 400 ", "hidden: the provider refused it", "Fallback (original)"]);

    let mut client = rig.client(CHAT);
    client.tools.truncate(3);
    ask(&mut client);
    assert_holds(&story(3), &["No tool was dropped (small-catalog)"]);

    rig.provider.script([Step::Fail(429, "slow down")]);
    client.post(client.body().to_string());
    let failed = story(4);
    assert!(failed.contains("status 429") && !failed.contains("The client got"), "{failed}");
}

#[test]
fn a_clients_own_id_finds_its_latest_request_and_an_unknown_one_is_named() {
    let rig = Rig::start(PLAIN, &["--model", "none"]);
    for model in ["gpt-first", "gpt-second"] {
        let mut client = rig.client(CHAT.model(model));
        client.headers.push(("x-request-id", "order-7"));
        ask(&mut client);
    }
    records(&rig, 2);
    assert_holds(&told(&rig, &["explain", "order-7"]), &["the latest of 2", "gpt-second"]);
    let unknown = complaint(toolsieve().args(["explain", "order-8"]).arg(rig.state.join("usage")));
    assert_holds(&unknown, &["holds no request order-8"]);
}

#[test]
fn a_record_of_the_first_release_has_a_story_and_its_names_stay_text() {
    let name = "x\u{1b}[2J\nThe client got: no call";
    let log = log_of(&[record("10:00", json!({"called": [name], "picks": [{"tool": name, "reason": "meaning"}]}))]);
    let story = output(toolsieve().args(["explain", "last"]).arg(log.path()));
    assert_holds(&story, &["Request 10:00", "close in meaning", "2,100", "a call to x\\u{1b}[2J\\nThe client"]);
}
