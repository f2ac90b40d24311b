//! Finds the subschemas of a schema.

use crate::json::{Json, Object};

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

/// Applies `edit` to every subschema and then to `schema`, giving it the property's name if there is one.
/// Position alone decides what is a schema: the values of `default`, `const` and `enum` are data.
pub(super) fn edit_each(schema: &Json, name: Option<&str>, edit: &mut dyn FnMut(&mut Object, Option<&str>)) -> Json {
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
