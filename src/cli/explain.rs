//! The command `explain`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::report::LogArgs;
use super::terminal;
use crate::report::Story;

/// Tell one request's story: its picks, hidden calls, tokens and verification
#[derive(Args)]
#[command(after_help = "\
Examples:
  toolsieve explain last
  toolsieve explain 5f3a9c01-17 --json")]
pub(super) struct Explain {
    /// The value of the answer's x-toolsieve-request-id, or `last`
    request_id: String,
    /// A folder or a file of the usage log [default: where the gateway writes it]
    log: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: LogArgs,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let log = self.place.find(self.log)?;
        let id = Some(self.request_id.trim()).filter(|id| !id.eq_ignore_ascii_case("last"));
        let story = Story::find(&log, id)?.with_context(|| match id {
            Some(id) => {
                format!("{} holds no request {id}; a request is logged once its answer has ended", log.display())
            }
            None => format!("{} holds no request for a model", log.display()),
        })?;
        let text = if self.json { serde_json::to_string_pretty(&story)? } else { story.to_string() };
        Ok(writeln!(terminal::stdout(), "{}", text.trim_end())?)
    }
}
