//! The answer to one message.

use crate::error::Result;
use crate::registry::Step;

/// How the answers of several agents become one. A single answer is never rewritten.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Merge {
    /// One more call to the model, without tools. If it fails, the answers are joined.
    #[default]
    Model,
    /// One after another, the likeliest agent's first.
    Join,
}

/// The answer to one message.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Reply {
    /// For the user. If an agent failed, its last line says which.
    pub text: String,
    /// One for each agent that the message was routed to.
    pub parts: Vec<Part>,
}

/// One agent's work on a message.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Part {
    /// The agent that had it last, after any hand-offs.
    pub agent: Option<String>,
    /// The calls that were run, also where the agent then failed.
    pub steps: Vec<Step>,
    /// Its answer, or why there is none.
    pub answer: Result<String>,
    /// The token limit cut the answer off. Its last line then says so.
    pub is_cut: bool,
}
