//! Fuses the evidence into a chance for each tool.
//!
//! Words and their vectors rank first. The transformer, which takes twenty times as long, runs only
//! where that leaves the router unsure, and not in the middle of a tool loop, where it adds next to nothing.

use super::addresses::in_words;
use super::cues::cues_in;
use super::gist::Gist;
use super::scores::{Scores, descending, deviation, softmax, standardized};
use super::semantic::{Semantic, UNREADABLE, warn_if_unreadable};
use super::terms::distinct_terms;
use super::{Evidence, Query, Reason, Selector};
use crate::learn::Experience;

/// Below this chance a tool is not worth its tokens.
pub(super) const FLOOR: f32 = 0.0002;
/// Words settle a request when they leave less of the chance than this outside the leaders.
const SETTLED: f32 = 0.12;
/// Makes the softmax of the scores about the chance of being needed.
const TEMPERATURE: f32 = 1.5;
/// The weights of BM25 and of the words' vectors beside the transformer, and the temperature of all three.
const BESIDE_THE_MODEL: (f32, f32, f32) = (0.8, 0.4, 1.8);
/// The same in mid-loop, where the request's meaning mostly points to steps that are done.
const IN_MID_LOOP: (f32, f32, f32) = (1.3, 0.2, 1.8);
/// There, the weight of a transformer that has no vectors for words.
const MODEL_IN_MID_LOOP: f32 = 0.4;
/// A cue lifts this many tools for each task, if their cosine with it is this high.
const CUED: (usize, f32) = (2, 0.3);

pub(super) struct Ranker<'a> {
    pub selector: &'a Selector,
    pub gist: Option<&'a Gist>,
    pub semantic: Option<&'a Semantic>,
    experience: Option<&'a Experience>,
    /// Tools that no rule has picked or forbidden.
    open: &'a [bool],
}

/// Scores or chances, under the reason that they stand for.
type Signal = (Reason, Scores);

pub(super) struct Ranking {
    pub chances: Scores,
    pub order: Vec<usize>,
    terms: Vec<String>,
    signals: Vec<Signal>,
    /// Tools that owe their chance to something other than their score.
    lifted: Vec<Option<Reason>>,
}

impl Ranking {
    pub fn chance_of(&self, tools: &[usize]) -> f32 {
        tools.iter().map(|at| self.chances[*at]).sum()
    }

    pub fn reason(&self, selector: &Selector, tool: usize) -> Reason {
        let in_favour = self.signals.iter().filter(|(_, scores)| scores[tool] > 0.0);
        let strongest = in_favour.max_by(|a, b| a.1[tool].total_cmp(&b.1[tool])).map(|(reason, _)| reason.clone());
        match self.lifted[tool].clone().or(strongest) {
            Some(Reason::Words(_)) => Reason::Words(selector.bm25.shared(&self.terms, tool)),
            reason => reason.unwrap_or(Reason::Guess),
        }
    }
}

impl<'a> Ranker<'a> {
    pub fn new(selector: &'a Selector, evidence: Evidence<'a>, open: &'a [bool]) -> Self {
        let semantic = selector.semantic().filter(|_| evidence.embeddings);
        Self { selector, gist: selector.gist.as_ref(), semantic, experience: evidence.experience, open }
    }

    pub fn rank(&self, query: &Query) -> Ranking {
        let (request, in_loop) = (in_words(&query.request), query.progress.is_some());
        let (terms, max_tools) = (distinct_terms(&request), self.selector.limits.max_tools);
        let (lexical, context, mut hints) = (self.lexical(&terms), self.context(query, terms.len()), self.hints(query));
        let signals = |lexical: Scores, meaning: Scores| {
            vec![(Reason::Words(Vec::new()), lexical), (Reason::Context, context.clone()), (Reason::Meaning, meaning)]
        };
        let reading = self.gist.map(|gist| gist.read(&request, &self.selector.bm25));
        let gist = reading.as_ref().map_or_else(|| self.zeros(), |reading| &reading.whole + &reading.votes);
        let readable = reading.as_ref().map_or(1.0, |reading| reading.readable);
        warn_if_unreadable(readable);

        let (words, vectors, mut temperature) = if in_loop { IN_MID_LOOP } else { (1.0, 1.0, TEMPERATURE) };
        let mut signals_in_use = signals(&lexical * words, &gist * vectors);
        let mut scores = self.fused(&signals_in_use);
        let mut ranking = self.ranking(&scores, temperature, &hints);
        let is_sure = reading.is_some() && (in_loop || self.can_stop_at(&ranking, query, &lexical));
        // What is learned is in the transformer's terms, and it can liken texts that it cannot quite read.
        let is_needed = readable >= UNREADABLE && !is_sure || self.experience.is_some();
        let semantic = self.semantic.filter(|_| is_needed && !query.request.is_empty());
        let embedding = semantic.and_then(|semantic| semantic.embed(&request));
        if let Some((semantic, embedding)) = semantic.zip(embedding.as_ref()).filter(|_| !in_loop || !is_sure) {
            let (words, vectors, warmer) = if reading.is_some() { BESIDE_THE_MODEL } else { (words, 0.0, temperature) };
            let meaning = gist * vectors + semantic.scores(embedding) * if in_loop { MODEL_IN_MID_LOOP } else { 1.0 };
            (signals_in_use, temperature) = (signals(lexical * words, meaning), warmer);
            scores = self.fused(&signals_in_use);
            ranking = self.ranking(&scores, temperature, &hints);
        }

        if let Some(experience) = self.experience {
            // Whatever traffic taught, the better two thirds of the untaught picks stay.
            let likely = ranking.order.iter().copied().filter(|at| ranking.chances[*at] >= FLOOR);
            let safe: Vec<usize> = likely.take((2 * max_tools).div_ceil(3)).collect();
            let bonus = experience.bonus(self.semantic.zip(embedding.as_deref()), reading.as_ref());
            hints.push((Reason::Learned, experience.company(&ranking.chances, query.called.first())));
            let mut taught = self.ranking(&(scores + &bonus), temperature, &hints);
            safe.iter().for_each(|at| taught.chances[*at] = taught.chances[*at].max(FLOOR));
            taught.order.sort_by_key(|at| !safe.contains(at));
            signals_in_use.push((Reason::Learned, bonus));
            ranking = taught;
        }
        Ranking { terms, signals: signals_in_use, ..ranking }
    }

    /// Words are good at finding the likely tools, and worse at ordering them. So they settle only a first
    /// message, which gets all its picks: later in a conversation, only the leaders are added.
    fn can_stop_at(&self, ranking: &Ranking, query: &Query, lexical: &Scores) -> bool {
        let (leaders, rest) = ranking.order.split_at(self.selector.limits.max_tools.min(self.open.len().div_ceil(8)));
        query.earlier.is_empty()
            && leaders.first().is_some_and(|first| lexical[*first] > 0.0)
            && ranking.chance_of(rest) < SETTLED
    }

    fn fused(&self, signals: &[Signal]) -> Scores {
        let mut scores = signals.iter().fold(self.zeros(), |sum, (_, signal)| sum + signal);
        if self.selector.limits.stages.bm25 {
            // Tools that resemble the leaders tend to be needed with them.
            scores += &(standardized(self.selector.bm25.likeness(&softmax(&scores / 2.0))) * 0.25);
        }
        scores
    }

    /// Each tool has the chance that its score or a hint gives it, whichever is more.
    fn ranking(&self, scores: &Scores, temperature: f32, hints: &[Signal]) -> Ranking {
        let (mut chances, mut lifted) = (self.chances(scores, temperature), vec![None; scores.len()]);
        for (reason, hinted) in hints {
            for at in 0..chances.len() {
                if self.open[at] && hinted[at] > chances[at] {
                    (chances[at], lifted[at]) = (hinted[at], Some(reason.clone()));
                }
            }
        }
        Ranking { order: descending(&chances), chances, lifted, terms: Vec::new(), signals: Vec::new() }
    }

    pub fn zeros(&self) -> Scores {
        Scores::zeros(self.open.len())
    }

    fn chances(&self, scores: &Scores, temperature: f32) -> Scores {
        let if_open = |(score, open): (&f32, &bool)| if *open { score / temperature } else { f32::MIN };
        softmax(scores.iter().zip(self.open).map(if_open).collect())
    }

    /// The floor under the deviation keeps one stray word from looking like strong evidence.
    pub fn lexical(&self, terms: &[String]) -> Scores {
        if !self.selector.limits.stages.bm25 {
            return self.zeros();
        }
        let scores = self.selector.bm25.scores(terms);
        let scale = deviation(&scores).max((scores.len() as f32 + 1.0).ln() / 2.0);
        scores / scale
    }

    fn hints(&self, query: &Query) -> Vec<Signal> {
        cues_in(&query.request)
            .flat_map(|cue| cue.tasks.iter().map(|task| (cue.reason.clone(), self.best_for(task) * cue.chance)))
            .collect()
    }

    /// The chances of the few tools that do `task`, if any does.
    fn best_for(&self, task: &str) -> Scores {
        let lexical = self.lexical(&distinct_terms(task));
        let cosines = self.semantic.and_then(|semantic| Some(semantic.vectors.dot(&semantic.embed(task)?.vector)));
        let fits = |at: usize| cosines.as_ref().map_or(lexical[at] > 0.0, |cosines| cosines[at] > CUED.1);
        let chances = softmax((&lexical + cosines.clone().map_or_else(|| self.zeros(), standardized)) * 2.0);
        let mut best = self.zeros();
        descending(&chances).into_iter().take(CUED.0).filter(|at| fits(*at)).for_each(|at| best[at] = chances[at]);
        best
    }
}
