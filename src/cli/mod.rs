//! The command line. It is public for the binary's sake, and no part of the library's promise.

mod audit;
mod chat;
mod check;
mod completions;
mod eval;
mod explain;
pub mod hosted;
mod learned;
mod ledger;
mod logging;
mod mcp;
mod model;
mod reload;
mod report;
mod route;
mod run;
mod runtime;
mod serve;
mod show;
mod simplify;
mod terminal;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::config::{self, LogFormat, ServeArgs};
use crate::error::with_causes;

/// Sends a model only the tools that a turn needs.
#[derive(Parser)]
#[command(
    name = "toolsieve",
    version,
    after_help = "\
Examples:
  toolsieve run --mode shadow -- python agent.py
  toolsieve report
  toolsieve explain last
  toolsieve serve --upstream https://api.openai.com
  toolsieve mcp --registry servers.json
  toolsieve audit .mcp.json
  toolsieve route --tools tools.json \"refund invoice 7\""
)]
struct Cli {
    /// A TOML file of settings, each under its flag's name [env: TOOLSIEVE_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    #[command(after_help = "\
Every flag is also a variable (--embed-wait is TOOLSIEVE_EMBED_WAIT) and a key of the --config file.

Examples:
  toolsieve serve --upstream https://api.openai.com
  toolsieve serve --upstream http://localhost:8080 --mode per-turn --pin 'git_*'
  TOOLSIEVE_STATE=redis://cache:6379 toolsieve serve --upstream https://api.anthropic.com")]
    Serve(Box<ServeArgs>),
    Run(Box<run::Run>),
    Mcp(Box<mcp::Mcp>),
    Report(report::Report),
    Explain(explain::Explain),
    Audit(audit::Audit),
    /// Look after embedding models
    #[command(subcommand)]
    Model(model::Command),
    Completions(completions::Completions),
    Route(Box<route::Route>),
    Simplify(simplify::Simplify),
    Chat(Box<chat::Chat>),
    Check(check::Check),
    Eval(Box<eval::Eval>),
    /// Look after the ledger, which holds hidden model output
    #[command(subcommand)]
    Ledger(ledger::Ledger),
    /// Inspect or reset what --learn has learned
    #[command(subcommand)]
    Learned(learned::Learned),
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    main_with(&std::env::args_os().collect::<Vec<_>>())
}

/// Runs the command in `arguments`, the first of which is the program's name.
pub fn main_with(arguments: &[OsString]) -> ExitCode {
    match run(arguments) {
        Ok(code) => code,
        // A reader such as `head` has had enough.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            let _closed = writeln!(terminal::stderr(), "toolsieve: {}", with_causes(&*error));
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let (Cli { command, .. }, configuration) = config::parse(arguments)?;
    match &command {
        Command::Serve(args) => logging::start(LevelFilter::INFO, args.observe.log_format)?,
        Command::Mcp(_) => logging::start(LevelFilter::INFO, LogFormat::Text)?,
        // The terminal is the command's.
        Command::Run(run) => logging::start(LevelFilter::WARN, run.gateway.observe.log_format)?,
        _ => logging::start(LevelFilter::WARN, LogFormat::Text)?,
    }
    config::warn_of_unknown_variables();
    match command {
        Command::Run(run) => return run.run(configuration),
        Command::Chat(chat) => return chat.run(),
        Command::Check(check) => return check.run(),
        Command::Serve(args) => serve::run(*args, configuration)?,
        Command::Mcp(mcp) => mcp.run()?,
        Command::Report(report) => report.run()?,
        Command::Explain(explain) => explain.run()?,
        Command::Audit(audit) => audit.run()?,
        Command::Model(model) => model.run()?,
        Command::Completions(completions) => completions.run(Cli::command())?,
        Command::Route(route) => route.run()?,
        Command::Simplify(simplify) => simplify.run()?,
        Command::Eval(eval) => eval.run()?,
        Command::Ledger(ledger) => ledger.run()?,
        Command::Learned(learned) => learned.run()?,
    }
    Ok(ExitCode::SUCCESS)
}
