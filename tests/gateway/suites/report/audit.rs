//! `toolsieve audit`.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::catalog::{self, QUESTION};
use crate::json::list;
use crate::provider::PLAIN;
use crate::rig::gateway::toolsieve;
use crate::rig::{Rig, each};
use crate::suites::operations::{assert_holds, complaint, output, ran};
use crate::suites::sdks::python;
use crate::wire::FORMATS;

/// With an empty cache, so that it would fail if it wanted a model.
fn audit(folder: &TempDir, text: &str) -> Command {
    let (mut command, path) = (toolsieve(), folder.path().join("file.json"));
    std::fs::write(&path, text).unwrap();
    command.arg("audit").arg(path).env("TOOLSIEVE_CACHE", folder.path().join("cache")).env("HF_ENDPOINT", "none");
    command
}

fn figures(command: &mut Command) -> Value {
    serde_json::from_str(&output(command.arg("--json"))).unwrap()
}

#[test]
fn a_requests_figures_are_those_of_the_gateway() {
    let (rig, folder) = (Rig::start(PLAIN, &["--model", "none"]), TempDir::new().unwrap());
    each(FORMATS, |wire| {
        let body = rig.client(wire).say(QUESTION).body();
        let audit = figures(&mut audit(&folder, &format!("\u{feff}{body:#}").replace('\n', "\r\n")));
        for (sent, mode) in list(&audit["modes"]).iter().zip(["lossless", "auto", "per-turn"]) {
            let mut client = rig.client(wire);
            client.headers.push(("x-toolsieve-mode", mode));
            let reply = client.submit(&body).reply;
            assert_eq!(sent["mode"], mode);
            assert_eq!(
                [&audit["tokens"], &sent["tokens"]],
                ["tokens-before", "tokens-after"].map(|name| reply.figure(name))
            );
        }
        let parts: u64 = list(&audit["tools"]).iter().map(|tool| tool["tokens"].as_u64().unwrap()).sum();
        assert!(parts.abs_diff(audit["tokens"].as_u64().unwrap()) < parts / 30, "{parts} of {}", audit["tokens"]);
    });
}

#[test]
fn a_tools_file_is_grouped_by_the_servers_in_its_names() {
    let folder = TempDir::new().unwrap();
    let entry = |(number, tool): (usize, catalog::Tool)| {
        let name = format!(
            "{}{}",
            if number < 4 {
                ""
            } else if number < 24 {
                "mcp__money__"
            } else {
                "office__"
            },
            tool.name
        );
        json!({"name": name, "description": tool.description, "inputSchema": tool.schema})
    };
    let file = json!({"tools": catalog::tools().into_iter().enumerate().map(entry).collect::<Value>()}).to_string();
    let all = figures(&mut audit(&folder, &file));
    let servers: Value = list(&all["servers"]).iter().map(|server| json!([server["name"], server["tools"]])).collect();
    assert_eq!(servers, json!([["office", 100], ["money", 20], [null, 4]]));
    let sent = |all: &Value| all["modes"][1]["tools"].as_u64().unwrap();
    assert!(
        (8..=15).contains(&sent(&all)) && sent(&figures(audit(&folder, &file).args(["--pin", "mcp__money__*"]))) > 20
    );
    assert_holds(&output(&mut audit(&folder, &file)), &["124 tools: ", "before caching", "office", "and 109 more"]);
}

#[test]
fn what_is_no_such_file_is_refused_by_name() {
    let folder = TempDir::new().unwrap();
    let cases = [
        ("[{\"name\": \"a\"},\n]", "line 2"),
        ("{\"messages\": []}", "no tools found"),
        ("{\"mcpServers\": {}}", "no tools found"),
    ];
    each(cases, |(text, cause)| assert_holds(&complaint(&mut audit(&folder, text)), &["file.json", cause]));
}

#[test]
fn an_mcp_configuration_is_listed_without_the_server_that_fails() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/mcp_notes.py");
    let notes = json!({"command": python(), "args": ["-B", script]});
    let servers = json!({"notes": notes, "broken": {"command": "no-such-program"}});
    let folder = TempDir::new().unwrap();
    let ran = ran(audit(&folder, &json!({"mcpServers": servers}).to_string()).arg("--json"));
    assert_holds(&ran.err, &["`broken` did not start"]);
    let all: Value = serde_json::from_str(&ran.out).expect(&ran.err);
    let servers: Value = list(&all["servers"]).iter().map(|server| json!([server["name"], server["tools"]])).collect();
    assert_eq!(servers, json!([["notes", 3]]));
    assert_eq!(all["modes"][1]["reason"], "small-catalog");
}
