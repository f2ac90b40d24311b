//! Writes a case's conversation as a request, in any format.

use super::cases::Suite;
use crate::catalog::Tool;
use crate::conversation::{Call, Message, Role};
use crate::json::{Json, Object};
use crate::provider::Provider;
use crate::wire::{Block, Draft, Format};

#[derive(Clone)]
pub(super) struct Transcript {
    format: &'static dyn Format,
    pub draft: Draft,
    /// The calls that await their results, and the results so far.
    pending: (Vec<Call>, Vec<String>),
}

impl Transcript {
    pub fn blank<'a>(provider: &Provider, tools: impl IntoIterator<Item = &'a Tool>) -> Self {
        let mut draft = provider.draft();
        draft.offer(tools);
        Self { format: provider.format, draft, pending: Default::default() }
    }

    /// An empty one for each of the suite's catalogs.
    pub fn blanks(provider: &Provider, suite: &Suite) -> Vec<Self> {
        suite.catalogs.iter().map(|catalog| Self::blank(provider, catalog.tools())).collect()
    }

    pub fn holding(&self, messages: &[Message]) -> Draft {
        let mut transcript = self.clone();
        messages.iter().for_each(|message| transcript.add(message));
        transcript.close_calls();
        transcript.draft
    }

    pub fn add(&mut self, message: &Message) {
        match message.role {
            Role::System => self.draft.system = format!("{}\n\n{}", self.draft.system, message.text).trim().to_owned(),
            Role::Tool => self.pending.1.push(message.text().to_owned()),
            Role::User => {
                self.close_calls();
                self.draft.user(message.text());
            }
            Role::Assistant => {
                let id = format!("{:08}", self.draft.items.len());
                self.add_answer(&blocks(self.format, &id, message));
            }
        }
    }

    pub fn add_answer(&mut self, blocks: &[Block]) {
        self.close_calls();
        self.draft.answer(blocks);
        self.pending.0 = blocks.iter().filter_map(Block::call).cloned().collect();
    }

    /// Providers want one result for each call, whereas a recorded message may hold several or none.
    pub fn close_calls(&mut self) {
        let (calls, results) = std::mem::take(&mut self.pending);
        if !calls.is_empty() {
            self.draft.results(calls.into_iter().zip(results.into_iter().chain(std::iter::repeat("{}".to_owned()))));
        }
    }
}

fn blocks(format: &dyn Format, id: &str, message: &Message) -> Vec<Block> {
    let text = Some(message.text()).filter(|text| !text.is_empty()).map(|text| format.text_block(None, text));
    let call = |(at, call): (usize, &Call)| format.new_call(&format!("{id}{at}"), &call.name, &arguments(call));
    text.into_iter().chain(message.calls.iter().enumerate().map(call)).collect()
}

pub(super) fn arguments(call: &Call) -> Json {
    Json::parse(call.arguments.as_str()).ok().filter(Json::is_object).unwrap_or(Json::literal("{}"))
}

/// A label names a tool and no arguments, so these are the least that its schema asks for.
pub(super) fn plausible_call(tool: &Tool) -> Call {
    let arguments = tool.parameters.as_ref().map(|schema| plausible(&schema.open()).to_string());
    Call { name: tool.name.clone(), arguments: arguments.unwrap_or_default(), ..Call::default() }
}

fn plausible(schema: &Object) -> Json {
    if let Some(given) = schema.items("enum").first().or(schema.get("const")).or(schema.get("default")) {
        return given.clone();
    }
    match &*schema.text("type").to_lowercase() {
        "integer" | "number" => schema.get("minimum").cloned().unwrap_or(Json::literal("1")),
        "boolean" => true.into(),
        "array" => [plausible(&schema.open("items"))].into(),
        "object" => {
            let (properties, names) = (schema.open("properties"), schema.items("required"));
            let with = |value: Object, name: &Json| value.with(&name.text(), plausible(&properties.open(&name.text())));
            names.iter().fold(Object::default(), with).into()
        }
        _ => "text".into(),
    }
}
