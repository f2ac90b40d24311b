//! Requests: their paths, their tools and their bodies.

use http::{HeaderMap, StatusCode, Uri};

use super::Converse;
use super::content::{MARKER, extend_cached, words};
use crate::catalog::Tool;
use crate::conversation::{Message, Role};
use crate::json::{Json, Object, object};
use crate::untrimmed::Untrimmed;
use crate::wire::format::{Api, History, Requests, ToolLists};
use crate::wire::{Effect, Endpoint, Framing, Obstacle, Patch, Request, Shape, Vendor, View, bedrock, model};

const STREAMED: &str = "converse-stream";
const SPECIFICATION: &str = "toolSpec";

/// A request to count tokens wraps the request that it counts.
fn counted(body: &Object) -> Option<Object> {
    body.open("input").get("converse").map(Json::open)
}

impl Api for Converse {
    fn name(&self) -> &'static str {
        "converse"
    }

    fn vendor(&self) -> Vendor {
        Vendor::Bedrock
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        match bedrock::action(path)? {
            "converse" | STREAMED => Some(Endpoint::Generate),
            bedrock::COUNT => Some(Endpoint::CountTokens),
            _ => None,
        }
    }

    fn model_in(&self, path: &str) -> Option<String> {
        bedrock::model(path)
    }

    fn claims(&self, uri: &Uri, _: &HeaderMap) -> bool {
        ["/model/", "/guardrail/", "/async-invoke"].iter().any(|start| uri.path().starts_with(start))
    }

    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object) {
        let bounded = |body: Object, tokens| body.with("inferenceConfig", object! {"maxTokens": tokens});
        (bedrock::path(model, "converse"), max_tokens.into_iter().fold(object! {}, bounded))
    }

    fn error(&self, status: StatusCode, message: &str) -> Object {
        bedrock::error(status, message)
    }
}

impl ToolLists for Converse {
    fn shape(&self, entry: &Object) -> Shape {
        if entry.has(SPECIFICATION) {
            Shape::Function { wrapper: Some(SPECIFICATION), schema_key: "inputSchema.json", prune: true }
        } else if entry.has(MARKER) {
            Shape::Marker
        } else {
            Shape::Other
        }
    }

    fn declare(&self, tool: &Tool) -> Json {
        let mut definition = tool.definition("inputSchema");
        let schema = definition.remove("inputSchema").unwrap_or(Json::NULL);
        object! {SPECIFICATION: definition.with("inputSchema", object! {"json": schema})}.into()
    }

    fn as_strict(&self, entry: &Json) -> Json {
        object! {SPECIFICATION: entry.open().open(SPECIFICATION).with("strict", true)}.into()
    }

    fn offering(&self, body: Object, tools: Json) -> Object {
        let configuration = body.open("toolConfig").with("tools", tools);
        body.with("toolConfig", configuration)
    }

    fn tool_keys(&self) -> &'static [&'static str] {
        &["toolConfig"]
    }

    /// The API sets no limit of its own.
    fn max_tools(&self) -> usize {
        10_000
    }
}

impl Requests for Converse {
    fn read(&self, body: &Object, uri: &Uri) -> Option<View> {
        let counted = counted(body);
        let body = counted.as_ref().unwrap_or(body);
        let items = body.get("messages").filter(|messages| messages.is_array())?.items();
        let messages: Vec<Message> = items.iter().map(|item| self.read_item(item)).collect();
        let configuration = body.open("toolConfig");
        let choice = configuration.open("toolChoice");
        let mut system = Message::empty(Role::System);
        system.set_text(body.objects("system").iter().filter_map(words).collect());
        let is_answered = messages.last().is_some_and(|last| last.role == Role::Assistant);
        let only_reviews = is_answered && counted.is_some();
        let mentioned = |text: &str| {
            body.members().any(|(_, value)| memchr::memmem::find(value.as_str().as_bytes(), text.as_bytes()).is_some())
        };
        let uncached = !mentioned("\"cachePoint\"");
        Some(View {
            model: bedrock::model(uri.path()).unwrap_or_default(),
            framing: (bedrock::action(uri.path()) == Some(STREAMED)).then_some(Framing::Binary),
            tool_lists: configuration.get("tools").cloned().into_iter().collect(),
            system: system.text,
            forced: choice.has("any") || choice.has("tool"),
            named: choice.open("tool").get("name").map(|name| name.text().into()).into_iter().collect(),
            obstacle: (is_answered && !only_reviews).then_some(Obstacle::NoRetry(Untrimmed::Prefill)),
            caches_for_an_hour: !uncached && (mentioned("\"ttl\":\"1h\"") || mentioned("\"ttl\": \"1h\"")),
            uncached,
            only_reviews,
            items,
            messages,
            ..View::default()
        })
    }

    fn write(&self, request: &Request, patch: Patch) -> Json {
        let counted = counted(&request.body);
        let mut body = counted.clone().unwrap_or_else(|| request.body.clone());
        if let Some(tools) = patch.tool_lists.and_then(|mut lists| lists.pop()) {
            body = if tools.is_empty() { body.without("toolConfig") } else { self.offering(body, tools.into()) };
        }
        if let Some(text) = patch.system {
            let mut system = body.objects("system");
            extend_cached(&mut system, vec![object! {"text": text}]);
            body.set("system", system);
        }
        if let Some(items) = patch.items {
            body.set("messages", items);
        }
        match counted {
            Some(_) => request.body.clone().with("input", request.body.open("input").with("converse", body)).into(),
            None => body.into(),
        }
    }

    fn effect(&self, request: &Request) -> Option<Effect> {
        let tools = request.body.open("toolConfig").objects("tools");
        let has_system_tool = tools.iter().any(|entry| !entry.has(SPECIFICATION) && !entry.has(MARKER));
        // The model's own fields may declare more tools, in a format that is not this one.
        let models_own = request.body.open("additionalModelRequestFields");
        let has_others = ["tools", "mcp_servers", "container"].iter().any(|key| models_own.has(key));
        Effect::of(false, has_system_tool || has_others)
    }

    fn signs_prefix(&self, model: &str) -> bool {
        model::signs_prefix(model) || bedrock::hides_its_model(model)
    }

    fn may_need_alternation(&self, _: &str) -> bool {
        true
    }
}
