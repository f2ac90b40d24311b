//! Fuses the evidence into a chance for each tool, and cuts the ranking where the chances run out.
//!
//! Every signal is in standard deviations over the catalog, so the weights hold for any catalog.

use std::sync::LazyLock;

use ndarray::Array1;
use regex::Regex;

use super::semantic::Semantic;
use super::terms::distinct_terms;
use super::{Pick, Query, Reason, Selection, Selector};
use crate::embed::Embedding;
use crate::learn::Experience;
use crate::text::tokens;

/// Makes the softmax of the scores about the chance of being needed.
const TEMPERATURE: f32 = 1.5;
/// Below this chance a tool is not worth its tokens.
const FLOOR: f32 = 0.0002;
/// The router is unsure when more of the chance than this lies outside its picks.
const UNSURE: f32 = 0.1;
/// A request of this many terms halves the weight of what was said before it.
const SELF_CONTAINED_TERMS: f32 = 8.0;
const CONTEXT_DECAY: f32 = 0.7;
const RECENT_CALLS: usize = 4;
const LEARNED_WEIGHT: f32 = 4.0;
const MAX_LEARNED_BONUS: f32 = 8.0;

static PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?:^|[\s'"`(])(?:(?:~|\.\.?)?/[\w.\-]+/|[A-Za-z]:\\|[\w\-]{2,}\.[a-z]{2,4}(?:$|[^\w./@]|\.(?:\s|$)))"#,
    )
    .expect("a valid pattern")
});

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

pub(super) fn standardized(values: Array1<f32>) -> Array1<f32> {
    let (mean, deviation) = (values.mean().unwrap_or(0.0), deviation(&values));
    (values - mean) / (deviation + 1e-6)
}

fn deviation(values: &Array1<f32>) -> f32 {
    if values.is_empty() { 0.0 } else { values.std(0.0) }
}

pub(super) fn softmax(values: Array1<f32>) -> Array1<f32> {
    let most = values.fold(f32::MIN, |most, value| most.max(*value));
    let powers = values.mapv(|value| (value - most).exp());
    let total = powers.sum().max(f32::MIN_POSITIVE);
    powers / total
}

/// Positions from the greatest value to the least; equal ones keep the catalog's order.
pub(super) fn descending(values: &Array1<f32>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|a, b| values[*b].total_cmp(&values[*a]));
    order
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

        let ranking =
            Ranker { selector: self, semantic: self.semantic().filter(|_| evidence.embeddings), evidence, open: &open }
                .rank(query);
        let mut rest: Vec<usize> = ranking.order.iter().copied().filter(|at| open[*at]).collect();
        let likely = rest.iter().filter(|at| ranking.chances[**at] >= FLOOR).count();
        let count = likely
            .max(self.limits.max_tools.div_ceil(2))
            .min(self.limits.max_tools.saturating_sub(asked_for))
            .min(rest.len());
        let mut budget = self.limits.token_budget;
        if let Some(left) = &mut budget {
            *left = left.saturating_sub(picks[..asked_for].iter().map(|pick| self.tokens_of(pick.position)).sum());
        }
        let mut fits = |at: usize| {
            budget.as_mut().is_none_or(|left| left.checked_sub(self.tokens_of(at)).map(|less| *left = less).is_some())
        };
        let ranked: Vec<usize> = rest.extract_if(..count, |at| fits(*at)).collect();
        picks.extend(ranked.iter().map(|&at| self.pick(at, ranking.reason(self, at), ranking.chances[at].min(1.0))));
        let unsure = rest.iter().map(|at| ranking.chances[*at]).sum::<f32>() > UNSURE;
        Selection { picks, rest, unsure, settled: false }
    }

    pub(crate) fn pick(&self, position: usize, reason: Reason, confidence: f32) -> Pick {
        Pick { position, tool: self.catalog.at(position).clone(), reason, confidence }
    }

    fn tokens_of(&self, position: usize) -> usize {
        tokens(crate::json::Json::from(self.catalog.at(position).simplified().definition("parameters")).as_str())
    }
}

struct Ranker<'a> {
    selector: &'a Selector,
    semantic: Option<&'a Semantic>,
    evidence: Evidence<'a>,
    /// Tools that no rule has picked or forbidden.
    open: &'a [bool],
}

struct Ranking {
    chances: Array1<f32>,
    order: Vec<usize>,
    terms: Vec<String>,
    /// Each signal, under the reason that it stands for.
    signals: Vec<(Reason, Array1<f32>)>,
    /// Tools that owe their chance to something other than their score.
    lifted: Vec<Option<Reason>>,
}

impl Ranking {
    fn reason(&self, selector: &Selector, tool: usize) -> Reason {
        let strongest =
            || self.signals.iter().max_by(|a, b| a.1[tool].total_cmp(&b.1[tool])).map(|(reason, _)| reason.clone());
        match self.lifted[tool].clone().or_else(strongest) {
            Some(Reason::Words(_)) | None => match selector.bm25.shared(&self.terms, tool) {
                words if words.is_empty() => Reason::Context,
                words => Reason::Words(words),
            },
            Some(reason) => reason,
        }
    }
}

impl Ranker<'_> {
    fn rank(&self, query: &Query) -> Ranking {
        let terms = distinct_terms(&query.request);
        let embedding =
            self.semantic.filter(|_| !query.request.is_empty()).and_then(|semantic| semantic.embed(&query.request));
        let mut signals = vec![
            (Reason::Words(Vec::new()), self.lexical(&terms)),
            (Reason::Context, self.context(query, terms.len())),
        ];
        signals.extend(
            self.semantic.zip(embedding.as_ref()).map(|(semantic, text)| (Reason::Meaning, semantic.scores(text))),
        );
        let mut scores = signals.iter().fold(self.zeros(), |sum, (_, signal)| sum + signal);
        if self.selector.limits.stages.bm25 {
            // Tools that resemble the leaders tend to be needed with them.
            scores += &(standardized(self.selector.bm25.likeness(&softmax(&scores / 2.0))) * 0.25);
        }

        let mut hints = Vec::new();
        if PATH.is_match(&query.request) {
            hints.extend(
                ["read file", "write file"]
                    .map(|task| (Reason::Path, self.chances(&self.plain(task, false), 0.5) * 0.1)),
            );
        }
        hints.extend(
            query
                .progress
                .as_ref()
                .map(|text| (Reason::Context, self.chances(&self.plain(text, true), TEMPERATURE) * 0.5)),
        );
        let lift = |scores: &Array1<f32>| {
            let (mut chances, mut lifted) = (self.chances(scores, TEMPERATURE), vec![None; scores.len()]);
            for (reason, hinted) in &hints {
                for at in 0..chances.len() {
                    if hinted[at] > chances[at] {
                        (chances[at], lifted[at]) = (hinted[at], Some(reason.clone()));
                    }
                }
            }
            (chances, lifted)
        };

        let (mut chances, mut lifted) = lift(&scores);
        let mut order = descending(&chances);
        if let Some(bonus) = embedding.and_then(|text| self.learned(query, &text, &chances)) {
            // Whatever traffic taught, the better half of the untaught picks stays.
            let safe = order[..self.selector.limits.max_tools.div_ceil(2).min(order.len())].to_vec();
            (chances, lifted) = lift(&(scores + &bonus));
            let mut priority = chances.clone();
            safe.iter().for_each(|at| priority[*at] += 1.0);
            safe.iter().for_each(|at| chances[*at] = chances[*at].max(FLOOR));
            order = descending(&priority);
            signals.push((Reason::Learned, bonus));
        }
        Ranking { chances, order, terms, signals, lifted }
    }

    fn zeros(&self) -> Array1<f32> {
        Array1::zeros(self.open.len())
    }

    fn chances(&self, scores: &Array1<f32>, temperature: f32) -> Array1<f32> {
        softmax(
            scores
                .iter()
                .zip(self.open)
                .map(|(score, open)| if *open { score / temperature } else { f32::MIN })
                .collect(),
        )
    }

    /// The floor under the deviation keeps one stray word from looking like strong evidence.
    fn lexical(&self, terms: &[String]) -> Array1<f32> {
        if !self.selector.limits.stages.bm25 {
            return self.zeros();
        }
        let scores = self.selector.bm25.scores(terms);
        let scale = deviation(&scores).max((scores.len() as f32 + 1.0).ln() / 2.0);
        scores / scale
    }

    /// Scores a text by itself, with or without its tokens' votes.
    fn plain(&self, text: &str, votes: bool) -> Array1<f32> {
        let meaning = self.semantic.and_then(|semantic| {
            let text = semantic.embed(text)?;
            Some(if votes { semantic.scores(&text) } else { semantic.closeness(&text.vector) })
        });
        self.lexical(&distinct_terms(text)) + meaning.unwrap_or_else(|| self.zeros())
    }

    /// Earlier messages rescue "yes, book it" and mislead when the topic changes, so they count by
    /// how little the request says.
    fn context(&self, query: &Query, request_terms: usize) -> Array1<f32> {
        let (mut words, mut meaning, mut readable) = (self.zeros(), self.zeros(), 0.0);
        for (text, weight) in
            query.earlier.iter().zip(std::iter::successors(Some(1.0), |weight| Some(weight * CONTEXT_DECAY)))
        {
            if self.selector.limits.stages.bm25 {
                words.scaled_add(weight, &self.selector.bm25.scores(&distinct_terms(text)));
            }
            if let Some((semantic, text)) = self.semantic.and_then(|semantic| Some((semantic, semantic.embed(text)?))) {
                meaning.scaled_add(weight * text.readable, &semantic.vectors.dot(&text.vector));
                readable += text.readable / query.earlier.len() as f32;
            }
        }
        let said = (standardized(words) * 2.0 + standardized(meaning) * readable)
            * (SELF_CONTAINED_TERMS / (SELF_CONTAINED_TERMS + request_terms as f32));
        let mut like_a_call = self.zeros();
        for &call in query.called.iter().take(RECENT_CALLS).filter(|_| self.selector.limits.stages.bm25) {
            let mut only = self.zeros();
            only[call] = 1.0;
            like_a_call.zip_mut_with(&self.selector.bm25.likeness(&only), |most, likeness| *most = most.max(*likeness));
        }
        said + standardized(like_a_call) * 0.5
    }

    fn learned(&self, query: &Query, text: &Embedding, chances: &Array1<f32>) -> Option<Array1<f32>> {
        let experience = self.evidence.experience?;
        let mut gain = (standardized(experience.vectors.dot(&text.vector)) - self.semantic?.closeness(&text.vector))
            .mapv(|gain| gain.max(0.0))
            * text.readable;
        for (tool, companions) in experience.companions.iter().enumerate() {
            let presence = if query.called.first() == Some(&tool) { 1.0 } else { chances[tool] };
            companions.iter().for_each(|(other, share)| gain[*other] += presence * share);
        }
        Some(gain.mapv(|gain| (gain * LEARNED_WEIGHT).min(MAX_LEARNED_BONUS)))
    }
}
