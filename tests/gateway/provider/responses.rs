//! The provider's side of the Responses API, with stored responses and items.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::meter::{OUTPUT_TOKENS, Usage};
use super::prompt::{Checked, Choice, Prompt, require};
use super::{Behaviour, Part, fragments, fresh_id};
use crate::json::{list, text, without};

#[derive(Default)]
pub struct Storage {
    /// The whole conversation through each stored response.
    conversations: HashMap<String, Vec<Value>>,
    items: HashMap<String, Value>,
    /// For each item that followed a reasoning item, the id of that reasoning.
    reasoning_of: HashMap<String, String>,
}

impl Storage {
    /// The stored conversation followed by the request's input, with references resolved.
    fn input(&self, body: &Value) -> Checked<Vec<Value>> {
        let mut items = match body["previous_response_id"].as_str() {
            Some(id) => self.conversations.get(id).ok_or("previous response not found")?.clone(),
            None => Vec::new(),
        };
        if body["input"].is_string() {
            items.push(json!({"role": "user", "content": body["input"]}));
        }
        for item in list(&body["input"]) {
            items.push(match text(&item["type"]) {
                "item_reference" => self.items.get(text(&item["id"])).ok_or("item not found")?.clone(),
                _ => item.clone(),
            });
        }
        Ok(items)
    }

    fn check_reasoning(&self, items: &[Value]) -> Checked {
        for (position, item) in items.iter().enumerate() {
            if item["type"] == "reasoning" {
                let next = items.get(position + 1).unwrap_or(&Value::Null);
                // Reasoning that another run of the provider wrote can only be checked for having a sequel.
                let own = match self.reasoning_of.iter().find(|(_, id)| item["id"] == **id) {
                    Some(_) => self.reasoning_of.get(text(&next["id"])).is_some_and(|id| item["id"] == **id),
                    None => next["id"].is_string(),
                };
                // Vercel's AI SDK sends every call back without its id.
                let is_bare_call = next["type"] == "function_call" && next["id"].is_null();
                require(own || is_bare_call, "a reasoning item was provided without its required following item")?;
            }
            if let Some(id) = self.reasoning_of.get(text(&item["id"])) {
                let preceded = position > 0 && items[position - 1]["id"] == **id;
                require(preceded, "an item was provided without its required reasoning item")?;
            }
        }
        Ok(())
    }
}

pub fn read(body: &Value, storage: &Storage, behaviour: Behaviour) -> Checked<Prompt> {
    let mut prompt = Prompt { model: text(&body["model"]).into(), ..Prompt::default() };
    for tool in list(&body["tools"]) {
        require(tool["type"].is_string(), "a tool has no type")?;
        for function in functions(tool, &mut prompt)? {
            prompt.declare(text(&function["name"]), &function["parameters"])?;
        }
        prompt.tools.push(tool.clone());
    }
    if body["instructions"].is_string() {
        prompt.history.push(body["instructions"].clone());
    }
    let items = storage.input(body)?;
    require(!items.is_empty(), "input is empty")?;
    storage.check_reasoning(&items)?;
    read_items(&items, &mut prompt, behaviour)?;
    prompt.check_strictness(list(&body["tools"]).iter())?;
    prompt.check_alternation(items.iter().map(|item| match text(&item["type"]) {
        "function_call_output" => "tool",
        _ => item["role"].as_str().unwrap_or("assistant"),
    }))?;
    let choice = &body["tool_choice"];
    let name = |tool: &Value| text(&tool["name"]).to_owned();
    prompt.choice = match text(&choice["type"]) {
        "function" => Choice::Only(vec![name(choice)]),
        "allowed_tools" => Choice::Only(list(&choice["tools"]).iter().map(name).collect()),
        _ if choice == "none" => Choice::None,
        _ => Choice::Any,
    };
    let has_tools = !prompt.tools.is_empty() || !prompt.loaded.is_empty();
    require(has_tools || choice.is_null() || choice == "auto", "tool_choice needs tools")?;
    prompt.check_choice()?;
    if let (Choice::Only(names), "gpt-5.4" | "gpt-5.5") = (&prompt.choice, prompt.model.as_str()) {
        require(names.iter().all(|name| prompt.declared.contains_key(name)), "tool choice not found in 'tools'")?;
        require(prompt.loaded.keys().all(|name| !prompt.declared.contains_key(name)), "a tool is declared twice")?;
    }
    Ok(prompt)
}

/// The callable functions in one entry of a tool list.
fn functions<'a>(tool: &'a Value, prompt: &mut Prompt) -> Checked<Vec<&'a Value>> {
    let mut members = std::slice::from_ref(tool);
    if tool["type"] == "namespace" {
        members = list(&tool["tools"]);
        require(!members.is_empty(), "a namespace has no tools")?;
        for member in members {
            prompt.namespaces.insert(text(&member["name"]).into(), text(&tool["name"]).into());
        }
    }
    Ok(members.iter().filter(|tool| tool["type"] == "function" && tool["defer_loading"] != true).collect())
}

fn read_items(items: &[Value], prompt: &mut Prompt, behaviour: Behaviour) -> Checked {
    let (mut open, mut ids) = (HashSet::new(), HashSet::new());
    for item in items {
        require(item["id"].as_str().is_none_or(|id| ids.insert(id)), "duplicate item id")?;
        let mut block = without(item, &["id", "status", "parsed_arguments"]);
        match item["type"].as_str().unwrap_or("message") {
            "function_call" => {
                require(item["arguments"].is_string(), "arguments must be a string")?;
                open.insert(text(&item["call_id"]));
                prompt.calls.push(text(&item["name"]).into());
            }
            "function_call_output" => {
                require(open.remove(text(&item["call_id"])), "no tool call found for function call output")?;
            }
            "additional_tools" => {
                require(!behaviour.refuses_native, "Invalid value: 'additional_tools'.")?;
                require(item["role"] == "developer", "additional_tools needs the developer role")?;
                require(!list(&item["tools"]).is_empty(), "additional_tools is empty")?;
                for tool in list(&item["tools"]) {
                    for function in functions(tool, prompt)? {
                        prompt.loaded.insert(text(&function["name"]).into(), function["parameters"].clone());
                    }
                }
            }
            "message" => block = message(item)?,
            "reasoning" | "compaction" => {}
            other => return Err(format!("Invalid value: '{other}'.")),
        }
        prompt.history.push(block);
    }
    require(open.is_empty(), "no tool output found for function call")
}

fn message(item: &Value) -> Checked<Value> {
    let role = text(&item["role"]);
    require(["system", "developer", "user", "assistant"].contains(&role), "unknown role")?;
    let wrong = if role == "assistant" { "input_text" } else { "output_text" };
    let parts = list(&item["content"]);
    require(parts.iter().all(|part| part["type"] != wrong), "a content part does not suit its role")?;
    let texts: Vec<_> =
        item["content"].as_str().into_iter().chain(parts.iter().map(|part| text(&part["text"]))).collect();
    Ok(json!({"role": role, "content": texts}))
}

pub fn whole(body: &Value, prompt: &Prompt, parts: &[Part], usage: Usage, storage: &mut Storage) -> Value {
    let mut output = vec![
        json!({"type": "reasoning", "id": fresh_id("rs_"), "summary": [], "encrypted_content": fresh_id("sealed")}),
    ];
    output.extend(parts.iter().map(|part| item(part, prompt)));
    storage.reasoning_of.insert(text(&output[1]["id"]).into(), text(&output[0]["id"]).into());
    let id = fresh_id("resp_");
    if body["store"] != false {
        let mut conversation = storage.input(body).expect("the input was checked");
        conversation.extend(output.iter().cloned());
        storage.conversations.insert(id.clone(), conversation);
        storage.items.extend(output.iter().map(|item| (text(&item["id"]).into(), item.clone())));
    }
    let mut counts = json!({
        "input_tokens": usage.input,
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.input + OUTPUT_TOKENS,
    });
    if let Some(cached) = usage.cached {
        counts["input_tokens_details"] = json!({"cached_tokens": cached, "cache_write_tokens": usage.input - cached});
    }
    json!({
        "id": id, "object": "response", "created_at": 1_790_000_000, "status": "completed",
        "model": prompt.model, "output": output, "usage": counts, "parallel_tool_calls": true,
        "tools": list(&body["tools"]), "instructions": body["instructions"],
        "tool_choice": body.get("tool_choice").unwrap_or(&json!("auto")),
        "previous_response_id": body["previous_response_id"],
    })
}

fn item(part: &Part, prompt: &Prompt) -> Value {
    match part {
        Part::Text(words) => json!({
            "type": "message", "id": fresh_id("msg_"), "role": "assistant", "status": "completed",
            "content": [{"type": "output_text", "text": words, "annotations": []}],
        }),
        Part::Call(call) => {
            let mut item = json!({
                "type": "function_call", "id": fresh_id("fc_"), "call_id": fresh_id("call_"),
                "name": call.name, "arguments": call.arguments.to_string(), "status": "completed",
            });
            if let Some(namespace) = prompt.namespaces.get(&call.name) {
                item["namespace"] = json!(namespace);
            }
            item
        }
    }
}

pub fn events(whole: &Value) -> Vec<Value> {
    let mut begun = whole.clone();
    (begun["status"], begun["output"], begun["usage"]) = (json!("in_progress"), json!([]), Value::Null);
    let mut events = vec![
        json!({"type": "response.created", "response": begun}),
        json!({"type": "response.in_progress", "response": begun}),
    ];
    for (index, item) in list(&whole["output"]).iter().enumerate() {
        let (empty, middle) = item_events(item);
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": empty}));
        events.extend(middle.into_iter().map(|mut event| {
            (event["output_index"], event["item_id"]) = (json!(index), item["id"].clone());
            event
        }));
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    events.push(json!({"type": "response.completed", "response": whole}));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = json!(number);
    }
    events
}

/// The item as it is first announced, and the events that fill it.
fn item_events(item: &Value) -> (Value, Vec<Value>) {
    let (mut empty, mut events) = (item.clone(), Vec::new());
    match text(&item["type"]) {
        "function_call" => {
            (empty["arguments"], empty["status"]) = (json!(""), json!("in_progress"));
            events.extend(
                fragments(text(&item["arguments"]))
                    .map(|piece| json!({"type": "response.function_call_arguments.delta", "delta": piece})),
            );
            events.push(json!({"type": "response.function_call_arguments.done", "name": item["name"], "arguments": item["arguments"]}));
        }
        "message" => {
            (empty["content"], empty["status"]) = (json!([]), json!("in_progress"));
            let (part, blank) = (&item["content"][0], json!({"type": "output_text", "text": "", "annotations": []}));
            events.push(json!({"type": "response.content_part.added", "part": blank}));
            events.extend(
                fragments(text(&part["text"]))
                    .map(|piece| json!({"type": "response.output_text.delta", "delta": piece, "logprobs": []})),
            );
            events.push(json!({"type": "response.output_text.done", "text": part["text"], "logprobs": []}));
            events.push(json!({"type": "response.content_part.done", "part": part}));
            for event in &mut events {
                event["content_index"] = json!(0);
            }
        }
        _ => {}
    }
    (empty, events)
}
