//! The router by itself, for tools that come without a request.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::agent::select_for_agents;
use super::asker::Asker;
use super::indexed::IndexedCatalog;
use super::router::{Effort, Router};
use crate::catalog::Catalog;
use crate::conversation::Message;
use crate::error::{Error, ErrorKind, Result};
use crate::select::{Query, Selection};
use crate::untrimmed::Untrimmed;
use crate::wire::DEFAULT_FORMAT;

pub(crate) struct Explanation {
    /// In the Chat Completions format.
    pub catalog: Arc<IndexedCatalog>,
    pub selection: Arc<Selection>,
}

/// Picks among `tools`, with the registry's hints, the pins and the LLM.
pub(crate) async fn explain(router: &Router, tools: &Catalog, messages: &[Message]) -> Result<Explanation> {
    let catalog = index(router, tools).await?;
    let asker = nobody(router);
    let routed = router.select(&catalog, &asker, Query::new(messages, tools), vec![true; tools.len()], Effort::Full);
    let selection = routed.await.ok_or_else(|| unusable(Untrimmed::InternalError))?.selection;
    Ok(Explanation { catalog, selection })
}

/// The selection that decides which agents get the last of `messages`.
pub(crate) async fn explain_agents(router: &Router, tools: &Catalog, messages: &[Message]) -> Result<Arc<Selection>> {
    let catalog = index(router, tools).await?;
    select_for_agents(router, &catalog, &nobody(router), messages)
        .await
        .ok_or_else(|| unusable(Untrimmed::InternalError))
}

pub(crate) async fn index(router: &Router, tools: &Catalog) -> Result<Arc<IndexedCatalog>> {
    let list = DEFAULT_FORMAT.tool_list(tools.tools().map(|tool| DEFAULT_FORMAT.declare(tool)).collect());
    router.catalogs.get(DEFAULT_FORMAT, &[list], &BTreeMap::new()).await.map_err(unusable)
}

/// For a question that no client has asked.
fn nobody(router: &Router) -> Asker {
    router.asker(blake3::hash(b""))
}

fn unusable(reason: Untrimmed) -> Error {
    Error::new(ErrorKind::Tools, format!("cannot choose among these tools: {reason}"))
}
