//! Picks by rule, and then from the ranking until its chances or the limits run out.

use super::evidence::Evidence;
use super::index::Index;
use super::keywords::Hits;
use super::orders;
use super::query::Query;
use super::rank::Ranker;
use super::ranking::FLOOR;
use super::selection::{Pick, Reason, Selection};
use crate::json::Json;
use crate::text::tokens;

/// The router is unsure when more of the chance than this lies outside its picks.
const UNSURE: f32 = 0.1;
/// A system prompt that orders more tools is describing them.
const MAX_ORDERED: usize = 8;

pub(super) fn select(index: &Index, query: &Query, evidence: Evidence) -> Selection {
    let limits = index.limits;
    let mut open = evidence.permitted.map_or_else(|| vec![true; index.catalog.len()], <[bool]>::to_vec);
    let mut by_rule = |found: Vec<(usize, Reason)>| -> Vec<Pick> {
        let fresh = found.into_iter().filter(|(at, _)| std::mem::take(&mut open[*at]));
        fresh.map(|(at, reason)| pick(index, at, reason, 1.0)).collect()
    };
    let hits = asked_for(index, query);
    let mut picks = by_rule(hits.tools);
    let asked_for = picks.len();
    let is_standing = |reason: &Reason| matches!(reason, Reason::Standing(_));
    let always = index.always.iter().filter(|(_, reason)| !(query.only_matches && is_standing(reason)));
    picks.extend(by_rule(always.cloned().collect()));
    picks.extend(by_rule(ordered(index, query)));
    picks.extend(by_rule(query.called.iter().map(|at| (*at, Reason::Called)).collect()));
    if hits.cover_the_text && asked_for > 0 || !limits.stages.bm25 && !limits.stages.embeddings {
        let rest = (0..open.len()).filter(|at| open[*at]).collect();
        return Selection { picks, rest, unsure: false, settled: true };
    }

    let ranking = Ranker::new(index, evidence, &open).rank(query);
    let mut rest: Vec<usize> = ranking.order.iter().copied().filter(|at| open[*at]).collect();
    let likely = rest.iter().filter(|at| ranking.chances[**at] >= FLOOR).count();
    // The last picks are long shots, and give way to the tools that the agent itself needs.
    let is_regular = |pick: &&Pick| matches!(pick.reason, Reason::Standing(_) | Reason::Ordered | Reason::Structural);
    let regulars = picks.iter().filter(is_regular).count();
    let room = limits.max_tools.saturating_sub(asked_for + regulars.min(limits.max_tools / 3)).min(rest.len());
    let count = likely.max(limits.max_tools.div_ceil(2)).min(room);
    let mut budget = Budget::after(index, &picks[..asked_for]);
    for at in rest.extract_if(..count, |at| budget.admits(*at)) {
        picks.push(pick(index, at, ranking.reason(index, at), ranking.chances[at].min(1.0)));
    }
    let unsure = ranking.chance_of(&rest) > UNSURE;
    Selection { picks, rest, unsure, settled: false }
}

/// The tools whose keywords the request holds, and then those that it or the latest result names.
fn asked_for(index: &Index, query: &Query) -> Hits {
    if !index.limits.stages.keywords {
        return Hits::default();
    }
    let is_named = |(_, reason): &(usize, Reason)| *reason == Reason::Named;
    let Hits { tools, cover_the_text } = index.keywords.find(&query.request);
    let (named, mut tools): (Vec<_>, Vec<_>) = tools.into_iter().partition(is_named);
    let in_result = query.progress.iter().flat_map(|text| index.keywords.find(text).tools).filter(is_named);
    // A pasted list of every tool's name is no request for all of them.
    tools.extend(named.into_iter().chain(in_result).take(index.limits.max_tools.div_ceil(2)));
    Hits { tools, cover_the_text }
}

fn ordered(index: &Index, query: &Query) -> Vec<(usize, Reason)> {
    let prompt = query.instructions.iter().map(|part| &**part).filter(|_| index.limits.stages.keywords);
    orders::ordered(prompt, &index.catalog, MAX_ORDERED).into_iter().map(|at| (at, Reason::Ordered)).collect()
}

/// Puts the LLM's choice first. What the rules picked stays, and the ranked picks make room.
#[cfg(feature = "turn")]
pub(super) fn promote(index: &Index, selection: &mut Selection, chosen: &[usize]) {
    let is_asked_for = |pick: &Pick| matches!(pick.reason, Reason::Keyword(_) | Reason::Named);
    let is_ruled = |pick: &Pick| is_asked_for(pick) || pick.reason.is_unasked();
    let (mut picks, ranked): (Vec<Pick>, Vec<Pick>) =
        std::mem::take(&mut selection.picks).into_iter().partition(is_ruled);
    let asked_for: Vec<Pick> = picks.iter().filter(|pick| is_asked_for(pick)).cloned().collect();
    let room = ranked.len().max(chosen.len()).min(index.limits.max_tools.saturating_sub(asked_for.len()));
    let most = picks.len() + room;
    let mut budget = Budget::after(index, &asked_for);
    let mut left_out = Vec::new();
    for pick in chosen.iter().map(|at| pick(index, *at, Reason::Chosen, 1.0)).chain(ranked) {
        if picks.iter().any(|other| other.position == pick.position) {
            continue;
        }
        if picks.len() < most && budget.admits(pick.position) {
            picks.push(pick);
        } else if !left_out.contains(&pick.position) {
            left_out.push(pick.position);
        }
    }
    selection.rest.retain(|at| !chosen.contains(at));
    selection.rest.splice(..0, left_out);
    selection.picks = picks;
    selection.unsure &= chosen.is_empty();
}

fn pick(index: &Index, position: usize, reason: Reason, confidence: f32) -> Pick {
    Pick { position, tool: index.catalog.at(position).clone(), reason, confidence }
}

/// What is left of the token budget, if there is one.
struct Budget<'a> {
    index: &'a Index,
    left: Option<usize>,
}

impl<'a> Budget<'a> {
    fn after(index: &'a Index, spent_on: &[Pick]) -> Self {
        let spent = || spent_on.iter().map(|pick| tokens_of(index, pick.position)).sum();
        Self { index, left: index.limits.token_budget.map(|all| all.saturating_sub(spent())) }
    }

    /// Pays for the tool, if there is room for it.
    fn admits(&mut self, tool: usize) -> bool {
        let Some(left) = &mut self.left else { return true };
        let Some(less) = left.checked_sub(tokens_of(self.index, tool)) else { return false };
        *left = less;
        true
    }
}

fn tokens_of(index: &Index, tool: usize) -> usize {
    tokens(Json::from(index.catalog.at(tool).simplified().definition("parameters")).as_str())
}
