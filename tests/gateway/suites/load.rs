//! No client, model or catalog can take more than its share.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use http::Request;
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use toolsieve::{Embedder, Embedding, Error, Gateway};

use crate::catalog::{Call, QUESTION, Tool};
use crate::client::{Client, Reply};
use crate::provider::{CACHING, DONE, Gate, PLAIN, Provider, Step, need_tool, use_tool, words};
use crate::rig::gateway::{self, serve, toolsieve};
use crate::rig::process::{Process, eventually};
use crate::rig::streams::LONG_TEXT;
use crate::rig::{NOTES, Rig, each};
use crate::wire::{CHAT, FORMATS, MESSAGES};

const LEXICAL: &[&str] = &["--model", "none"];

/// `count` definitions, each made by `link` from a reference to the next. The last is a string.
fn chain(count: usize, link: impl Fn(Value) -> Value) -> Value {
    let to = |number: usize| json!({"$ref": format!("#/$defs/d{number}")});
    let mut definitions: Map<_, _> = (0..count).map(|number| (format!("d{number}"), link(to(number + 1)))).collect();
    definitions.insert(format!("d{count}"), json!({"type": "string"}));
    json!({"type": "object", "properties": {"root": to(0)}, "$defs": definitions})
}

#[test]
fn arguments_that_would_take_too_much_to_validate_go_to_the_client_as_they_are() {
    let node = json!({"anyOf": vec![json!({"type": "array", "items": {"$ref": "#/$defs/node"}}); 9]});
    let tree = json!({"type": "object", "properties": {"root": {"$ref": "#/$defs/node"}}, "$defs": {"node": node}});
    let of_root = |schema: Value| json!({"type": "object", "properties": {"root": schema}});
    let nested = |levels: usize| (0..levels).fold(json!(7), |inner, _| json!([inner]));
    // With whether the fault is found, and the model asked to repair it.
    let cases = [
        ("a shallow tree", tree.clone(), nested(2), true),
        ("a deep tree", tree, nested(12), false),
        ("doubling references", chain(40, |next| json!({"allOf": [next, next]})), json!(7), false),
        (
            "doubling references that are not used",
            chain(40, |next| json!({"items": next, "contains": next})),
            json!(7),
            false,
        ),
        ("a chain at the bound", chain(190, |next| next), json!(7), true),
        ("a long chain", chain(3000, |next| next), json!(7), false),
        ("a circle", of_root(json!({"allOf": [{"$ref": "#/properties/root"}], "type": "string"})), json!(7), false),
        ("a backtracking pattern", of_root(json!({"pattern": "^(a+)+\\1$"})), json!("a".repeat(60) + "!"), false),
        ("many wrong items", of_root(json!({"items": {"type": "string"}})), json!(vec![7; 100_000]), false),
    ];
    let rig = Rig::start(CACHING, &[NOTES, LEXICAL].concat());
    rig.each(0..cases.len(), |at| {
        let (name, schema, root, is_repaired) = &cases[at];
        let (mut client, arguments) = (rig.client(CHAT), json!({"root": root}));
        client.tools.push(Tool { schema: schema.clone(), ..Tool::new("draw", "Draws.", &[], 0) });
        rig.provider.script([Step::Emit(vec![need_tool(&["draw"])]), Step::Emit(vec![use_tool("draw", &arguments)])]);
        let passed = Vec::from_iter((!is_repaired).then(|| Call::new("draw", arguments)));
        assert!(client.ask(QUESTION).calls == passed, "{name}");
    });
}

/// Sends the client's request, and never reads the answer.
pub fn stall(client: &Client) -> std::io::Result<TcpStream> {
    let (mut socket, body) =
        (TcpStream::connect(client.base.trim_start_matches("http://"))?, client.body().to_string());
    let headers: String = client.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    write!(
        socket,
        "POST {} HTTP/1.1\r\nhost: a\r\n{headers}content-length: {}\r\n\r\n{body}",
        client.path,
        body.len()
    )?;
    Ok(socket)
}

/// More of a Chat stream than the sockets between us hold.
pub fn flood() -> Step {
    let chunk = json!({"id": "c", "choices": [{"index": 0, "delta": {"content": "x".repeat(64 << 10)}}]});
    Step::Verbatim(vec![chunk; 200].into())
}

#[test]
fn a_client_that_stops_reading_loses_its_slot() {
    each(["auto", "off"], |mode| {
        let rig =
            Rig::start(PLAIN, &[LEXICAL, &["--mode", mode, "--max-requests", "1", "--body-timeout", "1"]].concat());
        rig.provider.script([flood()]);
        let _open = stall(rig.client(CHAT.streamed()).say(QUESTION)).unwrap();
        eventually("the call to the provider", || rig.provider.count() == 1);
        eventually("room for another request", || rig.client(CHAT).say(QUESTION).open().status() == 200);
    });
}

#[test]
fn an_answer_that_an_application_leaves_unread_ends_its_call() {
    let (runtime, provider, gate) = (Runtime::new().unwrap(), Provider::start(PLAIN), Gate::closed());
    let builder = Gateway::builder().upstream(&provider.url).lexical_only().body_timeout(Duration::from_millis(100));
    let gateway = runtime.block_on(builder.build()).unwrap();
    // The hidden call comes after more has been written than is taken.
    provider.script([Step::Emit(vec![words(&LONG_TEXT.repeat(500)), need_tool(&["dim_lights"])]), Step::Wait(gate)]);
    let client = Client::new("", CHAT.streamed()).say(QUESTION).clone();
    let answer = runtime.block_on(gateway.handle(Request::post(&client.path).body(client.body().to_string()).unwrap()));
    runtime.block_on(gateway.close());
    let read = runtime.block_on(http_body_util::BodyExt::collect(answer.into_body()));
    assert!(read.unwrap_err().to_string().contains("stopped reading"));
    assert_eq!(provider.count(), 1);
}

#[test]
fn the_bound_in_flight_counts_what_reading_a_request_takes() {
    let (rig, gate) = (Rig::start(PLAIN, &[LEXICAL, &["--max-in-flight", "8MB"]].concat()), Gate::closed());
    rig.provider.script([Step::Pause(LONG_TEXT, gate.clone())]);
    let _first = rig.client(CHAT.streamed()).say(QUESTION).open();
    let (mut long, mut many) = (rig.client(MESSAGES), rig.client(CHAT));
    long.say(&"word ".repeat(500_000));
    (0..15_000).for_each(|_| _ = many.say("?"));
    for client in [&long, &many] {
        assert!(Reply::read(client.open()).body.contains("--max-in-flight"));
    }
    gate.open();
    drop(_first);
    eventually("a request that is alone to pass", || long.open().status() == 200);
    (0..30_000).for_each(|_| _ = many.say("?"));
    eventually("one that could never be read to pass untouched", || {
        Reply::read(many.open()).headers.get("x-toolsieve-reason").is_some_and(|reason| reason == "unreadable")
    });
}

/// Counts the texts about gauges that it embeds, and is slow about them.
#[derive(Default)]
struct Counting(AtomicUsize);

impl Embedder for Counting {
    fn id(&self) -> &str {
        "counting"
    }

    fn embed(&self, text: &str) -> Result<Embedding, Error> {
        if text.contains("pressure gauge") {
            self.0.fetch_add(1, Relaxed);
            std::thread::sleep(Duration::from_millis(3));
        }
        Ok(Embedding::new(vec![1.0, text.len() as f32]))
    }
}

#[test]
fn a_large_catalog_takes_turns_with_others_and_a_change_costs_one_tool() {
    let (runtime, provider, counting) =
        (Runtime::new().unwrap(), Provider::start(PLAIN), Arc::new(Counting::default()));
    let builder = Gateway::builder().upstream(&provider.url).embedder(counting.clone());
    let gateway = runtime.block_on(builder.embed_wait(Duration::from_secs(200)).build()).unwrap();
    let send = |client: &Client| {
        let (gateway, request) = (gateway.clone(), Request::post(&client.path).body(client.body().to_string()));
        runtime.spawn(async move { assert_eq!(gateway.handle(request.unwrap()).await.status(), 200) })
    };
    // Vectors are kept on disk, so these must be new.
    let gauge =
        |number| Tool::new(&format!("gauge_{number}"), &format!("Reads pressure gauge {}.", fastrand::u64(..)), &[], 0);
    let mut small = Client::new("", CHAT).say(QUESTION).clone();
    small.tools.truncate(20);
    let mut large = small.clone();
    large.tools = (0..1000).map(gauge).collect();

    let slow = send(&large);
    eventually("the embedding to begin", || counting.0.load(Relaxed) > 0);
    runtime.block_on(send(&small)).unwrap();
    assert!(!slow.is_finished(), "the small catalog has waited for the large one");
    runtime.block_on(slow).unwrap();

    let before = counting.0.load(Relaxed);
    large.tools[500] = gauge(500);
    runtime.block_on(send(&large)).unwrap();
    assert_eq!(counting.0.load(Relaxed) - before, before / 1000);
}

#[test]
fn modes_that_embed_nothing_start_without_a_model_or_a_network() {
    let (provider, cache) = (Provider::start(PLAIN), TempDir::new().unwrap());
    let command = |mode: &str| {
        let mut command = serve(&["--upstream", &provider.url, "--mode", mode, "--learn", "--usage-log", "off"]);
        command
            .env("TOOLSIEVE_CACHE", cache.path())
            .env("TOOLSIEVE_STATE", cache.path())
            .env("HF_ENDPOINT", &provider.url);
        command
    };
    each(["off", "lossless"], |mode| {
        provider.reset();
        let gateway = gateway::Gateway::start(&mut command(mode));
        assert_eq!(Client::new(&gateway.url, CHAT).ask(QUESTION).text, DONE);
        assert_eq!(provider.count(), 1, "the model was asked for");
    });
    let mut auto = Process::spawn(&mut command("auto")).unwrap();
    assert!(!auto.succeeds() && auto.log().contains("--model none"));
}

#[test]
fn no_control_character_reaches_a_terminal_or_a_log() {
    const HOSTILE: &str = "x\u{1b}[2J\u{9b}1m\u{7}\r\u{202e}\nforged";
    let is_plain = |text: &str| !text.contains(['\u{1b}', '\u{9b}', '\u{7}', '\r', '\u{202e}']);
    let folder = TempDir::new().unwrap();
    each(["text", "json"], |format| {
        let rig = Rig::start(PLAIN, &[LEXICAL, &["--log-format", format, "--log-prompts"]].concat());
        rig.each(FORMATS, |wire| {
            let mut body = rig.client(wire).say(HOSTILE).body();
            body["model"] = HOSTILE.into();
            rig.client(wire).post(body.to_string());
        });
        let usage = || std::fs::read_dir(rig.state.join("usage")).into_iter().flatten().flatten();
        let usage = || usage().map(|file| std::fs::read_to_string(file.path()).unwrap()).collect::<String>();
        eventually("the records", || usage().lines().filter(|line| line.contains("forged")).count() == FORMATS.len());
        let log = rig.gateway.process.log();
        assert!(log.contains("forged") && is_plain(&log) && !log.contains("\nforged") && is_plain(&usage()), "{log}");
        let report = toolsieve().args(["report", "--json", "--state"]).arg(&rig.state).output().unwrap();
        assert!(report.status.success() && is_plain(&String::from_utf8_lossy(&report.stdout)));
    });
    let tools = json!([{"name": HOSTILE, "description": format!("Lists invoices. {HOSTILE}"), "inputSchema": {}}]);
    let file = folder.path().join("tools.json");
    std::fs::write(&file, tools.to_string()).unwrap();
    let file = file.to_str().unwrap();
    let route = ["route", "--model", "none", "--tools", file, "list invoices"];
    each([&route[..], &[&route[..], &["--json"]].concat(), &["simplify", file]], |arguments| {
        let printed = String::from_utf8(toolsieve().args(arguments).output().unwrap().stdout).unwrap();
        assert!(printed.contains("forged") && is_plain(&printed), "{printed:?}");
    });
}
