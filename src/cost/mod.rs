//! What a conversation costs under a provider's cache.

mod opening;
mod outlook;
mod prices;

pub(crate) use opening::{Choice, Decision, Situation, miss};
pub(crate) use outlook::{Expectation, Forecast, Outlook};
pub(crate) use prices::{Price, PriceRule, Prices};
