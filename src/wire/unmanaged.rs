//! Built-in, custom and deferred tools, which always stay in a request.

use super::{Format, Shape, Toolset, View};
use crate::conversation::Role;
use crate::json::{Json, Object};
use crate::schema::MAX_DEPTH;

/// Their names. `toolset` holds the request's plain functions, if it has any.
pub(crate) fn unmanaged_names(format: &dyn Format, view: &View, toolset: Option<&Toolset>) -> Vec<String> {
    let lists = view.tool_lists.iter().filter(|_| toolset.is_none_or(|toolset| toolset.unmanaged.count > 0));
    let mut names = Vec::new();
    for list in lists.chain(&view.legacy_tools).filter(|list| list.depth() <= MAX_DEPTH) {
        collect(format, list, "", &mut names);
    }
    names.retain(|name| toolset.is_none_or(|toolset| toolset.catalog.get(name).is_none()));
    names
}

/// Whether the request declares `name` anywhere outside its catalog.
pub(crate) fn may_be_unmanaged(view: &View, toolset: &Toolset, name: &str) -> bool {
    let quoted = Json::from(name);
    let items = view.items.iter().zip(&view.messages);
    let declarations = items.filter(|(_, message)| message.role == Role::System).map(|(item, _)| item);
    declarations.chain(&view.legacy_tools).any(|text| text.as_str().contains(quoted.as_str()))
        || toolset.unmanaged.names.iter().any(|unmanaged| unmanaged == name)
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
            Shape::Marker => {}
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
