//! What the Python package shares with the commands: their settings and their log.

use std::sync::OnceLock;

use tracing::level_filters::LevelFilter;

use super::logging;
use crate::config::{self, LogFormat};
use crate::error::{Error, ErrorKind, Result};
use crate::gateway::GatewayBuilder;
use crate::wire;

/// The gateway that a JSON object of settings describes, each under its flag's name with `_` for `-`.
///
/// # Errors
/// If a setting is unknown or invalid, or the registry cannot be read.
pub async fn builder(keywords: &str) -> Result<GatewayBuilder> {
    static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
    let keywords = serde_json::from_str(keywords)
        .map_err(|error| Error::caused(ErrorKind::Setting, "cannot read the settings", error))?;
    let args = config::from_keywords(keywords)?;
    start_log_as(args.observe.log_format)?;
    let builder = args.builder().await?;
    // SQLite in a forked child takes its parent's file locks for its own, which can corrupt the store.
    let is_forked = *FIRST_PROCESS.get_or_init(std::process::id) != std::process::id();
    Ok(if is_forked { builder.without_state_folder() } else { builder })
}

/// Sends warnings and a download's progress to standard error from now on.
///
/// # Errors
/// If `TOOLSIEVE_LOG` is no level.
pub fn start_log() -> Result<()> {
    start_log_as(LogFormat::Text)
}

fn start_log_as(format: LogFormat) -> Result<()> {
    static STARTED: OnceLock<Result<()>> = OnceLock::new();
    let start = || {
        logging::start(LevelFilter::WARN, format).map_err(|error| Error::new(ErrorKind::Setting, error))?;
        config::warn_of_unknown_variables();
        Ok(())
    };
    STARTED.get_or_init(start).clone()
}

/// Whether a gateway reads a POST to `path`. It only forwards any other request.
pub fn is_model_call(path: &str) -> bool {
    wire::detect(path).is_some()
}
