//! Reads other programs' files: where each keeps its servers, and what it forbids them elsewhere in the file.

use std::path::Path;

use super::contents::Server;
use super::document::{Node, Value};
use super::mistakes::Mistakes;
use super::names::legal;
use super::servers::{self, switches};
use crate::mcp::{Place, ToolFilter};

/// Claude, Cursor and Codex; VS Code's `mcp.json`; Zed; VS Code's settings, workspaces and containers.
const TABLES: [&[&str]; 7] = [
    &["mcpServers"],
    &["servers"],
    &["context_servers"],
    &["mcp", "servers"],
    &["settings", "mcp", "servers"],
    &["settings", "mcp.servers"],
    &["customizations", "vscode", "mcp", "servers"],
];

pub(super) fn place_of(file: &Path) -> Place {
    Place { file: std::path::absolute(file).ok(), has_bare_braces: false }
}

pub(super) fn has_servers(root: &Node) -> bool {
    TABLES.iter().any(|path| root.at(path).is_some()) || root.at(&["mcp"]).is_some() || project(root).is_some()
}

pub(super) fn read(root: &Node, file: &Path, mistakes: &mut Mistakes) -> Vec<Server> {
    // A table that is given twice is a mistake, and `Node::at` would see only the first.
    root.fields(["mcpServers", "servers", "context_servers", "mcp"], true, mistakes);
    let place = place_of(file);
    let tables = TABLES.iter().filter_map(|path| root.at(path));
    let mut servers: Vec<Server> = tables.flat_map(|table| servers::read(table, &place, mistakes)).collect();
    if let Some(table) = opencodes_table(root) {
        servers.extend(servers::read(table, &Place { has_bare_braces: true, ..place.clone() }, mistakes));
    }
    if let Some(table) = project(root).and_then(|project| project.at(&["mcpServers"])) {
        servers.retain(|server| table.children().all(|local| local.key.trim() != server.name));
        servers.extend(servers::read(table, &place, mistakes));
    }
    servers.retain(|server| is_enabled(root, &server.name));
    for Server { name, waiting, .. } in &mut servers {
        waiting.iter_mut().for_each(|server| server.filters.extend(filters(root, name)));
    }
    servers
}

/// opencode has its servers right under `mcp`, where others have settings.
fn opencodes_table(root: &Node) -> Option<&Node> {
    let is_server = |node: &Node| node.at(&["command"]).or(node.at(&["url"])).is_some();
    root.at(&["mcp"]).filter(|table| table.at(&["servers"]).is_none() && table.children().any(is_server))
}

/// What Claude Code's `~/.claude.json` holds for the folder that we run in.
fn project(root: &Node) -> Option<&Node> {
    let here = std::env::current_dir().ok()?;
    let projects = root.at(&["projects"])?.children().filter(|project| project.at(&["mcpServers"]).is_some());
    projects.filter(|project| here.starts_with(&project.key)).max_by_key(|project| project.key.len())
}

fn texts(list: Option<&Node>) -> Vec<String> {
    list.map(|list| list.texts(&mut Mistakes::default())).unwrap_or_default()
}

/// By Claude Code's and Gemini CLI's lists of servers.
fn is_enabled(root: &Node, server: &str) -> bool {
    let holds = |list: Option<&Node>| texts(list).iter().any(|name| name.eq_ignore_ascii_case(server));
    let disabled: [&[&str]; 3] = [&["disabledMcpServers"], &["disabledMcpjsonServers"], &["mcp", "excluded"]];
    let is_disabled = |scope: &Node| disabled.iter().any(|path| holds(scope.at(path)));
    let allowed = root.at(&["mcp", "allowed"]).filter(|list| matches!(list.value, Value::List(_)));
    !is_disabled(root) && !project(root).is_some_and(is_disabled) && (allowed.is_none() || holds(allowed))
}

fn filters(root: &Node, server: &str) -> Vec<ToolFilter> {
    let under = |prefix: String, table: Option<&Node>| table.map(|table| ToolFilter { prefix, rules: switches(table) });
    let opencodes = ["tools", "permission"]
        .map(|key| under(format!("{}_", legal(server)), root.at(&[key]).filter(|_| opencodes_table(root).is_some())));
    let zeds = under(format!("mcp:{server}:"), root.at(&["agent", "tool_permissions", "tools"]));
    opencodes.into_iter().chain([zeds, zeds_profile(root, server)]).flatten().chain([claudes(root, server)]).collect()
}

/// A rule names a tool, or a whole server.
fn claudes(root: &Node, server: &str) -> ToolFilter {
    let whole = format!("mcp__{}", legal(server));
    let denied = texts(root.at(&["permissions", "deny"])).into_iter();
    let denied = denied.map(|rule| if rule == whole { "*".to_owned() } else { rule });
    ToolFilter { prefix: format!("{whole}__"), ..ToolFilter::without(denied.collect()) }
}

fn zeds_profile(root: &Node, server: &str) -> Option<ToolFilter> {
    let name = texts(root.at(&["agent", "default_profile"])).pop().unwrap_or_else(|| "write".to_owned());
    let profile = root.at(&["agent", "profiles", &name])?;
    let has_all = profile.at(&["enable_all_context_servers"]).is_none_or(|flag| flag.word() != "false");
    let listed = profile.at(&["context_servers", server, "tools"]).map(switches).unwrap_or_default();
    Some(ToolFilter { prefix: String::new(), rules: [("*".to_owned(), has_all)].into_iter().chain(listed).collect() })
}
