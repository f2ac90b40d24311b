//! What one selection may draw on, besides the conversation.

use crate::learn::Experience;

#[derive(Clone, Copy)]
pub(crate) struct Evidence<'a> {
    /// There is time for the model.
    pub embeddings: bool,
    pub experience: Option<&'a Experience>,
    /// Tools that may be picked; all, if `None`.
    pub permitted: Option<&'a [bool]>,
}

impl Evidence<'_> {
    pub const ALL: Self = Self { embeddings: true, experience: None, permitted: None };
}
