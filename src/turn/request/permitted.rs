//! The one permitted set: the client's tools, less what an agent's scope or a rewrite forbids.

use crate::assembly::Access;
use crate::catalog::Catalog;

#[derive(Clone)]
pub(in crate::turn) struct Permitted {
    catalog: Catalog,
    access: Vec<Access>,
}

impl Permitted {
    pub(super) fn new(catalog: Catalog, access: Vec<Access>) -> Self {
        Self { catalog, access }
    }

    pub fn access(&self, tool: usize) -> Access {
        self.access[tool]
    }

    pub fn contains(&self, tool: usize) -> bool {
        self.access[tool].is_permitted()
    }

    /// The position of the tool of that name, if it is permitted.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.catalog.position(name).filter(|tool| self.contains(*tool))
    }

    /// The permitted ones among `names`, each once, in the catalog's order.
    pub fn positions<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<usize> {
        let mut tools: Vec<usize> = names.into_iter().filter_map(|name| self.position(name)).collect();
        tools.sort_unstable();
        tools.dedup();
        tools
    }

    pub fn tools(&self) -> impl Iterator<Item = usize> {
        (0..self.access.len()).filter(|tool| self.contains(*tool))
    }

    /// Whether no tool is out of reach.
    pub fn is_everything(&self) -> bool {
        self.access.iter().all(|access| access.is_permitted())
    }

    /// For each tool, whether the router may pick it.
    pub fn pickable(&self) -> Vec<bool> {
        self.access.iter().map(|access| access.is_permitted()).collect()
    }

    /// For each tool, whether a description may lead to it. Another agent's may, and hands the conversation over.
    pub fn findable(&self) -> Vec<bool> {
        self.access.iter().map(|access| *access != Access::Forbidden).collect()
    }
}
