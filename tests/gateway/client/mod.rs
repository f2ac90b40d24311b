//! A strict client for each format. It assembles answers as the SDKs do, panics where one of them
//! would stumble, and keeps a history.

mod chat;
mod converse;
mod gemini;
pub mod http;
mod messages;
mod ollama;
mod responses;

use std::sync::atomic::{AtomicUsize, Ordering};

use reqwest::Method;
use reqwest::blocking::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::catalog::{self, Call, Tool};
use crate::json::list;
use crate::wire::{Delivery, Format, Host, Wire};
pub use http::Reply;

#[derive(Clone)]
pub struct Client {
    pub wire: Wire,
    pub base: String,
    pub path: String,
    /// Unique at first, so that each client is a tenant of its own.
    pub key: String,
    pub headers: Vec<(&'static str, &'static str)>,
    pub system: String,
    pub tools: Vec<Tool>,
    pub history: Vec<Value>,
    previous: Option<Value>,
}

pub struct Answer {
    pub text: String,
    pub calls: Vec<Call>,
    /// Input and output tokens.
    pub usage: (u64, u64),
    /// The answer as one document, assembled if it was streamed.
    pub whole: Value,
    pub reply: Reply,
}

struct Content {
    text: String,
    /// Each call with its id.
    calls: Vec<(Value, Call)>,
    usage: (u64, u64),
    /// What the answer adds to the history.
    echo: Vec<Value>,
}

impl Client {
    pub fn new(base: &str, wire: Wire) -> Self {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        Self {
            wire,
            base: base.into(),
            path: wire.path(),
            key: format!("sk-test-{}", SERIAL.fetch_add(1, Ordering::Relaxed)),
            headers: Vec::new(),
            system: "You work for a small firm. Keep it short.".into(),
            tools: catalog::tools(),
            history: Vec::new(),
            previous: None,
        }
    }

    /// Adds a user message to the history without sending it.
    pub fn say(&mut self, words: &str) -> &mut Self {
        self.history.push(match self.wire.format {
            Format::Converse => json!({"role": "user", "content": [{"text": words}]}),
            Format::Chat | Format::Responses | Format::Ollama => json!({"role": "user", "content": words}),
            Format::Messages => json!({"role": "user", "content": [{"type": "text", "text": words}]}),
            Format::Gemini => json!({"role": "user", "parts": [{"text": words}]}),
        });
        self
    }

    pub fn body(&self) -> Value {
        let tools = |entry: fn(&Tool) -> Value| self.tools.iter().map(entry).collect();
        match self.wire.format {
            Format::Chat => chat::body(self, tools(chat::tool)),
            Format::Responses => responses::body(self, tools(responses::tool)),
            Format::Messages => messages::body(self, tools(messages::tool)),
            Format::Gemini => gemini::body(self, tools(gemini::tool)),
            Format::Converse => converse::body(self, tools(converse::tool)),
            Format::Ollama => ollama::body(self, tools(chat::tool)),
        }
    }

    /// The body with a tool choice that forces the named tool, or any tool.
    pub fn forcing(&self, name: Option<&str>) -> Value {
        let mut body = self.body();
        let (key, choice) = match (self.wire.format, name) {
            (Format::Chat, Some(name)) => ("tool_choice", json!({"type": "function", "function": {"name": name}})),
            (Format::Responses, Some(name)) => ("tool_choice", json!({"type": "function", "name": name})),
            (Format::Chat | Format::Responses, None) => ("tool_choice", json!("required")),
            (Format::Messages, Some(name)) => ("tool_choice", json!({"type": "tool", "name": name})),
            (Format::Messages, None) => ("tool_choice", json!({"type": "any"})),
            (Format::Gemini, Some(name)) => {
                ("toolConfig", json!({"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": [name]}}))
            }
            (Format::Converse, _) => {
                let choice = name.map_or(json!({"any": {}}), |name| json!({"tool": {"name": name}}));
                ("toolConfig", json!({"tools": body["toolConfig"]["tools"], "toolChoice": choice}))
            }
            (Format::Ollama, _) => panic!("the format has no choice of tools"),
            (Format::Gemini, None) => ("toolConfig", json!({"functionCallingConfig": {"mode": "ANY"}})),
        };
        body[key] = choice;
        body
    }

    pub fn request(&self) -> RequestBuilder {
        let request = http::request(Method::POST, &format!("{}{}", self.base, self.path));
        let request = match self.wire.format {
            _ if self.key.starts_with("AWS4-") => request.header("authorization", &self.key),
            _ if self.wire.host != Host::Own || self.path.contains("/projects/") && self.key.starts_with("ya29.") => {
                request.bearer_auth(&self.key)
            }
            Format::Chat | Format::Responses | Format::Converse | Format::Ollama => request.bearer_auth(&self.key),
            Format::Messages => request.header("x-api-key", &self.key).header("anthropic-version", "2023-06-01"),
            Format::Gemini => request.header("x-goog-api-key", &self.key),
        };
        let request = request.header("content-type", "application/json");
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))
    }

    /// Sends the history and leaves the answer unread.
    pub fn open(&self) -> Response {
        self.request().body(self.body().to_string()).send().unwrap()
    }

    /// Sends any bytes and judges nothing.
    pub fn post(&self, body: impl Into<Vec<u8>>) -> Reply {
        Reply::read(self.request().body(body.into()).send().unwrap())
    }

    pub fn ask(&mut self, words: &str) -> Answer {
        self.say(words).send()
    }

    pub fn send(&mut self) -> Answer {
        self.submit(&self.body())
    }

    pub fn submit(&mut self, body: &Value) -> Answer {
        let reply = self.post(body.to_string());
        self.accept(body, reply)
    }

    /// Checks an answer, and adds it to the history together with a result for each call.
    pub fn accept(&mut self, request: &Value, reply: Reply) -> Answer {
        assert_eq!(reply.status, 200, "{:.500}", reply.body);
        let whole = self.assemble(&reply);
        let Content { text, calls, usage, echo } = match self.wire.format {
            Format::Chat => chat::read(&whole),
            Format::Responses => responses::read(&whole, request),
            Format::Messages => messages::read(&whole),
            Format::Gemini => gemini::read(&whole),
            Format::Converse => converse::read(&whole),
            Format::Ollama => ollama::read(&whole),
        };
        for private in ["need_tool", "use_tool", "NEED_TOOL:", "NEED_TOOL："] {
            assert!(
                !reply.body.contains(private) && !text.contains(private),
                "the client saw {private}: {text:?} {calls:?}"
            );
        }
        if self.wire.chained {
            self.history.clear();
            self.previous = Some(whole["id"].clone());
        } else {
            self.history.extend(echo);
        }
        if !calls.is_empty() {
            let results = match self.wire.format {
                Format::Chat => chat::results,
                Format::Responses => responses::results,
                Format::Messages => messages::results,
                Format::Gemini => gemini::results,
                Format::Converse => converse::results,
                Format::Ollama => ollama::results,
            };
            self.history.extend(results(&calls, RESULT));
        }
        Answer { text, calls: calls.into_iter().map(|(_, call)| call).collect(), usage, whole, reply }
    }

    fn assemble(&self, reply: &Reply) -> Value {
        match (self.wire.delivery, self.wire.format) {
            (Delivery::Whole, _) => reply.json(),
            (Delivery::Array, _) => gemini::assemble(list(&reply.json())),
            (_, Format::Chat) => chat::assemble(&reply.events(false, Some("[DONE]"))),
            (_, Format::Responses) => responses::assemble(&reply.events(true, None)),
            (_, Format::Converse) => converse::assemble(&reply.lines()),
            (_, Format::Ollama) => ollama::assemble(&reply.lines()),
            (_, Format::Messages) if self.wire.host == Host::Bedrock => messages::assemble(&reply.lines()),
            (_, Format::Messages) => messages::assemble(&reply.events(true, None)),
            (_, Format::Gemini) => gemini::assemble(&reply.events(false, None)),
        }
    }
}

/// What every tool returns.
pub const RESULT: &str = "Status 200, three rows.";

fn usage(counts: &Value, inputs: &[&str], output: &str, total: &str) -> (u64, u64) {
    let input = inputs.iter().filter_map(|key| counts[key].as_u64()).sum();
    let output = counts[output].as_u64().expect("the answer reports its usage");
    if let Some(total) = counts.get(total) {
        assert_eq!(*total, input + output, "the total is input plus output");
    }
    (input, output)
}
