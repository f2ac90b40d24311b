//! `toolsieve chat`, with the real `mcp-server-time`.

use std::fs::File;
use std::process::{Command, Output};

use serde_json::{Value, json};

use super::bench::*;
use crate::catalog::Call;
use crate::provider::{DONE, Gate, PLAIN, Provider, Step, need_tool, words};
use crate::rig::each;
use crate::rig::gateway::toolsieve;
use crate::rig::process::{Process, eventually};
use crate::suites::mcp::client::{assert_says, probe};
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

fn probe_file(folder: &Folder) -> String {
    folder.write("mcp.json", json!({"mcpServers": {"probe": probe(json!({}))}}).to_string())
}

fn reach(tools: &[&str]) -> Step {
    Step::Reach(tools.iter().map(|tool| Call::new(tool, json!({}))).collect())
}

#[test]
fn on_a_terminal_it_asks_before_each_tool_that_is_not_read_only() {
    const ON_A_TERMINAL: &str = "import os, pty, subprocess, sys
ours, theirs = pty.openpty()
os.write(ours, b'no\\ny\\na\\n')
sys.exit(subprocess.run(sys.argv[1:], stdin=theirs).returncode)";
    let (provider, folder) = (Provider::start(PLAIN), Folder::new());
    for (flags, questions, ran) in [(&[][..], 3, "look count count count"), (&["--yes"], 0, "look count")] {
        let first =
            if flags.is_empty() { &["look", "crash", "count", "count", "count"][..] } else { &["look", "count"] };
        provider.script([reach(first), reach(&["history"])]);
        let mut command = Command::new(python());
        command.args(["-c", ON_A_TERMINAL]).arg(toolsieve().get_program()).env("NO_PROXY", "127.0.0.1");
        command.env("TOOLSIEVE_API_KEY", "sk-chat");
        command.args(["chat", "--upstream", &provider.url, "--llm", CHAT.model, "--model", "none"]).args(flags);
        let log = command.args(["--registry", &probe_file(&folder), "Count."]).output().unwrap().stderr;
        let log = String::from_utf8(log).unwrap();
        assert_eq!(log.matches("[y]es").count(), questions, "{log}");
        assert_says(&log, &[&format!("history -> {ran}\n")]);
        assert_eq!(provider.last().prompt.mentions("did not allow"), flags.is_empty());
    }
}

#[test]
fn without_a_terminal_it_warns_caps_a_result_and_outlives_a_crash() {
    let (provider, folder) = (Provider::start(PLAIN), Folder::new());
    provider.script([reach(&["huge", "crash", "history"])]);
    let (succeeded, _, log) =
        chat(&provider, CHAT, &["--registry", &probe_file(&folder), "--model", "none", "Go."], "");
    assert!(succeeded, "{log}");
    assert_says(&log, &["run unasked", "out of memory", "history -> Done, with no output."]);
    let told = provider.last().prompt;
    assert!(told.mentions("bytes are left out") && told.mentions("云 end") && !told.mentions(&"云".repeat(20_000)));
}

#[test]
fn text_is_printed_before_the_answer_ends() {
    each(crate::wire::FORMATS, |wire| {
        let (provider, gate) = (Provider::start(PLAIN), Gate::closed());
        provider.script([
            Step::Emit(vec![words("Let me look."), need_tool(&["get_weather"])]),
            Step::Reach(vec![travel_call("get_weather")]),
            Step::Pause("Sunny all day, and cold at night.", gate.clone()),
        ]);
        let mut command = toolsieve();
        command.args(["chat", "--upstream", &provider.url, "--format", format_name(wire), "--llm", wire.model]);
        command.args(["--registry", TRAVEL, "--model", "none", "--agent", "hotel", WEATHER]);
        let mut process = Process::spawn(command.env("TOOLSIEVE_API_KEY", "sk-chat")).unwrap();
        eventually("the first words", || process.log().contains("Sunny"));
        gate.open();
        assert!(process.succeeds());
        assert_says(&process.log(), &["hands off to trip", "[trip] calls get_weather", "Let me look.\n"]);
        assert!(
            process.log().ends_with("\nSunny all day, and cold at night.\n")
                && process.log().matches("Sunny").count() == 1
        );
    });
}
