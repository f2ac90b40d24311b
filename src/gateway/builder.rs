//! A gateway's settings.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;
use tokio::sync::Semaphore;

use super::by_model::ByModel;
use super::destinations::Destinations;
use super::service::Gateway;
use super::settings::{Front, Outlets};
use crate::assembly::Rewrite;
use crate::cost::Prices;
use crate::embed::{Embedder, Model};
use crate::error::{Error, ErrorKind, Result};
use crate::mode::{LateTools, Mode};
use crate::registry::Registry;
use crate::routing::{Chooser, Embeddings, RouterOptions};
use crate::store::Location;
use crate::turn::{Observer, Settings};
use crate::upstream::Proxy;
use crate::upstream::aws::Keys;
use crate::wire::Vendor;

/// Settings for a [`Gateway`]. Each has the name and the default of its flag of `toolsieve serve`, except that
/// nothing is stored or logged to a file unless a folder is given.
#[derive(Default)]
#[must_use]
pub struct GatewayBuilder {
    upstreams: Vec<(Option<Vendor>, String)>,
    routes: Vec<(String, String)>,
    aliases: Vec<(String, String)>,
    aws_sign: bool,
    prices: Vec<String>,
    price_file: Option<PathBuf>,
    registry: Option<Registry>,
    router: RouterOptions,
    settings: Settings,
    front: Front,
    outlets: Outlets,
}

impl Gateway {
    /// A gateway with the default settings, for the provider at `upstream`. It loads the embedding model, and
    /// downloads it on first use.
    ///
    /// # Errors
    /// If `upstream` is no URL, or the model cannot be loaded.
    pub async fn new(upstream: impl Into<String>) -> Result<Self> {
        Self::builder().upstream(upstream).build().await
    }

    /// A gateway with settings of your own.
    pub fn builder() -> GatewayBuilder {
        GatewayBuilder::default()
    }

    /// Gives this gateway and its clones the settings of `builder`. Open requests end under the old ones.
    ///
    /// The embedding model, the store, the usage log, the metrics, `max_requests` and `max_in_flight` stay as they
    /// are, and so does all that traffic has shown.
    ///
    /// # Errors
    /// As for [`GatewayBuilder::build`]. The old settings then stay.
    pub async fn reload(&self, mut builder: GatewayBuilder) -> Result<()> {
        let old = self.settings();
        builder.settings.routing.encoder.clone_from(&old.routing.encoder);
        let follows_registry = matches!(builder.router.embeddings, Embeddings::Default(_));
        let (settings, front, _) = builder.resolve().await?;
        let model_of = |settings: &Settings| settings.routing.registry.as_ref()?.model().map(str::to_owned);
        if follows_registry && old.routing.encoder.is_some() && model_of(&old) != model_of(&settings) {
            tracing::warn!("the registry's `model` has changed, and needs a restart");
        }
        self.replace(settings, front)
    }
}

impl GatewayBuilder {
    /// Loads the model and opens the store.
    ///
    /// # Errors
    /// If there is no upstream, a setting is invalid, or the model cannot be loaded.
    pub async fn build(self) -> Result<Gateway> {
        let (settings, front, outlets) = self.resolve().await?;
        Gateway::start(settings, front, outlets).await
    }

    async fn destinations(&self) -> Result<Destinations> {
        if self.upstreams.is_empty() && self.routes.is_empty() {
            let advice = "--upstream is required, such as `--upstream https://api.openai.com`";
            return Err(Error::new(ErrorKind::Setting, advice));
        }
        let mut destinations = Destinations::default();
        for (vendor, url) in &self.upstreams {
            let base = url.parse().map_err(|error| Error::caused(ErrorKind::Setting, "the upstream", error))?;
            destinations.upstreams.insert(*vendor, base);
        }
        destinations.routes =
            self.routes.iter().map(|(models, url)| ByModel::new(models, url)).collect::<Result<_>>()?;
        destinations.aliases =
            self.aliases.iter().map(|(models, name)| ByModel::new(models, name)).collect::<Result<_>>()?;
        if self.aws_sign {
            if !destinations.has_bedrock() {
                let advice =
                    "--aws-sign needs --bedrock-upstream, or another upstream or route at one of Bedrock's hosts";
                return Err(Error::new(ErrorKind::Setting, advice));
            }
            destinations.aws_keys = Some(Arc::new(Keys::load().await?));
        }
        Ok(destinations)
    }

    async fn resolve(mut self) -> Result<(Settings, Front, Outlets)> {
        self.front.destinations = self.destinations().await?;
        let Self { prices, price_file, registry, mut router, mut settings, front, outlets, .. } = self;
        if settings.keep_alive.is_zero() {
            return Err(Error::new(ErrorKind::Setting, "--keep-alive must be more than 0 seconds"));
        }
        if !(0.0..=1.0).contains(&settings.verify) {
            return Err(Error::new(ErrorKind::Setting, "--verify must be a share from 0 to 1"));
        }
        settings.prices =
            Prices::new(price_file.as_deref(), prices.iter().map(|rule| rule.parse()).collect::<Result<_>>()?)?;
        if let Some(registry) = registry {
            router.registry = Some(Arc::new(registry.with_servers_listed().await?));
        }
        if matches!(settings.mode, Mode::Off | Mode::Lossless) && !router.has_model_at_hand() {
            (router.embeddings, settings.routing.learn) = (Embeddings::None, false);
        }
        settings.routing = router.load_off_worker(settings.routing).await?;
        Ok((settings, front, outlets))
    }

    /// The provider's address, with or without `/v1`.
    pub fn upstream(mut self, url: impl Into<String>) -> Self {
        self.upstreams.push((None, url.into()));
        self
    }

    /// The address for the formats of one vendor, in place of the general one.
    pub fn vendor_upstream(mut self, vendor: Vendor, url: impl Into<String>) -> Self {
        self.upstreams.push((Some(vendor), url.into()));
        self
    }

    /// Reaches every provider through this HTTP proxy, or with `None` directly, whatever `HTTPS_PROXY` says. The URL
    /// may hold a user and a password.
    pub fn proxy(mut self, url: Option<String>) -> Self {
        self.settings.network.proxy = url.map_or(Proxy::None, Proxy::Url);
        self
    }

    /// Trusts a certificate authority, given in DER. Those given replace the system's.
    pub fn authority(mut self, certificate: impl Into<Vec<u8>>) -> Self {
        self.settings.network.authorities.push(certificate.into());
        self
    }

    /// Sends the requests for the `models` of a glob to `url`, with the client's key. The first route that matches wins.
    pub fn route(mut self, models: impl Into<String>, url: impl Into<String>) -> Self {
        self.routes.push((models.into(), url.into()));
        self
    }

    /// Takes the `models` of a glob for the model `name`, in prices, routes and reports. Requests keep their own name.
    pub fn model_alias(mut self, models: impl Into<String>, name: impl Into<String>) -> Self {
        self.aliases.push((models.into(), name.into()));
        self
    }

    /// Signs SigV4 requests to Bedrock's models anew, with the AWS keys of this process. The client's signature
    /// cannot be checked, so whoever reaches the gateway spends those keys: admit only those who may.
    pub fn aws_sign(mut self, sign: bool) -> Self {
        self.aws_sign = sign;
        self
    }

    /// What to do with requests; the header `x-toolsieve-mode` overrides it.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.settings.mode = mode;
        self
    }

    /// Learns from traffic which requests lead to which tools.
    pub fn learn(mut self, learn: bool) -> Self {
        self.settings.routing.learn = learn;
        self
    }

    /// For this share of the trimmed requests, from 0 to 1, also sends the client's own once it has its answer, and
    /// writes into the usage log how the calls differ. The provider bills those repeats.
    pub fn verify(mut self, share: f64) -> Self {
        self.settings.verify = share;
        self
    }

    /// Serves only requests that give this key in `x-toolsieve-key`.
    pub fn client_key(mut self, key: impl Into<String>) -> Self {
        self.front.client_key = Some(key.into());
        self
    }

    /// The header that tells tenants apart; otherwise their credentials do.
    pub fn tenant_header(mut self, name: HeaderName) -> Self {
        self.settings.tenant_header = Some(name);
        self
    }

    /// Adds a plugin. They run in the order of these calls, after an agent's scope and plan mode.
    pub fn plugin(mut self, plugin: impl Rewrite + 'static) -> Self {
        self.settings.rewrites.push(Arc::new(plugin));
        self
    }

    /// Summaries, keywords, agents and prompt slots. Its MCP servers are asked for their tools, and ended again.
    pub fn registry(mut self, registry: Registry) -> Self {
        self.registry = Some(registry);
        self
    }

    /// Routes with this model in place of the registry's, or the English one.
    pub fn model(mut self, model: Model) -> Self {
        self.router.embeddings = Embeddings::Model(model);
        self
    }

    /// Routes with an embedder of your own, or a shared one.
    pub fn embedder(mut self, embedder: Arc<dyn Embedder>) -> Self {
        self.router.embeddings = Embeddings::Embedder(embedder);
        self
    }

    /// Routes without an embedding model.
    pub fn lexical_only(mut self) -> Self {
        self.router.embeddings = Embeddings::None;
        self
    }

    /// Always sends the tools that match `pattern`, a name or a glob such as `git_*`.
    pub fn pin(mut self, pattern: impl Into<String>) -> Self {
        self.router.pins.push(pattern.into());
        self
    }

    /// Picks at most this many tools.
    pub fn max_tools(mut self, count: usize) -> Self {
        self.router.max_tools = Some(count);
        self
    }

    /// Picks no more tools than fit into this many tokens.
    pub fn token_budget(mut self, tokens: usize) -> Self {
        self.router.token_budget = Some(tokens);
        self
    }

    /// Whether an agent's standing tools are always sent: those for asking the user, finishing, its to-do list, the
    /// shell and files. They are by default.
    pub fn standing_tools(mut self, keep: bool) -> Self {
        self.router.no_standing_tools = !keep;
        self
    }

    /// Lets an LLM help to choose the tools.
    pub fn chooser(mut self, chooser: Chooser) -> Self {
        self.router.chooser = Some(chooser);
        self
    }

    /// How long a request waits for embeddings before keywords alone choose its tools.
    pub fn embed_wait(mut self, time: Duration) -> Self {
        self.settings.routing.embed_wait = time;
        self
    }

    /// How tools join a conversation that is under way.
    pub fn late_tools(mut self, route: LateTools) -> Self {
        self.settings.late_tools = route;
        self
    }

    /// Whether `use_tool` may be offered. If not, later tools are declared, whatever that costs.
    pub fn use_tool(mut self, may: bool) -> Self {
        self.settings.use_tool = may;
        self
    }

    /// For models without tool calling: puts schemas into the prompt, and reads calls from the text.
    pub fn text_tools(mut self, text_tools: bool) -> Self {
        self.settings.text_tools = text_tools;
        self
    }

    /// How much more than the cheapest a conversation may cost to keep its calls native.
    pub fn native_premium(mut self, share: f64) -> Self {
        self.settings.native_premium = share;
        self
    }

    /// What the wait for a hidden call is worth, as a multiple of the cost of one request with all its tools. The
    /// higher it is, the more tools [`Mode::Auto`] gives on a guess.
    pub fn wait_price(mut self, multiple: f64) -> Self {
        self.settings.wait_price = multiple;
        self
    }

    /// How many more tools than the router picks a turn may get, for being of the same server or family as its
    /// picks. With 0, no tool comes for that reason, nor with one that the model asks for.
    pub fn companions(mut self, count: usize) -> Self {
        self.settings.companions = Some(count);
        self
    }

    /// A model's prices, such as `my-model* read=0.1 write=1.25`.
    pub fn price(mut self, rule: impl Into<String>) -> Self {
        self.prices.push(rule.into());
        self
    }

    /// A file of prices, in place of the built-in one.
    pub fn price_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.price_file = Some(path.into());
        self
    }

    /// Reports the input of hidden calls in `usage` too.
    pub fn billed_usage(mut self, billed: bool) -> Self {
        self.settings.billed_usage = billed;
        self
    }

    /// How often a stream that is held back shows that it is alive.
    pub fn keep_alive(mut self, interval: Duration) -> Self {
        self.settings.keep_alive = interval;
        self
    }

    /// Keeps the ledger and what is learned in this folder. Without a store they last as long as the gateway.
    pub fn state_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.state = Location::Folder(folder.into());
        self
    }

    /// Keeps them at this `redis://` or `rediss://` URL, where replicas share them.
    pub fn state_redis(mut self, url: impl Into<String>) -> Self {
        self.settings.state = Location::Redis(url.into());
        self
    }

    /// The size that the store in a folder is kept under.
    pub fn state_size(mut self, bytes: u64) -> Self {
        self.settings.state_bounds.bytes = bytes;
        self
    }

    /// How long an unused entry of the ledger is kept.
    pub fn state_age(mut self, age: Duration) -> Self {
        self.settings.state_bounds.age = age;
        self
    }

    /// Writes the usage log, which `toolsieve report` reads, into this folder.
    pub fn usage_log(mut self, folder: impl Into<PathBuf>) -> Self {
        self.outlets.usage_log = Some(folder.into());
        self
    }

    /// The size that the usage log is kept under.
    pub fn usage_log_size(mut self, bytes: usize) -> Self {
        self.outlets.usage_log_size = bytes;
        self
    }

    /// Keeps each request's body in the usage log.
    pub fn log_prompts(mut self, log: bool) -> Self {
        self.settings.log_prompts = log;
        self
    }

    /// Serves Prometheus metrics at `/metrics` on this address.
    pub fn metrics_listen(mut self, address: SocketAddr) -> Self {
        self.outlets.metrics_listen = Some(address);
        self
    }

    /// Exports OpenTelemetry traces, if the `OTEL_*` variables ask for them.
    #[cfg(feature = "otel")]
    pub fn traces(mut self, traces: bool) -> Self {
        self.outlets.traces = traces;
        self
    }

    /// The size of a request, after decompression.
    pub fn max_body(mut self, bytes: usize) -> Self {
        self.settings.max_body = bytes;
        self
    }

    /// The requests in flight.
    pub fn max_requests(mut self, count: usize) -> Self {
        self.front.max_requests = count.min(Semaphore::MAX_PERMITS);
        self
    }

    /// The memory that all requests in flight take.
    pub fn max_in_flight(mut self, bytes: usize) -> Self {
        self.front.max_in_flight = bytes;
        self
    }

    /// The size of one event of a stream.
    pub fn max_event(mut self, bytes: usize) -> Self {
        self.settings.max_event = bytes;
        self
    }

    /// The size of one answer, which is kept until it is whole.
    pub fn max_held(mut self, bytes: usize) -> Self {
        self.settings.max_held = bytes;
        self
    }

    /// A request with more tools than this passes untouched.
    pub fn max_catalog(mut self, count: usize) -> Self {
        self.settings.routing.max_catalog = count;
        self
    }

    /// A client's time to send its headers to a [`Server`](super::Server).
    pub fn header_timeout(mut self, time: Duration) -> Self {
        self.front.header_timeout = time;
        self
    }

    /// A client's time to send its body, and its longest pause in reading the answer.
    pub fn body_timeout(mut self, time: Duration) -> Self {
        self.front.body_timeout = time;
        self
    }

    /// The provider's time to accept a connection.
    pub fn connect_timeout(mut self, time: Duration) -> Self {
        self.settings.timeouts.connect = time;
        self
    }

    /// The provider's longest silence.
    pub fn idle_timeout(mut self, time: Duration) -> Self {
        self.settings.timeouts.idle = time;
        self
    }

    /// The provider's time for one whole call.
    pub fn total_timeout(mut self, time: Duration) -> Self {
        self.settings.timeouts.total = time;
        self
    }

    /// How long open requests may take once a [`Server`](super::Server) stops.
    pub fn drain_timeout(mut self, time: Duration) -> Self {
        self.front.drain_timeout = time;
        self
    }

    /// All the router's settings at once, as the commands share them.
    pub(crate) fn router(self, router: RouterOptions) -> Self {
        Self { router, ..self }
    }

    /// The files that the router's registry was read from.
    #[cfg(feature = "cli")]
    pub(crate) fn registry_files(&self) -> Vec<PathBuf> {
        self.router.registry.iter().flat_map(|registry| registry.files.clone()).collect()
    }

    /// For clients whose base URLs were set for them, and which differ on whether those end in a version.
    #[cfg(feature = "cli")]
    pub(crate) fn mending_versions(mut self) -> Self {
        self.front.mends_versions = true;
        self
    }

    /// Keeps in memory what would have gone into a state folder.
    pub(crate) fn without_state_folder(mut self) -> Self {
        if matches!(self.settings.state, Location::Folder(_)) {
            self.settings.state = Location::Memory;
        }
        self
    }

    /// Gives each request's record to `observer` too.
    pub(crate) fn observer(mut self, observer: Observer) -> Self {
        self.outlets.observer = Some(observer);
        self
    }
}

impl fmt::Debug for GatewayBuilder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("GatewayBuilder").field("mode", &self.settings.mode).finish_non_exhaustive()
    }
}
