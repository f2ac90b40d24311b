//! What only the Messages API has: cache markers, deferred tools and Claude Code's habits.

use serde_json::{Value, json};

use crate::catalog::{QUESTION, omitted, picked};
use crate::json::{list, push};
use crate::provider::{CACHING, PLAIN, Step, markers};
use crate::rig::{APPEND, PER_TURN, Rig, assert_trimmed};
use crate::wire::MESSAGES;

fn deferred(name: &str) -> Value {
    json!({"name": name, "description": "Tends the garden.", "input_schema": {"type": "object"}, "defer_loading": true})
}

#[test]
fn four_markers_survive_a_reroute_with_their_lifetimes() {
    for flags in [APPEND, PER_TURN] {
        let rig = Rig::start(CACHING, flags);
        let mut client = rig.client(MESSAGES);
        let mut body = client.say(QUESTION).body();
        let hour = json!({"type": "ephemeral", "ttl": "1h"});
        (body["tools"][123]["cache_control"], body["system"][0]["cache_control"]) = (hour.clone(), hour.clone());
        body["cache_control"] = json!({"type": "ephemeral"});
        rig.provider.script([Step::Reach(vec![omitted()])]);
        assert_eq!(client.submit(&body).calls, [omitted()]);
        assert_eq!(rig.provider.count(), 2);
        for sent in rig.provider.exchanges() {
            assert_trimmed(&sent.prompt);
            assert_eq!(markers(&sent.body), markers(&body));
            let last_loaded = list(&sent.body["tools"]).iter().rfind(|tool| tool["defer_loading"] != true);
            assert_eq!(last_loaded.unwrap()["cache_control"], hour);
        }
    }
}

#[test]
fn a_dropped_tools_marker_never_lands_on_a_deferred_tool() {
    let rig = Rig::start(CACHING, &[]);
    let mut client = rig.client(MESSAGES);
    let mut body = client.say(QUESTION).body();
    push(&mut body["tools"], deferred("water_roses"));
    client.submit(&body);
    let sent = rig.provider.first();
    assert_eq!((sent.refusal, markers(&sent.body).len()), (None, 3));
    assert!(list(&sent.body["tools"]).contains(&deferred("water_roses")));
}

#[test]
fn tools_that_the_history_refers_to_stay() {
    let rig = Rig::start(PLAIN, PER_TURN);
    rig.each(["water_roses", "dim_lights"], |name| {
        let mut client = rig.client(MESSAGES);
        rig.provider.script([Step::Reach(vec![picked()])]);
        client.ask(QUESTION);
        let mut body = client.body();
        body["messages"][2]["content"][0]["content"] = json!([{"type": "tool_reference", "tool_name": name}]);
        if name == "water_roses" {
            push(&mut body["tools"], deferred(name));
        }
        client.submit(&body);
        assert_eq!(rig.provider.refusals(), [""; 0]);
        assert!(rig.provider.last().prompt.offers(name));
    });
}

#[test]
fn claude_codes_first_system_block_query_and_headers_are_kept() {
    let rig = Rig::start(CACHING, &[]);
    let mut client = rig.client(MESSAGES.streamed());
    client.path = "/v1/messages?beta=true".into();
    client.headers = vec![("anthropic-beta", "claude-code-20250219"), ("x-claude-code-session-id", "s1")];
    let attribution = json!({"type": "text", "text": "x-anthropic-billing-header: cc_version=2.1;"});
    let mut body = client.say(QUESTION).body();
    body["system"] = json!([attribution]);
    rig.provider.script([Step::Reach(vec![omitted()])]);
    assert_eq!(client.submit(&body).calls, [omitted()]);
    for sent in rig.provider.exchanges() {
        assert_trimmed(&sent.prompt);
        assert_eq!((&sent.body["system"][0], sent.uri.query()), (&attribution, Some("beta=true")));
        assert!(sent.headers["anthropic-beta"].to_str().unwrap().contains("claude-code-20250219"));
        assert_eq!(sent.headers["anthropic-version"], "2023-06-01");
        assert_eq!(sent.headers["x-claude-code-session-id"], "s1");
    }
}

#[test]
fn plain_strings_serve_as_system_and_content() {
    let rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(MESSAGES);
    rig.provider.script([Step::Reach(vec![omitted()])]);
    for words in [QUESTION, "Now add a DNS record for the shop.", "Thanks."] {
        client.history.push(json!({"role": "user", "content": words}));
        let mut body = client.body();
        body["system"] = json!("Be polite.");
        client.submit(&body);
    }
    rig.provider.assert_append_only();
    assert!(rig.provider.last().prompt.mentions("Be polite."));
}

#[test]
fn redacted_thinking_returns_unaltered() {
    let rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(MESSAGES);
    let redacted = json!({"type": "redacted_thinking", "data": "c2VhbGVk+/=="});
    client
        .say("Hello.")
        .history
        .push(json!({"role": "assistant", "content": [redacted, {"type": "text", "text": "Hi."}]}));
    rig.turn(&mut client, QUESTION, &[omitted()]);
    rig.provider.assert_append_only();
    assert!(rig.provider.last().prompt.history.contains(&json!(["assistant", redacted])));
}
