//! The command `ledger`.

use std::io::Write;

use anyhow::Result;
use clap::Subcommand;

use super::runtime::block_on;
use super::terminal;
use crate::config::StateArgs;

#[derive(Subcommand)]
pub(super) enum Ledger {
    /// Erase every entry. Conversations go on, at the price of one cache miss each
    #[command(after_help = "Example:\n  toolsieve ledger purge --state redis://cache:6379")]
    Purge(StateArgs),
}

impl Ledger {
    pub fn run(self) -> Result<()> {
        let Self::Purge(state) = self;
        let count = block_on(async { Ok(state.open()?.purge_entries().await?) })?;
        Ok(writeln!(terminal::stdout(), "erased {count} entries from {}", state.location())?)
    }
}
