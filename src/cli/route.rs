//! The command `route`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;

use super::runtime::block_on;
use super::terminal;
use crate::catalog::Catalog;
use crate::config::RouterArgs;
use crate::conversation::Message;
use crate::routing::{agents_for, explain};
use crate::select::Selection;
use crate::turn::{Engine, estimated_tokens};
use crate::usage::Change;

/// Show which tools a request gets, and why
#[derive(Args)]
#[command(after_help = "\
Examples:
  toolsieve route --tools examples/tools.json \"refund the last invoice\"
  toolsieve route --registry registry/travel.toml --json 成都哪里好吃")]
pub(super) struct Route {
    /// An array of tools in any format, an MCP tools/list result, or a request body
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// What the user says
    #[arg(required = true)]
    text: Vec<String>,
    #[command(flatten)]
    router: RouterArgs,
}

impl Route {
    pub fn run(self) -> Result<()> {
        let registry = block_on(async { Ok(self.router.load_registry().await?) })?;
        let catalog = match (&self.tools, &registry) {
            (Some(path), _) => Catalog::load(path)?,
            (None, Some(registry)) if registry.catalog().is_empty() => {
                bail!("the registry only annotates tools: give them with --tools FILE")
            }
            (None, Some(registry)) => registry.catalog(),
            (None, None) => bail!("give the tools with --tools FILE or --registry FILE"),
        };
        let engine = Engine::new(self.router.settings(registry)?)?;
        let messages = [Message::user(self.text.join(" "))];
        let explanation = block_on(async { Ok(explain(&engine.router, &catalog, &messages).await?) })?;
        let selection = &explanation.selection;
        let tokens = estimated_tokens(&explanation.catalog, selection);
        if self.json { print_json(selection, tokens) } else { print_table(selection, tokens, catalog.len()) }
    }
}

fn print_json(selection: &Selection, tokens: Change) -> Result<()> {
    let pick = |pick: &crate::Pick| {
        let confidence = (f64::from(pick.confidence()) * 1e4).round() / 1e4;
        json!({"name": pick.tool().name(), "agent": pick.tool().agent(), "reason": pick.reason().to_string(), "confidence": confidence})
    };
    let answer = json!({
        "tools": selection.names().collect::<Vec<_>>(),
        "agents": agents_for(selection, None),
        "picks": selection.picks().iter().map(pick).collect::<Vec<_>>(),
        "unsure": selection.is_unsure(),
        "tokens": tokens,
    });
    Ok(writeln!(terminal::stdout(), "{answer:#}")?)
}

fn print_table(selection: &Selection, tokens: Change, tools: usize) -> Result<()> {
    let (mut out, width) = (terminal::stdout(), selection.names().map(str::len).max().unwrap_or(0));
    for pick in selection.picks() {
        let agent = pick.tool().agent().map(|agent| format!(" [{agent}]")).unwrap_or_default();
        writeln!(
            out,
            "{:width$}  {:>3.0}%  {}{agent}",
            pick.tool().name().escape_debug().to_string(),
            100.0 * pick.confidence(),
            pick.reason()
        )?;
    }
    let saved = 100.0 * (1.0 - tokens.after as f64 / tokens.before as f64);
    let outcome = if saved > 0.0 { format!("{saved:.0}% saved") } else { "nothing saved".to_owned() };
    writeln!(
        out,
        "\n{} of {tools} tools; {} tokens -> {}, our additions included ({outcome})",
        selection.picks().len(),
        tokens.before,
        tokens.after
    )?;
    Ok(())
}
