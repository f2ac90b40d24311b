//! Removes from a JSON Schema what tells a model nothing.
//!
//! Only annotations and unreachable definitions go, so the result accepts exactly the same
//! arguments. Nothing is rebuilt, inlined or reordered, and no keyword is introduced.

mod definitions;
mod dialect;
#[cfg(feature = "turn")]
mod effort;
mod prose;
#[cfg(feature = "turn")]
mod validate;
mod walk;

use crate::json::{Json, Object};
pub(crate) use definitions::{unreachable_definitions, without_unreachable};
pub(crate) use prose::tool_description;
#[cfg(feature = "turn")]
pub(crate) use validate::Validator;
use walk::edit_each;
pub(crate) use walk::{MAX_DEPTH, visit_each};

/// The schema, compact and simplified. `prune` also removes unreachable definitions.
pub(crate) fn simplify(schema: &Json, prune: bool) -> Json {
    if !schema.is_object() || schema.depth() > MAX_DEPTH {
        return schema.clone();
    }
    let mut root = schema.compact().open();
    if prune {
        definitions::prune(&mut root);
    }
    if !dialect::matters(&root) {
        root.remove("$schema");
    }
    edit_each(&root.into(), None, &mut strip_annotations)
}

fn strip_annotations(node: &mut Object, name: Option<&str>) {
    node.remove("$comment");
    if let Some(title) = node.get("title").filter(|title| title.is_string()).cloned() {
        node.remove("title");
        // A title such as "Timeout in seconds" may be all that describes its parameter.
        if name.is_some() && !node.has("description") && prose::is_phrase(&title.text()) {
            node.set("description", title);
        }
    }
    let Some(before) = node.get("description").filter(|text| text.is_string()).map(Json::text) else {
        return;
    };
    match prose::parameter_description(&before, name, node) {
        after if after.is_empty() => drop(node.remove("description")),
        after if after != *before => node.set("description", after),
        _ => {}
    }
}
