//! What only the Responses API has: stored responses, item references and Codex's habits.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::catalog::{QUESTION, also_omitted, omitted, picked};
use crate::client::Client;
use crate::json::{list, remove};
use crate::provider::{CACHING, DONE, PLAIN, Step};
use crate::rig::{APPEND, NOTES, Rig, assert_trimmed};
use crate::wire::{CHAINED, RESPONSES};

#[test]
fn a_rerouted_answers_id_continues_the_conversation_after_a_restart() {
    for wire in [CHAINED, CHAINED.streamed()] {
        let mut rig = Rig::start(CACHING, APPEND);
        let mut client = rig.client(wire);
        rig.provider.script([Step::Reach(vec![omitted()]), Step::Reach(vec![omitted(), picked()])]);
        assert_eq!(client.ask(QUESTION).calls, [omitted()]);
        rig.restart(&mut client);
        assert_eq!(client.send().calls, [omitted(), picked()]);
        assert_eq!(rig.provider.count(), 3, "the follow-up lost its conversation's tools");
        assert_trimmed(&rig.provider.last().prompt);
        rig.provider.assert_append_only();
    }
}

#[test]
fn a_follow_up_to_an_unknown_response_keeps_every_tool() {
    let rig = Rig::start(PLAIN, &[]);
    let mut client = Client::new(&rig.provider.url, CHAINED);
    rig.provider.script([Step::Reach(vec![omitted()])]);
    client.ask(QUESTION);
    client.base.clone_from(&rig.gateway.url);
    assert_eq!(client.send().reply.header("x-toolsieve-reason"), "unknown-conversation");
    assert_eq!(rig.provider.last().prompt.offered().len(), client.tools.len());
}

#[test]
fn input_may_be_a_string_and_instructions_absent() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each([RESPONSES, RESPONSES.streamed()], |wire| {
        let mut client = rig.client(wire);
        let mut body = client.body();
        body["input"] = json!(QUESTION);
        remove(&mut body, "instructions");
        rig.provider.script([Step::Reach(vec![omitted()])]);
        assert_eq!(client.submit(&body).calls, [omitted()]);
        assert!(rig.provider.first().prompt.offers(&picked().name));
        rig.provider.assert_append_only();
    });
}

#[test]
fn a_history_of_item_references_is_extended() {
    for flags in [APPEND, NOTES] {
        let rig = Rig::start(CACHING, flags);
        let mut client = rig.client(RESPONSES);
        rig.provider.script([Step::Reach(vec![omitted()]), Step::Reach(vec![also_omitted()])]);
        client.say(QUESTION);
        for expected in [vec![omitted()], vec![also_omitted()], vec![]] {
            let mut body = client.body();
            body["store"] = json!(true);
            for item in body["input"].as_array_mut().unwrap().iter_mut().filter(|item| item["id"].is_string()) {
                *item = json!({"type": "item_reference", "id": item["id"]});
            }
            assert_eq!(client.submit(&body).calls, expected);
        }
        rig.provider.assert_append_only();
    }
}

#[test]
fn an_omitted_strict_stays_omitted_and_ours_is_explicit() {
    let rig = Rig::start(CACHING, NOTES);
    let mut client = rig.client(RESPONSES);
    let mut body = client.say(QUESTION).body();
    for tool in body["tools"].as_array_mut().unwrap() {
        remove(tool, "strict");
    }
    client.submit(&body);
    let sent = rig.provider.first();
    assert_trimmed(&sent.prompt);
    for tool in list(&sent.body["tools"]).iter().filter(|tool| tool["name"] != "need_tool") {
        // Left out, it would make the provider close `use_tool`'s open object of arguments.
        let expected = (tool["name"] == "use_tool").then_some(&Value::Bool(false));
        assert_eq!(tool.get("strict"), expected, "{}", tool["name"]);
    }
}

#[test]
fn a_zstd_body_is_trimmed() {
    let rig = Rig::start(PLAIN, &[]);
    let mut client = rig.client(RESPONSES.streamed());
    client.headers = vec![("content-encoding", "zstd")];
    let body = client.say(QUESTION).body();
    rig.provider.script([Step::Reach(vec![omitted()])]);
    let reply = client.post(zstd::encode_all(body.to_string().as_bytes(), 1).unwrap());
    assert_eq!(client.accept(&body, reply).calls, [omitted()]);
    assert_trimmed(&rig.provider.first().prompt);
}

#[test]
fn a_damaged_zstd_body_passes_and_is_reported() {
    let rig = Rig::start(PLAIN, &[]);
    let mut client = rig.client(RESPONSES);
    client.headers = vec![("content-encoding", "zstd")];
    let mut body = zstd::encode_all(client.say(QUESTION).body().to_string().as_bytes(), 1).unwrap();
    body.truncate(body.len() / 2);
    assert_eq!(client.post(body.clone()).header("x-toolsieve-reason"), "unreadable");
    let sent = rig.provider.first();
    assert!(sent.raw == body && sent.headers["content-encoding"] == "zstd");
}

/// Groups the tools as Codex does, in `tools` or in a leading `additional_tools` item.
fn codex_body(client: &Client, in_input: bool) -> Value {
    let mut body = client.body();
    let functions = remove(&mut body, "tools");
    let (home, work) = list(&functions).split_at(4);
    let (work, leisure) = work.split_at(105);
    let tools = [("home", home), ("work", work), ("leisure", leisure)]
        .map(|(name, tools)| json!({"type": "namespace", "name": name, "description": "A server.", "tools": tools}));
    if in_input {
        remove(&mut body, "instructions");
        let item = json!({"type": "additional_tools", "role": "developer", "tools": tools});
        body["input"].as_array_mut().unwrap().insert(0, item);
    } else {
        body["tools"] = json!(tools);
    }
    body
}

#[test]
fn namespaced_tools_are_trimmed_and_called_in_their_namespace() {
    for flags in [APPEND, NOTES] {
        let rig = Rig::start(CACHING, flags);
        rig.each([false, true], |in_input| {
            let mut client = rig.client(RESPONSES.streamed());
            rig.provider.script([Step::Reach(vec![picked(), omitted()])]);
            client.say(QUESTION);
            let answer = client.submit(&codex_body(&client, in_input));
            assert_eq!(answer.calls, [picked(), omitted()]);
            let namespaces: Vec<_> =
                list(&answer.whole["output"]).iter().filter_map(|item| item.get("namespace")).collect();
            assert_eq!(namespaces, ["work", "home"]);
            assert_trimmed(&rig.provider.first().prompt);
            assert_eq!(client.submit(&codex_body(&client, in_input)).text, DONE);
            rig.provider.assert_append_only();
        });
    }
}

#[test]
fn a_websocket_attempt_is_told_to_fall_back() {
    let rig = Rig::start(PLAIN, &[]);
    let address = rig.gateway.url.trim_start_matches("http://");
    let mut socket = TcpStream::connect(address).unwrap();
    let upgrade = "connection: Upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\n\
                   sec-websocket-key: dG9vbHNpZXZlIHRlc3RzIQ==";
    write!(socket, "GET /v1/responses HTTP/1.1\r\nhost: {address}\r\n{upgrade}\r\n\r\n").unwrap();
    let status = BufReader::new(socket).lines().next().unwrap().unwrap();
    assert!(status.starts_with("HTTP/1.1 426"), "{status}");
    assert_eq!(rig.provider.count(), 0);
}

#[test]
fn an_answer_that_is_only_referred_to_keeps_its_reasoning_when_other_reasoning_is_dropped() {
    let rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(RESPONSES);
    let stored = |client: &Client| {
        let mut body = client.body();
        body["store"] = true.into();
        body
    };
    client.say(QUESTION);
    client.submit(&stored(&client));
    for item in client.history.iter_mut().filter(|item| item["id"].is_string()) {
        *item = json!({"type": "item_reference", "id": item["id"]});
    }
    rig.provider.script([Step::Fail(400, "Item 'rs_1' of type 'reasoning' was provided without its following item.")]);
    client.say("Thanks.");
    assert_eq!(client.submit(&stored(&client)).reply.header("x-toolsieve-fallback"), "signatures");
    assert!(rig.provider.last().prompt.mentions(DONE));
}
