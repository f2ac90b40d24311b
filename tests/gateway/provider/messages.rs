//! The provider's side of Anthropic's Messages API, with signed thinking.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::meter::{OUTPUT_TOKENS, Usage};
use super::prompt::{Checked, Choice, Prompt, require};
use super::{Behaviour, Part, fragments, fresh_id};
use crate::json::{descendants, list, text, without};
use crate::wire::SIGNING;

/// The request's cache markers, in the order in which the prompt holds them.
pub fn markers(body: &Value) -> Vec<&Value> {
    let blocks = ["tools", "system", "messages"].into_iter().flat_map(|key| descendants(&body[key]));
    blocks.chain([body]).filter_map(|block| block.get("cache_control")).collect()
}

pub fn read(body: &Value, behaviour: Behaviour, counts: bool) -> Checked<Prompt> {
    let mut prompt = Prompt { model: text(&body["model"]).into(), ..Prompt::default() };
    let markers = markers(body);
    require(markers.len() <= 4, "a maximum of 4 blocks with cache_control may be provided")?;
    require(markers.is_sorted_by_key(|marker| marker["ttl"] != "1h"), "a 1h marker follows a 5m marker")?;
    let deferred = read_tools(list(&body["tools"]), &mut prompt, behaviour)?;
    prompt.history.extend(blocks(&body["system"]).into_iter().map(|block| json!(["system", block])));
    let forgiving = body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
    let turns = turns(list(&body["messages"]))?;
    let may_end_answered = counts || body["compaction"].is_object();
    let is_answered = turns.last().is_none_or(|(role, _)| *role == "assistant");
    require(!is_answered || may_end_answered, "the conversation must end with a user message")?;
    check_results(&turns)?;
    if body["thinking"]["type"] == "enabled" {
        check_open_turn_thinks(&turns)?;
    }
    check_server_tools(&turns)?;
    prompt.check_strictness(list(&body["tools"]).iter())?;
    prompt.check_alternation(list(&body["messages"]).iter().flat_map(roles))?;
    for (role, block) in turns.iter().flat_map(|(role, blocks)| blocks.iter().map(move |block| (role, block))) {
        match text(&block["type"]) {
            "text" => require(!text(&block["text"]).trim().is_empty(), "text content blocks must be non-empty")?,
            "thinking" if block["signature"] != sign(&prompt, text(&block["thinking"])) => {
                require(forgiving, "Invalid `signature` in `thinking` block: it is bound to a different conversation")?;
                continue;
            }
            "tool_use" => {
                require(block["input"].is_object(), "tool_use.input must be an object")?;
                prompt.calls.push(text(&block["name"]).into());
            }
            "tool_result" => load(list(&block["content"]), &deferred, &mut prompt)?,
            _ => {}
        }
        prompt.history.push(json!([role, block]));
    }
    let choice = &body["tool_choice"];
    require(choice.is_null() || !prompt.tools.is_empty(), "tool_choice needs tools")?;
    prompt.choice = match text(&choice["type"]) {
        "tool" => Choice::Only(vec![text(&choice["name"]).into()]),
        "none" => Choice::None,
        _ => Choice::Any,
    };
    prompt.check_choice()?;
    Ok(prompt)
}

/// Declares the ordinary tools, and returns the schemas of the deferred ones.
fn read_tools(tools: &[Value], prompt: &mut Prompt, behaviour: Behaviour) -> Checked<BTreeMap<String, Value>> {
    let (mut deferred, mut names) = (BTreeMap::new(), HashSet::new());
    for tool in tools {
        let (name, schema) = (text(&tool["name"]), &tool["input_schema"]);
        let ordinary = tool["type"].is_null() || tool["type"] == "custom";
        require(names.insert(name), "tool names must be unique")?;
        require(!ordinary || schema["type"] == "object", "input_schema.type must be object")?;
        if tool["defer_loading"] == true {
            require(!behaviour.refuses_native, "tools.custom.defer_loading: Extra inputs are not permitted")?;
            require(tool["cache_control"].is_null(), "a deferred tool cannot have cache_control")?;
            deferred.insert(name.into(), schema.clone());
            continue;
        }
        if ordinary {
            prompt.declare(name, schema)?;
        }
        prompt.tools.push(without(tool, &["cache_control"]));
    }
    require(deferred.is_empty() || !prompt.tools.is_empty(), "at least one tool must not be deferred")?;
    Ok(deferred)
}

fn load(content: &[Value], deferred: &BTreeMap<String, Value>, prompt: &mut Prompt) -> Checked {
    let references: Vec<_> = content.iter().filter(|block| block["type"] == "tool_reference").collect();
    let unmixed = references.is_empty() || references.len() == content.len();
    require(unmixed, "tool definitions cannot be mixed with other content")?;
    for name in references.iter().map(|reference| text(&reference["tool_name"])) {
        let schema = deferred.get(name).or(prompt.declared.get(name));
        let schema = schema.ok_or(format!("Tool reference '{name}' not found in available tools"))?;
        prompt.loaded.insert(name.into(), schema.clone());
    }
    Ok(())
}

fn blocks(content: &Value) -> Vec<Value> {
    match content {
        Value::String(words) => vec![json!({"type": "text", "text": words})],
        _ => list(content).iter().map(|block| without(block, &["cache_control"])).collect(),
    }
}

/// The history as alternating turns: the API joins neighbouring messages of one role.
fn turns(messages: &[Value]) -> Checked<Vec<(&str, Vec<Value>)>> {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in messages {
        let (role, content) = (text(&message["role"]), blocks(&message["content"]));
        require(["user", "assistant", "system"].contains(&role), "unknown role")?;
        let neighbours = (turns.last().map_or("", |(last, _)| *last), role);
        require(
            !matches!(neighbours, ("" | "assistant", "system") | ("system", "user")),
            "a misplaced system message",
        )?;
        require(!content.is_empty(), "messages must have non-empty content")?;
        match turns.last_mut() {
            Some((last, blocks)) if *last == role => blocks.extend(content),
            _ => turns.push((role, content)),
        }
    }
    Ok(turns)
}

/// With a budget for thinking, a tool loop under way must have begun with thinking.
fn check_open_turn_thinks(turns: &[(&str, Vec<Value>)]) -> Checked {
    let is_users = |(role, blocks): &(&str, Vec<Value>)| *role == "user" && blocks[0]["type"] != "tool_result";
    let answer = turns.iter().rposition(is_users).and_then(|at| turns.get(at + 1));
    let thinks = answer.is_none_or(|(_, blocks)| text(&blocks[0]["type"]).ends_with("thinking"));
    require(thinks, "a final `assistant` message must start with a thinking block")
}

/// The messages that a server makes of this one for a chat template.
fn roles(message: &Value) -> Vec<&str> {
    let role = |block: &Value| if block["type"] == "tool_result" { "tool" } else { text(&message["role"]) };
    let mut roles: Vec<&str> = blocks(&message["content"]).iter().map(role).collect();
    roles.dedup();
    roles
}

fn check_server_tools(turns: &[(&str, Vec<Value>)]) -> Checked {
    let mut open = HashSet::new();
    for (role, block) in turns.iter().flat_map(|(role, blocks)| blocks.iter().map(move |block| (*role, block))) {
        match text(&block["type"]) {
            "server_tool_use" => drop(open.insert(text(&block["id"]))),
            "web_search_tool_result" => require(open.remove(text(&block["tool_use_id"])), "a result of no search")?,
            kind => require(open.is_empty() || role == "assistant" || kind == "tool_result", "a search is still open")?,
        }
    }
    Ok(())
}

fn check_results(turns: &[(&str, Vec<Value>)]) -> Checked {
    let (mut open, mut used) = (HashSet::new(), HashSet::new());
    for (_, blocks) in turns {
        let (results, rest) = blocks.split_at(blocks.iter().take_while(|block| block["type"] == "tool_result").count());
        for result in results {
            require(open.remove(text(&result["tool_use_id"])), "unexpected tool_use_id in a tool_result")?;
        }
        require(open.is_empty(), "tool_use ids were found without tool_result blocks immediately after")?;
        for block in rest {
            require(block["type"] != "tool_result", "unexpected tool_use_id in a tool_result")?;
            if block["type"] == "tool_use" {
                require(used.insert(text(&block["id"])), "tool_use ids must be unique")?;
                open.insert(text(&block["id"]));
            }
        }
    }
    Ok(())
}

fn sign(prefix: &Prompt, thinking: &str) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(thinking.as_bytes());
    if prefix.model == SIGNING.model {
        for block in prefix.blocks() {
            hasher.update(block.to_string().as_bytes());
        }
    }
    hasher.finalize().to_string()
}

pub fn whole(body: &Value, prompt: &Prompt, parts: &[Part], usage: Usage) -> Value {
    let mut content = Vec::new();
    if body["thinking"].is_object() || prompt.model == SIGNING.model {
        let thinking = fresh_id("Thought ");
        content.push(json!({"type": "thinking", "thinking": thinking, "signature": sign(prompt, &thinking)}));
    }
    content.extend(parts.iter().map(|part| match part {
        Part::Text(words) => json!({"type": "text", "text": words}),
        Part::Call(call) => {
            json!({"type": "tool_use", "id": fresh_id("toolu_"), "name": call.name, "input": call.arguments})
        }
    }));
    let calls = parts.iter().any(|part| matches!(part, Part::Call(_)));
    let counts = match usage.cached {
        None => json!({"input_tokens": usage.input, "output_tokens": OUTPUT_TOKENS}),
        Some(cached) => json!({
            "input_tokens": 0, "output_tokens": OUTPUT_TOKENS,
            "cache_read_input_tokens": cached, "cache_creation_input_tokens": usage.input - cached,
        }),
    };
    json!({
        "id": fresh_id("msg_"), "type": "message", "role": "assistant", "model": prompt.model, "content": content,
        "stop_reason": if calls { "tool_use" } else { "end_turn" }, "stop_sequence": null, "usage": counts,
    })
}

pub fn events(whole: &Value) -> Vec<Value> {
    let mut begun = whole.clone();
    (begun["content"], begun["stop_reason"], begun["usage"]["output_tokens"]) = (json!([]), Value::Null, json!(1));
    let mut events = vec![json!({"type": "message_start", "message": begun})];
    for (index, block) in list(&whole["content"]).iter().enumerate() {
        let (field, kind, key, source, blank) = match text(&block["type"]) {
            "tool_use" => ("input", "input_json_delta", "partial_json", block["input"].to_string(), json!({})),
            "thinking" => ("thinking", "thinking_delta", "thinking", text(&block["thinking"]).into(), json!("")),
            _ => ("text", "text_delta", "text", text(&block["text"]).into(), json!("")),
        };
        let mut empty = block.clone();
        empty[field] = blank;
        let mut deltas: Vec<_> = fragments(&source).map(|piece| json!({"type": kind, key: piece})).collect();
        if block["type"] == "thinking" {
            empty["signature"] = json!("");
            deltas.push(json!({"type": "signature_delta", "signature": block["signature"]}));
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": whole["stop_reason"], "stop_sequence": null});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": OUTPUT_TOKENS}}));
    events.push(json!({"type": "message_stop"}));
    events
}
