//! The client's history with our additions put back, as the provider has seen it.

use std::collections::BTreeSet;

use super::{Given, Recall, Reset, Splice};
use crate::conversation::{Message, Role};
use crate::json::Json;
use crate::wire::{Format, Replay, Request, View};

#[derive(Default)]
pub(crate) struct History {
    pub items: Vec<Json>,
    pub edited: bool,
    /// Where the user's last message stands.
    pub input_at: Option<usize>,
    pub given: Given,
    /// Tools that splices from earlier openings refer to.
    pub referenced: BTreeSet<String>,
    /// Where an unfinished answer ends the history: where it begins, and its splice. The next answer
    /// joins it, and one entry must then stand for both.
    pub unfinished: Option<(usize, Splice)>,
    /// The provider's own id for the stored answer that the request continues.
    pub previous: Option<String>,
}

impl Recall {
    /// The history for a request with the opening of `epoch`. `reset` applies from its end.
    pub fn history(&self, format: &dyn Format, request: &Request, epoch: &str, reset: Option<Reset>) -> History {
        let view = &request.view;
        let mut history = self.continuation(format, request, epoch, reset);
        let resets =
            self.answers.iter().filter_map(|(anchor, entry)| Some((anchor.items.start, entry.as_ref()?.reset?)));
        let resets: Vec<_> = resets.chain(reset.map(|reset| (view.items.len(), reset))).collect();
        let void_before = resets.last().map_or(0, |(at, _)| *at);
        let unsigned_before = resets.iter().rfind(|(_, reset)| *reset == Reset::Unsigned).map_or(0, |(at, _)| *at);

        let mut answers = self.answers.iter().peekable();
        let mut at = history.merge_results(format, view);
        while at < view.items.len() {
            let Some((anchor, entry)) = answers.next_if(|(anchor, _)| anchor.items.start == at) else {
                if view.messages[at].role == Role::User {
                    history.input_at = Some(history.items.len());
                }
                if view.messages[at].compacts {
                    history.given = Given::default();
                }
                history.items.push(view.items[at].clone());
                at += 1;
                continue;
            };
            let (theirs, messages) = (&view.items[anchor.items.clone()], &view.messages[anchor.items.clone()]);
            let compacts = messages.iter().any(|message| message.compacts);
            let exists = |name: &String| request.toolset.catalog.position(name).is_some();
            let entry = entry.as_ref().filter(|entry| {
                at >= void_before
                    && (entry.opening.epoch == epoch
                        || entry.splice.signed && entry.splice.given.tools.iter().all(exists))
            });
            let unsigned = at < unsigned_before
                && messages
                    .iter()
                    .any(|message| message.has_reasoning || message.by_reference || !message.calls.is_empty());
            at = anchor.items.end;
            let splice = entry.map(|entry| &entry.splice);
            splice.inspect(|splice| history.surround_input(&splice.around_input));
            if at == view.items.len() {
                history.unfinished = Some((history.items.len(), splice.cloned().unwrap_or_default()));
            }
            let is_compacted = splice.is_some_and(|splice| splice.compacted.is_some());
            if compacts || is_compacted {
                history.given = Given::default();
            }
            let Some(entry) = entry else {
                history.edited |= unsigned;
                history.items.extend(if unsigned { format.unsigned(theirs) } else { theirs.to_vec() });
                continue;
            };
            let Splice { before, answer, results, hidden_calls, given, .. } = &entry.splice;
            history.edited |= !before.is_empty();
            history.items.extend_from_slice(before);
            // What the client has edited stays as it wants it.
            let intact = entry.fingerprint == anchor.fingerprint || anchor.by_reference;
            match answer.as_deref().filter(|_| intact) {
                Some(answer) => {
                    let count = view.messages[at..].iter().take_while(|message| message.role == Role::Tool).count();
                    let following = &view.items[at..at + count];
                    let answer = &with_ids_of(messages, format, answer, hidden_calls);
                    history.items.extend(format.replay(Replay { theirs, answer, results, hidden_calls, following }));
                    history.edited = true;
                    at += count;
                }
                None => history.items.extend_from_slice(theirs),
            }
            if entry.opening.epoch != epoch {
                history.referenced.extend(given.tools.iter().cloned());
            } else if (intact || results.is_empty()) && (is_compacted || !compacts) {
                history.given.extend(given);
            }
        }
        history
    }

    /// What a request that continues a stored answer owes the provider before its own items.
    fn continuation(&self, format: &dyn Format, request: &Request, epoch: &str, reset: Option<Reset>) -> History {
        let Some((entry, stored)) = self.previous.as_ref().and_then(|entry| Some((entry, entry.stored.as_ref()?)))
        else {
            return History::default();
        };
        let mut items = entry.splice.results.clone();
        items.retain(|item| reset.is_none() || format.read_item(item).role == Role::Tool);
        History {
            edited: !items.is_empty(),
            items,
            given: if entry.opening.epoch == epoch { stored.given.clone() } else { Given::default() },
            previous: Some(stored.id.clone()).filter(|id| Some(id) != request.view.previous.as_ref()),
            ..History::default()
        }
    }
}

/// `answer` with the call ids of `theirs`, the client's copy: a client that rewrites them does so in its results too.
fn with_ids_of(theirs: &[Message], format: &dyn Format, answer: &[Json], hidden_calls: &[usize]) -> Vec<Json> {
    let mut their_ids = theirs.iter().flat_map(|message| &message.calls).map(|call| call.id.as_str());
    let mut places = 0..;
    let with_ids = |item: &Json| {
        let calls = format.read_item(item).calls;
        let own: Vec<&str> = calls.iter().map(|call| call.id.as_str()).collect();
        let mut ids = own.clone();
        for (id, _) in ids.iter_mut().zip(&mut places).filter(|(_, place)| !hidden_calls.contains(place)) {
            *id = their_ids.next().unwrap_or(id);
        }
        if ids == own { item.clone() } else { format.with_call_ids(item, &ids) }
    };
    answer.iter().map(with_ids).collect()
}

impl History {
    /// Puts the results that we owe a stored answer together with the client's, and says how many items those were.
    fn merge_results(&mut self, format: &dyn Format, view: &View) -> usize {
        if self.items.is_empty() {
            return 0;
        }
        let count = view.messages.iter().take_while(|message| message.role == Role::Tool).count();
        let (results, following) = (&self.items, &view.items[..count]);
        self.items = format.replay(Replay { theirs: &[], answer: &[], results, hidden_calls: &[], following });
        count
    }

    pub fn surround_input(&mut self, [before, after]: &[Vec<Json>; 2]) {
        let Some(at) = self.input_at.filter(|_| !before.is_empty() || !after.is_empty()) else { return };
        self.items.splice(at + 1..at + 1, after.iter().cloned());
        self.items.splice(at..at, before.iter().cloned());
        self.input_at = Some(at + before.len());
        self.unfinished.iter_mut().for_each(|(start, _)| *start += before.len() + after.len());
        self.edited = true;
    }
}
