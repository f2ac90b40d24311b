//! Takes out of a request the credentials that it carries for the provider to use.

use reqwest::Url;

use crate::json::Json;

/// The members under which remote servers are declared, down to Gemini's `tools[].mcpServers[].streamableHttpTransport`.
const HOLDERS: [&str; 7] = [
    "generateContentRequest",
    "tools",
    "mcp_servers",
    "mcpServers",
    "streamableHttpTransport",
    "streamable_http_transport",
    "generate_content_request",
];
const DEPTH: usize = 7;
/// Azure's data sources keep keys and connection strings in many places.
const CREDENTIALS: [&str; 4] = ["authorization_token", "authorization", "headers", "data_sources"];
const ADDRESSES: [&str; 2] = ["url", "server_url"];

pub(super) fn without_credentials(body: &Json) -> Json {
    strip(body, DEPTH)
}

fn strip(value: &Json, depth: usize) -> Json {
    let Some(depth) = depth.checked_sub(1) else { return Json::NULL };
    if value.is_array() {
        return value.items().iter().map(|item| strip(item, depth)).collect();
    } else if !value.is_object() {
        return value.clone();
    }
    let mut object = value.open();
    object.rewrite(|key, member| match key {
        _ if CREDENTIALS.contains(&key) => None,
        // A key may be in the path as well as in the query.
        _ if ADDRESSES.contains(&key) => Some(Url::parse(&member.text()).ok()?.origin().ascii_serialization().into()),
        _ if HOLDERS.contains(&key) => Some(strip(member, depth)),
        _ => Some(member.clone()),
    });
    object.into()
}
