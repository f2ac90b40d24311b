//! Runs the tools of our list: a search, or a call that goes on to its server.

use std::sync::Arc;
use std::time::Instant;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResponse, CallToolResult, ClientRequest, ContentBlock, JsonObject,
    ServerResult,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};

use super::calling::Wanted;
use super::finding::{Found, overview, with_absences};
use super::hub::{Finder, Hub};
use super::listing::{CALL_READ_ONLY_TOOL, CALL_TOOL, FIND_TOOLS};
use super::relay::{Relayed, Work};
use super::searches::Search;
use crate::mcp::Caller;
use crate::text::{ends, head, tokens};
use crate::usage::{Change, McpEvent, Picked, Record};

const QUERY_BYTES: usize = 4000;

pub(super) struct Tools<'a> {
    pub hub: &'a Hub,
    pub client: u64,
    pub context: &'a RequestContext<RoleServer>,
}

/// Text alone: given structured content too, some clients show the model nothing else.
fn said(text: String) -> CallToolResponse {
    CallToolResult::success(vec![ContentBlock::text(text)]).into()
}

fn complaint(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

impl Tools<'_> {
    pub async fn answer(&self, mut call: CallToolRequestParams) -> Result<CallToolResponse, ErrorData> {
        let arguments = call.arguments.take().unwrap_or_default();
        let wanted = match &*call.name {
            FIND_TOOLS => return Ok(self.find(&arguments).await),
            CALL_READ_ONLY_TOOL => Wanted::wrapped(arguments, true),
            CALL_TOOL => Wanted::wrapped(arguments, false),
            name => {
                let pinned = self.hub.list().await.iter().find(|tool| tool.name == name).ok_or_else(|| {
                    let message = format!("`{}` is not in the list: use {FIND_TOOLS} and {CALL_TOOL}", head(name, 200));
                    ErrorData::invalid_params(message, None)
                })?;
                // The list never changes, so what it promised must hold even if the tool has changed.
                let is_read_only = pinned.annotations.as_ref().is_some_and(|notes| notes.read_only_hint == Some(true));
                Wanted::pinned(name, arguments, is_read_only)
            }
        };
        let resume = |state| self.hub.parked.resume(state, &wanted.name, call.input_responses.as_ref());
        let resumed = call.request_state.as_deref().map(resume).transpose()?;
        Ok(self.call(wanted, resumed).await)
    }

    async fn find(&self, arguments: &JsonObject) -> CallToolResponse {
        let began = Instant::now();
        let query = match arguments.get("query") {
            Some(serde_json::Value::String(query)) => ends(query.trim(), QUERY_BYTES),
            None if arguments.is_empty() => String::new(),
            _ => return complaint("Give `query`, a text that says what you need to do.".to_owned()).into(),
        };
        let finder = if query.is_empty() { None } else { self.hub.finder_with_model().await };
        let Some(finder) = finder else {
            let registry = self.hub.registry().await;
            return said(with_absences(overview(&registry), &registry));
        };
        let Some((found, is_by_name, text, weight)) = search(Arc::clone(&finder), query.clone()).await else {
            return complaint("The search failed.".to_owned()).into();
        };
        let names = |tools: &[usize]| -> Vec<String> {
            tools.iter().map(|at| finder.catalog.tools().at(*at).name.clone()).collect()
        };
        let (matches, related) = (names(&found.matches), names(&found.related));
        let reason = if is_by_name { "named" } else { "found" };
        self.hub.record(Record {
            picks: matches
                .iter()
                .map(|tool| Picked { tool: tool.clone(), reason: reason.to_owned(), confidence: None })
                .collect(),
            tokens: Change { before: 0, after: weight },
            milliseconds: milliseconds_since(began),
            ..Record::of_mcp(McpEvent::Search)
        });
        // A name teaches nothing, and the search before it is the one that missed.
        if !is_by_name {
            self.hub.remember(Search { client: self.client, query, matches, related, called: Vec::new() });
        }
        said(text)
    }

    async fn call(&self, wanted: Wanted, resumed: Option<Work>) -> CallToolResponse {
        let (began, name) = (Instant::now(), wanted.name.clone());
        let Some(finder) = self.hub.finder().await else {
            let registry = self.hub.registry().await;
            return complaint(with_absences(overview(&registry), &registry)).into();
        };
        let server = finder.registry.served(&name).map(|served| served.server.clone());
        let record = |event| Record {
            called: server.iter().map(|_| name.clone()).collect(),
            agents: Vec::from_iter(server.clone()),
            milliseconds: milliseconds_since(began),
            ..Record::of_mcp(event)
        };
        let work = match resumed.map_or_else(|| self.begin(wanted, &finder), Ok) {
            Ok(work) => work,
            Err(advice) => {
                self.hub.record(record(McpEvent::Refusal));
                return complaint(advice).into();
            }
        };
        let server_name = server.as_deref().unwrap_or_default();
        let result = match self.hub.parked.relay(work, self.context).await {
            Relayed::Asking(question) => return question.into(),
            Relayed::Done(Ok(ServerResult::CallToolResult(result))) => result,
            Relayed::Done(Ok(ServerResult::EmptyResult(_) | ServerResult::TaskAckResult(_))) => {
                CallToolResult::default()
            }
            Relayed::Done(Ok(_)) => {
                complaint(format!("`{name}` of `{server_name}`: its answer is no result of a call."))
            }
            Relayed::Done(Err(failure)) => complaint(format!("`{name}` of `{server_name}` failed: {failure}.")),
        };
        self.hub.owners.note_links(server_name, &result);
        let has_failed = result.is_error == Some(true);
        if !has_failed {
            self.hub.learn(&finder, self.client, &name);
        }
        // The server's own words may hold the user's data.
        self.hub.record(Record { error: has_failed.then(|| "the call failed".to_owned()), ..record(McpEvent::Call) });
        result.into()
    }

    fn begin(&self, wanted: Wanted, finder: &Finder) -> Result<Work, String> {
        // It may have been cancelled while the servers were starting.
        if self.context.ct.is_cancelled() {
            return Err("The call was cancelled.".to_owned());
        }
        let subject = wanted.name.clone();
        let (served, arguments) = wanted.check(&finder.catalog, &finder.registry)?;
        let call =
            CallToolRequest::new(CallToolRequestParams::new(served.tool().name.clone()).with_arguments(arguments));
        let caller = Caller { client: Some(self.client), patience: self.hub.tool_timeout };
        Ok(Work { exchange: served.connection.send(ClientRequest::CallToolRequest(call), caller), subject })
    }
}

/// What was found, whether by name, the answer, and its tokens. Families take time in proportion to the catalog.
async fn search(finder: Arc<Finder>, query: String) -> Option<(Found, bool, String, usize)> {
    let is_by_name = Found::is_by_name(&query, finder.catalog.tools(), &finder.registry);
    let routed = if is_by_name { None } else { Some(finder.rank(&query).await?) };
    let describe = move || {
        let (selector, registry) = (&finder.catalog.selector, &*finder.registry);
        let found = match routed {
            Some(routed) => Found::by_meaning(&query, &routed.selection, selector),
            None => Found::by_name(&query, selector, registry),
        };
        let text = Some(found.text(selector, registry)).filter(|text| !text.is_empty());
        let text = with_absences(text.unwrap_or_else(|| overview(registry)), registry);
        let weight = tokens(&text);
        (found, is_by_name, text, weight)
    };
    tokio::task::spawn_blocking(describe).await.ok()
}

fn milliseconds_since(start: Instant) -> f64 {
    (start.elapsed().as_secs_f64() * 1e5).round() / 100.0
}
