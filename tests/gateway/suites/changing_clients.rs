//! A conversation stays recognised while its client, or its provider, changes things around it.

use serde_json::{Value, json};

use crate::catalog::{self, QUESTION, Tool, also_omitted, omitted, picked};
use crate::client::Client;
use crate::json::{descendants, text};
use crate::provider::{CACHING, DONE, PLAIN, Step, need_tool};
use crate::rig::{APPEND, NOTES, Rig, assert_trimmed, each};
use crate::wire::{CHAINED, CHAT, FORMATS, Format, MESSAGES, RESPONSES, WIRES};

/// Rewrites every call's id in capitals and without `_`, in calls and results alike.
fn rewrite_call_ids(client: &mut Client) {
    let history = Value::from(client.history.clone());
    let is_call =
        |value: &&Value| ["function", "input", "arguments", "args"].iter().any(|key| value.get(key).is_some());
    let ids =
        descendants(&history).into_iter().filter(is_call).filter_map(|call| call.get("call_id").or(call.get("id")));
    let rewritten =
        ids.map(text).fold(history.to_string(), |all, id| all.replace(id, &id.replace('_', "").to_uppercase()));
    assert_ne!(rewritten, history.to_string());
    client.history = serde_json::from_str(&rewritten).unwrap();
}

#[test]
fn call_ids_may_be_rewritten() {
    let rig = Rig::start(CACHING, NOTES);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        client.say(QUESTION);
        for wanted in [omitted(), also_omitted()] {
            rig.provider.script([Step::Reach(vec![wanted.clone()])]);
            assert_eq!(client.send().calls, [wanted]);
            rewrite_call_ids(&mut client);
        }
        assert_eq!(client.send().text, DONE);
        rig.provider.assert_append_only();
    });
}

#[test]
fn tools_that_are_not_in_use_may_move_come_and_go() {
    let mut rig = Rig::start(CACHING, APPEND);
    each(WIRES, |wire| {
        rig.provider.reset();
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        client.tools.reverse();
        rig.turn(&mut client, "Go on.", &[picked()]);

        let added = Tool::new("water_roses", "Water the roses in the garden.", &["#litres"], 1);
        client.tools.insert(7, added.clone());
        client.tools.retain(|tool| tool.name != "delete_workout");
        client.tools.iter_mut().find(|tool| tool.name == "get_recipe").unwrap().description.push_str(" Now quicker.");
        if wire.format == Format::Chat {
            rig.restart(&mut client);
        }
        rig.turn(&mut client, "Go on.", &[]);
        let prompt = rig.provider.last().prompt;
        assert!(prompt.mentions("can now be loaded: water_roses") && prompt.mentions("be used now: delete_workout"));
        rig.turn(&mut client, "Go on.", &[added.call(0)]);
        rig.turn(&mut client, "Thanks.", &[]);
        rig.provider.assert_append_only();
    });
}

#[test]
fn a_small_catalog_keeps_its_first_order() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        client.tools.truncate(8);
        client.ask(QUESTION);
        client.tools.reverse();
        client.ask("Go on.");
        rig.provider.assert_append_only();
    });
}

#[test]
fn a_tool_in_use_that_changes_reaches_the_model_anew() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(FORMATS.into_iter().flat_map(|wire| [(wire, picked()), (wire, omitted())]), |(wire, call)| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, std::slice::from_ref(&call));
        client.tools.iter_mut().find(|tool| tool.name == call.name).unwrap().description = "Costs a euro now.".into();
        client.ask("Go on.");
        assert!(rig.provider.last().prompt.mentions("Costs a euro now."));
    });
}

#[test]
fn the_tools_in_use_are_loaded_again_after_a_compaction() {
    let rig = Rig::start(CACHING, APPEND);
    let cases = [MESSAGES, RESPONSES].into_iter().flat_map(|wire| [(wire, false), (wire, true)]);
    rig.each(cases, |(wire, drops_the_past)| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        let usage = json!({"input_tokens": 9, "output_tokens": 9});
        let (answer, summary) = if wire.format == Format::Messages {
            let content = json!([{"type": "compaction", "content": "Rain."}, {"type": "text", "text": "Well."}]);
            let answer = json!({"type": "message", "role": "assistant", "content": content, "usage": usage});
            (answer, json!({"role": "assistant", "content": content}))
        } else {
            let summary = json!({"type": "compaction", "id": "cmp_5e1f0a9b7c3d21", "encrypted_content": "UmFpbg=="});
            (json!({"id": "resp_1", "object": "response", "status": "completed", "output": [summary], "usage": usage}), summary)
        };
        rig.provider.script([Step::Verbatim(answer)]);
        assert_eq!(client.say("Go on.").open().status(), 200);
        // The scripted provider reads all that it gets, so what follows the summary is looked at by itself.
        if drops_the_past {
            client.history.clear();
        }
        client.history.push(summary);
        rig.provider.script([Step::Fail(429, "only the request matters")]);
        client.say("Go on.").open();
        let sent = rig.provider.last().body;
        let history = sent.get("messages").unwrap_or(&sent["input"]).to_string();
        let since = history.rsplit("compaction").next().unwrap();
        // Nothing tells a summary without an id, and without the history that led to it, from another's.
        let is_recognised = !drops_the_past || wire.format == Format::Responses;
        assert_eq!(since.contains(&omitted().name), is_recognised, "{since}");
    });
}

#[test]
fn a_tool_that_the_model_asks_for_again_is_given_again() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each([CHAT, MESSAGES], |wire| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        rig.provider.script([Step::Emit(vec![need_tool(&[&omitted().name])])]);
        client.ask("Go on.");
        let reply = rig.provider.last().prompt.history.last().unwrap().to_string();
        assert!(reply.contains("tool_reference") || reply.contains("rain, wind and temperature"), "{reply}");
        rig.provider.assert_append_only();
    });
}

fn many_tools(count: usize) -> Vec<Tool> {
    let gauge = |number| Tool::new(&format!("gauge_{number}"), "Reads a gauge.", &[], 0);
    catalog::tools().into_iter().chain((0..count).map(gauge)).collect()
}

#[test]
fn an_unknown_conversation_never_gets_more_tools_than_its_format_takes() {
    let mut rig = Rig::start(CACHING, &["--model", "none"]);
    each([CHAT, RESPONSES, CHAINED], |wire| {
        let mut client = rig.client(wire);
        (client.tools, client.system) = (many_tools(20), "Be kind to our guests. ".repeat(20_000));
        rig.turn(&mut client, QUESTION, &[picked()]);
        rig.restart_without_state(&mut client);
        rig.turn(&mut client, "Go on.", &[omitted()]);
        assert_trimmed(&rig.provider.last().prompt);
    });
}

#[test]
fn a_loop_that_calls_ever_more_tools_stays_within_the_formats_bound() {
    let rig = Rig::start(PLAIN, &["--model", "none"]);
    let mut client = rig.client(CHAT);
    client.tools = many_tools(160);
    client.say(QUESTION);
    for tools in client.tools.clone()[124..].chunks(10) {
        let calls: Vec<_> = tools.iter().map(|tool| tool.call(0)).collect();
        rig.provider.script([Step::Reach(calls.clone())]);
        assert_eq!(client.send().calls, calls);
    }
    assert_eq!(rig.provider.refusals(), [""; 0]);
}
