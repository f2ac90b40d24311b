//! `toolsieve mcp`, and the files in which clients keep their servers.

pub mod client;
mod files;
mod http;
mod protocol;
mod sdks;
