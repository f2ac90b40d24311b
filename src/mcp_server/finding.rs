//! What `find_tools` answers.

use std::collections::HashSet;

use crate::catalog::{Catalog, Tool};
use crate::json::Json;
use crate::mcp::Health;
use crate::registry::Registry;
use crate::select::{Selection, Selector};
use crate::text::{head, sentences};

/// So many of the next likeliest tools are given in brief, and so many of the matches' families.
const RUNNERS_UP: usize = 6;
const RELATIVES: usize = 10;
/// Of a server that is asked for by name.
const WHOLE_SERVER: usize = 200;
const SUMMARY_BYTES: usize = 80;
const INSTRUCTIONS_BYTES: usize = 4000;

/// Tools, by their positions in the catalog.
#[derive(Default)]
pub(super) struct Found {
    /// Given with their definitions, likeliest first.
    pub matches: Vec<usize>,
    /// Given in brief.
    pub related: Vec<usize>,
}

impl Found {
    /// Whether the query is tools' names, or a server's.
    pub fn is_by_name(query: &str, catalog: &Catalog, registry: &Registry) -> bool {
        named(query, catalog).is_some() || registry.servers().any(|server| server.eq_ignore_ascii_case(query))
    }

    pub fn by_name(query: &str, selector: &Selector, registry: &Registry) -> Self {
        let catalog = selector.catalog();
        let is_its = |at: &usize| {
            registry.served(catalog.at(*at).name()).is_some_and(|served| served.server.eq_ignore_ascii_case(query))
        };
        let of_server: Vec<usize> = (0..catalog.len()).filter(is_its).take(WHOLE_SERVER).collect();
        let named = named(query, catalog).unwrap_or_default();
        if of_server.is_empty() {
            Self::with_families(named, Vec::new(), selector)
        } else {
            Self::new(named, of_server)
        }
    }

    pub fn by_meaning(query: &str, selection: &Selection, selector: &Selector) -> Self {
        // The router adds some tools to every turn, whatever was asked.
        let (unasked, picks): (Vec<_>, Vec<_>) = selection.picks().iter().partition(|pick| pick.reason.is_unasked());
        let near = selector.by_name(query).unwrap_or_default();
        let matches = near.into_iter().chain(picks.iter().map(|pick| pick.position)).collect();
        let next = selection.rest.iter().copied().take(if selection.settled { 0 } else { RUNNERS_UP });
        Self::with_families(matches, next.chain(unasked.iter().map(|pick| pick.position)).collect(), selector)
    }

    /// The likeliest match's family comes first, and the second's fills what room is left.
    fn with_families(matches: Vec<usize>, mut related: Vec<usize>, selector: &Selector) -> Self {
        let mut seen: HashSet<usize> = matches.iter().chain(&related).copied().collect();
        let families = matches.iter().take(2).flat_map(|tool| selector.companions(*tool));
        related.extend(families.filter(|tool| seen.insert(*tool)).take(RELATIVES));
        Self::new(matches, related)
    }

    fn new(mut matches: Vec<usize>, mut related: Vec<usize>) -> Self {
        let mut seen = HashSet::new();
        matches.retain(|tool| seen.insert(*tool));
        related.retain(|tool| seen.insert(*tool));
        Self { matches, related }
    }

    pub fn text(&self, selector: &Selector, registry: &Registry) -> String {
        let tool = |at: &usize| &**selector.catalog().at(*at);
        let mut lines: Vec<String> = self.matches.iter().map(|at| definition(tool(at), registry)).collect();
        if !self.related.is_empty() {
            lines.push("\nRelated tools. Call one as it is, or search its name for the definition:".to_owned());
            lines.extend(self.related.iter().map(|at| signature(tool(at))));
        }
        let mut told = HashSet::new();
        let leading = if self.matches.is_empty() { &self.related } else { &self.matches };
        let servers = leading.iter().filter_map(|at| registry.served(tool(at).name()));
        for served in servers.filter(|served| told.insert(&served.server)) {
            if let Some(rules) = served.offer.instructions.as_deref().map(str::trim).filter(|text| !text.is_empty()) {
                let cut = if rules.len() > INSTRUCTIONS_BYTES { "…" } else { "" };
                let (server, rules) = (&served.server, head(rules, INSTRUCTIONS_BYTES));
                lines.push(format!("\nInstructions of the server `{server}`:\n{rules}{cut}"));
            }
        }
        lines.join("\n").trim_start().to_owned()
    }
}

/// `None` unless every word is a tool's name.
fn named(query: &str, catalog: &Catalog) -> Option<Vec<usize>> {
    let words = query.split([',', '，', ';', ' ', '\n', '`']).filter(|word| !word.is_empty());
    words.map(|word| catalog.position(word)).collect()
}

/// One line of JSON.
pub(super) fn definition(tool: &Tool, registry: &Registry) -> String {
    let mut definition = tool.simplified().definition("inputSchema").with("readOnly", tool.is_read_only());
    if let Some(served) = registry.served(tool.name()) {
        definition.set("server", &served.server);
    }
    Json::from(definition).to_string()
}

/// `name(required, optional?) read-only: Its first sentence.`
fn signature(tool: &Tool) -> String {
    let schema = tool.parameters.as_ref().map(Json::open).unwrap_or_default();
    let required: Vec<_> = schema.items("required").iter().map(Json::text).collect();
    let properties = schema.open("properties");
    let mut parameters: Vec<(bool, String)> =
        properties.members().map(|(name, _)| (!required.contains(&name), name.to_string())).collect();
    parameters.sort_by_key(|(is_optional, _)| *is_optional);
    let marked = |(is_optional, name): (bool, String)| if is_optional { name + "?" } else { name };
    let parameters = parameters.into_iter().map(marked).collect::<Vec<_>>().join(", ");
    let summary = sentences(tool.description()).next().unwrap_or_default();
    let cut = if summary.len() > SUMMARY_BYTES { "…" } else { "" };
    let mark = if tool.is_read_only() { " read-only" } else { "" };
    format!("{}({parameters}){mark}: {}{cut}", tool.name(), head(summary, SUMMARY_BYTES))
}

/// The answer to an empty query.
pub(super) fn overview(registry: &Registry) -> String {
    let servers = registry.connections().filter_map(|(name, connection)| Some((name, connection.offer()?.tools.len())));
    let servers: Vec<String> = servers.map(|(name, tools)| format!("{name} ({tools})")).collect();
    if servers.is_empty() {
        return "No server has listed a tool.".to_owned();
    }
    format!(
        "Say what you need to do, or name a server. The servers, with their counts of tools: {}",
        servers.join(", ")
    )
}

/// `text`, followed by a line for each server whose tools cannot be had.
pub(super) fn with_absences(text: String, registry: &Registry) -> String {
    let absences = registry.connections().filter_map(|(name, connection)| match connection.health() {
        Health::Running => None,
        Health::Starting => Some(format!("\nThe server `{name}` is still starting; search again for its tools.")),
        Health::Down(cause) => Some(format!("\nThe server `{name}` is not running: {cause}")),
    });
    let absences: String = absences.collect();
    if absences.is_empty() { text } else { format!("{text}\n{absences}") }
}
