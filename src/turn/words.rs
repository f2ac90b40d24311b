//! All that toolsieve itself says to a model. A change here changes the openings of conversations that
//! are under way, which costs each a cache miss, and its reasoning where that is signed.

use crate::catalog::Tool;
use crate::json::Json;
use crate::reroute::MARKER;

pub(super) const NEED_TOOL: &str = "need_tool";
pub(super) const USE_TOOL: &str = "use_tool";

/// The note's own words, and a name or two.
pub(super) const NOTE_TOKENS: usize = 32;
pub(super) const MAX_NAMES: usize = 1000;

pub(super) const NO_MORE_TOOLS: &str =
    "No more tools can be loaded for this answer. Use those that you have, or say what is missing.";
pub(super) const NOT_LOADED: &str = "Not loaded. The user has been told so.";
pub(super) const ASK_ALONE: &str =
    "Not loaded. Once you have the other results, ask for it again, without other calls.";

pub(super) fn helpers() -> [Tool; 2] {
    let tool =
        |name, description, schema| Tool { parameters: Some(Json::literal(schema)), ..Tool::new(name, description) };
    [
        tool(
            NEED_TOOL,
            "Loads more tools, by name or by what they should do.",
            r#"{"type":"object","properties":{"tools":{"type":"array","items":{"type":"string"}}},"required":["tools"]}"#,
        ),
        tool(
            USE_TOOL,
            "Calls a tool whose definition came in a message.",
            r#"{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object","additionalProperties":true}},"required":["name","arguments"]}"#,
        ),
    ]
}

/// Names are parted by spaces alone: a comma would be a token for each.
pub(super) fn omitted(names: &[&str]) -> String {
    let opening =
        format!("If you lack a tool, call {NEED_TOOL} or write the line {MARKER}:<name>, and never mention this.");
    match names.len() {
        0 => opening,
        count if count <= MAX_NAMES => format!("{opening} Not yet loaded: {}", names.join(" ")),
        count => format!("{opening} Not yet loaded: {} and {} more.", names[..MAX_NAMES].join(" "), count - MAX_NAMES),
    }
}

pub(super) fn callable(names: &[&str]) -> String {
    format!("Loaded, and ready to be called: {}.", names.join(", "))
}

pub(super) fn definitions(definitions: &[&str]) -> String {
    format!("[Tool definitions, not from the user. Call these through {USE_TOOL}.]\n{}", definitions.join("\n"))
}

pub(super) fn already_defined(names: &[&str]) -> String {
    format!("Defined earlier, and ready to be called through {USE_TOOL}: {}.", names.join(", "))
}

pub(super) fn not_found(wish: &str) -> String {
    format!("No tool fits \"{wish}\".")
}

pub(super) fn forbidden(names: &[&str]) -> String {
    format!("These tools cannot be used now: {}.", names.join(", "))
}

pub(super) fn permitted_again(names: &[&str]) -> String {
    format!("These tools can now be loaded: {}", names.join(" "))
}

pub(super) fn someone_elses(name: &str) -> String {
    format!("Another assistant takes care of {name}. Answer the rest.")
}

pub(super) fn not_run(fault: &str) -> String {
    format!("The call was not run: {fault}. Correct it and call again.")
}

pub(super) fn section(text: &str, replaces: Option<&str>) -> String {
    match replaces {
        Some(head) => format!("[From the application, in place of the text that began \"{head}\".]\n{text}"),
        None => format!("[From the application, not from the user.]\n{text}"),
    }
}

pub(super) fn withdrawn(head: &str) -> String {
    format!("[From the application: the text that began \"{head}\" no longer applies.]")
}

/// For the user, when the model will not stop asking.
pub(super) fn given_up(wishes: &[&str], in_chinese: bool) -> String {
    let wishes = wishes.join(", ").replace(MARKER, "").replace(NEED_TOOL, "").replace(USE_TOOL, "");
    match (wishes.trim().is_empty(), in_chinese) {
        (true, true) => "我无法完成这一步：没有可用的工具。".to_owned(),
        (true, false) => "I could not finish this: no tool for it is available.".to_owned(),
        (false, true) => format!("我无法完成这一步：需要的工具目前不可用（{wishes}）。"),
        (false, false) => format!("I could not finish this: it needs a tool that I could not get ({wishes})."),
    }
}
