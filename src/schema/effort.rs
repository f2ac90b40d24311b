//! Bounds what validating may take, before it starts: the validator itself cannot be stopped.
//!
//! Each alternative of a schema is tried on each part of the arguments, so with references the work can double
//! at every level.

use std::collections::HashMap;

use serde_json::{Map, Value};

/// Each is about one subschema tried on one value, and may leave an error of some hundred bytes.
const MAX_STEPS: usize = 50_000;
/// So many bytes or listed values are scanned in one step.
const SCANNED_PER_STEP: usize = 64;
/// Compiling and validating recurse, and must stay within a thread's stack.
const MAX_LEVELS: usize = 200;
const MAX_PATTERNS: usize = 100;

/// Keywords whose work we cannot foresee.
const UNFORESEEABLE: [&str; 6] =
    ["$anchor", "$dynamicRef", "$recursiveRef", "unevaluatedItems", "unevaluatedProperties", "contentSchema"];
/// Keywords whose schemas apply to the value itself.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const FOR_ITEMS: [&str; 4] = ["items", "prefixItems", "additionalItems", "contains"];

/// Whether compiling `root` is bounded, and [`is_quick`] can tell the work of validating with it.
pub(super) fn is_foreseeable(root: &Value) -> bool {
    let (mut pending, mut targets, mut patterns) = (vec![root], HashMap::from([("#", root)]), 0);
    while let Some(value) = pending.pop() {
        if let Value::Object(node) = value {
            let has_own_base = node.get("$id").is_some_and(Value::is_string) && !std::ptr::eq(value, root);
            if has_own_base || UNFORESEEABLE.iter().any(|keyword| node.contains_key(*keyword)) {
                return false;
            }
            if let Some(Value::String(reference)) = node.get("$ref") {
                let Some(target) = resolve(root, reference) else { return false };
                targets.insert(reference, target);
            }
            patterns += usize::from(node.get("pattern").is_some_and(Value::is_string));
            patterns += node.get("patternProperties").and_then(Value::as_object).map_or(0, Map::len);
        }
        pending.extend(children(value));
    }
    // No chain of references enters a target twice.
    let mut levels = 0;
    let mut is_within_levels = |target: &Value| {
        levels += schema_depth(target);
        levels <= MAX_LEVELS
    };
    patterns <= MAX_PATTERNS && targets.into_values().all(&mut is_within_levels)
}

/// Whether validating `arguments` stays within the bounds even if every alternative is tried.
pub(super) fn is_quick(root: &Value, arguments: &Value) -> bool {
    let (mut pending, mut steps) = (vec![(root, arguments, 0)], 0);
    while let Some((schema, value, level)) = pending.pop() {
        let Value::Object(node) = schema else { continue };
        let before = pending.len();
        let applied = applied(root, node, value).take(MAX_STEPS + 1);
        pending.extend(applied.map(|(schema, value)| (schema, value, level + 1)));
        steps += pending.len() - before + scanned(node, value) / SCANNED_PER_STEP;
        if steps > MAX_STEPS || level > MAX_LEVELS {
            return false;
        }
    }
    true
}

/// The subschemas that `node` may try, each with the value that it is tried on.
fn applied<'a>(
    root: &'a Value,
    node: &'a Map<String, Value>,
    value: &'a Value,
) -> impl Iterator<Item = (&'a Value, &'a Value)> {
    let listed = |keyword: &&str| match node.get(*keyword) {
        Some(Value::Array(schemas)) => &schemas[..],
        other => other.map_or(&[][..], std::slice::from_ref),
    };
    let named = |keyword: &str| node.get(keyword).and_then(Value::as_object).into_iter().flat_map(Map::values);
    let target = node.get("$ref").and_then(|reference| resolve(root, reference.as_str()?));
    let dependent = named("dependentSchemas").chain(named("dependencies"));
    let in_place = IN_PLACE.iter().flat_map(listed).chain(target).chain(dependent).map(move |schema| (schema, value));
    let of_items = value
        .as_array()
        .into_iter()
        .flatten()
        .flat_map(move |item| FOR_ITEMS.iter().flat_map(listed).map(move |schema| (schema, item)));
    let of_members = value.as_object().into_iter().flatten().flat_map(move |(name, member)| {
        let own =
            node.get("properties").and_then(|properties| properties.get(name)).or(node.get("additionalProperties"));
        own.into_iter()
            .chain(node.get("propertyNames"))
            .chain(named("patternProperties"))
            .map(move |schema| (schema, member))
    });
    in_place.chain(of_items).chain(of_members)
}

/// The bytes and values that `node`'s own keywords go through. Each of them may end up in an error.
fn scanned(node: &Map<String, Value>, value: &Value) -> usize {
    let listed: usize = ["enum", "const"].iter().filter_map(|keyword| node.get(*keyword)).map(size).sum();
    let required = node.get("required").and_then(Value::as_array).map_or(0, Vec::len);
    listed + required * SCANNED_PER_STEP + size(value)
}

/// About the length of its text.
fn size(value: &Value) -> usize {
    4 + value.as_str().map_or(0, str::len) + children(value).map(size).sum::<usize>()
}

/// How deep subschemas nest in `schema`, without its definitions: two levels of JSON make one.
fn schema_depth(schema: &Value) -> usize {
    fn depth(value: &Value) -> usize {
        1 + children(value).map(depth).max().unwrap_or(0)
    }
    let members = schema.as_object().into_iter().flatten();
    let used = members.filter(|(keyword, _)| !["$defs", "definitions"].contains(&keyword.as_str()));
    1 + used.map(|(_, value)| depth(value)).max().unwrap_or(0) / 2
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values))
}

fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(reference.strip_prefix('#').filter(|pointer| !pointer.contains('%'))?)
}
