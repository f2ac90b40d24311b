//! Finds the root definitions that no reference reaches.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::json::{Json, Object};

const HOMES: [&str; 2] = ["$defs", "definitions"];

/// Read from the text, so a reference counts even under a keyword that we do not know.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""\$(?:ref|dynamicRef|recursiveRef)":("(?:[^"\\]|\\.)*")"#).expect("a valid pattern")
});

pub(super) fn prune(root: &mut Object) {
    let Some(reached) = reached(root) else { return };
    for home in HOMES {
        if root.get(home).is_some_and(Json::is_object) {
            let mut kept = root.open(home);
            kept.rewrite(|name, schema| reached.contains(&pointer(home, name)).then(|| schema.clone()));
            if kept.is_empty() {
                root.remove(home);
            } else {
                root.set(home, kept);
            }
        }
    }
}

/// The definitions that simplifying `schema` removes.
pub(crate) fn unreachable_definitions(schema: &Json) -> Vec<Json> {
    let root = schema.compact().open();
    let Some(reached) = reached(&root) else { return Vec::new() };
    definitions(&root).into_iter().filter(|(at, _)| !reached.contains(at)).map(|(_, schema)| schema).collect()
}

fn pointer(home: &str, name: &str) -> String {
    format!("{home}/{}", name.replace('~', "~0").replace('/', "~1"))
}

fn definitions(root: &Object) -> HashMap<String, Json> {
    let mut all = HashMap::new();
    for home in HOMES {
        all.extend(root.open(home).members().map(|(name, schema)| (pointer(home, &name), schema.clone())));
    }
    all
}

/// `None` where a reference is more than a plain pointer, and so might reach anything.
fn reached(root: &Object) -> Option<HashSet<String>> {
    let all = definitions(root);
    let mut reached = HashSet::new();
    let mut waiting = vec![Json::from(root.clone().without(HOMES[0]).without(HOMES[1]))];
    while let Some(schema) = waiting.pop() {
        for found in REFERENCE.captures_iter(schema.as_str()) {
            let target: String = serde_json::from_str(&found[1]).ok()?;
            if target == "#" {
                continue;
            }
            let mut steps = target.strip_prefix("#/").filter(|path| !path.contains('%'))?.split('/');
            if let Some(home) = steps.next().filter(|home| HOMES.contains(home)) {
                let at = format!("{home}/{}", steps.next()?);
                if let Some(definition) = all.get(&at)
                    && reached.insert(at)
                {
                    waiting.push(definition.clone());
                }
            }
        }
    }
    Some(reached)
}

pub(crate) fn without_unreachable(schema: &Json) -> Json {
    let mut root = schema.compact().open();
    prune(&mut root);
    root.into()
}
