//! What passes between a client and its servers, in both eras of the protocol.

use std::process::Command;

use serde_json::{Value, json};

use super::client::*;
use crate::rig::each;
use crate::rig::gateway::toolsieve;
use crate::rig::process::eventually;
use crate::suites::agents::bench::Folder;
use crate::suites::sdks::python;

const SESSIONS: &str = "2025-11-25";

fn open(folder: &Folder, servers: Value, flags: &[&str]) -> Client {
    Client::open(&mut front(folder, servers, flags), SESSIONS, json!({}))
}

fn has_ended(pid: &Value) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    state.trim_ascii().first().is_none_or(|state| *state == b'Z')
}

#[test]
fn the_list_is_fixed_wrong_calls_are_corrected_and_use_is_reported() {
    let folder = Folder::new();
    let gate = folder.write("gate.json", "").replace(".json", "");
    let servers = json!({"probe": probe(json!({"GATE": gate})), "gone": {"command": "no-such-program"}});
    // The opening is answered while the server is silent, and the list waits for it.
    let mut client = open(&folder, servers, &["--pin", "hist*"]);
    let listing = client.send("tools/list", json!({}));
    std::fs::write(&gate, "").unwrap();
    let list = client.answer_to(listing);
    let tools = list["tools"].as_array().unwrap();
    let notes: Value = tools.iter().map(|tool| json!([tool["name"], tool["annotations"]["readOnlyHint"]])).collect();
    assert_eq!(
        notes,
        json!([["find_tools", true], ["call_read_only_tool", true], ["call_tool", false], ["history", true]])
    );
    assert_says(tools[0]["description"].as_str().unwrap(), &["probe: look variable count"]);
    assert_eq!(
        tools[2]["inputSchema"]["properties"]["arguments"],
        json!({"type": "object", "additionalProperties": true})
    );

    let found = client.find("show me an invoice");
    let first: Value = serde_json::from_str(found.lines().next().unwrap()).unwrap();
    assert_eq!(
        (&first["name"], &first["inputSchema"]["properties"]),
        (&json!("look"), &json!({"id": {"type": "integer"}}))
    );
    assert_says(&found, &["Look before you count.", "`gone` is not running: cannot run `no-such-program`"]);
    assert_says(&client.find("look"), &["count(id?)", "variable(id?) read-only: Tells the secret."]);

    let mut read =
        |arguments| client.request("tools/call", json!({"name": "call_read_only_tool", "arguments": arguments}));
    let result = read(json!({"name": "look", "arguments": "{\"id\": 7}"}));
    assert_eq!((&result["structuredContent"]["id"], &result["content"][0]["type"]), (&json!(7), &json!("image")));
    let definition = r#"{"name":"look","description""#;
    for (arguments, said) in [
        (json!({"name": "count"}), "is not read-only"),
        (json!({"name": "look", "arguments": {"id": "seven"}}), definition),
        (json!({"name": "look", "arguments": "{\"id\":"}), definition),
        (json!({"name": "look", "id": 7}), "id must be inside `arguments`"),
        (json!({"name": "mcp__probe__look"}), definition),
        (json!({"name": "Look"}), definition),
        (json!({}), "Give the tool's `name`"),
    ] {
        let result = read(arguments);
        assert!(result["isError"] == true && result.get("structuredContent").is_none(), "{result}");
        assert_says(&text(&result), &[said]);
    }
    assert_eq!(text(&client.request("tools/call", json!({"name": "history"}))), "look");

    client.call("grow");
    eventually("the new tool", || client.find("water the plants").starts_with(r#"{"name":"water_plants""#));
    assert_eq!(client.request("tools/list", json!({})), list);
    assert_eq!(client.others, [Value::Null; 0]);
    drop(client);

    let report =
        |flags: &[&str]| toolsieve().arg("report").arg(gate.replace("gate", "state/usage")).args(flags).output();
    let used = serde_json::from_slice::<Value>(&report(&["--json"]).unwrap().stdout).unwrap()["mcp"].take();
    assert_eq!(
        [&used["calls"], &used["refused"], &used["tools"]],
        [&json!(3), &json!(7), &json!({"before": 9, "after": 4})]
    );
    for flags in [&[][..], &["--html"]] {
        assert_says(&String::from_utf8(report(flags).unwrap().stdout).unwrap(), &["As an MCP server", "grow"]);
    }
}

#[test]
fn progress_cancellation_and_questions_pass_between_any_two_eras() {
    each([(SESSIONS, false), (SESSIONS, true), (STATELESS, false), (STATELESS, true)], |(version, is_stateless)| {
        let (folder, env) = (Folder::new(), if is_stateless { json!({"STATELESS": "1"}) } else { json!({}) });
        let mut command = front(&folder, json!({"probe": probe(env)}), &[]);
        let mut client = Client::open(&mut command, version, json!({"elicitation": {"form": {}}}));
        let with_token =
            |tool| json!({"name": "call_tool", "arguments": {"name": tool}, "_meta": {"progressToken": "t"}});
        client.call("count");
        assert_eq!(client.others, [Value::Null; 0], "progress that nobody asked for");
        client.request("tools/call", with_token("count"));
        let steps: Value = client
            .others
            .iter()
            .map(|it| json!([it["params"]["progressToken"], it["params"]["progress"].as_f64()]))
            .collect();
        assert_eq!(steps, json!([["t", 1.0], ["t", 2.0], ["t", 3.0]]));

        let hanging = client.send("tools/call", with_token("hang"));
        client.read();
        client.write(json!({"method": "notifications/cancelled", "params": {"requestId": hanging}}));
        eventually("the server to be told", || text(&client.call("history")).ends_with("hang cancelled"));

        let given = json!({"action": "accept", "content": {"it": "green"}});
        let result = if version == STATELESS {
            let (asked, mut again) = (client.call("ask"), call_of("ask"));
            let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
            assert_eq!(question["params"]["message"], "Which colour?");
            again["inputResponses"][key] = given;
            again["requestState"] = asked["requestState"].clone();
            let result = client.request("tools/call", again.clone());
            assert_says(&client.request("tools/call", again).to_string(), &["no longer open"]);
            result
        } else {
            let (asking, question) = (client.send("tools/call", call_of("ask")), client.read());
            assert_eq!(question["params"]["message"], "Which colour?");
            client.write(json!({"id": question["id"], "result": given}));
            client.answer_to(asking)
        };
        assert_says(&text(&result), &["green"]);
        assert_eq!(text(&client.call("history")).matches("ask").count(), if is_stateless { 2 } else { 1 });
    });
}

#[test]
fn servers_with_the_same_names_stay_apart() {
    let (folder, long) = (Folder::new(), "x".repeat(70));
    let mut first = probe(json!({"NAME": "a"}));
    first["args"] = json!(["-BS", PROBE, "to.do", "to_do", format!("{long}1"), format!("{long}2")]);
    let mut client = open(&folder, json!({"a": first, "b": probe(json!({"NAME": "b"}))}), &[]);
    assert_eq!(client.call("b_look")["structuredContent"]["by"], "b/look");
    let listed = client.find("a");
    let names = listed.lines().filter_map(|line| Some(line.split_once('(')?.0)).filter(|name| !name.starts_with("a_"));
    let reached: Vec<Value> = names.map(|name| client.call(name)["structuredContent"]["by"].take()).collect();
    assert_eq!(reached, ["a/to.do", "a/to_do", &format!("a/{long}1"), &format!("a/{long}2")]);

    assert_eq!(client.request("prompts/list", json!({}))["prompts"], json!([{"name": "a_greet"}, {"name": "b_greet"}]));
    assert_eq!(client.request("prompts/get", json!({"name": "b_greet"}))["messages"][0]["content"]["text"], "b greet");
    let resources = client.request("resources/list", json!({}))["resources"].take();
    let mut read = |uri: &Value| client.request("resources/read", json!({"uri": uri}));
    let texts = [&resources[0]["uri"], &resources[1]["uri"], &json!("b://7")]
        .map(|uri| read(uri)["contents"][0]["text"].take());
    assert_eq!(texts, ["a probe://about", "b probe://about", "b b://7"]);
    assert_eq!(read(&json!("c://7"))["code"], -32002);
    assert_says(&text(&client.call("a_ask")), &["cannot put this question"]);
}

#[test]
fn a_server_that_crashes_or_is_late_costs_only_its_own_calls() {
    let folder = Folder::new();
    let gate = folder.write("gate.json", "").replace(".json", "");
    let mut frail = probe(json!({"PROBE_KEY": "sk-hush-hush"}));
    frail["disabledTools"] = json!(["hang"]);
    let mut late = probe(json!({"GATE": gate, "NAME": "late"}));
    (late["enabled_tools"], late["tool_timeout_sec"]) = (json!(["look", "hang"]), json!(0.2));
    let mut client = open(&folder, json!({"frail": frail, "late": late}), &["--start-wait", "0"]);
    eventually("the first server", || client.find("").contains("frail (8)"));
    assert_says(&client.find("look"), &["`late` is still starting"]);

    std::fs::write(&gate, "").unwrap();
    eventually("the second server", || client.find("late").contains("late_look("));
    assert_eq!(client.call("look")["structuredContent"]["by"], "probe/look", "a name that was given stays");
    assert_says(&text(&client.call("hang")), &["silent for 0.2 seconds", "was not repeated"]);

    let crashed = text(&client.call("crash"));
    assert_says(&crashed, &["\"out of memory\", \"with the key …\"", "may have taken effect"]);
    assert_eq!(text(&client.call("history")), "", "the new run has had no call");
}

#[test]
fn every_process_ends_with_us_and_no_file_starts_itself() {
    each(["input", "signal"], |ending| {
        let (folder, program) = (Folder::new(), toolsieve().get_program().to_string_lossy().into_owned());
        let file = folder.write("mcp.json", "");
        let servers = json!({
            "wrapped": {"command": "sh", "args": ["-c", "\"$0\" -BS \"$1\"; true", python(), PROBE], "env": {"LINGER": "1"}},
            "itself": {"command": program, "args": ["mcp", "--registry", file]},
            "hidden": {"command": "sh", "args": ["-c", "\"$0\" mcp --model none --usage-log off --registry \"$1\"", program, file]},
        });
        let mut client = open(&folder, servers, &[]);
        let overview = client.find("");
        assert_says(&overview, &["tools: wrapped (9)\n", "`hidden` is not running: it is toolsieve itself"]);
        assert!(!overview.contains("`itself`"));
        let pid = client.call("look")["structuredContent"]["pid"].take();
        match ending {
            "input" => drop(client.child.stdin.take()),
            _ => {
                let ours = rustix::process::Pid::from_child(&client.child);
                rustix::process::kill_process(ours, rustix::process::Signal::TERM).unwrap();
            }
        }
        eventually("toolsieve to end", || client.child.try_wait().unwrap().is_some_and(|status| status.success()));
        eventually("the server to end", || has_ended(&pid));
    });
}

#[test]
fn a_search_that_missed_is_learned_for_the_next_start() {
    const QUERY: &str = "show me an invoice";
    let folder = Folder::new();
    let start =
        || open(&folder, json!({"probe": probe(json!({}))}), &["--learn", "--model", "english", "--max-tools", "2"]);
    let rank = |found: String| found.lines().position(|line| line.contains("grow")).unwrap();
    let mut client = start();
    let before = rank(client.find(QUERY));
    for _ in 0..4 {
        client.find(QUERY);
        client.call("grow");
    }
    eventually("the lesson", || rank(client.find(QUERY)) < before);
    drop(client);
    assert!(rank(start().find(QUERY)) < before);
}
