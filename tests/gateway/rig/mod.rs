//! A provider with a gateway before it, and the moves that most tests make.

pub mod collector;
pub mod gateway;
pub mod process;
pub mod redis;
pub mod relay;
pub mod streams;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::catalog::Call;
use crate::client::Client;
use crate::provider::{Behaviour, DONE, Prompt, Provider, Step};
use crate::wire::Wire;
use gateway::{Gateway, serve};

/// Forbids paying for a new opening, so that a caching provider must see only appends.
pub const APPEND: &[&str] = &["--native-premium", "0"];
/// Also sends every later tool through a note and `use_tool`.
pub const NOTES: &[&str] = &["--native-premium", "0", "--late-tools", "note"];
pub const PER_TURN: &[&str] = &["--mode", "per-turn"];

pub struct Rig {
    pub gateway: Gateway,
    pub provider: Provider,
    /// The embedded store's folder, which the gateway creates.
    pub state: PathBuf,
    command: Command,
    _scratch: TempDir,
}

impl Rig {
    pub fn start(behaviour: Behaviour, flags: &[&str]) -> Self {
        Self::with_variables(behaviour, flags, &[])
    }

    pub fn with_variables(behaviour: Behaviour, flags: &[&str], variables: &[(&str, &str)]) -> Self {
        let (provider, scratch) = (Provider::start(behaviour), TempDir::new().unwrap());
        let state = scratch.path().join("state");
        let mut command = serve(flags);
        command.args(["--upstream", &provider.url]).env("TOOLSIEVE_STATE", &state).envs(variables.iter().copied());
        Self { gateway: Gateway::start(&mut command), provider, state, command, _scratch: scratch }
    }

    pub fn client(&self, wire: Wire) -> Client {
        Client::new(&self.gateway.url, wire)
    }

    /// Stops the gateway as its operator would, so that all which follows the answers is done.
    pub fn stop(&mut self) {
        self.gateway.process.terminate();
        assert!(self.gateway.process.succeeds());
    }

    /// Kills the gateway, runs `meanwhile`, and points the client at a new gateway.
    pub fn restart_after(&mut self, client: &mut Client, meanwhile: impl FnOnce(&Self)) {
        self.gateway.process.kill();
        meanwhile(self);
        self.gateway = Gateway::start(&mut self.command);
        client.base.clone_from(&self.gateway.url);
    }

    pub fn restart(&mut self, client: &mut Client) {
        self.restart_after(client, |_| ());
    }

    pub fn restart_without_state(&mut self, client: &mut Client) {
        self.restart_after(client, |rig| std::fs::remove_dir_all(&rig.state).unwrap());
    }

    #[track_caller]
    pub fn turn(&self, client: &mut Client, words: &str, calls: &[Call]) {
        turn(&self.provider, client, words, calls);
    }

    /// Runs the test for every case with a clean record, and reports all that fail.
    pub fn each<T: Debug>(&self, cases: impl IntoIterator<Item = T>, test: impl Fn(T)) {
        each(cases, |case| {
            self.provider.reset();
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| test(case))) {
                eprint!("{}", self.provider.transcript());
                std::panic::resume_unwind(panic);
            }
        });
    }
}

/// Runs the test for every case, and reports all that fail.
pub fn each<T: Debug>(cases: impl IntoIterator<Item = T>, mut test: impl FnMut(T)) {
    let mut failures = 0;
    for case in cases {
        let name = format!("{case:?}");
        if catch_unwind(AssertUnwindSafe(|| test(case))).is_err() {
            eprintln!("^ in case {name}");
            failures += 1;
        }
    }
    assert_eq!(failures, 0, "cases failed");
}

/// One user turn: the model makes the calls, gets their results and ends with [`DONE`].
#[track_caller]
pub fn turn(provider: &Provider, client: &mut Client, words: &str, calls: &[Call]) {
    client.say(words);
    if !calls.is_empty() {
        provider.script([Step::Reach(calls.to_vec())]);
        assert_eq!(client.send().calls, calls);
    }
    assert_eq!(client.send().text, DONE);
}

#[track_caller]
pub fn assert_trimmed(prompt: &Prompt) {
    let count = prompt.offered().len();
    assert!(count <= 40, "{count} tools were offered");
    assert!(prompt.offers("need_tool"), "the model cannot ask for the rest");
}
