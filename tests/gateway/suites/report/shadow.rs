//! Shadow mode changes nothing, and foresees what `auto` does.

use serde_json::{Value, json};

use crate::catalog::{QUESTION, also_omitted, omitted, picked};
use crate::provider::{CACHING, Step};
use crate::rig::streams::read_until;
use crate::rig::{APPEND, Rig};
use crate::suites::operations::records;
use crate::wire::{CHAT, MESSAGES, WIRES};

const SHADOW: &[&str] = &["--mode", "shadow", "--native-premium", "0"];

#[test]
fn requests_pass_byte_for_byte_and_the_record_foresees_auto() {
    let (shadow, auto) = (Rig::start(CACHING, SHADOW), Rig::start(CACHING, APPEND));
    for wire in WIRES {
        for rig in [&shadow, &auto] {
            let mut client = rig.client(wire);
            rig.turn(&mut client, QUESTION, &[picked(), omitted()]);
            rig.provider.script([Step::Reach(vec![omitted(), also_omitted()])]);
            let body = client.say("Thanks. Once more for customer 43.").body();
            let text = format!(" {body}\n");
            let reply = client.post(text.clone());
            client.accept(&body, reply);
            assert_eq!(rig.provider.last().raw == text, std::ptr::eq(rig, &shadow), "{wire:?}");
        }
    }
    assert_eq!(shadow.provider.count(), 3 * WIRES.len());
    let [foreseen, real] = [&shadow, &auto].map(|rig| records(rig, 3 * WIRES.len()));
    let gist = |record: &Value| {
        ["tools", "tokens", "picks", "called", "missed", "reroutes", "continued"].map(|key| record[key].clone())
    };
    for (number, (foreseen, real)) in foreseen.iter().zip(&real).enumerate() {
        assert_eq!(gist(foreseen), gist(real), "request {} of {:?}", number % 3, WIRES[number / 3]);
        let missed = [json!([omitted().name]), json!([]), json!([also_omitted().name])];
        assert_eq!(foreseen["missed"], missed[number % 3]);
    }
}

#[test]
fn what_it_imagined_never_reaches_the_provider() {
    let rig = Rig::start(CACHING, SHADOW);
    let mut client = rig.client(MESSAGES);
    rig.turn(&mut client, QUESTION, &[omitted()]);
    records(&rig, 2);
    client.headers.push(("x-toolsieve-mode", "lossless"));
    let body = client.say("Thanks.").body();
    client.submit(&body);
    assert_eq!(rig.provider.last().body["messages"], body["messages"]);
    assert_eq!(rig.provider.last().prompt.offered().len(), 124);
}

#[test]
fn errors_and_unreadable_requests_pass_with_one_call_each() {
    let rig = Rig::start(CACHING, SHADOW);
    let mut client = rig.client(CHAT);
    rig.provider.script([Step::Fail(400, "unknown field")]);
    let body = client.say(QUESTION).body();
    let refused = client.post(body.to_string());
    assert!(refused.status == 400 && refused.body.contains("unknown field"));
    assert_eq!(client.post("{not json").status, 400);
    assert_eq!(rig.provider.count(), 2);
    assert!(records(&rig, 2).iter().all(|record| record["status"] == 400 && record["mode"] == "shadow"));
}

#[test]
fn a_client_that_hangs_up_at_the_last_event_is_counted() {
    let rig = Rig::start(CACHING, SHADOW);
    for _ in 0..10 {
        rig.provider.script([Step::Reach(vec![omitted()])]);
        let mut response = rig.client(CHAT.streamed()).say(QUESTION).open();
        read_until(&mut response, &mut Vec::new(), |seen| seen.contains("[DONE]"));
    }
    for record in records(&rig, 10) {
        assert_eq!((&record["status"], &record["missed"]), (&json!(200), &json!([omitted().name])));
    }
}
