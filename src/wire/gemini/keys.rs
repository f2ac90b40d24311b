//! The API takes every key in two spellings.

use crate::json::Object;

/// Which of a key's two spellings `holder` uses.
pub(super) fn spelling(holder: &Object, [camel, snake]: [&'static str; 2]) -> &'static str {
    if holder.has(snake) { snake } else { camel }
}

pub(super) fn either(holder: &Object, keys: [&'static str; 2]) -> Object {
    holder.open(spelling(holder, keys))
}
