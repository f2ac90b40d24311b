//! The list that a client gets: three tools of ours, and the user's pinned ones.

use std::sync::Arc;

use globset::GlobSet;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use crate::registry::{Registry, legal};

pub(super) const FIND_TOOLS: &str = "find_tools";
pub(super) const CALL_READ_ONLY_TOOL: &str = "call_read_only_tool";
pub(super) const CALL_TOOL: &str = "call_tool";

/// Claude Code cuts a description at 2,048 characters, and does not say so.
const DESCRIPTION_BYTES: usize = 2048;
const USAGE: &str = "Finds tools on the user's servers, and returns their definitions. Say in a few words what you need \
                     to do, or give tools' names, or a server's. Search before you decide that a task cannot be done, \
                     and then use call_read_only_tool or call_tool.";
const WHOLE: &str = "\nServers and their tools:";
const PARTIAL: &str = "\nServers, with only some of their tools (+N more):";

/// A server's name, and those of its tools.
pub(super) type Shelf<'a> = (String, Vec<&'a str>);

pub(super) fn list(registry: &Registry, pins: &GlobSet) -> Vec<Tool> {
    let catalog = registry.catalog();
    let is_ours = |name| [FIND_TOOLS, CALL_READ_ONLY_TOOL, CALL_TOOL].contains(&name);
    let (pinned, hidden): (Vec<_>, Vec<_>) =
        catalog.tools().partition(|tool| pins.is_match(tool.name()) && !is_ours(tool.name()));
    let shelf = |server: &str| {
        let names = hidden.iter().map(|tool| tool.name());
        let own = names.filter(|name| registry.served(name).is_some_and(|served| served.server == server));
        (if server.contains(char::is_control) { legal(server) } else { server.to_owned() }, own.collect())
    };
    let shelves: Vec<Shelf> = registry.servers().map(shelf).collect();
    let pinned = pinned.into_iter().filter_map(|tool| Some(as_pinned(tool, registry.served(tool.name())?.tool())));
    ours(description(&shelves)).into_iter().chain(pinned).collect()
}

fn ours(description: String) -> [Tool; 3] {
    let query = json!({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]});
    // Without `additionalProperties`, some clients turn `arguments` into an object that takes no keys.
    let properties = json!({"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": true}});
    let call = object(json!({"type": "object", "properties": properties, "required": ["name"]}));
    let notes = |is_read_only: bool| ToolAnnotations::new().read_only(is_read_only).destructive(!is_read_only);
    [
        Tool::new(FIND_TOOLS, description, object(query)).annotate(notes(true).open_world(false)),
        Tool::new(CALL_READ_ONLY_TOOL, "Calls a tool that find_tools marked read-only.", Arc::clone(&call))
            .annotate(notes(true).open_world(true)),
        Tool::new(CALL_TOOL, "Calls any other tool that find_tools returned.", call)
            .annotate(notes(false).open_world(true)),
    ]
}

fn as_pinned(tool: &crate::catalog::Tool, listed: &Tool) -> Tool {
    let (simple, mut pinned) = (tool.simplified(), listed.clone());
    if let Some(schema) = simple.parameters().and_then(|schema| serde_json::from_str(schema).ok()) {
        pinned.input_schema = object(schema);
    }
    pinned.annotations = Some(listed.annotations.clone().unwrap_or_default().read_only(tool.is_read_only()));
    pinned.description = Some(simple.description.into());
    pinned.name = simple.name.into();
    pinned
}

fn object(schema: Value) -> Arc<JsonObject> {
    Arc::new(if let Value::Object(object) = schema { object } else { JsonObject::new() })
}

/// The usage, then every server, and then tools' names, which the servers take turns to add.
fn description(shelves: &[Shelf]) -> String {
    let mut shown: Vec<usize> = shelves.iter().map(|(_, tools)| tools.len()).collect();
    let whole = described(shelves, &shown, WHOLE);
    if whole.len() <= DESCRIPTION_BYTES {
        return whole;
    }
    shown.fill(0);
    let Some(mut room) = DESCRIPTION_BYTES.checked_sub(described(shelves, &shown, PARTIAL).len()) else {
        return servers_alone(shelves);
    };
    for turn in 0..shelves.iter().map(|(_, tools)| tools.len()).max().unwrap_or(0) {
        for ((_, tools), shown) in shelves.iter().zip(&mut shown).filter(|(_, shown)| **shown == turn) {
            if let Some(left) = tools.get(turn).and_then(|name| room.checked_sub(name.len() + 1)) {
                room = left;
                *shown += 1;
            }
        }
    }
    described(shelves, &shown, PARTIAL)
}

fn described(shelves: &[Shelf], shown: &[usize], heading: &str) -> String {
    let line = |((server, tools), shown): (&Shelf, &usize)| {
        let names: String = tools[..*shown].iter().map(|name| format!(" {name}")).collect();
        let more = if *shown < tools.len() { format!(" +{}", tools.len() - shown) } else { String::new() };
        format!("\n{server}:{names}{more}")
    };
    [USAGE.to_owned(), heading.to_owned()].into_iter().chain(shelves.iter().zip(shown).map(line)).collect()
}

fn servers_alone(shelves: &[Shelf]) -> String {
    let mut text = format!("{USAGE}\nAn empty query lists all {} servers. Among them are:", shelves.len());
    for (server, _) in shelves {
        if text.len() + server.len() + 2 <= DESCRIPTION_BYTES {
            text += &format!(" {server},");
        }
    }
    text.trim_end_matches(',').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_description_fits_and_is_shared_fairly() {
        let names: Vec<String> = (0..100).map(|number| format!("do_the_thing_{number}")).collect();
        let shelves = |servers: usize| -> Vec<Shelf> {
            let tools = |server| names.iter().map(String::as_str).take(if server == 0 { 100 } else { 7 }).collect();
            (0..servers).map(|server| (format!("服务{server}"), tools(server))).collect()
        };
        let twelve = description(&shelves(12));
        assert!(twelve.contains(PARTIAL) && twelve.contains("服务11: do_the_thing_0 "), "{twelve}");
        assert_eq!(twelve.matches("do_the_thing_6").count(), 12);
        assert!(description(&shelves(1)).contains(WHOLE));
        assert!(description(&shelves(400)).contains("all 400 servers"));
        for servers in [0, 1, 2, 12, 100, 400] {
            assert!(description(&shelves(servers)).len() <= DESCRIPTION_BYTES);
        }
    }
}
