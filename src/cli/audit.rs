//! The command `audit`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::runtime::block_on;
use super::terminal;
use crate::catalog::Catalog;
use crate::config::{PriceArgs, count};
use crate::error::ErrorKind;
use crate::json::Object;
use crate::registry::Registry;
use crate::report::Subject;
use crate::routing::RoutingSettings;
use crate::select::Limits;
use crate::text::read_file;
use crate::turn::Settings;

/// Show what tools cost, by server and tool, and what each mode would save
#[derive(Args)]
#[command(after_help = "\
No provider is called and no model is needed. The servers of an MCP configuration are started, asked for
their tools, and ended again.

Examples:
  toolsieve audit request.json
  toolsieve audit .mcp.json --json")]
pub(super) struct Audit {
    /// A request body, a tools file, an MCP configuration or a registry
    file: PathBuf,
    /// Print JSON, with every tool
    #[arg(long)]
    json: bool,
    /// Always send the tools with this name or glob; may be repeated
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pin: Vec<String>,
    /// Pick at most this many tools
    #[arg(long, value_name = "N", value_parser = count, default_value_t = Limits::default().max_tools)]
    max_tools: usize,
    #[command(flatten)]
    prices: PriceArgs,
}

impl Audit {
    pub fn run(self) -> Result<()> {
        let limits = Limits { max_tools: self.max_tools, ..Limits::default() };
        let routing = RoutingSettings { pins: self.pin.clone(), limits, ..RoutingSettings::default() };
        let settings = Settings { prices: self.prices.load()?, ..routing.into() };
        let audit = block_on(async {
            let audit = crate::report::Audit::new(&self.subject().await?, settings).await;
            audit.with_context(|| self.file.display().to_string())
        })?;
        let text = if self.json { serde_json::to_string_pretty(&audit)? } else { audit.to_string() };
        Ok(writeln!(terminal::stdout(), "{}", text.trim_end())?)
    }

    async fn subject(&self) -> Result<Subject> {
        let text = read_file(&self.file, ErrorKind::Tools)?;
        let document = Object::parse(text.trim().into()).unwrap_or_default();
        if let Some(request) = Subject::request(&document) {
            return Ok(request);
        }
        // Editors' files may hold comments, so the text decides where the JSON cannot.
        let has = |key: &str| document.has(key) || document.is_empty() && text.contains(&format!("\"{key}\""));
        let is_toml = self.file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"));
        let keys =
            ["mcpServers", "mcp_servers", "servers", "context_servers", "mcp", "mcp.servers", "agents", "import"];
        let may_nest_servers = ["settings", "customizations", "projects"].into_iter().any(has) && !has("tools");
        if !is_toml && !may_nest_servers && !keys.into_iter().any(has) {
            return Ok(Subject::tools(Catalog::load(&self.file)?));
        }
        let mut registry = Registry::load(&self.file)?;
        for failure in registry.connect_what_starts().await {
            tracing::warn!("{failure}; its tools are left out");
        }
        registry.close().await;
        ensure!(!registry.catalog().is_empty(), "{}: no tools found", self.file.display());
        Ok(Subject::tools(registry.catalog()))
    }
}
