//! The servers' resources in one list, and the server that each address belongs to.

use std::collections::HashSet;

use moka::sync::Cache;
use rmcp::model::{
    CallToolResult, ClientRequest, ContentBlock, ListResourceTemplatesRequest, ListResourcesRequest, Resource,
    ResourceTemplate, ServerResult,
};

use super::gather::gather;
use crate::registry::Registry;

const KNOWN_ADDRESSES: u64 = 100_000;

#[derive(Clone)]
pub(super) struct Owner {
    pub server: String,
    /// The address as that server knows it.
    pub uri: String,
}

/// The addresses that clients have been shown, in lists and in results.
pub(super) struct Owners(Cache<String, Owner>);

impl Default for Owners {
    fn default() -> Self {
        Self(Cache::new(KNOWN_ADDRESSES))
    }
}

impl Owners {
    pub async fn list(&self, registry: &Registry) -> Vec<Resource> {
        let request = |page| ClientRequest::ListResourcesRequest(ListResourcesRequest::with_param(page));
        let items = |result| match result {
            ServerResult::ListResourcesResult(page) => Some((page.resources, page.next_cursor)),
            _ => None,
        };
        let mut seen = HashSet::new();
        let shown = |(server, mut resource): (String, Resource)| {
            let uri = resource.uri.clone();
            resource.uri = apart(&server, &uri, &mut seen);
            self.0.insert(resource.uri.clone(), Owner { server, uri });
            resource
        };
        gather(registry, |can| can.resources.is_some(), request, items).await.into_iter().map(shown).collect()
    }

    pub fn note_links(&self, server: &str, result: &CallToolResult) {
        for link in result.content.iter().filter_map(ContentBlock::as_resource_link) {
            self.0.get_with(link.uri.clone(), || Owner { server: server.to_owned(), uri: link.uri.clone() });
        }
    }

    /// By the lists, else by the template that fits longest. No address is tried on one server after another.
    pub async fn of(&self, uri: &str, registry: &Registry) -> Option<Owner> {
        let owner = |server: &str, uri: &str| Owner { server: server.to_owned(), uri: uri.to_owned() };
        let marked = registry.servers().find_map(|server| Some(owner(server, uri.strip_prefix(&mark(server))?)));
        if let Some(known) = marked.or_else(|| self.0.get(uri)) {
            return Some(known);
        }
        let (_, templates) = tokio::join!(self.list(registry), templates(registry));
        let fit = |template: &ResourceTemplate| {
            let start = template.uri_template.split('{').next().filter(|start| uri.starts_with(start))?;
            Some((template.uri_template == uri, start.len()))
        };
        let fitting = templates.iter().rev().filter_map(|(server, template)| Some((fit(template)?, server.as_str())));
        let able = registry
            .connections()
            .filter(|(_, connection)| connection.offer().is_some_and(|offer| offer.capabilities.resources.is_some()));
        let only = <[_; 1]>::try_from(able.map(|(server, _)| server).collect::<Vec<_>>()).ok().map(|[server]| server);
        let server = fitting.max_by_key(|(fit, _)| *fit).map(|(_, server)| server).or(only);
        self.0.get(uri).or(server.map(|server| owner(server, uri)))
    }
}

/// Each with its server's name.
pub(super) async fn templates(registry: &Registry) -> Vec<(String, ResourceTemplate)> {
    let request = |page| ClientRequest::ListResourceTemplatesRequest(ListResourceTemplatesRequest::with_param(page));
    let items = |result| match result {
        ServerResult::ListResourceTemplatesResult(page) => Some((page.resource_templates, page.next_cursor)),
        _ => None,
    };
    let mut templates = gather(registry, |can| can.resources.is_some(), request, items).await;
    let mut seen = HashSet::new();
    for (server, template) in &mut templates {
        template.uri_template = apart(server, &template.uri_template, &mut seen);
    }
    templates
}

/// An address stays as it is, so that links to it work, unless an earlier server has the same.
fn apart(server: &str, uri: &str, seen: &mut HashSet<String>) -> String {
    if seen.insert(uri.to_owned()) { uri.to_owned() } else { mark(server) + uri }
}

fn mark(server: &str) -> String {
    format!("toolsieve:{}/", &blake3::hash(server.as_bytes()).to_hex()[..8])
}
