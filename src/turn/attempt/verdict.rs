//! What becomes of one attempt: the client gets it, the model is asked again, or another agent takes over.

use std::collections::{HashMap, HashSet};

use super::findings::{Faulty, Finding, Findings};
use super::ladder::{Ladder, Step};
use crate::assembly::Access;
use crate::text::{head, is_chinese};
use crate::turn::plan::{Plan, prompts};
use crate::wire::{Block, Reply};

/// So much of a wish is quoted to the user.
const QUOTED_BYTES: usize = 200;
const QUOTED_WISHES: usize = 16;

pub(super) enum Verdict {
    Deliver(Delivery),
    /// The plan has grown by a hidden exchange.
    AskAgain,
    HandOff(HandOff),
}

pub(super) struct Delivery {
    /// All that the client gets of this attempt.
    pub shown: Vec<Block>,
    /// Those of them that have not gone out yet.
    pub held: Vec<Block>,
    /// What the provider is to be told that the model said, where that is not `shown`.
    pub truth: Option<Vec<Block>>,
}

pub(super) struct HandOff {
    pub agent: String,
    pub tool: String,
}

/// For each wish, the tools that it may mean, the likeliest first.
pub(super) type Matches = HashMap<String, Vec<usize>>;

pub(super) struct Judge<'a> {
    pub plan: &'a mut Plan,
    pub ladder: &'a Ladder,
    pub matches: &'a Matches,
    /// The agents that have had the user's message, and cannot be handed it again.
    pub busy_agents: &'a HashSet<String>,
    /// Grows by the tools that the model needed and had not been shown.
    pub missed: &'a mut Vec<String>,
}

impl Judge<'_> {
    /// `step` is the one that the ladder has taken for these findings.
    pub fn verdict(mut self, findings: Findings, step: Step) -> Verdict {
        if findings.blocks.iter().any(|block| self.plan.request().format().is_compaction(block)) {
            self.plan.compact();
        }
        if step == Step::GiveUp {
            return Verdict::Deliver(self.give_up(findings));
        }
        let (mut replies, mut places, mut hand_off) = (Vec::new(), Vec::new(), None);
        for (at, (call, finding)) in findings.calls().enumerate() {
            if let Some(reply) = self.reply_to(finding, &mut hand_off) {
                replies.push(Reply { call: Some(call.clone()), ..reply });
                places.push(at);
            }
        }
        if step == Step::Deliver {
            self.plan.answer_later(&findings.blocks, replies, places);
            return Verdict::Deliver(deliver(&findings, |finding| match finding {
                Finding::Sound(real) => Some(real.clone()),
                Finding::Wishes(_) | Finding::Faulty(_) => None,
            }));
        }
        if !findings.loose_wishes.is_empty() {
            join(&mut replies, self.grant(&findings.loose_wishes, &mut hand_off));
        }
        if let Some(hand_off) = hand_off {
            return Verdict::HandOff(hand_off);
        }
        if step == Step::Reroute && !self.ladder.can_reroute() {
            join(&mut replies, Reply { text: prompts::NO_MORE_TOOLS.to_owned(), ..Reply::default() });
        }
        self.plan.exchange(&findings.blocks, replies);
        Verdict::AskAgain
    }

    /// `None` for a call that the client answers.
    fn reply_to(&mut self, finding: &Finding, hand_off: &mut Option<HandOff>) -> Option<Reply> {
        match finding {
            Finding::Sound(real) => {
                let tool = real.call().and_then(|call| self.plan.request().tools().position(&call.name));
                tool.into_iter().for_each(|tool| self.note_if_missed(tool));
                None
            }
            Finding::Wishes(wishes) => Some(self.grant(wishes, hand_off)),
            Finding::Faulty(Faulty { tool, fault, may_be_emptied, .. }) => {
                self.note_if_missed(*tool);
                let is_declared_now = *may_be_emptied && self.may_pay_for_a_declaration() && self.plan.declare(*tool);
                let is_known = self.plan.offer().is_shown(*tool) && !is_declared_now;
                let given = if is_known { Reply::default() } else { self.plan.admit(&[*tool]) };
                Some(Reply { text: format!("{}\n{}", prompts::not_run(fault), given.text).trim().to_owned(), ..given })
            }
        }
    }

    fn may_pay_for_a_declaration(&self) -> bool {
        let request = self.plan.request();
        request.view().empties_open_objects || request.context().settings().native_premium > 0.0
    }

    fn note_if_missed(&mut self, tool: usize) {
        let name = self.plan.request().name(tool);
        if !self.plan.offer().is_shown(tool) && self.missed.iter().all(|missed| missed != name) {
            self.missed.push(name.to_owned());
        }
    }

    /// Loads what the model asks for, as far as it may have it.
    fn grant(&mut self, wishes: &[String], hand_off: &mut Option<HandOff>) -> Reply {
        let (mut tools, mut lines) = (Vec::new(), Vec::new());
        let (wishes, unread): (Vec<&str>, Vec<&str>) =
            wishes.iter().map(String::as_str).partition(|wish| wish.is_empty() || self.matches.contains_key(*wish));
        lines.extend((!unread.is_empty()).then(|| prompts::not_looked_up(&unread)));
        for wish in wishes {
            let Some(found @ [best, ..]) = self.matches.get(wish).map(Vec::as_slice) else {
                lines.push(prompts::not_found(wish));
                continue;
            };
            let request = self.plan.request();
            let name = request.name(*best);
            let owner = request.tools().at(*best).agent().unwrap_or_default();
            match request.permitted().access(*best) {
                Access::Forbidden => {
                    lines.push(prompts::forbidden(&[name]));
                    continue;
                }
                Access::Elsewhere if self.busy_agents.contains(owner) => lines.push(prompts::someone_elses(name)),
                Access::Elsewhere => {
                    lines.push(prompts::ASK_ALONE.to_owned());
                    hand_off.get_or_insert(HandOff { agent: owner.to_owned(), tool: name.to_owned() });
                }
                Access::Available | Access::Required => {
                    tools.extend(found.iter().filter(|tool| request.permitted().contains(**tool)));
                }
            }
            self.note_if_missed(*best);
            self.plan.allow_again(*best);
        }
        tools.sort_unstable();
        tools.dedup();
        let given = self.plan.grant(&tools);
        let text = format!("{}\n{}", given.text, lines.join("\n")).trim().to_owned();
        Reply { text: if text.is_empty() && given.load.is_empty() { prompts::not_found("") } else { text }, ..given }
    }

    /// Faulty calls go out as they would without us; wishes become plain text.
    fn give_up(self, findings: Findings) -> Delivery {
        let (mut replies, mut places) = (Vec::new(), Vec::new());
        for (at, (call, finding)) in findings.calls().enumerate() {
            if matches!(finding, Finding::Wishes(_) | Finding::Faulty(Faulty { block: None, .. })) {
                replies.push(Reply {
                    call: Some(call.clone()),
                    text: prompts::NOT_LOADED.to_owned(),
                    ..Reply::default()
                });
                places.push(at);
            }
        }
        self.plan.answer_later(&findings.blocks, replies, places);
        let mut delivery = deliver(&findings, |finding| match finding {
            Finding::Faulty(faulty) => faulty.block.clone(),
            Finding::Sound(_) | Finding::Wishes(_) => None,
        });
        if delivery.shown.iter().all(|block| block.call().is_none()) {
            let request = self.plan.request();
            let miscalled = findings.calls().filter_map(|(_, finding)| match finding {
                Finding::Faulty(faulty) => Some(request.name(faulty.tool)),
                Finding::Sound(_) | Finding::Wishes(_) => None,
            });
            let wishes = findings.wishes().chain(miscalled).take(QUOTED_WISHES);
            let wishes: Vec<&str> = wishes.map(|wish| head(wish, QUOTED_BYTES)).collect();
            let parting = if delivery.shown.iter().any(|block| block.text().is_some()) { "\n\n" } else { "" };
            let text = prompts::given_up(&wishes, is_chinese(request.context().for_rewrites(None).input()));
            let block = request.format().text_block(None, &format!("{parting}{text}"));
            delivery.shown.push(block.clone());
            delivery.held.push(block);
            // The provider goes on from the model's own words, to which its reasoning belongs.
            delivery.truth = Some(if findings.blocks.is_empty() { delivery.shown.clone() } else { findings.blocks });
        }
        delivery
    }
}

/// Adds `more` to the last reply: Gemini and Mistral refuse a note that follows a result.
fn join(replies: &mut Vec<Reply>, more: Reply) {
    let Some(last) = replies.last_mut() else { return replies.push(more) };
    last.text = format!("{}\n{}", last.text, more.text).trim().to_owned();
    last.load.extend(more.load);
}

/// `real` says what the client gets of each call.
fn deliver(findings: &Findings, real: impl Fn(&Finding) -> Option<Block>) -> Delivery {
    let (mut shown, mut held, mut is_edited) = (Vec::new(), Vec::new(), findings.is_respelled);
    for (at, visible) in findings.sieved.visible.iter().enumerate() {
        let block = findings.of_blocks[at].as_ref().map_or_else(|| visible.clone(), &real);
        is_edited |= block.as_ref().is_none_or(|block| block.kind != findings.blocks[at].kind);
        held.extend(block.clone().filter(|_| !findings.sieved.live.contains(&at)));
        shown.extend(block);
    }
    Delivery { shown, held, truth: is_edited.then(|| findings.blocks.clone()) }
}
