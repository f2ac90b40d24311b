//! Measures the gateway on labelled cases, beside simpler ways of choosing tools.
//!
//! Every figure comes from the engine that serves requests, so it cannot drift from what users get.

mod bill;
mod cases;
mod evaluation;
mod files;
mod live;
mod misses;
mod print;
mod progress;
mod rate;
mod recorded;
mod score;
mod simulator;
mod strategy;
mod transcript;

pub(crate) use cases::Suite;
pub(crate) use evaluation::Evaluation;
pub(crate) use files::load;
pub(crate) use live::{Live, Route};
