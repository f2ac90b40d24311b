//! The command `check`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::runtime::block_on;
use super::show::line;
use super::terminal;
use crate::error::Error;
use crate::registry::Registry;

/// Report every mistake in a registry, with its file and line
#[derive(Args)]
#[command(after_help = "\
Examples:
  toolsieve check registry/travel.toml
  toolsieve check --connect mcp.json")]
pub(super) struct Check {
    /// Registries in TOML or JSON, or mcpServers files
    #[arg(value_name = "FILE", required_unless_present = "registry")]
    files: Vec<PathBuf>,
    /// The file to check if none is given
    #[arg(long, value_name = "FILE")]
    registry: Option<PathBuf>,
    /// Also start the MCP servers, and list their tools
    #[arg(long)]
    connect: bool,
}

impl Check {
    async fn load(&self, file: &Path) -> Result<Registry, Error> {
        let registry = Registry::load(file)?;
        if self.connect { registry.with_servers_listed().await } else { Ok(registry) }
    }

    pub fn run(self) -> Result<ExitCode> {
        let mut code = ExitCode::SUCCESS;
        for file in self.files.iter().chain(self.registry.iter().filter(|_| self.files.is_empty())) {
            match block_on(async { Ok(self.load(file).await) })? {
                Ok(registry) => {
                    let lines =
                        self.contents(&registry).into_iter().map(|text| format!("  {}\n", line(&text, usize::MAX)));
                    write!(terminal::stdout(), "{}: no mistakes\n{}", file.display(), lines.collect::<String>())?;
                }
                Err(mistakes) => {
                    writeln!(terminal::stderr(), "{mistakes}")?;
                    code = ExitCode::FAILURE;
                }
            }
        }
        Ok(code)
    }

    /// What was understood, since an entry with a misspelt name is a valid annotation.
    fn contents(&self, registry: &Registry) -> Vec<String> {
        let catalog = registry.catalog();
        let owned = |agent| catalog.tools().filter(|tool| tool.agent() == agent).map(|tool| tool.name()).collect();
        let mut lists: Vec<(String, Vec<&str>)> =
            registry.agents().map(|agent| (format!("agent {agent}"), owned(Some(agent)))).collect();
        let others = [
            ("every agent", owned(None)),
            ("annotations", registry.annotations().collect()),
            ("servers, not started", registry.servers().filter(|_| !self.connect).collect()),
        ];
        lists.extend(
            others.into_iter().filter(|(_, names)| !names.is_empty()).map(|(title, names)| (title.into(), names)),
        );
        let row = |(title, names): (String, Vec<&str>)| {
            if names.is_empty() { title } else { format!("{title}: {}", names.join(", ")) }
        };
        lists.into_iter().map(row).collect()
    }
}
