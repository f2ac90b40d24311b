//! OpenAI's Chat Completions, and the many servers that speak it.

mod answer;
mod calls;
mod decode;
mod encode;
mod history;
mod reasoning;
mod request;
mod stream;

pub(super) struct Chat;
