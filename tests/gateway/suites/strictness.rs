//! The provider on its own. Other suites prove something only if it refuses broken requests.

use serde_json::{Value, json};

use crate::catalog::{QUESTION, omitted, picked};
use crate::client::Client;
use crate::json::{push, remove};
use crate::provider::{CACHING, PLAIN, Provider, Step};
use crate::rig::{each, turn};
use crate::wire::{CHAINED, CHAT, GEMINI, MESSAGES, RESPONSES, SIGNING, WIRES, Wire};

#[test]
fn a_direct_conversation_is_accepted_and_cached() {
    each(WIRES, |wire| {
        let provider = Provider::start(CACHING);
        let mut client = Client::new(&provider.url, wire);
        turn(&provider, &mut client, QUESTION, &[picked(), omitted()]);
        turn(&provider, &mut client, "Thanks.", &[]);
        provider.assert_append_only();
        let exchanges = provider.exchanges();
        assert_eq!(exchanges[0].usage.cached, Some(0));
        assert_eq!(exchanges[2].usage.cached, Some(exchanges[1].usage.input));
    });
}

type Damage = fn(&mut Value);

fn drop_item(array: &mut Value, index: usize) {
    array.as_array_mut().unwrap().remove(index);
}

/// Each damages the request that follows a call, and names the complaint that it must draw.
const BROKEN: &[(Wire, &str, Damage)] = &[
    (CHAT, "followed by their results", |body| drop_item(&mut body["messages"], 3)),
    (CHAT, "answers no call", |body| drop_item(&mut body["messages"], 2)),
    (CHAT, "need tools", |body| (body["tools"], body["tool_choice"]) = (Value::Null, json!("auto"))),
    (CHAT, "undeclared", |body| body["tool_choice"] = json!({"type": "function", "function": {"name": "fly"}})),
    (CHAT.model("qwen3.6"), "must be first", |body| {
        push(&mut body["messages"], json!({"role": "system", "content": "Hi"}))
    }),
    (CHAT.model("deepseek-reasoner"), "passed back", |body| {
        drop(remove(&mut body["messages"][2], "reasoning_content"))
    }),
    (RESPONSES, "required reasoning", |body| drop_item(&mut body["input"], 1)),
    (RESPONSES, "required following", |body| drop_item(&mut body["input"], 2)),
    (RESPONSES, "no tool output", |body| drop_item(&mut body["input"], 3)),
    (CHAINED, "not found", |body| body["previous_response_id"] = json!("resp_unknown")),
    (MESSAGES, "not found in available tools", |body| {
        body["messages"][2]["content"][0]["content"] = json!([{"type": "tool_reference", "tool_name": "fly"}]);
    }),
    (MESSAGES, "without tool_result", |body| body["messages"][2]["content"] = json!("Well?")),
    (MESSAGES, "deferred tool cannot", |body| body["tools"][123]["defer_loading"] = json!(true)),
    (MESSAGES, "maximum of 4", |body| {
        for index in 0..2 {
            body["tools"][index]["cache_control"] = json!({"type": "ephemeral"});
        }
    }),
    (MESSAGES, "Invalid `signature`", |body| body["messages"][1]["content"][0]["thinking"] = json!("Edited.")),
    (SIGNING, "different conversation", |body| drop_item(&mut body["tools"], 0)),
    (GEMINI, "thought_signature", |body| drop(remove(&mut body["contents"][1]["parts"][0], "thoughtSignature"))),
    (GEMINI, "must match", |body| body["contents"][2]["parts"][0]["functionResponse"]["name"] = json!("fly")),
];

#[test]
fn broken_requests_are_refused() {
    let provider = Provider::start(PLAIN);
    each(BROKEN, |(wire, complaint, damage)| {
        let mut client = Client::new(&provider.url, *wire);
        provider.script([Step::Reach(vec![picked()])]);
        client.ask(QUESTION);
        let mut body = client.body();
        damage(&mut body);
        let reply = client.post(body.to_string());
        assert_eq!(reply.status, 400);
        assert!(reply.body.contains(complaint), "{}", reply.body);
    });
}
