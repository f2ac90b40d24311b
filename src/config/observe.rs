//! The settings of logs and metrics.

use clap::Args;

#[derive(Clone, Args)]
#[command(next_help_heading = "Logs and metrics")]
pub(crate) struct ObserveArgs {
    /// Keep each request's body in the usage log, so that `eval` can replay it
    #[arg(long)]
    pub log_prompts: bool,
}
