//! Requests and plans for table tests, made without a server, a store or a model.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::exchange::Inbound;
use super::options::Options;
use super::plan::{Conditions, Outline, Plan, Start};
use super::request::{Context, Parts, Request, parse};
use super::settings::Settings;
use crate::catalog::Tool;
use crate::json::Json;
use crate::ledger::Recall;
use crate::routing::{IndexedCatalog, Known};
use crate::select::{Evidence, Query};
use crate::wire::{Draft, format_named};

/// The request is about the first, and says nothing of the others.
pub const PICKED: &str = "list_invoices";
pub const OMITTED: &str = "dim_lights";
pub const DANGEROUS: &str = "erase_disk";

pub struct Case {
    pub format: &'static str,
    pub model: &'static str,
    pub tools: usize,
    pub settings: Settings,
    pub options: Options,
    pub start: Start,
    pub conditions: Conditions,
    /// Members that the client adds to its body.
    pub extra: Value,
}

impl Default for Case {
    fn default() -> Self {
        let (settings, options, start, conditions) = Default::default();
        Self { format: "chat", model: "gpt-5.6", tools: 100, settings, options, start, conditions, extra: json!({}) }
    }
}

impl Case {
    /// The default case after `change`.
    pub fn with(change: impl FnOnce(&mut Self)) -> Self {
        let mut case = Self::default();
        change(&mut case);
        case
    }

    pub fn plan(self) -> Plan {
        let request = Request::new(&self.context(), self.start.agent.clone()).unwrap();
        let permitted = request.permitted().pickable();
        let evidence = Evidence { permitted: Some(&permitted), ..Evidence::ALL };
        let query = Query::new(request.context().messages(), request.tools()).with_system(&request.view().system);
        let selection = request.catalog().selector.select_with(&query, evidence);
        Outline::new(request, self.start, self.conditions).complete(Some(&selection))
    }

    fn context(&self) -> Arc<Context> {
        let format = format_named(self.format).unwrap();
        let mut draft = Draft::new(format, self.model, None);
        draft.offer(tools(self.tools).iter());
        draft.user("List the unpaid invoices.");
        let mut body: Value = serde_json::from_str(draft.body().as_str()).unwrap();
        body.as_object_mut().unwrap().extend(self.extra.as_object().unwrap().clone());
        let base = "http://provider.invalid".parse().unwrap();
        let inbound = Inbound::new(format, base, draft.uri().clone(), body.to_string().into(), self.options.clone());
        let parsed = parse(&inbound, usize::MAX, |_| None).unwrap().unwrap();
        let (key, view) = (blake3::hash(b""), &parsed.wire.view);
        let catalog = IndexedCatalog::new(
            key,
            format,
            &view.tool_lists,
            &BTreeMap::new(),
            &self.settings.routing,
            &Known::new(&self.settings.routing),
        );
        Arc::new(Context::new(Parts {
            settings: Arc::new(self.settings.clone()),
            options: self.options.clone(),
            format,
            catalog: Arc::new(catalog.unwrap()),
            recall: Recall::new(key, "", view),
            parsed,
        }))
    }
}

fn tools(count: usize) -> Vec<Tool> {
    let schema = r#"{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"]}"#;
    // They share a word with the request, and so take the places that the router has to spare.
    let filler = (3..count).map(|number| (format!("gauge_{number}"), "Lists a boiler's gauges, in bars. ".repeat(8)));
    let named = [(PICKED, "Lists unpaid invoices."), (OMITTED, "Dims lamps."), (DANGEROUS, "Erases a disk.")];
    let mut all: Vec<(String, String)> = named.map(|(name, about)| (name.to_owned(), about.to_owned())).into();
    all.splice(1..1, filler);
    let tool = |(name, about)| Tool { parameters: Some(Json::literal(schema)), ..Tool::new(name, about) };
    all.into_iter().map(tool).collect()
}
