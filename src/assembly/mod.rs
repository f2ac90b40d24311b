//! Everything that a model is told up front, in one value that rewrites edit in turn.
//!
//! Tools travel in a request's `tools` field and not in its prompt, but "what the model is told that
//! it can do" is one concern. So a [`Rewrite`] gets both, and plan mode or a tool filter needs one hook.
//! The user's words and the history are not part of the assembly: a rewrite can read them in its
//! [`Context`], and cannot change them.

mod context;
mod plan;
mod section;
mod slot;
mod state;

use std::collections::BTreeMap;

pub use context::{Context, Family};
pub use plan::PlanMode;
pub use section::{ChatPosition, DeskPosition, Image, Section};
pub(crate) use slot::DEFAULT_LOCALE;
pub use slot::{PromptSlot, RenderError, Rendered, Renderer, Template};
pub use state::State;

use crate::catalog::{Catalog, Tool};
use crate::error::Result;

/// A plugin: it edits the prompt and the tools before each request.
pub trait Rewrite: Send + Sync {
    /// Edits `assembly`. Equal inputs should give equal results, or the provider's cache is lost.
    ///
    /// # Errors
    /// An error fails the request, because going on could offer a tool that was to be forbidden.
    fn rewrite(&self, assembly: &mut PromptAssembly, context: &Context<'_>) -> Result<()>;
}

/// How a tool stands in one model call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    /// The router may pick it, and the model may ask for it.
    Available,
    Required,
    /// Another agent's: asking for it hands the conversation over.
    Elsewhere,
    Forbidden,
}

impl Access {
    pub fn is_permitted(self) -> bool {
        matches!(self, Self::Available | Self::Required)
    }
}

/// The sections of text and the tools for one model call.
#[derive(Debug, Clone)]
pub struct PromptAssembly {
    sections: Vec<Section>,
    catalog: Catalog,
    pub(crate) access: Vec<Access>,
    pub(crate) descriptions: BTreeMap<String, String>,
    slots: http::Extensions,
}

impl PromptAssembly {
    /// An assembly with no section, in which every tool of `catalog` is permitted.
    pub fn new(catalog: Catalog) -> Self {
        let (sections, descriptions, slots) = Default::default();
        Self { access: vec![Access::Available; catalog.len()], catalog, sections, descriptions, slots }
    }

    /// The sections, by their order and then as they were added.
    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    /// Adds `section`, in place of any with the same name.
    pub fn add_section(&mut self, section: Section) {
        self.remove_section(section.name());
        let at = self.sections.partition_point(|other| other.order <= section.order);
        self.sections.insert(at, section);
    }

    /// Takes out the section of that name.
    pub fn remove_section(&mut self, name: &str) -> Option<Section> {
        self.sections.iter().position(|section| section.name() == name).map(|at| self.sections.remove(at))
    }

    /// The permitted tools. The router picks among them after the last plugin has run.
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.catalog.tools().zip(&self.access).filter(|(_, access)| access.is_permitted()).map(|(tool, _)| tool)
    }

    /// Forbids every tool that `keep` refuses. No later rewrite, and nothing that the model writes,
    /// brings it back.
    pub fn retain_tools(&mut self, mut keep: impl FnMut(&Tool) -> bool) {
        for (tool, access) in self.catalog.tools().zip(&mut self.access) {
            if !keep(tool) {
                *access = Access::Forbidden;
            }
        }
    }

    /// Sends the tool whatever the router thinks of it, if it is permitted.
    pub fn require_tool(&mut self, name: &str) {
        if let Some(at) = self.catalog.position(name).filter(|at| self.access[*at].is_permitted()) {
            self.access[at] = Access::Required;
        }
    }

    /// Tells the model another description for the tool. A change within a conversation starts a new
    /// opening, which the provider's cache does not hold.
    pub fn describe_tool(&mut self, name: &str, description: impl Into<String>) {
        self.descriptions.insert(name.to_owned(), description.into());
    }

    /// The slot of type `T`, which starts as its default. Plugins that share the type share the slot.
    pub fn slot_mut<T: Clone + Default + Send + Sync + 'static>(&mut self) -> &mut T {
        self.slots.get_or_insert_default()
    }

    /// The slot of type `T`, if an earlier rewrite has filled it.
    pub fn slot<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.slots.get()
    }

    /// Leaves `agent` its own tools and those that belong to nobody.
    pub(crate) fn scope_to(&mut self, agent: &str) {
        for (tool, access) in self.catalog.tools().zip(&mut self.access) {
            if tool.agent().is_some_and(|owner| owner != agent) {
                *access = Access::Elsewhere;
            }
        }
    }
}
