//! A client's side of Bedrock's Converse.

use serde_json::{Value, json};

use super::{Client, Content};
use crate::catalog::{Call, Tool};
use crate::json::{append, list, push, text};

pub fn tool(tool: &Tool) -> Value {
    json!({"toolSpec": {"name": tool.name, "description": tool.description, "inputSchema": {"json": tool.schema}}})
}

/// Marks the tools, the system prompt and the newest message for caching, as agents do.
pub fn body(client: &Client, mut tools: Vec<Value>) -> Value {
    let marker = json!({"cachePoint": {"type": "default"}});
    let mut messages = client.history.clone();
    messages.last_mut().into_iter().for_each(|newest| push(&mut newest["content"], marker.clone()));
    tools.push(marker.clone());
    json!({"system": [{"text": client.system}, marker], "messages": messages, "toolConfig": {"tools": tools}})
}

pub fn results(calls: &[(Value, Call)], result: &str) -> Vec<Value> {
    let block = |(id, _): &(Value, Call)| json!({"toolResult": {"toolUseId": id, "content": [{"text": result}]}});
    vec![json!({"role": "user", "content": calls.iter().map(block).collect::<Value>()})]
}

pub fn assemble(events: &[Value]) -> Value {
    let [start, blocks @ .., stop, metadata] = events else { panic!("too few events") };
    assert_eq!(start["messageStart"]["role"], "assistant");
    let (mut content, mut open) = (Vec::new(), Value::Null);
    for (kind, payload) in blocks.iter().flat_map(|event| event.as_object().unwrap()) {
        assert_eq!(payload["contentBlockIndex"], content.len(), "block indices are contiguous: {kind} {payload}");
        let delta = &payload["delta"];
        match kind.as_str() {
            "contentBlockStart" if open.is_null() => open = payload["start"].clone(),
            "contentBlockDelta" if open["toolUse"].is_object() => {
                append(&mut open["toolUse"]["input"], &delta["toolUse"]["input"]);
            }
            "contentBlockDelta" if delta["text"].is_string() => append(&mut open["text"], &delta["text"]),
            "contentBlockDelta" => {
                for (key, piece) in delta["reasoningContent"].as_object().expect("a known delta") {
                    append(&mut open["reasoningContent"]["reasoningText"][key], piece);
                }
            }
            "contentBlockStop" if open.is_object() => {
                if let Some(input) = open.pointer_mut("/toolUse/input") {
                    *input = serde_json::from_str(text(input)).expect("input is JSON");
                }
                content.push(open.take());
            }
            _ => panic!("out of order: {kind} {payload}"),
        }
    }
    assert_eq!(open, Value::Null, "every block ends");
    json!({
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": stop["messageStop"]["stopReason"], "usage": metadata["metadata"]["usage"],
    })
}

pub fn read(whole: &Value) -> Content {
    let message = &whole["output"]["message"];
    let blocks = list(&message["content"]);
    let call = |call: &Value| (call["toolUseId"].clone(), Call::new(text(&call["name"]), call["input"].clone()));
    let calls: Vec<_> = blocks.iter().filter_map(|block| block.get("toolUse")).map(call).collect();
    assert_eq!(whole["stopReason"], if calls.is_empty() { "end_turn" } else { "tool_use" });
    let inputs = ["inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"];
    Content {
        text: blocks.iter().map(|block| text(&block["text"])).collect(),
        calls,
        usage: super::usage(&whole["usage"], &inputs, "outputTokens", "totalTokens"),
        echo: vec![message.clone()],
    }
}
