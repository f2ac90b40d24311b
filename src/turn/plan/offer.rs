//! The tools that the model has been given: in the opening, and since.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use super::prompts;
use crate::assembly::Access;
use crate::helpers::{closed_need_tool, helpers, need_tool_with};
use crate::json::Json;
use crate::ledger::{Form, Opening, Route};
use crate::mode::Mode;
use crate::routing::IndexedCatalog;
use crate::select::Selection;
use crate::text::tokens;
use crate::turn::request::Request;
use crate::untrimmed::Untrimmed;
use crate::usage::Change;
use crate::wire::{DEFAULT_FORMAT, Declaration, FORMATS, Format, Listing};

/// Counting tokens would cost a request more than all else that we do to it.
pub(in crate::turn) const BYTES_PER_TOKEN: usize = 4;

/// `need_tool`, `use_tool` and a strict `need_tool` as each format declares them, with their tokens.
static HELPERS: LazyLock<HashMap<&str, [(Json, usize); 3]>> = LazyLock::new(|| {
    let declared = |format: &dyn Format| {
        let [need_tool, use_tool] = helpers().map(|tool| format.declare(&tool));
        let strict = format.as_strict(&format.declare(&closed_need_tool()));
        [need_tool, use_tool, strict].map(|entry| (entry.clone(), tokens(entry.as_str())))
    };
    FORMATS.iter().map(|format| (format.name(), declared(*format))).collect()
});

#[derive(Clone)]
pub(in crate::turn) struct Offer {
    request: Arc<Request>,
    opening: Opening,
    /// For each tool that is declared, its round in the opening.
    rounds: Vec<Option<usize>>,
    /// For each tool, whether it has been given since the opening.
    loaded: Vec<bool>,
    is_continued: bool,
}

impl Offer {
    /// The start of a new opening, which declares nothing yet.
    pub(super) fn new(request: &Arc<Request>, epoch: String, route: Route) -> Self {
        let forbidden = request.tools_where(|tool| request.permitted().access(tool) == Access::Forbidden);
        let (format, model) = (request.format(), &request.view().model);
        let opening = Opening {
            alternates: format.may_need_alternation(model),
            is_strict: route != Route::Note && request.is_all_strict(),
            names_in_item: !format.caches_system(model) && request.context().mode() == Mode::Auto,
            epoch,
            agent: request.agent().map(str::to_owned),
            form: Form::Trimmed,
            route,
            unnamed: request.names(&forbidden).into_iter().map(str::to_owned).collect(),
            ..Opening::default()
        };
        Self { is_continued: false, ..Self::continuing(request, opening) }
    }

    /// Goes on with the opening of the conversation's last request.
    pub(super) fn continuing(request: &Arc<Request>, mut opening: Opening) -> Self {
        let tools = request.tools();
        opening.catalog.clone_from(&request.catalog().digest);
        if opening.listing.is_empty() {
            opening.listing.clone_from(&request.wire().toolset.listing_digest);
        }
        let mut rounds = vec![None; tools.len()];
        for (round, names) in opening.rounds.iter().enumerate() {
            names.iter().filter_map(|name| tools.position(name)).for_each(|tool| rounds[tool] = Some(round));
        }
        Self { request: Arc::clone(request), opening, rounds, loaded: vec![false; tools.len()], is_continued: true }
    }

    pub(super) fn request(&self) -> &Request {
        &self.request
    }

    pub fn opening(&self) -> &Opening {
        &self.opening
    }

    pub fn route(&self) -> Route {
        self.opening.route
    }

    /// Whether the opening is that of the conversation's last request, with no tool added to it.
    pub fn is_continued(&self) -> bool {
        self.is_continued
    }

    /// Whether the opening has its first tools, so that any other would change it.
    pub(super) fn is_open(&self) -> bool {
        !self.opening.rounds.is_empty()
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
        self.is_declared(tool) || self.route() == Route::Native && self.loaded[tool]
    }

    /// Whether omitted tools are declared as deferred, and only a call's result can load one.
    pub(super) fn defers(&self) -> bool {
        self.route() == Route::Native && self.request.format().loads_by_result()
    }

    /// Whether the call that loads a tool must stand before the user's message. After it, the call would begin the
    /// model's turn, which the provider wants to begin with reasoning.
    pub(super) fn loads_before_input(&self) -> bool {
        self.defers() && self.request.view().needs_reasoning
    }

    /// Whether a tool can be loaded before the model has asked for it.
    pub(super) fn can_preload(&self) -> bool {
        let context = self.request.context();
        let has_no_place = context.takes_no_note() || self.loads_before_input() && !context.is_user_turn();
        (self.route() == Route::Declare || !has_no_place) && !context.view().only_reviews
    }

    /// How many tools the model has been shown that are neither required nor called.
    pub(super) fn idle(&self) -> usize {
        let in_use = self.request.kept();
        self.request.tools_where(|tool| self.is_shown(tool) && !in_use.contains(&tool)).len()
    }

    /// Whether the tool stands in an item that the provider has stored, and so can be declared only under an alias.
    pub(super) fn needs_alias(&self, tool: usize) -> bool {
        let (format, view) = (self.request.format(), self.request.view());
        let is_stored = self.is_native(tool) && !self.is_declared(tool) && view.previous.is_some();
        is_stored && !format.takes_a_tool_twice(&view.model)
    }

    pub(super) fn not_shown(&self, tools: &[usize]) -> Vec<usize> {
        tools.iter().copied().filter(|tool| !self.is_shown(*tool)).collect()
    }

    /// Declares `tools` in a round of their own.
    pub(super) fn declare(&mut self, tools: &[usize]) {
        let round = self.opening.rounds.len();
        let mut names = Vec::new();
        for &tool in tools {
            if self.rounds[tool].is_none() {
                self.rounds[tool] = Some(round);
                names.push(self.request.name(tool).to_owned());
            }
        }
        if !names.is_empty() || round == 0 {
            self.opening.rounds.push(names);
            self.is_continued = false;
        }
    }

    /// Counts the tools with these names as given after the opening.
    pub(super) fn load(&mut self, names: &BTreeSet<String>) {
        for tool in names.iter().filter_map(|name| self.request.tools().position(name)) {
            self.loaded[tool] = true;
        }
    }

    /// Counts none of `tools` as given after the opening.
    pub(super) fn unload(&mut self, tools: impl IntoIterator<Item = usize>) {
        tools.into_iter().for_each(|tool| self.loaded[tool] = false);
    }

    /// Drops no permitted tool from an opening that declares nothing yet.
    pub(super) fn keep_all(&mut self, form: Form, reason: Untrimmed) {
        self.opening.reason = Some(reason);
        if self.request.permitted().is_everything() {
            self.opening.form = if self.request.is_constrained() { Form::Everything } else { form };
            self.opening.route = Route::Declare;
        } else {
            self.declare(&self.request.permitted().tools().collect::<Vec<_>>());
        }
    }

    pub(super) fn set_allowance(&mut self, tokens: u64) {
        self.opening.allowance = tokens;
    }

    /// Sets the name and the text of each section in the system prompt.
    pub(super) fn set_system(&mut self, sections: Vec<(String, String)>) {
        self.opening.system = sections;
    }

    fn helpers(&self) -> &'static [(Json, usize)] {
        let all = &HELPERS[self.request.format().name()];
        match self.route() {
            Route::Note => &all[..2],
            Route::Declare | Route::Native if self.opening.is_strict => &all[2..],
            Route::Declare | Route::Native => &all[..1],
        }
    }

    /// The tools that the opening was made from, where the client now lists others, or in another order.
    pub(super) fn earlier_listing(&self) -> Option<&Listing> {
        let is_earlier = self.opening.listing != self.request.wire().toolset.listing_digest;
        self.request.context().recall().listing.as_deref().filter(|_| is_earlier)
    }

    /// The tools that the system prompt names.
    pub(super) fn omitted_names(&self) -> Vec<&str> {
        if self.opening.names_first { Vec::new() } else { self.listed_names() }
    }

    /// Puts the tools' names before the picks, where all conversations can share them in the provider's cache.
    pub(super) fn put_names_first(&mut self) {
        self.opening.names_first = true;
    }

    /// The tools that the model is told it can ask for, as the opening has them.
    fn listed_names(&self) -> Vec<&str> {
        let Some(listing) = self.earlier_listing() else { return self.request.names(&self.listed()) };
        let is_left_out = |name: &str| self.request.tools().position(name).is_some_and(|tool| self.needs_no_name(tool));
        let names = listing.tools.iter().filter(|name| !is_left_out(name) && !self.opening.unnamed.contains(*name));
        names.map(String::as_str).collect()
    }

    fn listed(&self) -> Vec<usize> {
        self.request
            .tools_where(|tool| !self.needs_no_name(tool) && !self.opening.unnamed.contains(self.request.name(tool)))
    }

    fn needs_no_name(&self, tool: usize) -> bool {
        self.is_declared(tool) && !self.opening.names_first
    }

    /// About how many the client has sent besides its tools.
    pub(super) fn conversation_tokens(&self) -> usize {
        self.request.context().bytes().len().saturating_sub(self.request.catalog().bytes()) / BYTES_PER_TOKEN
    }

    /// Of `need_tool`, `use_tool` and the names.
    pub(super) fn own_tokens(&self) -> usize {
        let helpers: usize = self.helpers().iter().map(|(_, tokens)| *tokens).sum();
        helpers + note_tokens(self.request.catalog(), &self.listed())
    }

    /// How many more tools the format lets one request declare.
    pub(super) fn room(&self) -> usize {
        self.request.most_tools().saturating_sub(self.rounds.iter().flatten().count() + self.helpers().len())
    }

    /// Stands for all the definitions that the model has.
    pub fn shown_digest(&self) -> String {
        self.request.wire().toolset.digest_of(self.request.tools_where(|tool| self.is_shown(tool)))
    }

    pub(super) fn declared_tokens(&self) -> usize {
        let toolset = &self.request.wire().toolset;
        toolset.unmanaged.tokens + toolset.lean_tokens(self.request.tools_where(|tool| self.is_declared(tool)))
    }

    /// The client's tools, and those that the model has.
    pub fn tool_counts(&self) -> Change {
        let unmanaged = self.request.wire().toolset.unmanaged.count;
        let shown = self.request.tools_where(|tool| self.is_shown(tool)).len();
        Change { before: unmanaged + self.request.tools().len(), after: unmanaged + shown }
    }

    /// Of the client's tools, and of all that stands in their place.
    pub fn tokens(&self) -> Change {
        let catalog = self.request.catalog();
        let before = self.request.context().catalog().toolset.tokens;
        let after = match self.opening.form {
            Form::Untouched => before,
            // Entries counted one by one come to a token more each than they do in their list.
            Form::Everything if self.request.descriptions().is_empty() => self.declared_tokens().min(before),
            Form::Everything => self.declared_tokens(),
            Form::Trimmed => {
                let loaded = catalog.toolset.lean_tokens(self.request.tools_where(|tool| self.loaded[tool]));
                self.declared_tokens() + loaded + self.own_tokens()
            }
        };
        Change { before, after }
    }

    /// What replaces the request's lists of tools; `None` where they stay as they came.
    pub(super) fn tool_lists(&self) -> Option<Vec<Vec<Json>>> {
        let toolset = &self.request.wire().toolset;
        match self.opening.form {
            Form::Untouched => None,
            Form::Everything => Some(toolset.simplified(self.earlier_listing())),
            Form::Trimmed => {
                let mut helpers: Vec<Json> = self.helpers().iter().map(|(entry, _)| entry.clone()).collect();
                if self.opening.names_first {
                    let need_tool = need_tool_with(&prompts::all_names(&self.listed_names()));
                    helpers[0] = self.request.format().declare(&need_tool);
                }
                Some(toolset.trimmed(&Declaration {
                    rounds: &self.rounds,
                    helpers: &helpers,
                    helpers_first: self.opening.names_first,
                    deferred: &self.deferred(),
                    order: self.earlier_listing(),
                }))
            }
        }
    }

    /// All from the start: the list never changes, and a provider that refuses it does so at once.
    fn deferred(&self) -> Vec<usize> {
        if !self.defers() {
            return Vec::new();
        }
        let permitted = self.request.permitted();
        let is_known = |tool| {
            permitted.contains(tool) || self.loaded[tool] || !self.opening.unnamed.contains(self.request.name(tool))
        };
        self.request.tools_where(|tool| {
            !self.is_declared(tool) && permitted.access(tool) != Access::Elsewhere && is_known(tool)
        })
    }
}

/// Of the note that names the `omitted` tools.
fn note_tokens(catalog: &IndexedCatalog, omitted: &[usize]) -> usize {
    let named = omitted.iter().take(prompts::MAX_NAMES);
    prompts::NOTE_TOKENS + named.map(|tool| catalog.toolset.entries[*tool].name_tokens).sum::<usize>()
}

/// The tokens of a catalog in the default format, and of its picks with `need_tool` and the other tools' names.
pub(crate) fn estimated_tokens(catalog: &IndexedCatalog, selection: &Selection) -> Change {
    let picks = catalog.toolset.lean_tokens(selection.picks.iter().map(|pick| pick.position));
    let (_, need_tool) = HELPERS[DEFAULT_FORMAT.name()][0];
    Change { before: catalog.toolset.tokens, after: picks + need_tool + note_tokens(catalog, &selection.rest) }
}
