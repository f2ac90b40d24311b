//! The record of each request, and the log that keeps them.
//!
//! The log is a folder of JSON Lines files. Each gateway writes files of its own, so none waits for another.

#[cfg(feature = "gateway")]
mod credentials;
#[cfg(feature = "gateway")]
mod files;
#[cfg(feature = "gateway")]
mod listing;
#[cfg(feature = "gateway")]
mod logged_tools;
#[cfg(feature = "cli")]
mod reader;
mod record;
mod story;
mod verification;
#[cfg(feature = "gateway")]
mod writer;

#[cfg(feature = "gateway")]
pub(crate) use listing::{Listed, Listing};
#[cfg(feature = "cli")]
pub(crate) use logged_tools::LoggedTools;
#[cfg(feature = "cli")]
pub(crate) use reader::{Line, Log, scan};
pub(crate) use record::{Change, Fallback, Layout, McpEvent, Picked, Record, Whereabouts};
pub(crate) use story::{Attempt, Hidden, Makeup, Names, Opened};
pub(crate) use verification::{Difference, Repeat, Skip, Verification};
#[cfg(feature = "gateway")]
pub(crate) use writer::Writer;
