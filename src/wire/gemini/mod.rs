//! Google's Gemini, on its own API and on Vertex.

mod answer;
mod content;
mod history;
mod keys;
mod request;
mod stream;

pub(super) struct Gemini;
