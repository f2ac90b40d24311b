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
use wire::{Declaration, FORMATS, Format, Framing, Patch, Reply, Request, Toolset};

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
    let is_array = name == "gemini" && data.starts_with(b"[");
    let framing = if is_array { Framing::Array } else { Framing::Sse };
    let chunks: Vec<&[u8]> = data.chunks(1 + data.len() % 61).collect();
    let uncut = drive::drive(format, framing, &[&[data], &[data]]);
    let cut = drive::drive(format, framing, &[&chunks, &chunks]);
    assert!(uncut.is_none() || cut == uncut);

    let whole = str::from_utf8(data).ok().and_then(|text| format.read_answer(Object::parse(text.into())?));
    let Some(answer) = whole.or_else(|| reroute::read_stream(format, framing, data)) else { return };
    let request = Request { body: Object::default(), view: Arc::default(), toolset: Arc::default() };
    let usage = format.usage_keys().merge(std::slice::from_ref(&answer.usage), &answer.usage, true);
    let ending = wire::Ending { last: &answer, shown: &answer.blocks, usage: Some(usage) };
    for written in format.said(&request, &answer.blocks).into_iter().chain([format.write_answer(&request, &ending)]) {
        Json::parse(written.as_str()).expect("what is written is JSON");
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
