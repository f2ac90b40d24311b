//! Each client's own file, with its variables, env files and filters.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::client::*;
use crate::rig::each;
use crate::rig::gateway::toolsieve;
use crate::rig::process::Process;
use crate::suites::sdks::python;

/// A project with the file, the probe, and a key in an env file and in a file of its own.
fn project(name: &str, text: &str) -> TempDir {
    let project = TempDir::new().unwrap();
    let file = project.path().join(name);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    let here = project.path().canonicalize().unwrap();
    std::fs::write(file, text.replace("PYTHON", python().to_str().unwrap()).replace("HERE", here.to_str().unwrap()))
        .unwrap();
    std::fs::copy(PROBE, project.path().join("probe.py")).unwrap();
    std::fs::write(project.path().join(".env"), "\u{feff}# Ours\r\nexport PROBE_KEY=\"sesame\"\r\n\r\n").unwrap();
    std::fs::write(project.path().join("key"), "sesame\n").unwrap();
    project
}

fn check(project: &Path, name: &str) -> String {
    let output = toolsieve().args(["check", "--connect", name]).current_dir(project).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

const FILES: [(&str, &str); 7] = [
    (
        ".claude.json",
        r#"{"mcpServers": {"off": {"command": "absent"}}, "permissions": {"deny": ["mcp__p__count"]}, "projects": {"HERE": {
            "mcpServers": {"p": {"command": "PYTHON", "args": ["probe.py"], "env": {"PROBE_KEY": "${UNSET:-sesame}"}}},
            "disabledMcpServers": ["off"]}}}"#,
    ),
    (
        ".cursor/mcp.json",
        r#"{"mcpServers": {"p": {"command": "PYTHON", "args": ["${workspaceFolder}${/}probe.py"], "envFile": ".env",
            "excludeTools": ["cou*"], "alwaysAllow": ["look"]}}}"#,
    ),
    (
        ".vscode/settings.json",
        r#"{"editor.fontSize": 13, "mcp": {"inputs": [], "servers": {"p": {"type": "stdio", "command": "PYTHON",
            "args": ["probe.py"], "cwd": "${workspaceFolder}", "envFile": "${workspaceFolder}/.env", "tools": ["variable"]}}}}"#,
    ),
    (
        ".zed/settings.json",
        r#"// Zed
        {"context_servers": {"p": {"command": {"path": "PYTHON", "args": ["probe.py"], "env": {"PROBE_KEY": "${env:GIVEN}"}}}},
         "agent": {"default_profile": "mine", "profiles": {"mine": {"context_servers": {"p": {"tools": {"count": false}}}}}},}"#,
    ),
    (
        "opencode.jsonc",
        r#"/* opencode */ {"mcp": {"p": {"type": "local", "command": ["PYTHON", "probe.py"], "environment": {"PROBE_KEY": "{file:key}"}}},
            "tools": {"p_*": false, "p_variable": true}}"#,
    ),
    (
        "opencode.json",
        r#"{"mcp": {"p": {"command": ["PYTHON", "probe.py"], "environment": {"PROBE_KEY": "{env:GIVEN}"}}, "off": {"enabled": false}},
            "permission": {"p_count": "deny"}}"#,
    ),
    (
        ".codex/config.toml",
        "model = 'gpt-5.6'\n[agents]\nmax_depth = 1\n[mcp_servers.p]\ncommand = 'PYTHON'\nargs = ['probe.py']\n\
         env_vars = ['GIVEN']\nenv.PROBE_KEY = 'sesame'\nenabled_tools = ['variable', 'count']\ntools.count.enabled = false\n",
    ),
];

#[test]
fn every_clients_file_gives_its_secret_and_keeps_its_filter() {
    each(FILES, |(name, file)| {
        let (project, mut command) = (project(name, file), toolsieve());
        command.args(["mcp", "--model", "none", "--start-wait", "200", "--state", "state", "--registry", name]);
        let mut client = Client::open(command.current_dir(&project).env("GIVEN", "sesame"), STATELESS, json!({}));
        assert_eq!(text(&client.call("variable")), "sesame");
        assert_eq!(text(&client.call("count")), "There is no tool `count`. Search with find_tools.");
    });
}

#[test]
fn a_secret_or_a_restriction_that_cannot_be_heeded_is_refused() {
    let with = |key: &str, value: Value| json!({"command": "PYTHON", "args": ["probe.py"], key: value});
    let servers = json!({
        "a": with("oauth", json!({"clientSecret": "hush"})),
        "b": with("sandboxEnabled", json!(true)),
        "c": with("env", json!({"KEY": "${input:api-key}"})),
        "d": with("envFile", json!("bad.env")),
        "e": with("env", json!({"PATH": "/nowhere"})),
        "f": {"command": "sh", "env": {"PATH": "/nowhere"}},
        "g": with("oauth", json!(false)),
    });
    let project = project("mcp.json", &json!({"mcpServers": servers}).to_string());
    std::fs::write(project.path().join("bad.env"), "A=1\nB hush\n").unwrap();
    let report = check(project.path(), "mcp.json");
    assert_says(
        &report,
        &["5 mistakes", "`oauth`", "`sandboxEnabled`", "${input:", "bad.env: line 2", "not on the PATH, /nowhere"],
    );
    assert!(!report.contains("hush"), "{report}");
}

#[test]
fn codex_keys_for_a_token_reach_the_server() {
    let notes = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/mcp_notes.py");
    let mut server =
        Process::spawn(std::process::Command::new(python()).args(["-B", notes, "http", "sesame"])).unwrap();
    let url = format!("url = 'http://127.0.0.1:{}/mcp'\nenvFile = '.env'", server.wait_for("port: ").unwrap());
    let file = format!(
        "[mcp_servers.a]\n{url}\nbearer_token_env_var = 'PROBE_KEY'\n\
         [mcp_servers.b]\n{url}\nhttp_headers.Authorization = 'Bearer sesame'\nenv_http_headers.X-Unset = 'UNSET'\n"
    );
    assert_says(
        &check(project("config.toml", &file).path(), "config.toml"),
        &["no mistakes", "a_list_notes", "b_list_notes"],
    );
}
