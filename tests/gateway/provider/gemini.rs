//! The provider's side of Gemini's `generateContent`, with thought signatures.

use serde_json::{Value, json};

use super::meter::{OUTPUT_TOKENS, Usage};
use super::prompt::{Checked, Choice, Prompt, require};
use super::{Part, fragments, fresh_id};
use crate::json::{list, text};

/// Signatures are base64, and Google's SDK sends them back in the URL-safe alphabet.
const SIGNATURE_STARTS: [&str; 2] = ["Cs+/", "Cs-_"];

pub fn read(body: &Value, model: &str) -> Checked<Prompt> {
    // A request to count tokens wraps another, which may end with an answer.
    let is_answered = list(&body["contents"]).last().is_none_or(|last| last["role"] == "model");
    require(!is_answered || body["generateContentRequest"].is_object(), "contents must end with a user turn")?;
    let body = body.get("generateContentRequest").unwrap_or(body);
    let mut prompt = Prompt { model: model.into(), ..Prompt::default() };
    let has_opening = ["tools", "toolConfig", "systemInstruction"].iter().any(|key| !body[key].is_null());
    require(body["cachedContent"].is_null() || !has_opening, "cachedContent excludes tools and instructions")?;
    for tool in list(&body["tools"]) {
        let Some(functions) = tool.get("functionDeclarations") else {
            prompt.tools.push(tool.clone());
            continue;
        };
        require(!list(functions).is_empty(), "a tool must have one initialized field")?;
        for function in list(functions) {
            let spellings = ["parameters", "parametersJsonSchema", "parameters_json_schema"];
            let schemas: Vec<_> = spellings.iter().filter_map(|key| function.get(key)).collect();
            require(schemas.len() <= 1, "parameters and parametersJsonSchema exclude each other")?;
            function.get("parameters").map_or(Ok(()), check_openapi)?;
            prompt.declare(text(&function["name"]), schemas.first().unwrap_or(&&Value::Null))?;
            prompt.tools.push(function.clone());
        }
    }
    let config = &body["toolConfig"]["functionCallingConfig"];
    require(config.is_null() || !prompt.declared.is_empty(), "function calling config needs declarations")?;
    prompt.choice = match list(&config["allowedFunctionNames"]) {
        _ if config["mode"] == "NONE" => Choice::None,
        [] => Choice::Any,
        names => Choice::Only(names.iter().map(|name| text(name).into()).collect()),
    };
    prompt.check_choice()?;
    prompt.history.extend(list(&body["systemInstruction"]["parts"]).iter().cloned());
    read_contents(list(&body["contents"]), &mut prompt)?;
    Ok(prompt)
}

/// `parameters` takes a subset of OpenAPI, not JSON Schema.
fn check_openapi(schema: &Value) -> Checked {
    const KEYWORDS: [&str; 10] = [
        "type",
        "title",
        "description",
        "properties",
        "required",
        "items",
        "enum",
        "format",
        "nullable",
        "propertyOrdering",
    ];
    let mut keys = schema.as_object().ok_or("a schema must be an object")?.keys();
    require(keys.all(|key| KEYWORDS.contains(&key.as_str())), "unknown name in parameters")?;
    require(schema["type"].is_string(), "type must be one string")?;
    let properties = schema["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    properties.chain(schema.get("items")).try_for_each(check_openapi)
}

fn read_contents(contents: &[Value], prompt: &mut Prompt) -> Checked {
    const UNPAIRED: &str = "function response parts must match the function call parts before them";
    let parts_with = |content: &'_ Value, key: &str| -> Vec<Value> {
        list(&content["parts"]).iter().filter(|part| !part[key].is_null()).cloned().collect()
    };
    let names = |parts: &[Value], key: &str| {
        let mut names: Vec<_> = parts.iter().map(|part| text(&part[key]["name"]).to_owned()).collect();
        names.sort();
        names
    };
    let turn_start = contents
        .iter()
        .rposition(|content| content["role"] != "model" && parts_with(content, "functionResponse").is_empty());
    let mut open = Vec::new();
    for (position, content) in contents.iter().enumerate() {
        require(!list(&content["parts"]).is_empty(), "contents.parts must not be empty")?;
        let (calls, results) = (parts_with(content, "functionCall"), parts_with(content, "functionResponse"));
        // Google's SDK keeps each chunk of a streamed answer as a content of its own.
        let goes_on = position > 0 && content["role"] == "model" && contents[position - 1]["role"] == "model";
        if !goes_on {
            require(names(&results, "functionResponse") == std::mem::take(&mut open), UNPAIRED)?;
        }
        require(
            results.iter().all(|part| part["functionResponse"]["response"].is_object()),
            "response must be an object",
        )?;
        let is_mixed = !results.is_empty() && !parts_with(content, "text").is_empty();
        require(!is_mixed, "function responses cannot share a content with text")?;
        let is_first = open.is_empty();
        open.extend(names(&calls, "functionCall"));
        open.sort();
        if let Some(first) = calls.first().filter(|_| is_first && signs(prompt) && Some(position) > turn_start) {
            let signature = text(&first["thoughtSignature"]);
            let valid = SIGNATURE_STARTS.iter().any(|start| signature.starts_with(start))
                || signature == "skip_thought_signature_validator";
            require(valid, "Function call is missing a thought_signature in functionCall parts.")?;
        }
        prompt.calls.extend(calls.iter().map(|part| text(&part["functionCall"]["name"]).to_owned()));
        for part in list(&content["parts"]) {
            let mut part = part.clone();
            if let Some(Value::String(signature)) = part.get_mut("thoughtSignature") {
                *signature = signature.replace(SIGNATURE_STARTS[1], SIGNATURE_STARTS[0]);
            }
            prompt.history.push(json!([content["role"].as_str().unwrap_or("user"), part]));
        }
    }
    Ok(())
}

fn signs(prompt: &Prompt) -> bool {
    prompt.model.starts_with("gemini-3")
}

pub fn whole(prompt: &Prompt, parts: &[Part], usage: Usage) -> Value {
    let render = |part: &Part| match part {
        Part::Text(words) => json!({"text": words}),
        Part::Call(call) if signs(prompt) => {
            json!({"functionCall": {"id": fresh_id("fn"), "name": call.name, "args": call.arguments}})
        }
        Part::Call(call) => json!({"functionCall": {"name": call.name, "args": call.arguments}}),
    };
    let mut parts: Vec<_> = parts.iter().map(render).collect();
    if signs(prompt) {
        // Of parallel calls only the first is signed; without a call, the last part is.
        let signed = parts.iter().position(|part| part["functionCall"].is_object()).unwrap_or(parts.len() - 1);
        parts[signed]["thoughtSignature"] = fresh_id(SIGNATURE_STARTS[0]).into();
    }
    let mut counts = json!({
        "promptTokenCount": usage.input,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": usage.input + OUTPUT_TOKENS,
    });
    if let Some(cached) = usage.cached {
        counts["cachedContentTokenCount"] = json!(cached);
    }
    json!({
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": counts, "modelVersion": prompt.model, "responseId": fresh_id("r"),
    })
}

pub fn events(whole: &Value) -> Vec<Value> {
    let mut parts = Vec::new();
    for part in list(&whole["candidates"][0]["content"]["parts"]) {
        let Some(words) = part["text"].as_str() else {
            parts.push(part.clone());
            continue;
        };
        parts.extend(fragments(words).map(|piece| json!({"text": piece})));
        parts.extend(part.get("thoughtSignature").map(|signature| json!({"text": "", "thoughtSignature": signature})));
    }
    let chunk = |part: &Value| {
        let mut chunk = whole.clone();
        chunk["candidates"] = json!([{"index": 0, "content": {"role": "model", "parts": [part]}}]);
        chunk
    };
    let mut events: Vec<_> = parts.iter().map(chunk).collect();
    events.last_mut().expect("an answer has parts")["candidates"][0]["finishReason"] = json!("STOP");
    events
}
