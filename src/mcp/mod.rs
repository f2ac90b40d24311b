//! A client for MCP servers, over standard I/O or streamable HTTP, which keeps them running.

mod connection;
mod content;
mod exchange;
mod filter;
mod launch;
mod listener;
mod process;
mod server;
mod session;
mod variables;

pub(crate) use connection::{Connection, Health, Purpose};
pub(crate) use content::tool_of;
pub(crate) use exchange::{Caller, Exchange, Failure, Update};
pub(crate) use filter::ToolFilter;
pub(crate) use launch::PARENTS;
pub(crate) use listener::Question;
pub use server::McpServer;
pub(crate) use session::{Offer, our_implementation};
pub(crate) use variables::Place;
