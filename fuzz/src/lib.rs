//! What must hold of any input. The readers are private to toolsieve, so their source is compiled in here.
#![allow(dead_code, unused_imports)]

#[path = "../../src/catalog.rs"]
mod catalog;
#[path = "../../src/conversation.rs"]
mod conversation;
#[path = "../../src/reroute/tests/drive.rs"]
mod drive;
#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/json/mod.rs"]
mod json;
#[path = "../../src/reroute/mod.rs"]
mod reroute;
#[path = "../../src/schema/mod.rs"]
mod schema;
#[path = "../../src/text.rs"]
mod text;
#[path = "../../src/untrimmed.rs"]
mod untrimmed;
#[path = "../../src/wire/mod.rs"]
mod wire;

use std::sync::Arc;

use json::{Json, Object};
use wire::{Declaration, FORMATS, Format, Framing, Patch, Reply, Request, Sink, Toolset};

fn format(name: &str) -> &'static dyn Format {
    FORMATS.into_iter().find(|format| format.name() == name).expect("a format's name")
}

/// A request that can be read is still one after it is trimmed and extended.
pub fn request(name: &str, data: &[u8]) {
    let format = format(name);
    let uri = format.blank("model", None).0.parse().expect("a valid path");
    let Some(body) = str::from_utf8(data).ok().and_then(|text| Object::parse(text.into())) else { return };
    Json::parse(Json::from(&body).as_str()).expect("what was read is JSON");
    let Some(view) = format.read(&body, &uri) else { return };
    assert_eq!(view.items.len(), view.messages.len());
    let Ok(toolset) = Toolset::new(&|entry| format.shape(entry), &view.tool_lists, &Default::default()) else { return };
    if toolset.catalog.is_empty() {
        return;
    }
    let request = Request { body, view: Arc::new(view), toolset: Arc::new(toolset) };

    let rounds: Vec<_> = (0..request.toolset.catalog.len()).map(|tool| (tool % 2 == 1).then_some(0)).collect();
    let helpers = [format.declare(&catalog::Tool::new("need_tool", ""))];
    let deferred: &[usize] = if format.loads_by_result() { &[0] } else { &[] };
    let call = format.new_call("1", "need_tool", &Json::literal("{}"));
    let load = format.loads_natively("").map(|_| 0).into_iter().collect();
    let reply = Reply { call: call.call().cloned(), text: "Loaded.".to_owned(), load, ..Reply::default() };
    let unsigned = request.view.items.iter().filter_map(|item| format.without_reasoning(item));
    let sent = format.patched(
        &request,
        Patch {
            tool_lists: Some(request.toolset.trimmed(&Declaration {
                rounds: &rounds,
                helpers: &helpers,
                deferred,
                ..Declaration::default()
            })),
            system: Some("A note.".to_owned()),
            items: Some(
                unsigned.chain(format.said(&request, &[call])).chain(format.replies(&request, &[reply])).collect(),
            ),
            ..Patch::default()
        },
    );
    let sent = Json::parse(sent.as_str()).expect("what is sent is JSON");
    format.read(&sent.open(), &uri).expect("what is sent is a request");
}

/// Where a stream is cut into chunks makes no difference. The same bytes also serve as a whole answer.
pub fn stream(name: &str, data: &[u8]) {
    let format = format(name);
    let framing = match name {
        "gemini" if data.starts_with(b"[") => Framing::Array,
        "ollama" => Framing::Lines,
        "converse" | "invoke" => Framing::Binary,
        _ => Framing::Sse,
    };
    let whole = str::from_utf8(data).ok().and_then(|text| format.read_answer(Object::parse(text.into())?));
    let framed = (framing == Framing::Binary).then(|| framed(name, data));
    let data = framed.as_deref().unwrap_or(data);
    let chunks: Vec<&[u8]> = data.chunks(1 + data.len() % 61).collect();
    let uncut = drive::drive(format, framing, &[&[data], &[data]]);
    let cut = drive::drive(format, framing, &[&chunks, &chunks]);
    assert!(uncut.is_none() || cut == uncut);

    let Some(answer) = whole.or_else(|| reroute::read_stream(format, framing, data)) else { return };
    let request = Request { body: Object::default(), view: Arc::default(), toolset: Arc::default() };
    let usage = format.usage_keys().merge(std::slice::from_ref(&answer.usage), &answer.usage, true);
    let ending = wire::Ending { last: &answer, shown: &answer.blocks, usage: Some(usage) };
    for written in format.said(&request, &answer.blocks).into_iter().chain([format.write_answer(&request, &ending)]) {
        Json::parse(written.as_str()).expect("what is written is JSON");
    }
}

/// Each line as a message of AWS's event stream, whose checksums no fuzzer would get right. `!` opens an exception.
fn framed(format: &str, lines: &[u8]) -> Vec<u8> {
    let mut sink = Sink::new(Framing::Binary);
    for line in String::from_utf8_lossy(lines).lines() {
        match line.strip_prefix('!') {
            Some(exception) => sink.raw("error", exception),
            None => sink.raw(if format == "invoke" { "chunk" } else { "" }, line),
        }
    }
    sink.take().unwrap_or_default().into()
}

/// No bytes upset the reader of AWS's event stream, neither as they are nor as the inside of a sound message. The first
/// byte then gives the length of the headers.
pub fn eventstream(data: &[u8]) {
    let Some((headers, inside)) = data.split_first() else { return };
    let mut message = [(inside.len() as u32 + 16).to_be_bytes(), u32::from(*headers).to_be_bytes()].concat();
    message.extend(crc32fast::hash(&message).to_be_bytes());
    message.extend(inside);
    message.extend(crc32fast::hash(&message).to_be_bytes());
    for bytes in [data, &message] {
        let chunks: Vec<&[u8]> = bytes.chunks(1 + bytes.len() % 7).collect();
        drive::drive(format("converse"), Framing::Binary, &[&chunks]);
        if let Some(("" | "error", text)) = wire::read_message(bytes) {
            Json::parse(text).expect("an event is JSON");
        }
    }
}

/// A simplified schema is JSON, and has the parameters that it had.
pub fn simplifier(data: &[u8]) {
    let Some(schema) = str::from_utf8(data).ok().and_then(|text| Json::parse(text).ok()) else { return };
    let lean = Json::parse(schema::simplify(&schema, true).as_str()).expect("the result is JSON");
    let parameters = |schema: &Json| {
        let root = schema.compact().open();
        let names: Vec<String> = root.open("properties").members().map(|(name, _)| name.into()).collect();
        (names, root.get("required").cloned())
    };
    assert_eq!(parameters(&lean), parameters(&schema));
    schema::tool_description(&schema.open().text("description"));
}
