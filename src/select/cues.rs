//! Things in a request that call for a tool without describing it: a path, a link, a relative date.

use std::sync::LazyLock;

use regex::RegexSet;

use super::Reason;

pub(super) struct Cue {
    pattern: &'static str,
    pub reason: Reason,
    /// What the tools that it calls for do.
    pub tasks: &'static [&'static str],
    /// About how often the best tool for a task is then needed.
    pub chance: f32,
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

pub(super) fn cues_in(text: &str) -> impl Iterator<Item = &'static Cue> {
    PATTERNS.matches(text).into_iter().map(|at| &CUES[at])
}
