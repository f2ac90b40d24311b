//! Providers that die, stall or point elsewhere, and the gateway's own end.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use serde_json::json;

use crate::catalog::QUESTION;
use crate::client::Reply;
use crate::provider::{Gate, PLAIN, Step, need_tool, words};
use crate::rig::Rig;
use crate::rig::process::eventually;
use crate::rig::streams::{LONG_TEXT, assert_broken_off, read_rest, read_until, streams};
use crate::wire::{CHAT, Delivery, FORMATS, Format, GEMINI};

#[test]
fn a_provider_that_dies_or_stalls_in_mid_stream_gives_an_error_event() {
    let rig = Rig::start(PLAIN, &["--idle-timeout", "1"]);
    let stalls = FORMATS.into_iter().map(|wire| (wire.streamed(), "stalls"));
    // Where no event closes a block, a stream that ends tidily cannot be told from one that is whole.
    let ends = streams().filter(|wire| {
        wire.delivery == Delivery::Array || [Format::Responses, Format::Messages].contains(&wire.format)
    });
    let cases = streams().map(|wire| (wire, "dies")).chain(ends.map(|wire| (wire, "ends"))).chain(stalls);
    rig.each(cases.flat_map(|case| [(case, false), (case, true)]), |((wire, fault), after_reroute)| {
        let fault = match fault {
            "dies" => Step::Die(LONG_TEXT),
            "ends" => Step::Cut(LONG_TEXT),
            _ => Step::Pause(LONG_TEXT, Gate::closed()),
        };
        let ask = after_reroute.then(|| Step::Emit(vec![words("One moment."), need_tool(&["dim_lights"])]));
        rig.provider.script(ask.into_iter().chain([fault]));
        let reply = Reply::read(rig.client(wire).say(QUESTION).open());
        assert!(reply.body.contains("Zulu") && reply.body.contains("toolsieve: "), "{}", reply.body);
        assert_broken_off(&reply.body);
        assert_eq!(rig.provider.count(), 1 + usize::from(after_reroute), "what the client has seen is not retried");
    });
}

#[test]
fn a_stream_that_ends_without_its_last_events_reaches_the_client_as_it_would_without_us() {
    let rig = Rig::start(PLAIN, &["--model", "none"]);
    rig.each([CHAT.streamed(), GEMINI.streamed()], |wire| {
        rig.provider.script([Step::Cut(LONG_TEXT)]);
        let body = Reply::read(rig.client(wire).say(QUESTION).open()).body;
        assert!(body.contains("Zulu"));
        assert!(["error", "\"stop\"", "STOP", "[DONE]"].iter().all(|ending| !body.contains(ending)), "{body}");
    });
}

#[test]
fn a_stream_that_passes_untouched_does_not_end_cleanly_either() {
    let rig = Rig::start(PLAIN, &["--mode", "off"]);
    rig.each(streams(), |wire| {
        rig.provider.script([Step::Die(LONG_TEXT)]);
        match rig.client(wire).say(QUESTION).open().text() {
            Ok(body) => assert_broken_off(&body),
            Err(_) => assert_eq!(wire.delivery, Delivery::Array),
        }
    });
}

#[test]
fn a_whole_answer_that_breaks_off_is_a_502() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(FORMATS, |wire| {
        rig.provider.script([Step::Die(LONG_TEXT)]);
        let reply = Reply::read(rig.client(wire).say(QUESTION).open());
        assert!(reply.status == 502 && reply.json()["error"]["message"].is_string());
    });
}

#[test]
fn a_redirect_goes_to_the_client_unfollowed() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(["auto", "off"], |mode| {
        let mut client = rig.client(CHAT);
        client.headers = vec![("x-toolsieve-mode", mode)];
        rig.provider.script([Step::Fail(307, "moved")]);
        let reply = Reply::read(client.say(QUESTION).open());
        assert_eq!((reply.status, reply.header("location"), rig.provider.count()), (307, "/moved", 1));
    });
}

#[test]
fn a_key_in_the_query_reaches_the_provider_and_no_log() {
    let rig = Rig::start(PLAIN, &[]);
    let mut client = rig.client(GEMINI);
    client.path += "?key=very-private";
    client.clone().ask(QUESTION);
    assert_eq!(rig.provider.last().uri.query(), Some("key=very-private"));
    rig.provider.script([Step::Die(LONG_TEXT)]);
    let reply = Reply::read(client.say(QUESTION).open());
    eventually("the log line", || rig.gateway.process.log().contains(reply.header("x-toolsieve-request-id")));
    assert!(!(reply.body + &rig.gateway.process.log()).contains("very-private"));
}

#[test]
fn fifty_streams_in_progress_at_sigterm_arrive_whole() {
    let (mut rig, gate) = (Rig::start(PLAIN, &[]), Gate::closed());
    let mut open = Vec::new();
    for wire in streams().collect::<Vec<_>>().into_iter().cycle().take(50) {
        let (mut client, mut seen) = (rig.client(wire), Vec::new());
        rig.provider.script([Step::Pause(LONG_TEXT, gate.clone())]);
        let mut response = client.say(QUESTION).open();
        read_until(&mut response, &mut seen, |seen| seen.contains("Zulu"));
        open.push((client, response, seen));
    }
    rig.gateway.process.terminate();
    eventually("the listener to close", || TcpStream::connect(rig.gateway.address()).is_err());
    gate.open();
    for (mut client, response, seen) in open {
        assert_eq!(client.accept(&client.body(), read_rest(response, seen)).text, LONG_TEXT);
    }
    assert!(rig.gateway.process.succeeds());
}

#[test]
fn a_stream_that_outlasts_the_drain_is_cut_and_not_ended() {
    let mut rig = Rig::start(PLAIN, &["--drain-timeout", "0.1"]);
    rig.provider.script([Step::Pause(LONG_TEXT, Gate::closed())]);
    let response = rig.client(CHAT.streamed()).say(QUESTION).open();
    rig.gateway.process.terminate();
    assert!(response.text().is_err());
    assert!(rig.gateway.process.wait_for("--drain-timeout").is_some());
}

#[test]
fn a_client_that_stops_reading_stops_the_provider() {
    // Far more than the sockets' buffers hold, and less than `--max-held`.
    const FLOOD_BYTES: usize = 100 << 20;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let rig = Rig::start(PLAIN, &["--openai-upstream", &format!("http://{}", listener.local_addr().unwrap())]);
    let provider = std::thread::spawn(move || {
        let mut socket = listener.accept().unwrap().0;
        let request = BufReader::new(&socket).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        assert_ne!(request.count(), 0);
        socket.set_write_timeout(Some(Duration::from_secs(2))).unwrap();
        socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n").unwrap();
        let chunk = json!({"id": "c", "choices": [{"index": 0, "delta": {"content": LONG_TEXT.repeat(100)}}]});
        let event = format!("data: {chunk}\n\n");
        (0..FLOOD_BYTES / event.len()).try_for_each(|_| socket.write_all(event.as_bytes()))
    });
    let _unread = rig.client(CHAT.streamed()).say(QUESTION).open();
    let stopped = provider.join().unwrap().expect_err("the gateway took the whole answer");
    assert!(matches!(stopped.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut), "{stopped}");
}
