//! Where Messages is served, and what differs there: the paths, the model's place, and the stream.

use aws_smithy_types::base64;

use super::Anthropic;
use super::content::mentions;
use crate::json::{Json, Object, object};
use crate::wire::{Endpoint, Framing, bedrock, vertex};

const STREAMED_INVOKE: &str = "invoke-with-response-stream";
/// Vertex counts at this model's path, for the model in the body.
const COUNTER: &str = "count-tokens";
/// InvokeModel takes deferred tools only with it.
const TOOL_SEARCH_BETA: &str = "tool-search-tool-2025-10-19";

impl Anthropic {
    pub(super) fn endpoint_at(&self, path: &str) -> Option<Endpoint> {
        match self {
            Self::Direct if path.ends_with("/messages/count_tokens") => Some(Endpoint::CountTokens),
            // OpenAI's threads have a `/messages` too.
            Self::Direct => {
                (path.ends_with("/messages") && !path.contains("/threads/") && !path.contains("/completions/"))
                    .then_some(Endpoint::Generate)
            }
            Self::Vertex => {
                let (model, method) = vertex::claude(path)?;
                let endpoint = if model == COUNTER { Endpoint::CountTokens } else { Endpoint::Generate };
                matches!(&*method, "rawPredict" | "streamRawPredict").then_some(endpoint)
            }
            Self::Bedrock => match bedrock::action(path)? {
                "invoke" | STREAMED_INVOKE => Some(Endpoint::Generate),
                bedrock::COUNT => Some(Endpoint::CountTokens),
                _ => None,
            },
        }
    }

    pub(super) fn model_at(&self, path: &str) -> Option<String> {
        match self {
            Self::Direct => None,
            Self::Vertex => vertex::claude(path).map(|(model, _)| model).filter(|model| model != COUNTER),
            Self::Bedrock => bedrock::model(path),
        }
    }

    pub(super) fn framing(&self, path: &str, body: &Object) -> Option<Framing> {
        match self {
            Self::Direct | Self::Vertex => (body.flag("stream") == Some(true)).then_some(Framing::Sse),
            Self::Bedrock => (bedrock::action(path) == Some(STREAMED_INVOKE)).then_some(Framing::Binary),
        }
    }

    /// Vertex's path follows a base URL that names the project and the location.
    pub(super) fn blank_request(&self, model: &str) -> (String, Object) {
        match self {
            Self::Direct => ("/v1/messages".to_owned(), object! {"model": model}),
            Self::Vertex => (
                format!("/publishers/anthropic/models/{model}:rawPredict"),
                object! {"anthropic_version": "vertex-2023-10-16"},
            ),
            Self::Bedrock => (bedrock::path(model, "invoke"), object! {"anthropic_version": "bedrock-2023-05-31"}),
        }
    }

    /// The Messages request in `body`. InvokeModel serves other models too, and a count wraps what it counts.
    pub(super) fn unwrapped(&self, body: &Object) -> Option<Object> {
        if *self != Self::Bedrock {
            return Some(body.clone());
        }
        let inner = match counted(body) {
            Some(encoded) => Object::parse(String::from_utf8(base64::decode(&*encoded.text()).ok()?).ok()?.into())?,
            None => body.clone(),
        };
        inner.has("anthropic_version").then_some(inner)
    }

    /// The `edited` request in the place that it has in `body`.
    pub(super) fn wrapped(&self, body: &Object, mut edited: Object) -> Json {
        if *self != Self::Bedrock {
            return edited.into();
        }
        let mut betas = edited.items("anthropic_beta");
        let defers = edited.get("tools").is_some_and(|tools| mentions(tools, "\"defer_loading\":true"));
        if defers && betas.iter().all(|beta| beta.text() != TOOL_SEARCH_BETA) {
            betas.push(TOOL_SEARCH_BETA.into());
            edited.set("anthropic_beta", betas);
        }
        if counted(body).is_none() {
            return edited.into();
        }
        let input = body.open("input");
        let invocation = input.open("invokeModel").with("body", base64::encode(Json::from(edited).as_str()));
        body.clone().with("input", input.with("invokeModel", invocation)).into()
    }
}

fn counted(body: &Object) -> Option<Json> {
    body.open("input").open("invokeModel").get("body").cloned()
}

/// Whether a guardrail of Bedrock's has stopped the answer that this body or event belongs to.
pub(super) fn is_stopped_by_guardrail(holder: &Object) -> bool {
    holder.is("amazon-bedrock-guardrailAction", "INTERVENED")
}
