//! The command line. It is public for the binary's sake, and no part of the library's promise.

mod agents;
mod audit;
mod logging;
mod measure;
mod model;
mod operate;
mod report;
mod route;
mod run;
mod serve;
mod simplify;
mod state;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::config::{self, LogFormat, ServeArgs};

/// Sends a model only the tools that a turn needs.
#[derive(Parser)]
#[command(
    name = "toolsieve",
    version,
    after_help = "\
Examples:
  toolsieve run --mode shadow -- python agent.py
  toolsieve report
  toolsieve serve --upstream https://api.openai.com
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
    #[command(flatten)]
    Operate(operate::Command),
    Route(Box<route::Route>),
    Simplify(simplify::Simplify),
    #[command(flatten)]
    Agents(agents::Command),
    #[command(flatten)]
    Measure(measure::Command),
    #[command(flatten)]
    State(state::Command),
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    match run() {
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
            let _closed = writeln!(std::io::stderr(), "toolsieve: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<ExitCode> {
    let Cli { command, .. } = config::parse()?;
    match &command {
        Command::Serve(args) => logging::start(LevelFilter::INFO, args.observe.log_format)?,
        // The terminal is the command's.
        Command::Operate(operate::Command::Run(run)) => {
            logging::start(LevelFilter::WARN, run.gateway.observe.log_format)?;
        }
        _ => logging::start(LevelFilter::WARN, LogFormat::Text)?,
    }
    config::warn_of_unknown_variables();
    match command {
        Command::Serve(args) => serve::run(*args).map(|()| ExitCode::SUCCESS),
        Command::Route(route) => route.run().map(|()| ExitCode::SUCCESS),
        Command::Simplify(simplify) => simplify.run().map(|()| ExitCode::SUCCESS),
        Command::Agents(command) => command.run(),
        Command::Measure(command) => command.run(),
        Command::Operate(command) => command.run(),
        Command::State(command) => command.run().map(|()| ExitCode::SUCCESS),
    }
}

/// Runs `work` to its end, and waits for nothing that it leaves behind, such as a catalog being embedded.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // The blocking work is computation, so more threads would only each keep memory of their own.
    let threads = 2 * std::thread::available_parallelism()?.get() + 2;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().max_blocking_threads(threads).build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}
