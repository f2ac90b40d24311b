//! What happens while a message is answered.

use crate::error::Error;
use crate::registry::Step;

/// Something that an observer is told. `agent` is `None` where no agent has the work: with a registry
/// that has none, or on a desk.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event {
    /// An agent is given the message.
    #[non_exhaustive]
    Routed {
        /// The agent.
        agent: Option<String>,
        /// Those of its tools that the router expects it to need.
        tools: Vec<String>,
    },
    /// The model asked for one of its agent's tools that it had not been shown.
    #[non_exhaustive]
    Loaded {
        /// The agent.
        agent: Option<String>,
        /// The tool.
        tool: String,
    },
    /// The model asked for another agent's tool, and that agent has taken over.
    #[non_exhaustive]
    HandedOff {
        /// The agent that asked.
        from: String,
        /// The tool's owner.
        to: String,
        /// The tool.
        tool: String,
    },
    /// The model has written more of its text, with [`Options::with_streaming`](super::Options::with_streaming).
    #[non_exhaustive]
    Wrote {
        /// The agent.
        agent: Option<String>,
        /// The new part.
        text: String,
    },
    /// A tool is about to run, if it is approved.
    #[non_exhaustive]
    Called {
        /// The agent.
        agent: Option<String>,
        /// The tool.
        tool: String,
        /// Its arguments, as the model wrote them.
        arguments: String,
    },
    /// A tool has run, or failed.
    #[non_exhaustive]
    Returned {
        /// The agent.
        agent: Option<String>,
        /// The call and its result.
        step: Step,
    },
    /// An agent has finished.
    #[non_exhaustive]
    Answered {
        /// The agent.
        agent: Option<String>,
        /// Its answer.
        text: String,
    },
    /// An agent has failed, or has run out of time. The others go on.
    #[non_exhaustive]
    Failed {
        /// The agent.
        agent: Option<String>,
        /// Why.
        error: Error,
    },
}
