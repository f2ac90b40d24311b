//! The log, on standard error.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

use crate::config::ObserveArgs;

/// `gateway` is given where the command is one that serves.
pub(super) fn start(gateway: Option<&ObserveArgs>) {
    let level =
        std::env::var("TOOLSIEVE_LOG").unwrap_or_else(|_| if gateway.is_some() { "info" } else { "warn" }.to_owned());
    // Only our own lines: those of HTTP libraries can hold a URL with its key.
    let log = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(format!("toolsieve={level}")));
    log.with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()).with_target(false).init();
}
