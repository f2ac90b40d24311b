//! The settings of the gateway.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use http::HeaderName;

use super::{ObserveArgs, RouterArgs, values};
use crate::cost::{PriceRule, Prices};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Bounds, Location};
use crate::turn::{LateTools, Mode, Settings};
use crate::upstream::{Base, Timeouts};

#[derive(Clone, Args)]
pub(crate) struct ServeArgs {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787", value_parser = values::address)]
    pub listen: SocketAddr,
    /// The provider's address, with or without /v1
    #[arg(long, value_name = "URL")]
    pub upstream: Option<Base>,
    /// Another address for Chat Completions and Responses
    #[arg(long, value_name = "URL")]
    pub openai_upstream: Option<Base>,
    /// Another address for Anthropic's Messages
    #[arg(long, value_name = "URL")]
    pub anthropic_upstream: Option<Base>,
    /// Another address for Gemini
    #[arg(long, value_name = "URL")]
    pub gemini_upstream: Option<Base>,
    /// What to do with requests; the header x-toolsieve-mode overrides it
    #[arg(long, value_enum, default_value = "auto", ignore_case = true)]
    pub mode: Mode,
    /// Learn from traffic which requests lead to which tools
    #[arg(long)]
    learn: bool,
    /// Serve only requests that give this key in x-toolsieve-key; better set as TOOLSIEVE_CLIENT_KEY
    #[arg(long, value_name = "KEY")]
    pub client_key: Option<String>,
    /// The header that tells tenants apart; otherwise their credentials do
    #[arg(long, value_name = "NAME")]
    tenant_header: Option<HeaderName>,
    #[command(flatten)]
    pub router: RouterArgs,
    #[command(flatten)]
    conversations: ConversationArgs,
    #[command(flatten)]
    pub state: StateArgs,
    #[command(flatten)]
    pub observe: ObserveArgs,
    #[command(flatten)]
    pub limits: LimitArgs,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Conversations")]
struct ConversationArgs {
    /// How long a request waits for embeddings before keywords alone choose its tools
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = values::seconds)]
    embed_wait: Duration,
    /// How tools join a conversation that is under way
    #[arg(long, value_enum, default_value = "auto", ignore_case = true)]
    late_tools: LateTools,
    /// Never offer `use_tool`: declare later tools, whatever that costs
    #[arg(long)]
    no_use_tool: bool,
    /// For models without tool calling: put schemas into the prompt, and read calls from the text
    #[arg(long)]
    text_tools: bool,
    /// How much more than the cheapest a conversation may cost to keep its calls native; 0 only ever appends
    #[arg(long, value_name = "SHARE", default_value_t = Settings::default().native_premium, value_parser = values::share)]
    native_premium: f64,
    /// A model's prices, such as "my-model* read=0.1 write=1.25"; may be repeated
    #[arg(long, value_name = "RULE", value_delimiter = ';')]
    price: Vec<PriceRule>,
    /// Report the input of hidden calls in `usage` too
    #[arg(long)]
    billed_usage: bool,
    /// How often a stream that is held back shows that it is alive
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = values::positive_seconds)]
    keep_alive: Duration,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "State")]
pub(crate) struct StateArgs {
    /// The folder, or the redis:// or rediss:// URL, of the ledger and of what is learned [default: the user's state folder]
    #[arg(long, value_name = "DIR|URL")]
    state: Option<Location>,
    /// The size that the embedded store is kept under
    #[arg(long, value_name = "SIZE", default_value = "512MB", value_parser = values::size)]
    state_size: usize,
    /// How long an unused entry of the ledger is kept
    #[arg(long, value_name = "SECONDS", default_value = "2592000", value_parser = values::positive_seconds)]
    state_age: Duration,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct LimitArgs {
    /// The size of a request, after decompression
    #[arg(long, value_name = "SIZE", default_value = "64MB", value_parser = values::size)]
    pub max_body: usize,
    /// Requests in flight
    #[arg(long, value_name = "N", default_value = "4096", value_parser = values::count)]
    pub max_requests: usize,
    /// The size of all requests in flight
    #[arg(long, value_name = "SIZE", default_value = "1GB", value_parser = values::size)]
    pub max_in_flight: usize,
    /// The size of one event of a stream
    #[arg(long, value_name = "SIZE", default_value = "32MB", value_parser = values::size)]
    max_event: usize,
    /// The size of one answer, which is kept until it is whole
    #[arg(long, value_name = "SIZE", default_value = "128MB", value_parser = values::size)]
    max_held: usize,
    /// A request with more tools than this passes untouched
    #[arg(long, value_name = "N", default_value = "10000", value_parser = values::count)]
    max_catalog: usize,
    /// A client's time to send its headers
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = values::positive_seconds)]
    pub header_timeout: Duration,
    /// A client's time to send its body
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = values::positive_seconds)]
    pub body_timeout: Duration,
    /// The provider's time to accept a connection
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = values::positive_seconds)]
    connect_timeout: Duration,
    /// The provider's longest silence
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = values::positive_seconds)]
    idle_timeout: Duration,
    /// The provider's time for one whole call
    #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = values::positive_seconds)]
    total_timeout: Duration,
    /// How long open requests may take after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = values::seconds)]
    pub drain_timeout: Duration,
}

impl StateArgs {
    pub fn location(&self) -> Location {
        self.state.clone().unwrap_or_else(|| Location::Folder(self.folder()))
    }

    /// The folder for this machine's own files, also where the store is Redis.
    pub fn folder(&self) -> PathBuf {
        match &self.state {
            Some(Location::Folder(folder)) => folder.clone(),
            _ => {
                dirs::state_dir().or_else(dirs::data_local_dir).unwrap_or_else(|| PathBuf::from(".")).join("toolsieve")
            }
        }
    }

    pub fn bounds(&self) -> Bounds {
        Bounds { bytes: self.state_size as u64, age: self.state_age }
    }
}

impl ServeArgs {
    /// The upstream for the formats of `provider`.
    pub fn upstream_of(&self, provider: &str) -> Option<&Base> {
        let own = [
            ("openai", &self.openai_upstream),
            ("anthropic", &self.anthropic_upstream),
            ("gemini", &self.gemini_upstream),
        ];
        own.into_iter().find_map(|(name, base)| base.as_ref().filter(|_| name == provider)).or(self.upstream.as_ref())
    }

    pub fn upstreams(&self) -> impl Iterator<Item = &Base> {
        [&self.upstream, &self.openai_upstream, &self.anthropic_upstream, &self.gemini_upstream].into_iter().flatten()
    }

    /// Loads the registry and the model, which blocks.
    pub fn settings(&self) -> Result<Settings> {
        if self.upstreams().next().is_none() {
            return Err(Error::new(
                ErrorKind::Setting,
                "--upstream is required, such as `--upstream https://api.openai.com`",
            ));
        }
        let (talk, limits) = (&self.conversations, &self.limits);
        let routing = self.router.settings(self.router.load_registry()?)?;
        if self.learn && routing.encoder.is_none() {
            return Err(Error::new(ErrorKind::Setting, "--learn needs an embedding model, and --model is `none`"));
        }
        Ok(Settings {
            mode: self.mode,
            learn: self.learn,
            tenant_header: self.tenant_header.clone(),
            embed_wait: talk.embed_wait,
            late_tools: talk.late_tools,
            use_tool: !talk.no_use_tool,
            text_tools: talk.text_tools,
            native_premium: talk.native_premium,
            prices: Prices::new(talk.price.clone()),
            billed_usage: talk.billed_usage,
            keep_alive: talk.keep_alive,
            state: self.state.location(),
            state_bounds: self.state.bounds(),
            timeouts: Timeouts {
                connect: limits.connect_timeout,
                idle: limits.idle_timeout,
                total: limits.total_timeout,
            },
            max_body: limits.max_body,
            max_event: limits.max_event,
            max_held: limits.max_held,
            max_catalog: limits.max_catalog,
            log_prompts: self.observe.log_prompts,
            ..routing
        })
    }
}
