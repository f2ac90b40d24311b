//! The provider's side of Converse. Once its own rules hold, a request is judged as the Messages that it stands for.

use serde_json::{Value, json};

use super::meter::{OUTPUT_TOKENS, Usage};
use super::prompt::{Checked, Prompt, require};
use super::{PLAIN, Part, fragments, messages};
use crate::json::{descendants, list, text};

pub fn read(body: &Value, model: &str) -> Checked<Prompt> {
    let counted = &body["input"]["converse"];
    let body = if counted.is_object() { counted } else { body };
    let (tools, turns) = (list(&body["toolConfig"]["tools"]), list(&body["messages"]));
    require(body["toolConfig"].is_null() || !tools.is_empty(), "toolConfig.tools must not be empty")?;
    require(turns.windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]), "roles must alternate")?;
    let lists = turns.iter().map(|turn| list(&turn["content"])).chain([tools, list(&body["system"])]);
    let entries: Vec<&Value> = lists.flatten().collect();
    require(entries.iter().all(|entry| entry.as_object().is_some_and(|keys| keys.len() == 1)), "one key to an entry")?;
    require(entries.iter().filter(|entry| entry["cachePoint"].is_object()).count() <= 4, "at most 4 cache points")?;
    require(tools.iter().all(|tool| tool["toolSpec"]["description"] != ""), "a description must not be empty")?;
    for turn in turns {
        let has = |key: &str| list(&turn["content"]).iter().any(|block| block.get(key).is_some());
        require(!(has("text") && has("toolResult")), "conversation blocks and tool results cannot share a turn")?;
        let is_blank = |value: &Value| value["text"].as_str().is_some_and(|words| words.trim().is_empty());
        require(!descendants(turn).into_iter().any(is_blank), "the text field is blank")?;
    }
    let tool = |tool: &Value| {
        let spec = tool.get("toolSpec")?;
        Some(
            json!({"name": spec["name"], "description": spec["description"], "input_schema": spec["inputSchema"]["json"]}),
        )
    };
    let turn = |turn: &Value| json!({"role": turn["role"], "content": blocks(&turn["content"])});
    let mut same = json!({
        "model": model, "system": blocks(&body["system"]),
        "tools": tools.iter().filter_map(tool).collect::<Value>(), "messages": turns.iter().map(turn).collect::<Value>(),
    });
    if let Some(name) = body["toolConfig"]["toolChoice"]["tool"].get("name") {
        same["tool_choice"] = json!({"type": "tool", "name": name});
    }
    messages::read(&same, PLAIN, counted.is_object())
}

fn blocks(content: &Value) -> Value {
    let block = |block: &Value| {
        let (kind, inner) = block.as_object()?.iter().next()?;
        Some(match kind.as_str() {
            "cachePoint" => return None,
            "text" => json!({"type": "text", "text": inner}),
            "guardContent" => json!({"type": "text", "text": inner["text"]["text"]}),
            "toolUse" => {
                json!({"type": "tool_use", "id": inner["toolUseId"], "name": inner["name"], "input": inner["input"]})
            }
            "toolResult" => {
                json!({"type": "tool_result", "tool_use_id": inner["toolUseId"], "content": blocks(&inner["content"])})
            }
            "reasoningContent" => {
                let written = &inner["reasoningText"];
                json!({"type": "thinking", "thinking": written["text"], "signature": written["signature"]})
            }
            _ => block.clone(),
        })
    };
    list(content).iter().filter_map(block).collect()
}

pub fn whole(prompt: &Prompt, parts: &[Part], usage: Usage) -> Value {
    let same = messages::whole(&Value::Null, prompt, parts, usage);
    let block = |block: &Value| match text(&block["type"]) {
        "text" => json!({"text": block["text"]}),
        "tool_use" => json!({"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}),
        _ => {
            json!({"reasoningContent": {"reasoningText": {"text": block["thinking"], "signature": block["signature"]}}})
        }
    };
    let mut counts =
        json!({"inputTokens": usage.input, "outputTokens": OUTPUT_TOKENS, "totalTokens": usage.input + OUTPUT_TOKENS});
    if let Some(cached) = usage.cached {
        counts["inputTokens"] = 0.into();
        for (kind, count) in [("Read", cached), ("Write", usage.input - cached)] {
            counts[format!("cache{kind}InputTokens")] = count.into();
            counts[format!("cache{kind}InputTokenCount")] = count.into();
        }
    }
    json!({
        "output": {"message": {"role": "assistant", "content": list(&same["content"]).iter().map(block).collect::<Value>()}},
        "stopReason": same["stop_reason"], "usage": counts, "metrics": {"latencyMs": 7},
    })
}

pub fn events(whole: &Value) -> Vec<Value> {
    let mut events = vec![json!({"messageStart": {"role": "assistant"}})];
    for (index, block) in list(&whole["output"]["message"]["content"]).iter().enumerate() {
        let (call, written) = (&block["toolUse"], &block["reasoningContent"]["reasoningText"]);
        let deltas: Vec<Value> = if call.is_object() {
            let start = json!({"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}});
            events.push(json!({"contentBlockStart": {"contentBlockIndex": index, "start": start}}));
            fragments(&call["input"].to_string()).map(|piece| json!({"toolUse": {"input": piece}})).collect()
        } else if written.is_object() {
            let pieces = fragments(text(&written["text"])).map(|piece| json!({"text": piece}));
            pieces
                .chain([json!({"signature": written["signature"]})])
                .map(|piece| json!({"reasoningContent": piece}))
                .collect()
        } else {
            fragments(text(&block["text"])).map(|piece| json!({"text": piece})).collect()
        };
        events.extend(
            deltas.iter().map(|delta| json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}})),
        );
        events.push(json!({"contentBlockStop": {"contentBlockIndex": index}}));
    }
    events.push(json!({"messageStop": {"stopReason": whole["stopReason"]}}));
    events.push(json!({"metadata": {"usage": whole["usage"], "metrics": whole["metrics"]}}));
    events
}
