//! `toolsieve chat`, with the real `mcp-server-time`.

use std::fs::File;
use std::process::Output;

use serde_json::{Value, json};

use super::bench::*;
use crate::catalog::Call;
use crate::provider::{DONE, PLAIN, Provider, Step, words};
use crate::rig::gateway::toolsieve;
use crate::suites::sdks::python;
use crate::wire::{CHAT, MESSAGES, Wire};

/// Returns standard output and standard error.
fn chat(provider: &Provider, wire: Wire, arguments: &[&str], input: &str) -> (bool, String, String) {
    let (folder, mut command) = (Folder::new(), toolsieve());
    command.args(["chat", "--upstream", &provider.url, "--format", format_name(wire), "--llm", wire.model]);
    command
        .args(arguments)
        .env("TOOLSIEVE_API_KEY", "sk-chat")
        .stdin(File::open(folder.write("input", input)).unwrap());
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.success(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[test]
fn one_message_calls_a_real_mcp_server_although_another_is_broken() {
    let (provider, folder) = (Provider::start(PLAIN), Folder::new());
    let time = json!({"command": python(), "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"]});
    let file = folder
        .write("mcp.json", json!({"mcpServers": {"time": time, "gone": {"command": "./no-such-server"}}}).to_string());
    let arguments = json!({"source_timezone": "Asia/Shanghai", "time": "09:30", "target_timezone": "Asia/Tokyo"});
    provider.script([Step::Reach(vec![Call::new("convert_time", arguments)])]);

    let (succeeded, out, log) =
        chat(&provider, MESSAGES, &["--registry", &file, "09:30 in Chengdu is what time in Tokyo?"], "");
    assert!(succeeded, "{log}");
    assert_eq!(out, format!("{DONE}\n"));
    for shown in
        ["the server `gone` did not start", "[time] routed", "[time] calls convert_time", "[time] convert_time -> {"]
    {
        assert!(log.contains(shown), "{shown} is not in {log}");
    }
    assert!(provider.last().prompt.mentions("T10:30:00+09:00"));
    assert_eq!(provider.last().headers["x-api-key"], "sk-chat");
}

#[test]
fn an_interactive_chat_shows_hand_offs_takes_commands_and_survives_an_error() {
    let provider = Provider::start(PLAIN);
    provider.script([
        Step::Fail(503, "overloaded"),
        Step::Emit(vec![words("NEED_TOOL:get_weather")]),
        Step::Emit(vec![words("Sunny.\u{1b}[2J")]),
    ]);
    let input = format!(
        "\u{feff}/agent hotel\r\n{WEATHER}\r\n\r\n{WEATHER}\n/agent auto\n/plan\n/new\n成都哪里好吃\n/quit\nUnread.\n"
    );
    let (succeeded, out, log) = chat(&provider, CHAT, &["--registry", TRAVEL, "--model", "none"], &input);
    assert_eq!((succeeded, out), (false, format!("Sunny.\u{fffd}[2J\n{DONE}\n")));
    for shown in
        ["overloaded", "[hotel] needs get_weather: hands off to trip", "[food] routed, with search_restaurants"]
    {
        assert!(log.contains(shown), "{shown} is not in {log}");
    }
    let last = provider.last().prompt;
    assert!(last.mentions("plan mode") && !last.mentions(WEATHER));
}

#[test]
fn events_can_be_read_as_json() {
    let provider = Provider::start(PLAIN);
    provider.script([Step::Reach(vec![travel_call("get_weather")])]);
    let (_, out, _) = chat(&provider, CHAT, &["--registry", TRAVEL, "--model", "none", "--json", WEATHER], "");
    let kinds: Vec<Value> =
        out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].take()).collect();
    assert_eq!(kinds, ["routed", "called", "returned", "answered", "reply"]);
}
