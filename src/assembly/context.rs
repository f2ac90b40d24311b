//! What a rewrite or a renderer may read.

use super::State;
use crate::conversation::{Message, Role};
use crate::text::is_chinese;

/// The layout of a model call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// A conversation.
    #[default]
    Chat,
    /// One task, with the state of its workspace.
    Desk,
}

/// The request that is being assembled, read-only.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub(crate) messages: &'a [Message],
    pub(crate) model: &'a str,
    pub(crate) family: Family,
    pub(crate) agent: Option<&'a str>,
    pub(crate) locale: Option<&'a str>,
    pub(crate) planning: bool,
    pub(crate) state: Option<&'a State>,
}

impl<'a> Context<'a> {
    /// A chat with these messages, for trying a rewrite by itself.
    pub fn new(messages: &'a [Message]) -> Self {
        Self { messages, model: "", family: Family::Chat, agent: None, locale: None, planning: false, state: None }
    }

    /// The conversation so far.
    pub fn messages(&self) -> &'a [Message] {
        self.messages
    }

    /// What the user said last.
    pub fn input(&self) -> &'a str {
        self.messages.iter().rfind(|message| message.role == Role::User).map_or("", Message::text)
    }

    /// The model that is being called.
    pub fn model(&self) -> &'a str {
        self.model
    }

    /// The layout of the call.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The agent that is speaking, if the request has one.
    pub fn agent(&self) -> Option<&'a str> {
        self.agent
    }

    /// The locale that the request names; else `zh` or `en`, by the script that the user writes.
    pub fn locale(&self) -> &'a str {
        self.locale.unwrap_or_else(|| if is_chinese(self.input()) { "zh" } else { "en" })
    }

    /// Whether the request is in plan mode.
    pub fn is_planning(&self) -> bool {
        self.planning
    }

    /// A copy of the value of type `T` that handlers have left in the conversation's [`State`].
    pub fn state<T: Clone + Send + Sync + 'static>(&self) -> Option<T> {
        self.state?.get()
    }
}
