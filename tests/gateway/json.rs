//! Lenient readers for JSON values: a missing list is empty, and so is a missing string.

use serde_json::Value;

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn push(array: &mut Value, item: Value) {
    match array {
        Value::Array(items) => items.push(item),
        _ => *array = Value::Array(vec![item]),
    }
}

/// Adds a streamed fragment to a string.
pub fn append(string: &mut Value, fragment: &Value) {
    *string = format!("{}{}", text(string), text(fragment)).into();
}

pub fn remove(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.remove(key)).unwrap_or_default()
}

/// The value and all that it holds, parents first.
pub fn descendants(value: &Value) -> Vec<&Value> {
    let children: Vec<&Value> = match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    };
    std::iter::once(value).chain(children.into_iter().flat_map(descendants)).collect()
}

/// A copy without the given keys, nulls and empty values, at any depth.
pub fn without(value: &Value, keys: &[&str]) -> Value {
    let empty = |value: &Value| value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty);
    match value {
        Value::Array(items) => items.iter().map(|item| without(item, keys)).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, value)| !keys.contains(&key.as_str()) && !empty(value))
            .map(|(key, value)| (key.clone(), without(value, keys)))
            .collect(),
        other => other.clone(),
    }
}
