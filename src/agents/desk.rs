//! The desk: one task with the state of its workspace, laid out anew for each model call.

use crate::assembly::{Image, State};
use crate::error::{Error, ErrorKind, Result};
use crate::registry::Step;
use crate::turn::DeskLayout;
use crate::wire::{Draft, Reply};

/// What a workspace looks like: a file, a page, a screenshot.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DeskState {
    text: String,
    images: Vec<Image>,
}

impl DeskState {
    /// A state that `text` describes.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), images: Vec::new() }
    }

    /// Adds a picture of it.
    #[must_use]
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }
}

impl<T: Into<String>> From<T> for DeskState {
    fn from(text: T) -> Self {
        Self::new(text)
    }
}

/// A single task. The model reads its parts in this order: system prompt, instruction, purpose,
/// original state, steps, current state, prefix. Those that are empty are left out.
#[derive(Debug, Default)]
pub struct Desk {
    system: String,
    instruction: String,
    pub(super) purpose: String,
    original: DeskState,
    pub(super) steps: Vec<Step>,
    current: DeskState,
    prefix: String,
    pub(super) state: State,
    /// The agents that have handed the task on, and last the one that has it.
    pub(super) holders: Vec<String>,
}

impl Desk {
    /// A desk for what the user wants done.
    pub fn new(purpose: impl Into<String>) -> Self {
        Self { purpose: purpose.into(), ..Self::default() }
    }

    /// Sets the system prompt.
    #[must_use]
    pub fn with_system(self, system: impl Into<String>) -> Self {
        Self { system: system.into(), ..self }
    }

    /// Says how such tasks are done, with any examples.
    #[must_use]
    pub fn with_instruction(self, instruction: impl Into<String>) -> Self {
        Self { instruction: instruction.into(), ..self }
    }

    /// Shows the workspace as it was before the first step.
    #[must_use]
    pub fn with_original(self, original: impl Into<DeskState>) -> Self {
        Self { original: original.into(), ..self }
    }

    /// Sets the last words that the model reads before it answers.
    #[must_use]
    pub fn with_prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Shows the workspace as it is now, in place of what was shown before.
    pub fn set_current(&mut self, current: impl Into<DeskState>) {
        self.current = current.into();
    }

    /// Adds a step that was taken outside [`Supervisor::step`](super::Supervisor::step).
    pub fn push_step(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// The steps taken so far.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// What its handlers share.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Steps are told as text: as calls they would need reasoning that was signed under another layout.
    pub(super) fn lay_out(&self, blank: &Draft) -> Result<(Draft, DeskLayout)> {
        if self.purpose.trim().is_empty() {
            return Err(Error::new(ErrorKind::Setting, "the desk has no purpose"));
        }
        let mut draft = blank.clone();
        draft.system.clone_from(&self.system);
        let mut add = |heading: &str, text: &str, images: &[Image]| {
            if !text.trim().is_empty() || !images.is_empty() {
                draft.reply(&[Reply { text: format!("{heading}{text}"), images: images.to_vec(), ..Reply::default() }]);
            }
            draft.items.len()
        };
        let step =
            |(at, step): (usize, &Step)| format!("{}. {} {}\n{}", at + 1, step.tool, step.arguments, step.result);
        let steps: Vec<String> = self.steps.iter().enumerate().map(step).collect();
        let instruction = add("", &self.instruction, &[]);
        add("[The task]\n", &self.purpose, &[]);
        add("[The desk at the start]\n", &self.original.text, &self.original.images);
        let intermediate = add("[Your calls so far, and their results]\n", &steps.join("\n"), &[]);
        let current = add("[The desk now]\n", &self.current.text, &self.current.images);
        add("", &self.prefix, &[]);
        let latest_step = self.steps.last().map(|step| step.result.clone());
        Ok((
            draft,
            DeskLayout { purpose: self.purpose.clone(), latest_step, places: [instruction, intermediate, current] },
        ))
    }
}
