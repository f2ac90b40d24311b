//! What stays the same through all the attempts of one request, whichever agent has it.

use std::collections::HashSet;
use std::sync::{Arc, Once};

use bytes::Bytes;

use super::parse::Parsed;
use crate::assembly::{self, Family};
use crate::conversation::{self, Message, Role};
use crate::cost::Price;
use crate::ledger::{Entry, Recall};
use crate::mode::Mode;
use crate::routing::IndexedCatalog;
use crate::turn::options::{AgentChoice, Options};
use crate::turn::settings::Settings;
use crate::wire::{self, Format, Thread, View};

/// What a [`Context`] is made of.
pub(in crate::turn) struct Parts {
    pub settings: Arc<Settings>,
    pub options: Options,
    pub format: &'static dyn Format,
    pub parsed: Parsed,
    pub catalog: Arc<IndexedCatalog>,
    pub recall: Recall,
}

pub(in crate::turn) struct Context {
    parts: Parts,
    mode: Mode,
    price: Price,
    /// What stands for the conversation of a desk, which has none.
    desk_messages: Option<Vec<Message>>,
}

impl Context {
    pub fn new(mut parts: Parts) -> Self {
        parts.parsed.wire.toolset = Arc::clone(&parts.catalog.toolset);
        let desk_messages = parts.options.desk.as_ref().map(|desk| {
            let latest_step = desk.latest_step.iter().map(|step| Message::new(Role::Tool, step));
            [Message::user(&desk.purpose)].into_iter().chain(latest_step).collect()
        });
        let view = &parts.parsed.wire.view;
        let price = parts.settings.prices.of(&view.model);
        let price = if view.caches_for_an_hour { price.for_an_hour() } else { price }.expected();
        Self { mode: effective_mode(&parts), price, desk_messages, parts }
    }

    pub fn settings(&self) -> &Settings {
        &self.parts.settings
    }

    pub fn options(&self) -> &Options {
        &self.parts.options
    }

    pub fn format(&self) -> &'static dyn Format {
        self.parts.format
    }

    /// The client's body, decompressed.
    pub fn bytes(&self) -> &Bytes {
        &self.parts.parsed.bytes
    }

    pub fn wire(&self) -> &wire::Request {
        &self.parts.parsed.wire
    }

    pub fn view(&self) -> &View {
        &self.wire().view
    }

    /// The client's tools, before any rewrite.
    pub fn catalog(&self) -> &Arc<IndexedCatalog> {
        &self.parts.catalog
    }

    pub fn recall(&self) -> &Recall {
        &self.parts.recall
    }

    /// `Auto`, `PerTurn` or `Lossless`.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn price(&self) -> &Price {
        &self.price
    }

    pub fn messages(&self) -> &[Message] {
        self.desk_messages.as_deref().unwrap_or(&self.view().messages)
    }

    pub fn is_user_turn(&self) -> bool {
        conversation::awaits_reply_to_user(self.messages())
    }

    /// Whether the request ends with an answer that the model is to go on with.
    pub fn is_mid_answer(&self) -> bool {
        self.view().messages.last().is_some_and(|last| last.role == Role::Assistant)
    }

    /// Whether nothing of ours may follow the client's last item.
    pub fn takes_no_note(&self) -> bool {
        // We do not see a thread's last answer, which may have left a built-in tool at work.
        let may_be_at_work = self.continues_thread() && self.wire().toolset.unmanaged.count > 0 && !self.is_user_turn();
        self.is_mid_answer() || self.view().takes_only_results || self.view().only_reviews || may_be_at_work
    }

    pub fn continues_thread(&self) -> bool {
        self.view().thread == Some(Thread::Continued)
    }

    /// Whether the model signs its reasoning together with all that precedes it. A thread that the provider holds
    /// binds us in the same way: what it has been sent cannot change.
    pub fn signs(&self) -> bool {
        self.format().signs_prefix(&self.view().model) || self.continues_thread()
    }

    /// Whether later requests will be unable to change the opening.
    pub fn fixes_opening(&self) -> bool {
        self.signs() || self.view().thread.is_some()
    }

    pub fn has_reasoning(&self) -> bool {
        self.messages().iter().any(|message| message.has_reasoning)
    }

    /// Whether the history holds reasoning that a new opening would void.
    pub fn is_signed(&self) -> bool {
        self.signs() && self.has_reasoning()
    }

    /// The entry of the conversation's newest answer that has one.
    pub fn latest_entry(&self) -> Option<&Entry> {
        self.recall().latest().map(|(_, entry)| &**entry)
    }

    /// The latest entry, if the user has not spoken since.
    pub fn entry_of_this_turn(&self) -> Option<&Entry> {
        let (at, entry) = self.recall().latest()?;
        self.view().messages[at..].iter().all(|message| message.role != Role::User).then_some(entry)
    }

    /// The names of the tools that the conversation has called, with repeats.
    pub fn called(&self) -> impl Iterator<Item = &str> {
        let stored = self.recall().previous.iter().flat_map(|entry| &entry.stored).flat_map(|stored| &stored.called);
        let earlier = stored.map(String::as_str).chain(self.recall().called_before_compaction());
        earlier.chain(conversation::called(self.messages()))
    }

    /// The last `count` different ones of those, the latest first.
    pub fn called_last(&self, count: usize) -> Vec<&str> {
        let (all, mut seen) = (self.called().collect::<Vec<_>>(), HashSet::new());
        all.into_iter().rev().filter(|name| seen.insert(*name)).take(count).collect()
    }

    /// The agent that speaks first. Within a tool loop it is the one that made the calls.
    pub fn first_agent(&self) -> AgentChoice {
        let in_loop = self.entry_of_this_turn().and_then(|entry| entry.opening.agent.clone());
        match (&self.options().agent, in_loop) {
            (AgentChoice::None, _) => AgentChoice::None,
            (_, Some(caller)) => AgentChoice::Named(caller),
            (AgentChoice::Named(name), None) => {
                let declared =
                    self.settings().routing.registry.as_ref().and_then(|registry| registry.agent_named(name));
                AgentChoice::Named(declared.unwrap_or(name).to_owned())
            }
            (AgentChoice::Routed, None) => AgentChoice::Routed,
        }
    }

    /// What rewrites and renderers may read.
    pub fn for_rewrites<'a>(&'a self, agent: Option<&'a str>) -> assembly::Context<'a> {
        let options = self.options();
        assembly::Context {
            messages: self.messages(),
            model: &self.view().model,
            family: if options.desk.is_some() { Family::Desk } else { Family::Chat },
            agent,
            locale: options.locale.as_deref(),
            planning: options.planning,
            state: options.state.as_ref(),
        }
    }
}

fn effective_mode(parts: &Parts) -> Mode {
    static WARNING: Once = Once::new();
    match parts.options.mode.unwrap_or(parts.settings.mode) {
        _ if parts.options.desk.is_some() => Mode::PerTurn,
        Mode::PerTurn if parts.format.signs_prefix(&parts.parsed.wire.view.model) => {
            WARNING.call_once(|| {
                tracing::warn!(
                    "this model refuses a conversation whose tools change, so `per-turn` behaves as `auto` for it"
                );
            });
            Mode::Auto
        }
        Mode::PerTurn if parts.parsed.wire.view.thread.is_some() => Mode::Auto,
        Mode::Shadow | Mode::Off => Mode::Auto,
        mode => mode,
    }
}
