//! Begins a plan: goes on with the conversation's opening, or chooses a new one.

use std::sync::Arc;

use super::case::Case;
use super::extension::WORTH_A_NOTE;
use super::plan::{MAX_DECLARED, Plan};
use super::router::Routed;
use super::{LateTools, Mode, words};
use crate::assembly::Access;
use crate::conversation::Role;
use crate::cost::{Choice, Situation};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Form, Opening, Reset, Route};
use crate::select::{Pick, Query};
use crate::usage::Picked;
use crate::wire::Obstacle;

/// What a plan starts from, besides its case.
#[derive(Clone, Default)]
pub(super) struct Start {
    pub agent: Option<String>,
    /// Tools that must be declared if the opening is new.
    pub wanted: Vec<String>,
    /// Forces a new opening.
    pub reset: Option<Reset>,
    pub without_native: bool,
    /// The request is to be the client's own, as far as rewrites allow.
    pub original: bool,
}

impl Plan {
    pub async fn new(case: &Arc<Case>, start: Start) -> Result<Self> {
        let assembly = case.assemble(start.agent.as_deref())?;
        let mut request = case.request.clone();
        let mut known = Arc::clone(&case.known);
        if !assembly.descriptions.is_empty() {
            let described =
                case.engine.catalogs.get(request.format, &request.view.tool_lists, &assembly.descriptions).await;
            known = described.map_err(|reason| {
                Error::new(ErrorKind::Protocol, format!("cannot describe the tools anew: {reason}"))
            })?;
            request.toolset = Arc::clone(&known.toolset);
        }
        let standing = standing(case, &known.digest, &start);
        let opening = standing.cloned().unwrap_or_else(|| Opening {
            epoch: case.recall.id(&format!("{} {:?} {:?}", known.digest, start.agent, start.reset)),
            catalog: known.digest.clone(),
            agent: start.agent.clone(),
            ..Opening::default()
        });
        let mut rounds = vec![None; known.toolset.catalog.len()];
        for (round, names) in opening.rounds.iter().enumerate() {
            names
                .iter()
                .filter_map(|name| known.toolset.catalog.position(name))
                .for_each(|tool| rounds[tool] = Some(round));
        }
        let sent = case.recall.latest().and_then(|(_, entry)| entry.sent).filter(|_| standing.is_some());
        let (history, mut loaded) =
            (case.recall.history(&request, &opening.epoch, start.reset), vec![false; rounds.len()]);
        for tool in history.given.tools.iter().filter_map(|name| known.toolset.catalog.position(name)) {
            loaded[tool] = true;
        }
        let mut plan = Self {
            cached_tokens: sent.map(|(when, tokens)| if when.elapsed() < case.price.lifetime { tokens } else { 0 }),
            opens: standing.is_none(),
            continued: standing.is_some(),
            reset: start.reset,
            case: Arc::clone(case),
            splice: Default::default(),
            picks: Vec::new(),
            routed: None,
            expectation: None,
            sent: false,
            known,
            request,
            assembly,
            opening,
            rounds,
            loaded,
            history,
        };
        if plan.continued {
            plan.extend().await;
        } else {
            plan.open(&start).await;
        }
        Ok(plan)
    }

    pub async fn route(&mut self) -> Option<Routed> {
        let (router, tenant) = (&self.case.engine.router, self.case.tenant);
        let query = Query::new(self.case.messages(), self.catalog());
        let permitted = self.assembly.access.iter().map(|access| access.is_permitted()).collect();
        // A call to an LLM for each step of a loop would cost more than the reroutes that it saves.
        self.routed = if self.opens || self.case.is_user_turn() {
            router.select(&self.known, tenant, query, permitted).await
        } else {
            router.select_locally(&self.known, tenant, &query, permitted).await
        };
        self.routed.clone()
    }

    pub fn positions<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<usize> {
        let mut tools: Vec<usize> = names
            .into_iter()
            .filter_map(|name| self.catalog().position(name))
            .filter(|tool| self.is_permitted(*tool))
            .collect();
        tools.sort_unstable();
        tools.dedup();
        tools
    }

    /// The tools that the request's own settings, the user's pins or a rewrite call for.
    pub fn required(&self) -> Vec<usize> {
        let (view, last) = (&self.request.view, self.catalog().len() - 1);
        // Frameworks ask for structured output by forcing a call, to a tool that they add last.
        let is_output =
            |tool: usize| view.forced && (tool == last || self.catalog().at(tool).description().trim().is_empty());
        let marked = self.tools_where(|tool| self.assembly.access[tool] == Access::Required || is_output(tool));
        let standing = marked.into_iter().chain(self.known.selector.always()).map(|tool| self.name(tool));
        self.positions(standing.chain(view.named.iter().map(String::as_str)))
    }

    pub fn note_picks<'a>(&mut self, picks: impl IntoIterator<Item = &'a Pick>) {
        self.picks.extend(
            picks
                .into_iter()
                .map(|pick| Picked { tool: pick.tool.name.clone(), reason: pick.reason.kind().to_owned() }),
        );
    }

    async fn open(&mut self, start: &Start) {
        let (case, permitted) = (Arc::clone(&self.case), self.tools_where(|tool| self.is_permitted(tool)));
        let forbidden = self.tools_where(|tool| self.assembly.access[tool] == Access::Forbidden);
        self.opening.unnamed = self.names(&forbidden).into_iter().map(str::to_owned).collect();
        let route = self.late_route(start).await;
        let is_new_to_us = case.recall.latest().is_none() && start.reset.is_none();
        let untouched = if start.original {
            Some("fallback")
        } else {
            (is_new_to_us && case.is_signed() && !self.is_constrained()).then_some("signed-history")
        };
        if let Some(reason) = untouched {
            return self.keep_all(Form::Untouched, reason, route);
        }
        if let Some(reason) = self.reason_to_keep_all(route) {
            return self.keep_all(Form::Everything, reason, route);
        }
        let Some(Routed { selection, .. }) = self.route().await else {
            return self.keep_all(Form::Everything, "internal-error", route);
        };
        let floor = if self.is_small_agent() { WORTH_A_NOTE } else { 0.0 };
        let mut picks: Vec<&Pick> = selection.picks.iter().filter(|pick| pick.confidence >= floor).collect();
        let mut own = self.positions(case.called().chain(start.wanted.iter().map(String::as_str)));
        own.extend(self.history.referenced.iter().filter_map(|name| self.catalog().position(name)));
        if !start.wanted.is_empty() && floor > 0.0 {
            picks.retain(|pick| pick.confidence >= 1.0);
        }
        let mut common = self.required();
        if route == Route::Note && case.signs() {
            common.extend(permitted.iter().filter(|tool| self.catalog().at(**tool).strict));
        }

        (self.opening.form, self.opening.route) = (Form::Trimmed, route);
        self.declare(&common);
        let ranked: Vec<usize> = picks.iter().map(|pick| pick.position).chain(own.iter().copied()).collect();
        let choice = match case.mode {
            _ if case.inbound.options.by_note => Choice::Bare,
            Mode::Auto => self.weigh(&ranked, own.is_empty()),
            _ => Choice::Picks,
        };
        match choice {
            Choice::Untouched => self.keep_all(Form::Untouched, "cheaper-whole", route),
            Choice::Everything => self.keep_all(Form::Everything, "cheaper-whole", route),
            Choice::Picks => {
                (self.opening.rounds, self.rounds) = (Vec::new(), vec![None; self.rounds.len()]);
                self.declare(&[common, ranked].concat());
                self.note_picks(picks);
            }
            Choice::Bare => {
                picks.retain(|pick| pick.confidence >= WORTH_A_NOTE && !self.is_shown(pick.position));
                // Nothing of this conversation is cached yet, but the opening that it shares with others is.
                self.cached_tokens = None;
                self.preload(&picks.iter().map(|pick| pick.position).collect::<Vec<_>>(), false);
                self.note_picks(picks);
            }
        }
    }

    /// Whether an agent's few tools would all fit among the picks, needed or not.
    pub fn is_small_agent(&self) -> bool {
        self.opening.agent.is_some()
            && self.tools_where(|tool| self.is_permitted(tool)).len() <= self.case.settings().limits.max_tools
    }

    fn reason_to_keep_all(&self, route: Route) -> Option<&'static str> {
        let (case, limits) = (&self.case, self.case.settings().limits);
        let is_whole = (0..self.catalog().len()).all(|tool| self.is_permitted(tool));
        match self.request.view.obstacle {
            Some(Obstacle::NoRetry(reason) | Obstacle::HandsOff(reason)) => Some(reason),
            None if case.mode == Mode::Lossless => Some("lossless"),
            None if self.has_name_clash() => Some("name-clash"),
            None if self.request.view.previous.is_some() && case.recall.previous.is_none() => {
                Some("unknown-conversation")
            }
            None if route == Route::Declare && case.signs() && !case.settings().text_tools => Some("no-late-route"),
            None => (is_whole && self.catalog().len() <= limits.max_tools && limits.token_budget.is_none())
                .then_some("small-catalog"),
        }
    }

    pub fn has_name_clash(&self) -> bool {
        [words::NEED_TOOL, words::USE_TOOL].iter().any(|name| self.catalog().position(name).is_some())
    }

    /// Drops no permitted tool.
    fn keep_all(&mut self, form: Form, reason: &str, route: Route) {
        let permitted = self.tools_where(|tool| self.is_permitted(tool));
        (self.opening.rounds, self.rounds) = (Vec::new(), vec![None; self.rounds.len()]);
        self.opening.reason = Some(reason.to_owned());
        if permitted.len() < self.catalog().len() {
            (self.opening.form, self.opening.route) = (Form::Trimmed, route);
            return self.declare(&permitted);
        }
        (self.opening.form, self.opening.route) =
            (if self.is_constrained() { Form::Everything } else { form }, Route::Declare);
    }

    async fn late_route(&self, start: &Start) -> Route {
        let (case, settings) = (&self.case, self.case.settings());
        if case.inbound.options.by_note {
            return Route::Note;
        }
        let is_free = case.mode != Mode::Auto || !case.caches() || self.is_small_agent();
        if settings.text_tools || is_free && !case.signs() {
            return Route::Declare;
        }
        if may_load_natively(case) && !start.without_native && !case.engine.ledger.is_marked(case.refusal_key()).await {
            Route::Native
        } else if settings.use_tool {
            Route::Note
        } else {
            Route::Declare
        }
    }

    /// Asks the cost model. What every conversation gets must be declared already.
    fn weigh(&mut self, picks: &[usize], is_first: bool) -> Choice {
        let (case, view, toolset) = (Arc::clone(&self.case), &self.request.view, &self.known.toolset);
        let lean = |tools: &mut dyn Iterator<Item = usize>| {
            tools.map(|tool| toolset.entries[tool].lean_tokens as f64).sum::<f64>()
        };
        let all = lean(&mut (0..toolset.entries.len()));
        let leading = view.messages.iter().take_while(|message| message.role == Role::System);
        let system: Vec<&str> = leading
            .map(|message| message.text())
            .chain([&*view.system])
            .chain(self.assembly.sections().iter().map(|section| section.text()))
            .collect();
        let system = system.concat();
        let key = case.recall.key("prefix", &format!("{} {} {system}", case.model_key, self.known.digest));
        let price = if case.caches() { case.price } else { case.price.without_cache() };
        let is_whole = (0..toolset.entries.len()).all(|tool| self.is_permitted(tool));
        let situation = Situation {
            original: toolset.tokens as f64,
            simplified: all + toolset.kept.1 as f64,
            bare: self.tokens().after as f64,
            picks: lean(&mut self.tools_where(|tool| picks.contains(&tool) && !self.is_declared(tool)).into_iter()),
            mean_tool: all / toolset.entries.len() as f64,
            system: system.len() as f64 / 4.0,
            history: view
                .messages
                .iter()
                .filter(|message| message.role != Role::System)
                .map(|message| message.text.len() as f64 / 4.0)
                .sum(),
            requests: case.engine.outlook.requests(case.model_key),
            reroutes: case.engine.outlook.reroutes(case.model_key),
            credit: case.engine.outlook.credit(key),
            shared: case.caches() && case.engine.outlook.is_shared(key, &price),
            under_way: case.caches()
                && case.recall.latest().is_none()
                && self.reset.is_none()
                && !self.is_constrained()
                && view.messages.iter().any(|message| message.role == Role::Assistant),
            fits: is_whole
                && toolset.entries.len() + toolset.kept.0 <= MAX_DECLARED
                && case.settings().limits.token_budget.is_none(),
            can_wait: is_first && self.opening.route != Route::Declare && self.can_preload(),
            late_is_native: self.opening.route != Route::Note,
        };
        let decision = situation.decide(&price, case.settings().native_premium);
        self.opening.allowance = decision.allowance;
        self.expectation = Some(case.engine.outlook.expect(key, &decision, &price));
        decision.choice
    }
}

fn may_load_natively(case: &Case) -> bool {
    let known = case.request.format.loads_natively(&case.request.view.model);
    match case.settings().late_tools {
        LateTools::Auto => known == Some(true),
        LateTools::Native => known.is_some(),
        LateTools::Note => false,
    }
}

/// The conversation's opening, if this request can go on with it.
fn standing<'a>(case: &'a Case, catalog: &str, start: &Start) -> Option<&'a Opening> {
    let entry = if case.mode == Mode::PerTurn { case.entry_of_this_turn()? } else { case.recall.latest()?.1 };
    let opening = &entry.opening;
    let is_same = opening.catalog == catalog && opening.agent == start.agent && start.reset.is_none();
    let must_keep_all = case.request.view.obstacle.is_some()
        || case.mode == Mode::Lossless && opening.reason.is_none() && !case.signs();
    // Where tools are only ever added, a long conversation would end up with all of them.
    let added: usize = opening.rounds.iter().skip(1).map(Vec::len).sum();
    let is_crowded = opening.route == Route::Declare
        && added > 2 * case.settings().limits.max_tools
        && case.is_user_turn()
        && !case.signs();
    let has_route = match opening.route {
        Route::Declare => true,
        Route::Native => case.signs() || may_load_natively(case),
        Route::Note => case.signs() || case.settings().use_tool,
    };
    (is_same && (opening.form != Form::Trimmed || has_route && !must_keep_all && !is_crowded)).then_some(opening)
}
