//! Plan mode, as a plugin like any other.

use super::{Context, PromptAssembly, Rewrite, Section};
use crate::catalog::Tool;
use crate::error::Result;

const PROMPT: &str = "You are in plan mode. Look things up with the read-only tools, change nothing, and answer \
                      with a plan for the user to approve.";

/// In a request that is planning: adds a planning prompt, and forbids every tool that is not read-only.
#[derive(Debug, Clone)]
pub struct PlanMode {
    prompt: String,
}

impl PlanMode {
    /// Plan mode with a prompt of your own.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into() }
    }
}

impl Default for PlanMode {
    fn default() -> Self {
        Self::new(PROMPT)
    }
}

impl Rewrite for PlanMode {
    fn rewrite(&self, assembly: &mut PromptAssembly, context: &Context<'_>) -> Result<()> {
        if context.is_planning() {
            assembly.add_section(Section::new("plan mode", &self.prompt));
            assembly.retain_tools(Tool::is_read_only);
        }
        Ok(())
    }
}
