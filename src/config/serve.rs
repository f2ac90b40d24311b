//! The settings of the gateway.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use http::HeaderName;

use super::clouds::CloudArgs;
use super::{ObserveArgs, PolicyArgs, PriceArgs, RouterArgs, StateArgs, values};
use crate::cost::Prices;
use crate::error::Result;
use crate::gateway::{Gateway, GatewayBuilder, LateTools, Mode, Vendor};
use crate::upstream::Base;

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
    mode: Mode,
    /// Learn from traffic which requests lead to which tools
    #[arg(long)]
    learn: bool,
    /// Serve only requests that give this key in x-toolsieve-key; better set as TOOLSIEVE_CLIENT_KEY
    #[arg(long, value_name = "KEY")]
    client_key: Option<String>,
    /// The header that tells tenants apart; otherwise their credentials do
    #[arg(long, value_name = "NAME")]
    tenant_header: Option<HeaderName>,
    #[command(flatten)]
    pub clouds: CloudArgs,
    #[command(flatten)]
    router: RouterArgs,
    #[command(flatten)]
    conversations: ConversationArgs,
    #[command(flatten)]
    policy: PolicyArgs,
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
    /// How long a request waits for embeddings in all, before keywords alone choose its tools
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
    #[command(flatten)]
    prices: PriceArgs,
    /// Report the input of hidden calls in `usage` too
    #[arg(long)]
    billed_usage: bool,
    /// How often a stream that is held back shows that it is alive
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = values::positive_seconds)]
    keep_alive: Duration,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct LimitArgs {
    /// The size of a request, after decompression
    #[arg(long, value_name = "SIZE", default_value = "64MB", value_parser = values::size)]
    max_body: usize,
    /// Requests in flight
    #[arg(long, value_name = "N", default_value = "4096", value_parser = values::count)]
    max_requests: usize,
    /// The memory that all requests in flight take
    #[arg(long, value_name = "SIZE", default_value = "1GB", value_parser = values::size)]
    max_in_flight: usize,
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
    header_timeout: Duration,
    /// A client's time to send its body, and its longest pause in reading the answer
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = values::positive_seconds)]
    body_timeout: Duration,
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

impl ServeArgs {
    pub fn prices(&self) -> Result<Prices> {
        self.conversations.prices.load()
    }

    /// The files that these settings name.
    pub fn files(&self) -> Vec<PathBuf> {
        self.router.registry.iter().chain(&self.conversations.prices.price_file).cloned().collect()
    }

    /// The gateway that these settings describe. Reads the registry, and asks its servers for their tools.
    pub async fn builder(&self) -> Result<GatewayBuilder> {
        let router = self.router.options(self.router.load_registry().await?)?;
        let mut builder = Gateway::builder().router(router).mode(self.mode).learn(self.learn);
        if let Some(base) = &self.upstream {
            builder = builder.upstream(base.url());
        }
        let own_upstreams = [
            (Vendor::OpenAi, &self.openai_upstream),
            (Vendor::Anthropic, &self.anthropic_upstream),
            (Vendor::Gemini, &self.gemini_upstream),
        ];
        for (vendor, base) in own_upstreams {
            if let Some(base) = base {
                builder = builder.vendor_upstream(vendor, base.url());
            }
        }
        builder = self.clouds.apply(builder);
        if let Some(key) = &self.client_key {
            builder = builder.client_key(key);
        }
        if let Some(name) = &self.tenant_header {
            builder = builder.tenant_header(name.clone());
        }
        let builder = self.limits.apply(self.policy.apply(self.conversations.apply(builder)));
        Ok(self.observe.apply(self.state.apply(builder), &self.state))
    }
}

impl ConversationArgs {
    fn apply(&self, builder: GatewayBuilder) -> GatewayBuilder {
        self.prices
            .apply(builder)
            .embed_wait(self.embed_wait)
            .late_tools(self.late_tools)
            .use_tool(!self.no_use_tool)
            .text_tools(self.text_tools)
            .billed_usage(self.billed_usage)
            .keep_alive(self.keep_alive)
    }
}

impl LimitArgs {
    fn apply(&self, builder: GatewayBuilder) -> GatewayBuilder {
        builder
            .max_body(self.max_body)
            .max_requests(self.max_requests)
            .max_in_flight(self.max_in_flight)
            .max_event(self.max_event)
            .max_held(self.max_held)
            .max_catalog(self.max_catalog)
            .header_timeout(self.header_timeout)
            .body_timeout(self.body_timeout)
            .connect_timeout(self.connect_timeout)
            .idle_timeout(self.idle_timeout)
            .total_timeout(self.total_timeout)
            .drain_timeout(self.drain_timeout)
    }
}
