//! A client's side of Gemini's `generateContent`.

use serde_json::{Value, json};

use super::{Client, Content};
use crate::catalog::{Call, Tool};
use crate::json::{list, text};

pub fn tool(tool: &Tool) -> Value {
    json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema})
}

pub fn body(client: &Client, tools: Vec<Value>) -> Value {
    json!({
        "systemInstruction": {"parts": [{"text": client.system}]},
        "contents": client.history,
        "tools": [{"functionDeclarations": tools}],
    })
}

pub fn results(calls: &[(Value, Call)], result: &str) -> Vec<Value> {
    let part = |(id, call): &(Value, Call)| {
        let mut response = json!({"name": call.name, "response": {"output": result}});
        if id.is_string() {
            response["id"] = id.clone();
        }
        json!({"functionResponse": response})
    };
    vec![json!({"role": "user", "parts": calls.iter().map(part).collect::<Value>()})]
}

pub fn assemble(chunks: &[Value]) -> Value {
    let candidates: Vec<_> = chunks.iter().flat_map(|chunk| list(&chunk["candidates"])).collect();
    let (last, earlier) = candidates.split_last().expect("a candidate");
    assert!(earlier.iter().all(|candidate| candidate["finishReason"].is_null()), "the stream finishes twice");
    let parts: Vec<_> = candidates.iter().flat_map(|candidate| list(&candidate["content"]["parts"])).collect();
    json!({
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": last["finishReason"]}],
        "usageMetadata": chunks.iter().rev().find_map(|chunk| chunk.get("usageMetadata")),
    })
}

pub fn read(whole: &Value) -> Content {
    let candidate = &whole["candidates"][0];
    assert_eq!(candidate["finishReason"], "STOP");
    let parts = list(&candidate["content"]["parts"]);
    let call = |call: &Value| (call["id"].clone(), Call::new(text(&call["name"]), call["args"].clone()));
    Content {
        text: parts.iter().map(|part| text(&part["text"])).collect(),
        calls: parts.iter().filter_map(|part| part.get("functionCall")).map(call).collect(),
        usage: super::usage(&whole["usageMetadata"], &["promptTokenCount"], "candidatesTokenCount", "totalTokenCount"),
        echo: vec![candidate["content"].clone()],
    }
}
