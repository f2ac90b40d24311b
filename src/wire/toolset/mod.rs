//! A request's tools in their own layout, with every entry prepared once for later requests.

mod entry;
mod listing;
mod lists;
mod reader;

pub(crate) use listing::Listing;
pub(crate) use lists::{Declaration, Shape, Shapes, Toolset};
pub(crate) use reader::KnownEntries;
