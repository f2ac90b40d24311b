//! The usage log as a gateway writes it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{assert_holds, log_files, log_text, logged, output, records};
use crate::catalog::{QUESTION, omitted, picked};
use crate::client::Client;
use crate::json::list;
use crate::provider::{CACHING, DONE, PLAIN, Provider, Step};
use crate::rig::Rig;
use crate::rig::gateway::{Gateway, serve, toolsieve};
use crate::rig::process::eventually;
use crate::wire::{CHAT, EVERY_FORMAT, FORMATS, GEMINI, MESSAGES, RESPONSES};

const LEXICAL: &[&str] = &["--model", "none"];

#[test]
fn a_record_tells_what_happened_and_holds_no_prompt_and_no_key() {
    let rig = Rig::start(CACHING, &[]);
    for (number, wire) in FORMATS.into_iter().enumerate() {
        rig.provider.reset();
        let mut client = rig.client(wire.streamed());
        if wire.model == GEMINI.model {
            client.path += &format!("&key={}", client.key);
        }
        rig.turn(&mut client, QUESTION, &[picked(), omitted()]);
        let record = &records(&rig, 2 * number + 2)[2 * number];
        assert_eq!([&record["version"], &record["status"], &record["reroutes"]], [1, 200, 1]);
        assert_eq!([&record["mode"], &record["model"]], ["auto", wire.model]);
        assert_eq!(record["called"], json!([picked().name, omitted().name]));
        assert_eq!(record["missed"], json!([omitted().name]));
        assert_eq!(record["tools"]["before"], 124);
        assert!(record["tokens"]["after"].as_u64().unwrap() * 3 < record["tokens"]["before"].as_u64().unwrap());
        let pick = list(&record["picks"]).iter().find(|pick| pick["tool"] == picked().name).expect("the pick");
        assert!(["words", "meaning"].contains(&pick["reason"].as_str().unwrap()), "{pick}");
        let reported = |sent: &crate::provider::Exchange| json!([sent.usage.input, sent.usage.cached]);
        assert_eq!(
            list(&record["usage"]).iter().map(|usage| json!([usage["input"], usage["cached"]])).collect::<Vec<_>>(),
            rig.provider.exchanges()[..2].iter().map(reported).collect::<Vec<_>>()
        );
    }
    let written = log_text(&rig.state.join("usage")) + &rig.gateway.process.log();
    for private in ["sk-test", "unpaid", "small firm", DONE] {
        assert!(!written.contains(private), "{private} was logged");
    }
    #[cfg(unix)]
    for path in log_files(&rig.state.join("usage")).into_iter().chain([rig.state.join("usage")]) {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0, "{path:?}");
    }
}

#[test]
fn every_mode_leaves_a_record_that_says_why_nothing_was_dropped() {
    let rig = Rig::start(PLAIN, LEXICAL);
    let cases =
        [("off", json!("off")), ("lossless", json!("lossless")), ("per-turn", Value::Null), ("shadow", Value::Null)];
    for (number, (mode, reason)) in cases.into_iter().enumerate() {
        let mut client = rig.client(CHAT);
        client.headers.push(("x-toolsieve-mode", mode));
        client.ask(QUESTION);
        let record = &records(&rig, number + 1)[number];
        assert_eq!((&record["mode"], &record["reason"]), (&json!(mode), &reason));
        assert_eq!(record["usage"][0]["input"], rig.provider.last().usage.input);
    }
}

#[test]
fn prompts_are_kept_on_request_but_not_the_credentials_within_them() {
    let rig = Rig::start(PLAIN, &["--model", "none", "--log-prompts", "--mode", "shadow"]);
    let mut client = rig.client(MESSAGES);
    let clean = client.say(QUESTION).body();
    let mut body = clean.clone();
    body["mcp_servers"] = json!([{"type": "url", "name": "crm", "authorization_token": "hunter2"}]);
    client.submit(&body);
    let request = &records(&rig, 1)[0]["request"];
    assert_eq!(request[0], "/v1/messages");
    assert_eq!(request[1]["messages"], clean["messages"]);
    assert_eq!(request[1]["mcp_servers"], json!([{"type": "url", "name": "crm"}]));

    let server =
        json!({"streamableHttpTransport": {"url": "https://example.com/hunter2", "headers": {"k": "hunter2"}}});
    body["tools"] = json!([{"mcpServers": [server]}, {"type": "mcp", "server_url": "https://example.com/?k=hunter2"}]);
    body["data_sources"] = json!([{"parameters": {"authentication": {"key": "hunter2"}}}]);
    client.headers.push(("x-toolsieve-mode", "auto"));
    client.post(body.to_string());
    records(&rig, 2);
    let logged = log_text(&rig.state.join("usage"));
    assert!(logged.contains("example.com") && !logged.contains("hunter2"), "{logged}");
}

#[test]
fn each_file_holds_a_list_of_tools_once_and_eval_finds_it_there() {
    let mut rig = Rig::start(PLAIN, &["--model", "none", "--log-prompts", "--mode", "shadow"]);
    for wire in EVERY_FORMAT {
        rig.turn(&mut rig.client(wire), &format!("{QUESTION} {:?} {:?}", wire.format, wire.host), &[picked()]);
    }
    // Codex declares its tools in an item.
    let mut body = rig.client(RESPONSES).say(QUESTION).body();
    let tools = body.as_object_mut().unwrap().remove("tools");
    body["input"] = json!([{"type": "additional_tools", "role": "developer", "tools": tools}, body["input"][0]]);
    rig.provider.script([Step::Reach(vec![picked()])]);
    rig.client(RESPONSES).submit(&body);
    rig.stop();
    let folder = rig.state.join("usage");
    // Chat and Ollama share a list, and so do the three hosts of Messages.
    assert_eq!(log_text(&folder).matches("Dim or brighten the lamps").count(), 5);
    let read = |arguments: &[&str]| output(toolsieve().args(arguments).arg("--json").arg(&folder)).parse::<Value>();
    assert_eq!(read(&["report"]).unwrap()["skipped_lines"], 0);
    let evaluated = read(&["eval", "--model", "none", "--no-baselines", "--conversations", "0"]).unwrap();
    assert_eq!((&evaluated["suites"][0]["labelled"], &evaluated["found"]["percent"]), (&json!(9), &json!(100.0)));
}

#[test]
fn gateways_that_share_a_folder_keep_it_bounded_and_lose_nothing_recent() {
    const BOUND: u64 = 64 << 10;
    let (provider, scratch) = (Provider::start(PLAIN), TempDir::new().unwrap());
    let folder = scratch.path().join("usage");
    let start = || {
        let mut command = serve(&["--model", "none", "--usage-log-size", "64KB", "--upstream", &provider.url]);
        Gateway::start(command.env("TOOLSIEVE_STATE", scratch.path()))
    };
    let ask = |gateway: &Gateway| {
        let mut client = Client::new(&gateway.url, CHAT);
        client.tools.truncate(3);
        client.ask(QUESTION).reply.header("x-toolsieve-request-id").to_owned()
    };
    let (idle, mut busy) = (start(), [start(), start()]);
    let first = ask(&idle);
    eventually("the first record", || logged(&folder).len() == 1);
    std::fs::write(folder.join("usage-notes.jsonl"), "mine").unwrap();
    let ids: Vec<String> = (0..300).map(|number| ask(&busy[number % 2])).collect();
    for gateway in &mut busy {
        gateway.process.terminate();
        assert!(gateway.process.succeeds());
    }

    let kept: BTreeSet<String> =
        logged(&folder).iter().map(|record| record["id"].as_str().unwrap().to_owned()).collect();
    assert!(ids[270..].iter().all(|id| kept.contains(id)), "the latest records are there");
    assert!(!kept.contains(&ids[0]), "the oldest are gone");
    assert!(cfg!(windows) || kept.contains(&first), "a file in use stays, however old");
    assert!(folder.join("usage-notes.jsonl").exists());
    let bytes: u64 = log_files(&folder).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!((BOUND / 2..BOUND * 5 / 4).contains(&bytes), "{bytes}");
    for file in log_files(&folder).iter().filter(|file| !file.ends_with("usage-notes.jsonl")) {
        assert_holds(std::fs::read_to_string(file).unwrap().lines().next().unwrap(), &["\"offered\""]);
    }
}

#[test]
fn a_log_that_cannot_be_written_costs_a_warning_and_no_request() {
    let scratch = TempDir::new().unwrap();
    let folder = scratch.path().join("log");
    std::fs::write(&folder, "a file in the way").unwrap();
    let mut rig = Rig::start(PLAIN, &["--model", "none", "--usage-log", folder.to_str().unwrap()]);
    assert_eq!(rig.client(CHAT).ask(QUESTION).text, DONE);
    assert!(rig.gateway.process.wait_for("cannot write the usage log").is_some());
    std::fs::remove_file(&folder).unwrap();
    // The second time round, the folder has been removed under the open file.
    for _ in 0..2 {
        rig.client(CHAT).ask(QUESTION);
        eventually("the log to recover", || logged(&folder).len() == 1);
        std::fs::remove_dir_all(&folder).unwrap();
    }
}

#[test]
fn the_log_can_be_turned_off() {
    let mut rig = Rig::start(PLAIN, &["--model", "none", "--usage-log", "OFF"]);
    rig.client(CHAT).ask(QUESTION);
    rig.gateway.process.terminate();
    assert!(rig.gateway.process.succeeds());
    assert!(!rig.state.join("usage").exists() && !std::path::Path::new("OFF").exists());
}
