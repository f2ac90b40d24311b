//! A request as one agent has it, after the rewrites.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::context::Context;
use super::permitted::Permitted;
use crate::assembly::{Access, PromptAssembly, Rewrite, Section};
use crate::catalog::Catalog;
use crate::error::{Error, ErrorKind, Result};
use crate::routing::IndexedCatalog;
use crate::select::Limits;
use crate::wire::{self, Format, View};

pub(in crate::turn) struct Request {
    context: Arc<Context>,
    agent: Option<String>,
    permitted: Permitted,
    sections: Vec<Section>,
    descriptions: BTreeMap<String, String>,
    /// The context's own, unless a rewrite has changed descriptions.
    catalog: Arc<IndexedCatalog>,
    wire: wire::Request,
}

impl Request {
    /// Runs the rewrites: the agent's prompt and scope, plan mode, and the user's plugins.
    pub fn new(context: &Arc<Context>, agent: Option<String>) -> Result<Self> {
        let settings = context.settings();
        let registry = settings.routing.registry.as_deref();
        let tools = context.catalog().tools();
        let mut assembly = PromptAssembly::new(tools.clone());
        if let Some(name) = &agent {
            let unknown = || Error::new(ErrorKind::Setting, format!("the registry has no agent named `{name}`"));
            let prompt = registry.and_then(|registry| registry.agent_prompt(name)).ok_or_else(unknown)?;
            assembly.add_section(Section::new("agent", prompt).with_order(i32::MIN));
            assembly.scope_to(name);
        }
        let readable = context.for_rewrites(agent.as_deref());
        registry.map(|registry| registry.plan_mode()).unwrap_or_default().rewrite(&mut assembly, &readable)?;
        settings.rewrites.iter().try_for_each(|rewrite| rewrite.rewrite(&mut assembly, &readable))?;
        Ok(Self {
            context: Arc::clone(context),
            agent,
            sections: assembly.sections().to_vec(),
            permitted: Permitted::new(tools.clone(), assembly.access),
            descriptions: assembly.descriptions,
            catalog: Arc::clone(context.catalog()),
            wire: context.wire().clone(),
        })
    }

    /// The descriptions that rewrites have changed, by their tools' names.
    pub fn descriptions(&self) -> &BTreeMap<String, String> {
        &self.descriptions
    }

    /// With `catalog`, which has those descriptions.
    pub fn described(mut self, catalog: Arc<IndexedCatalog>) -> Self {
        self.wire.toolset = Arc::clone(&catalog.toolset);
        Self { catalog, ..self }
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    pub fn permitted(&self) -> &Permitted {
        &self.permitted
    }

    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    pub fn catalog(&self) -> &Arc<IndexedCatalog> {
        &self.catalog
    }

    pub fn tools(&self) -> &Catalog {
        self.catalog.tools()
    }

    pub fn format(&self) -> &'static dyn Format {
        self.context.format()
    }

    pub fn wire(&self) -> &wire::Request {
        &self.wire
    }

    pub fn view(&self) -> &View {
        &self.wire.view
    }

    pub fn limits(&self) -> Limits {
        self.context.settings().routing.limits
    }

    pub fn name(&self, tool: usize) -> &str {
        self.tools().at(tool).name()
    }

    pub fn names(&self, tools: &[usize]) -> Vec<&str> {
        tools.iter().map(|tool| self.name(*tool)).collect()
    }

    pub fn tools_where(&self, test: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.tools().len()).filter(|tool| test(*tool)).collect()
    }

    /// The tools that the request's own settings, the user's pins or a rewrite call for.
    pub fn required(&self) -> Vec<usize> {
        let view = self.view();
        // Frameworks ask for structured output by forcing a call, to a tool that they add last.
        let is_output = |tool: usize| {
            view.forced && (tool + 1 == self.tools().len() || self.tools().at(tool).description().trim().is_empty())
        };
        let marked = self.tools_where(|tool| self.permitted.access(tool) == Access::Required || is_output(tool));
        let standing = marked.into_iter().chain(self.catalog.selector.always()).map(|tool| self.name(tool));
        self.permitted.positions(standing.chain(view.named.iter().map(String::as_str)))
    }

    /// The most functions that the format lets this request declare.
    pub fn most_tools(&self) -> usize {
        self.format().max_tools().saturating_sub(self.wire.toolset.unmanaged.count)
    }

    /// Whether the format takes all of the client's tools at once.
    pub fn fits(&self) -> bool {
        self.tools().len() <= self.most_tools()
    }

    /// The tools that the conversation has called: the latest, if they would crowd out all others.
    pub fn in_use(&self) -> impl Iterator<Item = &str> {
        let most = if self.fits() { usize::MAX } else { (self.most_tools() / 3).max(self.limits().max_tools) };
        self.context.called_last(most).into_iter()
    }

    /// The tools that are required, or that the conversation has called.
    pub fn kept(&self) -> Vec<usize> {
        [self.required(), self.permitted.positions(self.in_use())].concat()
    }

    /// Whether every function is strict, in which case some providers refuse one that is not.
    pub fn is_all_strict(&self) -> bool {
        self.tools().tools().all(|tool| tool.strict)
    }

    /// Whether an agent's few tools would all fit among the picks, needed or not.
    pub fn is_small_agent(&self) -> bool {
        self.agent.is_some() && self.permitted.tools().count() <= self.limits().max_tools
    }

    /// Whether anything but trimming stands between the client's request and ours.
    pub fn is_constrained(&self) -> bool {
        let settings = self.context.settings();
        let registry = settings.routing.registry.as_ref();
        let has_slots =
            registry.is_some_and(|registry| self.tools().tools().any(|tool| registry.slot(tool.name()).is_some()));
        !self.permitted.is_everything()
            || has_slots
            || settings.text_tools
            || !self.sections.is_empty()
            || !self.descriptions.is_empty()
    }
}
