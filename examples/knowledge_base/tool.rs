//! A knowledge-base tool that uses both paths: its handler writes what it finds into the run-time
//! state, and its prompt slot shows that to the model before each later call.

use serde::Deserialize;
use toolsieve::assembly::{ChatPosition, Context, DeskPosition, PromptSlot, RenderError, Rendered, Template};
use toolsieve::registry::{Entry, HandlerError, Invocation};
use toolsieve::{Error, Tool};

const ARTICLES: [(&str, &str); 3] = [
    ("refunds", "Refunds reach the original card within five working days."),
    ("baggage", "One cabin bag of up to 7 kg is free."),
    ("pets", "Cats and small dogs travel in the cabin, in a closed carrier."),
];

/// The passages of the latest search. Each conversation has its own.
#[derive(Clone)]
struct Hits(Vec<&'static str>);

pub fn entry() -> Result<Entry, Error> {
    let tool = Tool::new("search_knowledge", "Searches the help centre, in English.")
        .with_parameters(r#"{"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}"#)?;
    let slot = PromptSlot::both(ChatPosition::AfterIntermediate, DeskPosition::Intermediate, show_hits);
    Ok(Entry::new(tool).with_read_only(true).with_handler(search).with_slot(slot))
}

/// Runs when the model calls the tool. Slow work belongs here.
async fn search(call: Invocation) -> Result<String, HandlerError> {
    #[derive(Deserialize)]
    struct Search {
        query: String,
    }
    let asked = format!("{} {}", call.arguments::<Search>()?.query, call.input()).to_lowercase();
    let found = ARTICLES.iter().filter(|(topic, _)| asked.contains(topic.trim_end_matches('s')));
    let passages: Vec<_> = found.map(|(_, passage)| *passage).collect();
    let result = format!("Passages found: {}.", passages.len());
    call.state().set(Hits(passages));
    Ok(result)
}

/// Runs before every model call in which the tool is active, and only reads.
fn show_hits(context: &Context<'_>) -> Result<Rendered, RenderError> {
    let Some(Hits(passages)) = context.state::<Hits>().filter(|hits| !hits.0.is_empty()) else {
        return Ok(Rendered::Nothing);
    };
    let list = "{% for passage in passages %}\n- {{ passage }}{% endfor %}";
    let template = Template::new(format!("Answer from these passages:{list}"))
        .with_locale("zh", format!("请根据以下片段回答：{list}"))
        .with_variable("passages", passages);
    Ok(Rendered::Template(template))
}
