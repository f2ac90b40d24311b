//! Bedrock's Converse and ConverseStream.

mod answer;
mod content;
mod decode;
mod encode;
mod history;
mod request;
mod stream;

pub(super) struct Converse;
