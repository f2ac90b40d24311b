//! The two tools that toolsieve adds itself. A change here changes the openings of conversations that are under way.

use crate::catalog::{Catalog, Tool};
use crate::json::{Json, object};
use crate::text::head;

pub(crate) const NEED_TOOL: &str = "need_tool";
pub(crate) const USE_TOOL: &str = "use_tool";
const ALIAS_ENDING: &str = "_chosen";

pub(crate) fn helpers() -> [Tool; 2] {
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

/// `need_tool`, with `text` to describe its parameter. Some providers limit a tool's own description.
pub(crate) fn need_tool_with(text: &str) -> Tool {
    let [need_tool, _] = helpers();
    let tools = object! {"type": "array", "items": object! {"type": "string"}, "description": text};
    let schema = object! {"type": "object", "properties": object! {"tools": tools}, "required": ["tools"]};
    Tool { parameters: Some(schema.into()), ..need_tool }
}

/// Whether the client has a tool of its own under one of our names.
pub(crate) fn has_name_clash(tools: &Catalog) -> bool {
    [NEED_TOOL, USE_TOOL].iter().any(|name| tools.position(name).is_some())
}

/// `need_tool` with a schema that a strict tool may have.
pub(crate) fn closed_need_tool() -> Tool {
    let [need_tool, _] = helpers();
    let closed = need_tool.parameters.as_ref().map(|schema| schema.open().with("additionalProperties", false).into());
    Tool { parameters: closed, ..need_tool }
}

/// The second name of a tool that `tool_choice` forces, and that cannot be declared under its own.
pub(crate) fn alias(name: &str) -> String {
    const MAX_NAME_BYTES: usize = 64;
    format!("{}{ALIAS_ENDING}", head(&name.replace('.', "_"), MAX_NAME_BYTES - ALIAS_ENDING.len()))
}
