//! Each limit refuses in the client's error shape, and names its setting.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::catalog::{QUESTION, Tool, picked};
use crate::client::Reply;
use crate::json::text;
use crate::provider::{DONE, Gate, PLAIN, Provider, Step, words};
use crate::rig::process::eventually;
use crate::rig::streams::{LONG_TEXT, assert_broken_off, read_rest};
use crate::rig::{Rig, assert_trimmed};
use crate::wire::{CHAT, FORMATS, MESSAGES, RESPONSES};

#[track_caller]
fn assert_refused(reply: &Reply, status: u16, words: &str) {
    assert!(reply.status == status && text(&reply.json()["error"]["message"]).contains(words), "{}", reply.body);
}

/// Writes `request`, and reads until the gateway hangs up.
fn raw(rig: &Rig, request: &str) -> String {
    let (mut socket, mut reply) = (TcpStream::connect(rig.gateway.address()).unwrap(), String::new());
    socket.write_all(request.as_bytes()).unwrap();
    socket.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn a_body_is_measured_as_declared_as_it_comes_and_decompressed() {
    let rig = Rig::start(PLAIN, &["--max-body", "100kB"]);
    let large = vec![b' '; 200_000];
    rig.each(FORMATS, |wire| assert_refused(&rig.client(wire).post(large.clone()), 413, "--max-body"));
    let unread = raw(&rig, "POST /v1/messages HTTP/1.1\r\nhost: a\r\ncontent-length: 200000\r\n\r\n");
    assert!(unread.starts_with("HTTP/1.1 413") && unread.contains("request_too_large"), "{unread}");
    let undeclared = reqwest::blocking::Body::new(std::io::Cursor::new(large.clone()));
    assert_refused(&Reply::read(rig.client(CHAT).request().body(undeclared).send().unwrap()), 413, "--max-body");
    let mut client = rig.client(RESPONSES);
    client.headers = vec![("content-encoding", "zstd")];
    assert_refused(&client.post(zstd::encode_all(&large[..], 1).unwrap()), 413, "--max-body");
    assert_eq!(rig.provider.count(), 0);
}

#[test]
fn requests_and_bytes_in_flight_are_bounded_and_given_back() {
    for (flag, value) in [("--max-requests", "1"), ("--max-in-flight", "100kB")] {
        let (rig, gate) = (Rig::start(PLAIN, &[flag, value]), Gate::closed());
        rig.provider.script([Step::Pause(LONG_TEXT, gate.clone())]);
        let first = rig.client(CHAT.streamed()).say(QUESTION).open();
        let second = || Reply::read(rig.client(MESSAGES).say(QUESTION).open());
        assert_refused(&second(), 503, flag);
        assert_eq!(second().header("retry-after"), "1");
        gate.open();
        read_rest(first, Vec::new());
        eventually("room for another request", || second().status == 200);
    }
}

#[test]
fn a_client_has_a_bounded_time_for_its_headers_and_its_body() {
    let rig = Rig::start(PLAIN, &["--header-timeout", "1", "--body-timeout", "0.1"]);
    assert_eq!(raw(&rig, "POST /v1/messages HTTP/1.1\r\nhost"), "");
    let late = raw(&rig, "POST /v1/messages HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n{");
    assert!(late.starts_with("HTTP/1.1 408") && late.contains("--body-timeout"), "{late}");
}

#[test]
fn a_provider_has_a_bounded_silence_and_a_bounded_time_in_all() {
    for flag in ["--idle-timeout", "--total-timeout"] {
        let (rig, gate) = (Rig::start(PLAIN, &[flag, "0.5"]), Gate::closed());
        rig.provider.script([Step::Wait(gate.clone())]);
        assert_refused(&Reply::read(rig.client(MESSAGES).say(QUESTION).open()), 504, "timed out");
        eventually("the gateway to hang up", || gate.abandoned());
    }
}

#[test]
fn a_provider_has_a_bounded_time_to_connect() {
    // It takes connections, and never answers the TLS handshake.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let upstream = format!("https://{}", silent.local_addr().unwrap());
    let rig = Rig::start(PLAIN, &["--connect-timeout", "0.1", "--openai-upstream", &upstream]);
    assert_refused(&Reply::read(rig.client(CHAT).say(QUESTION).open()), 504, "timed out");
}

#[test]
fn an_event_and_an_answer_are_bounded() {
    let rig = Rig::start(PLAIN, &["--max-event", "100B"]);
    rig.each(FORMATS, |wire| {
        assert_refused(&Reply::read(rig.client(wire.streamed()).say(QUESTION).open()), 502, "--max-event");
    });
    let rig = Rig::start(PLAIN, &["--max-held", "4kB"]);
    let answer = |wire| {
        rig.provider.script([Step::Emit(vec![words(&LONG_TEXT.repeat(50))])]);
        Reply::read(rig.client(wire).say(QUESTION).open())
    };
    assert_refused(&answer(CHAT), 502, "--max-held");
    let streamed = answer(CHAT.streamed()).body;
    assert!(streamed.contains("--max-held"));
    assert_broken_off(&streamed);
}

#[test]
fn too_many_or_too_deep_tools_pass_untouched() {
    let rig = Rig::start(PLAIN, &["--max-catalog", "50"]);
    let many = rig.client(CHAT).say(QUESTION).clone();
    let mut deep = many.clone();
    deep.tools = vec![Tool::new("nested", "", &[], 0)];
    deep.tools[0].schema = (0..110).fold(json!({}), |inner, _| json!({"items": inner}));
    rig.each(
        [(many.body(), "too-many-tools"), (deep.body(), "unreadable")].map(|(body, why)| (why, body.to_string())),
        |(why, body)| {
            assert_eq!(many.post(body.clone()).header("x-toolsieve-reason"), why);
            assert!(rig.provider.first().raw == body);
        },
    );
}

#[test]
fn keywords_pick_where_embeddings_are_not_waited_for() {
    let rig = Rig::start(PLAIN, &["--embed-wait", "0"]);
    rig.client(CHAT).ask(QUESTION);
    assert_trimmed(&rig.provider.first().prompt);
    assert!(rig.provider.first().prompt.offers(&picked().name));
}

#[test]
fn no_request_chooses_the_upstream() {
    let (rig, other) = (Rig::start(PLAIN, &[]), Provider::start(PLAIN));
    let host = other.url.trim_start_matches("http://");
    let status = |target: &str| {
        let request =
            format!("{target} HTTP/1.1\r\nhost: {host}\r\nx-forwarded-host: {host}\r\nconnection: close\r\n\r\n");
        raw(&rig, &request)[9..12].to_owned()
    };
    let passed = [format!("GET http://{host}/v1/models"), format!("GET //{host}/v1/models"), format!("GET /@{host}/")];
    assert_eq!(passed.map(|target| status(&target)), ["200"; 3]);
    assert_eq!([&format!("CONNECT {host}"), "GET /v1/%2E%2e/admin"].map(status), ["400"; 2]);
    assert_eq!((rig.provider.count(), other.count()), (3, 0));
}

#[test]
fn a_client_key_is_required_once_set_and_stays_here() {
    let rig = Rig::start(PLAIN, &["--client-key", "open-sesame"]);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire).say(QUESTION).clone();
        assert_refused(&Reply::read(client.open()), 401, "x-toolsieve-key");
        client.headers = vec![("x-toolsieve-key", "open-sesam")];
        assert_refused(&Reply::read(client.open()), 401, "x-toolsieve-key");
        client.headers = vec![("x-toolsieve-key", "open-sesame")];
        assert_eq!(client.send().text, DONE);
        assert!(rig.provider.count() == 1 && !rig.provider.first().headers.contains_key("x-toolsieve-key"));
    });
}

#[test]
fn a_gateway_with_a_credential_of_its_own_asks_for_a_client_key() {
    let provider = Provider::start(PLAIN);
    let upstream = provider.url.replace("http://", "http://shop:very-private@");
    let log = Rig::start(PLAIN, &["--openai-upstream", &upstream]).gateway.process.log();
    assert!(log.contains("--client-key") && !log.contains("very-private"), "{log}");
}
