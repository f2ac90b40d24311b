//! Providers' errors, which have one outline in every format.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use crate::json::Object;
use crate::text::head;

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

/// What a provider's complaint is about, as far as its words tell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Refusal {
    /// No other form of the request would fare better.
    pub is_final: bool,
    /// The format's own way of adding tools.
    pub native_route: bool,
    /// Reasoning that was sent back.
    pub signatures: bool,
}

impl Refusal {
    pub fn read(complaint: &str) -> Self {
        Self {
            is_final: FINAL.is_match(complaint),
            native_route: NATIVE.is_match(complaint),
            signatures: SIGNATURES.is_match(complaint),
        }
    }
}

/// The body of an error, which is empty where it is no JSON.
pub(crate) struct ErrorBody(Object);

impl ErrorBody {
    /// Gemini may put it into an array.
    pub fn parse(text: &str) -> Self {
        let unwrapped = text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        Self(Object::parse(unwrapped.into()).unwrap_or_default())
    }

    pub fn message(&self) -> Option<String> {
        self.0.open("error").get("message").map(|message| message.text().into())
    }

    /// What names the error without quoting the request.
    pub fn labels(&self) -> Vec<String> {
        let error = self.0.open("error");
        let labels = ["type", "code", "status", "param"].map(|key| head(&error.text(key), 60).to_owned());
        labels.into_iter().filter(|label| !label.is_empty()).collect()
    }

    /// The body, if it has the provider's shape and can so end a stream.
    pub fn into_event(self) -> Option<Object> {
        self.message().map(|_| self.0)
    }
}
