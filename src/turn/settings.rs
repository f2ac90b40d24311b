//! What an [`Engine`](super::Engine) is set up with, and what one request may choose.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::chooser::Chooser;
use crate::assembly::{Rewrite, State};
use crate::cost::Prices;
use crate::embed::Encoder;
use crate::registry::Registry;
use crate::select::Limits;
use crate::store::{Bounds, Location};
use crate::upstream::Timeouts;
use crate::usage::Record;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Mode {
    /// Trim while keeping the provider's cache; send all tools where trimming would not pay
    #[default]
    Auto,
    /// Pick afresh for each user turn: for providers without a cache, and small context windows
    PerTurn,
    /// Simplify schemas and drop no tool
    Lossless,
    /// Forward untouched, and record what `auto` would have saved and missed
    Shadow,
    /// Forward untouched
    Off,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::PerTurn => "per-turn",
            Self::Lossless => "lossless",
            Self::Shadow => "shadow",
            Self::Off => "off",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum LateTools {
    /// By the provider's own route, on the models known to have one
    #[default]
    Auto,
    /// By the provider's own route, on every model of a format that has one
    Native,
    /// As a definition in a note, called through `use_tool`
    Note,
}

/// Gets each request's record, on an async worker, once the request is over.
pub(crate) type Observer = Arc<dyn Fn(Record) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Settings {
    pub mode: Mode,
    /// `None` leaves the choice to keywords and the LLM.
    pub encoder: Option<Arc<Encoder>>,
    pub embed_wait: Duration,
    pub chooser: Option<Chooser>,
    pub learn: bool,
    pub pins: Vec<String>,
    pub limits: Limits,
    pub registry: Option<Arc<Registry>>,
    pub rewrites: Vec<Arc<dyn Rewrite>>,
    pub late_tools: LateTools,
    pub use_tool: bool,
    /// Schemas go into the prompt, and calls are read from the model's text.
    pub text_tools: bool,
    pub native_premium: f64,
    pub prices: Prices,
    pub billed_usage: bool,
    pub state: Location,
    pub state_bounds: Bounds,
    pub tenant_header: Option<http::HeaderName>,
    pub keep_alive: Duration,
    pub timeouts: Timeouts,
    /// Of a request, after decompression.
    pub max_body: usize,
    pub max_event: usize,
    /// Of one attempt's answer, all of which is kept until its verdict.
    pub max_held: usize,
    /// A request with more tools passes untouched.
    pub max_catalog: usize,
    pub log_prompts: bool,
    pub observer: Option<Observer>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: Mode::Auto,
            encoder: None,
            embed_wait: Duration::from_secs(2),
            chooser: None,
            learn: false,
            pins: Vec::new(),
            limits: Limits::default(),
            registry: None,
            rewrites: Vec::new(),
            late_tools: LateTools::Auto,
            use_tool: true,
            text_tools: false,
            native_premium: 0.6,
            prices: Prices::default(),
            billed_usage: false,
            state: Location::Memory,
            state_bounds: Bounds::default(),
            tenant_header: None,
            keep_alive: Duration::from_secs(10),
            timeouts: Timeouts::default(),
            max_body: 64 << 20,
            max_event: 32 << 20,
            max_held: 128 << 20,
            max_catalog: 10_000,
            log_prompts: false,
            observer: None,
        }
    }
}

impl Settings {
    /// For callers whose picks must not depend on the machine's speed: embeddings are always waited for.
    pub fn patient(self) -> Self {
        Self { embed_wait: Duration::MAX, ..self }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) enum AgentChoice {
    #[default]
    None,
    Named(String),
    /// The router chooses.
    Routed,
}

/// A desk's request, laid out as items.
#[derive(Debug, Clone)]
pub(crate) struct DeskLayout {
    /// What the router reads.
    pub purpose: String,
    pub latest_step: Option<String>,
    /// How many items precede the sections of `Instruction`, `Intermediate` and `CurrentDesk`.
    pub places: [usize; 3],
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub id: String,
    pub mode: Option<Mode>,
    pub agent: AgentChoice,
    /// Agents that are at work on the same message, and are not to be handed it again.
    pub busy_agents: Vec<String>,
    /// Those that it has been handed to, shared by all the requests that work on it side by side.
    pub takers: Arc<Mutex<HashSet<String>>>,
    /// Tools that the caller's own routing found, for a conversation that opens with this request.
    pub wanted: Vec<String>,
    pub planning: bool,
    /// Every pick is called through `use_tool`, whatever the prices say. `eval --live` measures that route so.
    pub by_note: bool,
    pub locale: Option<String>,
    pub desk: Option<DeskLayout>,
    /// What the handlers have kept, for rewrites and renderers to read.
    pub state: Option<State>,
}

impl Options {
    /// Whether the request asks for some of its tools to be out of the model's reach.
    pub fn is_restricted(&self) -> bool {
        self.planning || self.agent != AgentChoice::None
    }
}
