//! What earlier releases stored still opens. `tests/stored` has a folder for each.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::operations::{logged, output};
use crate::catalog::{QUESTION, also_omitted, omitted};
use crate::client::Client;
use crate::json::{list, text};
use crate::provider::{CACHING, DONE, Provider};
use crate::rig::gateway::{Gateway, serve, toolsieve};
use crate::rig::{APPEND, each, turn};
use crate::wire::{CHAT, GEMINI, RESPONSES, SIGNING, Wire};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");
const WIRES: [Wire; 5] = [CHAT, RESPONSES, SIGNING, GEMINI, GEMINI.model("gemini-2.5-flash")];

fn gateway(provider: &Provider, state: &Path) -> Gateway {
    Gateway::start(serve(APPEND).args(["--learn", "--upstream", &provider.url, "--state"]).arg(state))
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => drop(fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

#[test]
fn conversations_lessons_and_the_usage_log_of_each_release_go_on() {
    let releases: Vec<PathBuf> = fs::read_dir(STORED).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    each(releases, |release| {
        let (provider, state) = (Provider::start(CACHING), TempDir::new().unwrap());
        copy(&release.join("state"), state.path());
        let command = |arguments: &[&str]| output(toolsieve().args(arguments).arg("--state").arg(state.path()));
        assert!(command(&["learned", "show"]).contains(&omitted().name));
        let report: Value = serde_json::from_str(&command(&["report", "--json"])).unwrap();
        assert_eq!(report["modes"]["auto"]["requests"], logged(&state.path().join("usage")).len());

        let gateway = gateway(&provider, state.path());
        let conversations = zstd::decode_all(&fs::read(release.join("conversations.json.zst")).unwrap()[..]).unwrap();
        let conversations: Value = serde_json::from_slice(&conversations).unwrap();
        for (wire, conversation) in WIRES.into_iter().zip(list(&conversations)) {
            provider.reset();
            Client::new(&provider.url, wire).post(conversation["last_sent"].to_string());
            let mut client = Client::new(&gateway.url, wire);
            client.key = text(&conversation["key"]).to_owned();
            client.history = list(&conversation["history"]).to_vec();
            assert_eq!(client.ask("Thanks.").text, DONE);
            provider.assert_append_only();
        }
    });
}

/// `TESTED_BINARY=<a release's binary> RELEASE=<its commit> cargo test store_a_release -- --ignored`
#[test]
#[ignore = "writes a new folder into tests/stored"]
fn store_a_release() {
    let folder = Path::new(STORED).join(std::env::var("RELEASE").unwrap());
    let provider = Provider::start(CACHING);
    let mut gateway = gateway(&provider, &folder.join("state"));
    let conversations = WIRES.map(|wire| {
        let mut client = Client::new(&gateway.url, wire);
        turn(&provider, &mut client, QUESTION, &[omitted()]);
        turn(&provider, &mut client, "Go on.", &[also_omitted()]);
        json!({"key": client.key, "history": client.history, "last_sent": provider.last().body})
    });
    gateway.process.terminate();
    assert!(gateway.process.succeeds());
    let packed = zstd::encode_all(json!(conversations).to_string().as_bytes(), 19).unwrap();
    fs::write(folder.join("conversations.json.zst"), packed).unwrap();
}
