//! Whether a tool is worth giving before the model asks for it. If it is needed, that spares a hidden call; if it is
//! not, its definition is paid for to the end of the conversation.

use super::opening::{OUTPUT, USUAL_REROUTES};
use super::outlook::Forecast;
use super::price::Price;

/// How far a tenant's own rate of reroutes may move the chances, which were fitted at the usual one.
const CORRECTION: (f64, f64) = (0.25, 2.0);

/// One request's prompt, in tokens.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Prompt {
    /// As the client has sent it.
    pub direct: f64,
    pub trimmed: f64,
}

/// In uncached input tokens.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stakes {
    /// The tokens of a hidden call, and the wait for it.
    hidden_call: f64,
    /// One token of a definition, over the rest of the conversation.
    held_token: f64,
}

impl Stakes {
    /// `wait_price` is a multiple of what the client's own request costs.
    pub fn new(prompt: Prompt, price: &Price, forecast: &Forecast, wait_price: f64) -> Self {
        let request = |tokens: f64| tokens * price.read + OUTPUT * price.output;
        // A model that keeps asking needs more tools than the chances say, and one that never asks needs fewer.
        let correction = (forecast.reroutes / USUAL_REROUTES).clamp(CORRECTION.0, CORRECTION.1);
        Self {
            hidden_call: correction * (request(prompt.trimmed) + wait_price * request(prompt.direct)),
            held_token: price.held_for(forecast.requests),
        }
    }

    /// For a tool of so many `tokens` that is needed with that `chance`.
    pub fn favour(&self, chance: f64, tokens: usize) -> bool {
        chance * self.hidden_call >= (1.0 - chance) * tokens as f64 * self.held_token
    }
}
