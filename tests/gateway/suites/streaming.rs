//! Streams in time: live text, keep-alives, clients that leave and errors after the status line.

use crate::catalog::{QUESTION, omitted};
use crate::client::Reply;
use crate::json::remove;
use crate::provider::{DONE, Gate, PLAIN, Step, need_tool, words};
use crate::rig::Rig;
use crate::rig::process::eventually;
use crate::rig::streams::{LONG_TEXT, assert_broken_off, read_rest, read_until, streams};
use crate::wire::{CHAT, Delivery, Format, WIRES};

#[test]
fn text_reaches_the_client_before_the_provider_ends() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(streams().flat_map(|wire| [(wire, false), (wire, true)]), |(wire, after_reroute)| {
        let (mut client, gate, mut seen) = (rig.client(wire), Gate::closed(), Vec::new());
        let ask = after_reroute.then(|| Step::Emit(vec![need_tool(&["dim_lights"])]));
        rig.provider.script(ask.into_iter().chain([Step::Pause(LONG_TEXT, gate.clone())]));
        let mut response = client.say(QUESTION).open();
        read_until(&mut response, &mut seen, |seen| seen.contains("Zulu"));
        gate.open();
        assert_eq!(client.accept(&client.body(), read_rest(response, seen)).text, LONG_TEXT);
    });
}

#[test]
fn a_held_answer_keeps_the_connection_alive() {
    let rig = Rig::start(PLAIN, &["--keep-alive", "0.02"]);
    rig.each(streams(), |wire| {
        let (mut client, gate, mut seen) = (rig.client(wire), Gate::closed(), Vec::new());
        let ask = Step::Emit(vec![need_tool(&["get_weather_forecast"])]);
        rig.provider.script([ask, Step::Wait(gate.clone()), Step::Reach(vec![omitted()])]);
        let mut response = client.say(QUESTION).open();
        read_until(&mut response, &mut seen, |seen| match (wire.format, wire.delivery) {
            (Format::Messages, _) => seen.matches("event: ping").count() >= 3,
            // Google's SDKs parse a comment as JSON, so Gemini gets blank space alone.
            (Format::Gemini, _) => seen.len() - seen.trim_end().len() >= 8,
            _ => seen.lines().filter(|line| line.starts_with(':')).count() >= 3,
        });
        gate.open();
        assert_eq!(client.accept(&client.body(), read_rest(response, seen)).calls, [omitted()]);
    });
}

#[test]
fn the_upstream_call_ends_when_the_client_leaves() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(streams(), |wire| {
        let gate = Gate::closed();
        rig.provider.script([Step::Pause(LONG_TEXT, gate.clone())]);
        let mut response = rig.client(wire).say(QUESTION).open();
        read_until(&mut response, &mut Vec::new(), |seen| seen.contains("Zulu"));
        assert!(!gate.abandoned());
        drop(response);
        eventually("the gateway to hang up", || gate.abandoned());
    });
}

#[test]
fn an_error_in_mid_stream_reaches_the_client() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(streams(), |wire| {
        rig.provider.script([Step::BreakOff(LONG_TEXT)]);
        let reply = Reply::read(rig.client(wire).say(QUESTION).open());
        assert!(reply.body.contains("Zulu") && reply.body.contains("overloaded"), "{}", reply.body);
        assert_broken_off(&reply.body);
        assert_eq!(rig.provider.count(), 1);
    });
}

#[test]
fn an_error_during_a_reroute_reaches_the_client() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(WIRES, |wire| {
        rig.provider.script([
            Step::Emit(vec![words("Let me look."), need_tool(&["dim_lights"])]),
            Step::Fail(429, "slow down"),
        ]);
        let reply = Reply::read(rig.client(wire).say(QUESTION).open());
        assert_eq!((reply.status, rig.provider.count()), (if wire.streams() { 200 } else { 429 }, 2));
        assert!(reply.body.contains("slow down") && !reply.body.contains("need_tool"), "{}", reply.body);
        if wire.delivery == Delivery::Array {
            assert!(reply.json().is_array());
        }
    });
}

#[test]
fn a_chat_stream_has_no_usage_chunk_unless_asked() {
    let rig = Rig::start(PLAIN, &[]);
    let client = rig.client(CHAT.streamed()).say(QUESTION).clone();
    let mut body = client.body();
    remove(&mut body, "stream_options");
    rig.provider.script([Step::Reach(vec![omitted()])]);
    let chunks = client.post(body.to_string()).events(false, Some("[DONE]"));
    assert_eq!(rig.provider.count(), 2);
    assert!(chunks.iter().all(|chunk| chunk["usage"].is_null() && chunk["choices"][0].is_object()));
}

#[test]
fn a_waiting_stream_does_not_hold_up_other_clients() {
    let rig = Rig::start(PLAIN, &[]);
    let (mut slow, gate, mut seen) = (rig.client(CHAT.streamed()), Gate::closed(), Vec::new());
    rig.provider.script([Step::Pause(LONG_TEXT, gate.clone())]);
    let mut response = slow.say(QUESTION).open();
    read_until(&mut response, &mut seen, |seen| seen.contains("Zulu"));
    std::thread::scope(|scope| {
        for mut client in WIRES.map(|wire| rig.client(wire)) {
            scope.spawn(move || assert_eq!(client.ask(QUESTION).text, DONE));
        }
    });
    gate.open();
    assert_eq!(slow.accept(&slow.body(), read_rest(response, seen)).text, LONG_TEXT);
}
