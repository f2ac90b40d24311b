//! toolsieve as an MCP server: a short, fixed list of tools before all of a user's servers.
//!
//! `listing`, `finding` and `calling` decide what the model is told, and do no I/O. `hub` holds what all clients
//! share, and `front` answers one of them.

mod calling;
mod finding;
mod front;
mod gather;
mod http;
mod hub;
mod listing;
mod lock;
mod prompts;
mod relay;
mod resources;
mod searches;
mod stdio;
mod tools;

pub(crate) use http::{Access, HttpServer};
pub(crate) use hub::{Hub, HubSettings};
pub(crate) use stdio::serve_stdio;
