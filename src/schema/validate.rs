//! Checks a call's arguments against its tool's schema.

use jsonschema::PatternOptions;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::effort::{is_foreseeable, is_quick};
use super::walk::{MAX_DEPTH, edit_each};
use crate::json::{Json, Object};
use crate::text::head;

/// Of a schema, of arguments, and of one compiled pattern.
const MAX_BYTES: usize = 256 << 10;

/// Where a schema cannot be compiled, or validating would take too much, any object passes: the client is the
/// judge then.
pub(crate) struct Validator(Option<(Value, jsonschema::Validator)>);

impl Validator {
    pub fn new(schema: Option<&Json>) -> Self {
        let schema = schema.filter(|schema| schema.as_str().len() <= MAX_BYTES && schema.depth() <= MAX_DEPTH);
        Self(schema.and_then(|schema| {
            let schema = serde_json::from_str(edit_each(schema, None, &mut from_openapi).as_str()).ok();
            let schema = schema.filter(is_foreseeable)?;
            // This engine never backtracks.
            let patterns = PatternOptions::regex().size_limit(MAX_BYTES);
            let options = jsonschema::options().should_validate_formats(false).with_pattern_options(patterns);
            options.build(&schema).ok().map(|compiled| (schema, compiled))
        }))
    }

    /// What is wrong with `arguments`, in words for the model.
    pub fn fault(&self, arguments: &str) -> Option<String> {
        let text = if arguments.trim().is_empty() { "{}" } else { arguments };
        if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
            return Some(format!("the arguments are not JSON: {error}"));
        }
        if !text.trim_start().starts_with('{') {
            return Some("the arguments must be a JSON object".to_owned());
        }
        let (schema, compiled) = self.0.as_ref().filter(|_| text.len() <= MAX_BYTES)?;
        let arguments = serde_json::from_str(text).ok().filter(|arguments| is_quick(schema, arguments))?;
        let faults: Vec<String> = (compiled.iter_errors(&arguments).take(5))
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
