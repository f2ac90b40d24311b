//! The command `eval`.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::Serialize;

use super::runtime::block_on;
use super::terminal;
use crate::config::{PolicyArgs, PriceArgs, RouterArgs};
use crate::eval::{self, Evaluation, Live, Route, Suite};
use crate::provider::Provider;
use crate::turn::Settings;

const PRICED_LLM: &str = "gpt-5.6";

/// Measure the picks, the tokens and the bill on labelled cases or recorded requests
#[derive(Args)]
#[command(after_help = "\
Examples:
  toolsieve eval benches/suite
  toolsieve eval usage.jsonl --json --min-found 90
  toolsieve eval benches/suite --live --upstream http://localhost:8080 --llm qwen3 --limit 20")]
pub(super) struct Eval {
    /// A suite (a folder with tools.json and cases.jsonl), a folder of suites, or recorded requests
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Fail if fewer than this percentage of the cases get all the tools that they need
    #[arg(long, value_name = "PERCENT", value_parser = percent, conflicts_with = "live")]
    min_found: Option<f64>,
    /// List this many of each suite's worst misses
    #[arg(long, value_name = "N", default_value_t = 5)]
    misses: usize,
    /// Take only the first N cases of each suite
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Score the steps inside tool loops, in place of the users' turns
    #[arg(long)]
    steps: bool,
    /// Learn from every other conversation, and score the rest
    #[arg(long, conflicts_with = "live")]
    learn: bool,
    /// Leave out keywords only, BM25 only and embeddings only
    #[arg(long)]
    no_baselines: bool,
    /// Simulate the bill of this many conversations of each suite
    #[arg(long, value_name = "N", default_value_t = 25)]
    conversations: usize,
    /// The model whose prices the bill uses, and that --live calls [default for the bill: gpt-5.6]
    #[arg(long, value_name = "NAME")]
    llm: Option<String>,
    #[command(flatten)]
    prices: PriceArgs,
    #[command(flatten)]
    live: LiveArgs,
    #[command(flatten)]
    router: RouterArgs,
    #[command(flatten)]
    policy: PolicyArgs,
}

#[derive(Args)]
#[command(next_help_heading = "With a real model")]
struct LiveArgs {
    /// Send each case to --llm, with and without the gateway; its key is TOOLSIEVE_API_KEY
    #[arg(long, requires = "llm")]
    live: bool,
    /// The provider's address, with or without /v1
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// Its format: chat, responses, anthropic, gemini, vertex, invoke, converse or ollama
    #[arg(long, value_name = "FORMAT", default_value = "chat")]
    format: String,
    /// The ways in which each case is sent
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "direct,native",
        ignore_case = true,
        requires = "live"
    )]
    routes: Vec<Route>,
    /// Add the route `use-tool`
    #[arg(long, requires = "live")]
    use_tool: bool,
    /// Keep each answer in this file, and ask only for those that it lacks
    #[arg(long, value_name = "FILE", requires = "live")]
    journal: Option<PathBuf>,
    /// Bound each answer
    #[arg(long, value_name = "TOKENS", default_value_t = 2048)]
    max_tokens: u64,
    /// Make the calls without asking
    #[arg(long, short)]
    yes: bool,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().trim_end_matches('%').parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    match percent {
        Some(share) if share > 0.0 && share < 1.0 && !text.contains('%') => Err("expected a percentage: 90, not 0.9"),
        _ => percent.ok_or("expected a percentage from 0 to 100"),
    }
}

impl Eval {
    pub fn run(self) -> Result<()> {
        let suites = self.suites()?;
        if self.live.live { self.run_live(suites) } else { self.run_simulated(suites) }
    }

    fn suites(&self) -> Result<Vec<Suite>> {
        let mut suites = Vec::new();
        for path in &self.paths {
            let loaded = eval::load(path)?.into_iter().map(|suite| if self.steps { suite.steps() } else { suite });
            suites.extend(loaded.map(|suite| suite.limited(self.limit.unwrap_or(usize::MAX))));
        }
        suites.retain(|suite| !suite.is_empty());
        let wanted =
            if self.steps { "step, where a tool's result is followed by a call to another tool" } else { "case" };
        ensure!(!suites.is_empty(), "there is no {wanted}");
        Ok(suites)
    }

    fn settings(&self) -> Result<Settings> {
        let registry = block_on(async { Ok(self.router.load_registry().await?) })?;
        let settings = self.policy.in_settings(self.router.settings(registry)?);
        Ok(Settings { prices: self.prices.load()?, ..settings })
    }

    fn print(&self, report: &(impl Display + Serialize)) -> Result<()> {
        let text = if self.json { serde_json::to_string_pretty(report)? } else { report.to_string() };
        Ok(writeln!(terminal::stdout(), "{text}")?)
    }

    fn run_simulated(&self, suites: Vec<Suite>) -> Result<()> {
        let evaluation = Evaluation {
            settings: self.settings()?,
            llm: self.llm.as_deref().unwrap_or(PRICED_LLM).to_owned(),
            baselines: !self.no_baselines,
            learn: self.learn,
            conversations: self.conversations,
            misses: self.misses,
        };
        ensure!(
            !self.learn || evaluation.settings.routing.encoder.is_some(),
            "--learn needs an embedding model, and --model is `none`"
        );
        let report = block_on(async { Ok(evaluation.run(suites).await?) })?;
        let printed = self.print(&report);
        if let Some(least) = self.min_found {
            let found = report.found.context("--min-found needs cases that say which tools they need")?.percent;
            ensure!(found >= least, "needed tools were found in {found:.1}% of the cases, under --min-found {least}");
        }
        printed
    }

    fn run_live(&self, suites: Vec<Suite>) -> Result<()> {
        let (args, llm) = (&self.live, self.llm.as_deref().unwrap_or_default());
        let url = args.upstream.as_deref().context("--live needs --upstream, the provider's address")?;
        let mut provider = Provider::new(&args.format, url, llm)?.with_max_tokens(args.max_tokens);
        if let Some(key) = std::env::var("TOOLSIEVE_API_KEY").ok().filter(|key| !key.is_empty()) {
            provider = provider.with_key(&key)?;
        }
        let mut routes = Vec::new();
        for route in args.routes.iter().copied().chain(args.use_tool.then_some(Route::UseTool)) {
            routes.extend((!routes.contains(&route)).then_some(route));
        }
        let base = provider.base.clone();
        let live = Live::new(provider, routes, suites, args.journal.clone())?;
        let calls = live.calls();
        eprintln!("This takes {} calls to {llm} at {base}, or up to {} with reroutes.", calls.least, calls.most);
        let settings = self.settings()?;
        if settings.routing.chooser.is_some() {
            eprintln!("The LLM fallback gets up to {} more.", calls.chooser);
        }
        if !args.yes && calls.least > 0 {
            confirm()?;
        }
        self.print(&block_on(async { Ok(live.run(&settings).await?) })?)
    }
}

fn confirm() -> Result<()> {
    ensure!(std::io::stdin().is_terminal(), "no call was made; add --yes to make them");
    eprint!("Go on? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if !["y", "yes"].contains(&&*answer.trim().to_lowercase()) {
        bail!("no call was made");
    }
    Ok(())
}
