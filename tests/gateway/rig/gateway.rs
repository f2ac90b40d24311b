//! The gateway as a child process.

use std::process::Command;

use reqwest::Method;

use super::process::{Process, eventually};
use crate::client::http;

pub struct Gateway {
    pub url: String,
    pub process: Process,
}

/// The binary, free of the caller's settings. Only the cache is shared, for the model's sake.
/// `TESTED_BINARY` names another build, such as the release or an installed one.
pub fn toolsieve() -> Command {
    let mut command = Command::new(std::env::var_os("TESTED_BINARY").unwrap_or(env!("CARGO_BIN_EXE_toolsieve").into()));
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let is_setting = |name: &String| name.starts_with("TOOLSIEVE_") || name.starts_with("OTEL_");
    for name in names.filter(|name| is_setting(name) && name != "TOOLSIEVE_CACHE") {
        command.env_remove(name);
    }
    command.env_remove("RUST_LOG").env("NO_PROXY", "127.0.0.1,localhost");
    command
}

/// `toolsieve serve` on a free port. It waits for embeddings, so that picks do not depend on load.
pub fn serve(flags: &[&str]) -> Command {
    let mut command = toolsieve();
    command.args(["serve", "--listen", "127.0.0.1:0"]).args(flags).env("TOOLSIEVE_EMBED_WAIT", "200");
    command
}

impl Gateway {
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn(command).expect("the binary runs");
        let rest = process.wait_for("listening on http://").expect("the gateway starts");
        let address: String = rest.chars().take_while(|c| c.is_ascii_digit() || ".:".contains(*c)).collect();
        let url = format!("http://{address}");
        let health = || http::request(Method::GET, &format!("{url}/healthz")).send().expect("the gateway is up");
        eventually("/healthz", || health().status() == 200);
        Self { url, process }
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    #[track_caller]
    pub fn assert_warned(&self) {
        assert!(self.process.log().to_lowercase().contains("warn"), "the log holds no warning");
    }
}
