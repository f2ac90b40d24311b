//! Whether a conversation goes on with its opening, and else which one it gets.

use super::guesses;
use super::offer::{BYTES_PER_TOKEN, Offer};
use super::preload::{Preload, WORTH_A_NOTE};
use super::revision::spares_opening;
use super::start::{Conditions, Start};
use crate::conversation::Role;
use crate::cost::{Choice, Decision, Policy, Situation};
use crate::helpers::has_name_clash;
use crate::ledger::{Form, History, Opening, Route};
use crate::mode::{LateTools, Mode};
use crate::select::{Pick, Selection};
use crate::turn::request::{Context, Request};
use crate::turn::settings::Settings;
use crate::untrimmed::Untrimmed;
use crate::usage::Fallback;

/// A full opening leaves room for tools that the client forces later, which must be declared.
const SPARE_PLACES: usize = 8;

/// Fewer tokens of names than this are not worth sharing, whatever the provider would cache.
const SHARED_NAMES: u64 = 1024;

/// A new opening.
pub(super) struct Chosen {
    pub offer: Offer,
    /// The picks, and those of them that come at the end.
    pub preload: Preload,
    /// The cost model's, if it was asked.
    pub decision: Option<Decision>,
}

/// The conversation's opening, if this request can go on with it.
pub(in crate::turn) fn standing<'a>(request: &'a Request, start: &Start) -> Option<&'a Opening> {
    let context = request.context();
    let entry = if context.mode() == Mode::PerTurn { context.entry_of_this_turn()? } else { context.latest_entry()? };
    let opening = &entry.opening;
    if opening.agent != start.agent || start.reset.is_some() || !spares_opening(request, entry) {
        return None;
    }
    let must_keep_all = request.view().obstacle.is_some()
        || context.mode() == Mode::Lossless && opening.reason.is_none() && !context.signs();
    // Where tools are only ever added, a long conversation would end up with all of them.
    let added: usize = opening.rounds.iter().skip(1).map(Vec::len).sum();
    let declared: usize = opening.rounds.iter().map(Vec::len).sum();
    let is_nearly_full = added > 0 && !request.fits() && declared > request.most_tools() * 3 / 4;
    let is_crowded = opening.route == Route::Declare
        && (added > 2 * request.limits().max_tools && context.is_user_turn() || is_nearly_full)
        && !context.signs();
    let has_route = match opening.route {
        Route::Declare => true,
        Route::Native => context.signs() || may_load_natively(context),
        Route::Note => context.signs() || context.settings().use_tool,
    };
    (opening.form != Form::Trimmed || has_route && !must_keep_all && !is_crowded).then_some(opening)
}

pub(in crate::turn) fn may_load_natively(context: &Context) -> bool {
    let known = context.format().loads_natively(&context.view().model);
    match context.settings().late_tools {
        LateTools::Auto => known == Some(true),
        LateTools::Native => known.is_some(),
        LateTools::Note => false,
    }
}

/// How tools are to join a conversation that opens now.
pub(super) fn late_route(request: &Request, start: &Start, conditions: &Conditions) -> Route {
    let context = request.context();
    let declaring_is_free = context.mode() != Mode::Auto || !conditions.forecast.caches || request.is_small_agent();
    let shuns_notes = (conditions.refuses_notes || start.without_notes) && !context.fixes_opening();
    let is_refused = conditions.refuses_native || start.fallback == Some(Fallback::NativeRoute);
    if context.options().by_note {
        Route::Note
    } else if context.settings().text_tools || declaring_is_free && !context.fixes_opening() {
        Route::Declare
    } else if may_load_natively(context) && !is_refused {
        Route::Native
    } else if context.settings().use_tool && !shuns_notes && !request.is_all_strict() {
        Route::Note
    } else {
        Route::Declare
    }
}

/// Why a new opening drops no tool, whatever the router thinks, and the form that the tools then take.
pub(super) fn reason_to_keep_all(request: &Request, start: &Start, route: Route) -> Option<(Form, Untrimmed)> {
    let (context, view, limits) = (request.context(), request.view(), request.limits());
    let is_new_to_us = context.latest_entry().is_none() && start.reset.is_none();
    if start.fallback == Some(Fallback::Original) {
        return Some((Form::Untouched, Untrimmed::Fallback));
    }
    if is_new_to_us && context.is_signed() && !request.is_constrained() && request.fits() {
        return Some((Form::Untouched, Untrimmed::SignedHistory));
    }
    let is_small = request.tools().len() <= limits.max_tools && limits.token_budget.is_none();
    let reason = match view.obstacle {
        Some(obstacle) => obstacle.reason(),
        None if context.mode() == Mode::Lossless => Untrimmed::Lossless,
        None if has_name_clash(request.tools()) => Untrimmed::NameClash,
        None if view.previous.is_some() && context.recall().previous.is_none() && request.fits() => {
            Untrimmed::UnknownConversation
        }
        None if route == Route::Declare && context.fixes_opening() && !context.settings().text_tools => {
            Untrimmed::NoLateRoute
        }
        None if is_small && request.permitted().is_everything() => Untrimmed::SmallCatalog,
        None => return None,
    };
    Some((Form::Everything, reason))
}

/// Whether the tools' names are worth a place of their own in the cache. Where a format has a native route, no pick
/// need stand before them.
pub(super) fn shares_names(blank: &Offer, conditions: &Conditions) -> bool {
    let context = blank.request().context();
    let is_long_enough = || blank.own_tokens() as u64 >= context.price().minimum.max(SHARED_NAMES);
    blank.route() == Route::Note && context.mode() == Mode::Auto && conditions.forecast.caches && is_long_enough()
}

/// Fills `blank`, an opening that declares nothing yet.
pub(super) fn choose(
    blank: &Offer,
    start: &Start,
    history: &History,
    conditions: &Conditions,
    selection: &Selection,
) -> Chosen {
    let request = blank.request();
    let context = request.context();
    let floor = match (request.is_small_agent(), start.wanted.is_empty()) {
        (false, _) => 0.0,
        (true, true) => WORTH_A_NOTE,
        // The caller's own routing has chosen among an agent's few tools, and only rules add to that.
        (true, false) => 1.0,
    };
    let mut picks: Vec<Pick> = selection.picks.iter().filter(|pick| pick.confidence >= floor).cloned().collect();
    let mut in_use = request.permitted().positions(request.in_use().chain(start.wanted.iter().map(String::as_str)));
    in_use.extend(history.referenced.iter().filter_map(|name| request.tools().position(name)));
    let ranked: Vec<usize> = picks.iter().map(|pick| pick.position).chain(in_use.iter().copied()).collect();
    let mut common = request.required();
    if blank.route() == Route::Note && context.fixes_opening() {
        common.extend(request.permitted().tools().filter(|tool| request.tools().at(*tool).strict));
    }
    let mut bare = blank.clone();
    bare.declare(&common);
    let first = [common.clone(), ranked].concat();
    let mut beside_the_picks = guesses::for_turn(blank, conditions, selection, &first);
    let distinct = request.tools_where(|tool| first.contains(&tool)).len();
    let room = (request.limits().max_tools * 3 / 2).saturating_sub(distinct).min(beside_the_picks.len());
    // A long list makes models choose worse, so the least likely guesses come at the end, if they can.
    let mut overflow = beside_the_picks.split_off(room);
    overflow.retain(|_| blank.route() == Route::Note && blank.can_preload());
    overflow.retain(|pick| !pick.tool.strict);
    let declared = [first, positions(&beside_the_picks)].concat();
    let sure = |offer: &Offer| -> Vec<Pick> {
        picks.iter().filter(|pick| pick.confidence >= WORTH_A_NOTE && !offer.is_shown(pick.position)).cloned().collect()
    };
    let likely = |offer: &Offer| {
        let mut likely = sure(offer);
        likely.extend(guesses::for_turn(offer, conditions, selection, &positions(&likely)));
        likely
    };
    let is_priced = context.mode() == Mode::Auto && !context.options().by_note;
    let most = is_priced.then(|| most(blank, &common)).flatten();

    let decision = is_priced.then(|| {
        let tokens = |tools: &[usize]| {
            let added = request.tools_where(|tool| tools.contains(&tool) && !bare.is_declared(tool));
            request.wire().toolset.lean_tokens(added) as f64
        };
        let likely = tokens(&positions(&likely(&bare)));
        let situation = Situation {
            most: most.as_ref().map(|most| most.tokens().after as f64),
            picks: tokens(&declared) + tokens(&positions(&overflow)),
            likely,
            guesses: likely - tokens(&positions(&sure(&bare))),
            can_wait: in_use.is_empty() && bare.route() != Route::Declare && bare.can_preload(),
            ..situation(&bare, start, conditions)
        };
        let Settings { native_premium, wait_price, .. } = *context.settings();
        situation.decide(&conditions.price(context), Policy { native_premium, wait_price })
    });
    let unpriced = if context.options().by_note { Choice::Bare } else { Choice::Picks };
    let mut offer = blank.clone();
    let mut at_the_end = Vec::new();
    match decision.map_or(unpriced, |decision| decision.choice) {
        choice @ (Choice::Untouched | Choice::Everything) => {
            let form = if choice == Choice::Untouched { Form::Untouched } else { Form::Everything };
            offer.keep_all(form, Untrimmed::CheaperWhole);
            picks.clear();
        }
        Choice::Picks => {
            offer.declare(&declared);
            at_the_end = positions(&overflow);
            picks.extend(beside_the_picks.into_iter().chain(overflow));
        }
        choice @ (Choice::Most | Choice::Bare) => {
            offer = most.filter(|_| choice == Choice::Most).unwrap_or(bare);
            picks = likely(&offer);
            at_the_end = positions(&picks);
        }
    }
    offer.set_allowance(decision.map_or(0, |decision| decision.allowance));
    Chosen { offer, preload: Preload { tools: at_the_end, picks, is_needed: false }, decision }
}

fn positions(picks: &[Pick]) -> Vec<usize> {
    picks.iter().map(|pick| pick.position).collect()
}

/// The opening that stands in for all the tools where those are more than the provider takes.
fn most(blank: &Offer, common: &[usize]) -> Option<Offer> {
    let request = blank.request();
    if request.fits() || !request.permitted().is_everything() || request.limits().token_budget.is_some() {
        return None;
    }
    let count = blank.room().checked_sub(common.len() + SPARE_PLACES)?;
    let others = (0..request.tools().len()).filter(|tool| !common.contains(tool)).take(count);
    let mut offer = blank.clone();
    offer.declare(&common.iter().copied().chain(others).collect::<Vec<_>>());
    Some(offer)
}

/// All of the prompt that precedes the conversation, besides the tools.
pub(in crate::turn) fn system_prompt(request: &Request) -> String {
    let view = request.view();
    let leading = view.messages.iter().take_while(|message| message.role == Role::System).map(|message| message.text());
    leading.chain([&*view.system]).chain(request.sections().iter().map(|section| section.text())).collect()
}

/// What the cost model is asked, short of what depends on the picks. `bare` declares what every conversation gets.
fn situation(bare: &Offer, start: &Start, conditions: &Conditions) -> Situation {
    let request = bare.request();
    let (context, view, toolset) = (request.context(), request.view(), &request.wire().toolset);
    let forecast = conditions.forecast;
    let count = toolset.entries.len();
    let all = toolset.lean_tokens(0..count);
    let spoken = view.messages.iter().filter(|message| message.role != Role::System);
    let is_new_to_us = context.latest_entry().is_none() && start.reset.is_none();
    let has_answers = view.messages.iter().any(|message| message.role == Role::Assistant);
    Situation {
        original: toolset.tokens as f64,
        simplified: (all + toolset.unmanaged.tokens) as f64,
        bare: bare.tokens().after as f64,
        head: if bare.opening().names_first { bare.own_tokens() as f64 } else { 0.0 },
        mean_tool: all as f64 / count as f64,
        system: system_prompt(request).len() as f64 / BYTES_PER_TOKEN as f64,
        history: spoken.map(|message| message.text.len()).sum::<usize>() as f64 / BYTES_PER_TOKEN as f64,
        requests: forecast.requests,
        reroutes: forecast.reroutes,
        credit: forecast.credit,
        shared: forecast.caches && forecast.is_shared,
        under_way: forecast.caches && is_new_to_us && has_answers && !request.is_constrained() && request.fits(),
        fits: request.permitted().is_everything() && request.fits() && request.limits().token_budget.is_none(),
        late_is_native: bare.route() != Route::Note,
        ..Situation::default()
    }
}
