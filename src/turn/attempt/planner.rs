//! Fetches what a plan needs: the conditions, a ranking, and the tools that wishes mean.

use std::sync::Arc;
use std::time::Instant;

use blake3::Hash;

use super::verdict::Matches;
use crate::cost::Expectation;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::Ledger;
use crate::mode::Mode;
use crate::routing::{Asker, Effort, Routed};
use crate::select::Query;
use crate::turn::engine::Engine;
use crate::turn::exchange::Inbound;
use crate::turn::plan::{self, Conditions, Outline, Plan, Start};
use crate::turn::record;
use crate::turn::request::{Context, Request};
use crate::usage::Record;
use crate::wire::Usage;

/// One request's access to the engine.
#[derive(Clone)]
pub(in crate::turn) struct Planner {
    pub engine: Arc<Engine>,
    pub inbound: Arc<Inbound>,
    pub context: Arc<Context>,
    pub asker: Asker,
    /// Stands for this tenant's use of this model at this provider.
    pub model_key: Hash,
}

/// A plan, with what went into it.
pub(in crate::turn) struct Planned {
    pub planner: Planner,
    pub plan: Plan,
    routed: Option<Routed>,
    /// The plan has a new opening, of which no usage has been reported yet.
    is_opening: bool,
    expectation: Option<Expectation>,
    /// A record has been told how the plan started out.
    is_reported: bool,
}

impl Planner {
    pub fn ledger(&self) -> &Ledger {
        self.inbound.ledger.as_deref().unwrap_or(&self.engine.ledger)
    }

    pub async fn plan(&self, start: Start) -> Result<Planned> {
        let request = self.request(start.agent.clone()).await?;
        let prefix = plan::standing(&request, &start).is_none().then(|| self.prefix_key(&request));
        let outline = Outline::new(request, start, self.conditions(prefix));
        let routed = self.rank(&outline).await;
        let plan = outline.complete(routed.as_ref().map(|routed| &*routed.selection));
        let expect = |(prefix, decision)| self.engine.outlook.expect(prefix, decision, self.context.price());
        let expectation = prefix.zip(plan.decision()).map(expect);
        Ok(Planned {
            planner: self.clone(),
            plan,
            routed,
            is_opening: prefix.is_some(),
            expectation,
            is_reported: false,
        })
    }

    async fn request(&self, agent: Option<String>) -> Result<Request> {
        let request = Request::new(&self.context, agent)?;
        if request.descriptions().is_empty() {
            return Ok(request);
        }
        let catalogs = &self.engine.router.catalogs;
        let described = catalogs.get(request.format(), &request.view().tool_lists, request.descriptions()).await;
        let unusable = |reason| Error::new(ErrorKind::Protocol, format!("cannot describe the tools anew: {reason}"));
        Ok(request.described(described.map_err(unusable)?))
    }

    /// Stands for the conversations that start with the same tools and system prompt.
    fn prefix_key(&self, request: &Request) -> Hash {
        let prefix = format!("{} {} {}", self.model_key, request.catalog().digest, plan::system_prompt(request));
        self.context.recall().key("prefix", &prefix)
    }

    /// `prefix` is given where the conversation gets a new opening.
    fn conditions(&self, prefix: Option<Hash>) -> Conditions {
        let (outlook, price) = (&self.engine.outlook, self.context.price());
        let mut forecast = match prefix {
            Some(prefix) => outlook.forecast_opening(self.model_key, prefix, price),
            None => outlook.forecast(self.model_key),
        };
        forecast.caches &= !self.context.view().uncached;
        let last_sent = self.context.latest_entry().and_then(|entry| entry.sent);
        let needs_a_route = prefix.is_some() && plan::may_load_natively(&self.context);
        Conditions {
            forecast,
            cached_tokens: last_sent.map(|(when, tokens)| if when.elapsed() < price.lifetime { tokens } else { 0 }),
            refuses_native: needs_a_route && self.engine.refusals.are_repeated(self.model_key, Instant::now()),
            refuses_notes: prefix.is_some() && self.engine.written_calls.are_repeated(self.model_key, Instant::now()),
        }
    }

    async fn rank(&self, outline: &Outline) -> Option<Routed> {
        let effort = outline.effort()?;
        let request = outline.request();
        let query = Query::new(self.context.messages(), request.tools()).with_system(&request.view().system);
        let permitted = request.permitted().pickable();
        let routed = self.engine.router.select(request.catalog(), &self.asker, query, permitted, effort).await?;
        self.prepare_companions(request, routed.selection.leaders().map(|pick| pick.position).collect()).await;
        Some(routed)
    }

    async fn prepare_companions(&self, request: &Request, tools: Vec<usize>) {
        if self.context.mode() == Mode::Auto && self.context.settings().companions() > 0 {
            request.catalog().prepare_companions(tools).await;
        }
    }

    /// The best of the tools that the model has not been shown, as many as one pick has at most.
    pub(super) async fn next_likeliest(&self, plan: &Plan) -> Vec<usize> {
        let request = plan.request();
        let query = Query::new(self.context.messages(), request.tools()).with_system(&request.view().system);
        let permitted = request.permitted().pickable();
        let routed = self.engine.router.select(request.catalog(), &self.asker, query, permitted, Effort::Local).await;
        let selection = routed.unwrap_or_default().selection;
        let is_new = |tool: &usize| request.permitted().contains(*tool) && !plan.offer().is_shown(*tool);
        selection.ranked().filter(is_new).take(request.limits().max_tools).collect()
    }

    pub(super) async fn look_up(&self, request: &Request, wishes: Vec<String>) -> Matches {
        let mut matches = Matches::new();
        for wish in wishes.into_iter().filter(|wish| !wish.is_empty()) {
            let found =
                self.engine.router.find(request.catalog(), &self.asker, &wish, request.permitted().findable()).await;
            self.prepare_companions(request, found.clone()).await;
            matches.insert(wish, found);
        }
        matches
    }
}

impl Planned {
    /// Takes in what the provider reported of its cache.
    pub fn observe(&mut self, usage: &Usage) {
        let Planner { engine, context, model_key, .. } = &self.planner;
        let asks_for_cache = !context.view().uncached;
        if asks_for_cache {
            // Our count is not the provider's, so a prompt near the minimum proves nothing.
            let is_long = |tokens| tokens > context.price().minimum * 3 / 2;
            let is_due = self.plan.offer().is_continued() && self.plan.conditions().cached_tokens.is_some_and(is_long);
            engine.outlook.observe(*model_key, usage, is_due);
        }
        engine.outlook.count(*model_key, std::mem::take(&mut self.is_opening));
        if let Some(expectation) = self.expectation.take() {
            engine.outlook.opened(expectation, usage);
        }
        self.plan.observe(asks_for_cache && engine.outlook.forecast(*model_key).caches, usage.input);
    }

    /// Whether `usage` shows that the provider has read far less than it was sent, which the log is then told.
    pub fn warns_of_cut_prompt(&self, usage: &Usage) -> bool {
        /// Below this, a template's own words make our count too rough.
        const LEAST_TOKENS: u64 = 1024;
        if !self.planner.context.format().cuts_long_prompts() {
            return false;
        }
        let sent = (self.plan.offer().tokens().after + record::layout(&self.plan).rest) as u64;
        // A prompt just over the window is cut to half of that.
        let is_cut = sent > LEAST_TOKENS && (1..sent * 3 / 5).contains(&usage.input);
        if is_cut {
            let read = usage.input;
            tracing::warn!("the model read {read} of about {sent} tokens; raise `num_ctx`, or lower --max-tools");
        }
        is_cut
    }

    /// Writes into `record` how the plan stands.
    pub fn report(&mut self, record: &mut Record) {
        if !std::mem::replace(&mut self.is_reported, true) {
            record::describe_start(&self.plan, self.routed.as_ref().map(|routed| &*routed.selection), record);
        }
        record::describe(&self.plan, record);
        if let Some(routed) = &self.routed {
            record.lexical |= routed.lexical;
            record.chooser = routed.chooser.paid.clone().or(record.chooser.take());
            record.chooser_failed |= routed.chooser.failed;
        }
    }
}
