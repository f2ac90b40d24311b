//! Real MCP servers as handlers, over standard I/O and over streamable HTTP.

use std::process::Command;

use serde_json::{Value, json};
use toolsieve::agents::Options;
use toolsieve::registry::{McpServer, Registry};

use crate::catalog::{Call, Tool};
use crate::provider::{PLAIN, Part, Step};
use crate::rig::Rig;
use crate::rig::gateway::toolsieve;
use crate::rig::process::Process;
use crate::suites::agents::bench::{Bench, Folder, RUNTIME, ran, to};
use crate::suites::sdks::python;
use crate::wire::CHAT;

const NOTES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/mcp_notes.py");

fn notes() -> Value {
    json!({"command": python(), "args": ["-B", NOTES], "env": {"GREETING": "${TEST_GREETING:-hello}"}})
}

fn call(name: &str, arguments: Value) -> Part {
    Part::Call(Call::new(name, arguments))
}

#[test]
fn each_server_is_an_agent_and_shared_names_get_its_name() {
    let mut process = Process::spawn(Command::new(python()).args(["-B", NOTES, "http", "sesame"])).unwrap();
    let url = format!("http://127.0.0.1:{}/mcp?key=hush", process.wait_for("port: ").unwrap());
    let remote = json!({"type": "http", "url": url, "headers": {"Authorization": "Bearer sesame"}});
    let servers = json!({"home": notes(), "work": remote, "off": {"command": "./absent", "disabled": true}});
    let folder = Folder::new();
    folder.write("mcp.json", json!({"mcpServers": servers}).to_string());
    let file =
        "model = \"none\"\nimport = \"mcp.json\"\n[tools.getenv]\nhandler = \"home/read_variable\"\nread_only = true";
    let mut bench = Bench::new(Registry::load(folder.write("r.toml", file)).unwrap(), CHAT, |builder| builder);

    let catalog = bench.supervisor.registry().catalog();
    let mut listed: Vec<_> =
        catalog.tools().map(|tool| (tool.name(), tool.agent().unwrap(), tool.is_read_only())).collect();
    listed.sort_unstable();
    let expected = [
        ("getenv", "home", true),
        ("home_list_notes", "home", true),
        ("home_notes_add", "home", false),
        ("read_variable", "work", false),
        ("work_list_notes", "work", true),
        ("work_notes_add", "work", false),
    ];
    assert_eq!(listed, expected);

    let add = |text: &str| call("work_notes_add", json!({"text": text}));
    bench.provider.script([Step::Emit(vec![add("买牛奶"), add(""), call("work_list_notes", json!({}))])]);
    let steps = bench.ask_with("Take a note.", to("work")).parts.remove(0).steps;
    assert_eq!(steps.iter().map(|step| step.failed).collect::<Vec<_>>(), [false, true, false]);
    assert_eq!(steps[2].result, "买牛奶");

    let reads = vec![call("getenv", json!({"name": "GREETING"})), call("home_notes_add", json!({"text": "No."}))];
    bench.provider.script([Step::Emit(reads)]);
    let reply = bench.ask_with("Look around.", Options::new().with_agent("home").with_planning(true));
    assert_eq!((ran(&reply), &*reply.parts[0].steps[0].result), (vec!["getenv"], "hello"));
    RUNTIME.block_on(bench.supervisor.registry().close());

    let connect = |server| RUNTIME.block_on(Registry::builder().server("work", server).build().unwrap().connect());
    let without_key = connect(McpServer::url(&url)).unwrap_err().to_string();
    process.kill();
    let unreachable = connect(McpServer::url(&url)).unwrap_err().to_string();
    for error in [without_key, unreachable] {
        assert!(error.starts_with("the server `work` did not start") && !error.contains("hush"), "{error}");
    }
}

#[test]
fn check_connect_says_why_each_server_is_of_no_use() {
    let servers = json!({
        "dies": {"command": python(), "args": ["-c", "import sys; sys.exit('no licence')"]},
        "keyless": {"command": python(), "env": {"KEY": "${TEST_UNSET_KEY}"}},
        "nosy": {"command": python(), "args": ["-c", "import os, sys; sys.exit(os.environ.get('TOOLSIEVE_API_KEY', 'no key'))"]},
        "notes": notes(),
    });
    let registry = json!({"version": 1, "mcpServers": servers, "tools": {"all": {"handler": "notes/list_note"}}});
    let folder = Folder::new();
    let file = folder.write("r.json", format!("{registry:#}"));
    let output = toolsieve().args(["check", "--connect", &file]).env("TOOLSIEVE_API_KEY", "sk-ours").output().unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    for said in
        ["4 mistakes", "\"no licence\"", "TEST_UNSET_KEY is not set", "\"no key\"", "did you mean `list_notes`?"]
    {
        assert!(!output.status.success() && report.contains(said), "{said} is not in {report}");
    }
}

#[test]
fn the_proxy_knows_a_servers_tools_under_the_names_that_clients_give_them() {
    let folder = Folder::new();
    let file = folder.write("mcp.json", json!({"mcpServers": {"notes": notes()}}).to_string());
    let rig = Rig::start(PLAIN, &["--registry", &file, "--model", "none"]);
    let mut client = rig.client(CHAT);
    client.tools = ["mcp__notes__list_notes", "read_variable"].map(|name| Tool::new(name, "A tool.", &[], 0)).into();
    client.headers = vec![("x-toolsieve-agent", "auto"), ("x-toolsieve-plan", "on")];
    assert_eq!(client.ask("Use mcp__notes__list_notes and read_variable.").reply.header("x-toolsieve-agent"), "notes");
    assert_eq!(Vec::from_iter(rig.provider.last().prompt.offered()), ["mcp__notes__list_notes"]);
}

#[test]
fn an_entry_holds_under_a_prefix_and_no_alias_takes_another_tools_place() {
    let mut work = notes();
    work["disabledTools"] = json!(["read_variable"]);
    let tools = json!({"list_notes": {"read_only": false}, "home_read_variable": {"description": "Ours."}});
    let registry = json!({"mcpServers": {"home": notes(), "work": work}, "tools": tools}).to_string();
    let folder = Folder::new();
    // As an editor may save it.
    let file = folder.write("r.json", format!("// Our servers\n{},\n}}", registry.strip_suffix('}').unwrap()));
    let registry = RUNTIME.block_on(Registry::load(&file).unwrap().connect()).unwrap();
    RUNTIME.block_on(registry.close());
    let catalog = registry.catalog();
    assert!(!catalog.get("work_list_notes").unwrap().is_read_only());
    assert_eq!(
        ["home_read_variable", "read_variable"].map(|name| catalog.get(name).unwrap().agent()),
        [None, Some("home")]
    );

    let rig = Rig::start(PLAIN, &["--registry", &file, "--model", "none"]);
    let mut client = rig.client(CHAT);
    client.tools = vec![Tool::new("mcp__home__list_notes", "A tool.", &[], 0)];
    client.headers = vec![("x-toolsieve-plan", "on")];
    client.ask("Use mcp__home__list_notes.");
    assert!(!rig.provider.last().prompt.offers("mcp__home__list_notes"));
}
