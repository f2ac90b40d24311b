//! One call to the provider, and what becomes of it.
//!
//! `findings`, `ladder`, `verdict` and `fallback` decide, synchronously. `driver` does what they say, and with
//! `intake`, `planner`, `client_stream` and `commit` it does all the waiting. `verify` follows
//! some answers with the client's own request, and `comparison` says what that shows.

mod callee;
mod client_stream;
mod commit;
mod comparison;
mod driver;
mod fallback;
mod findings;
mod intake;
mod ladder;
mod planner;
#[cfg(test)]
mod tests;
mod verdict;
mod verify;
mod wishes;

pub(super) use commit::{Delivered, commit};
pub(super) use driver::drive;
pub(super) use fallback::fallback_for;
pub(super) use intake::{Intake, take_in};
pub(super) use planner::Planned;
