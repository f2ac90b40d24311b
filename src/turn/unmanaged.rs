//! Built-in, custom and deferred tools always stay in a request, so one that must not stay fails it.

use super::intake::unenforceable;
use super::{AgentChoice, Options};
use crate::catalog::Tool;
use crate::json::{Json, Object};
use crate::registry::Registry;
use crate::schema::MAX_DEPTH;
use crate::text::head;
use crate::upstream::Fault;
use crate::wire::{Format, Request, Shape, Toolset};

/// `toolset` holds the request's plain functions, if it has any.
pub(super) fn check(
    request: &Request,
    toolset: Option<&Toolset>,
    options: &Options,
    registry: Option<&Registry>,
) -> Result<(), Fault> {
    let lists = request.view.tool_lists.iter().filter(|_| toolset.is_none_or(|toolset| toolset.kept.0 > 0));
    let mut names = Vec::new();
    for list in lists.chain(request.body.get("functions")).filter(|list| list.depth() <= MAX_DEPTH) {
        collect(request.format, list, "", &mut names);
    }
    for name in names.iter().filter(|name| toolset.is_none_or(|toolset| toolset.catalog.get(name).is_none())) {
        let mut tool = Tool::new(name, "");
        registry.into_iter().for_each(|registry| registry.annotate(&mut tool));
        let fault = if options.planning && !tool.is_read_only() {
            "the registry does not mark it read-only"
        } else if options.agent != AgentChoice::None && tool.agent().is_some() {
            "the registry gives it to one agent"
        } else {
            continue;
        };
        return Err(unenforceable(&format!("`{}` cannot be left out, and {fault}", head(name, 100))));
    }
    Ok(())
}

fn collect(format: &dyn Format, list: &Json, prefix: &str, names: &mut Vec<String>) {
    for entry in list.items().iter().map(Json::open) {
        match format.shape(&entry) {
            Shape::Group { key, namespace: Some(namespace) } => {
                entry.get(key).into_iter().for_each(|inner| collect(format, inner, &format!("{namespace}."), names));
            }
            Shape::Group { key, namespace: None } => {
                entry.get(key).into_iter().for_each(|inner| collect(format, inner, prefix, names));
                names.extend(names_of(&entry.without(key)));
            }
            _ => names.extend(names_of(&entry).iter().map(|name| format!("{prefix}{name}"))),
        }
    }
}

/// A built-in tool without a name goes by its type, and on Gemini by its key.
fn names_of(entry: &Object) -> Vec<String> {
    let kind = entry.text("type");
    match [entry.text("name"), entry.open(&kind).text("name"), kind].into_iter().find(|name| !name.is_empty()) {
        Some(name) => vec![name.into()],
        None => entry.members().filter(|(_, value)| !value.is_null()).map(|(key, _)| key.into()).collect(),
    }
}
