//! Tools with their summaries, keywords, owners and handlers, and agents with their prompts.
//!
//! ```
//! use toolsieve::Tool;
//! use toolsieve::registry::{Entry, Invocation, Registry};
//!
//! let forecast = Entry::new(Tool::new("get_forecast", "The weather for the coming days."))
//!     .with_keywords(["weather", "天气"])
//!     .with_agent("trip")
//!     .with_handler(|_: Invocation| async { Ok("Sunny, 24 °C.") });
//! let registry = Registry::builder().agent("trip", "You plan trips.").entry(forecast).build()?;
//! assert_eq!(registry.catalog().get("get_forecast").and_then(Tool::agent), Some("trip"));
//! # Ok::<(), toolsieve::Error>(())
//! ```

mod builder;
mod clients;
mod connect;
mod contents;
mod document;
mod entry;
mod file;
mod handler;
mod mistakes;
mod names;
mod servers;
mod slot;

pub use builder::RegistryBuilder;
pub use contents::Registry;
pub(crate) use contents::Served;
pub use entry::Entry;
pub use handler::{HandlerError, Invocation, Step};
pub(crate) use names::{distinct, legal};

pub use crate::mcp::McpServer;
