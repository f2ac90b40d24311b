//! What a file's tools cost, and what each mode would send in their place. No provider is called.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use http::Uri;
use serde::Serialize;

use super::sheet::Column::{Code, Figure, Text};
use super::sheet::{Table, count, counted, share};
use super::tools::{self, ToolUse};
use super::{VERSION, percent};
use crate::catalog::Catalog;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, Object};
use crate::mode::Mode;
use crate::text::{head, tokens};
use crate::turn::{self, Engine, Inbound, Options, Settings};
use crate::untrimmed::Untrimmed;
use crate::usage::{Listing, Record};
use crate::wire::{DEFAULT_FORMAT, Draft, FORMATS, Format, Shape};

const ROWS: usize = 15;
/// Tools alone say nothing of a request, so the mean of so many made-up ones stands in.
const SAMPLES: usize = 8;
/// Each of them quotes so many tools' descriptions, and thereby gets about as many picks as are allowed.
const QUOTED: usize = 3;

/// What is audited: one or more requests with the same tools.
pub(crate) struct Subject {
    format: &'static dyn Format,
    uri: Uri,
    bodies: Vec<Json>,
    /// Where the tools came without a request. It knows their servers.
    catalog: Option<Catalog>,
}

#[derive(Serialize)]
pub(crate) struct Audit {
    version: u32,
    format: &'static str,
    tokens: usize,
    /// Built-in, custom and deferred tools, which every mode keeps. `tokens` includes theirs.
    kept_entries: usize,
    /// An estimate of the system prompt and the messages, where the file is a request.
    other_tokens: Option<usize>,
    modes: Vec<Sent>,
    servers: Vec<Group>,
    tools: Vec<Item>,
}

#[derive(Serialize)]
struct Sent {
    mode: Mode,
    tools: usize,
    tokens: usize,
    saved_percent: f64,
    reason: Option<Untrimmed>,
}

#[derive(Serialize)]
struct Group {
    name: Option<String>,
    tools: u64,
    tokens: u64,
}

#[derive(Serialize)]
struct Item {
    name: String,
    server: Option<String>,
    tokens: usize,
    description_tokens: usize,
    simplified_tokens: usize,
}

impl Subject {
    /// `document` as a request, or as the holder of one in `body`. `None` if it is neither.
    pub fn request(document: &Object) -> Option<Self> {
        let body = if document.has("body") { document.open("body") } else { document.clone() };
        FORMATS.into_iter().find_map(|format| {
            let uri = Draft::new(format, "model", None).uri().clone();
            let view = format.read(&body, &uri).filter(|view| !view.messages.is_empty())?;
            let mut entries = view.tool_lists.iter().flat_map(Json::items);
            entries.find(|entry| !matches!(format.shape(&entry.open()), Shape::Other))?;
            Some(Self { format, uri, bodies: vec![Json::from(&body)], catalog: None })
        })
    }

    /// The tools as a client of Chat Completions would offer them.
    pub fn tools(catalog: Catalog) -> Self {
        let mut blank = Draft::new(DEFAULT_FORMAT, "model", None);
        blank.offer(catalog.tools());
        let tools: Vec<_> = catalog.tools().collect();
        let body = |sample: usize| {
            let quoted =
                (0..QUOTED).filter_map(|at| tools.get((sample + at * SAMPLES) * tools.len() / (SAMPLES * QUOTED)));
            let mut draft = blank.clone();
            draft.user(&quoted.map(|tool| head(tool.description(), 100)).collect::<Vec<_>>().join("\n"));
            draft.body()
        };
        let bodies = (0..SAMPLES).map(body).collect();
        Self { format: DEFAULT_FORMAT, uri: blank.uri().clone(), bodies, catalog: Some(catalog) }
    }

    async fn preview(&self, engine: &Arc<Engine>, mode: Mode) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for body in &self.bodies {
            let options = Options { mode: Some(mode), ..Options::default() };
            let nowhere = "http://preview.invalid".parse()?;
            let inbound = Inbound::new(self.format, nowhere, self.uri.clone(), body.clone().into_bytes(), options);
            records.push(turn::preview(engine, inbound).await?.1);
        }
        Ok(records)
    }
}

impl Audit {
    pub async fn new(subject: &Subject, settings: Settings) -> Result<Self> {
        let (engine, mut modes, mut first) = (Engine::new(settings)?, Vec::new(), Record::default());
        for mode in [Mode::Lossless, Mode::Auto, Mode::PerTurn] {
            let records = subject.preview(&engine, mode).await?;
            let mean = |of: fn(&Record) -> usize| records.iter().map(of).sum::<usize>().div_ceil(records.len());
            let (before, tokens) = (mean(|record| record.tokens.before) as f64, mean(|record| record.tokens.after));
            let (tools, saved_percent) = (mean(|record| record.tools.after), percent(before - tokens as f64, before));
            first = records.into_iter().next().unwrap_or_default();
            let reason = first.reason.filter(|reason| *reason != Untrimmed::Lossless);
            modes.push(Sent { mode, tools, tokens, saved_percent, reason });
        }
        let Some(toolset) = &first.toolset else {
            let reason = first.reason.unwrap_or(Untrimmed::Unreadable);
            return Err(Error::new(
                ErrorKind::Tools,
                format!("the gateway would pass this request untouched: {reason}: {}", reason.advice()),
            ));
        };
        let (mut items, mut uses) = (Vec::new(), BTreeMap::<_, ToolUse>::new());
        let listed = Listing::new("", toolset).offered.into_iter().zip(toolset.catalog.tools()).zip(&toolset.entries);
        for ((mut listed, tool), entry) in listed {
            let owner = subject.catalog.as_ref().and_then(|catalog| catalog.get(tool.name())?.agent());
            listed.server = owner.map(str::to_owned).or(listed.server);
            uses.entry(tool.name()).or_default().offer(&listed, 1);
            items.push(Item {
                name: listed.name,
                server: listed.server,
                tokens: listed.tokens,
                description_tokens: tokens(tool.description()),
                simplified_tokens: entry.lean_tokens,
            });
        }
        items.sort_by_key(|item| Reverse(item.tokens));
        let servers = tools::servers(&uses.into_values().collect::<Vec<_>>()).into_iter();
        Ok(Self {
            version: VERSION,
            format: subject.format.name(),
            tokens: toolset.tokens,
            kept_entries: toolset.unmanaged.count,
            other_tokens: first.layout.as_ref().filter(|_| subject.catalog.is_none()).map(|layout| layout.rest),
            modes,
            servers: servers
                .map(|server| Group { name: server.name, tools: server.tools, tokens: server.offered_tokens })
                .collect(),
            tools: items,
        })
    }
}

impl Display for Audit {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (all, number) = (self.tokens as f64, |number: usize| count(number as u64));
        let part = |tokens: f64| share(percent(tokens, self.tools.iter().map(|item| item.tokens as f64).sum()));
        write!(f, "{}: {} tokens in every request", counted(self.tools.len() as u64, "tool"), number(self.tokens))?;
        match self.other_tokens {
            Some(other) => writeln!(f, ", about {} of this one", share(percent(all, all + other as f64)))?,
            None => writeln!(f)?,
        }
        if self.kept_entries > 0 {
            let kept = counted(self.kept_entries as u64, "more tool");
            writeln!(f, "That includes {kept} of the built-in, custom or deferred kind, which every mode keeps.")?;
        }
        let sent = |Sent { mode, tools, tokens, saved_percent, reason }: &Sent| {
            [
                mode.to_string(),
                number(*tools),
                number(*tokens),
                share(*saved_percent),
                reason.map(|reason| format!("{reason}: {}", reason.advice())).unwrap_or_default(),
            ]
        };
        let group = |Group { name, tools, tokens }: &Group| {
            [name.clone().unwrap_or_else(|| "(none)".to_owned()), count(*tools), count(*tokens), part(*tokens as f64)]
        };
        let item = |item: &Item| {
            let [tokens, description, simplified] =
                [item.tokens, item.description_tokens, item.simplified_tokens].map(number);
            [
                item.name.clone(),
                item.server.clone().unwrap_or_default(),
                tokens,
                part(item.tokens as f64),
                description,
                simplified,
            ]
        };
        let [tools, tokens, saved, share, description, simplified] =
            ["tools", "tokens", "saved", "share", "description", "simplified"].map(Figure);
        let columns = [
            Code("tool"),
            Code(if self.servers.is_empty() { "" } else { "server" }),
            tokens,
            share,
            description,
            simplified,
        ];
        [
            Table::new(
                "What each mode would send",
                [Text("mode"), tools, tokens, saved, Text("")],
                self.modes.iter().map(sent),
            )
            .noting(
                "Estimates for a conversation's first request, before caching. Shadow mode measures the net saving.",
            ),
            Table::new("By server", [Code("server"), tools, tokens, share], self.servers.iter().map(group)),
            Table::new("Costliest tools", columns, self.tools.iter().map(item)).top(ROWS),
        ]
        .iter()
        .try_for_each(|table| table.fmt(f))
    }
}
