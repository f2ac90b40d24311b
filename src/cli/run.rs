//! The command `run`.

mod child;
mod variables;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use jiff::{SignedDuration, Timestamp};

use variables::Variables;

use super::reload::Reloader;
use super::runtime::{block_on, termination};
use super::terminal;
use crate::config::{Configuration, ServeArgs};
use crate::gateway::Server;
use crate::report::Savings;
use crate::usage::Log;

/// How long processes that the command left behind may go on with their requests.
const DRAIN: Duration = Duration::from_secs(5);
/// No provider's cache keeps a prompt for longer unasked.
const CACHE_LIFETIME: SignedDuration = SignedDuration::from_hours(1);

/// Run a command with a gateway of its own, and print what that saved
#[derive(Args)]
#[command(mut_arg("listen", |listen| listen.default_value("127.0.0.1:0")))]
#[command(after_help = "\
The command gets OPENAI_BASE_URL, ANTHROPIC_BASE_URL and GOOGLE_GEMINI_BASE_URL, which point to the gateway.
Unless flags name the upstreams, they are these variables' earlier values, else the providers' own addresses.
With --bedrock-upstream, --vertex-upstream or --ollama-upstream, it gets those clients' variables too.

Examples:
  toolsieve run --mode shadow -- python agent.py
  toolsieve run -- claude
  toolsieve run --upstream http://localhost:8080 --mode per-turn -- node agent.js")]
pub(super) struct Run {
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    pub gateway: ServeArgs,
}

/// Fits the settings to a gateway that serves one command.
fn adjust(args: &mut ServeArgs) -> Result<Variables> {
    args.limits.drain_timeout = args.limits.drain_timeout.min(DRAIN);
    Variables::take_upstreams(args)
}

impl Run {
    pub fn run(self, configuration: Configuration) -> Result<ExitCode> {
        let Self { command, mut gateway } = self;
        let variables = adjust(&mut gateway)?;
        let mut savings = Savings::new(gateway.prices()?);
        // A run just before this one has left its tools in the provider's cache.
        let since = Timestamp::now() - CACHE_LIFETIME;
        let earlier = gateway.observe.usage_folder(&gateway.state).and_then(|log| Log::read_since(&log, since).ok());
        earlier.into_iter().flat_map(|log| log.records).for_each(|record| savings.recall(&record));

        let savings = Arc::new(Mutex::new(savings));
        let shared = Arc::clone(&savings);
        let observer = Arc::new(move |record| shared.lock().unwrap_or_else(PoisonError::into_inner).add(&record));
        block_on(async {
            let (reloader, builder) = Reloader::new(configuration, &gateway, |args| adjust(args).map(drop)).await?;
            let built = builder.mending_versions().observer(observer).build().await?;
            let server = Server::bind(gateway.listen, built.clone()).await?;
            let mut child = match child::spawn(&command, variables.pointing_to(server.address())) {
                Ok(child) => child,
                Err(error) => return Ok(child::unstarted(&command, &error)),
            };
            let (stopping, stop) = tokio::sync::oneshot::channel::<()>();
            let serving = tokio::spawn(server.serve(async { drop(stop.await) }));
            // SIGHUP is the command's, so only a changed file reloads.
            let code = tokio::select! {
                code = child.wait() => code?,
                () = reloader.watch(built, futures_util::stream::empty()) => child.wait().await?,
            };
            drop(stopping);
            tokio::select! {
                _ = serving => {}
                () = termination()? => {}
            }
            // Standard output is the command's, and its status stands even if nobody reads this.
            let _closed =
                write!(terminal::stderr(), "toolsieve: {}", savings.lock().unwrap_or_else(PoisonError::into_inner));
            Ok(code)
        })
    }
}
