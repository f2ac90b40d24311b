//! What the core knows of a conversation, whatever format it came in.

use bytestring::ByteString;

use crate::error::{Error, ErrorKind, Result};
use crate::json::Object;

/// Who a [`Message`] is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The application's instructions.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
    /// A tool, with its result.
    Tool,
}

/// One message of a conversation.
#[derive(Debug, Clone)]
pub struct Message {
    pub(crate) role: Role,
    pub(crate) text: ByteString,
    pub(crate) calls: Vec<Call>,
    pub(crate) results: Vec<ToolResult>,
    /// Ids and signatures that the provider issued, besides those of calls.
    pub(crate) ids: Vec<ByteString>,
    /// Images and whatever else is not text.
    pub(crate) attachments: Vec<Object>,
    /// What else tells it from another message, such as its speaker's name.
    pub(crate) details: Vec<Object>,
    pub(crate) has_reasoning: bool,
    /// The provider holds the content, and the client only refers to it.
    pub(crate) by_reference: bool,
    /// It holds a summary, and the provider ignores all that precedes it.
    pub(crate) compacts: bool,
}

/// A call that the model made.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Call {
    pub id: String,
    pub name: String,
    /// JSON, if the model wrote it well.
    pub arguments: String,
}

/// The part of a message's text that answers one call.
#[derive(Debug, Clone)]
pub(crate) struct ToolResult {
    /// The call's id, or the tool's name where the format pairs them by that.
    pub call: ByteString,
    pub bytes: usize,
}

/// A picture for the model.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Image {
    url: String,
}

impl Image {
    /// The image at an `http:` or `https:` URL, which the provider fetches, or in a base64 `data:` URL.
    ///
    /// # Errors
    /// If `url` is none of these.
    pub fn new(url: impl Into<String>) -> Result<Self> {
        let image = Self { url: url.into() };
        if image.inline().is_none() && !["http://", "https://"].iter().any(|scheme| image.url.starts_with(scheme)) {
            return Err(Error::new(ErrorKind::Protocol, "an image is an http(s) URL or `data:image/…;base64,…`"));
        }
        Ok(image)
    }

    /// Its URL.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The media type and the base64 text of a `data:` URL.
    pub(crate) fn inline(&self) -> Option<(&str, &str)> {
        self.url.strip_prefix("data:").filter(|rest| rest.starts_with("image/"))?.split_once(";base64,")
    }
}

impl Message {
    /// A message from `role`.
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { text: text.into().into(), ..Self::empty(role) }
    }

    /// What the user said.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, text)
    }

    /// What the model said.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, text)
    }

    /// Notes that the model called `tool` in this message.
    #[must_use]
    pub fn calling(mut self, tool: impl Into<String>) -> Self {
        self.calls.push(Call { name: tool.into(), ..Call::default() });
        self
    }

    /// Who it is from.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Its text, without images or reasoning.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn empty(role: Role) -> Self {
        let (text, calls, results, ids, attachments, details) = Default::default();
        Self {
            role,
            text,
            calls,
            results,
            ids,
            attachments,
            details,
            has_reasoning: false,
            by_reference: false,
            compacts: false,
        }
    }

    /// Notes that `bytes` of its text answer `call`.
    pub(crate) fn answers(&mut self, call: ByteString, bytes: usize) {
        self.role = Role::Tool;
        self.results.push(ToolResult { call, bytes });
    }

    /// Sets the text from its parts, copying only where there are several.
    pub(crate) fn set_text(&mut self, parts: Vec<ByteString>) {
        self.text = match &parts[..] {
            [only] => only.clone(),
            parts => parts.iter().map(|part| &**part).collect::<Vec<_>>().join("\n").into(),
        };
    }
}

/// The names of the tools called, oldest first, with repeats.
pub(crate) fn called(messages: &[Message]) -> impl DoubleEndedIterator<Item = &str> {
    messages.iter().flat_map(|message| &message.calls).map(|call| call.name.as_str())
}

/// Whether the user spoke last, as opposed to a tool in the middle of a loop.
pub(crate) fn awaits_reply_to_user(messages: &[Message]) -> bool {
    messages.iter().rfind(|message| message.role != Role::System).is_some_and(|message| message.role == Role::User)
}
