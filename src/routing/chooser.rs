//! Stage two as an LLM: it reads one line for each tool, and answers with names.

mod prompt;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use blake3::Hash;
use moka::sync::Cache;
use tokio::sync::OnceCell;

use crate::catalog::Tool;
use crate::error::{Error, ErrorKind, Result};
use crate::provider::Provider;
use crate::select::{Query, Selection, Selector};
use crate::upstream::Upstream;
use crate::wire::{Block, Usage};

/// Of a larger catalog, the LLM sees the router's likeliest.
const SHORTLIST: usize = 80;
/// Where it is always asked, it may stand in for the embeddings.
const SHORTLIST_IF_ALWAYS: usize = 250;
/// Some 2 MB: an answer is a few positions in its shortlist.
const CACHED_ANSWERS: u64 = 8000;
/// After so many time-outs in a row, requests do without the LLM for so long.
const TIME_OUTS_BEFORE_REST: u32 = 3;
const REST: Duration = Duration::from_secs(30);
const DEFAULT_MAX_TOKENS: u64 = 50;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3);

/// An LLM that helps to choose the tools where the local stages are unsure.
#[derive(Clone)]
#[must_use]
pub struct Chooser {
    provider: Provider,
    /// Ask also where the local stages are sure.
    always: bool,
    timeout: Duration,
    /// Equal requests that arrive together wait for one call.
    answers: Cache<Hash, Arc<OnceCell<Vec<usize>>>>,
    /// The time-outs in a row, and when the last one was.
    time_outs: Arc<Mutex<Option<(u32, Instant)>>>,
}

/// What came of asking the LLM.
#[derive(Clone, Default)]
pub(crate) struct Consulted {
    /// The model and its usage, if a call was made and answered.
    pub paid: Option<(String, Usage)>,
    /// Its choice was wanted, and could not be had.
    pub failed: bool,
}

impl Chooser {
    /// Its answers are bounded to 50 tokens, unless `provider` has a bound of its own.
    pub fn new(mut provider: Provider) -> Self {
        provider.max_tokens.get_or_insert(DEFAULT_MAX_TOKENS);
        let answers = Cache::new(CACHED_ANSWERS);
        Self { provider, always: false, timeout: DEFAULT_TIMEOUT, answers, time_outs: Arc::default() }
    }

    /// Asks it for every user turn.
    pub fn always(self) -> Self {
        Self { always: true, ..self }
    }

    /// How long to wait for it before the local ranking stands; three seconds by default.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub(crate) fn provider(&self) -> &Provider {
        &self.provider
    }

    /// The same LLM, with no answer in its cache.
    #[cfg(feature = "cli")]
    pub(crate) fn forgetful(&self) -> Self {
        Self { answers: Cache::new(CACHED_ANSWERS), time_outs: Arc::default(), ..self.clone() }
    }

    /// Puts the LLM's choice at the head of `selection`. Whatever goes wrong, the selection stays as it was.
    pub(super) async fn improve(
        &self,
        upstream: &Upstream,
        tenant: Hash,
        selector: &Selector,
        query: &Query,
        selection: &mut Arc<Selection>,
    ) -> Consulted {
        if selection.settled || query.request.is_empty() || !self.always && !selection.unsure {
            return Consulted::default();
        }
        let ranked = selection.picks.iter().map(|pick| pick.position).chain(selection.rest.iter().copied());
        let mut shortlist: Vec<usize> =
            ranked.take(if self.always { SHORTLIST_IF_ALWAYS } else { SHORTLIST }).collect();
        // In the catalog's order, the list is a prefix that the LLM's provider can cache.
        shortlist.sort_unstable();
        let tools: Vec<&Tool> = shortlist.iter().map(|at| &**selector.catalog().at(*at)).collect();
        let question = prompt::question(&tools, query);
        let answer = self.answers.get_with(blake3::keyed_hash(tenant.as_bytes(), question.as_bytes()), Arc::default);
        if !answer.initialized() && self.is_resting() {
            return Consulted { paid: None, failed: true };
        }
        let mut paid = None;
        let choice = async { Ok(prompt::chosen(&self.ask(upstream, &question, &mut paid).await?, &tools)) };
        let chosen = tokio::time::timeout(self.timeout, answer.get_or_try_init(|| choice)).await;
        match chosen.unwrap_or_else(|_| Err(self.time_out())) {
            Ok(chosen) => {
                let chosen: Vec<usize> = chosen.iter().filter_map(|at| shortlist.get(*at).copied()).collect();
                selector.promote(Arc::make_mut(selection), &chosen);
                Consulted { paid, failed: false }
            }
            Err(error) => {
                tracing::warn!("the local ranking stands: {error}");
                Consulted { paid, failed: true }
            }
        }
    }

    async fn ask(&self, upstream: &Upstream, question: &str, paid: &mut Option<(String, Usage)>) -> Result<String> {
        let mut draft = self.provider.draft();
        draft.system = prompt::INSTRUCTION.to_owned();
        draft.user(question);
        let answer = self.provider.ask(upstream, &draft).await?;
        *self.time_outs() = None;
        *paid = self.provider.format.usage_keys().read(&answer.usage).map(|usage| (self.provider.model.clone(), usage));
        let text: String = answer.blocks.iter().filter_map(Block::text).collect();
        let said = text.rsplit("</think>").next().and_then(|rest| rest.split("<think>").next()).unwrap_or_default();
        if said.trim().is_empty() {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!(
                    "the LLM that chooses tools gave no answer; if it reasons first, raise --chooser-max-tokens"
                );
            });
        }
        Ok(said.to_owned())
    }

    fn time_outs(&self) -> MutexGuard<'_, Option<(u32, Instant)>> {
        self.time_outs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_resting(&self) -> bool {
        self.time_outs().is_some_and(|(count, last)| count >= TIME_OUTS_BEFORE_REST && last.elapsed() < REST)
    }

    /// Counts a time-out.
    fn time_out(&self) -> Error {
        let mut time_outs = self.time_outs();
        *time_outs = Some((time_outs.map_or(1, |(count, _)| count.saturating_add(1)), Instant::now()));
        let cause = format!("the LLM that chooses tools took over {:?} (--chooser-timeout)", self.timeout);
        Error::new(ErrorKind::Provider, cause)
    }
}

impl fmt::Debug for Chooser {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Chooser")
            .field("provider", &self.provider)
            .field("always", &self.always)
            .finish_non_exhaustive()
    }
}
