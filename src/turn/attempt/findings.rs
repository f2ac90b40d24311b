//! What each call of an attempt turns out to be. This is the one place where calls are checked against the
//! permitted tools.

use super::ladder::Outcome;
use crate::catalog::Catalog;
use crate::conversation::Call;
use crate::helpers::{NEED_TOOL, USE_TOOL};
use crate::json::{Json, Object};
use crate::reroute::{Gate, Sieved};
use crate::text::head;
use crate::turn::plan::Plan;
use crate::turn::plan::text_tools::arguments_of;
use crate::wire::{self, Block, Kind};

/// Of one call, or of an answer's markers, wishes beyond these are not looked up.
const MAX_WISHES: usize = 16;
const MAX_WISH_BYTES: usize = 1000;

pub(super) enum Finding {
    /// The client can have this call.
    Sound(Block),
    /// The model wants these tools, by name or description.
    Wishes(Vec<String>),
    /// The real call, and what is wrong with it.
    Faulty { tool: usize, fault: String, block: Block },
}

pub(super) struct Findings {
    /// The attempt as the model gave it.
    pub blocks: Vec<Block>,
    /// For each block that is a call.
    pub of_blocks: Vec<Option<Finding>>,
    /// Wishes that no call holds: those of markers, and of a call that the provider has stopped.
    pub loose_wishes: Vec<String>,
    pub sieved: Sieved,
    pub outcome: Outcome,
}

impl Findings {
    /// `refused` is the provider's message where it stopped a call to an undeclared tool.
    pub fn new(plan: &Plan, blocks: Vec<Block>, sieved: Sieved, refused: Option<&str>) -> Self {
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
                Finding::Faulty { tool, .. } => {
                    outcome.has_faulty_call = true;
                    outcome.asks_for_tools |= !plan.offer().is_shown(*tool);
                }
            }
        }
        Self { blocks, of_blocks, loose_wishes: bounded(loose_wishes), sieved, outcome }
    }

    /// The calls to functions, in their order.
    pub fn calls(&self) -> impl Iterator<Item = (&Call, &Finding)> {
        self.blocks.iter().zip(&self.of_blocks).filter_map(|(block, finding)| Some((block.call()?, finding.as_ref()?)))
    }

    /// All that the model asks for.
    pub fn wishes(&self) -> impl Iterator<Item = &str> {
        let of_calls = self.calls().flat_map(|(_, finding)| match finding {
            Finding::Wishes(wishes) => &wishes[..],
            Finding::Sound(_) | Finding::Faulty { .. } => &[],
        });
        self.loose_wishes.iter().chain(of_calls).map(String::as_str)
    }
}

impl Gate for Plan {
    fn passes(&self, call: &str) -> bool {
        match self.request().tools().position(call) {
            Some(tool) => self.offer().is_native(tool) && self.request().permitted().contains(tool),
            None => call != NEED_TOOL && call != USE_TOOL && is_clients_own(self, call),
        }
    }

    fn marker_tools(&self) -> Option<&Catalog> {
        self.offer().is_trimmed().then(|| self.request().tools())
    }

    fn holds_everything(&self) -> bool {
        self.request().context().settings().text_tools
    }
}

/// Whether a name outside the catalog may be a tool that we do not manage. If not, the model has guessed at one
/// that it was not shown.
fn is_clients_own(plan: &Plan, name: &str) -> bool {
    let request = plan.request();
    let toolset = &request.wire().toolset;
    // A built-in set of tools, or a stored history, holds names that we cannot see.
    let has_unseen_names = toolset.unmanaged.count > 0 || request.view().previous.is_some();
    !plan.offer().is_trimmed()
        || wire::may_be_unmanaged(request.view(), toolset, name)
        || has_unseen_names && request.catalog().selector.by_name(name).is_none()
}

/// Whether the call that a provider's `message` quotes is to one of our tools, or to one that we left out.
pub(super) fn is_our_doing(plan: &Plan, message: &str) -> bool {
    let is_ours = |name: &str| match plan.request().tools().position(name) {
        Some(tool) => !plan.offer().is_native(tool),
        None => name == NEED_TOOL || name == USE_TOOL,
    };
    plan.offer().is_trimmed() && identifiers(message).any(is_ours)
}

fn examine(plan: &Plan, block: &Block, call: &Call) -> Finding {
    let request = plan.request();
    let arguments = Json::parse(call.arguments.as_str()).ok();
    let is_ours = |name| call.name == name && request.tools().position(name).is_none();
    if is_ours(NEED_TOOL) {
        return Finding::Wishes(bounded(wishes_in(&arguments.map(|arguments| arguments.open()).unwrap_or_default())));
    }
    if plan.passes(&call.name) && !plan.holds_everything() {
        return Finding::Sound(block.clone());
    }
    let is_wrapped = is_ours(USE_TOOL);
    // The tool's name, its arguments, and their text as the model wrote it.
    let (name, inner, written): (String, Json, String) = match arguments {
        Some(wrapper) if is_wrapped => {
            let inner = arguments_of(&wrapper.open());
            (wrapper.open().text("name").into(), inner.clone(), inner.to_string())
        }
        None if is_wrapped => {
            let name = leading_name(&call.arguments).unwrap_or_default();
            (name.to_owned(), Json::from(&call.arguments), call.arguments.clone())
        }
        direct => (call.name.clone(), direct.unwrap_or(Json::literal("{}")), call.arguments.clone()),
    };
    let Some(tool) = request.permitted().position(&name) else {
        return Finding::Wishes(bounded(vec![name]));
    };
    let namespace = request.wire().toolset.entries[tool].namespace.as_deref();
    let bare = namespace.and_then(|namespace| name.get(namespace.len() + 1..)).unwrap_or(&name);
    let real = if is_wrapped || namespace.is_some() {
        request.format().call_block(block, namespace, bare, &inner)
    } else {
        block.clone()
    };
    match request.catalog().fault(tool, &written) {
        Some(fault) => Finding::Faulty { tool, fault, block: real },
        None => Finding::Sound(real),
    }
}

/// Models also write one string in place of the list, another key, or objects with a name.
fn wishes_in(arguments: &Object) -> Vec<String> {
    let values = arguments.members().flat_map(|(_, value)| [value.items(), vec![value.clone()]].concat());
    let wish = |value: Json| if value.is_object() { value.open().text("name") } else { value.text() };
    values.map(wish).filter(|wish| !wish.is_empty()).map(String::from).collect()
}

fn bounded(wishes: Vec<String>) -> Vec<String> {
    wishes.iter().take(MAX_WISHES).map(|wish| head(wish, MAX_WISH_BYTES).to_owned()).collect()
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter))
}

/// The tool that `use_tool` is called for, also where the rest of its arguments is no JSON.
fn leading_name(arguments: &str) -> Option<&str> {
    let value = arguments.split_once("\"name\"")?.1.trim_start().strip_prefix(':')?;
    Some(value.trim_start().strip_prefix('"')?.split_once('"')?.0)
}
