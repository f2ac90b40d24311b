//! What a conversation costs under a provider's cache.

mod opening;
mod outlook;
mod price;
mod price_file;
mod price_rule;
mod prices;
mod wait;

pub(crate) use opening::{Choice, Decision, Policy, Situation, miss};
pub(crate) use outlook::{Expectation, Forecast, Outlook};
pub(crate) use price::Price;
pub(crate) use price_rule::PriceRule;
pub(crate) use prices::Prices;
pub(crate) use wait::{Prompt, Stakes};
