//! What the gateway remembers of a conversation, for whom, and where it keeps it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use crate::catalog::{QUESTION, Tool, also_omitted, omitted, picked};
use crate::client::{Client, RESULT};
use crate::provider::{CACHING, DONE, Provider, Step, need_tool};
use crate::rig::gateway::{Gateway, serve, toolsieve};
use crate::rig::process::Process;
use crate::rig::{APPEND, NOTES, Rig, assert_trimmed, each, turn};
use crate::wire::{CHAINED, CHAT, FORMATS, SIGNING, WIRES, Wire};

/// Only a hidden exchange holds these words.
const SECRET: &str = "the weather at the secret site";

/// A turn whose hidden exchange the ledger must replay from then on.
fn record_secret(provider: &Provider, client: &mut Client) {
    provider.script([Step::Emit(vec![need_tool(&[SECRET])])]);
    assert_eq!(client.ask(QUESTION).text, DONE);
}

fn replays_secret(provider: &Provider, client: &Client) -> bool {
    let before = provider.count();
    assert_eq!(client.clone().ask("Go on.").text, DONE);
    provider.exchanges()[before..].iter().any(|sent| sent.body.to_string().contains(SECRET))
}

/// Wires on which the client sends the whole history and may edit it.
fn editable() -> impl Iterator<Item = Wire> {
    WIRES.into_iter().filter(|wire| !wire.chained && wire.model != SIGNING.model)
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn stored(folder: &Path, words: &str) -> bool {
    files(folder).iter().any(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(words))
}

#[test]
fn an_answer_that_was_delivered_survives_a_crash() {
    let mut rig = Rig::start(CACHING, APPEND);
    each(WIRES, |wire| {
        rig.provider.reset();
        let mut client = rig.client(wire);
        rig.provider.script([Step::Reach(vec![omitted()])]);
        client.ask(QUESTION);
        rig.restart(&mut client);
        assert_eq!(client.send().text, DONE);
        rig.provider.assert_append_only();
    });
}

#[test]
fn a_credential_never_receives_anothers_entries() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(WIRES.into_iter().filter(|wire| !wire.chained), |wire| {
        let mut owner = rig.client(wire);
        record_secret(&rig.provider, &mut owner);
        let mut other = rig.client(wire);
        other.history.clone_from(&owner.history);
        assert!(!replays_secret(&rig.provider, &other));
        assert!(replays_secret(&rig.provider, &owner));
    });
}

#[test]
fn a_tenant_header_replaces_the_credential() {
    let rig = Rig::start(CACHING, &[APPEND, &["--tenant-header", "x-team"]].concat());
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        client.headers = vec![("x-team", "red")];
        record_secret(&rig.provider, &mut client);
        let mut rotated = client.clone();
        rotated.key.push_str("-rotated");
        assert!(replays_secret(&rig.provider, &rotated));
        client.headers = vec![("x-team", "blue")];
        assert!(!replays_secret(&rig.provider, &client));
    });
}

#[test]
fn two_branches_of_one_conversation_keep_their_own_entries() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(WIRES, |wire| {
        let mut left = rig.client(wire);
        rig.turn(&mut left, QUESTION, &[picked()]);
        let mut right = left.clone();
        rig.turn(&mut left, "Go on.", &[omitted()]);
        let left_end = rig.provider.last().prompt;
        rig.turn(&mut right, "Go on.", &[also_omitted()]);
        let right_end = rig.provider.last().prompt;
        for (client, end) in [(&mut left, left_end), (&mut right, right_end)] {
            rig.turn(client, "Thanks.", &[]);
            assert_eq!(rig.provider.last().prompt.departure_from(&end), None);
        }
        assert_eq!(rig.provider.refusals(), [""; 0]);
    });
}

#[test]
fn entries_outlive_pruned_results_and_a_clock_in_the_prompt() {
    let rig = Rig::start(CACHING, NOTES);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        let pruned = Value::from(client.history.clone()).to_string().replace(RESULT, "[pruned]");
        client.history = serde_json::from_str(&pruned).unwrap();
        client.system.push_str(" It is 10:42.");
        let before = rig.provider.count();
        rig.turn(&mut client, "Again.", &[omitted()]);
        assert_eq!(rig.provider.count() - before, 2, "the model had to ask again");
        let prompt = rig.provider.last().prompt;
        assert!(prompt.mentions("[pruned]") && prompt.mentions("10:42"));
    });
}

#[test]
fn a_changed_catalog_takes_effect_at_once() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(editable().chain([CHAINED]), |wire| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        let added = Tool::new("water_roses", "Water the roses in the garden.", &["#litres"], 1);
        client.tools.retain(|tool| ![picked().name, omitted().name].contains(&tool.name));
        client.tools.push(added.clone());
        rig.turn(&mut client, "Go on.", &[added.call(0)]);
        assert!(!rig.provider.last().prompt.declared.contains_key(&picked().name));
        rig.provider.script([Step::Reach(vec![picked()])]);
        assert_eq!(client.ask("List them again.").calls, [], "a removed tool was called");
        assert_eq!(rig.provider.refusals(), [""; 0]);
    });
}

#[test]
fn a_history_cut_at_the_front_goes_on_and_is_extended_again() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(editable(), |wire| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        let first_turn = client.history.len();
        // This turn uses a tool whose arrival is about to be cut off.
        rig.turn(&mut client, "Go on.", &[omitted(), also_omitted()]);
        client.history.drain(..first_turn);
        rig.provider.reset();
        rig.turn(&mut client, "Once more.", &[omitted()]);
        rig.turn(&mut client, "And the invoices.", &[picked()]);
        assert_trimmed(&rig.provider.first().prompt);
        rig.provider.assert_append_only();
    });
}

#[test]
fn a_conversation_older_than_the_gateway_is_extended_from_then_on() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(editable(), |wire| {
        let mut client = Client::new(&rig.provider.url, wire);
        turn(&rig.provider, &mut client, QUESTION, &[omitted()]);
        client.base.clone_from(&rig.gateway.url);
        rig.provider.reset();
        rig.turn(&mut client, "Go on.", &[also_omitted()]);
        rig.turn(&mut client, "Once more.", &[omitted()]);
        rig.provider.assert_append_only();
    });
}

#[test]
fn lost_entries_never_cost_a_request() {
    let mut rig = Rig::start(CACHING, NOTES);
    each(WIRES.into_iter().filter(|wire| !wire.chained), |wire| {
        let mut client = rig.client(wire);
        rig.provider.script([Step::Reach(vec![omitted()])]);
        client.ask(QUESTION);
        rig.restart_without_state(&mut client);
        assert_eq!(client.send().text, DONE);
        rig.turn(&mut client, "Go on.", &[omitted(), also_omitted()]);
    });
}

#[test]
fn a_corrupt_file_costs_a_warning() {
    let mut rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(CHAT);
    rig.turn(&mut client, QUESTION, &[omitted()]);
    rig.restart_after(&mut client, |rig| {
        for file in files(&rig.state) {
            fs::write(file, "not a database ".repeat(1000)).unwrap();
        }
    });
    rig.turn(&mut client, "Go on.", &[also_omitted()]);
    rig.gateway.assert_warned();
}

#[test]
fn a_folder_that_cannot_be_made_costs_a_warning() {
    let mut rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(CHAT);
    rig.restart_after(&mut client, |rig| {
        fs::remove_dir_all(&rig.state).unwrap();
        fs::write(&rig.state, "a file in the way").unwrap();
    });
    rig.turn(&mut client, QUESTION, &[omitted()]);
    rig.gateway.assert_warned();
}

#[cfg(unix)]
#[test]
fn the_store_is_private_and_holds_no_credential() {
    use std::os::unix::fs::PermissionsExt;

    let rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(CHAT);
    record_secret(&rig.provider, &mut client);
    assert!(rig.state.join("state.sqlite3").exists());
    for path in files(&rig.state).iter().chain([&rig.state]) {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    assert!(!stored(&rig.state, &client.key));
}

#[test]
fn purge_erases_hidden_output_from_the_disk() {
    let mut rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(CHAT);
    record_secret(&rig.provider, &mut client);
    assert!(replays_secret(&rig.provider, &client));
    rig.restart_after(&mut client, |rig| {
        let mut purge = Process::spawn(toolsieve().args(["ledger", "purge", "--state"]).arg(&rig.state)).unwrap();
        assert!(purge.succeeds());
        assert!(!stored(&rig.state, SECRET));
    });
    assert!(!replays_secret(&rig.provider, &client));
}

/// Only on Linux do variables move the default folder without moving the model's cache too.
#[cfg(target_os = "linux")]
#[test]
fn two_gateways_share_the_default_folder() {
    let (provider, home) = (Provider::start(CACHING), TempDir::new().unwrap());
    let start = || {
        let mut command = serve(APPEND);
        command
            .args(["--upstream", &provider.url])
            .env("XDG_STATE_HOME", home.path())
            .env("XDG_DATA_HOME", home.path());
        Gateway::start(&mut command)
    };
    let gateways =
        std::thread::scope(|scope| [scope.spawn(start), scope.spawn(start)].map(|thread| thread.join().unwrap()));
    each(FORMATS, |wire| {
        provider.reset();
        super::replicas::alternate(&provider, &gateways, wire);
    });
    assert!(files(home.path()).iter().any(|file| file.ends_with("state.sqlite3")));
}
