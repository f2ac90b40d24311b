//! What the model is told in one request's attempts, and how that grows when it asks for more.
//!
//! A plan is synchronous. What it needs from outside comes as values: the [`Conditions`] and a ranking.

mod guesses;
mod late;
mod offer;
mod opening;
mod order;
mod preload;
pub(super) mod prompts;
mod revision;
mod sections;
mod start;
#[cfg(test)]
mod tests;
pub(super) mod text_tools;
mod transcript;

use std::sync::Arc;

pub(super) use offer::BYTES_PER_TOKEN;
use offer::Offer;
pub(crate) use offer::estimated_tokens;
pub(super) use opening::{may_load_natively, standing, system_prompt};
use preload::Preload;
use sections::Seen;
pub(super) use start::{Conditions, Start};
use transcript::Transcript;

use super::request::Request;
use crate::cost::Decision;
use crate::error::Result;
use crate::helpers::{alias, helpers};
use crate::json::Json;
use crate::ledger::{Form, Reset, Route};
use crate::routing::Effort;
use crate::select::{Pick, Selection};
use crate::untrimmed::Untrimmed;
use crate::wire::{Block, Patch, Reply};

/// A plan that may still need the router's ranking.
pub(super) struct Outline {
    plan: Plan,
    start: Start,
}

pub(super) struct Plan {
    request: Arc<Request>,
    offer: Offer,
    transcript: Transcript,
    conditions: Conditions,
    reset: Option<Reset>,
    seen: Seen,
    picks: Vec<Pick>,
    decision: Option<Decision>,
}

impl Outline {
    pub fn new(request: Request, start: Start, mut conditions: Conditions) -> Self {
        let request = Arc::new(request);
        let (mut offer, seen) = match standing(&request, &start) {
            Some(opening) => (Offer::continuing(&request, opening.clone()), Seen::Opening),
            None => {
                conditions.cached_tokens = None;
                (new_offer(&request, &start, &conditions), Seen::Nothing)
            }
        };
        let transcript = Transcript::new(&request, &offer.opening().epoch, start.reset);
        offer.load(&transcript.history().given.tools);
        let plan = Plan {
            request,
            offer,
            transcript,
            conditions,
            reset: start.reset,
            seen,
            picks: Vec::new(),
            decision: None,
        };
        Self { plan, start }
    }

    pub fn request(&self) -> &Request {
        &self.plan.request
    }

    /// The ranking that the plan needs, if any.
    pub fn effort(&self) -> Option<Effort> {
        let Plan { request, offer, conditions, seen, .. } = &self.plan;
        if *seen == Seen::Nothing {
            return offer.opening().reason.is_none().then_some(Effort::Full);
        }
        preload::room(offer, conditions.forecast.caches)?;
        // A call to an LLM for each step of a loop would cost more than the reroutes that it saves.
        Some(if request.context().is_user_turn() { Effort::Full } else { Effort::Local })
    }

    /// `selection` is `None` where none was needed, or the router has failed.
    pub fn complete(self, selection: Option<&Selection>) -> Plan {
        let Self { mut plan, start } = self;
        match (plan.seen, selection) {
            (Seen::Nothing, _) if plan.offer.opening().reason.is_some() => {}
            (Seen::Nothing, None) => plan.offer.keep_all(Form::Everything, Untrimmed::InternalError),
            (Seen::Nothing, Some(selection)) => {
                let chosen =
                    opening::choose(&plan.offer, &start, plan.transcript.history(), &plan.conditions, selection);
                plan.offer = chosen.offer;
                plan.decision = chosen.decision;
                plan.preload(chosen.preload);
            }
            (Seen::Opening | Seen::Everything, selection) => {
                let to_declare = preload::to_declare(&plan.offer);
                if !to_declare.is_empty() {
                    plan.offer.declare(&to_declare);
                }
                plan.preload(preload::choose(&plan.offer, &plan.conditions, selection));
            }
        }
        plan
    }
}

fn new_offer(request: &Arc<Request>, start: &Start, conditions: &Conditions) -> Offer {
    let epoch =
        request.context().recall().id(&format!("{} {:?} {:?}", request.catalog().digest, start.agent, start.reset));
    let route = opening::late_route(request, start, conditions);
    let mut offer = Offer::new(request, epoch, route);
    if let Some((form, reason)) = opening::reason_to_keep_all(request, start, route) {
        offer.keep_all(form, reason);
    } else if opening::shares_names(&offer, conditions) {
        offer.put_names_first();
    }
    offer
}

impl Plan {
    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn offer(&self) -> &Offer {
        &self.offer
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    pub fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    pub fn reset(&self) -> Option<Reset> {
        self.reset
    }

    /// The router's picks that this request has added.
    pub fn picks(&self) -> &[Pick] {
        &self.picks
    }

    /// The cost model's, where it has chosen the opening.
    pub fn decision(&self) -> Option<&Decision> {
        self.decision.as_ref()
    }

    /// Takes in what an attempt has shown of the provider's cache.
    pub fn observe(&mut self, caches: bool, input_tokens: u64) {
        self.conditions.forecast.caches = caches;
        self.conditions.cached_tokens = Some(input_tokens);
    }

    /// Makes `tools` callable because the model needs them, and returns what it is to be told of that.
    pub fn admit(&mut self, tools: &[usize]) -> Reply {
        self.give(tools, true)
    }

    /// As [`Self::admit`], for tools that the model has asked for. Their companions come along.
    pub fn grant(&mut self, wished: &[usize]) -> Reply {
        let companions = guesses::for_wishes(&self.offer, &self.conditions, &self.offer.not_shown(wished));
        self.admit(&[wished, &companions].concat())
    }

    /// The model asks for a tool that an earlier request has given it. The provider may have cleared that part of
    /// the history, so the tool can be given again.
    pub fn allow_again(&mut self, tool: usize) {
        let is_repeatable = self.offer.route() == Route::Note || self.offer.defers();
        if is_repeatable && !self.transcript.given_now().tools.contains(self.request.name(tool)) {
            self.offer.unload([tool]);
        }
    }

    /// The provider has compacted the history, and all that we gave the model after the opening is gone.
    pub fn compact(&mut self) {
        self.offer.unload(0..self.request.tools().len());
        let called = self.request.context().called_last(self.request.limits().max_tools);
        self.transcript.compact(called.into_iter().rev().map(str::to_owned).collect());
    }

    /// Declares a tool that no other route can serve, at the price of a cache miss. Says whether that was possible.
    pub fn declare(&mut self, tool: usize) -> bool {
        let is_possible = !self.offer.is_declared(tool) && !self.request.context().signs() && self.offer.room() > 0;
        if is_possible {
            self.offer.declare(&[tool]);
        }
        is_possible
    }

    /// Takes the id under which the provider has stored the latest attempt.
    pub fn note_stored(&mut self, id: Option<&str>) {
        self.transcript.note_stored(id);
    }

    /// Appends what the model said and our replies to it.
    pub fn exchange(&mut self, blocks: &[Block], replies: Vec<Reply>) {
        self.transcript.exchange(blocks, replies);
    }

    /// Keeps our `replies` to the calls at `places` among `blocks` for the next request, which brings the client's results.
    pub fn answer_later(&mut self, blocks: &[Block], replies: Vec<Reply>, places: Vec<usize>) {
        self.transcript.answer_later(blocks, replies, places);
    }

    /// The body of the next attempt; `None` where it is the client's own.
    pub fn body(&mut self) -> Result<Option<Json>> {
        let placed = sections::place(&mut self.offer, &mut self.transcript, self.seen)?;
        self.seen = Seen::Everything;
        let (request, offer) = (&self.request, &self.offer);
        let mut items = self.transcript.arranged(placed.notes, offer.opening().alternates);
        let mut system = placed.system;
        match offer.is_trimmed().then(|| prompts::omitted(&offer.omitted_names())) {
            Some(_) if offer.opening().names_in_item && self.inherits_opening() => {}
            Some(names) if offer.opening().names_in_item => {
                order::open_with(request.format(), items.get_or_insert_with(|| self.transcript.items()), &names);
            }
            names => system.extend(names),
        }
        let mut tool_lists = offer.tool_lists();
        if request.context().settings().text_tools {
            let declared = request.tools_where(|tool| offer.is_declared(tool));
            let definitions = declared.iter().map(|tool| &request.wire().toolset.entries[*tool].definition);
            let need_tool = offer.is_trimmed().then(|| Json::from(helpers()[0].definition("parameters")));
            system.push(text_tools::instructions(definitions.chain(&need_tool)));
            let with_calls = items.unwrap_or_else(|| self.transcript.items());
            items = Some(text_tools::flatten(request.format(), request.wire(), &with_calls));
            tool_lists = Some(vec![Vec::new(); request.view().tool_lists.len()]);
        }
        let system = (!system.is_empty()).then(|| system.join("\n\n"));
        let chosen = request.permitted().positions(request.view().named.iter().map(String::as_str)).into_iter();
        let aliases = chosen.filter(|tool| offer.needs_alias(*tool)).map(|tool| (tool, alias(request.name(tool))));
        let patch =
            Patch { tool_lists, system, items, previous: self.transcript.previous(), aliases: aliases.collect() };
        Ok((!patch.is_empty()).then(|| request.format().patched(request.wire(), patch)))
    }

    /// Whether the request continues a stored answer that was given under this opening.
    fn inherits_opening(&self) -> bool {
        let previous = self.request.context().recall().previous.as_ref();
        previous.is_some_and(|entry| entry.opening.epoch == self.offer.opening().epoch)
    }

    /// Whether the request continues a thread whose tools or system prompt would have to change.
    pub fn outgrows_thread(&self) -> bool {
        let view = self.request.view();
        let mut chosen = view.named.iter().filter_map(|name| self.request.tools().position(name));
        let lacks_a_tool = view.forced && chosen.any(|tool| !self.offer.is_declared(tool));
        self.request.context().continues_thread() && (!self.offer.is_continued() || lacks_a_tool)
    }

    fn preload(&mut self, Preload { tools, picks, is_needed }: Preload) {
        self.picks = picks;
        let fresh = self.offer.not_shown(&tools);
        let reply = self.give(&fresh, is_needed);
        if fresh.iter().all(|tool| self.offer.is_declared(*tool)) {
            return;
        }
        let reply = Reply { text: if reply.load.is_empty() { reply.text.clone() } else { String::new() }, ..reply };
        if self.offer.loads_before_input() {
            self.transcript.load_before_input(reply);
        } else {
            self.exchange(&[], vec![reply]);
        }
    }

    fn give(&mut self, tools: &[usize], is_needed: bool) -> Reply {
        let fresh = self.offer.not_shown(tools);
        if !fresh.is_empty()
            && let Some(cost) = late::cost_of_declaring(&self.offer, &self.conditions, &fresh, is_needed)
        {
            self.offer.set_allowance(self.offer.opening().allowance - cost);
            self.offer.declare(&fresh);
        }
        let fresh = self.offer.not_shown(&fresh);
        let names = self.request.names(&fresh).into_iter().map(str::to_owned).collect();
        self.offer.load(&names);
        self.transcript.mark_tools(&names);

        let request = &self.request;
        let (native, noted): (Vec<usize>, Vec<usize>) = tools.iter().partition(|tool| self.offer.is_native(**tool));
        let (new, old): (Vec<usize>, Vec<usize>) = noted.iter().partition(|tool| fresh.contains(tool));
        let definitions: Vec<&str> =
            new.iter().map(|tool| request.wire().toolset.entries[*tool].definition.as_str()).collect();
        let load = if self.offer.route() == Route::Native { fresh } else { Vec::new() };
        // A result that loads tools says so by itself.
        let native: Vec<usize> =
            native.into_iter().filter(|tool| !(self.offer.defers() && load.contains(tool))).collect();
        let lines = [
            (!native.is_empty()).then(|| prompts::callable(&request.names(&native))),
            (!old.is_empty()).then(|| prompts::already_defined(&request.names(&old))),
            (!new.is_empty()).then(|| prompts::definitions(&definitions)),
        ];
        Reply { text: lines.into_iter().flatten().collect::<Vec<_>>().join("\n"), load, ..Reply::default() }
    }
}
