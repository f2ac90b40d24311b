//! What has been said, and each agent's own version of it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::reply::Reply;
use crate::assembly::State;
use crate::conversation::Message;
use crate::ledger::Ledger;
use crate::wire::Draft;

/// The router reads no further back.
const RECENT_TURNS: usize = 2;

/// One user's conversation with a [`Supervisor`](super::Supervisor).
///
/// Each agent has a history of its own, with its calls and their results, which only ever grows at its
/// end. Of the other agents' work it learns the answers.
#[derive(Default)]
pub struct Conversation {
    /// Each message of the user's, and the reply to it.
    turns: Vec<(String, String)>,
    threads: BTreeMap<Option<String>, Thread>,
    current: Vec<String>,
    state: State,
    /// What was added to the threads on their way to the provider, which must last as long as they do.
    ledger: Arc<Ledger>,
}

struct Thread {
    draft: Draft,
    /// How many turns it holds.
    turns: usize,
    /// What other agents answered to the last of them.
    unheard: Vec<String>,
}

impl Conversation {
    /// A conversation in which nothing has been said.
    pub fn new() -> Self {
        Self::default()
    }

    /// The agents that answered the last message. A follow-up stays with them unless the router is sure of another.
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        self.current.iter().map(String::as_str)
    }

    /// The user's messages and the replies to them.
    pub fn turns(&self) -> impl Iterator<Item = (&str, &str)> {
        self.turns.iter().map(|(message, reply)| (message.as_str(), reply.as_str()))
    }

    /// What its handlers share. The application may put values there too, such as who the user is.
    pub fn state(&self) -> &State {
        &self.state
    }

    pub(super) fn ledger(&self) -> Arc<Ledger> {
        Arc::clone(&self.ledger)
    }

    pub(super) fn recent_with(&self, message: &str) -> Vec<Message> {
        let recent = self.turns().skip(self.turns.len().saturating_sub(RECENT_TURNS));
        let earlier = recent.flat_map(|(message, reply)| [Message::user(message), Message::assistant(reply)]);
        earlier.chain([Message::user(message)]).collect()
    }

    /// The agent's history, brought up to date and ending with `message`.
    pub(super) fn draft_for(&self, agent: &Option<String>, message: &str, blank: &Draft) -> Draft {
        let thread = self.threads.get(agent).filter(|thread| thread.draft.is_like(blank));
        let mut draft = blank.clone();
        if let Some(thread) = thread {
            draft.items.clone_from(&thread.draft.items);
            if !thread.unheard.is_empty() {
                let answers = thread.unheard.join("\n\n");
                draft.user(&format!("[Not from the user. Other assistants answered that message too.]\n{answers}"));
            }
        }
        for (missed, reply) in self.turns().skip(thread.map_or(0, |thread| thread.turns)) {
            draft.user(missed);
            if !reply.trim().is_empty() {
                draft.assistant(reply);
            }
        }
        draft.user(message);
        draft
    }

    /// `drafts` are the histories that led to the reply's parts.
    pub(super) fn record(&mut self, message: &str, reply: &Reply, drafts: Vec<Draft>) {
        self.turns.push((message.to_owned(), reply.text.clone()));
        self.current.clear();
        let answers = || reply.parts.iter().enumerate().filter_map(|(at, part)| Some((at, part.answer.as_ref().ok()?)));
        for (at, (part, draft)) in
            reply.parts.iter().zip(drafts).enumerate().filter(|(_, (part, _))| part.answer.is_ok())
        {
            let unheard = answers().filter(|(other, _)| *other != at).map(|(_, answer)| answer.clone()).collect();
            // After a hand-off, the history goes on with the agent that finished.
            self.threads.insert(part.agent.clone(), Thread { draft, turns: self.turns.len(), unheard });
            self.current.extend(part.agent.clone().filter(|agent| !self.current.contains(agent)));
        }
    }
}

impl fmt::Debug for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut conversation = f.debug_struct("Conversation");
        conversation.field("turns", &self.turns.len()).field("agents", &self.current).finish_non_exhaustive()
    }
}
