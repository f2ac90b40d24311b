//! Anthropic's Messages, on its own API and in the clouds.

mod answer;
mod content;
mod history;
mod hosts;
mod request;
mod stream;
mod thread;

#[derive(PartialEq, Eq)]
pub(super) enum Anthropic {
    Direct,
    /// `rawPredict` and `streamRawPredict`.
    Vertex,
    /// InvokeModel.
    Bedrock,
}
