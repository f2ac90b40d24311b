//! How a tool joins a conversation under way: natively, by a note and `use_tool`, or by a fallback.

use serde_json::{Value, json};

use crate::catalog::{Call, QUESTION, also_omitted, omitted, picked, tool};
use crate::client::{RESULT, Reply};
use crate::json::descendants;
use crate::provider::{Behaviour, CACHING, DONE, PLAIN, Part, Step, error_body, need_tool, use_tool};
use crate::rig::{APPEND, NOTES, PER_TURN, Rig, assert_trimmed, each};
use crate::wire::{CHAINED, CHAT, FORMATS, GEMINI, MESSAGES, RESPONSES, SIGNING, WIRES};

fn asking() -> Step {
    Step::Emit(vec![need_tool(&[&omitted().name])])
}

fn invalid() -> Value {
    json!({"city": "Porto", "days": "a few"})
}

fn misusing() -> Step {
    Step::Emit(vec![use_tool(&omitted().name, &invalid())])
}

#[test]
fn each_model_gets_its_own_route() {
    let rig = Rig::start(CACHING, APPEND);
    let cases = [
        (MESSAGES, true),
        (SIGNING, true),
        (RESPONSES, true),
        (MESSAGES.model("claude-3-5-haiku-20241022"), false),
        (RESPONSES.model("gpt-4.1"), false),
        (CHAT, false),
        (GEMINI, false),
    ];
    rig.each(cases, |(wire, native)| {
        rig.turn(&mut rig.client(wire), QUESTION, &[omitted()]);
        let prompt = rig.provider.last().prompt;
        assert_eq!(prompt.loaded.contains_key(&omitted().name), native);
        assert_eq!(prompt.calls, ["need_tool", if native { "get_weather_forecast" } else { "use_tool" }]);
        rig.provider.assert_append_only();
    });
}

#[test]
fn the_native_route_can_be_set_for_an_unknown_model() {
    let rig = Rig::start(CACHING, &[APPEND, &["--late-tools", "native"]].concat());
    rig.each([MESSAGES.model("house-model"), RESPONSES.model("house-model")], |wire| {
        rig.turn(&mut rig.client(wire), QUESTION, &[omitted()]);
        assert!(rig.provider.last().prompt.loaded.contains_key(&omitted().name));
    });
}

#[test]
fn a_later_user_turn_gets_its_tools_without_a_reroute() {
    for flags in [APPEND, NOTES] {
        let rig = Rig::start(CACHING, flags);
        rig.each(WIRES, |wire| {
            let mut client = rig.client(wire);
            rig.turn(&mut client, QUESTION, &[]);
            rig.turn(&mut client, "What is the weather forecast for Porto?", &[omitted()]);
            assert_eq!(rig.provider.count(), 3);
            rig.provider.assert_append_only();
        });
    }
}

#[test]
fn a_note_gives_every_parameter_with_its_type() {
    let rig = Rig::start(CACHING, NOTES);
    rig.each(FORMATS, |wire| {
        rig.turn(&mut rig.client(wire), QUESTION, &[omitted()]);
        let note = rig.provider.last().prompt.noted(&omitted().name).expect("a note");
        let noted = descendants(&note).into_iter().find(|value| value["properties"].is_object()).expect("a schema");
        let schema = tool(&omitted().name).schema;
        assert_eq!(noted["required"], schema["required"]);
        for (name, property) in schema["properties"].as_object().unwrap() {
            assert_eq!(noted["properties"][name]["type"], property["type"]);
        }
    });
}

#[test]
fn without_a_cache_later_tools_are_declared() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each([CHAT, CHAT.streamed(), GEMINI, RESPONSES.model("gpt-4.1")], |wire| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[]);
        rig.turn(&mut client, "Go on.", &[omitted()]);
        let prompt = rig.provider.last().prompt;
        assert!(prompt.declared.contains_key(&omitted().name) && !prompt.calls.contains(&"use_tool".into()));
    });
}

#[test]
fn use_tool_can_be_forbidden() {
    let rig = Rig::start(CACHING, &[APPEND, &["--no-use-tool"]].concat());
    rig.each(WIRES, |wire| {
        rig.turn(&mut rig.client(wire), QUESTION, &[omitted()]);
        assert_eq!(rig.provider.refusals(), [""; 0]);
        assert!(rig.provider.exchanges().iter().all(|sent| !sent.prompt.offers("use_tool")));
    });
}

#[test]
fn a_strict_tool_is_declared_rather_than_wrapped() {
    let rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(CHAT);
    let mut body = client.say(QUESTION).body();
    let function = &mut body["tools"][0]["function"];
    (function["strict"], function["parameters"]["additionalProperties"]) = (json!(true), json!(false));
    rig.provider.script([Step::Reach(vec![omitted()])]);
    assert_eq!(client.submit(&body).calls, [omitted()]);
    let tools = rig.provider.last().prompt.tools;
    let declared = tools.iter().find(|tool| tool["function"]["name"] == omitted().name);
    assert_eq!(declared.expect("a declaration")["function"]["strict"], true);
}

#[test]
fn invalid_arguments_get_one_hidden_repair() {
    let rig = Rig::start(CACHING, NOTES);
    rig.each(WIRES, |wire| {
        let mut client = rig.client(wire);
        rig.provider.script([asking(), misusing(), Step::Reach(vec![omitted()])]);
        assert_eq!(client.ask(QUESTION).calls, [omitted()]);
        let exchanges = rig.provider.exchanges();
        let complaint = &exchanges[2].prompt.history[exchanges[1].prompt.history.len()..];
        let mentions = Value::from(complaint).to_string().matches("days").count();
        assert!(mentions > 1, "only the call names the bad argument: {complaint:?}");
        assert_eq!(client.send().text, DONE);
        assert_eq!(rig.provider.last().prompt.calls, ["need_tool", "use_tool", "use_tool"]);
        rig.provider.assert_append_only();
    });
}

#[test]
fn arguments_that_stay_invalid_reach_the_client_as_they_are() {
    let rig = Rig::start(CACHING, NOTES);
    rig.each(WIRES, |wire| {
        let mut client = rig.client(wire);
        rig.provider.script([asking(), misusing(), misusing()]);
        assert_eq!(client.ask(QUESTION).calls, [Call::new(&omitted().name, invalid())]);
        assert_eq!(client.send().text, DONE);
        rig.provider.assert_append_only();
    });
}

#[test]
fn use_tool_cannot_reach_a_tool_that_the_client_lacks() {
    let rig = Rig::start(CACHING, NOTES);
    rig.each(WIRES, |wire| {
        rig.provider.script([Step::Always(|_| vec![use_tool("xqzzy", &json!({}))])]);
        let answer = rig.client(wire).ask(QUESTION);
        assert_eq!(answer.calls, []);
        assert!(!answer.text.is_empty() && rig.provider.count() <= 5);
    });
}

#[test]
fn use_tool_beside_a_native_call_keeps_the_order() {
    let rig = Rig::start(CACHING, NOTES);
    rig.each(WIRES, |wire| {
        let mut client = rig.client(wire);
        let calls = [tool("get_weather_forecast").call(1), picked(), omitted()];
        let wrap = |call: &Call| use_tool(&call.name, &call.arguments);
        rig.provider
            .script([asking(), Step::Emit(vec![wrap(&calls[0]), Part::Call(calls[1].clone()), wrap(&calls[2])])]);
        assert_eq!(client.ask(QUESTION).calls, calls);
        assert_eq!(client.send().text, DONE);
        assert_eq!(rig.provider.last().prompt.calls, ["need_tool", "use_tool", "list_invoices", "use_tool"]);
    });
}

#[test]
fn a_refused_native_route_is_abandoned_unseen_and_after_two_refusals_for_others_too() {
    let wires = [MESSAGES, SIGNING, RESPONSES, CHAINED].into_iter().flat_map(|wire| [wire, wire.streamed()]);
    each(wires, |wire| {
        // With a price on waits, so many reroutes would buy the third conversation all the tools.
        let flags = [APPEND, &["--wait-price", "0"]].concat();
        let rig = Rig::start(Behaviour { refuses_native: true, ..CACHING }, &flags);
        let mut client = rig.client(wire);
        let (mut second, mut third) = (client.clone(), client.clone());
        rig.turn(&mut client, QUESTION, &[omitted()]);
        rig.turn(&mut client, "Go on.", &[also_omitted()]);
        assert_eq!(rig.provider.refusals().len(), 1);
        rig.turn(&mut second, "Refund invoice 7.", &[omitted()]);
        assert_eq!(rig.provider.refusals().len(), 2);
        rig.turn(&mut third, "Refund invoice 8.", &[omitted()]);
        assert_eq!(rig.provider.refusals().len(), 2, "{}", rig.provider.transcript());
        assert_trimmed(&rig.provider.last().prompt);
    });
}

#[test]
fn an_unexplained_400_falls_back_to_the_clients_request_and_stays_there() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(WIRES, |wire| {
        let mut client = rig.client(wire);
        let original = client.say(QUESTION).body();
        rig.provider.script([Step::Fail(400, "something is odd")]);
        assert_eq!(client.send().text, DONE);
        let fallback = rig.provider.last();
        assert!(fallback.body == original, "the fallback is not the original request");
        rig.turn(&mut client, "Go on.", &[]);
        assert_eq!((rig.provider.count(), rig.provider.last().prompt.departure_from(&fallback.prompt)), (3, None));
    });
}

#[test]
fn a_400_that_the_fallback_draws_too_reaches_the_client() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(WIRES, |wire| {
        rig.provider.script([Step::Fail(400, "temperature is too high"), Step::Fail(400, "temperature is too high")]);
        let reply = Reply::read(rig.client(wire).say(QUESTION).open());
        assert_eq!((reply.status, rig.provider.count()), (400, 2));
        assert_eq!(reply.json(), error_body(wire.format, 400, "temperature is too high"));
    });
}

#[test]
fn a_tool_that_a_result_names_joins_in_mid_loop_where_no_cache_is_lost() {
    let cases = [
        (CACHING, APPEND, MESSAGES, true),
        (CACHING, APPEND, RESPONSES, true),
        (CACHING, APPEND, CHAT, false),
        (CACHING, APPEND, GEMINI, false),
        (PLAIN, PER_TURN, CHAT, true),
        (PLAIN, &["--mode", "per-turn", "--token-budget", "2000"], CHAT, false),
    ];
    each(cases, |(behaviour, flags, wire, joins)| {
        let rig = Rig::start(behaviour, flags);
        let mut client = rig.client(wire);
        rig.provider.script([Step::Reach(vec![picked()])]);
        client.ask(QUESTION);
        let result = client.history.pop().unwrap().to_string().replace(RESULT, "Too dark to read; see dim_lights.");
        client.history.push(serde_json::from_str(&result).unwrap());
        rig.provider.script([Step::Reach(vec![also_omitted()])]);
        assert_eq!(client.send().calls, [also_omitted()]);
        assert_eq!(rig.provider.count(), if joins { 2 } else { 3 });
        assert_eq!(client.send().text, DONE);
        if behaviour.caches {
            rig.provider.assert_append_only();
        }
    });
}
