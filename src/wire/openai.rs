//! What OpenAI's two formats share. Anthropic's content blocks have the same layout.

use http::StatusCode;

use super::cache_markers::{has_marker, with_cached_part};
use super::request::{Effect, Patch, Request};
use crate::conversation::Message;
use crate::json::{Json, Object, object};

pub(super) fn error(status: StatusCode, message: &str) -> Object {
    let kind = if status.is_server_error() { "server_error" } else { "invalid_request_error" };
    object! {"error": object! {"message": message, "type": kind, "param": Json::NULL, "code": Json::NULL}}
}

/// Fills `message` from a content that is a string or a list of parts.
pub(super) fn read_content(message: &mut Message, content: Option<&Json>) {
    let Some(content) = content else { return };
    if !content.is_array() {
        message.text = content.text();
        return;
    }
    let mut texts = Vec::new();
    for part in content.items().iter().map(Json::open) {
        match part.get("text") {
            Some(text) => texts.push(text.text()),
            None => message.attachments.push(part.without("cache_control").without("prompt_cache_breakpoint")),
        }
    }
    message.set_text(texts);
}

/// A string or a list of parts with `text` after it.
pub(super) fn extend_content(content: Option<&Json>, part_type: &str, text: &str) -> Json {
    match content {
        Some(parts) if parts.is_array() => {
            parts.items().into_iter().chain([object! {"type": part_type, "text": text}.into()]).collect()
        }
        Some(string) if !string.text().is_empty() => string.extended(&format!("\n\n{text}")),
        _ => text.into(),
    }
}

/// `items` with `text` after what the system message at `place` says, and cached if that is.
pub(super) fn extend_system(items: &mut [Json], place: usize, part_type: &str, text: &str) {
    let message = items[place].open();
    let content = match message.get("content") {
        Some(parts) if parts.is_array() && has_marker(parts) && !items[place + 1..].iter().any(has_marker) => {
            with_cached_part(message.objects("content"), object! {"type": part_type, "text": text}, None, true).into()
        }
        content => extend_content(content, part_type, text),
    };
    items[place] = message.with("content", content).into();
}

/// The content `first` and then `second`. Templates want strings, so a string stays one if only text joins it.
pub(super) fn joined_content(first: Option<&Json>, second: Option<&Json>, part_type: &str) -> Json {
    let parts = |content: Option<&Json>| match content {
        Some(text) if text.is_string() => vec![object! {"type": part_type, "text": text}],
        _ => content.map(Json::items).unwrap_or_default().iter().map(Json::open).collect(),
    };
    let all = [parts(first), parts(second)].concat();
    let is_bare_text = |part: &Object| part.has("text") && part.members().count() == 2;
    match &all[..] {
        [one, other] if all.iter().all(is_bare_text) && first.into_iter().chain(second).any(Json::is_string) => {
            extend_content(one.get("text"), part_type, &other.text("text"))
        }
        _ => all.into(),
    }
}

/// Two messages of the user's as one, with the other members of both.
pub(super) fn joined_messages(first: Object, second: &Object, part_type: &str) -> Json {
    let content = joined_content(first.get("content"), second.get("content"), part_type);
    let add = |all: Object, (key, value): (String, &Json)| if all.has(&key) { all } else { all.with(&key, value) };
    second.members().map(|(key, value)| (key.to_string(), value)).fold(first, add).with("content", content).into()
}

pub(super) fn is_system(message: &Object) -> bool {
    message.is("role", "system") || message.is("role", "developer")
}

/// A function's name, with its namespace where it has one.
pub(super) fn qualified_name(item: &Object) -> String {
    match item.text("namespace") {
        namespace if namespace.is_empty() => item.text("name").to_string(),
        namespace => format!("{namespace}.{}", item.text("name")),
    }
}

/// Whether `tool_choice` forces a call, and the functions that it names.
pub(super) fn read_tool_choice(body: &Object) -> (bool, Vec<String>) {
    let choice = body.open("tool_choice");
    let allowed = if choice.has("allowed_tools") { choice.open("allowed_tools") } else { choice.clone() };
    let forced = body.is("tool_choice", "required") || allowed.is("mode", "required") || choice.is("type", "function");
    let selectors = allowed.objects("tools").into_iter().chain([choice]);
    let names = selectors
        .map(|selector| qualified_name(&if selector.has("function") { selector.open("function") } else { selector }));
    (forced, names.filter(|name| !name.is_empty()).collect())
}

/// The text of a call's arguments, which some servers send as an object.
pub(super) fn read_arguments(holder: &Object) -> String {
    let text = |value: &Json| if value.is_string() { value.text().into() } else { value.to_string() };
    holder.get("arguments").map(text).unwrap_or_default()
}

/// Writes `patch` into a body whose system prompt is its first message. Where the client has sent none, `instruct` finds
/// a place for our text.
pub(super) fn write_messages(request: &Request, patch: Patch, instruct: impl FnOnce(&mut Vec<Json>, &str)) -> Json {
    let mut body = request.body.clone();
    if let Some(tools) = patch.tool_lists.and_then(|mut lists| lists.pop()) {
        body.set("tools", tools);
    }
    if patch.items.is_some() || patch.system.is_some() {
        let mut items = patch.items.unwrap_or_else(|| request.view.items.clone());
        match patch.system {
            // Some chat templates refuse a second system message.
            Some(text) if items.first().is_some_and(|first| is_system(&first.open())) => {
                extend_system(&mut items, 0, "text", &text);
            }
            Some(text) => instruct(&mut items, &text),
            None => {}
        }
        body.set("messages", items);
    }
    body.into()
}

/// What a request may do by the members that other servers add to these formats.
pub(super) fn effect_of_extensions(body: &Object) -> Option<Effect> {
    const STORED: [&str; 6] = ["conversation", "conversation_id", "thread_id", "chat_id", "chatId", "preset"];
    const SERVER_TOOLS: [&str; 7] = [
        "web_search_options",
        "search_parameters",
        "enable_search",
        "plugins",
        "data_sources",
        "mcp_servers",
        "tool_ids",
    ];
    let has_any = |keys: &[&str]| {
        keys.iter().any(|key| body.get(key).is_some_and(|value| !matches!(value.as_str(), "false" | "[]")))
    };
    // At OpenRouter a model's name can bring its web search, or a preset with any tools.
    let model = body.text("model");
    Effect::of(has_any(&STORED) || model.contains("@preset/"), has_any(&SERVER_TOOLS) || model.contains(":online"))
}
