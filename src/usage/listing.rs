//! A catalog's names and sizes. Each file of the log holds them once, and its records refer to them.

use serde::{Deserialize, Serialize};

use super::record::VERSION;
use crate::catalog::Tool;
use crate::wire::Toolset;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub version: u32,
    /// As in [`Layout::catalog`](super::Layout::catalog).
    pub catalog: String,
    pub offered: Vec<Listed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// As the client sent it.
    pub tokens: usize,
}

impl Listing {
    pub fn new(catalog: &str, toolset: &Toolset) -> Self {
        let offered = toolset.catalog.tools().zip(&toolset.entries).map(|(tool, entry)| Listed {
            name: tool.name.clone(),
            server: server(tool).map(str::to_owned),
            tokens: entry.original_tokens(),
        });
        Self { version: VERSION, catalog: catalog.to_owned(), offered: offered.collect() }
    }
}

/// Clients name a server's tools `mcp__server__tool` or `server__tool`, or put them into a namespace.
fn server(tool: &Tool) -> Option<&str> {
    let name = tool.name.strip_prefix("mcp__").unwrap_or(&tool.name);
    let named = name.split_once("__").or_else(|| name.split_once('.')).map(|(server, _)| server);
    named.filter(|server| !server.is_empty()).or(tool.agent())
}
