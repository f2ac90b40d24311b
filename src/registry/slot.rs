//! Reads a tool's prompt slot, and refuses what the types of [`PromptSlot`] refuse in Rust.

use super::document::{Node, Value, folded};
use super::mistakes::Mistakes;
use crate::assembly::{ChatPosition, DEFAULT_LOCALE, DeskPosition, Image, PromptSlot, Rendered, Template};

const CHAT: [(&str, ChatPosition); 4] = [
    ("system", ChatPosition::System),
    ("before_input", ChatPosition::BeforeInput),
    ("after_input", ChatPosition::AfterInput),
    ("after_intermediate", ChatPosition::AfterIntermediate),
];
const DESK: [(&str, DeskPosition); 4] = [
    ("system", DeskPosition::System),
    ("instruction", DeskPosition::Instruction),
    ("intermediate", DeskPosition::Intermediate),
    ("current_desk", DeskPosition::CurrentDesk),
];
const USERS_WORDS: [&str; 5] = ["input", "user", "reformatinput", "purpose", "prefix"];
const HISTORY: [&str; 4] = ["history", "conversation", "original", "originaldesk"];
const NO_POSITION: &str = "has no position: give it a `chat` position, a `desk` position or both";

pub(super) fn read(tool: &str, node: &Node, mistakes: &mut Mistakes) -> Option<PromptSlot> {
    if let Value::Text(_) = node.value {
        mistakes.add(&node.origin, format!("the prompt of `{tool}` {NO_POSITION}"));
        return None;
    }
    let [chat, desk, text, template, images] =
        node.fields(["chat", "desk", "text", "template", "images"], false, mistakes);
    let (in_chat, on_desk) = (position(chat, CHAT, mistakes), position(desk, DESK, mistakes));
    let content = match (text, template) {
        (Some(text), _) => text.text(mistakes).map(Rendered::Literal),
        (None, Some(template)) => Some(Rendered::Template(template_of(template, images, mistakes))),
        (None, None) => None,
    };
    let fault = match (in_chat, on_desk, content) {
        _ if text.is_some() && template.is_some() => "has both a `text` and a `template`",
        _ if text.is_some() && images.is_some() => "has `images`, which go with a `template`, not with a `text`",
        (_, _, None) if chat.or(desk).is_some() => "has a position, but no `text` or `template` to put there",
        _ if chat.or(desk).is_none() => NO_POSITION,
        (Ok(Some(chat)), Ok(Some(desk)), Some(content)) => return Some(PromptSlot::both(chat, desk, content)),
        (Ok(Some(chat)), _, Some(content)) => return Some(PromptSlot::chat(chat, content)),
        (_, Ok(Some(desk)), Some(content)) => return Some(PromptSlot::desk(desk, content)),
        (Ok(None), Ok(None), _) => "is silent in both families: give it a position, or leave it out",
        _ => return None,
    };
    mistakes.add(&node.origin, format!("the prompt of `{tool}` {fault}"));
    None
}

/// A position that was refused, and has been reported.
struct Refused;

/// `None` where the family is silent.
fn position<T: Copy>(
    node: Option<&Node>,
    known: [(&str, T); 4],
    mistakes: &mut Mistakes,
) -> Result<Option<T>, Refused> {
    let Some((node, name)) = node.and_then(|node| Some((node, node.text(mistakes)?))) else { return Ok(None) };
    // The long names, such as `system_msg_prompt`, are understood too.
    let short =
        ["prompt", "msg", "screenshot"].iter().fold(folded(&name), |name, end| name.trim_end_matches(end).into());
    if ["none", "false"].contains(&short.as_str()) {
        return Ok(None);
    }
    if let Some((_, position)) = known.iter().find(|(name, _)| folded(name) == short) {
        return Ok(Some(*position));
    }
    let fault = match short.as_str() {
        short if USERS_WORDS.contains(&short) => "holds the user's words, which no tool may change".to_owned(),
        short if HISTORY.contains(&short) => "is history, which no tool may change".to_owned(),
        _ => format!("is no `{}` position", node.key),
    };
    let names = known.map(|(name, _)| name).join(", ");
    mistakes.add(&node.origin, format!("`{name}` {fault}; use one of {names}"));
    Err(Refused)
}

fn template_of(node: &Node, images: Option<&Node>, mistakes: &mut Mistakes) -> Template {
    let sources: Vec<(&str, &Node)> = match node.value {
        Value::Table(_) => node.members(mistakes).into_iter().map(|source| (source.key.trim(), source)).collect(),
        _ => vec![(DEFAULT_LOCALE, node)],
    };
    if !sources.iter().any(|(locale, _)| locale.eq_ignore_ascii_case(DEFAULT_LOCALE)) {
        mistakes.add(&node.origin, "the `template` needs a `default`, for the locales that it does not list");
    }
    let mut template = Template::default();
    for (locale, source) in sources {
        let text = source.text(mistakes).unwrap_or_default();
        if let Some(fault) = Template::fault(&text) {
            mistakes.add(&source.origin, format!("the template is invalid: {fault}"));
        }
        template = template.with_locale(locale, text);
    }
    for item in images.map(Node::items).unwrap_or_default() {
        match item.text(mistakes).map(Image::new) {
            Some(Ok(image)) => template = template.with_image(image),
            Some(Err(error)) => mistakes.add(&item.origin, error),
            None => {}
        }
    }
    template
}
