//! What one request may choose.

use crate::assembly::State;
use crate::mode::Mode;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) enum AgentChoice {
    #[default]
    None,
    Named(String),
    /// The router chooses.
    Routed,
}

/// A desk's request, laid out as items.
#[derive(Debug, Clone)]
pub(crate) struct DeskLayout {
    /// What the router reads.
    pub purpose: String,
    pub latest_step: Option<String>,
    /// How many items precede the sections of `Instruction`, `Intermediate` and `CurrentDesk`.
    pub places: [usize; 3],
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub id: String,
    pub mode: Option<Mode>,
    /// The model that stands behind the name in the request.
    pub model: Option<String>,
    pub agent: AgentChoice,
    /// Agents that are at work on the same message, and are not to be handed it again.
    pub busy_agents: Vec<String>,
    /// Tools that the caller's own routing found, for a conversation that opens with this request.
    pub wanted: Vec<String>,
    pub planning: bool,
    /// The gateway is so full that it does nothing which the client does not need.
    pub under_load: bool,
    /// Every pick is called through `use_tool`, whatever the prices say. `eval --live` measures that route so.
    pub by_note: bool,
    pub locale: Option<String>,
    pub desk: Option<DeskLayout>,
    /// What the handlers have kept, for rewrites and renderers to read.
    pub state: Option<State>,
}

impl Options {
    /// Whether the request asks for some of its tools to be out of the model's reach.
    pub fn is_restricted(&self) -> bool {
        self.planning || self.agent != AgentChoice::None
    }
}
