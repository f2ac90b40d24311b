//! The ways in which a client and a provider can talk: a format, a delivery and a model.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Chat,
    Responses,
    Messages,
    Gemini,
    Converse,
    Ollama,
}

/// Who serves Messages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Host {
    Own,
    Vertex,
    Bedrock,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    Whole,
    Events,
    /// Gemini's stream without `alt=sse`: one JSON array that arrives in pieces.
    Array,
}

#[derive(Clone, Copy, Debug)]
pub struct Wire {
    pub format: Format,
    pub host: Host,
    pub delivery: Delivery,
    pub model: &'static str,
    /// Responses only: follow-ups send `previous_response_id` in place of the history.
    pub chained: bool,
}

pub const CHAT: Wire = Wire::new(Format::Chat, "gpt-5.6");
pub const RESPONSES: Wire = Wire::new(Format::Responses, "gpt-5.6");
pub const CHAINED: Wire = Wire { chained: true, ..RESPONSES };
pub const MESSAGES: Wire = Wire::new(Format::Messages, "claude-sonnet-4-6");
/// Its thinking is signed together with all that precedes it.
pub const SIGNING: Wire = Wire::new(Format::Messages, "claude-opus-5-5");
pub const GEMINI: Wire = Wire::new(Format::Gemini, "gemini-3-pro");
pub const VERTEX: Wire = Wire { host: Host::Vertex, ..SIGNING };
pub const INVOKE: Wire = Wire { host: Host::Bedrock, ..SIGNING };
pub const CONVERSE: Wire = Wire::new(Format::Converse, "us.meta.llama4-maverick-17b-instruct-v1%3A0");
pub const OLLAMA: Wire = Wire::new(Format::Ollama, "qwen3:8b");

/// These play the scenarios and their own suite, and spare the other suites their time.
const FURTHER_WIRES: [Wire; 4] = [CONVERSE, CONVERSE.streamed().model(SIGNING.model), OLLAMA, OLLAMA.streamed()];

/// One wire per format, for behaviour that does not depend on delivery or model.
pub const FORMATS: [Wire; 4] = [CHAT, RESPONSES, MESSAGES, GEMINI];

/// One wire for each format that the gateway names.
pub const EVERY_FORMAT: [Wire; 8] = [CHAT, RESPONSES, MESSAGES, GEMINI, VERTEX, INVOKE, CONVERSE, OLLAMA];

pub const WIRES: [Wire; 15] = [
    CHAT,
    CHAT.streamed(),
    // Wants its `reasoning_content` back.
    CHAT.streamed().model("deepseek-reasoner"),
    RESPONSES,
    RESPONSES.streamed(),
    CHAINED,
    CHAINED.streamed(),
    MESSAGES,
    MESSAGES.streamed(),
    SIGNING,
    SIGNING.streamed(),
    GEMINI,
    GEMINI.streamed(),
    Wire { delivery: Delivery::Array, ..GEMINI },
    // Issues neither call ids nor signatures, so a ledger has nothing to anchor on.
    GEMINI.streamed().model("gemini-2.5-flash"),
];

impl Wire {
    const fn new(format: Format, model: &'static str) -> Self {
        Self { format, host: Host::Own, delivery: Delivery::Whole, model, chained: false }
    }

    pub const fn streamed(self) -> Self {
        Self { delivery: Delivery::Events, ..self }
    }

    pub const fn model(self, model: &'static str) -> Self {
        Self { model, ..self }
    }

    pub fn streams(self) -> bool {
        self.delivery != Delivery::Whole
    }

    pub fn path(self) -> String {
        let gemini = |method| format!("/v1beta/models/{}:{method}", self.model);
        let bedrock = |actions: [&str; 2]| format!("/model/{}/{}", self.model, actions[usize::from(self.streams())]);
        match (self.format, self.delivery) {
            (Format::Chat, _) => "/v1/chat/completions".into(),
            (Format::Responses, _) => "/v1/responses".into(),
            (Format::Messages, _) => match self.host {
                Host::Own => "/v1/messages".into(),
                Host::Bedrock => bedrock(["invoke", "invoke-with-response-stream"]),
                Host::Vertex => format!(
                    "/v1/projects/shop/locations/global/publishers/anthropic/models/{}:{}",
                    self.model,
                    if self.streams() { "streamRawPredict" } else { "rawPredict" }
                ),
            },
            (Format::Converse, _) => bedrock(["converse", "converse-stream"]),
            (Format::Ollama, _) => "/api/chat".into(),
            (Format::Gemini, Delivery::Whole) => gemini("generateContent"),
            (Format::Gemini, Delivery::Events) => gemini("streamGenerateContent?alt=sse"),
            (Format::Gemini, Delivery::Array) => gemini("streamGenerateContent"),
        }
    }
}

impl Format {
    pub fn wires(self) -> impl Iterator<Item = Wire> {
        WIRES.into_iter().chain(FURTHER_WIRES).filter(move |wire| wire.format == self)
    }
}
