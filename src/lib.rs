//! Sends a model only the tools that a turn needs.
//!
//! ```
//! use toolsieve::{Catalog, Selector, Tool};
//!
//! let catalog = Catalog::new([
//!     Tool::new("get_forecast", "The weather for the coming days."),
//!     Tool::new("send_mail", "Sends an e-mail."),
//!     Tool::new("list_invoices", "Lists a customer's invoices."),
//! ])?;
//! let selector = Selector::new(catalog)?;
//! let selection = selector.select("Do I need an umbrella tomorrow?");
//! assert_eq!(selection.names().next(), Some("get_forecast"));
//! # Ok::<(), toolsieve::Error>(())
//! ```
//!
//! [`Selector`] needs no server and no async runtime, and is all that is built without default
//! features. The `turn` feature adds what calls models: the modules `registry`, `agents` and `assembly`.
//! The `gateway` feature adds `Gateway`, the proxy as a tower `Service`, and `otel` its traces.
#![warn(missing_docs)]
// The smaller builds leave out the callers of much that they share. The full build finds what is truly dead.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// A module imports only from those above it.
mod error;
mod json;
mod text;
mod untrimmed;

#[cfg(feature = "turn")]
mod fault;
#[cfg(feature = "turn")]
mod mode;
#[cfg(feature = "cli")]
mod paired;

mod catalog;
mod conversation;
#[cfg(feature = "turn")]
mod helpers;
mod schema;

#[cfg(feature = "turn")]
pub mod assembly;

mod embed;
#[cfg(feature = "turn")]
mod store;
#[cfg(feature = "turn")]
mod upstream;
mod wire;

#[cfg(feature = "turn")]
mod mcp;
#[cfg(feature = "turn")]
mod provider;
#[cfg(feature = "turn")]
pub mod registry;

mod learn;
mod select;

#[cfg(feature = "turn")]
mod cost;
#[cfg(feature = "turn")]
mod ledger;
#[cfg(feature = "turn")]
mod reroute;

#[cfg(feature = "turn")]
mod routing;
#[cfg(feature = "turn")]
mod usage;

#[cfg(feature = "turn")]
mod turn;

#[cfg(feature = "turn")]
pub mod agents;
#[cfg(feature = "cli")]
mod eval;
#[cfg(feature = "gateway")]
pub mod gateway;
#[cfg(feature = "cli")]
mod mcp_server;
#[cfg(feature = "cli")]
mod report;

#[cfg(feature = "cli")]
mod config;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use catalog::{Catalog, Tool};
pub use conversation::{Message, Role};
pub use embed::{Embedder, Embedding, Model, Runtime};
pub use error::{Error, ErrorKind, Party};
#[cfg(feature = "gateway")]
pub use gateway::Gateway;
#[cfg(feature = "turn")]
pub use provider::Provider;
pub use select::{Duty, Pick, Reason, Selection, Selector, SelectorBuilder};
pub use wire::simplify;
