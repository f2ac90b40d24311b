//! Requests: their paths, their tools and their bodies.

use http::{StatusCode, Uri};

use super::history::stores;
use super::item::ADDITIONAL_TOOLS;
use super::{Responses, forced};
use crate::catalog::Tool;
use crate::conversation::{Message, Role};
use crate::json::{Json, Object, object};
use crate::schema::unreachable_definitions;
use crate::untrimmed::Untrimmed;
use crate::wire::format::{Api, History, Requests, ToolLists};
use crate::wire::model::{is_gemini, version};
use crate::wire::openai::{self, extend_content, extend_system, is_system, read_tool_choice};
use crate::wire::{Effect, Endpoint, Framing, Obstacle, Patch, Request, Shape, Vendor, View};

impl Api for Responses {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn vendor(&self) -> Vendor {
        Vendor::OpenAi
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        if path.ends_with("/responses/input_tokens") {
            return Some(Endpoint::CountTokens);
        }
        if path.ends_with("/responses/compact") {
            return Some(Endpoint::Compact);
        }
        path.ends_with("/responses").then_some(Endpoint::Generate)
    }

    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object) {
        let body = max_tokens
            .into_iter()
            .fold(object! {"model": model}, |body, tokens| body.with("max_output_tokens", tokens));
        ("/v1/responses".to_owned(), body)
    }

    fn unstored(&self, body: Json) -> Json {
        body.open().with("store", false).into()
    }

    fn error(&self, status: StatusCode, message: &str) -> Object {
        openai::error(status, message)
    }
}

impl ToolLists for Responses {
    fn shape(&self, entry: &Object) -> Shape {
        match &*entry.text("type") {
            "function" => {
                let prune = entry.has("strict") || !entry.get("parameters").is_some_and(pruning_could_make_strict);
                Shape::Function { wrapper: None, schema_key: "parameters", prune }
            }
            "namespace" => Shape::Group { key: "tools", namespace: Some(entry.text("name").into()) },
            _ => Shape::Other,
        }
    }

    fn declare(&self, tool: &Tool) -> Json {
        tool.definition("parameters").with("type", "function").with("strict", false).into()
    }

    fn loads_natively(&self, model: &str) -> Option<bool> {
        Some(is_gpt_since(model, (5, 4)))
    }

    fn takes_a_tool_twice(&self, model: &str) -> bool {
        is_gpt_since(model, (5, 6))
    }
}

impl Requests for Responses {
    fn read(&self, body: &Object, uri: &Uri) -> Option<View> {
        let items = match body.get("input") {
            Some(text) if text.is_string() => vec![object! {"role": "user", "content": text}.into()],
            Some(list) if !list.is_array() => return None,
            _ => body.items("input"),
        };
        let messages: Vec<Message> = items.iter().map(|item| self.read_item(item)).collect();
        let previous = body.get("previous_response_id").map(|id| id.text().to_string());
        // Tools that the client adds after the opening are its own appending, and stay as they are.
        let opening = messages.iter().take_while(|message| previous.is_none() && message.role != Role::Assistant);
        let in_input: Vec<Json> = opening
            .zip(&items)
            .filter(|(message, _)| message.role == Role::System)
            .filter_map(|(_, item)| added_tools(item))
            .collect();
        // Follow-ups inherit such tools without sending them, so we could never add one.
        let stores_tools = !in_input.is_empty() && stores(body);
        let tool_lists: Vec<Json> = body.get("tools").cloned().into_iter().chain(in_input).collect();
        let (forced, named) = read_tool_choice(body);
        let obstacle = if tool_lists.iter().any(runs_tool_search) {
            Some(Obstacle::HandsOff(Untrimmed::ClientToolSearch))
        } else if body.has("conversation") {
            Some(Obstacle::HandsOff(Untrimmed::Conversation))
        } else if body.flag("background") == Some(true) {
            Some(Obstacle::HandsOff(Untrimmed::Background))
        } else {
            stores_tools.then_some(Obstacle::NoRetry(Untrimmed::StoredTools))
        };
        let endpoint = self.endpoint(uri.path().trim_end_matches('/'));
        Some(View {
            model: body.text("model").into(),
            empties_open_objects: is_gemini(&body.text("model")),
            framing: (body.flag("stream") == Some(true)).then_some(Framing::Sse),
            system: body.text("instructions"),
            template: body.get("prompt").cloned(),
            repeats_user: endpoint == Some(Endpoint::Compact),
            only_reviews: match endpoint {
                Some(Endpoint::Compact) => true,
                Some(Endpoint::CountTokens) => messages.last().is_some_and(|last| last.role == Role::Assistant),
                Some(Endpoint::Generate) | None => false,
            },
            stores_answer: true,
            tool_lists,
            items,
            messages,
            forced,
            named,
            obstacle,
            previous,
            ..View::default()
        })
    }

    fn effect(&self, request: &Request) -> Option<Effect> {
        let (body, view) = (&request.body, &request.view);
        let is_stored = view.previous.is_some()
            || view.template.is_some()
            || body.flag("background") == Some(true)
            || view.messages.iter().any(|message| message.by_reference);
        let lists = body.get("tools").cloned().into_iter().chain(view.items.iter().filter_map(added_tools));
        let has_server_tools = !lists.flat_map(|list| list.items()).all(|tool| runs_at_client(&tool.open()));
        Effect::of(is_stored, has_server_tools).or_else(|| openai::effect_of_extensions(body))
    }

    fn write(&self, request: &Request, patch: Patch) -> Json {
        let mut body = request.body.clone();
        let mut edited = patch.items.is_some();
        let mut items = patch.items.unwrap_or_else(|| request.view.items.clone());
        let mut lists = patch.tool_lists.unwrap_or_default().into_iter();
        if let Some(tools) = body.has("tools").then(|| lists.next()).flatten() {
            body.set("tools", tools);
        }
        items.retain_mut(|item| {
            let Some(tools) = (lists.len() > 0 && added_tools(item).is_some()).then(|| lists.next()).flatten() else {
                return true;
            };
            edited = true;
            *item = item.open().with("tools", tools.clone()).into();
            !tools.is_empty()
        });
        if let Some(text) = patch.system {
            // A stored input is inherited by later requests; `instructions` is not.
            let in_input = !body.has("instructions") && !stores(&body) && request.view.previous.is_none();
            let leading = items.iter().map(Json::open).take_while(is_system).position(|item| item.has("content"));
            match leading.filter(|_| in_input) {
                Some(at) => {
                    extend_system(&mut items, at, "input_text", &text);
                    edited = true;
                }
                None => body.set("instructions", extend_content(body.get("instructions"), "input_text", &text)),
            }
        }
        if edited {
            if !self.takes_a_tool_twice(&request.view.model) {
                forced::drop_declared(&body, &mut items);
            }
            body.set("input", items);
        }
        if !patch.aliases.is_empty() {
            forced::choose_aliases(&mut body, &request.toolset, &patch.aliases);
        }
        if let Some(id) = patch.previous {
            body.set("previous_response_id", id);
        }
        body.into()
    }

    /// From GPT-6.2 on, `instructions` follow the input.
    fn caches_system(&self, model: &str) -> bool {
        !is_gpt_since(model, (6, 2))
    }
}

/// `gpt-35-turbo` and `gpt-oss-120b` are no later versions.
fn is_gpt_since(model: &str, since: (u32, u32)) -> bool {
    version(model, "gpt").is_some_and(|version| version >= since && version.0 < 20)
}

fn added_tools(item: &Json) -> Option<Json> {
    let item = item.open();
    item.get("tools").filter(|_| item.is("type", ADDITIONAL_TOOLS)).cloned()
}

fn runs_at_client(tool: &Object) -> bool {
    match &*tool.text("type") {
        "function" | "custom" | "local_shell" | "apply_patch" | "computer" | "computer_use_preview" => true,
        "namespace" => {
            tool.objects("tools").iter().all(|tool| tool.is("type", "function") || tool.is("type", "custom"))
        }
        "shell" => !tool.has("environment") || tool.open("environment").is("type", "local"),
        _ => false,
    }
}

fn runs_tool_search(tools: &Json) -> bool {
    tools.as_str().contains("\"tool_search\"") && tools.items().iter().any(|tool| tool.open().is("type", "tool_search"))
}

/// Without `strict` the provider makes a tool strict if it can. Unused definitions may be all that
/// stops it, and then they have to stay.
fn pruning_could_make_strict(schema: &Json) -> bool {
    const NOT_STRICT: [&str; 6] =
        ["\"oneOf\":", "\"allOf\":", "\"not\":", "\"if\":", "\"patternProperties\":", "\"additionalProperties\":true"];
    let obstacles =
        |schema: &Json| NOT_STRICT.iter().map(|keyword| schema.as_str().matches(keyword).count()).sum::<usize>();
    let all = obstacles(schema);
    all > 0 && unreachable_definitions(schema).iter().map(obstacles).sum::<usize>() == all
}
