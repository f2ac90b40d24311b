//! Providers' errors, which have one outline in every format.

use std::sync::LazyLock;

use http::StatusCode;
use regex::{Regex, RegexBuilder};

use crate::json::{Json, Object};
use crate::text::head;

/// Beyond this, a complaint only repeats the request.
const MAX_COMPLAINT_BYTES: usize = 8000;

fn pattern(alternatives: &[&str]) -> Regex {
    RegexBuilder::new(&alternatives.join("|")).case_insensitive(true).build().expect("a valid pattern")
}

/// Context length, credentials, rate and overload, which providers report with any status. These are whole phrases,
/// since a complaint may quote a tool that is about keys or quotas. A phrase that is missing here costs one call.
static FINAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"context[ _](length|window|size|limit)[ _](has been |was |is )?exceeded|maximum (context|prompt) length",
        r"exceed(s|ed)?[ _].{0,40}context[ _](length|window|size|limit)|(prompt|input) (is )?too long",
        r"too many (input )?tokens|maximum number of tokens|token count.{0,40}exceed|token limit (reached|exceeded)",
        r"reduce the length of the messages",
        r"\b(invalid|incorrect|missing|expired)[ _](x-)?api[ _-]?key\b|\bapi[ _]key[ _](is )?(not[ _]valid|invalid|expired)",
        r"\b(invalid|expired|bad) (authentication )?credentials|authentication_error|\bunauthenticated\b",
        r"credit balance|insufficient[ _](quota|balance|credits)|exceeded.{0,30}\bquota\b|quota (is |was )?exceeded",
        r"billing[ _](error|hard[ _]limit|not[ _]active)|(reached|exceeded|hit).{0,40}usage limit|usage_limit_reached",
        r"rate[ _-]limit[ _](error|exceeded|reached)|rate-limited|exceed.{0,40}rate limit|too many requests",
        r"resource_exhausted|\boverloaded(_error)?\b|server_is_overloaded|\bslow_down\b|service[ _]unavailable",
        r"(throttling|serviceunavailable|modeltimeout|servicequotaexceeded|accessdenied)exception",
        // Nor does any rewrite change the model's name, or the thread that a request continues.
        r"model identifier is invalid|model_not_found|\bthread_(not_found|already_continued|continue_in_flight)",
    ])
});

static NATIVE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&["defer_loading", "deferred tool", "tool_reference", "additional_tools"]));

static SIGNATURES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"\b(thought_?)?signatures?\b|different conversation|encrypted[ _]content",
        r"thinking.{0,80}block|'reasoning'|reasoning item",
    ])
});

/// Groq's words.
static UNDECLARED: LazyLock<Regex> = LazyLock::new(|| pattern(&[r"call tool '([^']+)' which was not in request"]));

/// What a provider's complaint is about, as far as its status and its words tell.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Refusal {
    /// No other form of the request would fare better.
    pub is_final: bool,
    /// Only a smaller request would.
    pub is_too_large: bool,
    /// The format's own way of adding tools.
    pub native_route: bool,
    /// Reasoning that was sent back.
    pub signatures: bool,
    /// The tool that the model called, and that the provider did not find in the request.
    pub undeclared: Option<String>,
    /// The provider's words.
    pub complaint: String,
}

impl Refusal {
    /// `status` is a success where the error came inside an answer.
    pub fn read(status: StatusCode, body: &str) -> Self {
        let parsed = ErrorBody::parse(body);
        let status = if status.is_success() { parsed.status() } else { Some(status.as_u16()) };
        let complaint = head(&parsed.complaint().unwrap_or_else(|| body.to_owned()), MAX_COMPLAINT_BYTES).to_owned();
        let native_route = NATIVE.is_match(&complaint);
        let is_final = match status {
            Some(300..=399 | 401 | 402 | 407 | 408 | 429 | 503 | 504 | 529) => true,
            // An account may lack just the feature that we use.
            Some(403) => !native_route,
            _ => FINAL.is_match(&complaint),
        };
        Self {
            is_final,
            is_too_large: status == Some(413),
            native_route,
            signatures: SIGNATURES.is_match(&complaint),
            undeclared: UNDECLARED.captures(&complaint).map(|found| found[1].to_owned()),
            complaint,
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

    /// Whether `answer`, which came with a good status, reports an error all the same.
    pub fn is_in(answer: &Object) -> bool {
        error_in(answer).is_some()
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

    fn error(&self) -> Json {
        error_in(&self.0).unwrap_or_else(|| (&self.0).into())
    }

    fn status(&self) -> Option<u16> {
        let error = self.error().open();
        ["status_code", "code", "status"].iter().find_map(|key| error.count(key)?.try_into().ok())
    }

    /// All that the error says in its own words.
    fn complaint(&self) -> Option<String> {
        let mut words = Vec::new();
        collect_words(&self.error(), 0, &mut words);
        (!words.is_empty()).then(|| words.join("\n"))
    }
}

/// Responses has it inside the response, and OpenRouter may have it inside a choice.
fn error_in(body: &Object) -> Option<Json> {
    let holders = [body.clone(), body.open("response")].into_iter().chain(body.objects("choices"));
    holders
        .filter_map(|holder| holder.get("error").cloned())
        .find(|error| error.is_object() || !error.text().is_empty())
}

fn collect_words(value: &Json, depth: usize, words: &mut Vec<String>) {
    const MAX_DEPTH: usize = 5;
    /// These repeat the request or the answer, which may speak of anything.
    const ECHOES: [&str; 4] = ["input", "body", "request", "failed_generation"];
    if value.is_string() {
        words.push(value.text().into());
    } else if depth < MAX_DEPTH {
        let opened = value.open();
        let members = opened.members().filter(|(key, _)| !ECHOES.contains(&&**key)).map(|(_, member)| member.clone());
        members.chain(value.items()).for_each(|inner| collect_words(&inner, depth + 1, words));
    }
}
