//! The provider's side of Ollama's `/api/chat`.

use serde_json::{Value, json};

use super::meter::{OUTPUT_TOKENS, Usage};
use super::prompt::{Checked, Prompt, require};
use super::{Part, fragments, fresh_id};
use crate::json::{list, text, without};

pub fn read(body: &Value) -> Checked<Prompt> {
    let mut prompt = Prompt { model: text(&body["model"]).into(), ..Prompt::default() };
    for tool in list(&body["tools"]) {
        prompt.declare(text(&tool["function"]["name"]), &tool["function"]["parameters"])?;
        prompt.tools.push(tool.clone());
    }
    let mut unanswered = Vec::new();
    for message in list(&body["messages"]) {
        require(message["content"].is_string(), "cannot unmarshal content into a string")?;
        if message["role"] == "tool" {
            require(unanswered.pop() == Some(&message["tool_name"]), "a result is out of its call's order")?;
        }
        for function in list(&message["tool_calls"]).iter().map(|call| &call["function"]) {
            require(function["arguments"].is_object(), "cannot unmarshal arguments into an object")?;
            prompt.calls.push(text(&function["name"]).into());
            unanswered.insert(0, &function["name"]);
        }
        prompt.history.push(without(message, &["id", "index"]));
    }
    require(unanswered.is_empty(), "a call has no result")?;
    Ok(prompt)
}

pub fn whole(prompt: &Prompt, parts: &[Part], usage: Usage) -> Value {
    let (mut content, mut calls) = (String::new(), Vec::new());
    for part in parts {
        match part {
            Part::Text(words) => content += words,
            Part::Call(call) => calls.push(json!({
                "id": fresh_id("call_"), "function": {"index": calls.len(), "name": call.name, "arguments": call.arguments},
            })),
        }
    }
    json!({
        "model": prompt.model, "message": {"role": "assistant", "content": content, "tool_calls": calls},
        "done": true, "done_reason": "stop", "prompt_eval_count": usage.input, "eval_count": OUTPUT_TOKENS,
    })
}

/// The calls come on the last line, as they do from some models' parsers.
pub fn events(whole: &Value) -> Vec<Value> {
    let line =
        |piece| json!({"model": whole["model"], "message": {"role": "assistant", "content": piece}, "done": false});
    let mut last = whole.clone();
    last["message"]["content"] = "".into();
    fragments(text(&whole["message"]["content"])).map(line).chain([last]).collect()
}
