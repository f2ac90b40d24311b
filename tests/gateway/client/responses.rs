//! A client's side of the Responses API.

use serde_json::{Value, json};

use super::{Client, Content};
use crate::catalog::{Call, Tool};
use crate::json::{append, list, push, text};

pub fn tool(tool: &Tool) -> Value {
    json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema, "strict": false})
}

pub fn body(client: &Client, tools: Vec<Value>) -> Value {
    let mut body = json!({
        "model": client.wire.model, "instructions": client.system, "input": client.history, "tools": tools,
        "stream": client.wire.streams(), "store": client.wire.chained,
    });
    if let Some(id) = &client.previous {
        body["previous_response_id"] = id.clone();
    }
    body
}

pub fn results(calls: &[(Value, Call)], result: &str) -> Vec<Value> {
    calls.iter().map(|(id, _)| json!({"type": "function_call_output", "call_id": id, "output": result})).collect()
}

/// The final response, once the deltas are shown to add up to it.
pub fn assemble(events: &[Value]) -> Value {
    let count = |kind: &str| events.iter().filter(|event| event["type"] == kind).count();
    let (first, last) = (&events[0], &events[events.len() - 1]);
    assert_eq!((text(&first["type"]), text(&last["type"])), ("response.created", "response.completed"));
    assert_eq!((count("response.created"), count("response.completed")), (1, 1), "one lifecycle");
    assert!(count("response.in_progress") <= 1, "one lifecycle");
    let numbers = events.iter().map(|event| event["sequence_number"].as_u64().expect("a sequence number"));
    assert!(numbers.is_sorted_by(|a, b| a < b), "sequence numbers rise");
    let (mut items, mut done) = (Vec::new(), Vec::new());
    for event in events {
        if let Some(response) = event.get("response") {
            for key in ["id", "tools", "instructions"] {
                assert!(response[key] == last["response"][key], "{key} changes in mid-stream");
            }
            continue;
        }
        let index = event["output_index"].as_u64().expect("an output index") as usize;
        if event["type"] == "response.output_item.added" {
            assert_eq!(index, items.len(), "output indices are contiguous");
            items.push(event["item"].clone());
            continue;
        }
        let item = items.get_mut(index).expect("an event follows its item");
        if event["type"] == "response.output_item.done" {
            assert_eq!(essence(item), essence(&event["item"]), "the deltas add up to the item");
            done.push(essence(item));
        } else {
            apply(item, event);
        }
    }
    assert_eq!(done.len(), items.len(), "every item ends");
    assert_eq!(done, list(&last["response"]["output"]).iter().map(essence).collect::<Vec<_>>());
    last["response"].clone()
}

fn apply(item: &mut Value, event: &Value) {
    assert_eq!(event["item_id"], item["id"]);
    let part = event["content_index"].as_u64().unwrap_or_default() as usize;
    match text(&event["type"]).trim_start_matches("response.") {
        "content_part.added" => push(&mut item["content"], event["part"].clone()),
        "output_text.delta" => append(&mut item["content"][part]["text"], &event["delta"]),
        "output_text.done" => assert_eq!(item["content"][part]["text"], event["text"]),
        "content_part.done" => assert_eq!(item["content"][part]["text"], event["part"]["text"]),
        "function_call_arguments.delta" => append(&mut item["arguments"], &event["delta"]),
        "function_call_arguments.done" => assert_eq!(item["arguments"], event["arguments"]),
        other => panic!("unexpected event {other}"),
    }
}

fn essence(item: &Value) -> Value {
    json!([item["id"], item["call_id"], item["name"], item["arguments"], words(item)])
}

fn words(item: &Value) -> String {
    list(&item["content"]).iter().map(|part| text(&part["text"])).collect()
}

pub fn read(whole: &Value, request: &Value) -> Content {
    assert_eq!(whole["status"], "completed");
    assert!(list(&whole["tools"]) == list(&request["tools"]), "the response echoes other tools than the client's");
    for key in ["instructions", "previous_response_id"] {
        assert_eq!(whole[key], request[key], "the response echoes the client's {key}");
    }
    let output = list(&whole["output"]);
    let call = |item: &Value| {
        let arguments = serde_json::from_str(text(&item["arguments"])).expect("arguments are JSON");
        (item["call_id"].clone(), Call::new(text(&item["name"]), arguments))
    };
    Content {
        text: output.iter().map(words).collect(),
        calls: output.iter().filter(|item| item["type"] == "function_call").map(call).collect(),
        usage: super::usage(&whole["usage"], &["input_tokens"], "output_tokens", "total_tokens"),
        echo: output.to_vec(),
    }
}
