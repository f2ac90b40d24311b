//! What a delivered answer leaves behind: the ledger's entry, and a lesson.

use std::time::Instant;

use super::planner::{Planned, Planner};
use crate::conversation::{Message, Role, called};
use crate::ledger::{Entry, Form, Stored};
use crate::mode::Mode;
use crate::routing::Example;
use crate::select::{Query, in_words};
use crate::turn::plan::Plan;
use crate::turn::request::Context;
use crate::wire::Block;

/// A call that the router missed teaches more than one that it foresaw.
const MISSED_EMPHASIS: f32 = 2.0;
/// A call in mid-loop owes less to the user's words.
const MID_LOOP_EMPHASIS: f32 = 0.5;

/// An answer as it was delivered.
#[derive(Default)]
pub(in crate::turn) struct Delivered<'a> {
    /// Of all the attempts.
    pub shown: &'a [Block],
    /// The last attempt, where it is not all of `shown`.
    pub truth: Option<&'a [Block]>,
    /// The provider's id for the last attempt, if it has stored that.
    pub stored_as: Option<&'a str>,
    /// The id by which the client knows it, where that may be another.
    pub known_as: Option<&'a str>,
    /// The agents that have had the user's message.
    pub visited: &'a [String],
    /// The tools that the model needed and had not been shown.
    pub missed: &'a [String],
    /// The model has not seen all that it was sent.
    pub is_prompt_cut: bool,
}

pub(in crate::turn) async fn commit(Planned { planner, plan, .. }: &Planned, mut delivered: Delivered<'_>) {
    delivered.stored_as.take_if(|_| !planner.context.view().stores_answer);
    let calls = delivered.shown.iter().filter_map(Block::call).map(|call| &call.name);
    if let Some(learner) = &planner.engine.router.learner
        && !delivered.is_prompt_cut
        && let Some(example) = example(&planner.context, calls, delivered.missed)
    {
        learner.learn(planner.asker.tenant, example);
    }
    if let Some((shown, mut entry)) = entry(plan, &delivered) {
        entry.sent = plan.conditions().cached_tokens.map(|tokens| (Instant::now(), tokens));
        let continuation = delivered.stored_as.map(|id| delivered.known_as.unwrap_or(id));
        let (ledger, recall, toolset) = (planner.ledger(), planner.context.recall(), &plan.request().wire().toolset);
        if entry.opening.form != Form::Untouched && entry.opening.listing == toolset.listing_digest {
            ledger.keep_listing(recall, toolset).await;
        }
        let own_tools = planner.context.catalog().toolset.sources.first();
        if let Some((digest, tools)) = entry.stored.as_ref().and_then(|stored| stored.tools.as_ref()).zip(own_tools) {
            ledger.keep_tools(recall, digest, tools).await;
        }
        ledger.record(recall, shown, continuation, entry).await;
    }
}

/// The answer as the client will send it back, and its entry; `None` where no later request needs one.
fn entry(plan: &Plan, delivered: &Delivered) -> Option<(Vec<Message>, Entry)> {
    let request = plan.request();
    let (context, format) = (request.context(), request.format());
    let splice = plan.transcript().splice(delivered.shown, delivered.truth);
    let outlives_the_turn = delivered.shown.iter().any(|block| block.call().is_some())
        || splice.signed
        || delivered.stored_as.is_some()
        || request.agent().is_some()
        || plan.reset().is_some();
    if context.options().desk.is_some() || context.mode() == Mode::PerTurn && !outlives_the_turn {
        return None;
    }
    let items = format.said(request.wire(), delivered.shown);
    let shown: Vec<Message> = items.iter().map(|item| format.read_item(item)).collect();
    let stored = delivered.stored_as.map(|id| Stored {
        id: id.to_owned(),
        given: plan.transcript().history().given.clone(),
        called: context.called().chain(called(&shown)).map(str::to_owned).collect(),
        tools: context
            .view()
            .thread
            .map(|_| [&*context.catalog().digest, &context.catalog().toolset.listing_digest].concat()),
    });
    let opening = plan.offer().opening().clone();
    let visited = delivered.visited.to_vec();
    let entry = Entry { opening, splice, reset: plan.reset(), stored, visited, ..Entry::default() };
    Some((shown, Entry { shown: plan.offer().shown_digest(), ..entry }))
}

/// Learns that the request needed `tools`, though the model went without them and did not ask.
pub(super) fn teach_silent_misses(planner: &Planner, tools: &[String]) {
    if let Some(learner) = &planner.engine.router.learner
        && let Some(example) = example(&planner.context, tools.iter(), tools)
    {
        learner.learn(planner.asker.tenant, example);
    }
}

/// What an answer's `calls` teach.
fn example<'a>(context: &Context, calls: impl Iterator<Item = &'a String>, missed: &[String]) -> Option<Example> {
    let (messages, tools) = (context.messages(), &context.catalog().toolset.catalog);
    let this_turn = &messages[messages.iter().rposition(|message| message.role == Role::User).unwrap_or(0)..];
    let mut first_calls: Vec<(String, f32)> = Vec::new();
    for name in calls {
        let is_repeat =
            called(this_turn).chain(first_calls.iter().map(|(name, _)| name.as_str())).any(|other| other == name);
        if tools.get(name).is_some() && !is_repeat {
            let for_a_miss = if missed.contains(name) { MISSED_EMPHASIS } else { 1.0 };
            let for_its_place = if context.is_user_turn() { 1.0 } else { MID_LOOP_EMPHASIS };
            first_calls.push((name.clone(), for_a_miss * for_its_place));
        }
    }
    if first_calls.is_empty() {
        return None;
    }
    let request = in_words(&Query::new(messages, tools).request).into_owned();
    let after = called(this_turn).next_back().filter(|name| tools.get(name).is_some()).map(str::to_owned);
    (!request.is_empty()).then_some(Example { request, called: first_calls, after })
}
