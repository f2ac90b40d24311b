//! One model call with its hidden calls. The gateway, the supervisor, the desk and `eval` all go through here.
//!
//! A `request`, its `plan` and the verdict on an attempt are synchronous values. The driver in `attempt` does
//! what they say, with the sockets, the clocks and the store of an [`Engine`].

mod answer_copy;
mod attempt;
mod dispatch;
mod engine;
mod exchange;
#[cfg(test)]
mod fixture;
mod in_flight;
mod meter;
mod options;
mod passthrough;
mod plan;
mod record;
mod refusals;
mod repeats;
mod request;
mod settings;
mod shadow;
mod shadow_backlog;
mod wrapper;

pub(crate) use dispatch::{answer, preview};
pub(crate) use engine::Engine;
pub(crate) use exchange::{Body, Inbound, Outbound, Takers};
pub(crate) use in_flight::{InFlight, Reservation};
pub(crate) use options::{AgentChoice, DeskLayout, Options};
pub(crate) use plan::estimated_tokens;
pub(crate) use settings::{Observer, Settings};
