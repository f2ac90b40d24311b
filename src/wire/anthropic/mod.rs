//! Anthropic's Messages.

mod answer;
mod content;
mod history;
mod request;
mod stream;
mod thread;

pub(super) struct Anthropic;
