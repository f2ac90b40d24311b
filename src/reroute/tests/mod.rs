//! The client gets the same answer wherever the network cuts the bytes and the model cuts its text.

mod chunking;
mod drive;

use serde_json::{Value, json};

use super::read_stream;
use crate::wire::{Block, FORMATS, Format, Framing, Sink};
use drive::drive;

const SECOND: &str = "Here, 地图。";

fn wires() -> impl Iterator<Item = (&'static dyn Format, Framing)> {
    let framing = |format: &dyn Format| match format.name() {
        "invoke" | "converse" => Framing::Binary,
        "ollama" => Framing::Lines,
        _ => Framing::Sse,
    };
    let distinct = FORMATS.into_iter().filter(|format| format.name() != "vertex");
    distinct.map(move |format| (format, framing(format))).chain([(FORMATS[3], Framing::Array)])
}

/// A text in these deltas, and then perhaps a call.
fn events(format: &str, deltas: &[&str], call: Option<&str>) -> Vec<Value> {
    let each = |event: &dyn Fn(&str) -> Value| deltas.iter().map(|delta| event(delta)).collect::<Vec<_>>();
    let parts = match format {
        "chat" => {
            let chunk =
                |delta, end| json!({"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": end}]});
            let call = call.map(|name| json!([{"index": 0, "id": "k", "function": {"name": name, "arguments": "{}"}}]));
            vec![
                each(&|text| chunk(json!({"content": text}), None)),
                Vec::from_iter(call.map(|calls| chunk(json!({"tool_calls": calls}), None))),
                vec![chunk(json!({}), Some("stop"))],
            ]
        }
        "responses" => {
            let message = |content| json!({"type": "message", "id": "m", "role": "assistant", "content": content});
            let whole = message(json!([{"type": "output_text", "text": deltas.concat()}]));
            let item = |step, at, item: &Value| json!({"type": format!("response.output_item.{step}"), "output_index": at, "item": item});
            let call =
                call.map(|name| json!({"type": "function_call", "call_id": "k", "name": name, "arguments": "{}"}));
            let output: Vec<_> = [&whole].into_iter().chain(&call).collect();
            vec![
                vec![
                    json!({"type": "response.created", "response": {"id": "r"}}),
                    item("added", 0, &message(json!([]))),
                ],
                each(
                    &|text| json!({"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": text}),
                ),
                vec![item("done", 0, &whole)],
                call.iter().flat_map(|call| [item("added", 1, call), item("done", 1, call)]).collect(),
                vec![json!({"type": "response.completed", "response": {"id": "r", "output": output}})],
            ]
        }
        "converse" => {
            let stop = |at| json!({"contentBlockStop": {"contentBlockIndex": at}});
            let start = |name| json!({"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "k", "name": name}}});
            vec![
                vec![json!({"messageStart": {"role": "assistant"}})],
                each(&|text| json!({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": text}}})),
                vec![stop(0)],
                call.into_iter().flat_map(|name| [json!({"contentBlockStart": start(name)}), stop(1)]).collect(),
                vec![json!({"messageStop": {"stopReason": "end_turn"}})],
            ]
        }
        "ollama" => {
            let calls = |name| json!({"tool_calls": [{"function": {"name": name, "arguments": {}}}]});
            vec![
                each(&|text| json!({"message": {"content": text}, "done": false})),
                vec![json!({"message": call.map(calls), "done": true})],
            ]
        }
        "anthropic" | "invoke" => {
            let start = |at, block| json!({"type": "content_block_start", "index": at, "content_block": block});
            let stop = |at| json!({"type": "content_block_stop", "index": at});
            let call =
                call.map(|name| [start(1, json!({"type": "tool_use", "id": "k", "name": name, "input": {}})), stop(1)]);
            vec![
                vec![
                    json!({"type": "message_start", "message": {"id": "m"}}),
                    start(0, json!({"type": "text", "text": ""})),
                ],
                each(
                    &|text| json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
                ),
                [stop(0)].into_iter().chain(call.into_iter().flatten()).collect(),
                vec![
                    json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
                    json!({"type": "message_stop"}),
                ],
            ]
        }
        _ => {
            let chunk = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
            vec![
                each(&|text| chunk(json!({"text": text}))),
                Vec::from_iter(call.map(|name| chunk(json!({"functionCall": {"name": name, "args": {}}})))),
                vec![json!({"candidates": [{"finishReason": "STOP"}]})],
            ]
        }
    };
    parts.concat()
}

fn stream(format: &dyn Format, framing: Framing, deltas: &[&str], call: Option<&str>) -> Vec<u8> {
    let events = events(format.name(), deltas, call);
    match framing {
        Framing::Sse => events.iter().flat_map(|event| format!("data: {event}\r\n\r\n").into_bytes()).collect(),
        Framing::Array => Value::from(events).to_string().into_bytes(),
        Framing::Lines | Framing::Binary => {
            let (mut sink, name) = (Sink::new(framing), if format.name() == "invoke" { "chunk" } else { "" });
            events.iter().for_each(|event| sink.raw(name, &event.to_string()));
            sink.take().unwrap().into()
        }
    }
}

fn text_and_calls(format: &dyn Format, framing: Framing, bytes: &[u8]) -> (String, Vec<String>) {
    let blocks = read_stream(format, framing, bytes).expect("one whole answer").blocks;
    let calls = blocks.iter().filter_map(Block::call).map(|call| call.name.clone());
    (blocks.iter().filter_map(Block::text).collect(), calls.collect())
}

#[test]
fn every_cut_of_the_bytes_gives_the_same_bytes() {
    for (format, framing) in wires() {
        let second = stream(format, framing, &[SECOND], Some("shown"));
        for (deltas, call) in [(&["稍等。\nNEED_", "TOOL：get_map"][..], None), (&["稍等。\n"], Some("need_tool"))]
        {
            let first = stream(format, framing, deltas, call);
            let uncut = drive(format, framing, &[&[&first], &[&second]]).unwrap();
            assert_eq!(text_and_calls(format, framing, &uncut.0), (format!("稍等。\n{SECOND}"), vec!["shown".into()]));
            assert!(!String::from_utf8_lossy(&uncut.0).to_lowercase().contains("need_"), "{}", format.name());
            for at in 0..first.len().max(second.len()) {
                let [one, two] = [&first, &second].map(|bytes| <[_; 2]>::from(bytes.split_at(at.min(bytes.len()))));
                assert!(drive(format, framing, &[&one, &two]).as_ref() == Some(&uncut), "{} at {at}", format.name());
            }
            let [one, two] = [&first, &second].map(|bytes| bytes.chunks(1).collect::<Vec<_>>());
            assert!(drive(format, framing, &[&one, &two]) == Some(uncut));
        }
    }
}

#[test]
fn every_cut_of_the_text_hides_a_marker_and_nothing_else() {
    let cases = [
        ("NEED_TOOL:get_map", "", Some("get_map")),
        ("好的。\nNEED_TOOL：查地图\nWaiting.", "好的。\n", Some("查地图")),
        ("\n**NEED_TOOL:** `get_map`", "", Some("get_map")),
        ("I lack it. NEED_TOOL:get_map", "I lack it. ", Some("get_map")),
        ("Wait. NEED_TOOL:get_map, so I can go on.", "Wait. ", Some("get_map")),
        ("Need_tool: get_map", "", Some("get_map")),
        ("nearly.\n**need_tool**：get_map\n", "nearly.\n", Some("get_map")),
        ("need_tool: false\nnNEED", "need_tool: false\nnNEED", None),
        ("```yaml\nneed_tool: get_map\n```", "```yaml\nneed_tool: get_map\n```", None),
        ("Set Need_tool: get_map there.", "Set Need_tool: get_map there.", None),
        ("NEED_TOOLS are NEEDED. NEED_TOO", "NEED_TOOLS are NEEDED. NEED_TOO", None),
        ("Write NEED_TOOL:x to ask.\nOK", "Write NEED_TOOL:x to ask.\nOK", None),
        ("It says:\n> NEED_TOOL: get_map\nOK", "It says:\n> NEED_TOOL: get_map\nOK", None),
        ("\"NEED_TOOL:get_map\" is a marker.", "\"NEED_TOOL:get_map\" is a marker.", None),
        ("NEED_TOOL:<name> it is.", "NEED_TOOL:<name> it is.", None),
        ("NEED_TOOL: wrench, size 12\nOK", "NEED_TOOL: wrench, size 12\nOK", None),
        ("```\nNEED_TOOL: int = 1\n```", "```\nNEED_TOOL: int = 1\n```", None),
    ];
    for ((format, framing), (text, shown, wish)) in wires().flat_map(|wire| cases.map(|case| (wire, case))) {
        let second = stream(format, framing, &[SECOND], None);
        for (at, _) in text.char_indices() {
            let first = stream(format, framing, &<[_; 2]>::from(text.split_at(at)), None);
            let (bytes, wishes) = drive(format, framing, &[&[&first], &[&second]]).unwrap();
            let seen = text_and_calls(format, framing, &bytes).0;
            assert_eq!(
                (seen, wishes.first().map(String::as_str)),
                (format!("{shown}{SECOND}"), wish),
                "{} at {at}",
                format.name()
            );
        }
    }
}

#[test]
fn a_stream_that_stops_inside_an_event_is_no_answer() {
    for (format, framing) in wires() {
        let whole = stream(format, framing, &["One", " two"], None);
        // InvokeModel's text is in base64.
        let last_text = memchr::memmem::find(&whole, b" two").unwrap_or(whole.len() / 2);
        assert!(
            (last_text - 20..last_text + 6).all(|at| drive(format, framing, &[&[&whole[..at]]]).is_none()),
            "{}",
            format.name()
        );
    }
}

#[test]
fn an_array_of_anything_but_objects_is_broken_however_it_is_cut() {
    let whole = br#"[{},12,{"candidates":[{"finishReason":"STOP"}]}]"#;
    for at in 0..whole.len() {
        assert!(drive(FORMATS[3], Framing::Array, &[&<[_; 2]>::from(whole.split_at(at))]).is_none());
    }
}
