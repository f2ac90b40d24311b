//! What handlers keep for the length of a conversation.

use std::sync::{Arc, Mutex, PoisonError};

/// One value of each type, shared by the handlers of one conversation or desk. Clones share the values.
///
/// Handlers and the application write it. Rewrites and renderers can only read it, through
/// [`Context::state`](super::Context::state), and the model never sees it unless one of them shows it.
#[derive(Debug, Clone, Default)]
pub struct State(Arc<Mutex<http::Extensions>>);

impl State {
    /// A copy of the value of type `T`, if there is one.
    pub fn get<T: Clone + Send + Sync + 'static>(&self) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get().cloned()
    }

    /// Replaces the value of type `T`.
    pub fn set<T: Clone + Send + Sync + 'static>(&self, value: T) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(value);
    }

    /// Edits the value of type `T`, which starts as its default. The state is locked meanwhile, so
    /// `edit` must not use it.
    pub fn update<T: Clone + Default + Send + Sync + 'static, R>(&self, edit: impl FnOnce(&mut T) -> R) -> R {
        edit(self.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_default())
    }
}
