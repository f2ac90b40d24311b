//! What an engine is set up with.

use std::sync::Arc;
use std::time::Duration;

use crate::assembly::Rewrite;
use crate::cost::Prices;
use crate::mode::{LateTools, Mode};
use crate::routing::RoutingSettings;
use crate::select::Limits;
use crate::store::{Bounds, Location};
use crate::upstream::{Network, Timeouts};
use crate::usage::Record;

const COMPANIONS: usize = 15;

/// Gets each request's record, on an async worker, once the request is over.
pub(crate) type Observer = Arc<dyn Fn(Record) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Settings {
    pub mode: Mode,
    pub routing: RoutingSettings,
    pub rewrites: Vec<Arc<dyn Rewrite>>,
    pub late_tools: LateTools,
    pub use_tool: bool,
    /// Schemas go into the prompt, and calls are read from the model's text.
    pub text_tools: bool,
    pub native_premium: f64,
    pub wait_price: f64,
    /// `None` leaves it to [`Settings::companions`].
    pub companions: Option<usize>,
    pub prices: Prices,
    pub billed_usage: bool,
    pub state: Location,
    pub state_bounds: Bounds,
    pub tenant_header: Option<http::HeaderName>,
    pub keep_alive: Duration,
    pub timeouts: Timeouts,
    pub network: Network,
    /// Of a request, after decompression.
    pub max_body: usize,
    pub max_event: usize,
    /// Of one attempt's answer, all of which is kept until its verdict.
    pub max_held: usize,
    pub log_prompts: bool,
    /// The share of the trimmed requests that are compared with the client's own.
    pub verify: f64,
    pub observer: Option<Observer>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: Mode::Auto,
            routing: RoutingSettings::default(),
            rewrites: Vec::new(),
            late_tools: LateTools::Auto,
            use_tool: true,
            text_tools: false,
            native_premium: 0.4,
            wait_price: 1.5,
            companions: None,
            prices: Prices::default(),
            billed_usage: false,
            state: Location::Memory,
            state_bounds: Bounds::default(),
            tenant_header: None,
            keep_alive: Duration::from_secs(10),
            timeouts: Timeouts::default(),
            network: Network::default(),
            max_body: 64 << 20,
            max_event: 32 << 20,
            max_held: 128 << 20,
            log_prompts: false,
            verify: 0.0,
            observer: None,
        }
    }
}

impl Settings {
    /// How many tools a turn may get beyond `max_tools`, for going with its picks.
    pub fn companions(&self) -> usize {
        // Whoever lowers `max_tools` wants few tools.
        let wants_few = self.routing.limits.max_tools < Limits::default().max_tools;
        self.companions.unwrap_or(if wants_few { 0 } else { COMPANIONS })
    }
}

impl From<RoutingSettings> for Settings {
    fn from(routing: RoutingSettings) -> Self {
        Self { routing, ..Self::default() }
    }
}
