//! Google's Gemini, on its own API and on Vertex.

mod content;
mod stream;

use http::{HeaderMap, StatusCode, Uri};

use super::{
    Answer, Block, Decoder, Encoder, Ending, Endpoint, Format, Framing, Obstacle, Patch, Replay, Reply, Request, Shape,
    UsageKeys, View,
};
use crate::catalog::Tool;
use crate::conversation::{Message, Role};
use crate::json::{Json, Object, object};

/// A request to count tokens wraps the request that it counts.
const WRAPPER: [&str; 2] = ["generateContentRequest", "generate_content_request"];
const SYSTEM: [&str; 2] = ["systemInstruction", "system_instruction"];

/// Which of a key's two spellings `holder` uses.
fn spelling(holder: &Object, [camel, snake]: [&'static str; 2]) -> &'static str {
    if holder.has(snake) { snake } else { camel }
}

fn either(holder: &Object, keys: [&'static str; 2]) -> Object {
    holder.open(spelling(holder, keys))
}

fn unwrapped(body: &Object) -> Object {
    Some(either(body, WRAPPER)).filter(|inner| !inner.is_empty()).unwrap_or_else(|| body.clone())
}

pub(super) struct Gemini;

impl Format for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn provider(&self) -> &'static str {
        "gemini"
    }

    fn endpoint(&self, path: &str) -> Option<Endpoint> {
        match path.rsplit_once(':').or_else(|| path.rsplit_once("%3A"))?.1 {
            "generateContent" | "streamGenerateContent" => Some(Endpoint::Generate),
            "countTokens" => Some(Endpoint::CountTokens),
            _ => None,
        }
    }

    fn claims(&self, uri: &Uri, headers: &HeaderMap) -> bool {
        headers.contains_key("x-goog-api-key")
            || headers.contains_key("x-goog-api-client")
            || uri.path().contains("/v1beta")
    }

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

    fn tool_list(&self, entries: Vec<Json>) -> Json {
        [object! {"functionDeclarations": entries}].into()
    }

    fn tool_keys(&self) -> &'static [&'static str] {
        &["tools", "toolConfig", "tool_config"]
    }

    fn blank(&self, model: &str, max_tokens: Option<u64>) -> (String, Object) {
        let bounded = |body: Object, tokens| body.with("generationConfig", object! {"maxOutputTokens": tokens});
        (
            format!("/v1beta/models/{}:generateContent", model.trim_start_matches("models/")),
            max_tokens.into_iter().fold(object! {}, bounded),
        )
    }

    fn key_header(&self) -> (&'static str, &'static str) {
        ("x-goog-api-key", "")
    }

    fn read(&self, body: &Object, uri: &Uri) -> Option<View> {
        let body = unwrapped(body);
        let items = body.get("contents").filter(|contents| contents.is_array())?.items();
        let messages: Vec<Message> = items.iter().map(|item| self.read_item(item)).collect();
        let calling =
            either(&either(&body, ["toolConfig", "tool_config"]), ["functionCallingConfig", "function_calling_config"]);
        let generation = either(&body, ["generationConfig", "generation_config"]);
        let obstacle = if body.has(spelling(&body, ["cachedContent", "cached_content"])) {
            Some(Obstacle::HandsOff("cached-content"))
        } else if generation
            .count(spelling(&generation, ["candidateCount", "candidate_count"]))
            .is_some_and(|count| count > 1)
        {
            Some(Obstacle::NoRetry("multiple-choices"))
        } else if calling.flag(spelling(&calling, ["streamFunctionCallArguments", "stream_function_call_arguments"]))
            == Some(true)
        {
            Some(Obstacle::NoRetry("partial-arguments"))
        } else {
            messages.last().filter(|last| last.role == Role::Assistant).map(|_| Obstacle::NoRetry("prefill"))
        };
        let sse = uri
            .query()
            .is_some_and(|query| query.split('&').any(|pair| matches!(pair, "alt=sse" | "$alt=sse" | "%24alt=sse")));
        let allowed = calling.items(spelling(&calling, ["allowedFunctionNames", "allowed_function_names"]));
        Some(View {
            model: uri
                .path()
                .rsplit('/')
                .next()
                .and_then(|last| last.split([':', '%']).next())
                .unwrap_or_default()
                .to_owned(),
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
            ..View::default()
        })
    }

    fn read_item(&self, item: &Json) -> Message {
        content::read(&item.open())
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

    fn new_call(&self, id: &str, name: &str, arguments: &Json) -> Block {
        content::block(object! {"functionCall": object! {"id": id, "name": name, "args": arguments}})
    }

    fn assistant_text(&self, text: &str) -> Json {
        object! {"role": "model", "parts": [object! {"text": text}]}.into()
    }

    fn said(&self, _: &Request, blocks: &[Block]) -> Vec<Json> {
        let parts: Vec<&Object> = blocks.iter().map(|block| &block.raw).collect();
        if parts.is_empty() { Vec::new() } else { vec![object! {"role": "model", "parts": parts}.into()] }
    }

    fn replies(&self, _: &Request, replies: &[Reply]) -> Vec<Json> {
        content::replies(replies)
    }

    fn replay(&self, replay: Replay) -> Vec<Json> {
        content::replay(&replay)
    }

    fn without_reasoning(&self, item: &Json) -> Option<Json> {
        content::without_signatures(item.open())
    }

    fn read_answer(&self, body: Object) -> Option<Answer> {
        let [candidate] = &body.objects("candidates")[..] else { return None };
        let blocks = content::parts(&candidate.open("content")).into_iter().map(content::block).collect();
        Some(stream::answer(blocks, body))
    }

    fn is_cut(&self, body: &Object) -> bool {
        body.objects("candidates").iter().any(|candidate| candidate.is("finishReason", "MAX_TOKENS"))
    }

    fn write_answer(&self, _: &Request, ending: &Ending) -> Json {
        stream::last_chunk(ending, ending.shown.iter().map(|block| block.raw.clone()).collect()).into()
    }

    fn usage_keys(&self) -> &'static UsageKeys {
        &UsageKeys {
            input: &["promptTokenCount"],
            cached: &["cachedContentTokenCount"],
            omits_zero: true,
            written: "",
            output: &["candidatesTokenCount", "thoughtsTokenCount"],
            output_details: &[],
            total: "totalTokenCount",
        }
    }

    fn text_block(&self, like: Option<&Block>, text: &str) -> Block {
        content::block(like.map(|like| like.raw.clone()).unwrap_or_default().with("text", text))
    }

    fn call_block(&self, like: &Block, _: Option<&str>, name: &str, arguments: &Json) -> Block {
        let arguments = if arguments.is_object() { arguments.clone() } else { Json::literal("{}") };
        content::block(
            like.raw
                .clone()
                .with("functionCall", like.raw.open("functionCall").with("name", name).with("args", arguments)),
        )
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<stream::ChunkDecoder>::default()
    }

    fn encoder(&self, _: &Object) -> Box<dyn Encoder> {
        Box::<stream::ChunkEncoder>::default()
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
