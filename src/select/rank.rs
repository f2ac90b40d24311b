//! Fuses the evidence into a chance for each tool.
//!
//! Words and their vectors rank first. The transformer, which takes twenty times as long, runs only
//! where that leaves the router unsure, and not in the middle of a tool loop, where it adds next to nothing.

use std::sync::Arc;

use super::addresses::in_words;
use super::evidence::Evidence;
use super::index::Index;
use super::parts::{self, Part};
use super::query::Query;
use super::ranking::{FLOOR, Odds, Ranking};
use super::scorer::Scorer;
use super::scores::{Scores, Signal, softmax, standardized};
use super::selection::Reason;
use super::semantic::{Comparison, Semantic, UNREADABLE, warn_if_unreadable};
use super::terms::distinct_terms;
use super::word_vectors::Reading;
use super::{context, cues, learned};
use crate::embed::{EMBEDDED_BYTES, Embedding};
use crate::learn::Experience;
use crate::text::ends;

/// Words settle a request of the usual length when they leave less of the chance than this outside the leaders.
const SETTLED: f32 = 0.12;
const USUAL_TERMS: f32 = 8.0;
const MOST_UNSETTLED: f32 = 0.3;
/// Words never settle a request of so many parts, and the transformer reads each of them by itself.
const MANY_PARTS: usize = 3;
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
struct Findings<'a> {
    terms: Vec<String>,
    lexical: Scores,
    reading: Option<Reading>,
    context: Scores,
    parts: Vec<Part<'a>>,
}

/// The transformer's scores for the request, and for each of its parts if it has many.
struct Meaning {
    whole: Scores,
    parts: Vec<Scores>,
}

impl<'a> Ranker<'a> {
    pub fn new(index: &'a Index, evidence: Evidence<'a>, open: &'a [bool]) -> Self {
        Self { scorer: Scorer::new(index, evidence.embeddings), experience: evidence.experience, open }
    }

    pub fn rank(&self, query: &Query) -> Ranking {
        let index = self.scorer.index;
        let request = in_words(&query.request);
        let findings = self.findings(query, &request);
        let odds = Odds {
            open: self.open,
            hints: cues::hints(self.scorer, &query.request),
            copies: index.copies.meant_by(query),
            may_change_subject: query.progress.is_none() && !query.earlier.is_empty(),
        };
        let in_loop = query.progress.is_some();
        let has_word_vectors = findings.reading.is_some();
        let mut ranking = self.fuse(&findings, None, if in_loop { MID_LOOP } else { TWO_SIGNALS });
        ranking.settle(&odds);

        let readable = findings.reading.as_ref().map_or(1.0, |reading| reading.readable);
        warn_if_unreadable(readable);
        let words_suffice = has_word_vectors && (in_loop || self.can_stop_at(&ranking, query, &findings));
        // What is learned is in the transformer's terms, and it can liken texts that it cannot quite read.
        let needs_transformer = readable >= UNREADABLE && !words_suffice || self.experience.is_some();
        let semantic = self.scorer.semantic.filter(|_| needs_transformer && !query.request.is_empty());

        let weights = match (in_loop, has_word_vectors) {
            (false, true) => Some(THREE_SIGNALS),
            (false, false) => Some(TWO_SIGNALS),
            (true, false) => Some(MID_LOOP),
            (true, true) => None,
        };
        if let Some((semantic, weights)) = semantic.zip(weights)
            && let Some(meaning) = meaning(semantic, &request, &findings.parts)
        {
            ranking = self.fuse(&findings, Some(meaning), weights);
            ranking.settle(&odds);
        }
        if !query.only_matches {
            ranking.add_companions(index, None);
        }
        if let Some(experience) = self.experience {
            let embedding = semantic.and_then(|semantic| semantic.embed(&request));
            let bonus = learned::bonus(experience, semantic.zip(embedding.as_deref()), findings.reading.as_ref());
            let company = learned::company(experience, &ranking.chances, query.called.first().copied());
            self.apply_lessons(&mut ranking, query, odds, bonus, company);
        }
        ranking
    }

    fn findings<'r>(&self, query: &Query, request: &'r str) -> Findings<'r> {
        let terms = distinct_terms(request);
        Findings {
            lexical: self.scorer.lexical(&terms),
            reading: self.scorer.read(request),
            context: context::scores(self.scorer, query, terms.len()),
            parts: if query.progress.is_some() { Vec::new() } else { parts::of(self.scorer, request) },
            terms,
        }
    }

    fn fuse(&self, findings: &Findings, by_transformer: Option<Meaning>, weights: Weights) -> Ranking {
        let meaning = |reading: Option<&Reading>, by_transformer: Option<&Scores>| {
            let mut meaning = self.scorer.zeros();
            if let Some(reading) = reading {
                meaning.scaled_add(weights.word_vectors, &(&reading.whole + &reading.votes));
            }
            if let Some(scores) = by_transformer {
                meaning.scaled_add(weights.transformer, scores);
            }
            meaning
        };
        let whole = meaning(findings.reading.as_ref(), by_transformer.as_ref().map(|meaning| &meaning.whole));
        let signals = vec![
            Signal { reason: Reason::Words(Vec::new()), scores: &findings.lexical * weights.bm25 },
            Signal { reason: Reason::Context, scores: findings.context.clone() },
            Signal { reason: Reason::Meaning, scores: whole },
        ];
        let mut scores = signals.iter().fold(self.scorer.zeros(), |sum, signal| sum + &signal.scores);
        if let Some(bm25) = self.scorer.bm25 {
            let leaders = softmax(&scores / 2.0);
            scores.scaled_add(LIKE_THE_LEADERS, &standardized(bm25.likeness(&leaders)));
        }
        let of_part = |(at, part): (usize, &Part)| {
            let by_transformer = by_transformer.as_ref().map(|meaning| meaning.parts.get(at).unwrap_or(&meaning.whole));
            &part.lexical * weights.bm25 + meaning(part.reading.as_ref(), by_transformer)
        };
        let parts = findings.parts.iter().enumerate().map(of_part).collect();
        Ranking::new(scores, parts, weights.temperature, signals, findings.terms.clone())
    }

    /// Words are good at finding the likely tools, and worse at ordering them. So they settle only a first
    /// message, which gets all its picks: later in a conversation, only the leaders are added.
    fn can_stop_at(&self, ranking: &Ranking, query: &Query, findings: &Findings) -> bool {
        let leaders = self.scorer.index.limits.max_tools.min(self.open.len().div_ceil(8));
        let (leaders, rest) = ranking.order.split_at(leaders);
        // The transformer takes longer over a long request, and adds less to its many words.
        let tolerance = (SETTLED * (findings.terms.len() as f32 / USUAL_TERMS).sqrt()).min(MOST_UNSETTLED);
        query.earlier.is_empty()
            && findings.parts.len() < MANY_PARTS
            && leaders.first().is_some_and(|first| findings.lexical[*first] > 0.0)
            && ranking.chance_of(rest) < tolerance
    }

    /// Whatever traffic taught, the better two thirds of the untaught picks stay.
    fn apply_lessons(&self, ranking: &mut Ranking, query: &Query, mut odds: Odds, bonus: Scores, company: Scores) {
        let likely = ranking.order.iter().copied().filter(|at| ranking.chances[*at] >= FLOOR);
        let safe: Vec<usize> = likely.take((2 * self.scorer.index.limits.max_tools).div_ceil(3)).collect();
        odds.hints.push(Signal { reason: Reason::Learned, scores: company });
        ranking.add(Signal { reason: Reason::Learned, scores: bonus });
        ranking.settle(&odds);
        if !query.only_matches {
            ranking.add_companions(self.scorer.index, self.experience);
        }
        for at in &safe {
            ranking.chances[*at] = ranking.chances[*at].max(FLOOR);
        }
        ranking.order.sort_by_key(|at| !safe.contains(at));
    }
}

/// Many parts are read one by one in place of the whole, where their tokens would colour each other.
fn meaning(semantic: &Semantic, request: &str, parts: &[Part]) -> Option<Meaning> {
    let scores = |comparison: &Comparison| comparison.whole() + comparison.by_tokens();
    if parts.len() < MANY_PARTS {
        return Some(Meaning { whole: scores(&semantic.compare(&*semantic.embed(request)?)), parts: Vec::new() });
    }
    let bytes = if request.len() > EMBEDDED_BYTES { EMBEDDED_BYTES / parts.len() } else { EMBEDDED_BYTES };
    let embedded: Vec<Arc<Embedding>> =
        parts.iter().map(|part| semantic.embed(&ends(part.text, bytes))).collect::<Option<_>>()?;
    let compared: Vec<_> = embedded.iter().map(|part| (&**part, semantic.compare(part))).collect();
    let parts = compared.iter().map(|(_, part)| scores(part)).collect();
    Some(Meaning { whole: scores(&Comparison::joined(&compared)?), parts })
}
