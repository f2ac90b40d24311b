//! Measures the gateway on labelled cases, beside simpler ways of choosing tools.
//!
//! Every figure comes from the engine that serves requests, so it cannot drift from what users get.

mod bill;
mod cases;
mod evaluation;
mod files;
mod journal;
mod live;
mod live_report;
mod misses;
mod print;
mod progress;
mod rate;
mod recorded;
mod score;
mod simulator;
mod strategy;
mod transcript;
mod trial;

pub(crate) use cases::Suite;
pub(crate) use evaluation::Evaluation;
pub(crate) use files::load;
pub(crate) use live::Live;
pub(crate) use trial::Route;
