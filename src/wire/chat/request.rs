//! Requests: their paths, their tools and their bodies.

use http::{StatusCode, Uri};

use super::Chat;
use crate::catalog::Tool;
use crate::conversation::{Message, Role};
use crate::json::{Json, Object, object};
use crate::untrimmed::Untrimmed;
use crate::wire::format::{Api, History, Requests, ToolLists};
use crate::wire::model::{is_gemini, is_openais};
use crate::wire::openai::{self, read_tool_choice};
use crate::wire::{Effect, Endpoint, Framing, Obstacle, Patch, Request, Shape, Vendor, View};

impl Api for Chat {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn vendor(&self) -> Vendor {
        Vendor::OpenAi
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        path.ends_with("/chat/completions").then_some(Endpoint::Generate)
    }

    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object) {
        // OpenAI's reasoning models refuse the older name, and many other servers know no other.
        let bound = if is_openais(model) && !model.contains('/') { "max_completion_tokens" } else { "max_tokens" };
        (
            "/v1/chat/completions".to_owned(),
            max_tokens.into_iter().fold(object! {"model": model}, |body, tokens| body.with(bound, tokens)),
        )
    }

    /// OpenAI refuses `metadata` for an answer that it is not to store.
    fn unstored(&self, body: Json) -> Json {
        let opened = body.open();
        if opened.flag("store") == Some(true) { opened.with("store", false).without("metadata").into() } else { body }
    }

    fn error(&self, status: StatusCode, message: &str) -> Object {
        openai::error(status, message)
    }
}

impl ToolLists for Chat {
    fn shape(&self, entry: &Object) -> Shape {
        if entry.is("type", "function") && entry.has("function") {
            return Shape::Function { wrapper: Some("function"), schema_key: "parameters", prune: true };
        }
        Shape::Other
    }

    fn declare(&self, tool: &Tool) -> Json {
        object! {"type": "function", "function": tool.definition("parameters")}.into()
    }

    fn as_strict(&self, entry: &Json) -> Json {
        entry.open().with("function", entry.open().open("function").with("strict", true)).into()
    }
}

impl Requests for Chat {
    fn read(&self, body: &Object, _: &Uri) -> Option<View> {
        let items = body.get("messages").filter(|messages| messages.is_array())?.items();
        let messages: Vec<Message> = items.iter().map(|item| self.read_item(item)).collect();
        let (forced, named) = read_tool_choice(body);
        let obstacle = if body.count("n").is_some_and(|n| n > 1) {
            Some(Untrimmed::MultipleChoices)
        } else if body.items("modalities").iter().any(|modality| modality.text() == "audio") {
            Some(Untrimmed::Audio)
        } else {
            messages.last().filter(|last| last.role == Role::Assistant).map(|_| Untrimmed::Prefill)
        };
        Some(View {
            model: body.text("model").into(),
            empties_open_objects: is_gemini(&body.text("model")),
            framing: (body.flag("stream") == Some(true)).then_some(Framing::Sse),
            tool_lists: body.get("tools").cloned().into_iter().collect(),
            legacy_tools: body.get("functions").cloned(),
            obstacle: obstacle.map(Obstacle::NoRetry),
            items,
            messages,
            forced,
            named,
            ..View::default()
        })
    }

    fn effect(&self, request: &Request) -> Option<Effect> {
        let runs_at_client = |tool: &Object| tool.is("type", "function") || tool.is("type", "custom");
        let has_server_tools = !request.body.objects("tools").iter().all(runs_at_client);
        openai::effect_of_extensions(&request.body).or(Effect::of(false, has_server_tools))
    }

    fn write(&self, request: &Request, patch: Patch) -> Json {
        openai::write_messages(request, patch, |items, text| {
            items.insert(0, object! {"role": "system", "content": text}.into());
        })
    }
}
