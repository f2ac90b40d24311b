//! Reads a table of servers, with the keys that the various clients give them.

use std::time::Duration;

use super::McpServer;
use super::contents::Server;
use super::document::{Node, Value, folded};
use super::mistakes::Mistakes;
use crate::mcp::{Place, ToolFilter};

const URL: [&str; 3] = ["url", "httpUrl", "serverUrl"];
const ONLY: [&str; 4] = ["enabledTools", "includeTools", "allowedTools", "allowTools"];
const WITHOUT: [&str; 6] =
    ["disabledTools", "excludeTools", "disallowedTools", "deniedTools", "blockedTools", "denyTools"];
/// Keys with these in their names only look like restrictions or secrets: they say when the client asks, or what we do anyway.
const HARMLESS: [&str; 6] = ["alwaysallow", "approv", "envvars", "paralleltool", "timeout", "keywords"];
/// An unknown key with one of these in its name may hold a secret or restrict the server.
const WEIGHTY: [&str; 20] = [
    "auth",
    "token",
    "secret",
    "password",
    "key",
    "credential",
    "bearer",
    "header",
    "env",
    "cert",
    "tool",
    "allow",
    "deny",
    "block",
    "exclude",
    "include",
    "filter",
    "sandbox",
    "readonly",
    "permission",
];

/// Without those that are disabled, or that are toolsieve itself.
pub(super) fn read(list: &Node, place: &Place, mistakes: &mut Mistakes) -> Vec<Server> {
    let mut servers = Vec::new();
    for node in list.members(mistakes) {
        let members = node.members(mistakes);
        let server = Keys { node, unread: members, mistakes }.server();
        if let Some(mut server) = server.filter(|server| !server.is_toolsieve()) {
            server.place = place.clone();
            servers.push(Server::new(node.key.trim().to_owned(), server, node.origin.clone()));
        }
    }
    servers
}

/// One server's keys. Each is taken out as it is read, so that what is left can be judged.
struct Keys<'a> {
    node: &'a Node,
    unread: Vec<&'a Node>,
    mistakes: &'a mut Mistakes,
}

impl<'a> Keys<'a> {
    fn server(mut self) -> Option<McpServer> {
        if self.flag("disabled") == Some(true) || self.flag("enabled") == Some(false) {
            return None;
        }
        let mut server = self.address();
        let kinds = self.texts(&["type", "transport"]);
        if let Some(kind) = kinds.iter().find(|kind| ["sse", "ws", "websocket"].contains(&folded(kind).as_str())) {
            server.refusal = Some(format!("toolsieve speaks stdio and streamable HTTP, and not {kind:?}"));
        }
        server.folder = self.text(&["cwd"]);
        server.env_files = self.texts(&["envFile"]);
        server.filters = self.filters();
        server.start_timeout =
            self.seconds("startupTimeoutSec").or(self.seconds("startupTimeoutMs").map(|ms| ms / 1000));
        server.call_timeout = self.seconds("toolTimeoutSec");
        server.header_variables = self.pairs(&["envHttpHeaders"]);
        let token =
            self.text(&["bearerTokenEnvVar"]).map(|name| format!("${{{name}}}")).or(self.text(&["bearerToken"]));
        let bearer = token.map(|token| ("authorization".to_owned(), format!("Bearer {token}")));
        for (name, value) in self.pairs(&["headers", "httpHeaders"]).into_iter().chain(bearer) {
            server = server.with_header(name, value);
        }
        for (name, value) in self.pairs(&["env", "environment"]) {
            server = server.with_env(name, value);
        }
        // Each client has keys of its own, so the other unknown ones are left alone.
        if let Some(Node { key, .. }) = self.unread.iter().find(|member| is_weighty(member)) {
            server.refusal = Some(format!(
                "toolsieve cannot heed its key `{key}`, which may hold a secret or restrict it; remove the key to go without"
            ));
        }
        Some(server)
    }

    fn address(&mut self) -> McpServer {
        let mut command = self.take(&["command"]).pop();
        // Zed's older form has the program, its arguments and its variables under `command`.
        if let Some(table) = command.take_if(|command| matches!(command.value, Value::Table(_))) {
            self.unread.extend(table.members(self.mistakes));
            command = self.take(&["path"]).pop();
        }
        let mut words = match command {
            Some(list @ Node { value: Value::List(_), .. }) => self.words(list),
            Some(program) => Vec::from_iter(program.text(self.mistakes)),
            None => Vec::new(),
        };
        let program = (!words.is_empty()).then(|| words.remove(0));
        for args in self.take(&["args"]) {
            if matches!(&args.value, Value::Text(text) if text.trim().contains(' ')) {
                self.mistakes.add(&args.origin, "`args` must be a list, with each argument by itself");
            }
            words.extend(self.words(args));
        }
        let is_url =
            |url: &str| ["http://", "https://", "${", "{"].iter().any(|start| url.to_lowercase().starts_with(start));
        let fault = match (program, self.text(&URL)) {
            (Some(program), None) => return McpServer::command(program, words),
            (None, Some(url)) if is_url(&url) => return McpServer::url(url),
            (None, None) if !self.take(&["settings", "source"]).is_empty() => {
                let mut server = McpServer::default();
                server.refusal = Some("only its editor's extension can start it; give it a `command`".to_owned());
                return server;
            }
            (None, Some(_)) => "has a `url` that starts with neither http:// nor https://",
            (None, None) => "needs a `command` or a `url`",
            (Some(_), Some(_)) => "has both a `command` and a `url`",
        };
        self.mistakes.add(&self.node.origin, format!("the server `{}` {fault}", self.node.key));
        McpServer::default()
    }

    fn filters(&mut self) -> Vec<ToolFilter> {
        let mut filters = vec![ToolFilter::without(self.texts(&WITHOUT))];
        for list in self.take(&ONLY) {
            filters.push(ToolFilter::only(list.texts(self.mistakes)));
        }
        // A list of those to use, or a table with a flag or settings for each.
        for tools in self.take(&["tools"]) {
            filters.push(match tools.value {
                Value::Table(_) => ToolFilter { prefix: String::new(), rules: switches(tools) },
                _ => ToolFilter::only(tools.texts(self.mistakes)),
            });
        }
        filters
    }

    fn take(&mut self, keys: &[&str]) -> Vec<&'a Node> {
        let mut taken = Vec::new();
        for key in keys.iter().map(|key| folded(key)) {
            let found: Vec<&Node> = self.unread.extract_if(.., |member| folded(&member.key) == key).collect();
            if let Some(again) = found.get(1) {
                self.mistakes.add(&again.origin, format!("`{}` is set twice", again.key));
            }
            taken.extend(found.first().copied());
        }
        taken
    }

    fn flag(&mut self, key: &str) -> Option<bool> {
        self.take(&[key]).pop()?.flag(self.mistakes)
    }

    fn text(&mut self, keys: &[&str]) -> Option<String> {
        self.take(keys).first()?.text(self.mistakes)
    }

    fn texts(&mut self, keys: &[&str]) -> Vec<String> {
        self.take(keys).into_iter().flat_map(|list| list.texts(self.mistakes)).collect()
    }

    fn words(&mut self, list: &Node) -> Vec<String> {
        list.items().iter().filter_map(|item| item.verbatim(self.mistakes)).collect()
    }

    fn seconds(&mut self, key: &str) -> Option<Duration> {
        let node = self.take(&[key]).pop()?;
        let seconds = node.text(self.mistakes)?.parse().ok().filter(|seconds| *seconds > 0.0);
        let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        if time.is_none() {
            self.mistakes.add(&node.origin, format!("`{}` must be a number above 0", node.key));
        }
        time
    }

    fn pairs(&mut self, keys: &[&str]) -> Vec<(String, String)> {
        let members: Vec<&Node> = self.take(keys).into_iter().flat_map(|table| table.members(self.mistakes)).collect();
        members
            .iter()
            .filter_map(|member| Some((member.key.trim().to_owned(), member.verbatim(self.mistakes)?)))
            .collect()
    }
}

/// The members of a table of tools, each with whether it is on. Clients say so with a flag or a word, or in a table.
pub(super) fn switches(table: &Node) -> Vec<(String, bool)> {
    fn is_off(node: &Node) -> bool {
        let inner = ["enabled", "default", "approvalMode", "*"].iter().filter_map(|key| node.at(&[key]));
        ["false", "deny", "off"].contains(&node.word().as_str())
            || node.at(&["disabled"]).is_some_and(|flag| flag.word() == "true")
            || inner.into_iter().any(is_off)
    }
    table.children().map(|member| (member.key.trim().to_owned(), !is_off(member))).collect()
}

fn is_weighty(member: &Node) -> bool {
    let says_nothing = match &member.value {
        Value::List(items) | Value::Table(items) => items.is_empty(),
        _ => ["", "false"].contains(&member.word().as_str()),
    };
    let key = folded(&member.key);
    let has_any = |words: &[&str]| words.iter().any(|word| key.contains(word));
    let is_remark = member.key.starts_with(['_', '/']) || key == "author";
    !says_nothing && !is_remark && has_any(&WEIGHTY) && !has_any(&HARMLESS)
}
