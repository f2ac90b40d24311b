//! Checks a call's arguments against its tool's schema.

use serde_json::Value;

use super::walk::{MAX_DEPTH, edit_each};
use crate::json::{Json, Object};
use crate::text::head;

/// A schema that cannot be compiled accepts any object: the client is the judge then.
pub(crate) struct Validator(Option<jsonschema::Validator>);

impl Validator {
    pub fn new(schema: Option<&Json>) -> Self {
        Self(schema.filter(|schema| schema.depth() <= MAX_DEPTH).and_then(|schema| {
            let schema = serde_json::from_str(edit_each(schema, None, &mut from_openapi).as_str()).ok()?;
            jsonschema::options().should_validate_formats(false).build(&schema).ok()
        }))
    }

    /// What is wrong with `arguments`, in words for the model.
    pub fn fault(&self, arguments: &str) -> Option<String> {
        let arguments = match serde_json::from_str::<Value>(if arguments.trim().is_empty() { "{}" } else { arguments })
        {
            Ok(value) if value.is_object() => value,
            Ok(_) => return Some("the arguments must be a JSON object".to_owned()),
            Err(error) => return Some(format!("the arguments are not JSON: {error}")),
        };
        let faults: Vec<String> = (self.0.as_ref()?.iter_errors(&arguments).take(5))
            .map(|error| head(format!("{} {error}", error.instance_path()).trim(), 300).to_owned())
            .collect();
        (!faults.is_empty()).then(|| faults.join("; "))
    }
}

/// OpenAPI's upper-case types, `nullable` and quoted counts, as JSON Schema has them.
fn from_openapi(node: &mut Object, _: Option<&str>) {
    if node.get("type").is_some_and(Json::is_string) {
        let kind = node.text("type").to_lowercase();
        match node.flag("nullable") {
            Some(true) if kind != "null" => node.set("type", [kind.as_str(), "null"]),
            _ => node.set("type", kind),
        }
    }
    for bound in ["minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"] {
        if let Ok(count) = node.text(bound).parse::<u64>() {
            node.set(bound, count);
        }
    }
}
