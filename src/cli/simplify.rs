//! The command `simplify`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::terminal;
use crate::json::Json;
use crate::text::tokens;
use crate::wire::ToolsFile;

/// Print a tools file without what tells a model nothing
#[derive(Args)]
#[command(after_help = "Example:\n  toolsieve simplify tools.json > lean.json")]
pub(super) struct Simplify {
    /// An array of tools in any format, an MCP tools/list result, or a request body
    file: PathBuf,
}

impl Simplify {
    pub fn run(self) -> Result<()> {
        let file = ToolsFile::load(&self.file)?;
        writeln!(terminal::stdout(), "{}", file.simplified())?;
        let before = file.toolset.tokens;
        let after: usize =
            file.toolset.simplified(None).into_iter().map(|list| tokens(Json::from(list).compact().as_str())).sum();
        let saved = 100.0 * before.saturating_sub(after) as f64 / before as f64;
        Ok(writeln!(
            terminal::stderr(),
            "{} tools: {before} tokens -> {after} ({saved:.1}% saved)",
            file.toolset.catalog.len()
        )?)
    }
}
