//! What a finished attempt leaves behind: the ledger's entry, the cache's outlook, and a lesson.

use std::time::Instant;

use super::learner::Example;
use super::plan::Plan;
use crate::conversation::{Message, Role, called};
use crate::ledger::{Entry, Stored};
use crate::select::{Query, in_words};
use crate::wire::{Block, Kind, Usage};

/// A call that the router missed teaches more than one that it foresaw; one in mid-loop owes less to the
/// user's words.
const MISSED_EMPHASIS: f32 = 2.0;
const MID_LOOP_EMPHASIS: f32 = 0.5;

/// An answer as it was delivered.
pub(super) struct Delivered<'a> {
    /// Of all the attempts.
    pub shown: &'a [Block],
    /// The last attempt, where it is not all of `shown`.
    pub truth: Option<&'a [Block]>,
    /// The ids by which the client and the provider know a stored answer.
    pub ids: Option<(String, String)>,
    pub visited: Vec<String>,
}

impl Plan {
    /// Takes in what the provider reported of its cache.
    pub fn observe(&mut self, usage: &Usage) {
        let (case, outlook) = (&self.case, &self.case.engine.outlook);
        let model = case.model_key;
        if !self.request.view.uncached {
            let due = self.continued && self.cached_tokens.is_some_and(|tokens| tokens > case.price.minimum * 3 / 2);
            outlook.observe(model, usage, due);
        }
        outlook.count(model, self.opens && self.cached_tokens.is_none());
        if let Some(expectation) = self.expectation.take() {
            outlook.opened(expectation, usage);
        }
        self.cached_tokens = Some(usage.input);
    }

    pub fn count_reroutes(&self, reroutes: u32) {
        if self.is_trimmed() {
            self.case.engine.outlook.count_trimmed(self.case.model_key, reroutes);
        }
    }

    pub async fn remember(&mut self, delivered: Delivered<'_>) {
        let (case, format) = (&self.case, self.request.format);
        let has_calls = delivered.shown.iter().any(|block| block.call().is_some());
        let mut splice = std::mem::take(&mut self.splice);
        splice.answer = delivered.truth.map(|truth| format.said(&self.request, truth));
        let is_edited = splice.answer.is_some() || !splice.before.is_empty();
        let has_signature = |block: &Block| block.kind == Kind::Reasoning && (case.signs() || block.raw.has("id"));
        splice.signed = is_edited && delivered.shown.iter().any(has_signature);
        let is_needed = has_calls
            || splice.signed
            || delivered.ids.is_some()
            || self.opening.agent.is_some()
            || self.reset.is_some();
        if case.inbound.options.desk.is_some() || self.is_volatile() && !is_needed {
            return;
        }
        if let Some((start, mut earlier)) = self.history.unfinished.take() {
            earlier.given.extend(&splice.given);
            splice.before.splice(..0, self.history.items[start..].iter().cloned());
            splice.answer.get_or_insert_with(|| format.said(&self.request, delivered.shown));
            (splice.around_input, splice.given) = (earlier.around_input, earlier.given);
        }
        let shown: Vec<Message> =
            format.said(&self.request, delivered.shown).iter().map(|item| format.read_item(item)).collect();
        let (known_as, id) = delivered.ids.unzip();
        let called = || case.called().chain(called(&shown)).map(str::to_owned).collect();
        let entry = Entry {
            opening: self.opening.clone(),
            splice,
            reset: self.reset,
            stored: id.map(|id| Stored { id, given: self.history.given.clone(), called: called() }),
            visited: delivered.visited,
            sent: self.cached_tokens.map(|tokens| (Instant::now(), tokens)),
            ..Entry::default()
        };
        case.engine.ledger.record(&case.recall, shown, known_as.as_deref(), entry).await;
    }

    /// Learns from the tools that the client was told to run.
    pub fn teach(&self, calls: &[String], missed: &[String]) {
        let (case, messages) = (&self.case, self.case.messages());
        let Some(learner) = case.engine.router.learner.as_ref().filter(|_| !calls.is_empty()) else { return };
        let this_turn = &messages[messages.iter().rposition(|message| message.role == Role::User).unwrap_or(0)..];
        let mut example = Example {
            request: in_words(&Query::new(messages, self.catalog()).request).into_owned(),
            after: called(this_turn).next_back().filter(|name| self.catalog().get(name).is_some()).map(str::to_owned),
            called: Vec::new(),
        };
        for name in calls
            .iter()
            .filter(|name| self.catalog().get(name).is_some() && !called(this_turn).any(|earlier| earlier == *name))
        {
            let emphasis = if missed.contains(name) { MISSED_EMPHASIS } else { 1.0 }
                * if case.is_user_turn() { 1.0 } else { MID_LOOP_EMPHASIS };
            if example.called.iter().all(|(other, _)| other != name) {
                example.called.push((name.clone(), emphasis));
            }
        }
        if !example.request.is_empty() && !example.called.is_empty() {
            learner.learn(case.tenant, example);
        }
    }
}
