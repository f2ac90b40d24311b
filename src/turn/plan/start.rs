//! What a plan starts from, besides its request.

use crate::cost::{Forecast, Price};
use crate::ledger::Reset;
use crate::turn::request::Context;
use crate::usage::Fallback;

/// Why a plan is made.
#[derive(Debug, Clone, Default, PartialEq)]
pub(in crate::turn) struct Start {
    pub agent: Option<String>,
    /// Tools that must be declared if the opening is new.
    pub wanted: Vec<String>,
    /// Forces a new opening.
    pub reset: Option<Reset>,
    /// The provider has refused the plan before.
    pub fallback: Option<Fallback>,
    /// The model has failed to call a tool that came in a note.
    pub without_notes: bool,
}

/// What is known of the provider.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::turn) struct Conditions {
    pub forecast: Forecast,
    /// The tokens that its cache holds of this conversation, where that is known.
    pub cached_tokens: Option<u64>,
    /// This model has refused its format's own way of adding tools.
    pub refuses_native: bool,
    /// This model does not call through `use_tool`.
    pub refuses_notes: bool,
}

impl Conditions {
    /// What tokens cost this request, with or without a cache.
    pub fn price(&self, context: &Context) -> Price {
        if self.forecast.caches { *context.price() } else { context.price().without_cache() }
    }
}
