//! Tools with their summaries, keywords, owners and handlers.

use std::collections::BTreeMap;

use crate::assembly::{PlanMode, PromptSlot};
use crate::catalog::Catalog;

/// Tools, and the agents that own them.
#[derive(Debug, Clone, Default)]
pub struct Registry {
    prompts: BTreeMap<String, String>,
    slots: BTreeMap<String, PromptSlot>,
    plan_mode: PlanMode,
}

impl Registry {
    pub(crate) fn load(path: &std::path::Path) -> crate::error::Result<Self> {
        Err(crate::Error::new(
            crate::ErrorKind::Registry,
            format!("{}: registry files cannot be read yet", path.display()),
        ))
    }

    pub(crate) fn catalog(&self) -> Catalog {
        Catalog::default()
    }

    pub(crate) fn model(&self) -> Option<&str> {
        None
    }

    pub(crate) fn max_tools(&self) -> Option<usize> {
        None
    }

    /// A request's tools, in the same order, with what the registry knows of them.
    pub(crate) fn annotated(&self, catalog: &Catalog) -> Catalog {
        catalog.clone()
    }

    pub(crate) fn agent_prompt(&self, agent: &str) -> Option<&str> {
        self.prompts.get(agent).map(String::as_str)
    }

    pub(crate) fn slot(&self, tool: &str) -> Option<&PromptSlot> {
        self.slots.get(tool)
    }

    pub(crate) fn plan_mode(&self) -> PlanMode {
        self.plan_mode.clone()
    }
}
