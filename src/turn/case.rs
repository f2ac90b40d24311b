//! What stays the same through all the attempts of one request.

use std::sync::Arc;

use blake3::Hash;
use bytes::Bytes;

use super::catalogs::Known;
use super::{AgentChoice, Engine, Inbound, Mode, Settings, agents_for};
use crate::assembly::{Context, Family, PromptAssembly, Section};
use crate::conversation::{Message, Role, awaits_reply_to_user};
use crate::cost::Price;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Entry, Recall};
use crate::wire::Request;

pub(super) struct Case {
    pub engine: Arc<Engine>,
    pub inbound: Inbound,
    /// The body, decompressed.
    pub original: Bytes,
    pub request: Request,
    pub known: Arc<Known>,
    pub tenant: Hash,
    pub recall: Recall,
    /// Stands for this tenant's use of this model at this provider.
    pub model_key: Hash,
    /// `Auto`, `PerTurn` or `Lossless`.
    pub mode: Mode,
    pub price: Price,
    /// What stands for the conversation of a desk, which has none.
    pub desk_messages: Option<Vec<Message>>,
}

impl Case {
    pub fn settings(&self) -> &Settings {
        &self.engine.settings
    }

    pub fn messages(&self) -> &[Message] {
        self.desk_messages.as_deref().unwrap_or(&self.request.view.messages)
    }

    pub fn is_user_turn(&self) -> bool {
        awaits_reply_to_user(self.messages())
    }

    pub fn signs(&self) -> bool {
        self.request.format.signs_prefix(&self.request.view.model)
    }

    pub fn has_reasoning(&self) -> bool {
        self.messages().iter().any(|message| message.has_reasoning)
    }

    /// Whether the history holds reasoning that a new opening would void.
    pub fn is_signed(&self) -> bool {
        self.signs() && self.has_reasoning()
    }

    /// The ledger's key for the fact that this model has refused its format's native route.
    pub fn refusal_key(&self) -> Hash {
        self.recall.key("refuses native", &self.model_key.to_hex())
    }

    pub fn caches(&self) -> bool {
        !self.request.view.uncached && self.engine.outlook.caches(self.model_key)
    }

    /// The latest entry, if the user has not spoken since.
    pub fn entry_of_this_turn(&self) -> Option<&Arc<Entry>> {
        let (at, entry) = self.recall.latest()?;
        self.request.view.messages[at..].iter().all(|message| message.role != Role::User).then_some(entry)
    }

    /// The names of the tools that the conversation has called, with repeats.
    pub fn called(&self) -> impl Iterator<Item = &str> {
        let stored = self.recall.previous.iter().flat_map(|entry| &entry.stored).flat_map(|stored| &stored.called);
        stored.map(String::as_str).chain(crate::conversation::called(self.messages()))
    }

    pub fn context<'a>(&'a self, agent: Option<&'a str>) -> Context<'a> {
        let options = &self.inbound.options;
        let family = if options.desk.is_some() { Family::Desk } else { Family::Chat };
        let (messages, model) = (self.messages(), &self.request.view.model);
        let (locale, state) = (options.locale.as_deref(), options.state.as_ref());
        Context { messages, model, family, agent, locale, planning: options.planning, state }
    }

    /// The agent that speaks first. Within a tool loop it is the one that made the calls.
    pub async fn agent(&self) -> Option<String> {
        let choice = &self.inbound.options.agent;
        let in_loop = self.entry_of_this_turn().and_then(|entry| entry.opening.agent.clone());
        match choice {
            AgentChoice::None => None,
            _ if in_loop.is_some() => in_loop,
            AgentChoice::Named(name) => {
                let declared = self.settings().registry.as_ref().and_then(|registry| registry.agent_named(name));
                Some(declared.unwrap_or(name).to_owned())
            }
            AgentChoice::Routed => {
                let current = self.recall.latest().and_then(|(_, entry)| entry.opening.agent.as_deref());
                let selection = self.engine.router.select_for_agents(&self.known, self.tenant, self.messages()).await;
                agents_for(&selection.unwrap_or_default(), current).first().map(|agent| (*agent).to_owned())
            }
        }
    }

    /// The waterfall up to the router: the agent's prompt and scope, plan mode, and the user's plugins.
    pub fn assemble(&self, agent: Option<&str>) -> Result<PromptAssembly> {
        let mut assembly = PromptAssembly::new(self.known.toolset.catalog.clone());
        if let Some(name) = agent {
            let registry = self.settings().registry.as_deref();
            let unknown = || Error::new(ErrorKind::Setting, format!("the registry has no agent named `{name}`"));
            let prompt = registry.and_then(|registry| registry.agent_prompt(name)).ok_or_else(unknown)?;
            assembly.add_section(Section::new("agent", prompt).with_order(i32::MIN));
            assembly.scope_to(name);
        }
        let context = self.context(agent);
        self.engine.rewrites.iter().try_for_each(|rewrite| rewrite.rewrite(&mut assembly, &context))?;
        Ok(assembly)
    }
}
