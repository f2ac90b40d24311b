//! The command `report`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::terminal;
use crate::config::{PriceArgs, StateArgs, usage_folder};
use crate::usage::Log;

/// Sum up the usage log: what was saved, lost and missed
#[derive(Args)]
#[command(after_help = "\
Examples:
  toolsieve report
  toolsieve report --html > report.html
  toolsieve report --since 7d --price 'gpt-5* input=1.25 output=8' --json")]
pub(super) struct Report {
    /// A folder or a file of the usage log [default: where the gateway writes it]
    log: Option<PathBuf>,
    /// Print JSON
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Print one self-contained page
    #[arg(long)]
    html: bool,
    /// Only requests since then: 12h, 7d, 2026-03-01, or a time in UTC
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<Timestamp>,
    #[command(flatten)]
    prices: PriceArgs,
    #[command(flatten)]
    place: LogArgs,
}

/// The settings that say where a gateway writes its log.
#[derive(Args)]
pub(super) struct LogArgs {
    #[arg(long, hide = true)]
    usage_log: Option<PathBuf>,
    #[command(flatten)]
    state: StateArgs,
}

impl LogArgs {
    /// The log that was `named`, else the gateway's.
    pub fn find(&self, named: Option<PathBuf>) -> Result<PathBuf> {
        let path = named.or_else(|| usage_folder(self.usage_log.as_deref(), &self.state));
        let path = path.context("the setting `usage-log` is `off`; name a folder or a file of the log")?;
        ensure!(
            path.exists(),
            "there is no usage log at {}; `toolsieve run` and `toolsieve serve` write one",
            path.display()
        );
        Ok(path)
    }
}

fn since(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    let ago = || Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    let zoned = || ago().or_else(|| text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::UTC).ok());
    let time = text.parse().ok().or_else(|| Some(zoned()?.timestamp()));
    time.ok_or_else(|| "expected a time ago or a date, such as 12h, 7d or 2026-03-01".to_owned())
}

impl Report {
    pub fn run(self) -> Result<()> {
        let path = self.place.find(self.log)?;
        let log = Log::read_since(&path, self.since.unwrap_or(Timestamp::MIN))?;
        ensure!(
            !log.records.is_empty() || self.since.is_some(),
            "{} holds no record of a usage log of this toolsieve's",
            path.display()
        );
        let report = crate::report::Report::new(&log, self.prices.load()?);
        let text = match (self.json, self.html) {
            (true, _) => serde_json::to_string_pretty(&report)?,
            (_, true) => report.html()?,
            _ => report.to_string(),
        };
        Ok(writeln!(terminal::stdout(), "{}", text.trim_end())?)
    }
}
