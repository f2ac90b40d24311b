//! A strict scripted provider on loopback. It speaks every format, refuses what the real ones
//! refuse, and records every exchange.

mod chat;
mod converse;
mod framing;
mod gemini;
mod hosts;
mod messages;
mod meter;
mod model;
mod ollama;
mod prompt;
mod responses;
mod threads;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use axum::serve::ListenerExt;
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub use framing::error_body;
pub use messages::markers;
pub use meter::{OUTPUT_TOKENS, Usage};
pub use model::{DONE, Gate, Part, Step, need_tool, use_tool, words};
pub use prompt::Prompt;

use crate::wire::{Delivery, Format};
use model::{Action, Ending, Model};
use prompt::Checked;

#[derive(Clone, Copy, Debug, Default)]
pub struct Behaviour {
    /// Keeps a prefix cache and reports it in usage.
    pub caches: bool,
    /// Knows neither `defer_loading` nor `additional_tools`, like many compatible servers.
    pub refuses_native: bool,
    /// Compresses its answers where the request allows it.
    pub gzips: bool,
}

pub const PLAIN: Behaviour = Behaviour { caches: false, refuses_native: false, gzips: false };
pub const CACHING: Behaviour = Behaviour { caches: true, ..PLAIN };

#[derive(Clone)]
pub struct Exchange {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub raw: Bytes,
    /// Null where the bytes are not JSON.
    pub body: Value,
    /// Empty where the request was refused.
    pub prompt: Prompt,
    pub refusal: Option<String>,
    pub usage: Usage,
    pub answer: Vec<Part>,
}

#[derive(Default)]
struct Service {
    behaviour: Behaviour,
    /// By the `x-script` header of the requests that they answer; most tests need only the nameless one.
    models: HashMap<String, Model>,
    meter: meter::Meter,
    storage: responses::Storage,
    threads: threads::Threads,
    exchanges: Vec<Exchange>,
}

pub struct Provider {
    pub url: String,
    service: Arc<Mutex<Service>>,
    _runtime: Runtime,
}

impl Provider {
    pub fn start(behaviour: Behaviour) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let service = Arc::new(Mutex::new(Service { behaviour, ..Service::default() }));
        let router = Router::new().fallback(handle).with_state(service.clone());
        runtime.spawn(async { axum::serve(listener, router).await });
        Self { url, service, _runtime: runtime }
    }

    /// Replaces what is left of the model's script.
    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        self.script_for("", steps);
    }

    /// The same for the requests whose `x-script` header is `name`.
    pub fn script_for(&self, name: &str, steps: impl IntoIterator<Item = Step>) {
        lock(&self.service).models.insert(name.into(), Model { script: steps.into_iter().collect() });
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        lock(&self.service).exchanges.clone()
    }

    /// The same, which are then forgotten.
    pub fn take_exchanges(&self) -> Vec<Exchange> {
        std::mem::take(&mut lock(&self.service).exchanges)
    }

    pub fn count(&self) -> usize {
        lock(&self.service).exchanges.len()
    }

    pub fn first(&self) -> Exchange {
        lock(&self.service).exchanges.first().cloned().expect("the provider got a request")
    }

    pub fn last(&self) -> Exchange {
        lock(&self.service).exchanges.last().cloned().expect("the provider got a request")
    }

    pub fn refusals(&self) -> Vec<String> {
        lock(&self.service).exchanges.iter().filter_map(|exchange| exchange.refusal.clone()).collect()
    }

    /// Forgets the script and the record, but not the cache or the stored responses.
    pub fn reset(&self) {
        self.script([]);
        lock(&self.service).exchanges.clear();
    }

    /// Asserts that nothing was refused and that each request starts with the one before it.
    #[track_caller]
    pub fn assert_append_only(&self) {
        assert_eq!(self.refusals(), [""; 0]);
        let exchanges = self.exchanges();
        assert!(exchanges.len() > 1, "one request extends nothing");
        for (number, pair) in exchanges.windows(2).enumerate() {
            if let Some(departure) = pair[1].prompt.departure_from(&pair[0].prompt) {
                panic!("request {} does not extend request {number}: {departure}", number + 1);
            }
        }
    }

    /// The latest exchanges in a few lines, to explain a failure.
    pub fn transcript(&self) -> String {
        let exchanges = self.exchanges();
        let lines = exchanges.iter().enumerate().skip(exchanges.len().saturating_sub(8));
        let lines = lines.map(|(number, Exchange { uri, prompt, refusal, answer, .. })| match refusal {
            Some(refusal) => format!("  {number} {uri} refused: {refusal}\n"),
            None => format!(
                "  {number} {uri} {} tools, past calls {:?} -> {answer:?}\n",
                prompt.offered().len(),
                prompt.calls
            ),
        });
        lines.collect()
    }
}

fn lock(service: &Mutex<Service>) -> MutexGuard<'_, Service> {
    service.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn handle(State(service): State<Arc<Mutex<Service>>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let raw = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let decoded = match head.headers.get("content-encoding") {
        Some(encoding) if encoding == "zstd" => zstd::decode_all(&raw[..]).unwrap_or_default().into(),
        _ => raw.clone(),
    };
    let mut exchange = Exchange {
        method: head.method,
        uri: head.uri,
        headers: head.headers,
        raw,
        body: serde_json::from_slice(&decoded).unwrap_or_default(),
        prompt: Prompt::default(),
        refusal: None,
        usage: Usage::default(),
        answer: Vec::new(),
    };
    let wait = lock(&service).model(&exchange).take_wait();
    if let Some(gate) = wait {
        gate.opened().await;
    }
    let mut service = lock(&service);
    let response = service.serve(&mut exchange);
    service.exchanges.push(exchange);
    response
}

/// The format that a path speaks, and whether the path asks the model for no answer.
fn route(path: &str) -> Option<(Format, bool)> {
    let routes = [
        ("/chat/completions", Format::Chat, false),
        ("/responses", Format::Responses, false),
        ("/responses/input_tokens", Format::Responses, true),
        ("/responses/compact", Format::Responses, true),
        ("/messages", Format::Messages, false),
        ("/messages/count_tokens", Format::Messages, true),
        (":generateContent", Format::Gemini, false),
        (":streamGenerateContent", Format::Gemini, false),
        (":countTokens", Format::Gemini, true),
        ("/count-tokens:rawPredict", Format::Messages, true),
        ("awPredict", Format::Messages, false),
        ("/invoke", Format::Messages, false),
        ("/invoke-with-response-stream", Format::Messages, false),
        ("/converse", Format::Converse, false),
        ("/converse-stream", Format::Converse, false),
        ("/count-tokens", Format::Converse, true),
        ("/api/chat", Format::Ollama, false),
    ];
    routes.into_iter().find(|(end, ..)| path.ends_with(end)).map(|(_, format, counts)| (format, counts))
}

impl Service {
    fn model(&mut self, exchange: &Exchange) -> &mut Model {
        let name = exchange.headers.get("x-script").and_then(|name| name.to_str().ok());
        self.models.entry(name.unwrap_or_default().into()).or_default()
    }

    fn serve(&mut self, exchange: &mut Exchange) -> Response {
        let Some((format, counts)) = route(exchange.uri.path()).filter(|_| exchange.method == Method::POST) else {
            return framing::respond(200, "application/octet-stream", exchange.raw.clone().into());
        };
        let accepted = exchange.headers.get("accept-encoding").and_then(|value| value.to_str().ok());
        let gzip = self.behaviour.gzips && accepted.is_some_and(|encodings| encodings.contains("gzip"));
        let format = if exchange.body["input"]["invokeModel"].is_object() { Format::Messages } else { format };
        let shape = if exchange.uri.path().starts_with("/model/") { Format::Converse } else { format };
        let error = |status, message: &str| framing::document(status, &error_body(shape, status, message), gzip);
        if let Err(code) = self.threads.expand(&mut exchange.body) {
            return framing::document(404, &threads::error(exchange.refusal.insert(code.into())), gzip);
        }
        exchange.prompt = match self.read(format, exchange) {
            Ok(prompt) => prompt,
            Err(complaint) => return error(400, exchange.refusal.insert(complaint)),
        };
        exchange.usage = self.meter.measure(&exchange.prompt, self.behaviour.caches && !counts);
        if counts {
            let key = if format == Format::Gemini { "totalTokens" } else { "input_tokens" };
            return framing::document(200, &json!({key: exchange.usage.input}), gzip);
        }
        match self.model(exchange).act(&exchange.prompt) {
            Action::Fail(status, message) => error(status, message),
            Action::Verbatim(Value::Array(events)) => {
                framing::streamed(format, Delivery::Events, events, Ending::Normal, gzip)
            }
            Action::Verbatim(whole) => framing::document(200, &whole, gzip),
            Action::Answer(parts, ending) => {
                exchange.answer = parts;
                self.answer(format, exchange, ending, gzip)
            }
        }
    }

    fn read(&self, format: Format, Exchange { body, uri, .. }: &Exchange) -> Checked<Prompt> {
        prompt::require(body.is_object(), "the body is not a JSON object")?;
        match format {
            Format::Chat => chat::read(body),
            Format::Responses => responses::read(body, &self.storage, self.behaviour),
            Format::Messages => {
                messages::read(&hosts::as_direct(body, uri.path())?, self.behaviour, uri.path().contains("/count"))
            }
            Format::Converse => converse::read(body, &hosts::bedrock_model(uri.path())),
            Format::Ollama => ollama::read(body),
            Format::Gemini => gemini::read(body, uri.path().rsplit(['/', ':']).nth(1).unwrap_or_default()),
        }
    }

    fn answer(&mut self, format: Format, exchange: &Exchange, ending: Ending, gzip: bool) -> Response {
        let Exchange { body, uri, prompt, usage, answer, .. } = exchange;
        let mut whole = match format {
            Format::Chat => chat::whole(prompt, answer, *usage),
            Format::Responses => responses::whole(body, prompt, answer, *usage, &mut self.storage),
            Format::Messages => messages::whole(body, prompt, answer, *usage),
            Format::Gemini => gemini::whole(prompt, answer, *usage),
            Format::Converse => converse::whole(prompt, answer, *usage),
            Format::Ollama => ollama::whole(prompt, answer, *usage),
        };
        if let Some(prefix) = exchange.headers.get("x-call-ids").and_then(|prefix| prefix.to_str().ok()) {
            count_calls(&mut whole, prefix, &mut prompt.calls.len());
        }
        self.threads.keep(body, &whole);
        let ending = match ending {
            Ending::TokenLimit => {
                mark_as_cut(format, &mut whole);
                Ending::Normal
            }
            other => other,
        };
        let is_binary = uri.path().ends_with("-stream");
        let streams = is_binary || body["stream"].as_bool().unwrap_or(format == Format::Ollama);
        let delivery = if streams || uri.query().is_some_and(|query| query.contains("alt=sse")) {
            Delivery::Events
        } else if uri.path().ends_with(":streamGenerateContent") {
            Delivery::Array
        } else if matches!(ending, Ending::Die) {
            return framing::in_halves("application/json", &["{"], &[], ending);
        } else {
            return framing::document(200, &whole, gzip);
        };
        let events = match format {
            Format::Chat => chat::events(&whole, body["stream_options"]["include_usage"] == true),
            Format::Responses => responses::events(&whole),
            Format::Messages => messages::events(&whole),
            Format::Gemini => gemini::events(&whole),
            Format::Converse => converse::events(&whole),
            Format::Ollama => ollama::events(&whole),
        };
        if is_binary {
            return framing::binary(format, events, ending);
        }
        framing::streamed(format, delivery, events, ending, gzip)
    }
}

/// Numbers the calls within their conversation, as some servers do, so that all conversations have the same ids.
fn count_calls(value: &mut Value, prefix: &str, next: &mut usize) {
    let is_call = ["function", "input", "arguments", "args"].iter().any(|key| value.get(key).is_some());
    match ["call_id", "id"].into_iter().find(|key| is_call && value.get(key).is_some()) {
        Some(key) => {
            value[key] = format!("{prefix}{next}").into();
            *next += 1;
        }
        None => match value {
            Value::Array(items) => items.iter_mut().for_each(|item| count_calls(item, prefix, next)),
            Value::Object(fields) => fields.values_mut().for_each(|field| count_calls(field, prefix, next)),
            _ => {}
        },
    }
}

fn mark_as_cut(format: Format, whole: &mut Value) {
    match format {
        Format::Chat => whole["choices"][0]["finish_reason"] = "length".into(),
        Format::Responses => {
            whole["status"] = "incomplete".into();
            whole["incomplete_details"] = json!({"reason": "max_output_tokens"});
        }
        Format::Messages => whole["stop_reason"] = "max_tokens".into(),
        Format::Gemini => whole["candidates"][0]["finishReason"] = "MAX_TOKENS".into(),
        Format::Converse => whole["stopReason"] = "max_tokens".into(),
        Format::Ollama => whole["done_reason"] = "length".into(),
    }
}

/// Twelve scrambled digits after the prefix, which keeps a base64 prefix valid.
fn fresh_id(prefix: &str) -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}{:012x}", SERIAL.fetch_add(1, Ordering::Relaxed).wrapping_mul(0x9e37_79b9_7f4b) % (1 << 48))
}

/// Deltas of four characters, so that `NEED_TOOL:` never arrives in one.
fn fragments(text: &str) -> impl Iterator<Item = String> + use<> {
    let characters: Vec<char> = text.chars().collect();
    characters.chunks(4).map(String::from_iter).collect::<Vec<_>>().into_iter()
}
