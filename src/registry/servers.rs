//! Reads the `mcpServers` table that MCP clients share.

use std::path::Path;

use super::McpServer;
use super::contents::Server;
use super::document::{Node, Value, beside, folded};
use super::mistakes::Mistakes;

const KEYS: [&str; 14] = [
    "command",
    "args",
    "env",
    "cwd",
    "url",
    "httpUrl",
    "serverUrl",
    "headers",
    "type",
    "transport",
    "disabled",
    "enabled",
    "disabledTools",
    "excludeTools",
];

pub(super) fn read(list: &Node, file: &Path, mistakes: &mut Mistakes) -> Vec<Server> {
    let named = |node: &Node, server| Server::new(node.key.trim().to_owned(), server, node.origin.clone());
    list.members(mistakes).into_iter().filter_map(|node| Some(named(node, one(node, file, mistakes)?))).collect()
}

/// `None` where it is disabled. Each client has keys of its own, so unknown ones are left alone.
fn one(node: &Node, file: &Path, mistakes: &mut Mistakes) -> Option<McpServer> {
    let [
        command,
        args,
        env,
        cwd,
        url,
        http_url,
        server_url,
        headers,
        kind,
        transport,
        disabled,
        enabled,
        disabled_tools,
        excluded_tools,
    ] = node.fields(KEYS, true, mistakes);
    let mut flag = |node: Option<&Node>| node?.flag(mistakes);
    if flag(disabled) == Some(true) || flag(enabled) == Some(false) {
        return None;
    }
    let mut text = |node: Option<&Node>| node?.text(mistakes);
    let (command, url, folder) = (text(command), text(url.or(http_url).or(server_url)), text(cwd));
    let kind = text(kind.or(transport));
    let mut server = match (command, url) {
        (Some(program), None) => McpServer::command(program, arguments(args, mistakes)),
        (None, Some(url))
            if ["http://", "https://", "${"].iter().any(|start| url.to_lowercase().starts_with(start)) =>
        {
            McpServer::url(url)
        }
        (command, url) => {
            let fault = match (command, url) {
                (None, Some(_)) => "has a `url` that starts with neither http:// nor https://",
                (None, None) => "needs a `command` or a `url`",
                (Some(_), _) => "has both a `command` and a `url`",
            };
            mistakes.add(&node.origin, format!("the server `{}` {fault}", node.key));
            McpServer::default()
        }
    };
    server.folder = folder.map(|folder| beside(file, &folder));
    server.left_out =
        [disabled_tools, excluded_tools].into_iter().flatten().flat_map(|list| list.texts(mistakes)).collect();
    server.unsupported = kind.filter(|kind| ["sse", "ws", "websocket"].contains(&folded(kind).as_str()));
    let server = pairs(env, mistakes).into_iter().fold(server, |server, (name, value)| server.with_env(name, value));
    Some(pairs(headers, mistakes).into_iter().fold(server, |server, (name, value)| server.with_header(name, value)))
}

fn arguments(args: Option<&Node>, mistakes: &mut Mistakes) -> Vec<String> {
    let Some(args) = args else { return Vec::new() };
    if matches!(&args.value, Value::Text(text) if text.trim().contains(' ')) {
        mistakes.add(&args.origin, "`args` must be a list, with each argument by itself");
    }
    args.items().iter().filter_map(|item| item.verbatim(mistakes)).collect()
}

fn pairs(table: Option<&Node>, mistakes: &mut Mistakes) -> Vec<(String, String)> {
    let members = table.map(|table| table.members(mistakes)).unwrap_or_default();
    members.iter().filter_map(|member| Some((member.key.trim().to_owned(), member.verbatim(mistakes)?))).collect()
}
