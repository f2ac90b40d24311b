//! Decides whether a schema would mean something else without its `$schema`.

use super::visit_each;
use crate::json::{Json, Object};

/// Keywords that older drafts and the current one read differently, or that only one of them knows.
const CHANGED: [&str; 13] = [
    "additionalItems",
    "dependencies",
    "id",
    "$recursiveRef",
    "$dynamicRef",
    "$anchor",
    "prefixItems",
    "unevaluatedItems",
    "unevaluatedProperties",
    "dependentRequired",
    "dependentSchemas",
    "minContains",
    "maxContains",
];
const NEWER_THAN_DRAFT_4: [&str; 5] = ["const", "contains", "propertyNames", "exclusiveMinimum", "exclusiveMaximum"];
/// Up to draft 7 the siblings of `$ref` are ignored; these constrain nothing in any draft.
const INERT: [&str; 9] =
    ["$ref", "$schema", "$defs", "definitions", "$comment", "description", "title", "default", "examples"];

pub(super) fn matters(root: &Object) -> bool {
    let dialect = root.text("$schema");
    if dialect.is_empty() || dialect.contains("2020-12") {
        return false;
    }
    let draft_4 = dialect.contains("draft-04");
    let lacks_if = draft_4 || dialect.contains("draft-06");
    let mut matters = false;
    visit_each(&root.into(), |node, _| {
        matters |= CHANGED.iter().any(|keyword| node.has(keyword))
            || node.get("items").is_some_and(Json::is_array)
            || node.has("$ref") && node.members().any(|(keyword, _)| !INERT.contains(&&*keyword))
            || draft_4 && NEWER_THAN_DRAFT_4.iter().any(|keyword| node.raw(keyword).is_some())
            || lacks_if && node.has("if");
    });
    matters
}
