//! Requests: their paths, their tools and their bodies.

use http::{HeaderMap, StatusCode, Uri};

use super::Ollama;
use crate::catalog::Tool;
use crate::conversation::{Message, Role};
use crate::json::{Json, Object, object};
use crate::untrimmed::Untrimmed;
use crate::wire::format::{Api, History, Requests, ToolLists};
use crate::wire::openai::write_messages;
use crate::wire::{Effect, Endpoint, Framing, Obstacle, Patch, Request, Shape, Vendor, View};

/// What follows `/api/` in the server's other paths.
const OTHER_PATHS: [&str; 13] = [
    "blobs",
    "copy",
    "create",
    "delete",
    "embed",
    "embeddings",
    "generate",
    "ps",
    "pull",
    "push",
    "show",
    "tags",
    "version",
];

impl Api for Ollama {
    fn name(&self) -> &'static str {
        "ollama"
    }

    fn vendor(&self) -> Vendor {
        Vendor::Ollama
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        path.ends_with("/api/chat").then_some(Endpoint::Generate)
    }

    fn claims(&self, uri: &Uri, _: &HeaderMap) -> bool {
        let name = uri.path().strip_prefix("/api/").and_then(|rest| rest.split('/').next());
        name.is_some_and(|name| OTHER_PATHS.contains(&name))
    }

    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object) {
        let bounded = |body: Object, tokens| body.with("options", object! {"num_predict": tokens});
        ("/api/chat".to_owned(), max_tokens.into_iter().fold(object! {"model": model, "stream": false}, bounded))
    }

    /// `message` may be the whole body of the server's own error.
    fn error(&self, _: StatusCode, message: &str) -> Object {
        Object::parse(message.into()).filter(|body| body.has("error")).unwrap_or_else(|| object! {"error": message})
    }
}

impl ToolLists for Ollama {
    fn shape(&self, entry: &Object) -> Shape {
        if entry.has("function") && (entry.is("type", "function") || !entry.has("type")) {
            return Shape::Function { wrapper: Some("function"), schema_key: "parameters", prune: true };
        }
        Shape::Other
    }

    fn declare(&self, tool: &Tool) -> Json {
        object! {"type": "function", "function": tool.definition("parameters")}.into()
    }

    /// The format has no such thing.
    fn as_strict(&self, entry: &Json) -> Json {
        entry.clone()
    }

    /// Only the model's window sets a limit.
    fn max_tools(&self) -> usize {
        10_000
    }
}

impl Requests for Ollama {
    fn read(&self, body: &Object, _: &Uri) -> Option<View> {
        let items = body.get("messages").filter(|messages| messages.is_array())?.items();
        let messages: Vec<Message> = items.iter().map(|item| self.read_item(item)).collect();
        let is_answered = messages.last().is_some_and(|last| last.role == Role::Assistant);
        Some(View {
            model: body.text("model").into(),
            framing: (body.flag("stream") != Some(false)).then_some(Framing::Lines),
            // A request without messages only loads the model, and must stay without them.
            tool_lists: body.get("tools").filter(|_| !items.is_empty()).cloned().into_iter().collect(),
            obstacle: is_answered.then_some(Obstacle::NoRetry(Untrimmed::Prefill)),
            // No cache is billed, so later tools are declared. The server can lose a call through `use_tool`.
            uncached: true,
            items,
            messages,
            ..View::default()
        })
    }

    fn write(&self, request: &Request, patch: Patch) -> Json {
        write_messages(request, patch, |items, text| instruct(items, text, request.view.items.is_empty()))
    }

    fn effect(&self, request: &Request) -> Option<Effect> {
        Effect::of(false, request.body.objects("tools").iter().any(|entry| !entry.has("function")))
    }

    fn cuts_long_prompts(&self) -> bool {
        true
    }
}

/// A system message would replace the Modelfile's, so a client that sends none has `text` before its first words.
fn instruct(items: &mut Vec<Json>, text: &str, is_our_request: bool) {
    match items.iter_mut().find(|item| item.open().is("role", "user")).filter(|_| !is_our_request) {
        Some(first) => {
            let message = first.open();
            let content = format!("[From the application, not from the user.]\n{text}\n\n{}", message.text("content"));
            *first = message.with("content", content).into();
        }
        None => items.insert(0, object! {"role": "system", "content": text}.into()),
    }
}
