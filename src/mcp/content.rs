//! A server's tools and results, as a model is given them.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use crate::catalog::Tool;
use crate::json::Json;

pub(crate) fn tool_of(listed: &rmcp::model::Tool) -> Tool {
    let mut tool = Tool::new(&*listed.name, listed.description.as_deref().unwrap_or_default());
    tool.parameters = Some(Json::from(&serde_json::Value::Object((*listed.input_schema).clone())));
    tool.hints.read_only = listed.annotations.as_ref().is_some_and(|notes| notes.read_only_hint == Some(true));
    tool
}

pub(super) fn text_of(result: &CallToolResult) -> String {
    let part = |block: &ContentBlock| match block {
        ContentBlock::Text(content) => content.text.clone(),
        ContentBlock::ResourceLink(link) => format!("[{}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            _ => "[a file that is not text]".to_owned(),
        },
        _ => "[an image or a sound]".to_owned(),
    };
    match &result.structured_content {
        Some(value) if result.content.is_empty() => value.to_string(),
        _ => result.content.iter().map(part).collect::<Vec<_>>().join("\n"),
    }
}
