//! Gathers declarations from code and from files, and checks them against each other.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::contents::{Agent, Server};
use super::file::Reader;
use super::mistakes::{Mistakes, Origin, hint, together};
use super::names::{MAX_NAME, RESERVED_TOOLS, is_name_letter};
use super::{Entry, McpServer, Registry};
use crate::assembly::PlanMode;
use crate::catalog::{Catalog, Tool};
use crate::error::Result;

/// Declarations for a [`Registry`]. Nothing fails before [`build`](Self::build).
#[derive(Default)]
#[must_use]
pub struct RegistryBuilder {
    registry: Registry,
    mistakes: Mistakes,
    /// Each file is read once, however often it is imported.
    files: HashSet<PathBuf>,
}

impl Registry {
    /// A registry that is put together in code, from files, or both.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::default()
    }

    /// Reads a registry in TOML or JSON, or an `mcpServers` file. No server is started.
    ///
    /// # Errors
    /// With every mistake that the file holds, each on a line that says where it is.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::builder().file(path).build()
    }
}

impl RegistryBuilder {
    /// Adds all that a registry file or an `mcpServers` file declares.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        let Self { registry, mistakes, files } = &mut self;
        Reader { registry, mistakes, files }.read(path.as_ref(), &Origin::default());
        self
    }

    /// Adds an agent with its base prompt.
    pub fn agent(mut self, name: impl Into<String>, prompt: impl Into<String>) -> Self {
        self.registry.agents.push(Agent { name: name.into(), prompt: prompt.into(), origin: Origin::default() });
        self
    }

    /// Adds a tool or an annotation.
    pub fn entry(mut self, entry: Entry) -> Self {
        self.registry.entries.push(entry);
        self
    }

    /// Adds an MCP server. Its tools belong to an agent of the same name.
    pub fn server(mut self, name: impl Into<String>, server: McpServer) -> Self {
        self.registry.servers.push(Server::new(name.into(), server, Origin::default()));
        self
    }

    /// Names the router's embedding model: `english`, `multilingual`, a model's folder, or `none`.
    pub fn model(mut self, name: impl Into<String>) -> Self {
        self.registry.model = Some(name.into());
        self
    }

    /// Has the router rank at most this many tools into a selection.
    pub fn max_tools(mut self, count: usize) -> Self {
        self.registry.max_tools = Some(count.max(1));
        self
    }

    /// Replaces the prompt of plan mode.
    pub fn plan_prompt(mut self, prompt: impl Into<String>) -> Self {
        self.registry.plan_mode = PlanMode::new(prompt);
        self
    }

    /// # Errors
    /// With every mistake, each on a line that says where it is.
    pub fn build(mut self) -> Result<Registry> {
        self.check_agents();
        let (mut entries, mut defined) = (std::mem::take(&mut self.registry.entries), HashSet::new());
        for entry in &mut entries {
            self.check_entry(entry);
            if (entry.definition.is_some() || entry.remote.is_some()) && !defined.insert(entry.name.clone()) {
                self.mistakes.add(&entry.origin, format!("the tool `{}` is defined twice", entry.name));
            }
        }
        let tools: Vec<Tool> = entries.iter().filter_map(|entry| entry.definition.clone()).collect();
        for entry in entries.iter().filter(|entry| entry.handler.is_some() && self.registry.servers.is_empty()) {
            if !tools.iter().any(|tool| entry.matches(&tool.name)) {
                let hint = hint(&entry.name, &tools.iter().map(Tool::name).collect::<Vec<_>>());
                self.mistakes.add(&entry.origin, format!("`{}` has a handler, but is no tool{hint}", entry.name));
            }
        }
        together(&self.mistakes.into_errors())?;
        entries.sort_by_key(|entry| !entry.is_glob());
        let mut registry = Registry { entries, ..self.registry };
        registry.declared = Catalog::new(tools)?;
        registry.catalog = registry.annotated(&registry.declared);
        Ok(registry)
    }

    fn check_agents(&mut self) {
        let Self { registry, mistakes, .. } = self;
        let mut seen = HashSet::new();
        for Agent { name, prompt, origin } in &registry.agents {
            if !seen.insert(name.to_lowercase()) {
                mistakes.add(origin, format!("the agent `{name}` is declared twice"));
            } else if prompt.trim().is_empty() {
                mistakes.add(origin, format!("the agent `{name}` needs a `prompt`"));
            }
        }
        let mut started = HashSet::new();
        for Server { name, origin, .. } in &registry.servers {
            if !started.insert(name) {
                mistakes.add(origin, format!("the server `{name}` is declared twice"));
            } else if seen.insert(name.to_lowercase()) {
                let prompt = format!("You help the user with the tools of \"{name}\".");
                registry.agents.push(Agent { name: name.clone(), prompt, origin: origin.clone() });
            }
        }
        for Agent { name, origin, .. } in &registry.agents {
            if name.trim().is_empty() || name.contains(char::is_control) {
                mistakes.add(origin, format!("{name:?} cannot name an agent"));
            } else if name.eq_ignore_ascii_case("auto") {
                mistakes.add(origin, "`auto` cannot name an agent: it asks the router to choose one");
            }
        }
    }

    fn check_entry(&mut self, entry: &mut Entry) {
        let Self { registry, mistakes, .. } = self;
        let name = entry.name.clone();
        let defines = entry.definition.is_some() || entry.remote.is_some();
        let fault = if entry.is_glob() && defines {
            Some("is a glob, which can annotate tools, but cannot have a description, parameters or a handler".into())
        } else if entry.is_glob() {
            let glob = GlobBuilder::new(&name).case_insensitive(true).build();
            entry.glob = glob.as_ref().ok().map(|glob| glob.compile_matcher());
            glob.err().map(|error| format!("is not a valid glob: {}", error.kind()))
        } else if name.is_empty() || defines && (name.len() > MAX_NAME || !name.chars().all(is_name_letter)) {
            Some(format!("cannot name a tool: providers take 1 to {MAX_NAME} letters, digits, `_` and `-`"))
        } else if RESERVED_TOOLS.contains(&name.as_str()) {
            Some("is the name of a tool that toolsieve adds itself".into())
        } else {
            let schema = entry.definition.as_ref().and_then(|tool| tool.parameters.as_ref());
            schema.and_then(schema_fault).map(|fault| format!("has invalid parameters: {fault}"))
        };
        if let Some(fault) = fault {
            mistakes.add(&entry.origin, format!("`{name}` {fault}"));
        }
        if let Some((agent, origin)) = &mut entry.agent {
            match registry.agent_named(agent) {
                Some(declared) => declared.clone_into(agent),
                None => {
                    let hint = hint(agent, &registry.agents().collect::<Vec<_>>());
                    mistakes.add(origin, format!("`{name}` belongs to `{agent}`, but there is no such agent{hint}"));
                }
            }
        }
        let servers: Vec<&str> = registry.servers().collect();
        if let Some(remote) = entry.remote.as_ref().filter(|remote| !servers.contains(&remote.server.as_str())) {
            let (server, hint) = (&remote.server, hint(&remote.server, &servers));
            mistakes.add(&remote.origin, format!("`{name}` is run by `{server}`, but there is no such server{hint}"));
        }
    }
}

/// Providers refuse these only at the first call, and without saying where.
fn schema_fault(schema: &crate::json::Json) -> Option<String> {
    let parsed: serde_json::Value = serde_json::from_str(schema.as_str()).ok()?;
    let schema = schema.open();
    if !schema.is("type", "object") {
        return Some("a tool's schema needs `type = \"object\"`, with the arguments under `properties`".to_owned());
    }
    if let Err(error) = jsonschema::meta::validate(&parsed) {
        return Some(format!("at {}: {}", error.instance_path(), crate::text::head(&error.to_string(), 200)));
    }
    let properties = schema.get("properties")?.open();
    let missing = schema.items("required").into_iter().find(|name| properties.raw(&name.text()).is_none())?;
    Some(format!("{missing} is required, but is not among the properties"))
}
