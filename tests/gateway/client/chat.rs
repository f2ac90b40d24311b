//! A client's side of Chat Completions.

use serde_json::{Value, json};

use super::{Client, Content};
use crate::catalog::{Call, Tool};
use crate::json::{append, list, push, text};

pub fn tool(tool: &Tool) -> Value {
    json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema}})
}

pub fn body(client: &Client, tools: Vec<Value>) -> Value {
    let mut messages = vec![json!({"role": "system", "content": client.system})];
    messages.extend(client.history.iter().cloned());
    let mut body = json!({"model": client.wire.model, "messages": messages, "tools": tools});
    if client.wire.streams() {
        (body["stream"], body["stream_options"]) = (json!(true), json!({"include_usage": true}));
    }
    body
}

pub fn results(calls: &[(Value, Call)], result: &str) -> Vec<Value> {
    calls.iter().map(|(id, _)| json!({"role": "tool", "tool_call_id": id, "content": result})).collect()
}

pub fn assemble(chunks: &[Value]) -> Value {
    let mut message = json!({"role": "assistant", "content": null});
    let (mut finish, mut usage) = (Value::Null, Value::Null);
    for chunk in chunks {
        assert_eq!(chunk["id"], chunks[0]["id"], "the stream changes its id");
        if chunk["usage"].is_object() {
            assert!(usage.is_null(), "usage comes twice");
            usage = chunk["usage"].clone();
        }
        for choice in chunk["choices"].as_array().expect("a chunk has choices") {
            assert!(finish.is_null(), "a choice follows the finish: {choice}");
            finish = choice["finish_reason"].clone();
            for key in
                ["content", "reasoning_content"].into_iter().filter(|key| !text(&choice["delta"][key]).is_empty())
            {
                append(&mut message[key], &choice["delta"][key]);
            }
            for fragment in list(&choice["delta"]["tool_calls"]) {
                add_fragment(&mut message["tool_calls"], fragment);
            }
        }
    }
    assert_eq!(chunks[0]["choices"][0]["delta"]["role"], "assistant", "the stream opens with the role");
    json!({"id": chunks[0]["id"], "choices": [{"message": message, "finish_reason": finish}], "usage": usage})
}

fn add_fragment(calls: &mut Value, fragment: &Value) {
    let index = fragment["index"].as_u64().expect("a call has an index") as usize;
    assert!(index <= list(calls).len(), "call indices skip to {index}");
    if index == list(calls).len() {
        push(calls, json!({"type": fragment["type"]}));
    }
    // SDKs concatenate every string, so a repeated id or name corrupts the call.
    append(&mut calls[index]["id"], &fragment["id"]);
    for key in ["name", "arguments"] {
        append(&mut calls[index]["function"][key], &fragment["function"][key]);
    }
}

pub fn read(whole: &Value) -> Content {
    let (choice, usage) = (&whole["choices"][0], &whole["usage"]);
    let message = &choice["message"];
    let call = |call: &Value| {
        assert_eq!(call["type"], "function");
        let arguments = serde_json::from_str(text(&call["function"]["arguments"])).expect("arguments are JSON");
        (call["id"].clone(), Call::new(text(&call["function"]["name"]), arguments))
    };
    let calls: Vec<_> = list(&message["tool_calls"]).iter().map(call).collect();
    assert_eq!(choice["finish_reason"], if calls.is_empty() { "stop" } else { "tool_calls" });
    assert_ne!(message["tool_calls"], json!([]), "OpenAI refuses an empty list when it is sent back");
    Content {
        text: text(&message["content"]).into(),
        calls,
        usage: super::usage(usage, &["prompt_tokens"], "completion_tokens", "total_tokens"),
        echo: vec![message.clone()],
    }
}
