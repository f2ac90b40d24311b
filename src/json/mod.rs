//! JSON kept as text, so that what we do not edit leaves as it arrived.
//!
//! A tree of values would round large numbers, refuse lone surrogates and cost an allocation per
//! node. Here a value is a slice of its document, and is opened one level at a time.

mod object;
mod scan;
mod value;

pub(crate) use object::{Object, object};
#[cfg(feature = "turn")]
pub(crate) use scan::count_values;
pub(crate) use value::Json;
