//! Fuses the evidence into a chance for each tool.
//!
//! Words and their vectors rank first. The transformer, which takes twenty times as long, runs only
//! where that leaves the router unsure, and not in the middle of a tool loop, where it adds next to nothing.

use super::addresses::in_words;
use super::evidence::Evidence;
use super::index::Index;
use super::query::Query;
use super::scorer::Scorer;
use super::scores::{Scores, Signal, descending, softmax, standardized};
use super::selection::Reason;
use super::semantic::{UNREADABLE, warn_if_unreadable};
use super::terms::distinct_terms;
use super::word_vectors::Reading;
use super::{context, cues, learned};
use crate::embed::Embedding;
use crate::learn::Experience;

/// Below this chance a tool is not worth its tokens.
pub(super) const FLOOR: f32 = 0.0002;
/// Words settle a request when they leave less of the chance than this outside the leaders.
const SETTLED: f32 = 0.12;
/// Tools that resemble the leaders tend to be needed with them.
const LIKE_THE_LEADERS: f32 = 0.25;

#[derive(Clone, Copy)]
struct Weights {
    bm25: f32,
    word_vectors: f32,
    transformer: f32,
    /// Makes the softmax of the scores about the chance of being needed.
    temperature: f32,
}

/// Before the transformer has run, or with a transformer that has no vectors for words.
const TWO_SIGNALS: Weights = Weights { bm25: 1.0, word_vectors: 1.0, transformer: 1.0, temperature: 1.5 };
const THREE_SIGNALS: Weights = Weights { bm25: 0.8, word_vectors: 0.4, transformer: 1.0, temperature: 1.8 };
/// In mid-loop the request's meaning mostly points to steps that are done.
const MID_LOOP: Weights = Weights { bm25: 1.3, word_vectors: 0.2, transformer: 0.4, temperature: 1.8 };

pub(super) struct Ranker<'a> {
    scorer: Scorer<'a>,
    experience: Option<&'a Experience>,
    /// Tools that no rule has picked or forbidden.
    open: &'a [bool],
}

/// What a query says of each tool, short of running the transformer.
struct Findings {
    terms: Vec<String>,
    lexical: Scores,
    reading: Option<Reading>,
    context: Scores,
    /// Chances that tools have whatever their scores.
    hints: Vec<Signal>,
}

pub(super) struct Ranking {
    pub chances: Scores,
    pub order: Vec<usize>,
    scores: Scores,
    temperature: f32,
    terms: Vec<String>,
    signals: Vec<Signal>,
    /// Tools that owe their chance to something other than their score.
    lifted: Vec<Option<Reason>>,
}

impl Ranking {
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

    /// Gives each open tool the chance that its score or a hint gives it, whichever is more.
    fn settle(&mut self, open: &[bool], hints: &[Signal]) {
        let if_open = |(score, open): (&f32, &bool)| if *open { score / self.temperature } else { f32::MIN };
        self.chances = softmax(self.scores.iter().zip(open).map(if_open).collect());
        self.lifted = vec![None; open.len()];
        for hint in hints {
            for at in (0..open.len()).filter(|at| open[*at]) {
                if hint.scores[at] > self.chances[at] {
                    self.chances[at] = hint.scores[at];
                    self.lifted[at] = Some(hint.reason.clone());
                }
            }
        }
        self.order = descending(&self.chances);
    }
}

impl<'a> Ranker<'a> {
    pub fn new(index: &'a Index, evidence: Evidence<'a>, open: &'a [bool]) -> Self {
        Self { scorer: Scorer::new(index, evidence.embeddings), experience: evidence.experience, open }
    }

    pub fn rank(&self, query: &Query) -> Ranking {
        let request = in_words(&query.request);
        let findings = self.findings(query, &request);
        let in_loop = query.progress.is_some();
        let has_word_vectors = findings.reading.is_some();
        let mut ranking = self.fuse(&findings, None, if in_loop { MID_LOOP } else { TWO_SIGNALS });

        let readable = findings.reading.as_ref().map_or(1.0, |reading| reading.readable);
        warn_if_unreadable(readable);
        let words_suffice = has_word_vectors && (in_loop || self.can_stop_at(&ranking, query, &findings));
        // What is learned is in the transformer's terms, and it can liken texts that it cannot quite read.
        let needs_transformer = readable >= UNREADABLE && !words_suffice || self.experience.is_some();
        let semantic = self.scorer.semantic.filter(|_| needs_transformer && !query.request.is_empty());
        let embedding = semantic.and_then(|semantic| semantic.embed(&request));

        let weights = match (in_loop, has_word_vectors) {
            (false, true) => Some(THREE_SIGNALS),
            (false, false) => Some(TWO_SIGNALS),
            (true, false) => Some(MID_LOOP),
            (true, true) => None,
        };
        if let (Some(semantic), Some(embedding), Some(weights)) = (semantic, &embedding, weights) {
            ranking = self.fuse(&findings, Some(semantic.scores(embedding)), weights);
        }
        if let Some(experience) = self.experience {
            self.apply_lessons(&mut ranking, experience, query, findings, embedding.as_deref());
        }
        ranking
    }

    fn findings(&self, query: &Query, request: &str) -> Findings {
        let terms = distinct_terms(request);
        Findings {
            lexical: self.scorer.lexical(&terms),
            reading: self.scorer.read(request),
            context: context::scores(self.scorer, query, terms.len()),
            hints: cues::hints(self.scorer, &query.request),
            terms,
        }
    }

    fn fuse(&self, findings: &Findings, by_transformer: Option<Scores>, weights: Weights) -> Ranking {
        let mut meaning = self.scorer.zeros();
        if let Some(reading) = &findings.reading {
            meaning.scaled_add(weights.word_vectors, &(&reading.whole + &reading.votes));
        }
        if let Some(scores) = by_transformer {
            meaning.scaled_add(weights.transformer, &scores);
        }
        let signals = vec![
            Signal { reason: Reason::Words(Vec::new()), scores: &findings.lexical * weights.bm25 },
            Signal { reason: Reason::Context, scores: findings.context.clone() },
            Signal { reason: Reason::Meaning, scores: meaning },
        ];
        let mut scores = signals.iter().fold(self.scorer.zeros(), |sum, signal| sum + &signal.scores);
        if let Some(bm25) = self.scorer.bm25 {
            let leaders = softmax(&scores / 2.0);
            scores.scaled_add(LIKE_THE_LEADERS, &standardized(bm25.likeness(&leaders)));
        }
        let mut ranking = Ranking {
            scores,
            signals,
            temperature: weights.temperature,
            terms: findings.terms.clone(),
            chances: Scores::zeros(0),
            order: Vec::new(),
            lifted: Vec::new(),
        };
        ranking.settle(self.open, &findings.hints);
        ranking
    }

    /// Words are good at finding the likely tools, and worse at ordering them. So they settle only a first
    /// message, which gets all its picks: later in a conversation, only the leaders are added.
    fn can_stop_at(&self, ranking: &Ranking, query: &Query, findings: &Findings) -> bool {
        let leaders = self.scorer.index.limits.max_tools.min(self.open.len().div_ceil(8));
        let (leaders, rest) = ranking.order.split_at(leaders);
        query.earlier.is_empty()
            && leaders.first().is_some_and(|first| findings.lexical[*first] > 0.0)
            && ranking.chance_of(rest) < SETTLED
    }

    /// Whatever traffic taught, the better two thirds of the untaught picks stay.
    fn apply_lessons(
        &self,
        ranking: &mut Ranking,
        experience: &Experience,
        query: &Query,
        findings: Findings,
        embedding: Option<&Embedding>,
    ) {
        let likely = ranking.order.iter().copied().filter(|at| ranking.chances[*at] >= FLOOR);
        let safe: Vec<usize> = likely.take((2 * self.scorer.index.limits.max_tools).div_ceil(3)).collect();
        let bonus = learned::bonus(experience, self.scorer.semantic.zip(embedding), findings.reading.as_ref());
        let company = learned::company(experience, &ranking.chances, query.called.first().copied());
        let mut hints = findings.hints;
        hints.push(Signal { reason: Reason::Learned, scores: company });

        ranking.scores += &bonus;
        ranking.signals.push(Signal { reason: Reason::Learned, scores: bonus });
        ranking.settle(self.open, &hints);
        for at in &safe {
            ranking.chances[*at] = ranking.chances[*at].max(FLOOR);
        }
        ranking.order.sort_by_key(|at| !safe.contains(at));
    }
}
