//! Things in a request that call for a tool without describing it: a path, a link, a relative date.

use std::sync::LazyLock;

use regex::RegexSet;

use super::scorer::Scorer;
use super::scores::{Scores, Signal, descending, softmax, standardized};
use super::selection::Reason;
use super::terms::distinct_terms;

/// A cue lifts this many tools for each task, if their cosine with the task is high enough.
const TOOLS_PER_TASK: usize = 2;
const MIN_COSINE: f32 = 0.3;

struct Cue {
    pattern: &'static str,
    reason: Reason,
    /// What the tools that it calls for do.
    tasks: &'static [&'static str],
    /// About how often the best tool for a task is then needed.
    chance: f32,
}

static CUES: [Cue; 3] = [
    Cue {
        pattern: r#"(?:^|[\s'"`(])(?:(?:~|\.\.?)?/[\w.\-]+/|[A-Za-z]:\\|[\w\-]{2,}\.[a-z]{2,4}(?:$|[^\w./@]|\.(?:\s|$)))"#,
        reason: Reason::Path,
        tasks: &["read file", "write file"],
        chance: 0.1,
    },
    Cue { pattern: "https?://", reason: Reason::Link, tasks: &["fetch web page url"], chance: 0.1 },
    // A model does not know what day it is.
    Cue {
        pattern: r"(?i-u:\b(?:today|tonight|tomorrow|yesterday|(?:next|last|this|past) (?:\d+ ?\w*|week|weekend|month|year|\w+day)s?)\b)|[今明昨后]天|[上下本这]个?(?:周|星期|月)",
        reason: Reason::Date,
        tasks: &["current date and time"],
        chance: 0.03,
    },
];

static PATTERNS: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(CUES.iter().map(|cue| cue.pattern)).expect("valid patterns"));

/// The chances that the cues in `request` give.
pub(super) fn hints(scorer: Scorer, request: &str) -> Vec<Signal> {
    let mut hints = Vec::new();
    for cue in PATTERNS.matches(request).into_iter().map(|at| &CUES[at]) {
        for task in cue.tasks {
            hints.push(Signal { reason: cue.reason.clone(), scores: best_for(scorer, task) * cue.chance });
        }
    }
    hints
}

/// The chances of the few tools that do `task`, if any does.
fn best_for(scorer: Scorer, task: &str) -> Scores {
    let lexical = scorer.lexical(&distinct_terms(task));
    let cosines = scorer.semantic.and_then(|semantic| Some(semantic.vectors.tools.dot(&semantic.embed(task)?.vector)));
    let fits = |at: usize| cosines.as_ref().map_or(lexical[at] > 0.0, |cosines| cosines[at] > MIN_COSINE);
    let chances = softmax((&lexical + cosines.clone().map_or_else(|| scorer.zeros(), standardized)) * 2.0);
    let mut best = scorer.zeros();
    for at in descending(&chances).into_iter().take(TOOLS_PER_TASK).filter(|at| fits(*at)) {
        best[at] = chances[at];
    }
    best
}
