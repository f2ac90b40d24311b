//! Stage two as an LLM: it reads one line for each tool, and answers with names.

use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use moka::sync::Cache;

use crate::catalog::{Catalog, Tool};
use crate::error::{Error, ErrorKind, Result};
use crate::provider::Provider;
use crate::select::{Query, Selection, Selector};
use crate::text::{ends, head};
use crate::upstream::Upstream;
use crate::wire::{Block, Usage};

const ANSWER_TOKENS: u64 = 50;
/// Of a larger catalog, the LLM sees the router's likeliest: more of them where it is always asked, as
/// it may then stand in for the embeddings.
const SHORTLIST: (usize, usize) = (80, 250);
const SUMMARY_BYTES: usize = 120;
const MAX_CHOSEN: usize = 8;
const CACHE_BYTES: u64 = 2 << 20;
const INSTRUCTION: &str =
    "Choose the tools that the request needs. Answer with their names only, separated by commas, or with: none";

#[derive(Clone)]
pub(crate) struct Chooser {
    provider: Provider,
    /// Ask also where the local stages are sure.
    always: bool,
    timeout: Duration,
    answers: Cache<Hash, Arc<str>>,
}

impl Chooser {
    pub fn new(provider: Provider, always: bool, timeout: Duration) -> Self {
        let weight = |_: &Hash, answer: &Arc<str>| 100 + answer.len() as u32;
        let answers = Cache::builder().max_capacity(CACHE_BYTES).weigher(weight).build();
        Self { provider: provider.with_max_tokens(ANSWER_TOKENS), always, timeout, answers }
    }

    /// The same LLM, with no answer in its cache.
    #[cfg(feature = "cli")]
    pub fn forgetful(&self) -> Self {
        Self::new(self.provider.clone(), self.always, self.timeout)
    }

    /// Puts the LLM's choice at the head of `selection`. Returns what the call was paid, if one was made.
    /// Whatever goes wrong, the selection stays as it was.
    pub async fn improve(
        &self,
        upstream: &Upstream,
        selector: &Selector,
        query: &Query,
        selection: &mut Arc<Selection>,
    ) -> Option<(String, Usage)> {
        if selection.settled || query.request.is_empty() || !self.always && !selection.unsure {
            return None;
        }
        let catalog = selector.catalog();
        let mut shortlist: Vec<usize> = selection
            .picks
            .iter()
            .map(|pick| pick.position)
            .chain(selection.rest.iter().copied())
            .take(if self.always { SHORTLIST.1 } else { SHORTLIST.0 })
            .collect();
        // In the catalog's order, the list is a prefix that the LLM's provider can cache.
        shortlist.sort_unstable();
        let prompt = prompt(catalog, &shortlist, query);
        let key = blake3::hash(prompt.as_bytes());
        let (answer, usage) = match self.answers.get(&key) {
            Some(answer) => (answer, None),
            None => self
                .ask(upstream, &prompt)
                .await
                .inspect_err(|error| tracing::warn!("the local ranking stands: {error}"))
                .ok()?,
        };
        self.answers.insert(key, Arc::clone(&answer));
        selector.promote(Arc::make_mut(selection), &names_in(&answer, catalog, &shortlist));
        usage.map(|usage| (self.provider.model.clone(), usage))
    }

    async fn ask(&self, upstream: &Upstream, prompt: &str) -> Result<(Arc<str>, Option<Usage>)> {
        let mut draft = self.provider.draft();
        draft.system = INSTRUCTION.to_owned();
        draft.user(prompt);
        let late =
            |_| Error::new(ErrorKind::Provider, format!("the LLM that chooses tools took over {:?}", self.timeout));
        let answer = tokio::time::timeout(self.timeout, self.provider.ask(upstream, &draft)).await.map_err(late)??;
        let text: String = answer.blocks.iter().filter_map(Block::text).collect();
        let after_thinking = text.rsplit("</think>").next().unwrap_or_default();
        Ok((head(after_thinking, 4000).into(), self.provider.format.usage_keys().read(&answer.usage)))
    }
}

fn summary(tool: &Tool) -> &str {
    let text = tool.hints.summary.as_deref().unwrap_or(&tool.description).trim();
    let sentence = text.split(['\n', '。']).next().and_then(|line| line.split(". ").next());
    head(sentence.unwrap_or_default(), SUMMARY_BYTES)
}

fn prompt(catalog: &Catalog, shortlist: &[usize], query: &Query) -> String {
    let mut lines = vec!["Tools:".to_owned()];
    lines.extend(shortlist.iter().map(|at| format!("- {}: {}", catalog.at(*at).name(), summary(catalog.at(*at)))));
    lines.extend(query.earlier.iter().take(2).rev().map(|text| format!("\nEarlier: {}", ends(text, 300))));
    lines.push(format!("\nRequest: {}", ends(&query.request, 1500)));
    lines.extend(query.progress.iter().map(|text| format!("\nSo far: {}", ends(text, 500))));
    lines.join("\n") + "\n\nTools needed:"
}

/// Any word that is a tool's name counts, whatever stands around it.
fn names_in(answer: &str, catalog: &Catalog, shortlist: &[usize]) -> Vec<usize> {
    let words = answer.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_-.:\\".contains(letter));
    let mut found = Vec::new();
    for word in words.map(|word| word.trim_matches(['.', ':', '-']).replace('\\', "")) {
        let named = |at: &usize| catalog.at(*at).name().eq_ignore_ascii_case(&word) && !found.contains(at);
        found.extend(shortlist.iter().copied().find(named));
    }
    found.truncate(MAX_CHOSEN);
    found
}
