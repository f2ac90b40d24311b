//! One function of a tools list, prepared once for every list that holds it.

use std::sync::{Arc, OnceLock};

use crate::catalog::Tool;
use crate::json::{Json, Object};
use crate::{schema, text};

pub(super) const MARKER: &str = "cache_control";

/// How a format writes a plain function.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub wrapper: Option<&'static str>,
    pub schema_key: &'static str,
    pub prune: bool,
}

pub(crate) struct Entry {
    pub(super) tool: Arc<Tool>,
    /// The client's cache marker.
    pub(super) marker: Option<Json>,
    /// Simplified, and without its marker.
    pub(super) lean: Json,
    /// The same in no particular format, for a note.
    pub definition: Json,
    pub namespace: Option<String>,
    pub lean_tokens: usize,
    /// What its name adds to a list of names.
    pub name_tokens: usize,
    /// What it adds to the client's list where another function follows it.
    pub(super) listed_tokens: usize,
    /// Of `lean`.
    pub(super) digest: u128,
    deferred: OnceLock<Json>,
    original_tokens: OnceLock<usize>,
}

impl Entry {
    /// `original` is compact. `described` gives the description that replaces a tool's own, by its name.
    pub(super) fn new<'a>(
        original: &Json,
        Layout { wrapper, schema_key, prune }: Layout,
        namespace: Option<&str>,
        described: impl Fn(&str) -> Option<&'a String>,
    ) -> Self {
        let mut entry = original.open();
        let marker = entry.remove(MARKER);
        let mut definition = wrapper.map_or_else(|| entry.clone(), |key| entry.open(key));
        let name = definition.text("name");
        let name = namespace.map_or_else(|| name.to_string(), |namespace| format!("{namespace}.{name}"));
        let mut tool = Tool::new(name, definition.text("description"));
        let nested = schema_key.split_once('.');
        tool.parameters = match nested {
            Some((outer, inner)) => definition.open(outer).get(inner).cloned(),
            None => definition.get(schema_key).cloned(),
        };
        tool.strict = definition.flag("strict") == Some(true);
        let is_read_only = |holder: &&Object| holder.open("annotations").flag("readOnlyHint") == Some(true);
        tool.hints.read_only = [&definition, &entry].iter().any(is_read_only);

        let description = described(&tool.name).cloned().unwrap_or_else(|| schema::tool_description(&tool.description));
        let mut simplified = Tool::new(&tool.name, description);
        simplified.parameters = tool.parameters.as_ref().map(|parameters| schema::simplify(parameters, prune));
        if simplified.description != tool.description {
            definition.set("description", &simplified.description);
        }
        match (&simplified.parameters, nested) {
            (Some(parameters), Some((outer, inner))) => {
                definition.set(outer, definition.open(outer).with(inner, parameters))
            }
            (Some(parameters), None) => definition.set(schema_key, parameters),
            (None, _) => {}
        }
        // Converse, whose schema is the nested one, refuses a blank description.
        if nested.is_some() && simplified.description.trim().is_empty() {
            definition.remove("description");
        }
        let lean = Json::from(match wrapper {
            Some(key) => entry.with(key, definition),
            None => definition,
        });
        // The tokenizer takes the punctuation between two entries as one piece, so the count starts behind it.
        let listed = format!("{},{{\"", original.as_str().trim_start_matches("{\""));
        let mut digest = [0; 16];
        blake3::Hasher::new().update(lean.as_str().as_bytes()).finalize_xof().fill(&mut digest);
        Self {
            lean_tokens: text::tokens(lean.as_str()),
            name_tokens: text::tokens(&format!(" {}", tool.name)),
            listed_tokens: text::tokens(&listed),
            digest: u128::from_le_bytes(digest),
            definition: simplified.definition("parameters").into(),
            namespace: namespace.map(str::to_owned),
            tool: Arc::new(tool),
            deferred: OnceLock::new(),
            original_tokens: OnceLock::new(),
            marker,
            lean,
        }
    }

    pub(super) fn deferred(&self) -> &Json {
        self.deferred.get_or_init(|| self.lean.open().with("defer_loading", true).into())
    }

    /// Of the entry as the client sent it.
    pub fn original_tokens(&self) -> usize {
        *self.original_tokens.get_or_init(|| {
            // That is not kept apart, but it differs from the lean one only in its definition.
            let original = text::tokens(Json::from(self.tool.definition("parameters")).as_str());
            (self.lean_tokens + original).saturating_sub(text::tokens(self.definition.as_str()))
        })
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        let schema = self.tool.parameters.as_ref().map_or(0, |schema| schema.as_str().len());
        500 + 2 * self.tool.description.len() + schema + 3 * self.lean.as_str().len()
    }
}
