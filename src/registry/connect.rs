//! Starts a registry's MCP servers, and takes their tools in.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;

use super::contents::Names;
use super::mistakes::{Mistakes, Origin, hint, together};
use super::names::{RESERVED_TOOLS, legal};
use super::{Entry, Invocation, McpServer, Registry};
use crate::catalog::{Catalog, Tool};
use crate::error::{Error, Result};
use crate::mcp::Connection;

/// A server's tool, and the name that it is to have here.
struct Listed {
    name: String,
    server: String,
    tool: Tool,
    connection: Arc<Connection>,
}

impl Registry {
    /// Starts its MCP servers, all at once, and adds their tools. Each belongs to the agent that has its
    /// server's name, and where two share a name, each becomes `server_tool`.
    ///
    /// # Errors
    /// If a server does not start, or lacks a tool that an entry names as its handler.
    pub async fn connect(mut self) -> Result<Self> {
        let failures = self.connect_what_starts().await;
        if !failures.is_empty() {
            self.close().await;
        }
        together(&failures).map(|()| self)
    }

    /// Ends its MCP servers in good order. Dropping its last clone kills them.
    pub async fn close(&self) {
        join_all(self.servers.iter().flat_map(|server| &server.connection).map(|connection| connection.close())).await;
    }

    /// With its servers' tools, for a caller that will not run them: the servers are ended again.
    pub(crate) async fn with_servers_listed(self) -> Result<Self> {
        if self.servers.is_empty() {
            return Ok(self);
        }
        let registry = self.connect().await?;
        registry.close().await;
        Ok(registry)
    }

    /// As [`Self::connect`], but it goes on without the servers that fail, and returns why they did.
    pub(crate) async fn connect_what_starts(&mut self) -> Vec<Error> {
        let (mut mistakes, mut listed) = (Mistakes::default(), Vec::new());
        let open = |server: Option<McpServer>| async move { Some(Connection::open(&server?).await) };
        let opened = join_all(self.servers.iter_mut().map(|server| open(server.waiting.take()))).await;
        for (server, opened) in self.servers.iter_mut().zip(opened) {
            match opened {
                Some(Ok(connection)) => {
                    let connection = server.connection.insert(Arc::new(connection));
                    listed.extend(tools_of(&server.name, connection, &self.entries, &mut mistakes));
                }
                Some(Err(cause)) => {
                    mistakes.add(&server.origin, format!("the server `{}` did not start: {cause}", server.name));
                }
                None => {}
            }
        }
        self.take_in(listed, &mut mistakes);
        mistakes.into_errors()
    }

    fn take_in(&mut self, listed: Vec<Listed>, mistakes: &mut Mistakes) {
        let mut tools: Vec<Tool> = self.catalog.tools().cloned().collect();
        let mut wanted = HashSet::from(RESERVED_TOOLS);
        let names = self.catalog.tools().map(Tool::name).chain(listed.iter().map(|listed| listed.name.as_str()));
        let contested: HashSet<String> = names.filter(|name| !wanted.insert(*name)).map(str::to_owned).collect();
        let (mut entries, mut aliases) = (Vec::new(), Vec::new());
        for Listed { mut name, server, tool, connection } in listed {
            let is_bound = self.entries.iter().any(|entry| entry.name == name && runs(entry, &server, &tool.name));
            let own = name.clone();
            if !is_bound && contested.contains(&name) {
                name = legal(&format!("{server}_{name}"));
            }
            match tools.iter_mut().find(|other| other.name == name) {
                Some(own) if is_bound => {
                    own.parameters = own.parameters.take().or(tool.parameters);
                    if own.description.is_empty() {
                        own.description = tool.description;
                    }
                }
                Some(_) => {
                    mistakes
                        .add(&Origin::default(), format!("`{name}` of the server `{server}` has another tool's name"));
                    continue;
                }
                None => tools.push(Tool { name: name.clone(), ..tool.clone() }),
            }
            let remote = Arc::<str>::from(tool.name);
            // How agent frameworks name a server's tools in their requests.
            let (forms, names) = (["mcp__{}__", "{}__", "{}_", "{}.", "{}-"], Names { here: name.clone(), own });
            aliases.extend(forms.map(|form| (form.replace("{}", &server) + &remote, names.clone())));
            self.served.insert(name.clone(), names);
            let entry = Entry::matching(name)
                .with_agent(self.agent_named(&server).unwrap_or(&server))
                .with_read_only(tool.hints.read_only);
            entries.push(entry.with_handler(move |call: Invocation| {
                let (connection, remote) = (Arc::clone(&connection), Arc::clone(&remote));
                async move { Ok(connection.call(&remote, call.arguments()?).await?) }
            }));
        }
        let taken: HashSet<&str> = tools.iter().map(Tool::name).collect();
        self.served.extend(aliases.into_iter().filter(|(alias, _)| !taken.contains(alias.as_str())));
        // First, so that whatever the user wrote outranks them.
        self.entries.splice(..0, entries);
        match Catalog::new(tools) {
            Ok(catalog) => self.catalog = self.annotated(&catalog),
            Err(error) => mistakes.add(&Origin::default(), error),
        }
    }
}

fn runs(entry: &Entry, server: &str, tool: &str) -> bool {
    entry.remote.as_ref().is_some_and(|remote| remote.server == server && remote.tool == tool)
}

/// A server's tools, each under the names of the entries that it runs, or else under its own.
fn tools_of(server: &str, connection: &Arc<Connection>, entries: &[Entry], mistakes: &mut Mistakes) -> Vec<Listed> {
    let names: Vec<&str> = connection.tools.iter().map(Tool::name).collect();
    for remote in entries.iter().flat_map(|entry| &entry.remote).filter(|remote| remote.server == server) {
        if !names.contains(&remote.tool.as_str()) {
            let hint = hint(&remote.tool, &names);
            mistakes.add(&remote.origin, format!("the server `{server}` has no tool `{}`{hint}", remote.tool));
        }
    }
    let mut listed = Vec::new();
    for tool in &connection.tools {
        let bound = entries.iter().filter(|entry| runs(entry, server, &tool.name));
        let mut names: Vec<String> = bound.map(|entry| entry.name.clone()).collect();
        if names.is_empty() {
            names.push(legal(&tool.name));
        }
        let under =
            |name| Listed { name, server: server.to_owned(), tool: tool.clone(), connection: connection.clone() };
        listed.extend(names.into_iter().map(under));
    }
    listed
}
