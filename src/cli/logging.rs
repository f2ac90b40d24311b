//! The log, on standard error.

use anyhow::{Result, anyhow};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use super::terminal;
use crate::config::{LogFormat, did_you_mean};

const LEVELS: [&str; 6] = ["off", "error", "warn", "info", "debug", "trace"];

/// `TOOLSIEVE_LOG` overrides `level`.
pub(super) fn start(level: LevelFilter, format: LogFormat) -> Result<()> {
    // Only our own lines, and failures to export traces: those of HTTP libraries can hold a URL with its key.
    let filter = match std::env::var("TOOLSIEVE_LOG").unwrap_or_default().trim() {
        // A download in silence looks like a hang.
        "" => format!("toolsieve={level},toolsieve::embed::progress=info,opentelemetry_sdk=warn"),
        word => {
            let level: LevelFilter = word.parse().map_err(|_| {
                anyhow!("TOOLSIEVE_LOG is `{word}`, and none of {}{}", LEVELS.join(", "), did_you_mean(word, LEVELS))
            })?;
            format!("toolsieve={level},opentelemetry_sdk={}", level.min(LevelFilter::WARN))
        }
    };
    let log = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(filter));
    let log = log.with_writer(terminal::log).with_target(false);
    match format {
        LogFormat::Text => log.with_ansi(false).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    Ok(())
}
