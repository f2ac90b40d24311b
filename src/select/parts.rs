//! The parts of a request that asks for several things. Ranked as a whole, the part with the most telling words
//! takes every place.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::scorer::Scorer;
use super::scores::{Scores, standardized};
use super::terms::distinct_terms;
use super::word_vectors::Reading;

/// A shorter clause goes with the next.
const MIN_TERMS: usize = 2;
/// Of more clauses, those in the middle count as one: a request stands before or after what is pasted.
const MAX_CLAUSES: usize = 12;
const MAX_PARTS: usize = 6;
/// Clauses whose scores correlate more than this are about one thing.
const SAME_SUBJECT: f32 = 0.35;

static BREAK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[.?!;:,] +|\n+|[。？！；，]| (?i-u:and|then|also|plus) ").expect("a valid pattern"));

pub(super) struct Part<'a> {
    pub text: &'a str,
    pub lexical: Scores,
    pub reading: Option<Reading>,
}

/// Empty for a request with one subject.
pub(super) fn of<'a>(scorer: Scorer, request: &'a str) -> Vec<Part<'a>> {
    let clauses = clauses(request);
    if clauses.len() < 2 {
        return Vec::new();
    }
    let lexical = |range: &Range<usize>| scorer.lexical(&distinct_terms(&request[range.clone()]));
    let mut subjects: Vec<(Range<usize>, Scores)> = Vec::new();
    for clause in clauses {
        let meaning = scorer.closeness_of_words(&request[clause.clone()]).unwrap_or_else(|| scorer.zeros());
        let scores = lexical(&clause) + meaning;
        match subjects.last_mut().filter(|(_, so_far)| correlation(so_far, &scores) > SAME_SUBJECT) {
            Some((range, so_far)) => {
                range.end = clause.end;
                *so_far += &scores;
            }
            None => subjects.push((clause, scores)),
        }
    }
    if subjects.len() < 2 {
        return Vec::new();
    }
    let ranges = at_most(MAX_PARTS, subjects.into_iter().map(|(range, _)| range).collect());
    let part = |range: Range<usize>| {
        let text = request[range.clone()].trim();
        Part { text, lexical: lexical(&range), reading: scorer.read(text) }
    };
    ranges.into_iter().map(part).collect()
}

fn clauses(request: &str) -> Vec<Range<usize>> {
    let mut clauses: Vec<Range<usize>> = Vec::new();
    let (mut start, mut read, mut terms) = (0, 0, 0);
    for end in BREAK.find_iter(request).map(|found| found.end()).chain([request.len()]) {
        if read == 0 && end == request.len() {
            break;
        }
        terms += distinct_terms(&request[read..end]).len();
        read = end;
        if terms >= MIN_TERMS {
            clauses.push(start..end);
            (start, terms) = (end, 0);
        }
    }
    if let Some(last) = clauses.last_mut() {
        last.end = request.len();
    }
    at_most(MAX_CLAUSES, clauses)
}

/// Joins the ranges in the middle.
fn at_most(most: usize, mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let (middle, too_many) = (most / 2, ranges.len().saturating_sub(most));
    if too_many > 0 {
        ranges[middle].end = ranges[middle + too_many].end;
        ranges.drain(middle + 1..=middle + too_many);
    }
    ranges
}

/// 1 where either says nothing, so that such a clause is no part of its own.
fn correlation(one: &Scores, other: &Scores) -> f32 {
    if [one, other].iter().any(|scores| scores.iter().all(|score| *score == 0.0)) {
        return 1.0;
    }
    (standardized(one.clone()) * standardized(other.clone())).mean().unwrap_or(1.0)
}
