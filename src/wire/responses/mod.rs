//! OpenAI's Responses.

mod answer;
mod decode;
mod encode;
mod forced;
mod history;
mod item;
mod request;
mod stream;

pub(super) struct Responses;
