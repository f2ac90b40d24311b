//! What one request cost and saved. It holds no credential, and no prompt unless asked to.
//!
//! This is a stored format: add fields with defaults, and rename none.

use std::fmt;
use std::sync::Arc;

use http::HeaderMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::story::{Attempt, Makeup, Opened};
use super::verification::Verification;
use crate::fault::Fault;
use crate::json::Json;
use crate::mode::Mode;
use crate::untrimmed::Untrimmed;
use crate::upstream::Base;
use crate::wire::{Format, Toolset, Usage};

/// The version of the usage log's lines.
pub(crate) const VERSION: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    pub version: u32,
    pub id: String,
    pub time: Timestamp,
    pub format: String,
    pub model: String,
    pub mode: Mode,
    pub status: u16,
    pub milliseconds: f64,
    /// Why no tool was dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Untrimmed>,
    /// The client's tools, and those that the model was shown. In shadow mode: would have been.
    pub tools: Change,
    /// The tokens of the client's tools, and of all that we sent in their place, notes included.
    pub tokens: Change,
    /// The conversation went on with the opening that it had, so a cache could hold it.
    pub continued: bool,
    /// What it takes to price the request that was not sent. `None` where the tools were not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
    /// The tools that this request added.
    pub picks: Vec<Picked>,
    /// The likeliest tools that the first call went without.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub near_misses: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opening: Option<Opened>,
    /// Every call to the provider, refused ones too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// The tools whose calls the client got.
    pub called: Vec<String>,
    /// The tools that the model asked for, or called without having been shown them.
    pub missed: Vec<String>,
    pub reroutes: u32,
    pub repairs: u32,
    /// How we recovered from a refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,
    /// What the provider reported for each call, hidden ones first.
    pub usage: Vec<Usage>,
    /// What the LLM that chose the tools was paid, and its model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chooser: Option<(String, Usage)>,
    /// That LLM was to choose, and gave an error or took too long.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub chooser_failed: bool,
    /// The embeddings were not ready, or the machine was too busy for them.
    pub lexical: bool,
    /// The agents that had the request, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<String>,
    /// What went wrong after the provider had accepted the request, or why it was not reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The path and the body of the request, where prompts are logged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<(String, Json)>,
    /// The digests of the lists of tools that have been taken out of that body, to stand on lines of their own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub request_tools: Vec<String>,
    /// A record with this follows that of its request, and has the same id and time. Its calls are the repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// What `toolsieve mcp` did. `agents` then holds the server of the tool that was called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp: Option<McpEvent>,
    /// The client's tools. They are too many to repeat on every line.
    #[serde(skip)]
    pub toolset: Option<Arc<Toolset>>,
    /// For each of them, whether the model had its definition in the end. Empty where there was no plan.
    #[serde(skip)]
    pub shown: Vec<bool>,
    #[serde(skip)]
    pub whereabouts: Option<Arc<Whereabouts>>,
    /// Our own error, where the answer is one.
    #[serde(skip)]
    pub fault: Option<Fault>,
}

impl Record {
    pub fn new(id: &str, format: &str, status: http::StatusCode) -> Self {
        let (id, format, status) = (id.to_owned(), format.to_owned(), status.as_u16());
        Self { version: VERSION, time: Timestamp::now(), id, format, status, ..Self::default() }
    }

    pub fn of_mcp(event: McpEvent) -> Self {
        Self { mcp: Some(event), ..Self::new("", "mcp", http::StatusCode::OK) }
    }

    /// The start of the record that follows this one where its request is verified.
    pub fn for_verification(&self) -> Self {
        Self {
            time: self.time,
            model: self.model.clone(),
            mode: self.mode,
            whereabouts: self.whereabouts.clone(),
            ..Self::new(&self.id, "verify", http::StatusCode::OK)
        }
    }

    /// The request is answered with an error of ours.
    pub fn refused(&mut self, fault: &Fault) {
        self.status = fault.status().as_u16();
        self.error = Some(fault.message());
        self.fault = Some(fault.clone());
    }
}

impl Record {
    /// Not a count of tokens, or a request to some other path.
    pub fn asks_a_model(&self) -> bool {
        crate::wire::format_named(&self.format).is_some()
    }

    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.status) && self.error.is_none()
    }

    pub fn is_shadow(&self) -> bool {
        self.mode == Mode::Shadow
    }

    /// Whether the model never had the definition of this tool of the client's.
    pub fn omits(&self, tool: &str) -> bool {
        let position = self.toolset.as_ref().and_then(|toolset| toolset.catalog.position(tool));
        position.and_then(|position| self.shown.get(position)) == Some(&false)
    }

    /// How long the client waited for calls that it never saw.
    pub fn hidden_milliseconds(&self) -> f64 {
        let hidden = self.attempts.iter().filter(|attempt| attempt.hidden.is_some());
        hidden.fold(0.0, |sum, attempt| sum + attempt.milliseconds)
    }

    /// The sum of all its calls.
    pub fn billed(&self) -> Usage {
        let sum = |count: fn(&Usage) -> u64| self.usage.iter().map(count).fold(0, u64::saturating_add);
        Usage {
            input: sum(|usage| usage.input),
            cached: Some(sum(|usage| usage.cached.unwrap_or(0))),
            written: sum(|usage| usage.written),
            output: sum(|usage| usage.output),
        }
    }
}

/// Where a request came from and went, for its trace.
pub(crate) struct Whereabouts {
    /// The client's `traceparent` and `tracestate`.
    pub trace: HeaderMap,
    pub format: &'static dyn Format,
    pub upstream: Base,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum McpEvent {
    /// The list of tools was made.
    List,
    Search,
    Call,
    /// A call that did not go to its server.
    Refusal,
}

/// What is sent after the provider has refused our request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Fallback {
    /// A new opening, without the format's own way of adding tools.
    NativeRoute,
    /// A new opening, without the reasoning that was signed before it.
    Signatures,
    /// The client's own request.
    Original,
}

impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub before: usize,
    pub after: usize,
}

impl Change {
    pub fn none(count: usize) -> Self {
        Self { before: count, after: count }
    }
}

/// A request as a provider's cache sees it. Tokens are our own estimates.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Layout {
    /// The digest of the client's tools.
    pub catalog: String,
    /// The digest of the tools that we declared.
    pub opening: String,
    /// The tokens of the system prompt and the messages.
    pub rest: usize,
    /// Those of them that the conversation's last request did not hold.
    pub fresh: usize,
    /// The tokens of the tools that this request gave at the end, behind what is cached.
    pub appended: usize,
    /// The model has answered in this conversation before.
    pub under_way: bool,
    /// As far as the gateway knew, the provider cached such requests.
    pub caches: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub makeup: Option<Makeup>,
    /// The tokens of the client's tools that the conversation has called so far, and of those that always stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needed: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Picked {
    pub tool: String,
    /// A kind of reason, such as `keyword`, without the user's words.
    pub reason: String,
    /// In percent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<u8>,
}
