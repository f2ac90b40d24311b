//! Tells a 400 that our rewrite may have caused from one that is the client's to see.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::opening::Start;
use super::plan::Plan;
use crate::ledger::{Reset, Route};

fn pattern(words: &str) -> Regex {
    RegexBuilder::new(words).case_insensitive(true).build().expect("a valid pattern")
}

/// Context length, credentials and rate, which some providers report with a 400.
static FINAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "context[ _](length|window|size|limit)|(prompt|input) is too long|too many (input )?tokens|token count|\
         maximum number of tokens|maximum prompt length|api[ _-]?key|\\bcredentials?\\b|credit balance|\\bquota\\b|rate[ _]limit|\\bbilling\\b|usage limit",
    )
});
static NATIVE: LazyLock<Regex> =
    LazyLock::new(|| pattern("defer_loading|deferred tool|tool_reference|additional_tools"));
static SIGNATURES: LazyLock<Regex> = LazyLock::new(|| {
    pattern("signature|different conversation|encrypted[ _]content|thinking.{0,80}block|'reasoning'|reasoning item")
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fallback {
    NativeRoute,
    Signatures,
    Original,
}

impl Fallback {
    pub fn name(self) -> &'static str {
        match self {
            Self::NativeRoute => "native-route",
            Self::Signatures => "signatures",
            Self::Original => "original",
        }
    }
}

impl Plan {
    /// The fallback for a 400 that says `complaint`. `edited` is whether we sent other than the client did.
    pub fn fallback(&self, complaint: &str, edited: bool) -> Option<Fallback> {
        // The one signature of an answer may have been on a call that the client never saw.
        let is_signable = self.case.has_reasoning() || self.case.called().next().is_some();
        if FINAL.is_match(complaint) {
            None
        } else if self.opening.route == Route::Native && NATIVE.is_match(complaint) {
            Some(Fallback::NativeRoute)
        } else if is_signable && SIGNATURES.is_match(complaint) {
            Some(Fallback::Signatures)
        } else {
            edited.then_some(Fallback::Original)
        }
    }

    /// `wanted` are the tools that the model has asked for so far.
    pub fn start_after(&self, fallback: Fallback, wanted: &[String]) -> Start {
        // Any new opening voids what was signed under the one before.
        let voids = self.case.is_signed() && self.case.recall.latest().is_some();
        Start {
            agent: self.opening.agent.clone(),
            wanted: wanted.to_vec(),
            reset: Some(if voids || fallback == Fallback::Signatures { Reset::Unsigned } else { Reset::Plain }),
            without_native: fallback == Fallback::NativeRoute,
            original: fallback == Fallback::Original,
        }
    }
}
