//! Requests: their paths, their tools and their bodies.

use http::{HeaderMap, StatusCode, Uri};

use super::keys::{either, spelling};
use super::{Gemini, content};
use crate::catalog::Tool;
use crate::conversation::{Message, Role};
use crate::json::{Json, Object, object};
use crate::untrimmed::Untrimmed;
use crate::wire::format::{Api, History, Requests, ToolLists};
use crate::wire::{Effect, Endpoint, Framing, Obstacle, Patch, Request, Shape, Vendor, View};

/// A request to count tokens wraps the request that it counts.
const WRAPPER: [&str; 2] = ["generateContentRequest", "generate_content_request"];

const SYSTEM: [&str; 2] = ["systemInstruction", "system_instruction"];

fn unwrapped(body: &Object) -> Object {
    Some(either(body, WRAPPER)).filter(|inner| !inner.is_empty()).unwrap_or_else(|| body.clone())
}

impl Api for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn vendor(&self) -> Vendor {
        Vendor::Gemini
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        match path.rsplit_once(':').or_else(|| path.rsplit_once("%3A"))?.1 {
            "generateContent" | "streamGenerateContent" => Some(Endpoint::Generate),
            "countTokens" => Some(Endpoint::CountTokens),
            _ => None,
        }
    }

    fn model_in(&self, path: &str) -> Option<String> {
        path.rsplit('/').next()?.split([':', '%']).next().map(str::to_owned)
    }

    fn claims(&self, uri: &Uri, headers: &HeaderMap) -> bool {
        headers.contains_key("x-goog-api-key")
            || headers.contains_key("x-goog-api-client")
            || uri.path().contains("/v1beta")
    }

    fn disputed_version(&self) -> Option<&'static str> {
        Some("v1beta")
    }

    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object) {
        let bounded = |body: Object, tokens| body.with("generationConfig", object! {"maxOutputTokens": tokens});
        (
            format!("/v1beta/models/{}:generateContent", model.trim_start_matches("models/")),
            max_tokens.into_iter().fold(object! {}, bounded),
        )
    }

    fn streamed(&self, path: &str, body: Object) -> (String, Object) {
        (path.replace(":generateContent", ":streamGenerateContent?alt=sse"), body)
    }

    fn key_header(&self) -> (&'static str, &'static str) {
        ("x-goog-api-key", "")
    }

    fn error(&self, status: StatusCode, message: &str) -> Object {
        let name = match status.as_u16() {
            401 => "UNAUTHENTICATED",
            404 => "NOT_FOUND",
            429 => "RESOURCE_EXHAUSTED",
            408 | 504 => "DEADLINE_EXCEEDED",
            500.. => "UNAVAILABLE",
            _ => "INVALID_ARGUMENT",
        };
        object! {"error": object! {"code": u64::from(status.as_u16()), "message": message, "status": name}}
    }
}

impl ToolLists for Gemini {
    fn shape(&self, entry: &Object) -> Shape {
        let key = spelling(entry, ["functionDeclarations", "function_declarations"]);
        if entry.has(key) {
            return Shape::Group { key, namespace: None };
        }
        let schema_key = ["parametersJsonSchema", "parameters_json_schema"].into_iter().find(|key| entry.has(key));
        Shape::Function { wrapper: None, schema_key: schema_key.unwrap_or("parameters"), prune: true }
    }

    fn declare(&self, tool: &Tool) -> Json {
        tool.definition("parametersJsonSchema").into()
    }

    /// The format has no such thing.
    fn as_strict(&self, entry: &Json) -> Json {
        entry.clone()
    }

    fn tool_list(&self, entries: Vec<Json>) -> Json {
        [object! {"functionDeclarations": entries}].into()
    }

    fn max_tools(&self) -> usize {
        512
    }

    fn tool_keys(&self) -> &'static [&'static str] {
        &["tools", "toolConfig", "tool_config"]
    }
}

impl Requests for Gemini {
    fn read(&self, body: &Object, uri: &Uri) -> Option<View> {
        let body = unwrapped(body);
        let items = body.get("contents").filter(|contents| contents.is_array())?.items();
        let messages: Vec<Message> = items.iter().map(|item| self.read_item(item)).collect();
        let calling =
            either(&either(&body, ["toolConfig", "tool_config"]), ["functionCallingConfig", "function_calling_config"]);
        let generation = either(&body, ["generationConfig", "generation_config"]);
        let is_answered = messages.last().is_some_and(|last| last.role == Role::Assistant);
        let only_reviews = is_answered && self.endpoint(uri.path()) == Some(Endpoint::CountTokens);
        let obstacle = if body.has(spelling(&body, ["cachedContent", "cached_content"])) {
            Some(Obstacle::HandsOff(Untrimmed::CachedContent))
        } else if generation
            .count(spelling(&generation, ["candidateCount", "candidate_count"]))
            .is_some_and(|count| count > 1)
        {
            Some(Obstacle::NoRetry(Untrimmed::MultipleChoices))
        } else if calling.flag(spelling(&calling, ["streamFunctionCallArguments", "stream_function_call_arguments"]))
            == Some(true)
        {
            Some(Obstacle::NoRetry(Untrimmed::PartialArguments))
        } else {
            (is_answered && !only_reviews).then_some(Obstacle::NoRetry(Untrimmed::Prefill))
        };
        let sse = uri
            .query()
            .is_some_and(|query| query.split('&').any(|pair| matches!(pair, "alt=sse" | "$alt=sse" | "%24alt=sse")));
        let allowed = calling.items(spelling(&calling, ["allowedFunctionNames", "allowed_function_names"]));
        Some(View {
            model: self.model_in(uri.path()).unwrap_or_default(),
            framing: uri.path().ends_with("streamGenerateContent").then_some(if sse {
                Framing::Sse
            } else {
                Framing::Array
            }),
            tool_lists: body.get("tools").cloned().into_iter().collect(),
            system: content::read(&either(&body, SYSTEM)).text,
            forced: calling.text("mode").eq_ignore_ascii_case("any"),
            named: allowed.iter().map(|name| name.text().into()).collect(),
            items,
            messages,
            obstacle,
            only_reviews,
            ..View::default()
        })
    }

    fn write(&self, request: &Request, patch: Patch) -> Json {
        let mut body = unwrapped(&request.body);
        if let Some(tools) = patch.tool_lists.and_then(|mut lists| lists.pop()) {
            body.set("tools", tools);
        }
        if let Some(text) = patch.system {
            let system = either(&body, SYSTEM);
            let parts = [content::parts(&system), vec![object! {"text": text}]].concat();
            body.set(spelling(&body, SYSTEM), system.with("parts", parts));
        }
        if let Some(items) = patch.items {
            body.set("contents", items);
        }
        let wrapper = spelling(&request.body, WRAPPER);
        if request.body.has(wrapper) { request.body.clone().with(wrapper, body) } else { body }.into()
    }

    fn effect(&self, request: &Request) -> Option<Effect> {
        const AT_CLIENT: [&str; 4] = ["functionDeclarations", "function_declarations", "computerUse", "computer_use"];
        let runs_at_client =
            |entry: &Object| entry.members().all(|(key, value)| AT_CLIENT.contains(&&*key) || value.is_null());
        Effect::of(false, !request.body.objects("tools").iter().all(runs_at_client))
    }

    fn may_need_alternation(&self, _: &str) -> bool {
        false
    }
}
