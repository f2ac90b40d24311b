//! The gateway as a value: a tower `Service` that takes a client's HTTP request and gives the provider's answer.
//!
//! ```no_run
//! use toolsieve::Gateway;
//!
//! # async fn example() -> Result<(), toolsieve::Error> {
//! let gateway = Gateway::new("https://api.openai.com").await?;
//! let application: axum::Router = axum::Router::new().nest_service("/openai", gateway);
//! # Ok(())
//! # }
//! ```

mod admission;
mod body;
mod builder;
mod by_model;
mod destinations;
mod headers;
mod metrics;
mod observe;
mod secret_path;
mod server;
mod service;
mod settings;
#[cfg(feature = "otel")]
mod spans;
#[cfg(feature = "otel")]
mod traces;

pub use body::Body;
pub use builder::GatewayBuilder;
pub(crate) use by_model::ByModel;
pub use server::Server;
pub use service::Gateway;

pub use crate::mode::{LateTools, Mode};
pub use crate::routing::Chooser;
pub use crate::wire::Vendor;
