//! Reads a registry file into a registry.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::contents::Agent;
use super::document::{self, Node, Value, beside, folded};
use super::entry::Remote;
use super::mistakes::{Mistakes, Origin};
use super::{Entry, Registry, clients, servers, slot};
use crate::assembly::PlanMode;
use crate::catalog::Tool;
use crate::error::ErrorKind;
use crate::text::read_file;

const VERSION: usize = 1;
const KEYS: [&str; 9] =
    ["version", "model", "max_tools", "plan_prompt", "agents", "tools", "import", "mcpServers", "servers"];
const TOOL_KEYS: [&str; 10] =
    ["name", "description", "parameters", "summary", "keywords", "examples", "agent", "read_only", "handler", "prompt"];

pub(super) struct Reader<'a> {
    pub registry: &'a mut Registry,
    pub mistakes: &'a mut Mistakes,
    /// Those that have been read.
    pub files: &'a mut HashSet<PathBuf>,
}

impl Reader<'_> {
    /// `from` is where the file is imported.
    pub fn read(&mut self, path: &Path, from: &Origin) {
        if !self.files.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
            return;
        }
        self.registry.files.push(path.to_owned());
        let text = read_file(path, ErrorKind::Registry).inspect_err(|error| self.mistakes.add(from, error));
        let Some(root) = text.ok().and_then(|text| document::parse(path, &text, self.mistakes)) else { return };
        let Self { registry, mistakes, .. } = self;
        let Value::Table(members) = &root.value else {
            return mistakes.add(&root.origin, "a registry is an object with `tools`, `agents` or `mcpServers`");
        };
        if clients::has_servers(&root) && !is_ours(&root, members) {
            return registry.servers.extend(clients::read(&root, path, mistakes));
        }
        if members.is_empty() {
            return mistakes.add(&root.origin, "the file declares nothing");
        }
        // First, because a later version's keys are no mistakes.
        let [version] = root.fields(["version"], true, &mut Mistakes::default());
        if let Some(version) = version.filter(|version| version.count(mistakes).is_some_and(|count| count != VERSION)) {
            return mistakes.add(&version.origin, format!("this toolsieve reads registries of version {VERSION}"));
        }
        let [_, model, max_tools, plan_prompt, agents, tools, import, mcp_servers, servers] =
            root.fields(KEYS, false, mistakes);
        for list in [mcp_servers, servers].into_iter().flatten() {
            registry.servers.extend(servers::read(list, &clients::place_of(path), mistakes));
        }
        for (name, agent) in agents.map(|agents| named(agents, mistakes)).unwrap_or_default() {
            let prompt = match agent.value {
                Value::Text(_) => Some(agent),
                _ => agent.fields(["name", "prompt"], false, mistakes)[1],
            };
            let prompt = prompt.and_then(|prompt| prompt.text(mistakes)).unwrap_or_default();
            registry.agents.push(Agent { name, prompt, origin: agent.origin.clone() });
        }
        // Before the file's own entries and settings, which thereby outrank those that it imports.
        for item in import.map(Node::items).unwrap_or_default() {
            if let Some(other) = item.text(self.mistakes) {
                self.read(&beside(path, &other), &item.origin);
            }
        }
        let Self { registry, mistakes, .. } = self;
        for (name, tool) in tools.map(|tools| named(tools, mistakes)).unwrap_or_default() {
            registry.entries.push(entry(name, tool, mistakes));
        }
        registry.model = model.and_then(|model| model_of(model, path, mistakes)).or(registry.model.take());
        registry.max_tools = max_tools.and_then(|count| count.count(mistakes)).or(registry.max_tools);
        if let Some(prompt) = plan_prompt.and_then(|prompt| prompt.text(mistakes)) {
            registry.plan_mode = PlanMode::new(prompt);
        }
    }
}

/// Another program's file holds that program's settings too, some of them under our keys.
fn is_ours(root: &Node, members: &[Node]) -> bool {
    let has = |key: &str| root.at(&[key]).is_some();
    if has("context_servers") || has("mcp") || has("projects") {
        return false;
    }
    // Codex has `mcp_servers`, and agents that have no prompt.
    let is_like_codex = members.iter().any(|member| member.key == "mcp_servers");
    let is_prose = |node: &Node| matches!(node.value, Value::Text(_)) && node.word().parse::<f64>().is_err();
    let has_prompt = |agent: &Node| is_prose(agent) || agent.at(&["prompt"]).is_some();
    let are_ours =
        |agents: &Node| !is_like_codex || matches!(agents.value, Value::List(_)) || agents.children().all(has_prompt);
    ["version", "import", "max_tools", "plan_prompt"].into_iter().any(has)
        || root.at(&["agents"]).is_some_and(are_ours)
        || declares_tools(members)
}

/// Other programs keep flags and lists of names under `tools`.
fn declares_tools(members: &[Node]) -> bool {
    let is_entry = |node: &Node| match &node.value {
        Value::Table(fields) => fields.iter().any(|field| TOOL_KEYS.map(folded).contains(&folded(&field.key))),
        _ => false,
    };
    members.iter().filter(|member| ["tools", "tool"].contains(&&*folded(&member.key))).any(|tools| match &tools.value {
        Value::Table(entries) | Value::List(entries) => entries.iter().any(is_entry),
        _ => false,
    })
}

fn model_of(node: &Node, file: &Path, mistakes: &mut Mistakes) -> Option<String> {
    const NAMES: [&str; 3] = ["english", "multilingual", "none"];
    let name = node.text(mistakes)?;
    if NAMES.contains(&name.to_lowercase().as_str()) {
        return Some(name.to_lowercase());
    }
    let folder = beside(file, &name);
    if !folder.is_dir() {
        mistakes.add(&node.origin, format!("unknown model `{name}`: use {} or a model's folder", NAMES.join(", ")));
    }
    Some(folder.display().to_string())
}

/// The members of a table under their keys, or the items of a list under their `name`s.
fn named<'a>(node: &'a Node, mistakes: &mut Mistakes) -> Vec<(String, &'a Node)> {
    let Value::List(_) = node.value else {
        return node.members(mistakes).into_iter().map(|member| (member.key.trim().to_owned(), member)).collect();
    };
    let with_name = |item: &'a Node| {
        let name = item.fields(["name"], true, &mut Mistakes::default())[0].and_then(|name| name.text(mistakes));
        if name.is_none() {
            mistakes.add(&item.origin, format!("each of `{}` must be a table with a `name`", item.key));
        }
        Some((name?, item))
    };
    node.items().into_iter().filter_map(with_name).collect()
}

fn entry(name: String, node: &Node, mistakes: &mut Mistakes) -> Entry {
    let [inner_name, description, parameters, summary, keywords, examples, agent, read_only, handler, prompt] =
        node.fields(TOOL_KEYS, false, mistakes);
    if let Some(inner) = inner_name.filter(|inner| inner.text(mistakes).is_some_and(|inner| inner != name)) {
        mistakes.add(&inner.origin, format!("the tool is named `{name}` by its key, and takes no other `name`"));
    }
    let mut text = |node: Option<&Node>| node?.text(mistakes);
    let (about, summary, owner) = (text(description), text(summary), text(agent));
    let remote = text(handler).zip(handler).map(|(target, node)| {
        let (server, tool) = target.rsplit_once('/').unwrap_or((&target, &name));
        Remote { server: server.trim().to_owned(), tool: tool.trim().to_owned(), origin: node.origin.clone() }
    });
    let definition = (description.is_some() || parameters.is_some()).then(|| {
        let tool = Tool::new(&name, about.or(summary.clone().filter(|_| remote.is_none())).unwrap_or_default());
        let Some(parameters) = parameters else { return tool };
        let schema =
            if let Value::Text(text) = &parameters.value { text.clone() } else { parameters.json().to_string() };
        tool.clone()
            .with_parameters(&schema)
            .inspect_err(|error| mistakes.add(&parameters.origin, error))
            .unwrap_or(tool)
    });
    Entry {
        keywords: keywords.map(|keywords| keywords_of(keywords, mistakes)).unwrap_or_default(),
        examples: examples.map(|examples| examples.texts(mistakes)).unwrap_or_default(),
        agent: owner.zip(agent.map(|agent| agent.origin.clone())),
        read_only: read_only.and_then(|flag| flag.flag(mistakes)),
        slot: prompt.and_then(|prompt| slot::read(&name, prompt, mistakes)),
        origin: node.origin.clone(),
        name,
        definition,
        summary,
        remote,
        ..Entry::default()
    }
}

/// One text in place of a list is parted at its commas.
fn keywords_of(node: &Node, mistakes: &mut Mistakes) -> Vec<String> {
    let Value::Text(text) = &node.value else { return node.texts(mistakes) };
    text.split([',', '，', '、']).map(str::trim).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}
