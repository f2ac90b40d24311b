//! Takes a request as far as its first plan, or finds why it has to pass as it is.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use blake3::Hash;
use futures_util::FutureExt;
use http::header::CONTENT_ENCODING;

use super::planner::{Planned, Planner};
use crate::error::{Error, ErrorKind};
use crate::fault::Fault;
use crate::json::Json;
use crate::ledger::{Recall, Reset};
use crate::mode::Mode;
use crate::routing::{agents_for, select_for_agents};
use crate::text::head;
use crate::turn::engine::Engine;
use crate::turn::exchange::Inbound;
use crate::turn::options::AgentChoice;
use crate::turn::plan::Start;
use crate::turn::request::{Context, LARGE_BYTES, Parsed, Parts, check_enforceable, check_unmanaged, parse};
use crate::untrimmed::Untrimmed;
use crate::usage::{Change, Record};
use crate::wire::{self, Endpoint, Format, Obstacle, Patch, Thread};

const MAX_MODEL_BYTES: usize = 200;

pub(in crate::turn) enum Intake {
    Planned(Box<Planned>),
    /// With a body of ours only where it continues an answer that the provider knows differently.
    Passed(Option<Json>),
}

/// Why a request has no plan.
enum Unplanned {
    Passing(Untrimmed, Option<Json>),
    Refused(Fault),
}

impl From<Fault> for Unplanned {
    fn from(fault: Fault) -> Self {
        Self::Refused(fault)
    }
}

pub(in crate::turn) async fn take_in(
    engine: &Arc<Engine>,
    inbound: &Inbound,
    record: &mut Record,
) -> Result<Intake, Fault> {
    let has_plugins = !engine.settings.rewrites.is_empty();
    let (reason, edited) = match AssertUnwindSafe(first_plan(engine, inbound, record)).catch_unwind().await {
        Ok(Ok(planned)) => return Ok(Intake::Planned(Box::new(planned))),
        Ok(Err(Unplanned::Refused(fault))) => return Err(fault),
        Ok(Err(Unplanned::Passing(reason, edited))) => (reason, edited),
        Err(_) if has_plugins => return Err(Error::new(ErrorKind::Protocol, "a plugin panicked").into()),
        Err(_) => (Untrimmed::InternalError, None),
    };
    let may_call = reason != Untrimmed::NoTools && inbound.endpoint != Endpoint::Compact;
    if (inbound.options.is_restricted() || has_plugins) && may_call {
        return Err(Fault::unenforceable(reason));
    }
    record.reason = Some(reason);
    Ok(Intake::Passed(edited))
}

async fn first_plan(engine: &Arc<Engine>, inbound: &Inbound, record: &mut Record) -> Result<Planned, Unplanned> {
    let tenant = inbound.tenant(engine.settings.tenant_header.as_ref());
    let context = Arc::new(read_context(engine, inbound, tenant, record).await?);
    let model_key = context.recall().key("model", &format!("{} {}", inbound.base, context.view().model));
    let asker = engine.router.asker(tenant);
    let planner = Planner { engine: Arc::clone(engine), inbound: Arc::new(inbound.clone()), context, asker, model_key };
    let context = &planner.context;
    let agent = first_agent(&planner).await;
    // Reasoning that was signed under one agent's opening is refused under another's.
    let changes_hands = context.latest_entry().is_some_and(|entry| entry.opening.agent != agent);
    let reset = (changes_hands && context.is_signed()).then_some(Reset::Unsigned);
    let start = Start { agent, reset, wanted: inbound.options.wanted.clone(), ..Start::default() };
    let planned = planner.plan(start).await.map_err(Fault::from)?;
    check_enforceable(planned.plan.request())?;
    if planned.plan.outgrows_thread() {
        return Err(Fault::ThreadLost.into());
    }
    Ok(planned)
}

async fn read_context(
    engine: &Arc<Engine>,
    inbound: &Inbound,
    tenant: Hash,
    record: &mut Record,
) -> Result<Context, Unplanned> {
    let (settings, format, options) = (&engine.settings, inbound.format, &inbound.options);
    let mut parsed = parse_off_worker(engine, inbound).await?.ok_or(Unplanned::Passing(Untrimmed::Unreadable, None))?;
    record.model = head(&parsed.wire.view.model, MAX_MODEL_BYTES).to_owned();
    if settings.log_prompts {
        record.request = Some((inbound.uri.path().to_owned(), Json::from(&parsed.wire.body).compact()));
    }
    // What shadow mode only imagines must never be replayed to a provider.
    let is_shadow = options.mode.unwrap_or(settings.mode) == Mode::Shadow;
    if inbound.is_sealed() && !is_shadow {
        let reason = if parsed.wire.view.tool_lists.is_empty() { Untrimmed::NoTools } else { Untrimmed::AwsSignature };
        return Err(Unplanned::Passing(reason, None));
    }
    let owner = blake3::keyed_hash(tenant.as_bytes(), format!("{} {is_shadow}", format.name()).as_bytes());
    let ledger = inbound.ledger.as_deref().unwrap_or(&engine.ledger);
    let continues_thread = parsed.wire.view.thread == Some(Thread::Continued);
    if continues_thread {
        let tools = ledger.thread_tools(&Recall::new(owner, "", &parsed.wire.view)).await;
        let restored = tools.and_then(|tools| format.with_tools(&parsed.wire, &inbound.uri, &tools));
        parsed.wire = restored.ok_or(Fault::ThreadLost)?;
    }
    let view = &parsed.wire.view;
    let catalog = match view.obstacle {
        Some(Obstacle::HandsOff(reason)) => Err(reason),
        _ if view.tool_lists.is_empty() => Err(Untrimmed::NoTools),
        _ => engine.router.catalogs.get(format, &view.tool_lists, &BTreeMap::new()).await,
    };
    if options.is_restricted() {
        let names = wire::unmanaged_names(format, view, catalog.as_ref().ok().map(|catalog| &*catalog.toolset));
        check_unmanaged(&names, options, settings.routing.registry.as_deref())?;
    }
    let catalog = match catalog {
        Ok(catalog) => catalog,
        Err(_) if continues_thread => return Err(Fault::ThreadLost.into()),
        Err(reason) => {
            let has_reasoning = view.messages.iter().any(|message| message.has_reasoning);
            let may_follow_ours = view.previous.is_some() || reason == Untrimmed::NoTools && has_reasoning;
            if !may_follow_ours {
                return Err(Unplanned::Passing(reason, None));
            }
            let mut recall = Recall::new(owner, "", view);
            ledger.fill(&mut recall).await;
            return Err(Unplanned::Passing(reason, continued(format, &parsed.wire, &recall)));
        }
    };
    let toolset = &catalog.toolset;
    record.tools = Change::none(toolset.catalog.len() + toolset.unmanaged.count);
    record.tokens = Change::none(toolset.tokens);
    record.toolset = Some(Arc::clone(toolset));
    let scope = format!("{} {} {:?} {:?}", catalog.digest, view.model, options.agent, options.locale);
    let mut recall = Recall::new(owner, &scope, view);
    ledger.fill(&mut recall).await;
    // A summary of a conversation that we have not trimmed has no opening of ours to keep.
    if inbound.endpoint == Endpoint::Compact && recall.latest().is_none() {
        return Err(Unplanned::Passing(Untrimmed::UnknownConversation, None));
    }
    ledger.find_listing(&mut recall, toolset).await;
    Ok(Context::new(Parts {
        settings: Arc::clone(settings),
        options: options.clone(),
        format,
        parsed,
        catalog,
        recall,
    }))
}

async fn parse_off_worker(engine: &Arc<Engine>, inbound: &Inbound) -> Result<Option<Parsed>, Fault> {
    let read = |engine: &Engine, inbound: &Inbound| {
        parse(inbound, engine.settings.max_body, |text| engine.router.catalogs.leading(text))
    };
    if inbound.body.len() <= LARGE_BYTES && !inbound.headers.contains_key(CONTENT_ENCODING) {
        return read(engine, inbound);
    }
    let (engine, inbound) = (Arc::clone(engine), inbound.clone());
    tokio::task::spawn_blocking(move || read(&engine, &inbound)).await.unwrap_or(Ok(None))
}

async fn first_agent(Planner { engine, context, asker, .. }: &Planner) -> Option<String> {
    match context.first_agent() {
        AgentChoice::None => None,
        AgentChoice::Named(name) => Some(name),
        AgentChoice::Routed => {
            let current = context.latest_entry().and_then(|entry| entry.opening.agent.as_deref());
            let selection = select_for_agents(&engine.router, context.catalog(), asker, context.messages()).await;
            agents_for(&selection.unwrap_or_default(), current).first().map(|agent| (*agent).to_owned())
        }
    }
}

/// A request that we do not trim, made to fit the answers of ours that it follows.
fn continued(format: &dyn Format, request: &wire::Request, recall: &Recall) -> Option<Json> {
    let history = recall.history(format, request, "", recall.has_signed_splice().then_some(Reset::Unsigned));
    let patch =
        Patch { items: history.edited.then_some(history.items), previous: history.previous, ..Patch::default() };
    (!patch.is_empty()).then(|| format.patched(request, patch))
}
