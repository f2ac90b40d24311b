//! The router by itself, as a turn would run it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::catalogs::Known;
use super::{Engine, words};
use crate::catalog::Catalog;
use crate::conversation::Message;
use crate::error::{Error, ErrorKind, Result};
use crate::select::{Query, Selection};
use crate::usage::Change;
use crate::wire::FORMATS;

pub(crate) struct Explanation {
    pub selection: Arc<Selection>,
    /// Of the tools in the Chat Completions format; after, with `need_tool` and the list of names.
    pub tokens: Change,
}

fn unusable(reason: &str) -> Error {
    Error::new(ErrorKind::Tools, format!("cannot choose among these tools: {reason}"))
}

impl Engine {
    async fn known(&self, catalog: &Catalog) -> Result<Arc<Known>> {
        let format = FORMATS[0];
        let list = format.tool_list(catalog.tools().map(|tool| format.declare(tool)).collect());
        self.catalogs.get(format, &[list], &BTreeMap::new()).await.map_err(unusable)
    }

    /// The selection that decides which agents get the last of `messages`.
    pub async fn select_for_agents(&self, catalog: &Catalog, messages: &[Message]) -> Result<Arc<Selection>> {
        let known = self.known(catalog).await?;
        self.router
            .select_for_agents(&known, blake3::hash(b""), messages)
            .await
            .ok_or_else(|| unusable("internal-error"))
    }

    /// Picks among `catalog`, with the registry's hints, the pins and the LLM.
    pub async fn explain(&self, catalog: &Catalog, messages: &[Message]) -> Result<Explanation> {
        let known = self.known(catalog).await?;
        let (query, everything) = (Query::new(messages, catalog), vec![true; catalog.len()]);
        let routed = self
            .router
            .select(&known, blake3::hash(b""), query, everything)
            .await
            .ok_or_else(|| unusable("internal-error"))?;
        let picked: usize =
            routed.selection.picks.iter().map(|pick| known.toolset.entries[pick.position].lean_tokens).sum();
        let names: usize =
            routed.selection.rest.iter().take(words::MAX_NAMES).map(|tool| known.name_tokens[*tool]).sum();
        let tokens =
            Change { before: known.toolset.tokens, after: picked + names + words::NOTE_TOKENS + known.helpers[0].1 };
        Ok(Explanation { selection: routed.selection, tokens })
    }
}
