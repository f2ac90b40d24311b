//! Removes from a JSON Schema what tells a model nothing.
//!
//! Only annotations and unreachable definitions go, so the result accepts exactly the same
//! arguments. Nothing is rebuilt, inlined or reordered, and no keyword is introduced.

mod definitions;
mod dialect;
mod prose;
#[cfg(feature = "turn")]
mod validate;

use crate::json::{Json, Object};
pub(crate) use definitions::{unreachable_definitions, without_unreachable};
pub(crate) use prose::tool_description;
#[cfg(feature = "turn")]
pub(crate) use validate::Validator;

/// Schemas that nest deeper are left alone.
pub(crate) const MAX_DEPTH: usize = 100;

/// Keywords whose value maps names, which are not keywords, to schemas.
const MAPS: [&str; 6] = ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];
/// Keywords whose value is a schema or a list of schemas.
const NESTED: [&str; 17] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "contentSchema",
    "anyOf",
    "any_of",
    "oneOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
];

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

/// Applies `edit` to every subschema and then to `schema`, giving it the property's name if there is one.
/// Position alone decides what is a schema: the values of `default`, `const` and `enum` are data.
fn edit_each(schema: &Json, name: Option<&str>, edit: &mut dyn FnMut(&mut Object, Option<&str>)) -> Json {
    if schema.is_array() {
        return schema.items().iter().map(|item| edit_each(item, None, edit)).collect();
    }
    if !schema.is_object() {
        return schema.clone();
    }
    let mut node = schema.open();
    node.rewrite(|keyword, value| {
        Some(if MAPS.contains(&keyword) && value.is_object() {
            let mut named = value.open();
            named.rewrite(|name, child| Some(edit_each(child, (keyword == "properties").then_some(name), edit)));
            named.into()
        } else if NESTED.contains(&keyword) {
            edit_each(value, None, edit)
        } else {
            value.clone()
        })
    });
    edit(&mut node, name);
    node.into()
}

/// Shows `visit` every subschema, with the property's name if it has one.
pub(crate) fn visit_each(schema: &Json, mut visit: impl FnMut(&Object, Option<&str>)) {
    if schema.depth() <= MAX_DEPTH {
        edit_each(schema, None, &mut |node, name| visit(node, name));
    }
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
