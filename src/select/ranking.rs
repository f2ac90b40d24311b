//! From scores to each tool's chance of being needed.

use super::companions;
use super::copies::Meant;
use super::index::Index;
use super::scores::{Scores, Signal, descending, softmax};
use super::selection::Reason;
use crate::learn::Experience;

/// Below this chance a tool is not worth its tokens.
pub(super) const FLOOR: f32 = 0.0002;
/// The share of the chance that the parts of a request divide among them.
const SHARE_OF_PARTS: f32 = 0.6;
/// What the whole request counts in the scores of a part, which may lean on the others: "and save it".
const WHOLE_IN_A_PART: f32 = 0.3;
/// The chance that nothing said or called before has a bearing on a user's message.
const NEW_SUBJECT: f32 = 0.3;

pub(super) struct Ranking {
    pub chances: Scores,
    pub order: Vec<usize>,
    scores: Scores,
    /// The scores of each part, where the request has several.
    parts: Vec<Scores>,
    temperature: f32,
    terms: Vec<String>,
    signals: Vec<Signal>,
    /// Tools that owe their chance to something other than their score.
    lifted: Vec<Option<Reason>>,
}

/// What decides the chances besides the scores.
pub(super) struct Odds<'a> {
    /// Tools that no rule has picked or forbidden.
    pub open: &'a [bool],
    /// Chances that tools have whatever their scores.
    pub hints: Vec<Signal>,
    pub copies: Meant,
    /// The user has spoken after an earlier exchange, and may have turned to something else.
    pub may_change_subject: bool,
}

impl Ranking {
    /// It has no chances until it is settled. `signals` explain `scores`, and `terms` are the request's.
    pub fn new(scores: Scores, parts: Vec<Scores>, temperature: f32, signals: Vec<Signal>, terms: Vec<String>) -> Self {
        Self {
            chances: Scores::zeros(0),
            order: Vec::new(),
            lifted: Vec::new(),
            scores,
            parts,
            temperature,
            terms,
            signals,
        }
    }

    pub fn add(&mut self, signal: Signal) {
        self.parts.iter_mut().chain([&mut self.scores]).for_each(|scores| *scores += &signal.scores);
        self.signals.push(signal);
    }

    pub fn chance_of(&self, tools: &[usize]) -> f32 {
        tools.iter().map(|at| self.chances[*at]).sum()
    }

    pub fn reason(&self, index: &Index, tool: usize) -> Reason {
        let in_favour = self.signals.iter().filter(|signal| signal.scores[tool] > 0.0);
        let strongest = in_favour.max_by(|a, b| a.scores[tool].total_cmp(&b.scores[tool]));
        match self.lifted[tool].as_ref().or(strongest.map(|signal| &signal.reason)) {
            Some(Reason::Words(_)) => Reason::Words(index.bm25.shared(&self.terms, tool)),
            Some(reason) => reason.clone(),
            None => Reason::Guess,
        }
    }

    /// Gives each open tool the chance that its scores or a hint give it, whichever is more.
    pub fn settle(&mut self, odds: &Odds) {
        let if_open = |(score, open): (&f32, &bool)| if *open { score / self.temperature } else { f32::MIN };
        let chances_of = |scores: &Scores| softmax(scores.iter().zip(odds.open).map(if_open).collect());
        let mut chances = chances_of(&self.scores) * if self.parts.is_empty() { 1.0 } else { 1.0 - SHARE_OF_PARTS };
        for part in &self.parts {
            let scores = part * (1.0 - WHOLE_IN_A_PART) + &self.scores * WHOLE_IN_A_PART;
            chances.scaled_add(SHARE_OF_PARTS / self.parts.len() as f32, &chances_of(&scores));
        }
        if let Some(context) = self.signals.iter().find(|signal| signal.reason == Reason::Context)
            && odds.may_change_subject
        {
            chances = chances * (1.0 - NEW_SUBJECT) + chances_of(&(&self.scores - &context.scores)) * NEW_SUBJECT;
        }
        self.lifted = vec![None; odds.open.len()];
        for hint in &odds.hints {
            for at in (0..chances.len()).filter(|at| odds.open[*at]) {
                if hint.scores[at] > chances[at] {
                    chances[at] = hint.scores[at];
                    self.lifted[at] = Some(hint.reason.clone());
                }
            }
        }
        odds.copies.gather(&mut chances, odds.open);
        self.order = descending(&chances);
        self.chances = chances;
    }

    /// Raises the tools that go with the likeliest.
    pub fn add_companions(&mut self, index: &Index, experience: Option<&Experience>) {
        for (at, gain) in companions::of_leaders(index, &self.chances, &self.order, experience).into_iter().enumerate()
        {
            if gain > self.chances[at] {
                self.lifted[at] = Some(Reason::Companion);
            }
            self.chances[at] += gain;
        }
        self.order = descending(&self.chances);
    }
}
