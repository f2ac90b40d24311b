//! A supervisor before the scripted provider, and the travel assistant that most tests give it.

#[path = "../../../../examples/travel/handlers.rs"]
pub mod travel;

use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use toolsieve::agents::{Conversation, Event, Options, Reply, Supervisor, SupervisorBuilder};
use toolsieve::registry::Registry;
use toolsieve::{Embedder, Error, Model};

use crate::catalog::{Call, Tool};
use crate::provider::{CACHING, Part, Prompt, Provider};
use crate::wire::{Format, Wire};

pub const TRAVEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/registry/travel.toml");
pub const THREE_THINGS: &str = "从深圳飞成都，住3晚，预算5000";
pub const WEATHER: &str = "对了那几天天气怎么样";

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct Bench {
    pub supervisor: Supervisor,
    pub provider: Provider,
    pub conversation: Conversation,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Bench {
    pub fn new(registry: Registry, wire: Wire, settings: impl FnOnce(SupervisorBuilder) -> SupervisorBuilder) -> Self {
        let provider = Provider::start(CACHING);
        let ours = toolsieve::Provider::new(format_name(wire), &provider.url, wire.model).unwrap();
        let supervisor = RUNTIME.block_on(settings(Supervisor::builder(registry, ours)).build()).unwrap();
        Self { supervisor, provider, conversation: Conversation::new(), events: Arc::default() }
    }

    pub fn travel(wire: Wire) -> Self {
        Self::new(travel::registry().unwrap(), wire, multilingual)
    }

    pub fn try_ask(&mut self, message: &str, options: Options) -> Result<Reply, Error> {
        let events = Arc::clone(&self.events);
        let options = options.with_observer(move |event| events.lock().unwrap().push(event));
        RUNTIME.block_on(self.supervisor.ask_with(&mut self.conversation, message, &options))
    }

    #[track_caller]
    pub fn ask(&mut self, message: &str) -> Reply {
        self.ask_with(message, Options::new())
    }

    #[track_caller]
    pub fn ask_with(&mut self, message: &str, options: Options) -> Reply {
        let reply = self.try_ask(message, options).unwrap();
        assert_eq!(self.provider.refusals(), [""; 0]);
        reply
    }

    /// The hand-offs so far, each as `from>to:tool`.
    pub fn hand_offs(&self) -> Vec<String> {
        let told = |event: &Event| match event {
            Event::HandedOff { from, to, tool, .. } => Some(format!("{from}>{to}:{tool}")),
            _ => None,
        };
        self.events.lock().unwrap().iter().filter_map(told).collect()
    }
}

/// The travel registry's model, loaded once for all tests.
pub fn multilingual(builder: SupervisorBuilder) -> SupervisorBuilder {
    static MODEL: LazyLock<Arc<dyn Embedder>> = LazyLock::new(|| Model::new("multilingual").load().unwrap());
    builder.embedder(Arc::clone(&MODEL))
}

pub fn format_name(wire: Wire) -> &'static str {
    match wire.format {
        Format::Chat => "chat",
        Format::Responses => "responses",
        Format::Messages => "anthropic",
        Format::Gemini => "gemini",
        Format::Converse => "converse",
        Format::Ollama => "ollama",
    }
}

pub fn to(agent: &str) -> Options {
    Options::new().with_agent(agent)
}

pub fn agents(reply: &Reply) -> Vec<&str> {
    reply.parts.iter().filter_map(|part| part.agent.as_deref()).collect()
}

/// The tools whose handlers ran.
pub fn ran(reply: &Reply) -> Vec<&str> {
    reply.parts.iter().flat_map(|part| &part.steps).filter(|step| !step.failed).map(|step| step.tool.as_str()).collect()
}

/// The travel agents whose base prompts `prompt` holds.
pub fn speakers(prompt: &Prompt) -> Vec<&'static str> {
    let openings = [
        ("transport", "You find flights"),
        ("hotel", "places to stay"),
        ("food", "You recommend"),
        ("trip", "You plan"),
    ];
    openings.into_iter().filter(|(_, words)| prompt.mentions(words)).map(|(agent, _)| agent).collect()
}

/// The travel tools, as a client of the proxy declares them.
pub fn travel_tools() -> Vec<Tool> {
    let declared = |tool: &toolsieve::Tool| Tool {
        name: tool.name().into(),
        description: tool.description().into(),
        schema: serde_json::from_str(tool.parameters().unwrap()).unwrap(),
    };
    Registry::load(TRAVEL).unwrap().catalog().tools().map(declared).collect()
}

/// A valid call of a travel tool, for which the sample data has an answer.
pub fn travel_call(name: &str) -> Call {
    let arguments: Value = match name {
        "search_flights" | "search_trains" => json!({"from": "深圳", "to": "成都", "date": "2027-03-01"}),
        "search_hotels" => json!({"city": "成都", "check_in": "2027-03-01", "nights": 3}),
        "book_hotel" => json!({"hotel": "竹影客栈", "check_in": "2027-03-01", "nights": 3, "guest": "A Guest"}),
        "plan_itinerary" => json!({"city": "成都", "days": 3, "budget": 5000}),
        _ => json!({"city": "成都"}),
    };
    Call::new(name, arguments)
}

pub fn calling(name: &str) -> Part {
    Part::Call(travel_call(name))
}

/// A folder of files that a test writes.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    }
}
