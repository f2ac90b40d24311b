//! The tools that `auto` gives on a guess, to spare the user a wait: the router's less likely picks, and the
//! companions of tools that are picked or asked for. Agents use several tools of the one or two servers that a task
//! leads them to.

use super::offer::Offer;
use super::start::Conditions;
use crate::cost::{Prompt, Stakes};
use crate::ledger::Route;
use crate::mode::Mode;
use crate::select::{Pick, Reason, Selection};
use crate::turn::request::Request;

/// The router's confidences are for one call, and add up to 1. A conversation makes several, so the chance that it
/// needs a tool is this power of the confidence. These figures are fitted on recorded runs.
const FLATTENING: f32 = 0.6;
/// The chance of the nearest companion of a sure pick, and of a tool that the model has asked for.
const BESIDE_A_PICK: f32 = 0.06;
const BESIDE_A_WISH: f32 = 0.12;
/// The companion at this place has half the nearest one's chance.
const HALF_AS_NEAR: f32 = 4.0;
/// The first turn's guesses also serve all later ones, which need fewer new tools.
const IN_A_LATER_TURN: f32 = 0.4;

/// What comes with a user's turn besides the tools that are `given` anyway, likeliest first.
pub(super) fn for_turn(offer: &Offer, conditions: &Conditions, selection: &Selection, given: &[usize]) -> Vec<Pick> {
    let request = offer.request();
    // A long conversation must not end up with every tool.
    let most = (request.limits().max_tools + request.context().settings().companions()).saturating_sub(offer.idle());
    let mut chances = nearness(offer, selection.leaders().map(|pick| (pick.position, pick.confidence)));
    for chance in chances.iter_mut().filter(|chance| **chance > 0.0) {
        *chance = BESIDE_A_PICK * chance.powf(FLATTENING);
    }
    for pick in selection.hinted() {
        chances[pick.position] += pick.confidence.powf(FLATTENING);
    }
    if offer.is_continued() {
        chances.iter_mut().for_each(|chance| *chance *= IN_A_LATER_TURN);
    }
    let pick_of = |tool: usize| {
        let companion = || Pick {
            position: tool,
            tool: request.tools().at(tool).clone(),
            reason: Reason::Companion,
            confidence: chances[tool],
        };
        selection.hinted().find(|pick| pick.position == tool).cloned().unwrap_or_else(companion)
    };
    worth_giving(offer, conditions, &chances, given, most).into_iter().map(pick_of).collect()
}

/// What comes with the tools that the model has asked for.
pub(super) fn for_wishes(offer: &Offer, conditions: &Conditions, wished: &[usize]) -> Vec<usize> {
    let mut chances = nearness(offer, wished.iter().map(|tool| (*tool, 1.0)));
    chances.iter_mut().for_each(|chance| *chance = BESIDE_A_WISH * chance.min(1.0));
    worth_giving(offer, conditions, &chances, wished, offer.request().limits().max_tools)
}

/// For each tool, the weights of the `leaders` whose companion it is, each less the further it is from them.
fn nearness(offer: &Offer, leaders: impl Iterator<Item = (usize, f32)>) -> Vec<f32> {
    let request = offer.request();
    let mut nearness = vec![0.0; request.tools().len()];
    for (leader, weight) in leaders.filter(|_| may_guess(request) && request.context().settings().companions() > 0) {
        let permitted = request.catalog().companions(leader).iter().filter(|tool| request.permitted().contains(**tool));
        for (place, tool) in permitted.enumerate() {
            nearness[*tool] += weight / (1.0 + place as f32 / HALF_AS_NEAR);
        }
    }
    nearness
}

fn may_guess(request: &Request) -> bool {
    request.context().mode() == Mode::Auto && !request.is_small_agent() && request.limits().token_budget.is_none()
}

/// The likeliest tools whose `chances` pay for them. With those `given` they are `most` at most.
fn worth_giving(offer: &Offer, conditions: &Conditions, chances: &[f32], given: &[usize], most: usize) -> Vec<usize> {
    let request = offer.request();
    let mut given = offer.not_shown(given);
    given.sort_unstable();
    given.dedup();
    let most = if offer.route() == Route::Declare { most.min(offer.room()) } else { most };
    if !may_guess(request) || most <= given.len() {
        return Vec::new();
    }
    // No guess is worth a cache miss, but it may join one.
    let is_cached = offer.is_open() && conditions.forecast.caches;
    let costs_a_miss = |tool: usize| match offer.route() {
        Route::Declare => is_cached,
        Route::Note => is_cached && request.tools().at(tool).strict,
        Route::Native => false,
    };
    let misses_anyway = given.iter().any(|tool| costs_a_miss(*tool));
    let stakes = stakes(offer, conditions);
    let mut guesses = request.tools_where(|tool| {
        let is_new = chances[tool] > 0.0 && !offer.is_shown(tool) && !given.contains(&tool);
        let pays = || stakes.favour(chances[tool].min(1.0).into(), request.wire().toolset.lean_tokens([tool]));
        is_new && (misses_anyway || !costs_a_miss(tool)) && pays()
    });
    guesses.sort_by(|a, b| chances[*b].total_cmp(&chances[*a]));
    guesses.truncate(most - given.len());
    guesses
}

fn stakes(offer: &Offer, conditions: &Conditions) -> Stakes {
    let context = offer.request().context();
    let conversation = offer.conversation_tokens() as f64;
    let tools = offer.tokens();
    let prompt = Prompt { direct: conversation + tools.before as f64, trimmed: conversation + tools.after as f64 };
    Stakes::new(prompt, &conditions.price(context), &conditions.forecast, context.settings().wait_price)
}
