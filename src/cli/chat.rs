//! The command `chat`.

mod approval;
mod printer;

use std::io::{IsTerminal, Write, stdin};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, value_parser};

use self::approval::Approvals;
use self::printer::Printer;
use super::runtime::{block_on, termination};
use super::show;
use super::terminal::{stderr, stdout};
use crate::agents::{Bounds, Conversation, Merge, Options, Supervisor};
use crate::config::{RouterArgs, size};
use crate::provider::Provider;
use crate::registry::Registry;
use crate::turn::Settings;

const COMMANDS: &str = "/agent NAME, /agent auto, /plan, /new, /quit";
/// What shells report of a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Talk to a registry's agents, and watch their routes, calls and hand-offs
#[derive(Args)]
#[command(after_help = "\
The provider's key is read from TOOLSIEVE_API_KEY. Replies go to standard output, and all else to standard error.
On a terminal, it asks before each tool that is not read-only.
Without a message, each line of standard input is one, or a command: /agent NAME, /agent auto, /plan, /new, /quit.

Examples:
  toolsieve chat --registry mcp.json --upstream http://localhost:8080 --llm my-model
  toolsieve chat --registry mcp.json --upstream https://api.anthropic.com --format anthropic \\
      --llm claude-sonnet-4-6 \"What time is it in Chengdu?\"")]
pub(super) struct Chat {
    /// One message; without it, the chat is interactive
    message: Vec<String>,
    /// The provider's address, with or without /v1
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// The provider's model
    #[arg(long, value_name = "NAME")]
    llm: String,
    /// The provider's format: chat, responses, anthropic, gemini, vertex, invoke, converse or ollama
    #[arg(long, value_name = "FORMAT", default_value = "chat")]
    format: String,
    /// Bound each answer to this many tokens
    #[arg(long, value_name = "TOKENS", value_parser = value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// For models without tool calling: put schemas into the prompt, and read calls from the text
    #[arg(long)]
    text_tools: bool,
    /// Address this agent, whatever the router thinks
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Plan mode: a planning prompt, and read-only tools alone
    #[arg(long)]
    plan: bool,
    /// The locale of prompt templates [default: zh or en, by the message]
    #[arg(long, value_name = "LOCALE")]
    locale: Option<String>,
    /// Join the answers of several agents, without a call that merges them
    #[arg(long)]
    join: bool,
    /// How long one agent may work on one message
    #[arg(long, value_name = "SECONDS", default_value_t = Bounds::default().agent_timeout.as_secs(), value_parser = value_parser!(u64).range(1..))]
    agent_timeout: u64,
    /// How long one tool may run
    #[arg(long, value_name = "SECONDS", default_value_t = Bounds::default().tool_timeout.as_secs(), value_parser = value_parser!(u64).range(1..))]
    tool_timeout: u64,
    /// How often one agent may call tools and go on for one message
    #[arg(long, value_name = "N", default_value_t = Bounds::default().max_steps)]
    max_steps: usize,
    /// Tell the model at most this much of one result: its start and its end
    #[arg(long, value_name = "SIZE", default_value = "64KB", value_parser = size)]
    max_result: usize,
    /// Run the tools that are not read-only without asking
    #[arg(long, short)]
    yes: bool,
    /// Print each reply once it is whole, without what the model wrote before its calls
    #[arg(long)]
    no_stream: bool,
    /// Print every event and reply as a line of JSON, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    router: RouterArgs,
    #[arg(skip)]
    approvals: Arc<Approvals>,
}

impl Chat {
    pub fn run(mut self) -> Result<ExitCode> {
        let file = self.router.registry.as_ref().context("give the tools and agents with --registry FILE")?;
        let (mut registry, provider) = (Registry::load(file)?, self.provider()?);
        let settings =
            Settings { text_tools: self.text_tools, ..self.router.settings(Some(Arc::new(registry.clone())))? };
        block_on(async {
            let stopped = termination()?;
            let talk = async {
                for failure in registry.connect_what_starts().await {
                    tracing::warn!("{failure}");
                }
                warn_of_idle_tools(&registry);
                self.warn_of_unasked_tools(&registry);
                let bounds = self.bounds();
                let build =
                    |registry| Ok(Supervisor::new(Arc::new(registry), provider.clone(), settings.clone(), bounds)?);
                self.talk(build(registry.clone())?, build).await
            };
            let code = tokio::select! {
                code = talk => code,
                () = stopped => Ok(ExitCode::from(INTERRUPTED)),
            };
            registry.close().await;
            code
        })
    }

    fn provider(&self) -> Result<Provider> {
        let mut provider = Provider::new(&self.format, &self.upstream, &self.llm)?;
        if let Some(key) = std::env::var("TOOLSIEVE_API_KEY").ok().filter(|key| !key.trim().is_empty()) {
            provider = provider.with_key(&key)?;
        }
        Ok(self.max_tokens.into_iter().fold(provider, Provider::with_max_tokens))
    }

    fn bounds(&self) -> Bounds {
        Bounds {
            agent_timeout: Duration::from_secs(self.agent_timeout),
            tool_timeout: Duration::from_secs(self.tool_timeout),
            max_steps: self.max_steps,
            max_result: self.max_result,
            merge: if self.join { Merge::Join } else { Merge::Model },
        }
    }

    fn warn_of_unasked_tools(&self, registry: &Registry) {
        let catalog = registry.catalog();
        let can_write = catalog.tools().any(|tool| !tool.is_read_only() && registry.handler(tool.name()).is_some());
        if can_write && !self.yes && !self.plan && !stdin().is_terminal() {
            tracing::warn!(
                "there is no terminal to ask on, so tools that are not read-only run unasked; --plan forbids them, and --yes ends this warning"
            );
        }
    }

    /// `build` makes the supervisor anew when a server's tools have changed.
    async fn talk(
        &mut self,
        mut supervisor: Supervisor,
        build: impl Fn(Registry) -> Result<Supervisor>,
    ) -> Result<ExitCode> {
        let (mut conversation, mut code) = (Conversation::new(), ExitCode::SUCCESS);
        let first = self.agent.take().unwrap_or_default();
        self.address(&first, &supervisor)?;
        if !self.message.is_empty() {
            return self.answer(&supervisor, &mut conversation, &self.message.join(" ")).await.map(|()| code);
        }
        if stdin().is_terminal() {
            writeln!(stderr(), "Commands: {COMMANDS}")?;
        }
        while let Some(line) = next_line().await? {
            if supervisor.registry().is_stale() {
                let mut registry = supervisor.registry().clone();
                registry.refresh();
                supervisor = build(registry).unwrap_or(supervisor);
            }
            let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
            let outcome = match word {
                "" => continue,
                "/quit" | "/exit" => break,
                "/agent" => self.address(rest.trim(), &supervisor),
                "/help" => Ok(writeln!(stderr(), "Commands: {COMMANDS}")?),
                "/plan" => {
                    self.plan = match rest.trim() {
                        "" => !self.plan,
                        word => crate::text::switch(word).unwrap_or(true),
                    };
                    Ok(writeln!(stderr(), "plan mode is {}", if self.plan { "on" } else { "off" })?)
                }
                "/new" => {
                    conversation = Conversation::new();
                    continue;
                }
                // A message may well begin with a path.
                _ if word
                    .strip_prefix('/')
                    .is_some_and(|name| name.chars().all(|letter| letter.is_ascii_alphabetic())) =>
                {
                    Err(anyhow!("unknown command {word}; there are {COMMANDS}"))
                }
                _ => self.answer(&supervisor, &mut conversation, &line).await,
            };
            match outcome {
                Err(error) if error.is::<std::io::Error>() => return Err(error),
                Err(error) => {
                    writeln!(stderr(), "toolsieve: {}", show::plain(&error.to_string()))?;
                    code = ExitCode::FAILURE;
                }
                Ok(()) => {}
            }
        }
        Ok(code)
    }

    fn address(&mut self, name: &str, supervisor: &Supervisor) -> Result<()> {
        let name = Some(name).filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("auto"));
        self.agent = name.map(|name| supervisor.agent_named(name).map(str::to_owned)).transpose()?;
        Ok(())
    }

    async fn answer(&self, supervisor: &Supervisor, conversation: &mut Conversation, message: &str) -> Result<()> {
        let (as_json, printer) = (self.json, Arc::new(Mutex::new(Printer::default())));
        let observing = Arc::clone(&printer);
        let mut options = Options::new().with_planning(self.plan).with_observer(move |event| {
            let _closed = match as_json {
                true => writeln!(stdout(), "{}", show::event_json(&event)),
                false => observing.lock().unwrap_or_else(PoisonError::into_inner).event(&event),
            };
        });
        if !self.yes && stdin().is_terminal() {
            let approvals = Arc::clone(&self.approvals);
            options = options.with_approver(move |call| {
                let approvals = Arc::clone(&approvals);
                async move { approvals.ask(call).await }
            });
        }
        let options = options.with_streaming(!self.no_stream && !as_json);
        let options = self.agent.iter().fold(options, Options::with_agent);
        let options = self.locale.iter().fold(options, Options::with_locale);
        match supervisor.ask_with(conversation, message, &options).await {
            Ok(reply) if as_json => Ok(writeln!(stdout(), "{}", show::reply_json(&reply))?),
            Ok(reply) => Ok(printer.lock().unwrap_or_else(PoisonError::into_inner).reply(&reply.text)?),
            Err(error) => bail!(show::plain(&error.to_string())),
        }
    }
}

/// `None` at the end of the input.
async fn next_line() -> Result<Option<String>> {
    if stdin().is_terminal() {
        write!(stderr(), "> ")?;
    }
    let line =
        tokio::task::spawn_blocking(|| stdin().lines().next()).await?.transpose().context("cannot read the input")?;
    Ok(line.map(|line| line.trim_start_matches('\u{feff}').trim().to_owned()))
}

fn warn_of_idle_tools(registry: &Registry) {
    let catalog = registry.catalog();
    let idle: Vec<&str> =
        catalog.tools().map(|tool| tool.name()).filter(|name| registry.handler(name).is_none()).collect();
    if !idle.is_empty() {
        tracing::warn!("these tools have no handler, so a call to one fails: {}", show::line(&idle.join(", "), 300));
    }
}
