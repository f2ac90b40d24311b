//! Picks by rule, and then from the ranking until its chances or the limits run out.

use super::rank::{FLOOR, Ranker};
use super::{Pick, Query, Reason, Selection, Selector};
use crate::learn::Experience;
use crate::text::tokens;

/// The router is unsure when more of the chance than this lies outside its picks.
const UNSURE: f32 = 0.1;

/// What a selection may draw on.
#[derive(Clone, Copy)]
pub(crate) struct Evidence<'a> {
    /// There is time for the model.
    pub embeddings: bool,
    pub experience: Option<&'a Experience>,
    /// Tools that may be picked; all, if `None`.
    pub permitted: Option<&'a [bool]>,
}

impl Evidence<'_> {
    pub const ALL: Self = Self { embeddings: true, experience: None, permitted: None };
}

impl Selector {
    pub(crate) fn select_with(&self, query: &Query, evidence: Evidence) -> Selection {
        let stages = self.limits.stages;
        let hits = if stages.keywords { self.keywords.find(&query.request) } else { Default::default() };
        let in_result =
            query.progress.iter().filter(|_| stages.keywords).flat_map(|text| self.keywords.find(text).tools);
        // A pasted list of every tool's name is no request for all of them.
        let (named, keyed): (Vec<_>, Vec<_>) = hits.tools.into_iter().partition(|(_, reason)| *reason == Reason::Named);
        let named = named
            .into_iter()
            .chain(in_result.filter(|(_, reason)| *reason == Reason::Named))
            .take(self.limits.max_tools.div_ceil(2));

        let mut open = evidence.permitted.map_or_else(|| vec![true; self.catalog.len()], <[bool]>::to_vec);
        let mut picks = Vec::new();
        let mut by_rule = |found: &mut dyn Iterator<Item = (usize, Reason)>| {
            let fresh: Vec<_> = found.filter(|(at, _)| std::mem::take(&mut open[*at])).collect();
            picks.extend(fresh.iter().map(|(at, reason)| self.pick(*at, reason.clone(), 1.0)));
            fresh.len()
        };
        let mut standing = self.always.iter().cloned().chain(query.called.iter().map(|at| (*at, Reason::Called)));
        let asked_for = by_rule(&mut keyed.into_iter().chain(named));
        by_rule(&mut standing);
        if hits.cover_the_text && asked_for > 0 || !stages.bm25 && !stages.embeddings {
            return Selection {
                picks,
                rest: (0..open.len()).filter(|at| open[*at]).collect(),
                unsure: false,
                settled: true,
            };
        }

        let ranking = Ranker::new(self, evidence, &open).rank(query);
        let mut rest: Vec<usize> = ranking.order.iter().copied().filter(|at| open[*at]).collect();
        let likely = rest.iter().filter(|at| ranking.chances[**at] >= FLOOR).count();
        let count = likely
            .max(self.limits.max_tools.div_ceil(2))
            .min(self.limits.max_tools.saturating_sub(asked_for))
            .min(rest.len());
        let mut fits = self.budget_after(&picks[..asked_for].iter().map(|pick| pick.position).collect::<Vec<_>>());
        let ranked: Vec<usize> = rest.extract_if(..count, |at| fits(*at)).collect();
        picks.extend(ranked.iter().map(|&at| self.pick(at, ranking.reason(self, at), ranking.chances[at].min(1.0))));
        let unsure = ranking.chance_of(&rest) > UNSURE;
        Selection { picks, rest, unsure, settled: false }
    }

    /// Puts the LLM's choice first. What the rules picked stays, and the ranked picks make room.
    #[cfg(feature = "turn")]
    pub(crate) fn promote(&self, selection: &mut Selection, chosen: &[usize]) {
        let is_ruled = |pick: &Pick| {
            matches!(
                pick.reason,
                Reason::Pinned | Reason::Structural | Reason::Called | Reason::Keyword(_) | Reason::Named
            )
        };
        let (mut picks, ranked): (Vec<Pick>, Vec<Pick>) =
            std::mem::take(&mut selection.picks).into_iter().partition(is_ruled);
        let asked_for: Vec<usize> = picks
            .iter()
            .filter(|pick| matches!(pick.reason, Reason::Keyword(_) | Reason::Named))
            .map(|pick| pick.position)
            .collect();
        let room = ranked.len().max(chosen.len()).min(self.limits.max_tools.saturating_sub(asked_for.len()));
        let (most, mut fits, mut left_out) = (picks.len() + room, self.budget_after(&asked_for), Vec::new());
        for pick in chosen.iter().map(|at| self.pick(*at, Reason::Chosen, 1.0)).chain(ranked) {
            match picks.iter().any(|other| other.position == pick.position) {
                true => {}
                false if picks.len() < most && fits(pick.position) => picks.push(pick),
                false if !left_out.contains(&pick.position) => left_out.push(pick.position),
                false => {}
            }
        }
        selection.rest.retain(|at| !chosen.contains(at));
        selection.rest.splice(..0, left_out);
        selection.picks = picks;
        selection.unsure &= chosen.is_empty();
    }

    /// Says of one tool after another whether the token budget still has room for it.
    fn budget_after(&self, spent_on: &[usize]) -> impl FnMut(usize) -> bool + use<'_> {
        let mut budget =
            self.limits.token_budget.map(|all| all.saturating_sub(spent_on.iter().map(|at| self.tokens_of(*at)).sum()));
        move |at| {
            budget.as_mut().is_none_or(|left| left.checked_sub(self.tokens_of(at)).map(|less| *left = less).is_some())
        }
    }

    fn pick(&self, position: usize, reason: Reason, confidence: f32) -> Pick {
        Pick { position, tool: self.catalog.at(position).clone(), reason, confidence }
    }

    fn tokens_of(&self, position: usize) -> usize {
        tokens(crate::json::Json::from(self.catalog.at(position).simplified().definition("parameters")).as_str())
    }
}
