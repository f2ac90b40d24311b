//! A named piece of the prompt, and the places where one may stand.

use serde::{Deserialize, Serialize};

pub use crate::conversation::Image;

/// Where text may go in a chat. The user's words and the history are not such places.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ChatPosition {
    /// After the application's system prompt.
    #[default]
    System,
    /// Before the user's latest message.
    BeforeInput,
    /// After the user's latest message.
    AfterInput,
    /// After the calls and results since that message.
    AfterIntermediate,
}

/// Where text may go on a desk. Its purpose, prefix and original state are not such places.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeskPosition {
    /// After the desk's system prompt.
    #[default]
    System,
    /// After its instruction, where examples go.
    Instruction,
    /// After the steps taken so far.
    Intermediate,
    /// After its current state.
    CurrentDesk,
}

/// Text for the model, under a name by which later rewrites can replace it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section {
    name: String,
    text: String,
    pub(crate) images: Vec<Image>,
    pub(crate) chat: ChatPosition,
    pub(crate) desk: DeskPosition,
    pub(crate) order: i32,
    pub(crate) is_slot: bool,
}

impl Section {
    /// A section of the system prompt, with order 0.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let (images, chat, desk, order) = Default::default();
        Self { name: name.into(), text: text.into(), images, chat, desk, order, is_slot: false }
    }

    /// Puts it elsewhere in a chat.
    #[must_use]
    pub fn in_chat(self, chat: ChatPosition) -> Self {
        Self { chat, ..self }
    }

    /// Puts it elsewhere on a desk.
    #[must_use]
    pub fn on_desk(self, desk: DeskPosition) -> Self {
        Self { desk, ..self }
    }

    /// Of the sections in one place, those with a lower order come first.
    #[must_use]
    pub fn with_order(self, order: i32) -> Self {
        Self { order, ..self }
    }

    /// Adds an image. No provider takes one in a system prompt, so such a section goes before the input.
    #[must_use]
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Its name, which the model does not see.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }
}
