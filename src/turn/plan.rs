//! What the model is told in one request's attempts, and how that grows when it asks for more.

use std::sync::Arc;

use super::case::Case;
use super::catalogs::Known;
use super::router::Routed;
use super::{Mode, textual, words};
use crate::assembly::{Access, PromptAssembly};
use crate::catalog::Catalog;
use crate::conversation::Role;
use crate::cost::{self, Expectation};
use crate::error::Result;
use crate::json::{Json, object};
use crate::ledger::{Form, History, Opening, Reset, Route, Splice};
use crate::usage::{Change, Picked};
use crate::wire::{Block, Declaration, Patch, Reply, Request};

/// Chat Completions takes no more tools than this.
pub(super) const MAX_DECLARED: usize = 128;

pub(super) struct Plan {
    pub case: Arc<Case>,
    /// The case's own, unless a rewrite has changed descriptions.
    pub known: Arc<Known>,
    pub request: Request,
    pub assembly: PromptAssembly,
    pub opening: Opening,
    /// The opening begins with this request.
    pub opens: bool,
    /// The opening is that of the conversation's last request, with no tool added to it.
    pub continued: bool,
    pub reset: Option<Reset>,
    pub history: History,
    /// What this request adds to the history.
    pub splice: Splice,
    /// For each tool that is declared, its round in the opening.
    pub rounds: Vec<Option<usize>>,
    /// For each tool, whether it has been given since the opening.
    pub loaded: Vec<bool>,
    pub routed: Option<Routed>,
    pub picks: Vec<Picked>,
    pub expectation: Option<Expectation>,
    /// The tokens that the provider's cache holds of this conversation, where that is known.
    pub cached_tokens: Option<u64>,
    /// The provider has seen this plan, so nothing may be added to it but at the end.
    pub sent: bool,
}

impl Plan {
    pub fn catalog(&self) -> &Catalog {
        &self.known.toolset.catalog
    }

    pub fn name(&self, tool: usize) -> &str {
        self.catalog().at(tool).name()
    }

    pub fn names(&self, tools: &[usize]) -> Vec<&str> {
        tools.iter().map(|tool| self.name(*tool)).collect()
    }

    pub fn tools_where(&self, test: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.catalog().len()).filter(|tool| test(*tool)).collect()
    }

    pub fn is_permitted(&self, tool: usize) -> bool {
        self.assembly.access[tool].is_permitted()
    }

    pub fn is_trimmed(&self) -> bool {
        self.opening.form == Form::Trimmed
    }

    pub fn is_declared(&self, tool: usize) -> bool {
        !self.is_trimmed() || self.rounds[tool].is_some()
    }

    /// Whether the model has the tool's definition.
    pub fn is_shown(&self, tool: usize) -> bool {
        self.is_declared(tool) || self.loaded[tool]
    }

    /// Whether the provider knows the tool as one, and so shapes the calls to it.
    pub fn is_native(&self, tool: usize) -> bool {
        self.is_declared(tool) || self.opening.route == Route::Native && self.loaded[tool]
    }

    /// Declares `tools` in a round of their own.
    pub fn declare(&mut self, tools: &[usize]) {
        let round = self.opening.rounds.len();
        let mut names = Vec::new();
        for &tool in tools {
            if self.rounds[tool].is_none() {
                self.rounds[tool] = Some(round);
                names.push(self.name(tool).to_owned());
            }
        }
        if !names.is_empty() || round == 0 {
            self.opening.rounds.push(names);
            self.continued = false;
        }
    }

    /// Makes `tools` callable, and returns what the model is to be told of it. `needed` says that a
    /// call is likely enough to pay for a cache miss, where the allowance covers one.
    pub fn admit(&mut self, tools: &[usize], needed: bool) -> Reply {
        let fresh: Vec<usize> = tools.iter().copied().filter(|tool| !self.is_shown(*tool)).collect();
        if !fresh.is_empty() && self.should_declare(&fresh, needed) {
            self.declare(&fresh);
        }
        let fresh: Vec<usize> = fresh.into_iter().filter(|tool| !self.is_shown(*tool)).collect();
        fresh.iter().for_each(|tool| self.loaded[*tool] = true);
        let names: Vec<String> = self.names(&fresh).into_iter().map(str::to_owned).collect();
        self.history.given.tools.extend(names.iter().cloned());
        self.splice.given.tools.extend(names);

        let (native, noted): (Vec<usize>, Vec<usize>) = tools.iter().partition(|tool| self.is_native(**tool));
        let (new, old): (Vec<usize>, Vec<usize>) = noted.iter().partition(|tool| fresh.contains(tool));
        let definitions: Vec<&str> =
            new.iter().map(|tool| self.known.toolset.entries[*tool].definition.as_str()).collect();
        let load = if self.opening.route == Route::Native { fresh.clone() } else { Vec::new() };
        // A result that loads tools says so by itself.
        let is_evident = !load.is_empty() && self.request.format.loads_by_result();
        let lines = [
            (!native.is_empty() && !is_evident).then(|| words::callable(&self.names(&native))),
            (!old.is_empty()).then(|| words::already_defined(&self.names(&old))),
            (!new.is_empty()).then(|| words::definitions(&definitions)),
        ];
        Reply { text: lines.into_iter().flatten().collect::<Vec<_>>().join("\n"), load, ..Reply::default() }
    }

    fn should_declare(&mut self, fresh: &[usize], needed: bool) -> bool {
        match self.opening.route {
            Route::Declare => return true,
            Route::Native => return false,
            Route::Note if self.case.signs() || self.case.inbound.options.by_note => return false,
            Route::Note => {}
        }
        if self.rounds.iter().flatten().count() + fresh.len() + self.known.toolset.kept.0 + 2 > MAX_DECLARED {
            return false;
        }
        // Through `use_tool`, the provider could not hold a strict tool's arguments to its schema.
        if !self.case.caches() || fresh.iter().any(|tool| self.catalog().at(*tool).strict) {
            return true;
        }
        if self.case.settings().native_premium <= 0.0 {
            return false;
        }
        let ours = self.declared_tokens() as u64;
        let rest = self.tokens().after as u64 - ours
            + (self.case.original.len() as u64).saturating_sub(self.catalog_bytes()) / 4;
        let held = self.cached_tokens.unwrap_or(ours + rest);
        let lost =
            if held < self.case.price.minimum { 0 } else { cost::miss(held.saturating_sub(ours), &self.case.price) };
        let affordable = lost == 0 || needed && lost <= self.opening.allowance;
        self.opening.allowance -= if affordable { lost } else { 0 };
        affordable
    }

    pub fn catalog_bytes(&self) -> u64 {
        self.known.toolset.sources.iter().map(|list| list.as_str().len() as u64).sum()
    }

    /// Whether a tool can be loaded before the model has asked for it.
    pub fn can_preload(&self) -> bool {
        let mid_answer = self.request.view.messages.last().is_some_and(|last| last.role == Role::Assistant);
        let needs_forging = self.opening.route == Route::Native && self.request.format.loads_by_result();
        self.opening.route == Route::Declare || !(mid_answer || needs_forging && self.request.view.needs_reasoning)
    }

    /// Gives the model tools that it has not asked for.
    pub fn preload(&mut self, tools: &[usize], needed: bool) {
        let fresh: Vec<usize> = tools.iter().copied().filter(|tool| !self.is_shown(*tool)).collect();
        let reply = self.admit(&fresh, needed);
        if fresh.iter().any(|tool| !self.is_declared(*tool)) {
            let text = if reply.load.is_empty() { reply.text.clone() } else { String::new() };
            self.exchange(&[], vec![Reply { text, ..reply }]);
        }
    }

    /// Appends what the model said and our replies to it.
    pub fn exchange(&mut self, blocks: &[Block], mut replies: Vec<Reply>) {
        let (format, mut blocks) = (self.request.format, blocks.to_vec());
        for reply in replies
            .iter_mut()
            .filter(|reply| reply.call.is_none() && !reply.load.is_empty() && format.loads_by_result())
        {
            let id = self.case.recall.id(&format!("call {} {}", self.splice.before.len(), blocks.len()));
            let call = format.new_call(&id, words::NEED_TOOL, &object! {"tools": self.names(&reply.load)}.into());
            reply.call = call.call().cloned();
            blocks.push(call);
        }
        self.splice.before.extend(format.said(&self.request, &blocks));
        self.splice.before.extend(format.replies(&self.request, &replies));
    }

    fn helpers(&self) -> &[(Json, usize)] {
        &self.known.helpers[..if self.opening.route == Route::Note { 2 } else { 1 }]
    }

    /// The tools that the note names.
    fn omitted(&self) -> Vec<usize> {
        self.tools_where(|tool| !self.is_declared(tool) && !self.opening.unnamed.contains(self.name(tool)))
    }

    fn declared_tokens(&self) -> usize {
        let entries = &self.known.toolset.entries;
        self.known.toolset.kept.1
            + self
                .tools_where(|tool| self.is_declared(tool))
                .iter()
                .map(|tool| entries[*tool].lean_tokens)
                .sum::<usize>()
    }

    pub fn tools(&self) -> Change {
        let kept = self.known.toolset.kept.0;
        Change { before: kept + self.catalog().len(), after: kept + self.tools_where(|tool| self.is_shown(tool)).len() }
    }

    pub fn tokens(&self) -> Change {
        let (before, entries) = (self.case.known.toolset.tokens, &self.known.toolset.entries);
        let after = match self.opening.form {
            Form::Untouched => before,
            // Entries counted one by one come to a token more each than they do in their list.
            Form::Everything if Arc::ptr_eq(&self.known, &self.case.known) => self.declared_tokens().min(before),
            Form::Everything => self.declared_tokens(),
            Form::Trimmed => {
                let loaded =
                    self.tools_where(|tool| self.loaded[tool]).into_iter().map(|tool| entries[tool].lean_tokens);
                let names = self.omitted().into_iter().take(words::MAX_NAMES).map(|tool| self.known.name_tokens[tool]);
                let helpers = self.helpers().iter().map(|(_, tokens)| *tokens);
                self.declared_tokens() + words::NOTE_TOKENS + loaded.chain(names).chain(helpers).sum::<usize>()
            }
        };
        Change { before, after }
    }

    fn tool_lists(&self) -> Option<Vec<Vec<Json>>> {
        let toolset = &self.known.toolset;
        match self.opening.form {
            Form::Untouched => None,
            Form::Everything => Some(toolset.simplified()),
            Form::Trimmed => {
                let helpers: Vec<Json> = self.helpers().iter().map(|(entry, _)| entry.clone()).collect();
                // All from the start: the list never changes, and a provider that refuses it does so at once.
                let defers = self.opening.route == Route::Native && self.request.format.loads_by_result();
                let is_known = |tool| {
                    self.is_permitted(tool) || self.loaded[tool] || !self.opening.unnamed.contains(self.name(tool))
                };
                let deferred = self.tools_where(|tool| {
                    defers
                        && !self.is_declared(tool)
                        && self.assembly.access[tool] != Access::Elsewhere
                        && is_known(tool)
                });
                Some(toolset.trimmed(&Declaration { rounds: &self.rounds, helpers: &helpers, deferred: &deferred }))
            }
        }
    }

    /// The body of the next attempt; `None` where it is the client's own.
    pub fn body(&mut self) -> Result<Option<Json>> {
        let layout = self.tell()?;
        self.sent = true;
        let mut items = (self.history.edited || !self.splice.before.is_empty() || !layout.notes.is_empty())
            .then(|| [&self.history.items[..], &self.splice.before].concat());
        if let Some(items) = &mut items {
            layout.notes.into_iter().rev().for_each(|(at, notes)| drop(items.splice(at..at, notes)));
        }
        let mut system = layout.system;
        system.extend(self.is_trimmed().then(|| words::omitted(&self.names(&self.omitted()))));
        let mut tool_lists = self.tool_lists();
        if self.case.settings().text_tools {
            let declared = self.tools_where(|tool| self.is_declared(tool));
            let need_tool = self.is_trimmed().then(|| Json::from(words::helpers()[0].definition("parameters")));
            system.push(textual::instructions(
                declared.iter().map(|tool| &self.known.toolset.entries[*tool].definition).chain(&need_tool),
            ));
            items = Some(textual::flatten(&self.request, items.as_deref().unwrap_or(&self.history.items)));
            tool_lists = Some(vec![Vec::new(); self.request.view.tool_lists.len()]);
        }
        let system = (!system.is_empty()).then(|| system.join("\n\n"));
        let patch = Patch { tool_lists, system, items, previous: self.history.previous.clone() };
        let is_edited =
            patch.tool_lists.is_some() || patch.system.is_some() || patch.items.is_some() || patch.previous.is_some();
        Ok(is_edited.then(|| self.request.patched(patch)))
    }

    /// Whether anything but trimming stands between the client's request and ours.
    pub fn is_constrained(&self) -> bool {
        let (assembly, settings) = (&self.assembly, self.case.settings());
        let has_slots = settings
            .registry
            .as_ref()
            .is_some_and(|registry| self.catalog().tools().any(|tool| registry.slot(tool.name()).is_some()));
        let forbids = assembly.access.iter().any(|access| !access.is_permitted());
        forbids
            || has_slots
            || settings.text_tools
            || !assembly.sections().is_empty()
            || !assembly.descriptions.is_empty()
    }

    /// Whether sections are placed anew for each call, with no regard for a cache.
    pub fn is_volatile(&self) -> bool {
        self.case.mode == Mode::PerTurn
    }
}
