//! What the turn tells the relay of its tools.

use crate::catalog::Catalog;

/// What the turn allows to go out unjudged.
pub(crate) trait Gate {
    fn passes(&self, call: &str) -> bool;

    /// The tools that a marker may name; `None` where the model was not told of the marker.
    fn marker_tools(&self) -> Option<&Catalog>;

    /// Whether the conversation itself holds a marker whose wish begins with `word`, which the model may only repeat.
    fn quotes_marker(&self, word: &str) -> bool;

    /// Whether an answer that opens with a call to `name` in its text may be asked for again, with more tools declared.
    fn holds_written_call(&self, name: &str) -> bool;

    /// Calls are written as text, so no text can go out before it is whole.
    fn holds_everything(&self) -> bool;
}
