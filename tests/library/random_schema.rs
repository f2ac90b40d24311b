//! Random schemas, full of what a simplifier may stumble over, and arguments that often fit them.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// Mostly keywords, which must stay when they are names.
const NAMES: [&str; 8] = ["title", "description", "type", "$schema", "$comment", "default", "properties", "a/b"];
const DEFINITIONS: [&str; 4] = ["A", "title", "a~1b", "Unused"];
const DIALECTS: [&str; 5] = [
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-06/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2019-09/schema",
    "https://json-schema.org/draft/2020-12/schema",
];
const PROSE: [&str; 5] =
    ["This parameter specifies the title.", "用于指定城市", "One of: a, b", "Seconds. Defaults to 1.", "Type"];

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

pub fn schema(rng: &mut Rng) -> Value {
    let home = pick(rng, &["$defs", "definitions"]);
    let mut root = object(rng, 3, home);
    // References inside definitions stand under a property, so that a cycle consumes its input.
    let definitions = DEFINITIONS.map(|name| (name.replace("~1", "/"), object(rng, 1, home)));
    root[home] = Map::from_iter(definitions).into();
    if rng.u8(..4) > 0 {
        root["$schema"] = pick(rng, &DIALECTS).into();
    }
    root
}

fn object(rng: &mut Rng, depth: u8, home: &str) -> Value {
    let properties: Map<_, _> =
        (0..rng.u8(1..4)).map(|_| (pick(rng, &NAMES).to_owned(), subschema(rng, depth, home))).collect();
    let required: Vec<_> = properties.keys().filter(|_| rng.u8(..3) == 0).cloned().collect();
    let mut node = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        node["required"] = required.into();
    }
    match rng.u8(..10) {
        0 => node["additionalProperties"] = false.into(),
        1 => node["patternProperties"] = json!({"title": subschema(rng, depth, home)}),
        2 => node["dependencies"] = json!({"title": ["type"]}),
        3 => node["dependentRequired"] = json!({"title": ["type"]}),
        4 => node["unevaluatedProperties"] = false.into(),
        5 => node["propertyNames"] = json!({"minLength": 5, "title": "Name"}),
        _ => {}
    }
    node
}

fn subschema(rng: &mut Rng, depth: u8, home: &str) -> Value {
    let reference = format!("#/{home}/{}", pick(rng, &DEFINITIONS[..3]));
    let kind = rng.u8(..if depth == 0 { 8 } else { 16 });
    let mut inner = || subschema(rng, depth - 1, home);
    let mut node = match kind {
        0 => json!({"type": "string", "pattern": "^a"}),
        1 => json!({"type": "integer", "minimum": 1, "default": 1}),
        2 => json!({"enum": ["a", "b"]}),
        3 => json!({"const": {"title": "a"}}),
        4 => json!({"enum": [{"description": "a", "$schema": "b"}, null]}),
        5 => json!({"$ref": reference}),
        6 => json!({"$ref": reference, "minProperties": 2}),
        7 => json!({"type": ["string", "null"]}),
        8 => json!({"type": "array", "items": inner()}),
        9 => json!({"type": "array", "prefixItems": [inner()], "contains": inner()}),
        10 => json!({"anyOf": [inner(), {"type": "null"}]}),
        11 => json!({"oneOf": [inner(), inner()]}),
        12 => json!({"not": inner()}),
        13 => json!({"if": inner(), "then": inner(), "else": inner()}),
        _ => object(rng, depth - 1, home),
    };
    for annotation in ["title", "description", "$comment"] {
        if rng.bool() {
            node[annotation] = pick(rng, &PROSE).into();
        }
    }
    node
}

/// A value that mostly follows `node`, and sometimes strays from it.
pub fn arguments(rng: &mut Rng, node: &Value, root: &Value, depth: u8) -> Value {
    let strays = [json!(null), json!(0), json!(2), json!("a"), json!("z"), json!([]), json!({"title": "a"}), json!({})];
    let stray = strays[rng.usize(..strays.len())].clone();
    let branches = ["anyOf", "oneOf", "enum"].into_iter().find_map(|keyword| node[keyword].as_array());
    if depth == 0 || rng.u8(..10) == 0 {
        stray
    } else if let Some(target) = node["$ref"].as_str().and_then(|pointer| root.pointer(&pointer[1..])) {
        arguments(rng, target, root, depth - 1)
    } else if let Some(branches) = branches {
        let branch = &branches[rng.usize(..branches.len())];
        if node.get("enum").is_some() { branch.clone() } else { arguments(rng, branch, root, depth - 1) }
    } else if let Some(properties) = node["properties"].as_object() {
        let mut members = Map::new();
        for (name, property) in properties {
            if rng.u8(..5) > 0 {
                members.insert(name.clone(), arguments(rng, property, root, depth - 1));
            }
        }
        members.into()
    } else if node["type"] == "array" {
        (0..rng.u8(..3)).map(|_| arguments(rng, &node["items"], root, depth - 1)).collect()
    } else {
        stray
    }
}
