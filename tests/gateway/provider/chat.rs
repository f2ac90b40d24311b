//! The provider's side of Chat Completions.

use serde_json::{Value, json};

use super::meter::{OUTPUT_TOKENS, Usage};
use super::prompt::{Checked, Choice, Prompt, require};
use super::{Part, fragments, fresh_id};
use crate::json::{append, list, push, text, without};

pub fn read(body: &Value) -> Checked<Prompt> {
    let mut prompt = Prompt { model: text(&body["model"]).into(), ..Prompt::default() };
    let tools = list(&body["tools"]);
    let orphans = ["tools", "tool_choice", "parallel_tool_calls"].iter().any(|key| !body[key].is_null());
    require(!tools.is_empty() || !orphans, "tool_choice and parallel_tool_calls need tools")?;
    require(tools.len() <= 128, "tools: array too long")?;
    require(body["stream_options"].is_null() || body["stream"] == true, "stream_options needs stream")?;
    for tool in tools {
        require(tool["type"].is_string(), "a tool has no type")?;
        if tool["type"] == "function" {
            prompt.declare(text(&tool["function"]["name"]), &tool["function"]["parameters"])?;
        }
        prompt.tools.push(tool.clone());
    }
    prompt.choice = choice(&body["tool_choice"]);
    prompt.check_choice()?;
    prompt.check_strictness(tools.iter().map(|tool| &tool["function"]))?;
    prompt.check_alternation(list(&body["messages"]).iter().map(|message| text(&message["role"])))?;
    read_messages(list(&body["messages"]), &mut prompt)?;
    Ok(prompt)
}

fn choice(choice: &Value) -> Choice {
    let name = |tool: &Value| text(&tool["function"]["name"]).to_owned();
    match text(&choice["type"]) {
        "function" => Choice::Only(vec![name(choice)]),
        "allowed_tools" => Choice::Only(list(&choice["allowed_tools"]["tools"]).iter().map(name).collect()),
        _ if choice == "none" => Choice::None,
        _ => Choice::Any,
    }
}

fn read_messages(messages: &[Value], prompt: &mut Prompt) -> Checked {
    const UNANSWERED: &str = "an assistant message with tool_calls must be followed by their results";
    require(!messages.is_empty(), "messages is empty")?;
    let mut open: Vec<&Value> = Vec::new();
    for (position, message) in messages.iter().enumerate() {
        let (role, calls) = (text(&message["role"]), list(&message["tool_calls"]));
        require(role == "tool" || open.is_empty(), UNANSWERED)?;
        require(!message["content"].is_null() || !calls.is_empty(), "a message has no content")?;
        match role {
            "tool" => {
                let call = open.iter().position(|id| **id == message["tool_call_id"]);
                open.remove(call.ok_or("a tool message answers no call")?);
            }
            "system" | "developer" => {
                require(position == 0 || !prompt.model.starts_with("qwen"), "system message must be first")?;
            }
            "assistant" if reasons(prompt) && !calls.is_empty() => {
                require(message["reasoning_content"].is_string(), "reasoning_content must be passed back")?;
            }
            "assistant" | "user" => {}
            _ => return Err(format!("unknown role {role:?}")),
        }
        for call in calls {
            require(call["function"]["arguments"].is_string(), "arguments must be a string")?;
            open.push(&call["id"]);
            prompt.calls.push(text(&call["function"]["name"]).into());
        }
        prompt.history.push(without(message, &["index", "parsed_arguments"]));
    }
    require(open.is_empty(), UNANSWERED)
}

fn reasons(prompt: &Prompt) -> bool {
    prompt.model.starts_with("deepseek")
}

pub fn whole(prompt: &Prompt, parts: &[Part], usage: Usage) -> Value {
    let mut message = json!({"role": "assistant", "content": null, "refusal": null});
    if reasons(prompt) {
        message["reasoning_content"] = fresh_id("Thought ").into();
    }
    for part in parts {
        match part {
            Part::Text(words) => append(&mut message["content"], &json!(words)),
            Part::Call(call) => {
                let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
                push(
                    &mut message["tool_calls"],
                    json!({"id": fresh_id("call_"), "type": "function", "function": function}),
                );
            }
        }
    }
    let finish = if message["tool_calls"].is_null() { "stop" } else { "tool_calls" };
    let mut counts = json!({
        "prompt_tokens": usage.input,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": usage.input + OUTPUT_TOKENS,
    });
    if let Some(cached) = usage.cached {
        counts["prompt_tokens_details"] = json!({"cached_tokens": cached, "cache_write_tokens": usage.input - cached});
    }
    json!({
        "id": fresh_id("chatcmpl-"), "object": "chat.completion", "created": 1_790_000_000, "model": prompt.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": counts,
    })
}

pub fn events(whole: &Value, with_usage: bool) -> Vec<Value> {
    let chunk = |choices: Value| {
        json!({
            "id": whole["id"], "object": "chat.completion.chunk", "created": whole["created"],
            "model": whole["model"], "choices": choices,
        })
    };
    let choice = &whole["choices"][0];
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    for key in ["reasoning_content", "content"] {
        deltas.extend(fragments(text(&choice["message"][key])).map(|piece| json!({key: piece})));
    }
    for (index, call) in list(&choice["message"]["tool_calls"]).iter().enumerate() {
        let function = json!({"name": call["function"]["name"], "arguments": ""});
        deltas.push(
            json!({"tool_calls": [{"index": index, "id": call["id"], "type": "function", "function": function}]}),
        );
        deltas.extend(
            fragments(text(&call["function"]["arguments"]))
                .map(|piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})),
        );
    }
    let mut events: Vec<_> =
        deltas.iter().map(|delta| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]))).collect();
    events.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}])));
    if with_usage {
        let mut last = chunk(json!([]));
        last["usage"] = whole["usage"].clone();
        events.push(last);
    }
    events
}
