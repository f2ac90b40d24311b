//! What `--verify` never repeats, and how it gives way.

use std::cell::Cell;

use serde_json::{Value, json};

use super::{ALWAYS, figures, verifications};
use crate::catalog::{QUESTION, picked};
use crate::provider::{CACHING, DONE, Gate, PLAIN, Step, words};
use crate::rig::Rig;
use crate::rig::process::eventually;
use crate::suites::operations::{assert_holds, told};
use crate::wire::{CHAINED, CHAT, CONVERSE, FORMATS, GEMINI, INVOKE, MESSAGES, RESPONSES, SIGNING, Wire};

enum With {
    Tool(Value),
    Member(&'static str, Value),
}

fn body_with(rig: &Rig, wire: Wire, addition: &With) -> Value {
    let mut body = rig.client(wire).say(QUESTION).body();
    match addition {
        With::Member(key, value) => body[key] = value.clone(),
        With::Tool(entry) => {
            let holder = if body["toolConfig"]["tools"].is_array() { &mut body["toolConfig"] } else { &mut body };
            holder["tools"].as_array_mut().unwrap().push(entry.clone());
        }
    }
    body
}

#[test]
fn a_request_that_could_act_at_the_provider_is_counted_and_never_repeated() {
    use With::{Member, Tool};
    let (server, stored) = (json!("server-tools"), json!("stored"));
    let cases = [
        (CHAT, Member("web_search_options", json!({})), &server),
        (CHAT, Member("plugins", json!([{"id": "web"}])), &server),
        (CHAT, Member("model", json!("openai/gpt-5.6:online")), &server),
        (CHAT, Member("conversation_id", json!("c1")), &stored),
        (CHAT, Member("preset", json!("@preset/research")), &stored),
        (MESSAGES, Member("plugins", json!([{"id": "web"}])), &server),
        (RESPONSES, Tool(json!({"type": "mcp", "server_label": "crm", "server_url": "https://example.com"})), &server),
        (RESPONSES, Tool(json!({"type": "shell", "environment": {"type": "container_auto"}})), &server),
        (RESPONSES, Tool(json!({"type": "not_invented_yet"})), &server),
        (RESPONSES, Member("prompt", json!({"id": "pmpt_1"})), &stored),
        (MESSAGES, Tool(json!({"type": "code_execution_20250825", "name": "code_execution"})), &server),
        (INVOKE, Tool(json!({"type": "web_search_20250305", "name": "web_search"})), &server),
        (MESSAGES, Member("mcp_servers", json!([{"type": "url", "name": "crm"}])), &server),
        (MESSAGES, Member("thread", json!({"type": "create"})), &stored),
        (GEMINI, Tool(json!({"codeExecution": {}})), &server),
        (CONVERSE, Tool(json!({"systemTool": {"name": "nova_grounding"}})), &server),
        // These run at the client, which never sees the repeat's calls.
        (CHAT, Member("enable_search", json!(false)), &Value::Null),
        (RESPONSES, Tool(json!({"type": "custom", "name": "apply_diff"})), &Value::Null),
        (RESPONSES, Tool(json!({"type": "shell", "environment": {"type": "local"}})), &Value::Null),
        (MESSAGES, Tool(json!({"type": "bash_20250124", "name": "bash"})), &Value::Null),
    ];
    let (rig, count) = (Rig::start(CACHING, ALWAYS), Cell::new(0));
    rig.each(0..cases.len(), |case| {
        let (wire, addition, skipped) = &cases[case];
        let reply = rig.client(*wire).post(body_with(&rig, *wire, addition).to_string());
        assert!(reply.figure("tools-after") < 40, "{:.300}", reply.body);
        count.set(count.get() + 1);
        assert_eq!(verifications(&rig, count.get()).pop().unwrap()["skipped"], **skipped);
        assert_eq!(rig.provider.count(), if skipped.is_null() { 2 } else { 1 });
    });
    assert_eq!(figures(&rig, &[])["verification"]["skipped"], json!({"server-tools": 12, "stored": 4}));
    assert_holds(&told(&rig, &["report"]), &["4 requests compared, 16 skipped", "tools that the provider runs"]);
}

#[test]
fn a_stored_or_signed_history_is_not_repeated_and_its_conversation_goes_on() {
    let (rig, count) = (Rig::start(CACHING, ALWAYS), Cell::new(0));
    rig.each(
        [(CHAINED, json!("stored")), (SIGNING, json!("signed-history")), (GEMINI, Value::Null)],
        |(wire, skipped)| {
            count.set(count.get() + 2);
            let mut client = rig.client(wire);
            rig.provider.script([Step::Reach(vec![picked()]), Step::Reach(vec![picked()])]);
            assert_eq!(client.ask(QUESTION).calls, [picked()]);
            assert!(verifications(&rig, count.get() - 1).pop().unwrap()["skipped"].is_null());
            assert_eq!(client.send().text, DONE);
            assert_eq!(verifications(&rig, count.get()).pop().unwrap()["skipped"], skipped);
            assert_eq!(
                (rig.provider.count(), rig.provider.refusals()),
                (if skipped.is_null() { 4 } else { 3 }, vec![])
            );
        },
    );
}

#[test]
fn a_repeat_asks_the_provider_to_store_nothing() {
    let rig = Rig::start(PLAIN, ALWAYS);
    let mut body = body_with(&rig, CHAT, &With::Member("store", json!(true)));
    body["metadata"] = json!({"team": "billing"});
    rig.client(CHAT).submit(&body);
    verifications(&rig, 1);
    let kept = |body: Value| json!([body["store"], body["metadata"]]);
    assert_eq!(kept(rig.provider.first().body), kept(body));
    assert_eq!(kept(rig.provider.last().body), json!([false, null]));
}

#[test]
fn a_request_whose_tools_are_restricted_is_not_sent_without_the_restriction() {
    let rig = Rig::start(PLAIN, ALWAYS);
    let mut client = rig.client(CHAT);
    client.headers.push(("x-toolsieve-plan", "on"));
    client.ask(QUESTION);
    assert_eq!((&verifications(&rig, 1)[0]["skipped"], rig.provider.count()), (&json!("restricted"), 1));
}

/// Has a request answered, whose repeat then waits at the provider for `gate`.
fn hold_a_repeat(rig: &Rig, script: &'static str, gate: &Gate) {
    rig.provider.script_for(script, [Step::Emit(vec![words("At once.")]), Step::Wait(gate.clone())]);
    let mut client = rig.client(CHAT.streamed());
    client.headers.push(("x-script", script));
    assert_eq!(client.ask(QUESTION).text, "At once.");
}

#[test]
fn repeats_that_hang_hold_up_no_answer_and_are_bounded() {
    let (rig, gate) = (Rig::start(PLAIN, &[ALWAYS, &["--max-requests", "8"]].concat()), Gate::closed());
    (0..20).for_each(|number| hold_a_repeat(&rig, format!("client {number}").leak(), &gate));
    assert!(verifications(&rig, 4).iter().all(|verification| verification["skipped"] == "busy"));
    gate.open();
    verifications(&rig, 20);
    assert_eq!(figures(&rig, &[])["verification"]["compared"], 16);
}

#[test]
fn it_gives_way_once_the_gateway_is_half_full() {
    let (rig, gate) = (Rig::start(PLAIN, &[ALWAYS, &["--max-requests", "2"]].concat()), Gate::closed());
    rig.provider.script([Step::Pause("A long answer.", gate.clone())]);
    let open = rig.client(CHAT.streamed()).say(QUESTION).open();
    assert_eq!(rig.client(CHAT).ask(QUESTION).text, DONE);
    assert_eq!((&verifications(&rig, 1)[0]["skipped"], rig.provider.count()), (&json!("busy"), 2));
    gate.open();
    open.text().unwrap();
    assert!(verifications(&rig, 2)[0]["skipped"].is_null());
}

#[test]
fn a_refused_repeat_is_counted_and_a_rate_limit_stops_the_next() {
    let rig = Rig::start(PLAIN, ALWAYS);
    let cases = [(400, "refused", 2), (500, "failed", 2), (429, "rate-limit", 2), (200, "rate-limit", 1)];
    rig.each(cases.into_iter().enumerate(), |(number, (status, skipped, calls))| {
        rig.provider.script([Step::Emit(vec![words(DONE)]), Step::Fail(status, "no")]);
        assert_eq!(rig.client(CHAT).ask(QUESTION).text, DONE);
        assert_eq!(verifications(&rig, number + 1)[number]["skipped"], skipped);
        assert_eq!(rig.provider.count(), calls);
    });
    assert_eq!(figures(&rig, &[])["modes"]["auto"]["verifying_cost"], 0);
}

#[test]
fn an_error_inside_a_repeats_answer_is_not_taken_for_an_answer_without_a_call() {
    let (rig, count) = (Rig::start(PLAIN, ALWAYS), Cell::new(0));
    let failed =
        json!({"id": "resp_1", "status": "failed", "error": {"code": "server_error", "message": "no"}, "output": []});
    let streams = FORMATS.map(|wire| (wire.streamed(), None));
    rig.each(streams.into_iter().chain([(RESPONSES, Some(failed))]), |(wire, whole)| {
        count.set(count.get() + 1);
        rig.provider.script([Step::Reach(vec![picked()]), whole.map_or(Step::BreakOff("Let me see."), Step::Verbatim)]);
        rig.client(wire).ask(QUESTION);
        assert_eq!(verifications(&rig, count.get()).pop().unwrap()["skipped"], "failed");
    });
}

#[test]
fn a_gateway_that_stops_waits_a_while_for_its_repeats() {
    let (mut rig, late, never) = (Rig::start(PLAIN, ALWAYS), Gate::closed(), Gate::closed());
    hold_a_repeat(&rig, "late", &late);
    hold_a_repeat(&rig, "never", &never);
    rig.gateway.process.terminate();
    eventually("the port to close", || std::net::TcpStream::connect(rig.gateway.address()).is_err());
    late.open();
    assert!(rig.gateway.process.succeeds());
    let found = verifications(&rig, 2);
    assert_eq!(json!([found[0]["skipped"], found[1]["skipped"]]), json!([null, "stopped"]));
}
