//! The servers' prompts, in one list.

use std::collections::HashSet;

use rmcp::model::{ClientRequest, ListPromptsRequest, Prompt, ServerResult};

use super::gather::gather;
use crate::registry::{Registry, distinct};

pub(super) struct Listed {
    pub server: String,
    /// The server's name for it.
    pub own: String,
    /// Under its name here.
    pub prompt: Prompt,
}

/// A prompt keeps its name, unless another server has one of the same.
pub(super) async fn list(registry: &Registry) -> Vec<Listed> {
    let request = |page| ClientRequest::ListPromptsRequest(ListPromptsRequest::with_param(page));
    let items = |result| match result {
        ServerResult::ListPromptsResult(page) => Some((page.prompts, page.next_cursor)),
        _ => None,
    };
    let all = gather(registry, |can| can.prompts.is_some(), request, items).await;
    let mut seen = HashSet::new();
    let shared: HashSet<String> =
        all.iter().map(|(_, prompt)| prompt.name.clone()).filter(|name| !seen.insert(name.clone())).collect();
    let pairs = all.iter().map(|(server, prompt)| (server.as_str(), prompt.name.as_str()));
    let mut names = distinct(&pairs.filter(|(_, name)| shared.contains(*name)).collect::<Vec<_>>(), seen).into_iter();
    let listed = |(server, mut prompt): (String, Prompt)| {
        let own = prompt.name.clone();
        if shared.contains(&own) {
            prompt.name = names.next().unwrap_or_default();
        }
        Listed { server, own, prompt }
    };
    all.into_iter().map(listed).collect()
}
