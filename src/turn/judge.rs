//! What becomes of one attempt: its calls go to the client, or the model is asked again.
//!
//! This is the one place where calls are checked against the permitted tools, and where the retry
//! ladder is climbed.

use std::collections::HashSet;
use std::sync::{MutexGuard, PoisonError};

use super::plan::Plan;
use super::textual::arguments_of;
use super::words;
use crate::assembly::Access;
use crate::catalog::Catalog;
use crate::conversation::{Call, Role};
use crate::json::Json;
use crate::reroute::{Gate, Sieved};
use crate::text::{head, is_chinese};
use crate::wire::{Block, Kind, Reply};

const REROUTES: u32 = 2;
const REPAIRS: u32 = 1;
/// One request's wishes beyond these are not looked up.
const MAX_WISHES: usize = 16;

/// The hidden calls that one request has used, and what they were for.
#[derive(Default)]
pub(super) struct Ladder {
    pub reroutes: u32,
    pub repairs: u32,
    pub missed: Vec<String>,
    /// The agents that have had the user's message, and those that others have given it to.
    pub visited: Vec<String>,
}

pub(super) enum Verdict {
    /// The plan has grown by a hidden exchange.
    Again,
    HandOff {
        agent: String,
        tool: String,
    },
    Deliver(Delivery),
}

pub(super) struct Delivery {
    /// All that the client gets of this attempt.
    pub shown: Vec<Block>,
    /// Those of them that have not gone out yet.
    pub held: Vec<Block>,
    /// What the provider is to be told that the model said, where that is not `shown`.
    pub truth: Option<Vec<Block>>,
}

/// What a call turns out to be.
enum Finding {
    Sound(Block),
    Wishes(Vec<String>),
    /// The real call, and what is wrong with it.
    Faulty {
        tool: usize,
        fault: String,
        block: Block,
    },
}

impl Gate for Plan {
    fn passes(&self, call: &str) -> bool {
        match self.catalog().position(call) {
            Some(tool) => self.is_native(tool) && self.is_permitted(tool),
            None => call != words::NEED_TOOL && call != words::USE_TOOL && self.is_clients_own(call),
        }
    }

    fn marker_tools(&self) -> Option<&Catalog> {
        self.is_trimmed().then(|| self.catalog())
    }

    fn holds_everything(&self) -> bool {
        self.case.settings().text_tools
    }
}

impl Plan {
    /// Whether a name outside the catalog may be a tool that we do not manage. If not, the model has
    /// guessed at one that it was not shown.
    fn is_clients_own(&self, name: &str) -> bool {
        let (view, quoted) = (&self.request.view, Json::from(name));
        let declarations = view
            .items
            .iter()
            .zip(&view.messages)
            .filter(|(_, message)| message.role == Role::System)
            .map(|(item, _)| item);
        !self.is_trimmed()
            || declarations.chain(self.request.body.get("functions")).any(|text| text.as_str().contains(quoted.as_str()))
            || self.known.toolset.kept_names.iter().any(|kept| kept == name)
            // A built-in set of tools, or a stored history, holds names that we cannot see.
            || (self.known.toolset.kept.0 > 0 || view.previous.is_some()) && self.known.selector.by_name(name).is_none()
    }

    /// Whether the call that a provider's `message` quotes is to one of our tools, or to one that we left out.
    pub fn is_our_doing(&self, message: &str) -> bool {
        let is_ours = |name: &str| match self.catalog().position(name) {
            Some(tool) => !self.is_native(tool),
            None => name == words::NEED_TOOL || name == words::USE_TOOL,
        };
        self.is_trimmed() && identifiers(message).any(is_ours)
    }

    fn examine(&self, block: &Block, call: &Call) -> Finding {
        let arguments = || Json::parse(call.arguments.as_str()).map(|arguments| arguments.open()).unwrap_or_default();
        let is_ours = |name| call.name == name && self.catalog().position(name).is_none();
        if is_ours(words::NEED_TOOL) {
            // Models also write one string, or another key.
            let values = arguments()
                .members()
                .flat_map(|(_, value)| [value.items(), vec![value.clone()]].concat())
                .collect::<Vec<_>>();
            let wish = |value: &Json| if value.is_object() { value.open().text("name") } else { value.text() };
            return Finding::Wishes(
                values.iter().map(|value| wish(value).into()).filter(|wish: &String| !wish.is_empty()).collect(),
            );
        }
        if self.passes(&call.name) && !self.holds_everything() {
            return Finding::Sound(block.clone());
        }
        let is_wrapped = is_ours(words::USE_TOOL);
        let is_broken = is_wrapped && Json::parse(call.arguments.as_str()).is_err();
        let name = match is_wrapped {
            true if is_broken => leading_name(&call.arguments).unwrap_or_default().to_owned(),
            true => arguments().text("name").into(),
            false => call.name.clone(),
        };
        let Some(tool) = self.catalog().position(&name).filter(|tool| self.is_permitted(*tool)) else {
            return Finding::Wishes(vec![name]);
        };
        let inner = if is_broken {
            Json::from(&call.arguments)
        } else if is_wrapped {
            arguments_of(&arguments())
        } else {
            Json::parse(call.arguments.as_str()).unwrap_or(Json::literal("{}"))
        };
        let namespace = self.known.toolset.entries[tool].namespace.as_deref();
        let bare = namespace.and_then(|namespace| name.get(namespace.len() + 1..)).unwrap_or(&name);
        let real = if is_wrapped || namespace.is_some() {
            self.request.format.call_block(block, namespace, bare, &inner)
        } else {
            block.clone()
        };
        match self.known.fault(tool, if is_wrapped && !is_broken { inner.as_str() } else { &call.arguments }) {
            Some(fault) => Finding::Faulty { tool, fault, block: real },
            None => Finding::Sound(real),
        }
    }

    /// `refused` is the provider's message where it stopped a call to an undeclared tool.
    pub async fn judge(
        &mut self,
        blocks: &[Block],
        sieved: Sieved,
        refused: Option<&str>,
        ladder: &mut Ladder,
    ) -> Verdict {
        let findings: Vec<Option<Finding>> = (blocks.iter().enumerate())
            .map(|(at, block)| match &block.kind {
                Kind::Call(call) if !sieved.live.contains(&at) => Some(self.examine(block, call)),
                Kind::Call(_) | Kind::Custom => Some(Finding::Sound(block.clone())),
                _ => None,
            })
            .collect();
        let mut loose = sieved.wishes.clone();
        if let Some(message) = refused.filter(|_| self.is_trimmed()) {
            let tool = identifiers(message).find(|name| self.catalog().position(name).is_some());
            loose.push(tool.unwrap_or(message).to_owned());
        }
        let has_sound = findings.iter().any(|finding| matches!(finding, Some(Finding::Sound(_))));
        let asks = !loose.is_empty()
            || findings.iter().flatten().any(|finding| match finding {
                Finding::Sound(_) => false,
                Finding::Wishes(_) => true,
                Finding::Faulty { tool, .. } => !self.is_shown(*tool),
            });
        let has_faulty = findings.iter().any(|finding| matches!(finding, Some(Finding::Faulty { .. })));
        let again =
            !has_sound && if asks { ladder.reroutes < REROUTES } else { has_faulty && ladder.repairs < REPAIRS };
        if !again && !has_sound && (asks || has_faulty) {
            return Verdict::Deliver(self.give_up(blocks, &findings, sieved, &loose));
        }

        let (mut replies, mut hidden_calls, mut hand_off) = (Vec::new(), Vec::new(), None);
        for (at, (call, finding)) in calls(blocks, &findings).enumerate() {
            let reply = match finding {
                Finding::Sound(real) => {
                    let unshown = real
                        .call()
                        .and_then(|real| self.catalog().position(&real.name))
                        .filter(|tool| !self.is_shown(*tool));
                    ladder.missed.extend(unshown.map(|tool| self.name(tool).to_owned()));
                    continue;
                }
                Finding::Wishes(wishes) => self.grant(wishes, ladder, &mut hand_off).await,
                Finding::Faulty { tool, fault, .. } => {
                    let unshown = !self.is_shown(*tool);
                    ladder.missed.extend(unshown.then(|| self.name(*tool).to_owned()));
                    let given = if unshown { self.admit(&[*tool], true) } else { Reply::default() };
                    Reply { text: format!("{}\n{}", words::not_run(fault), given.text).trim().to_owned(), ..given }
                }
            };
            hidden_calls.push(at);
            replies.push(Reply { call: Some(call.clone()), ..reply });
        }
        if !again {
            // The client runs the sound calls, and our results join its own in the next request.
            (self.splice.results, self.splice.hidden_calls) =
                (self.request.format.replies(&self.request, &replies), hidden_calls);
            let sound = |finding: &Finding| if let Finding::Sound(real) = finding { Some(real.clone()) } else { None };
            return Verdict::Deliver(deliver(blocks, &findings, sieved, sound));
        }
        if !loose.is_empty() {
            join(&mut replies, self.grant(&loose, ladder, &mut hand_off).await);
        }
        *if asks { &mut ladder.reroutes } else { &mut ladder.repairs } += 1;
        if let Some((agent, tool)) = hand_off {
            let is_first = self.takers().insert(agent.clone());
            if is_first {
                return Verdict::HandOff { agent, tool };
            }
            join(&mut replies, Reply { text: words::someone_elses(&tool), ..Reply::default() });
        }
        if asks && ladder.reroutes == REROUTES {
            join(&mut replies, Reply { text: words::NO_MORE_TOOLS.to_owned(), ..Reply::default() });
        }
        self.exchange(blocks, replies);
        Verdict::Again
    }

    fn takers(&self) -> MutexGuard<'_, HashSet<String>> {
        self.case.inbound.options.takers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Loads what the model asks for, as far as it may have it.
    async fn grant(
        &mut self,
        wishes: &[String],
        ladder: &mut Ladder,
        hand_off: &mut Option<(String, String)>,
    ) -> Reply {
        let findable: Vec<bool> = self.assembly.access.iter().map(|access| *access != Access::Forbidden).collect();
        let (mut tools, mut lines) = (Vec::new(), Vec::new());
        for wish in wishes.iter().take(MAX_WISHES).map(|wish| head(wish, 1000)) {
            let found = if wish.is_empty() {
                Vec::new()
            } else {
                self.case.engine.router.find(&self.known, wish, findable.clone()).await
            };
            let Some(&best) = found.first() else {
                lines.push(words::not_found(wish));
                continue;
            };
            let (name, owner) =
                (self.name(best).to_owned(), self.catalog().at(best).agent().unwrap_or_default().to_owned());
            match self.assembly.access[best] {
                Access::Forbidden => lines.push(words::forbidden(&[&name])),
                Access::Elsewhere if ladder.visited.contains(&owner) || self.takers().contains(&owner) => {
                    lines.push(words::someone_elses(&name))
                }
                Access::Elsewhere => {
                    lines.push(words::ASK_ALONE.to_owned());
                    hand_off.get_or_insert((owner, name.clone()));
                }
                Access::Available | Access::Required => {
                    tools.extend(found.iter().filter(|tool| self.is_permitted(**tool)))
                }
            }
            if self.assembly.access[best] != Access::Forbidden && !self.is_shown(best) && !ladder.missed.contains(&name)
            {
                ladder.missed.push(name);
            }
        }
        tools.sort_unstable();
        tools.dedup();
        let mut reply = self.admit(&tools, true);
        lines.insert(0, std::mem::take(&mut reply.text));
        let text = lines.join("\n").trim().to_owned();
        Reply { text: if text.is_empty() && reply.load.is_empty() { words::not_found("") } else { text }, ..reply }
    }

    /// The ladder is spent. Faulty calls go out as they would without us; wishes become plain text.
    fn give_up(
        &mut self,
        blocks: &[Block],
        findings: &[Option<Finding>],
        sieved: Sieved,
        loose: &[String],
    ) -> Delivery {
        let mut wishes: Vec<&str> = loose.iter().map(|wish| head(wish, 200)).collect();
        let mut replies = Vec::new();
        for (at, (call, finding)) in calls(blocks, findings).enumerate() {
            if let Finding::Wishes(more) = finding {
                wishes.extend(more.iter().take(MAX_WISHES).map(|wish| head(wish, 200)));
                replies.push(Reply {
                    call: Some(call.clone()),
                    text: words::NOT_LOADED.to_owned(),
                    ..Reply::default()
                });
                self.splice.hidden_calls.push(at);
            }
        }
        self.splice.results = self.request.format.replies(&self.request, &replies);
        let as_it_is =
            |finding: &Finding| if let Finding::Faulty { block, .. } = finding { Some(block.clone()) } else { None };
        let mut delivery = deliver(blocks, findings, sieved, as_it_is);
        if delivery.shown.iter().all(|block| block.call().is_none()) {
            let parting = if delivery.shown.iter().any(|block| block.text().is_some()) { "\n\n" } else { "" };
            let text = words::given_up(&wishes, is_chinese(self.case.context(None).input()));
            let block = self.request.format.text_block(None, &format!("{parting}{text}"));
            delivery.shown.push(block.clone());
            delivery.held.push(block);
            // The provider goes on from the model's own words, to which its reasoning belongs.
            delivery.truth = Some(if blocks.is_empty() { delivery.shown.clone() } else { blocks.to_vec() });
        }
        delivery
    }
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter))
}

/// Adds `more` to the last reply: Gemini and Mistral refuse a note that follows a result.
fn join(replies: &mut Vec<Reply>, more: Reply) {
    let Some(last) = replies.last_mut() else { return replies.push(more) };
    last.text = format!("{}\n{}", last.text, more.text).trim().to_owned();
    last.load.extend(more.load);
}

/// The tool that `use_tool` is called for, also where the rest of its arguments is no JSON.
fn leading_name(arguments: &str) -> Option<&str> {
    let value = arguments.split_once("\"name\"")?.1.trim_start().strip_prefix(':')?;
    Some(value.trim_start().strip_prefix('"')?.split_once('"')?.0)
}

fn calls<'a>(blocks: &'a [Block], findings: &'a [Option<Finding>]) -> impl Iterator<Item = (&'a Call, &'a Finding)> {
    blocks.iter().zip(findings).filter_map(|(block, finding)| Some((block.call()?, finding.as_ref()?)))
}

/// `real` says what the client gets of each call.
fn deliver(
    blocks: &[Block],
    findings: &[Option<Finding>],
    sieved: Sieved,
    real: impl Fn(&Finding) -> Option<Block>,
) -> Delivery {
    let (mut shown, mut held, mut is_edited) = (Vec::new(), Vec::new(), false);
    for (at, visible) in sieved.visible.into_iter().enumerate() {
        let block = findings[at].as_ref().map_or(visible, &real);
        is_edited |= block.as_ref().is_none_or(|block| block.kind != blocks[at].kind);
        held.extend(block.clone().filter(|_| !sieved.live.contains(&at)));
        shown.extend(block);
    }
    Delivery { shown, held, truth: is_edited.then(|| blocks.to_vec()) }
}
