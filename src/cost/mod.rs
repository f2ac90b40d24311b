//! What a conversation costs under a provider's cache.

mod opening;
mod outlook;
mod prices;
mod wait;

pub(crate) use opening::{Choice, Decision, Policy, Situation, miss};
pub(crate) use outlook::{Expectation, Forecast, Outlook};
pub(crate) use prices::{Price, PriceRule, Prices};
pub(crate) use wait::{Prompt, Stakes};
