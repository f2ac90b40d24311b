//! Starts a registry's MCP servers, and takes their tools in.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::join_all;

use super::contents::{Names, Served, Server};
use super::mistakes::{Mistakes, Origin, hint, together};
use super::names::{RESERVED_TOOLS, distinct, legal};
use super::{Entry, Invocation, Registry};
use crate::catalog::{Catalog, Tool};
use crate::error::{Error, Result};
use crate::mcp::{Connection, Health, Purpose, tool_of};

/// A server's tool, and the name that it is to have here.
struct Listed {
    names: Names,
    /// An entry of that name has it as its handler.
    is_bound: bool,
    served: Served,
}

impl Registry {
    /// Starts its MCP servers, all at once, and adds their tools. Each belongs to the agent that has its
    /// server's name, and where two share a name, each becomes `server_tool`. A server that ends is started again.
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

    /// Ends its MCP servers in good order. So does dropping its last clone, which does not wait for them.
    pub async fn close(&self) {
        join_all(self.connections().map(|(_, connection)| connection.close())).await;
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
        self.start(Purpose::Agents);
        self.tried().await;
        self.refresh()
    }

    /// Sets its servers off, and waits for none.
    pub(crate) fn start(&mut self, purpose: Purpose) {
        for server in &mut self.servers {
            if let Some(waiting) = server.waiting.take() {
                server.connection = Some(Arc::new(Connection::start(&server.name, waiting, purpose)));
            }
        }
    }

    /// Waits until each server has listed its tools, or has failed to.
    pub(crate) async fn tried(&self) {
        join_all(self.connections().map(|(_, connection)| connection.tried())).await;
    }

    /// Whether a server has other tools now than [`Self::refresh`] last took in.
    pub(crate) fn is_stale(&self) -> bool {
        let has_changed = |server: &Server| {
            let latest = server.connection.as_ref().and_then(|connection| connection.offer());
            latest.as_ref().map(Arc::as_ptr) != server.offer.as_ref().map(Arc::as_ptr)
        };
        self.servers.iter().any(has_changed)
    }

    /// Takes in the tools that the servers have now. Returns what is amiss, such as a server that did not start.
    pub(crate) fn refresh(&mut self) -> Vec<Error> {
        let mut mistakes = Mistakes::default();
        for Server { name, origin, connection, offer, .. } in &mut self.servers {
            let Some(connection) = connection else { continue };
            *offer = connection.offer();
            if let (None, Health::Down(cause)) = (&offer, connection.health()) {
                mistakes.add(origin, format!("the server `{name}` did not start: {cause}"));
            }
        }
        self.entries.drain(..std::mem::take(&mut self.entries_of_servers));
        self.check_handlers(&mut mistakes);
        let listed = self.listed();
        self.take_in(listed, &mut mistakes);
        mistakes.into_errors()
    }

    fn check_handlers(&self, mistakes: &mut Mistakes) {
        for remote in self.entries.iter().flat_map(|entry| &entry.remote) {
            let server = self.servers.iter().find(|server| server.name == remote.server);
            let Some(offer) = server.and_then(|server| server.offer.as_ref()) else { continue };
            let names: Vec<&str> = offer.tools.iter().map(|tool| &*tool.name).collect();
            if !names.contains(&remote.tool.as_str()) {
                let (server, hint) = (&remote.server, hint(&remote.tool, &names));
                mistakes.add(&remote.origin, format!("the server `{server}` has no tool `{}`{hint}", remote.tool));
            }
        }
    }

    /// The servers' tools, each under the names of the entries that it runs, or else under one of its own.
    fn listed(&mut self) -> Vec<Listed> {
        let all: Vec<Served> = self.servers.iter().flat_map(Server::tools).collect();
        let entries = &self.entries;
        let bound_names = |served: &Served| -> Vec<String> {
            entries.iter().filter(|entry| runs(entry, served)).map(|entry| entry.name.clone()).collect()
        };
        let key = |served: &Served| (served.server.clone(), served.tool().name.to_string());
        let is_new = |served: &&Served| bound_names(served).is_empty() && !self.given_names.contains_key(&key(served));
        let new: Vec<(String, String)> = all.iter().filter(is_new).map(key).collect();

        let declared = entries.iter().filter(|entry| entry.definition.is_some() || entry.remote.is_some());
        let taken = declared.map(|entry| entry.name.clone()).chain(RESERVED_TOOLS.map(str::to_owned));
        let taken = taken.chain(self.given_names.values().cloned()).collect();
        let names = distinct(&new.iter().map(|(server, tool)| (&**server, &**tool)).collect::<Vec<_>>(), taken);
        self.given_names.extend(new.into_iter().zip(names));

        let mut listed = Vec::new();
        for served in all {
            for name in bound_names(&served) {
                let names = Names { here: name.clone(), own: name };
                listed.push(Listed { names, is_bound: true, served: served.clone() });
            }
            if let Some(name) = self.given_names.get(&key(&served)) {
                let names = Names { here: name.clone(), own: legal(&served.tool().name) };
                listed.push(Listed { names, is_bound: false, served });
            }
        }
        listed
    }

    fn take_in(&mut self, listed: Vec<Listed>, mistakes: &mut Mistakes) {
        let mut tools: Vec<Tool> = self.declared.tools().cloned().collect();
        let (mut entries, mut aliases) = (Vec::new(), Vec::new());
        (self.names, self.served) = (HashMap::new(), HashMap::new());
        for Listed { names, is_bound, served } in listed {
            let (name, tool) = (names.here.clone(), tool_of(served.tool()));
            match self.declared.position(&name).filter(|_| is_bound).map(|at| &mut tools[at]) {
                Some(own) => {
                    own.parameters = own.parameters.take().or(tool.parameters);
                    if own.description.is_empty() {
                        own.description = tool.description;
                    }
                }
                None => tools.push(Tool { name: name.clone(), ..tool.clone() }),
            }
            // How agent frameworks name a server's tools in their requests.
            let forms = ["mcp__{}__", "{}__", "{}_", "{}.", "{}-"];
            aliases.extend(forms.map(|form| (form.replace("{}", &served.server) + &tool.name, names.clone())));
            self.names.insert(name.clone(), names);
            self.served.insert(name.clone(), served.clone());
            let entry = Entry::matching(name)
                .with_agent(self.agent_named(&served.server).unwrap_or(&served.server))
                .with_read_only(tool.hints.read_only);
            entries.push(entry.with_handler(move |call: Invocation| {
                let served = served.clone();
                async move { Ok(served.connection.call(&served.tool().name, call.arguments()?).await?) }
            }));
        }
        let taken: HashSet<&str> = tools.iter().map(Tool::name).collect();
        self.names.extend(aliases.into_iter().filter(|(alias, _)| !taken.contains(alias.as_str())));
        // First, so that whatever the user wrote outranks them.
        self.entries_of_servers = entries.len();
        self.entries.splice(..0, entries);
        match Catalog::new(tools) {
            Ok(catalog) => self.catalog = self.annotated(&catalog),
            Err(error) => mistakes.add(&Origin::default(), error),
        }
    }
}

fn runs(entry: &Entry, served: &Served) -> bool {
    entry.remote.as_ref().is_some_and(|remote| remote.server == served.server && remote.tool == served.tool().name)
}
