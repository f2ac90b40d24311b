//! Decides whether a call goes to its server, and what the model is told where it does not.

use rmcp::model::JsonObject;
use serde_json::Value;

use super::finding::{definition, with_absences};
use super::listing::{CALL_READ_ONLY_TOOL, CALL_TOOL, FIND_TOOLS};
use crate::registry::{Registry, Served};
use crate::routing::IndexedCatalog;
use crate::text::head;

/// A call as the model made it.
pub(super) struct Wanted {
    pub name: String,
    arguments: Result<JsonObject, String>,
    /// The client takes it for one that changes nothing.
    must_be_read_only: bool,
}

impl Wanted {
    pub fn pinned(name: &str, arguments: JsonObject, must_be_read_only: bool) -> Self {
        Self { name: name.to_owned(), arguments: Ok(arguments), must_be_read_only }
    }

    /// From the arguments of one of our two tools for calling.
    pub fn wrapped(mut outer: JsonObject, must_be_read_only: bool) -> Self {
        let name = outer.remove("name").as_ref().and_then(Value::as_str).unwrap_or_default().trim().to_owned();
        let arguments = match outer.remove("arguments") {
            // Calling the tool without them could do something else than was meant.
            _ if !outer.is_empty() => {
                let keys: Vec<&str> = outer.keys().map(String::as_str).collect();
                Err(format!("{} must be inside `arguments`", head(&keys.join(", "), 200)))
            }
            None | Some(Value::Null) => Ok(JsonObject::new()),
            Some(Value::Object(arguments)) => Ok(arguments),
            Some(Value::String(text)) => {
                serde_json::from_str(&text).map_err(|error| format!("`arguments` is no JSON object: {error}"))
            }
            Some(_) => Err("`arguments` must be an object".to_owned()),
        };
        Self { name, arguments, must_be_read_only }
    }

    /// The tool to call with its arguments, or what to tell the model. A near name is never called.
    pub fn check(self, catalog: &IndexedCatalog, registry: &Registry) -> Result<(Served, JsonObject), String> {
        let name = head(&self.name, 200);
        let Some((at, served)) = catalog.tools().position(name).zip(registry.served(name)) else {
            return Err(unknown(name, catalog, registry));
        };
        let tool = catalog.tools().at(at);
        if self.must_be_read_only && !tool.is_read_only() {
            return Err(format!("`{name}` is not read-only, so it was not called. Use {CALL_TOOL} for it."));
        }
        let fault = match self.arguments {
            Ok(arguments) => match catalog.fault(at, &serde_json::to_string(&arguments).unwrap_or_default()) {
                Some(fault) => fault,
                None => return Ok((served.clone(), arguments)),
            },
            Err(fault) => fault,
        };
        Err(format!("`{name}` was not called: {fault}. Its definition:\n{}", definition(tool, registry)))
    }
}

fn unknown(name: &str, catalog: &IndexedCatalog, registry: &Registry) -> String {
    if [FIND_TOOLS, CALL_READ_ONLY_TOOL, CALL_TOOL].contains(&name) {
        return format!("`{name}` is a tool of its own: call it directly.");
    }
    // Models put a server's name before a tool's, as their clients do.
    let tails = name.match_indices(['_', '.', '/', ':', '-']).map(|(at, _)| &name[at + 1..]);
    let by_tail = || tails.filter_map(|tail| catalog.tools().position(tail)).next().map(|at| vec![at]);
    let near = catalog.selector.by_name(name).or_else(by_tail).unwrap_or_default();
    let near: Vec<String> = near.into_iter().map(|at| definition(catalog.tools().at(at), registry)).collect();
    let text = match name {
        "" => format!("Give the tool's `name` and its `arguments`. {FIND_TOOLS} has both."),
        _ if near.is_empty() => format!("There is no tool `{name}`. Search with {FIND_TOOLS}."),
        _ => format!("There is no tool `{name}`, so nothing was called. The nearest:\n{}", near.join("\n")),
    };
    with_absences(text, registry)
}
