//! The record of each request, and the log that keeps them.
//!
//! The log is a folder of JSON Lines files. Each gateway writes files of its own, so none waits for another.

#[cfg(feature = "cli")]
mod credentials;
#[cfg(feature = "cli")]
mod files;
#[cfg(feature = "cli")]
mod listing;
#[cfg(feature = "cli")]
mod reader;
mod record;
#[cfg(feature = "cli")]
mod writer;

#[cfg(feature = "cli")]
pub(crate) use listing::{Listed, Listing};
#[cfg(feature = "cli")]
pub(crate) use reader::Log;
pub(crate) use record::{Change, Layout, Picked, Record};
#[cfg(feature = "cli")]
pub(crate) use writer::Writer;
