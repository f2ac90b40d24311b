//! The record of each request, and the log that keeps them.

mod record;

pub(crate) use record::{Change, Picked, Record};
