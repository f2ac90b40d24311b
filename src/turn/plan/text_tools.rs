//! Tools for a model without native tool calling: definitions in the prompt, and calls as text.

use std::sync::LazyLock;

use regex::Regex;

use crate::catalog::Catalog;
use crate::conversation::{Message, Role};
use crate::helpers::{NEED_TOOL, USE_TOOL};
use crate::json::{Json, Object, object};
use crate::turn::wrapper::Wrapper;
use crate::wire::{Block, Format, Reply, Request};

/// Small models leave out the closing tag, or write a code block instead.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:<tool_call>\s*(?:```\w*)?|```(?:json|tool_call)?|\A)\s*\{").expect("a valid pattern")
});

pub(in crate::turn) fn instructions<'a>(definitions: impl Iterator<Item = &'a Json>) -> String {
    format!(
        "You have these tools:\n{}\nTo call one, write <tool_call>{{\"name\":\"…\",\"arguments\":{{…}}}}</tool_call> and stop. \
         Its result comes in the next message.",
        definitions.map(Json::as_str).collect::<Vec<_>>().join("\n")
    )
}

/// `items` with every call and result as text.
pub(in crate::turn) fn flatten(format: &dyn Format, request: &Request, items: &[Json]) -> Vec<Json> {
    let read: Vec<(Message, &Json)> = items.iter().map(|item| (format.read_item(item), item)).collect();
    let mut flat = Vec::new();
    for run in read.chunk_by(|a, b| a.0.role == b.0.role) {
        let messages = || run.iter().map(|(message, _)| message);
        if run[0].0.role == Role::Tool {
            let results: Vec<String> =
                messages().map(|message| format!("<tool_result>{}</tool_result>", message.text)).collect();
            flat.extend(format.replies(request, &[Reply { text: results.join("\n"), ..Reply::default() }]));
        } else if messages().any(|message| !message.calls.is_empty()) {
            let mut lines: Vec<String> =
                messages().map(|message| message.text.trim().to_owned()).filter(|text| !text.is_empty()).collect();
            for call in messages().flat_map(|message| &message.calls) {
                let arguments = Json::parse(call.arguments.as_str()).unwrap_or(Json::literal("{}"));
                lines.push(format!(
                    "<tool_call>{}</tool_call>",
                    Json::from(object! {"name": &call.name, "arguments": arguments})
                ));
            }
            flat.push(format.assistant_text(&lines.join("\n")));
        } else {
            flat.extend(run.iter().map(|(_, item)| (*item).clone()));
        }
    }
    flat
}

/// `blocks` with the calls in their text as blocks of their own. `id` names the call with that number.
pub(in crate::turn) fn lift(
    format: &dyn Format,
    blocks: &[Block],
    tools: &Catalog,
    id: impl Fn(usize) -> String,
) -> Vec<Block> {
    let mut lifted = Vec::new();
    for block in blocks {
        let (text, calls) = split(block.text().unwrap_or_default(), tools);
        if calls.is_empty() {
            lifted.push(block.clone());
        } else if !text.trim().is_empty() {
            lifted.push(format.text_block(Some(block), text.trim_end()));
        }
        for (name, arguments) in calls {
            lifted.push(format.new_call(&id(lifted.len()), &name, &arguments));
        }
    }
    lifted
}

/// The text before the first call, and the calls. What follows them is a result that the model made up.
fn split<'a>(text: &'a str, tools: &Catalog) -> (&'a str, Vec<(String, Json)>) {
    let (mut before, mut calls, mut read) = (text, Vec::new(), 0);
    for opening in OPENING.find_iter(text) {
        if opening.start() < read || !calls.is_empty() && text[read..opening.start()].contains("<tool_result>") {
            continue;
        }
        let rest = &text[opening.end() - 1..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
        let Some(call) =
            values.next().and_then(Result::ok).and_then(|_| Object::parse(rest[..values.byte_offset()].into()))
        else {
            continue;
        };
        let name = call.text("name");
        // Untagged JSON may be what the user asked for.
        let is_tool = name == NEED_TOOL || tools.get(&name).is_some();
        if name.is_empty() || !opening.as_str().starts_with('<') && !is_tool {
            continue;
        }
        if calls.is_empty() {
            before = &text[..opening.start()];
        }
        read = opening.end() - 1 + values.byte_offset();
        calls.push(unwrapped(call.into(), tools));
    }
    (before, calls)
}

/// A call's name and arguments. Arguments that are no object stay in their wrapper, for the verdict to fault.
fn unwrapped(call: Json, tools: &Catalog) -> (String, Json) {
    let wrapper = Wrapper::read(call.as_str());
    let name = wrapper.name.clone();
    let arguments = wrapper.unwrap_for(tools.get(&name).and_then(|tool| tool.parameters.as_ref())).arguments;
    match Json::parse(arguments).ok().filter(Json::is_object) {
        Some(arguments) => (name, arguments),
        None if name == NEED_TOOL => (name, call.open().without("name").into()),
        None => (USE_TOOL.to_owned(), call),
    }
}
