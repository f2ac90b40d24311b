//! A client's side of Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Client, Content};
use crate::catalog::{Call, Tool};
use crate::json::{append, list, push, remove, text};
use crate::wire::Host;

pub fn tool(tool: &Tool) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
}

/// Marks the last tool, the system prompt and the newest block for caching, as agents do.
pub fn body(client: &Client, mut tools: Vec<Value>) -> Value {
    let marker = json!({"type": "ephemeral"});
    let mut messages = client.history.clone();
    let newest = messages.last_mut().and_then(|message| message["content"].as_array_mut()?.last_mut());
    for block in newest.into_iter().chain(tools.last_mut()) {
        block["cache_control"] = marker.clone();
    }
    let mut body = json!({
        "model": client.wire.model, "max_tokens": 2048, "stream": client.wire.streams(),
        "thinking": {"type": "adaptive"}, "tools": tools, "messages": messages,
        "system": [{"type": "text", "text": client.system, "cache_control": marker}],
    });
    let (version, left_out): (_, &[&str]) = match client.wire.host {
        Host::Own => return body,
        Host::Vertex => ("vertex-2023-10-16", &["model"]),
        Host::Bedrock => ("bedrock-2023-05-31", &["model", "stream"]),
    };
    left_out.iter().for_each(|key| drop(remove(&mut body, key)));
    body["anthropic_version"] = version.into();
    body
}

pub fn results(calls: &[(Value, Call)], result: &str) -> Vec<Value> {
    let block = |(id, _): &(Value, Call)| json!({"type": "tool_result", "tool_use_id": id, "content": result});
    vec![json!({"role": "user", "content": calls.iter().map(block).collect::<Value>()})]
}

pub fn assemble(events: &[Value]) -> Value {
    let events: Vec<_> = events.iter().filter(|event| event["type"] != "ping").collect();
    let [start, blocks @ .., delta, stop] = &events[..] else { panic!("too few events") };
    let kinds = [start, delta, stop].map(|event| text(&event["type"]));
    assert_eq!(kinds, ["message_start", "message_delta", "message_stop"]);
    let mut message = start["message"].clone();
    let (mut open, mut input) = (None, String::new());
    for event in blocks {
        assert_eq!(event["index"], list(&message["content"]).len(), "block indices are contiguous: {event}");
        match (text(&event["type"]), &mut open) {
            ("content_block_start", None) => open = Some(event["content_block"].clone()),
            ("content_block_delta", Some(block)) => apply(block, &event["delta"], &mut input),
            ("content_block_stop", Some(block)) => {
                if !input.is_empty() {
                    block["input"] = serde_json::from_str(&std::mem::take(&mut input)).expect("input is JSON");
                }
                push(&mut message["content"], block.take());
                open = None;
            }
            _ => panic!("out of order: {event}"),
        }
    }
    assert_eq!(open, None, "every block ends");
    message["stop_reason"] = delta["delta"]["stop_reason"].clone();
    for (key, count) in delta["usage"].as_object().expect("the final usage") {
        message["usage"][key] = count.clone();
    }
    message
}

fn apply(block: &mut Value, delta: &Value, input: &mut String) {
    match (text(&block["type"]), text(&delta["type"])) {
        ("text", "text_delta") => append(&mut block["text"], &delta["text"]),
        ("thinking", "thinking_delta") => append(&mut block["thinking"], &delta["thinking"]),
        ("thinking", "signature_delta") => block["signature"] = delta["signature"].clone(),
        ("tool_use", "input_json_delta") => input.push_str(text(&delta["partial_json"])),
        _ => panic!("{delta} does not belong to {block}"),
    }
}

pub fn read(whole: &Value) -> Content {
    let blocks = list(&whole["content"]);
    let call = |block: &Value| (block["id"].clone(), Call::new(text(&block["name"]), block["input"].clone()));
    let calls: Vec<_> = blocks.iter().filter(|block| block["type"] == "tool_use").map(call).collect();
    assert_eq!(whole["stop_reason"], if calls.is_empty() { "end_turn" } else { "tool_use" });
    let inputs = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    Content {
        text: blocks.iter().map(|block| text(&block["text"])).collect(),
        calls,
        usage: super::usage(&whole["usage"], &inputs, "output_tokens", "total_tokens"),
        echo: vec![json!({"role": "assistant", "content": blocks})],
    }
}
