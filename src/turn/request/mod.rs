//! A request as a value: its bytes, what the ledger recalls of it, and the tools that it permits.

mod context;
mod parse;
mod permitted;
mod restrictions;
mod scoped;

pub(super) use context::{Context, Parts};
pub(super) use parse::{LARGE_BYTES, Parsed, parse};
pub(super) use restrictions::{check_enforceable, check_unmanaged};
pub(super) use scoped::Request;
