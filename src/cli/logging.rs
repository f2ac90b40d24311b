//! The log, on standard error.

use anyhow::{Result, anyhow};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use super::terminal;
use crate::config::{LogFormat, did_you_mean};

const LEVELS: [&str; 6] = ["off", "error", "warn", "info", "debug", "trace"];

/// `TOOLSIEVE_LOG` overrides `level`.
pub(super) fn start(level: LevelFilter, format: LogFormat) -> Result<()> {
    let level = match std::env::var("TOOLSIEVE_LOG").unwrap_or_default().trim() {
        "" => level,
        word => word.parse().map_err(|_| {
            anyhow!("TOOLSIEVE_LOG is `{word}`, and none of {}{}", LEVELS.join(", "), did_you_mean(word, LEVELS))
        })?,
    };
    // Only our own lines: those of HTTP libraries can hold a URL with its key.
    let log = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(format!("toolsieve={level}")));
    let log = log.with_writer(terminal::log).with_target(false);
    match format {
        LogFormat::Text => log.with_ansi(false).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    Ok(())
}
