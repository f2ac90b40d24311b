//! A request that we write ourselves, as a client would.

use std::sync::Arc;

use http::Uri;

use super::{Block, Format, Patch, Reply, Request};
use crate::catalog::Tool;
use crate::conversation::Call;
use crate::json::Json;

#[derive(Clone)]
pub(crate) struct Draft {
    format: &'static dyn Format,
    blank: Arc<Request>,
    uri: Uri,
    pub system: String,
    pub items: Vec<Json>,
    tools: Option<Json>,
}

impl Draft {
    pub fn new(format: &'static dyn Format, model: &str, max_tokens: Option<u64>) -> Self {
        let (path, body) = format.blank(model, max_tokens);
        let blank = Arc::new(Request { body, ..Request::default() });
        Self {
            format,
            blank,
            uri: path.parse().unwrap_or_default(),
            system: String::new(),
            items: Vec::new(),
            tools: None,
        }
    }

    pub fn offer<'a>(&mut self, tools: impl IntoIterator<Item = &'a Tool>) {
        let format = self.format;
        let entries: Vec<Json> = tools.into_iter().map(|tool| format.declare(tool)).collect();
        self.tools = (!entries.is_empty()).then(|| format.tool_list(entries));
    }

    pub fn user(&mut self, text: &str) {
        self.reply(&[Reply { text: text.to_owned(), ..Reply::default() }]);
    }

    /// An earlier answer of which only the text is kept.
    pub fn assistant(&mut self, text: &str) {
        self.items.push(self.format.assistant_text(text));
    }

    pub fn answer(&mut self, blocks: &[Block]) {
        self.items.extend(self.format.said(&self.blank, blocks));
    }

    pub fn results(&mut self, results: impl IntoIterator<Item = (Call, String)>) {
        let reply = |(call, text)| Reply { call: Some(call), text, ..Reply::default() };
        self.reply(&results.into_iter().map(reply).collect::<Vec<_>>());
    }

    pub fn reply(&mut self, replies: &[Reply]) {
        self.items.extend(self.format.replies(&self.blank, replies));
    }

    /// Whether the two are for one model in one format, so that the items of one may go into the other.
    pub fn is_like(&self, other: &Self) -> bool {
        self.uri == other.uri && self.blank.body.get("model") == other.blank.body.get("model")
    }

    /// The same request, for an answer in server-sent events.
    pub fn streamed(&self) -> Self {
        let (path, body) = self.format.streamed(self.uri.path(), self.blank.body.clone());
        let blank = Arc::new(Request { body, ..Request::default() });
        Self { blank, uri: path.parse().unwrap_or_default(), ..self.clone() }
    }

    pub fn uri(&self) -> &Uri {
        &self.uri
    }

    pub fn body(&self) -> Json {
        let system = Some(self.system.clone()).filter(|system| !system.is_empty());
        let body =
            self.format.write(&self.blank, Patch { system, items: Some(self.items.clone()), ..Patch::default() });
        self.tools
            .as_ref()
            .map_or_else(|| body.clone(), |tools| self.format.offering(body.open(), tools.clone()).into())
    }
}
