//! However a server chunks the same answer, the client gets the same calls.

use fastrand::Rng;
use serde_json::{Value, json};

use super::drive::drive;
use crate::wire::{Format, Framing, format_named};

const SEEDS: u64 = 1500;

type Call = (String, Value);

fn random_value(random: &mut Rng, depth: usize) -> Value {
    const TEXTS: [&str; 6] = ["", "Porto", "北京", "a \"b\"", "{}", "{\"a\":"];
    match random.usize(..if depth == 0 { 3 } else { 5 }) {
        0 => random.u32(..).into(),
        1 => random.bool().into(),
        2 => TEXTS[random.usize(..TEXTS.len())].into(),
        3 => (0..random.usize(..3)).map(|_| random_value(random, depth - 1)).collect(),
        _ => random_object(random, depth - 1),
    }
}

/// With few keys, so that an inner object often begins as the outer one does.
fn random_object(random: &mut Rng, depth: usize) -> Value {
    let keys = &["a", "b", "c"][..random.usize(..4)];
    keys.iter().map(|key| (*key, random_value(random, depth))).collect()
}

/// The gate lets `shown` pass, and holds the other. No two calls are equal: without ids, that is a repetition.
fn random_calls(random: &mut Rng) -> Vec<Call> {
    let mut calls: Vec<Call> = Vec::new();
    for _ in 0..random.usize(1..5) {
        let call = (["shown", "get_map"][random.usize(..2)].to_owned(), random_object(random, 2));
        if calls.iter().all(|(name, arguments)| {
            *name != call.0 || *arguments != call.1 && ![arguments, &call.1].contains(&&json!({}))
        }) {
            calls.push(call);
        }
    }
    calls
}

#[derive(Debug, Clone, Copy)]
enum Fragments {
    New,
    AllSoFar,
    NewThenWhole,
    AfterEmptyObject,
    Whole,
}

impl Fragments {
    fn random(random: &mut Rng) -> Self {
        [Self::New, Self::AllSoFar, Self::NewThenWhole, Self::AfterEmptyObject, Self::Whole][random.usize(..5)]
    }

    fn of(self, arguments: &Value, random: &mut Rng) -> Vec<String> {
        let text = arguments.to_string();
        let mut ends: Vec<usize> =
            text.char_indices().skip(1).map(|(at, _)| at).filter(|_| random.u8(..4) == 0).collect();
        ends.push(text.len());
        let new = [0].iter().chain(&ends).zip(&ends).map(|(start, end)| text[*start..*end].to_owned());
        match self {
            Self::New => new.collect(),
            Self::AllSoFar => ends.iter().map(|end| text[..*end].to_owned()).collect(),
            Self::NewThenWhole => new.chain([text.clone()]).collect(),
            Self::AfterEmptyObject => ["{}".to_owned()].into_iter().chain(new).collect(),
            Self::Whole => vec![text.clone()],
        }
    }
}

fn chat_events(calls: &[Call], style: Fragments, random: &mut Rng) -> Vec<Value> {
    let (indices, later_ids, ends) = (random.usize(..4), random.usize(..4), random.bool());
    let mut fragments = Vec::new();
    for (at, (name, arguments)) in calls.iter().enumerate() {
        let index = [json!(at), json!(0), Value::Null, json!(2 * at + 1)][indices].clone();
        let mut pieces = style.of(arguments, random);
        let first = if random.bool() { pieces.remove(0) } else { String::new() };
        let function = json!({"name": name, "arguments": first});
        fragments.push(json!({"index": index, "id": format!("call_{at}"), "type": "function", "function": function}));
        for (number, piece) in pieces.iter().enumerate() {
            let id = [Value::Null, json!(""), json!(format!("call_{at}")), json!(format!("other_{at}_{number}"))];
            fragments.push(json!({"index": index, "id": id[later_ids], "function": {"arguments": piece}}));
        }
    }
    let chunk = |delta, end: Value| json!({"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": end}]});
    let mut events: Vec<Value> =
        fragments.chunks(random.usize(1..5)).map(|some| chunk(json!({"tool_calls": some}), Value::Null)).collect();
    events.extend(ends.then(|| chunk(json!({}), json!("tool_calls"))));
    events
}

fn anthropic_events(calls: &[Call], style: Fragments, random: &mut Rng) -> Vec<Value> {
    let mut events = vec![json!({"type": "message_start", "message": {"id": "m"}})];
    let indices = random.usize(..3);
    for (at, (name, arguments)) in calls.iter().enumerate() {
        let index = &[json!(at), json!(0), Value::Null][indices];
        let block = json!({"type": "tool_use", "id": format!("call_{at}"), "name": name, "input": {}});
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        for piece in style.of(arguments, random) {
            let delta = json!({"type": "input_json_delta", "partial_json": piece});
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.extend(random.bool().then(|| json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}})));
    events
}

fn responses_events(calls: &[Call], style: Fragments, random: &mut Rng) -> Vec<Value> {
    let mut events = vec![json!({"type": "response.created", "response": {"id": "r"}})];
    let (has_indices, keeps_ids, repeats) = (random.bool(), random.bool(), random.bool());
    for (at, (name, arguments)) in calls.iter().enumerate() {
        let (index, id) = (has_indices.then_some(at), format!("fc_{at}"));
        let item = |step: &str, arguments: &str| {
            let call_id = format!("call_{at}");
            let item =
                json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": arguments});
            json!({"type": format!("response.output_item.{step}"), "output_index": index, "item": item})
        };
        events.push(item("added", ""));
        for piece in style.of(arguments, random) {
            let id = if keeps_ids { id.clone() } else { format!("other_{}", events.len()) };
            let kind = "response.function_call_arguments.delta";
            events.push(json!({"type": kind, "output_index": index, "item_id": id, "delta": piece}));
        }
        events.push(item("done", &if repeats { arguments.to_string() } else { String::new() }));
    }
    events.extend(random.bool().then(|| json!({"type": "response.completed", "response": {"id": "r", "output": []}})));
    events
}

fn gemini_events(calls: &[Call], random: &mut Rng) -> Vec<Value> {
    let part = |(at, (name, arguments)): (usize, &Call)| json!({"functionCall": {"id": format!("call_{at}"), "name": name, "args": arguments}});
    let parts: Vec<Value> = calls.iter().enumerate().map(part).collect();
    let chunk = |parts: &[Value]| json!({"candidates": [{"content": {"role": "model", "parts": parts}}]});
    let mut events: Vec<Value> = parts.chunks(random.usize(1..4)).map(chunk).collect();
    events.extend(random.bool().then(|| chunk(&[])));
    if let Some(last) = events.last_mut().filter(|_| random.bool()) {
        last["candidates"][0]["finishReason"] = "STOP".into();
    }
    events
}

/// The id, the name and the arguments of each call, for a client that only joins fragments by their index.
fn assemble(format: &dyn Format, stream: &[u8]) -> Vec<[String; 3]> {
    let lines = str::from_utf8(stream).unwrap().lines();
    let events = lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    let mut calls: Vec<[String; 3]> = Vec::new();
    let mut add = |index: &Value, fragments: [&Value; 3]| {
        let index = index.as_u64().map_or(calls.len(), |index| index as usize);
        if index == calls.len() {
            calls.push(Default::default());
        }
        calls[index].iter_mut().zip(fragments).for_each(|(all, more)| all.push_str(more.as_str().unwrap_or_default()));
    };
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    for event in events {
        let (block, item) = (&event["content_block"], &event["item"]);
        match (format.name(), event["type"].as_str().unwrap_or_default()) {
            ("chat", _) => list(&event["choices"][0]["delta"]["tool_calls"]).iter().for_each(|call| {
                add(&call["index"], [&call["id"], &call["function"]["name"], &call["function"]["arguments"]]);
            }),
            ("gemini", _) => {
                let parts = list(&event["candidates"][0]["content"]["parts"]);
                for call in parts.iter().filter_map(|part| part.get("functionCall")) {
                    add(&Value::Null, [&call["id"], &call["name"], &call["args"].to_string().into()]);
                }
            }
            (_, "content_block_start" | "content_block_delta") => {
                add(&event["index"], [&block["id"], &block["name"], &event["delta"]["partial_json"]]);
            }
            (_, "response.output_item.added" | "response.function_call_arguments.delta") => {
                add(&event["output_index"], [&item["call_id"], &item["name"], &event["delta"]]);
            }
            _ => {}
        }
    }
    calls
}

#[test]
fn however_a_server_chunks_an_answer_the_client_gets_the_same_calls() {
    for (seed, name) in
        (0..SEEDS).flat_map(|seed| ["chat", "responses", "anthropic", "gemini"].map(|name| (seed, name)))
    {
        let (format, random) = (format_named(name).unwrap(), &mut Rng::with_seed(seed));
        let (calls, style) = (random_calls(random), Fragments::random(random));
        let events = match name {
            "chat" => chat_events(&calls, style, random),
            "responses" => responses_events(&calls, style, random),
            "anthropic" => anthropic_events(&calls, style, random),
            _ => gemini_events(&calls, random),
        };
        let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        let chunks: Vec<&[u8]> = stream.as_bytes().chunks(random.usize(1..400)).collect();
        let (sent, _) = drive(format, Framing::Sse, &[&chunks]).unwrap_or_else(|| panic!("seed {seed}: {stream}"));
        let expected = calls.iter().enumerate();
        let expected =
            expected.map(|(at, (name, arguments))| [format!("call_{at}"), name.clone(), arguments.to_string()]);
        assert_eq!(assemble(format, &sent), expected.collect::<Vec<_>>(), "seed {seed}, {style:?}:\n{stream}");
    }
}
