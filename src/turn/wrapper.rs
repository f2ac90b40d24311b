//! The call inside `{"name": …, "arguments": …}`, as models write that: for `use_tool`, and as text.
//!
//! No argument is dropped or made up. What cannot be placed is reported, so that the model can be asked again.

use crate::helpers::USE_TOOL;
use crate::json::{Json, Object};

const NAME_KEYS: [&str; 3] = ["name", "tool_name", "tool"];
/// The first is ours. The others count only where the tool has no parameter of that name.
const ARGUMENT_KEYS: [&str; 5] = ["arguments", "parameters", "args", "params", "input"];

pub(super) struct Wrapper {
    pub name: String,
    /// Its members besides the name, or the text of its arguments where it is no JSON.
    rest: Result<Object, String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Unwrapped {
    /// JSON, if the model wrote it well.
    pub arguments: String,
    /// Members beside the arguments that are no parameter of the tool, or that contradict them.
    pub strays: Vec<String>,
}

impl Wrapper {
    pub fn read(text: &str) -> Self {
        let Some(mut members) = Json::parse(text).ok().map(decoded).filter(Json::is_object).map(|json| json.open())
        else {
            return Self::broken(text);
        };
        if members.is("name", USE_TOOL) {
            members = members.get("arguments").cloned().map(decoded).map(|inner| inner.open()).unwrap_or_default();
        }
        let key = NAME_KEYS.into_iter().find(|key| members.get(key).is_some_and(Json::is_string));
        let name = key.and_then(|key| members.remove(key)).map(|name| name.text().trim().to_owned());
        if members.is("type", "function") {
            members.remove("type");
        }
        Self { name: name.unwrap_or_default(), rest: Ok(members) }
    }

    fn broken(text: &str) -> Self {
        let after = |key: &str| Some(text.split_once(key)?.1.trim_start().strip_prefix(':')?.trim_start());
        let name = after("\"name\"").and_then(|value| Some(value.strip_prefix('"')?.split_once('"')?.0));
        Self { name: name.unwrap_or_default().to_owned(), rest: Err(after("\"arguments\"").unwrap_or(text).to_owned()) }
    }

    /// The arguments for a tool with this `schema`.
    pub fn unwrap_for(self, schema: Option<&Json>) -> Unwrapped {
        let as_written = |arguments: String| Unwrapped { arguments, strays: Vec::new() };
        let mut beside = match self.rest {
            Ok(members) => members,
            Err(text) => return as_written(text),
        };
        let parameters = schema.map(Json::open).unwrap_or_default().open("properties");
        let is_parameter = |key: &str| parameters.raw(key).is_some();
        let key = ARGUMENT_KEYS
            .into_iter()
            .find(|key| beside.raw(key).is_some() && (*key == "arguments" || !is_parameter(key)));
        let inner = key.and_then(|key| beside.remove(key)).map(decoded).filter(|inner| !is_blank(inner));
        let mut arguments = match &inner {
            Some(inner) if inner.is_string() => return as_written(inner.text().into()),
            Some(inner) if !inner.is_object() => return as_written(inner.to_string()),
            Some(inner) => inner.open(),
            None => Object::default(),
        };
        let is_wrapped_twice = !parameters.is_empty()
            && !is_parameter("arguments")
            && arguments.get("arguments").is_some_and(Json::is_object)
            && arguments.members().all(|(key, value)| key == "arguments" || key == "name" && value.text() == self.name);
        if is_wrapped_twice {
            arguments = arguments.open("arguments");
        }
        let is_all_beside = arguments.is_empty();
        let mut strays = Vec::new();
        for (key, value) in beside.members().filter(|(key, value)| !value.is_null() || is_parameter(key)) {
            match arguments.raw(&key) {
                Some(same) if same.compact() == value.compact() => {}
                None if is_parameter(&key) || is_all_beside && inner.is_none() => arguments.set(&key, value),
                Some(_) | None => strays.push(key.into()),
            }
        }
        let is_unchanged = beside.is_empty() && !is_wrapped_twice;
        let arguments = inner.filter(|_| is_unchanged).unwrap_or_else(|| arguments.into());
        Unwrapped { arguments: arguments.to_string(), strays }
    }
}

/// `value`, or the JSON that it holds as a string. Proxies encode again what a model has encoded.
pub(super) fn decoded(mut value: Json) -> Json {
    while let Some(inner) = value.is_string().then(|| Json::parse(value.text()).ok()).flatten() {
        value = inner;
    }
    value
}

fn is_blank(value: &Json) -> bool {
    value.is_null() || value.is_string() && value.text().trim().is_empty() || value.as_str() == "[]"
}
