//! What each call of an attempt turns out to be. This is the one place where calls are checked against the
//! permitted tools.

use super::callee::{Callee, identifiers, in_own_namespace};
use super::ladder::Outcome;
use super::wishes::{bounded, wishes_in};
use crate::catalog::Catalog;
use crate::conversation::Call;
use crate::helpers::{NEED_TOOL, USE_TOOL};
use crate::json::Json;
use crate::reroute::{Gate, Opening, Sieved, opening_of, quoted_wishes};
use crate::turn::plan::{Plan, prompts};
use crate::turn::wrapper::{Unwrapped, Wrapper};
use crate::wire::{Block, Kind};

/// Of an answer's wishes that are no tool's exact name, only so many are looked up. The model is told of the rest.
const MAX_SEARCHES: usize = 32;
/// A failed repair is remembered for so many calls.
const RECALLED_CALLS: usize = 16;
/// A call that is written as text is searched for tools up to so many quotation marks.
const MAX_QUOTES: usize = 256;

pub(super) enum Finding {
    /// The client can have this call.
    Sound(Block),
    /// The model wants these tools, by name or description.
    Wishes(Vec<String>),
    Faulty(Faulty),
}

pub(super) struct Faulty {
    pub tool: usize,
    /// What is wrong, in words for the model.
    pub fault: String,
    /// The real call; `None` where the format cannot hold its arguments.
    pub block: Option<Block>,
    /// `use_tool` came without arguments, and a proxy may have emptied them. Then only a declared tool gets any.
    pub may_be_emptied: bool,
}

pub(super) struct Findings {
    /// The attempt as the model gave it, with its tools' names spelled right.
    pub blocks: Vec<Block>,
    /// Whether that has changed a name.
    pub is_respelled: bool,
    /// For each block that is a call.
    pub of_blocks: Vec<Option<Finding>>,
    /// Wishes that no call holds: those of markers, and of a call that the provider has stopped.
    pub loose_wishes: Vec<String>,
    pub sieved: Sieved,
    pub outcome: Outcome,
}

impl Findings {
    /// `refused` is the provider's message where it stopped a call to an undeclared tool.
    pub fn new(plan: &Plan, mut blocks: Vec<Block>, sieved: Sieved, refused: Option<&str>) -> Self {
        let mut is_respelled = false;
        for (_, block) in blocks.iter_mut().enumerate().filter(|(at, _)| !sieved.live.contains(at)) {
            if let Some(right) = respelled(plan, block) {
                (*block, is_respelled) = (right, true);
            }
        }
        let finding = |(at, block): (usize, &Block)| match &block.kind {
            Kind::Call(call) if !sieved.live.contains(&at) => Some(examine(plan, block, call)),
            Kind::Call(_) | Kind::Custom => Some(Finding::Sound(block.clone())),
            _ => None,
        };
        let of_blocks: Vec<Option<Finding>> = blocks.iter().enumerate().map(finding).collect();
        let mut loose_wishes = sieved.wishes.clone();
        if let Some(message) = refused.filter(|_| plan.offer().is_trimmed()) {
            let tool = identifiers(message).find(|name| plan.request().tools().position(name).is_some());
            loose_wishes.push(tool.unwrap_or(message).to_owned());
        }
        let mut outcome = Outcome { asks_for_tools: !loose_wishes.is_empty(), ..Outcome::default() };
        for finding in of_blocks.iter().flatten() {
            match finding {
                Finding::Sound(_) => outcome.has_sound_call = true,
                Finding::Wishes(_) => outcome.asks_for_tools = true,
                Finding::Faulty(Faulty { tool, .. }) => {
                    outcome.has_faulty_call = true;
                    outcome.asks_for_tools |= !plan.offer().is_shown(*tool);
                }
            }
        }
        // A marker that names nothing is answered too.
        let wishes =
            if loose_wishes.iter().all(|wish| wish.trim().is_empty()) { loose_wishes } else { bounded(loose_wishes) };
        Self { blocks, is_respelled, of_blocks, loose_wishes: wishes, sieved, outcome }
    }

    /// The calls to functions, in their order.
    pub fn calls(&self) -> impl Iterator<Item = (&Call, &Finding)> {
        self.blocks.iter().zip(&self.of_blocks).filter_map(|(block, finding)| Some((block.call()?, finding.as_ref()?)))
    }

    /// All that the model asks for.
    pub fn wishes(&self) -> impl Iterator<Item = &str> {
        let of_calls = self.calls().flat_map(|(_, finding)| match finding {
            Finding::Wishes(wishes) => &wishes[..],
            Finding::Sound(_) | Finding::Faulty(_) => &[],
        });
        self.loose_wishes.iter().chain(of_calls).map(String::as_str)
    }

    /// Where the answer is a call written as text, of which the client has seen nothing: the tools that it names.
    pub fn written_call(&self, plan: &Plan) -> Option<Vec<usize>> {
        let mut texts = self.blocks.iter().enumerate().filter_map(|(at, block)| Some((at, block.text()?)));
        let (at, text) = texts.find(|(_, text)| !text.trim().is_empty())?;
        let is_held = matches!(opening_of(text), Opening::Call(name) if plan.holds_written_call(name));
        let has_arguments = text.contains("\"arguments\"") || text.contains("\"parameters\"");
        // A built-in tool's work would be done again.
        let has_acted = self.outcome.has_sound_call || self.blocks.iter().any(|block| block.kind == Kind::Other);
        if !is_held || !has_arguments || has_acted || self.sieved.live.contains(&at) {
            return None;
        }
        let request = plan.request();
        // Between quotes, a tool's name may hold any letter.
        let mut named = request.permitted().positions(text.split('"').take(MAX_QUOTES));
        named.sort_unstable();
        named.dedup();
        Some(named.into_iter().filter(|tool| !plan.offer().is_native(*tool)).take(request.limits().max_tools).collect())
    }

    /// The wishes that are to be looked up among `tools`.
    pub fn wishes_to_look_up(&self, tools: &Catalog) -> Vec<String> {
        let (names, others): (Vec<&str>, Vec<&str>) = self.wishes().partition(|wish| tools.get(wish).is_some());
        names.into_iter().chain(others.into_iter().take(MAX_SEARCHES)).map(str::to_owned).collect()
    }
}

impl Gate for Plan {
    fn passes(&self, call: &str) -> bool {
        let (request, offer) = (self.request(), self.offer());
        match Callee::of(self, call) {
            Callee::Tool(tool) if !request.permitted().contains(tool) => false,
            Callee::Tool(tool) if call == request.name(tool) => offer.is_native(tool),
            // A client knows of that namespace only if the tool stands where the client put it.
            Callee::Tool(tool) if in_own_namespace(call).is_some() => offer.is_declared(tool),
            Callee::Tool(_) => !offer.is_trimmed(),
            Callee::NeedTool | Callee::UseTool => false,
            Callee::Unmanaged => true,
            Callee::Unknown => !call.is_empty() && may_be_clients(self, call),
        }
    }

    fn marker_tools(&self) -> Option<&Catalog> {
        self.offer().is_trimmed().then(|| self.request().tools())
    }

    fn quotes_marker(&self, word: &str) -> bool {
        let view = self.request().view();
        let texts = view.messages.iter().map(|message| message.text()).chain([&*view.system]);
        texts.flat_map(quoted_wishes).any(|quoted| quoted == word)
    }

    fn holds_written_call(&self, name: &str) -> bool {
        let (request, offer) = (self.request(), self.offer());
        let is_undeclared = match Callee::of(self, name) {
            Callee::NeedTool | Callee::UseTool => true,
            Callee::Tool(tool) => request.permitted().contains(tool) && !offer.is_native(tool),
            Callee::Unmanaged | Callee::Unknown => false,
        };
        let can_declare = !request.context().fixes_opening() && !request.context().options().by_note;
        is_undeclared && can_declare && offer.is_trimmed() && !self.holds_everything()
    }

    fn holds_everything(&self) -> bool {
        self.request().context().settings().text_tools
    }
}

/// Whether an unknown name may be a tool that we do not manage. If not, the model has guessed at one that it was
/// not shown.
fn may_be_clients(plan: &Plan, name: &str) -> bool {
    let request = plan.request();
    // A built-in set of tools, or a stored history, holds names that we cannot see.
    let has_unseen_names = request.wire().toolset.unmanaged.count > 0 || request.view().previous.is_some();
    !plan.offer().is_trimmed() || has_unseen_names && request.catalog().selector.by_name(name).is_none()
}

/// Whether the call that a provider's `message` quotes is to one of our tools, or to one that we left out.
pub(super) fn is_our_doing(plan: &Plan, message: &str) -> bool {
    let is_ours = |name: &str| match plan.request().tools().position(name) {
        Some(tool) => !plan.offer().is_native(tool),
        None => name == NEED_TOOL || name == USE_TOOL,
    };
    plan.offer().is_trimmed() && identifiers(message).any(is_ours)
}

/// The call in `block` under its tool's right name, where it has another. Providers refuse debris in a history.
fn respelled(plan: &Plan, block: &Block) -> Option<Block> {
    let call = block.call().filter(|call| !plan.passes(&call.name))?;
    let to_helper = |name| plan.request().format().call_block(block, None, name, &call.arguments);
    let respelled = match Callee::of(plan, &call.name) {
        Callee::NeedTool => to_helper(NEED_TOOL),
        Callee::UseTool => to_helper(USE_TOOL),
        // The provider wants its namespace back.
        Callee::Tool(_) if in_own_namespace(&call.name).is_some() => None,
        Callee::Tool(tool) => call_to(plan, tool, block, &call.arguments),
        Callee::Unmanaged | Callee::Unknown => None,
    };
    respelled.filter(|respelled| respelled.call().is_some_and(|right| right.name != call.name))
}

/// The call `like`, made to `tool` as the client has declared it.
fn call_to(plan: &Plan, tool: usize, like: &Block, arguments: &str) -> Option<Block> {
    let request = plan.request();
    let (name, namespace) = (request.name(tool), request.wire().toolset.entries[tool].namespace.as_deref());
    let bare = namespace.and_then(|namespace| name.get(namespace.len() + 1..)).unwrap_or(name);
    request.format().call_block(like, namespace, bare, arguments)
}

fn examine(plan: &Plan, block: &Block, call: &Call) -> Finding {
    if plan.passes(&call.name) && !plan.holds_everything() {
        return Finding::Sound(block.clone());
    }
    let request = plan.request();
    match Callee::of(plan, &call.name) {
        Callee::NeedTool => Finding::Wishes(wishes_in(&call.arguments)),
        Callee::UseTool => examine_wrapped(plan, block, Wrapper::read(&call.arguments)),
        Callee::Tool(tool) if request.permitted().contains(tool) => {
            let is_as_declared = call.name == request.name(tool);
            let real = if is_as_declared { None } else { call_to(plan, tool, block, &call.arguments) };
            let is_providers_to_check = plan.offer().is_native(tool) && !plan.holds_everything();
            let fault = if is_providers_to_check { None } else { request.catalog().fault(tool, &call.arguments) };
            let real = real.unwrap_or_else(|| block.clone());
            match fault {
                Some(fault) => Finding::Faulty(Faulty { tool, fault, block: Some(real), may_be_emptied: false }),
                None => Finding::Sound(real),
            }
        }
        Callee::Tool(tool) => Finding::Wishes(vec![request.name(tool).to_owned()]),
        Callee::Unmanaged | Callee::Unknown => Finding::Wishes(bounded(vec![call.name.clone()])),
    }
}

/// A repair is a wait. Where one has failed in this conversation, the client reports what breaks a schema, as it
/// would without us.
fn fault_to_repair(plan: &Plan, tool: usize, arguments: &str) -> Option<String> {
    let request = plan.request();
    let fault = request.catalog().fault(tool, arguments)?;
    let was_unrepaired = |call: &Call| {
        let tool = request.tools().position(&call.name).filter(|tool| !plan.offer().is_native(*tool));
        tool.is_some_and(|tool| request.catalog().fault(tool, &call.arguments).is_some())
    };
    let earlier = request.view().messages.iter().flat_map(|message| &message.calls);
    let is_deliverable = plan.offer().is_shown(tool) && Json::parse(arguments).is_ok_and(|json| json.is_object());
    (!is_deliverable || !earlier.rev().take(RECALLED_CALLS).any(was_unrepaired)).then_some(fault)
}

fn examine_wrapped(plan: &Plan, block: &Block, wrapper: Wrapper) -> Finding {
    let request = plan.request();
    let tool = match Callee::of(plan, &wrapper.name) {
        Callee::Tool(tool) if request.permitted().contains(tool) => tool,
        Callee::NeedTool => return Finding::Wishes(wishes_in(&wrapper.unwrap_for(None).arguments)),
        _ => return Finding::Wishes(bounded(vec![wrapper.name])),
    };
    let schema = request.tools().at(tool).parameters.as_ref();
    let Unwrapped { arguments, strays } = wrapper.unwrap_for(schema);
    let is_empty = Json::parse(arguments.as_str()).is_ok_and(|json| json.is_object() && json.open().is_empty());
    let has_parameters = schema.is_some_and(|schema| !schema.open().open("properties").is_empty());
    let may_be_emptied = is_empty && has_parameters && !plan.offer().is_native(tool);
    let fault = (!strays.is_empty())
        .then(|| prompts::strays(&strays))
        .or_else(|| fault_to_repair(plan, tool, &arguments))
        .or_else(|| (may_be_emptied && request.view().empties_open_objects).then(|| prompts::EMPTIED.to_owned()));
    match (call_to(plan, tool, block, &arguments), fault) {
        (Some(real), None) => Finding::Sound(real),
        (block, fault) => Finding::Faulty(Faulty { tool, fault: fault.unwrap_or_default(), block, may_be_emptied }),
    }
}
