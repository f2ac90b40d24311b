//! The settings of logs and metrics.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::{StateArgs, values};
use crate::gateway::GatewayBuilder;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Logs and metrics")]
pub(crate) struct ObserveArgs {
    /// The folder of the usage log, or `off` [default: `usage` in the state folder]
    #[arg(long, value_name = "DIR")]
    usage_log: Option<PathBuf>,
    /// The size that the usage log is kept under; the oldest records go first
    #[arg(long, value_name = "SIZE", default_value = "256MB", value_parser = values::size)]
    pub usage_log_size: usize,
    /// Keep each request's body in the usage log, so that `eval` can replay it
    #[arg(long)]
    pub log_prompts: bool,
    /// For this share of the trimmed requests, also send the client's own afterwards and compare the calls; the
    /// provider bills the repeats
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = values::fraction)]
    verify: f64,
    /// The format of the log on standard error; TOOLSIEVE_LOG sets its level
    #[arg(long, value_enum, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,
    /// Serve Prometheus metrics at /metrics on this address; a port alone is one on loopback
    #[arg(long, value_name = "ADDR", value_parser = values::address)]
    pub metrics_listen: Option<SocketAddr>,
}

impl ObserveArgs {
    pub(super) fn apply(&self, mut builder: GatewayBuilder, state: &StateArgs) -> GatewayBuilder {
        if let Some(folder) = self.usage_folder(state) {
            builder = builder.usage_log(folder);
        }
        if let Some(address) = self.metrics_listen {
            builder = builder.metrics_listen(address);
        }
        builder.usage_log_size(self.usage_log_size).log_prompts(self.log_prompts).verify(self.verify).traces(true)
    }

    pub fn usage_folder(&self, state: &StateArgs) -> Option<PathBuf> {
        usage_folder(self.usage_log.as_deref(), state)
    }
}

/// The folder that `--usage-log` means; `None` where it is `off`.
pub(crate) fn usage_folder(setting: Option<&Path>, state: &StateArgs) -> Option<PathBuf> {
    match setting {
        Some(word) if is_off(word) => None,
        Some(folder) => Some(folder.to_owned()),
        None => Some(state.folder().join("usage")),
    }
}

/// TOML's `false` counts too.
pub(super) fn is_off(word: &Path) -> bool {
    ["off", "false", "none"].iter().any(|off| word.as_os_str().eq_ignore_ascii_case(off))
}
