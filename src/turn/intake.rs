//! Reads a request as far as its plan, or finds why it has to pass as it is.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Once};

use bytes::Bytes;
use bytestring::ByteString;
use futures_util::FutureExt;
use http::StatusCode;
use http::header::CONTENT_ENCODING;

use super::case::Case;
use super::opening::Start;
use super::plan::Plan;
use super::{Engine, Inbound, Mode};
use crate::conversation::{Message, Role};
use crate::error::{Error, ErrorKind};
use crate::json::{Json, Object};
use crate::ledger::{Recall, Reset};
use crate::upstream::{Fault, Undecoded, decompress};
use crate::usage::{Change, Record};
use crate::wire::{Obstacle, Patch, Request};

/// A larger body, or a compressed one, is read off the async workers.
const QUICK_BYTES: usize = 1 << 20;

pub(super) enum Intake {
    Planned(Box<Plan>),
    /// With a body of ours only where it continues an answer that the provider knows differently.
    Passed(Box<Inbound>, Option<Json>),
}

impl Engine {
    pub(super) async fn take_in(self: &Arc<Self>, inbound: Inbound, record: &mut Record) -> Result<Intake, Fault> {
        let reason = match AssertUnwindSafe(self.plan(&inbound, record)).catch_unwind().await {
            Ok(Ok(Ok(plan))) => return Ok(Intake::Planned(plan)),
            Ok(Ok(Err(passing))) => passing,
            Ok(Err(fault)) => return Err(fault),
            Err(_) if !self.settings.rewrites.is_empty() => {
                return Err(Error::new(ErrorKind::Protocol, "a plugin panicked").into());
            }
            Err(_) => Passing::from("internal-error"),
        };
        let options = &inbound.options;
        if (options.is_restricted() || !self.settings.rewrites.is_empty()) && reason.reason != "no-tools" {
            return Err(unenforceable(reason.reason));
        }
        record.reason = Some(reason.reason.to_owned());
        Ok(Intake::Passed(Box::new(inbound), reason.edited))
    }

    async fn plan(
        self: &Arc<Self>,
        inbound: &Inbound,
        record: &mut Record,
    ) -> Result<Result<Box<Plan>, Passing>, Fault> {
        let Some((original, mut request)) = self.read_off_worker(inbound).await? else {
            return Ok(Err("unreadable".into()));
        };
        record.model = crate::text::head(&request.view.model, 200).to_owned();
        if self.settings.log_prompts {
            record.request = Some((inbound.uri.path().to_owned(), Json::from(&request.body).compact()));
        }
        let (tenant, mode) = (inbound.tenant(&self.settings), inbound.options.mode.unwrap_or(self.settings.mode));
        // What shadow mode only imagines must never be replayed to a provider.
        let owner = blake3::keyed_hash(
            tenant.as_bytes(),
            format!("{} {}", request.format.name(), mode == Mode::Shadow).as_bytes(),
        );
        let known = match request.view.obstacle {
            Some(Obstacle::HandsOff(reason)) => Err(reason),
            _ if request.view.tool_lists.is_empty() => Err("no-tools"),
            _ => self.catalogs.get(request.format, &request.view.tool_lists, &BTreeMap::new()).await,
        };
        if inbound.options.is_restricted() {
            let toolset = known.as_ref().ok().map(|known| &*known.toolset);
            super::unmanaged::check(&request, toolset, &inbound.options, self.settings.registry.as_deref())?;
        }
        let has_reasoning = request.view.messages.iter().any(|message| message.has_reasoning);
        let known = match known {
            Ok(known) => known,
            Err(reason) if request.view.previous.is_none() && !(reason == "no-tools" && has_reasoning) => {
                return Ok(Err(reason.into()));
            }
            Err(reason) => {
                return Ok(Err(Passing {
                    reason,
                    edited: continued(&self.ledger.recall(owner, &request.view).await, &request),
                }));
            }
        };
        request.toolset = Arc::clone(&known.toolset);
        let (tools, tokens) = (known.toolset.catalog.len() + known.toolset.kept.0, known.toolset.tokens);
        (record.tools, record.tokens) =
            (Change { before: tools, after: tools }, Change { before: tokens, after: tokens });
        record.toolset = Some(Arc::clone(&known.toolset));

        let (desk, recall) = (inbound.options.desk.as_ref(), self.ledger.recall(owner, &request.view).await);
        let case = Arc::new(Case {
            engine: Arc::clone(self),
            inbound: inbound.clone(),
            model_key: recall.key("model", &format!("{} {}", inbound.base, request.view.model)),
            recall,
            mode: if desk.is_some() { Mode::PerTurn } else { effective(mode, &request) },
            price: self.settings.prices.of(&request.view.model).expected(),
            desk_messages: desk.map(|desk| {
                [Message::user(&desk.purpose)]
                    .into_iter()
                    .chain(desk.latest_step.iter().map(|step| Message::new(Role::Tool, step)))
                    .collect()
            }),
            original,
            request,
            known,
            tenant,
        });
        let agent = case.agent().await;
        // Reasoning that was signed under one agent's opening is refused under another's.
        let changes_hands = case.recall.latest().is_some_and(|(_, entry)| entry.opening.agent != agent);
        let reset = (changes_hands && case.is_signed()).then_some(Reset::Unsigned);
        let start = Start { agent, reset, wanted: inbound.options.wanted.clone(), ..Start::default() };
        let plan = Plan::new(&case, start).await?;
        let forbids = (0..plan.catalog().len()).any(|tool| !plan.is_permitted(tool));
        match case.request.view.obstacle {
            Some(Obstacle::NoRetry(reason)) if forbids || self.settings.text_tools => Err(unenforceable(reason)),
            _ if forbids && plan.has_name_clash() => Err(unenforceable("name-clash")),
            _ => Ok(Ok(Box::new(plan))),
        }
    }

    async fn read_off_worker(self: &Arc<Self>, inbound: &Inbound) -> Result<Option<(Bytes, Request)>, Fault> {
        if inbound.body.len() <= QUICK_BYTES && !inbound.headers.contains_key(CONTENT_ENCODING) {
            return self.read(inbound);
        }
        let (engine, inbound) = (Arc::clone(self), inbound.clone());
        tokio::task::spawn_blocking(move || engine.read(&inbound)).await.unwrap_or(Ok(None))
    }

    fn read(&self, inbound: &Inbound) -> Result<Option<(Bytes, Request)>, Fault> {
        let plain = match decompress(&inbound.headers, &inbound.body, self.settings.max_body) {
            Ok(plain) => plain,
            Err(Undecoded::Unreadable) => return Ok(None),
            Err(Undecoded::TooLarge) => return Err(Fault::body_too_large(self.settings.max_body)),
        };
        if let Some(reservation) =
            inbound.reservation.as_ref().filter(|_| inbound.headers.contains_key(CONTENT_ENCODING))
        {
            reservation.grow(plain.len())?;
        }
        let known =
            |key: &Json, rest: &str| (key.as_str() == "\"tools\"").then(|| self.catalogs.leading(rest)).flatten();
        let body = ByteString::try_from(plain.clone()).ok().and_then(|text| Object::parse_knowing(text, known));
        Ok(body.and_then(|body| {
            let view = Arc::new(inbound.format.read(&body, &inbound.uri)?);
            Some((plain, Request { format: inbound.format, body, view, toolset: Arc::default() }))
        }))
    }
}

struct Passing {
    reason: &'static str,
    edited: Option<Json>,
}

impl From<&'static str> for Passing {
    fn from(reason: &'static str) -> Self {
        Self { reason, edited: None }
    }
}

/// Where we cannot check an answer's calls, passing the request on would offer what is forbidden.
pub(super) fn unenforceable(reason: &str) -> Fault {
    Fault::new(
        StatusCode::BAD_REQUEST,
        format_args!("this request's tools are restricted, and that cannot be enforced on it ({reason})"),
    )
}

/// A request that we do not trim, made to fit the answers of ours that it follows.
fn continued(recall: &Recall, request: &Request) -> Option<Json> {
    let history = recall.history(request, "", recall.has_signed_splice().then_some(Reset::Unsigned));
    let items = history.edited.then_some(history.items);
    (items.is_some() || history.previous.is_some())
        .then(|| request.patched(Patch { items, previous: history.previous, ..Patch::default() }))
}

fn effective(mode: Mode, request: &Request) -> Mode {
    static WARNING: Once = Once::new();
    match mode {
        Mode::PerTurn if request.format.signs_prefix(&request.view.model) => {
            WARNING.call_once(|| {
                tracing::warn!(
                    "this model refuses a conversation whose tools change, so `per-turn` behaves as `auto` for it"
                )
            });
            Mode::Auto
        }
        Mode::Shadow | Mode::Off => Mode::Auto,
        mode => mode,
    }
}
