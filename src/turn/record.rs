//! What a request's record says of its plan.

use std::collections::{HashMap, HashSet};

use super::plan::{BYTES_PER_TOKEN, Plan};
use crate::conversation::{Message, Role};
use crate::select::Selection;
use crate::usage::{Layout, Makeup, Names, Opened, Picked, Record};

const NEAR_MISSES: usize = 5;

pub(super) fn describe(plan: &Plan, record: &mut Record) {
    let offer = plan.offer();
    record.tools = offer.tool_counts();
    record.tokens = offer.tokens();
    record.continued = offer.is_continued();
    record.reason = offer.opening().reason;
    record.shown = (0..plan.request().tools().len()).map(|tool| offer.is_shown(tool)).collect();
    let makeup = record.layout.take().and_then(|layout| layout.makeup).or_else(|| makeup(plan));
    record.layout = Some(Layout { makeup, needed: Some(needed(plan, &record.called)), ..layout(plan) });
    // An earlier plan of the same request may have picked some of them too.
    for pick in plan.picks() {
        if record.picks.iter().all(|earlier| earlier.tool != pick.tool.name) {
            let (reason, confidence) = (pick.reason.kind().to_owned(), (100.0 * pick.confidence).round() as u8);
            record.picks.push(Picked { tool: pick.tool.name.clone(), reason, confidence: Some(confidence) });
        }
    }
}

/// Writes how a plan starts out, before the model has asked for anything.
pub(super) fn describe_start(plan: &Plan, selection: Option<&Selection>, record: &mut Record) {
    let (request, offer) = (plan.request(), plan.offer());
    if !offer.is_trimmed() {
        return;
    }
    let names = |test: &dyn Fn(usize) -> bool| Names::new(&request.names(&request.tools_where(test)));
    record.opening = Some(Opened {
        inherited: offer.is_continued(),
        choice: plan.decision().map(|decision| decision.choice),
        route: offer.route(),
        declared: names(&|tool| offer.is_declared(tool)),
        appended: names(&|tool| offer.is_shown(tool) && !offer.is_declared(tool)),
    });
    let ranked = selection.into_iter().flat_map(Selection::ranked);
    let omitted = ranked.filter(|tool| request.permitted().contains(*tool) && !offer.is_shown(*tool));
    record.near_misses = omitted.take(NEAR_MISSES).map(|tool| request.name(tool).to_owned()).collect();
}

/// The tokens that a client would have sent which knew what is `called` now.
fn needed(plan: &Plan, called: &[String]) -> usize {
    let context = plan.request().context();
    let toolset = &context.catalog().toolset;
    let names = context.called().chain(called.iter().map(String::as_str));
    let tools: HashSet<usize> = names.filter_map(|name| toolset.catalog.position(name)).collect();
    toolset.unmanaged.tokens + tools.iter().map(|tool| toolset.entries[*tool].original_tokens()).sum::<usize>()
}

/// `None` where the provider holds the history.
fn makeup(plan: &Plan) -> Option<Makeup> {
    let request = plan.request();
    let view = Some(request.view()).filter(|view| view.previous.is_none())?;
    let mut makeup = Makeup { system: view.system.len() / BYTES_PER_TOKEN, ..Makeup::default() };
    let (mut tools_by_id, mut results) = (HashMap::new(), HashMap::<&str, usize>::new());
    for message in &view.messages {
        // Some servers give every call the same id, so the latest stands.
        tools_by_id.extend(message.calls.iter().map(|call| (call.id.as_str(), call.name.as_str())));
        let mut rest = tokens(message);
        for result in &message.results {
            let name = tools_by_id.get(&*result.call).copied().unwrap_or(&result.call);
            // Any other name is a client's text, which the log is not to hold.
            let is_tool = request.tools().get(name).is_some()
                || request.wire().toolset.unmanaged.names.iter().any(|unmanaged| unmanaged == name);
            *results.entry(if is_tool { name } else { "" }).or_default() += result.bytes / BYTES_PER_TOKEN;
            rest = rest.saturating_sub(result.bytes / BYTES_PER_TOKEN);
        }
        *if message.role == Role::System { &mut makeup.system } else { &mut makeup.history } += rest;
    }
    Some(Makeup { results: results.into_iter().map(|(name, tokens)| (name.to_owned(), tokens)).collect(), ..makeup })
}

/// The request's place in the provider's cache.
pub(super) fn layout(plan: &Plan) -> Layout {
    let request = plan.request();
    let view = request.view();
    let answered = view.messages.iter().rposition(|message| message.role == Role::Assistant);
    // One answer may be several items.
    let before_answer = |end| view.messages[..end].iter().rposition(|message| message.role != Role::Assistant);
    let fresh = &view.messages[answered.and_then(before_answer).map_or(0, |at| at + 1)..];
    let fresh = fresh.iter().filter(|message| answered.is_some() || message.role != Role::System);

    let opening = plan.offer().opening();
    let mut digest = blake3::Hasher::new();
    digest.update(request.catalog().digest.as_bytes()).update(&[opening.form as u8, opening.route as u8]);
    opening.rounds.iter().flatten().for_each(|name| _ = digest.update(name.as_bytes()));
    let appended = plan.transcript().given_now().tools.iter().filter_map(|name| request.tools().position(name));
    Layout {
        catalog: request.context().catalog().digest.clone(),
        opening: hex::encode(&digest.finalize().as_bytes()[..8]),
        rest: view.system.len() / BYTES_PER_TOKEN + view.messages.iter().map(tokens).sum::<usize>(),
        fresh: fresh.map(tokens).sum(),
        appended: request.wire().toolset.lean_tokens(appended),
        under_way: answered.is_some() || view.previous.is_some(),
        caches: plan.conditions().forecast.caches,
        ..Layout::default()
    }
}

fn tokens(message: &Message) -> usize {
    /// The marks around a message or a call.
    const FRAME: usize = 4;
    let calls = message.calls.iter().map(|call| FRAME + (call.name.len() + call.arguments.len()) / BYTES_PER_TOKEN);
    FRAME + message.text.len() / BYTES_PER_TOKEN + calls.sum::<usize>()
}
