//! Ollama's own `/api/chat`.

mod answer;
mod history;
mod request;
mod stream;

pub(super) struct Ollama;
