//! Anthropic's Messages.

mod answer;
mod content;
mod history;
mod request;
mod stream;

pub(super) struct Anthropic;
