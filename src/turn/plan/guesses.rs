//! The tools that `auto` gives on a guess, to spare the user a wait: the router's less likely picks, and the
//! companions of tools that are picked or asked for. Agents use several tools of the one or two servers that a task
//! leads them to.

use std::collections::HashMap;

use super::offer::{BYTES_PER_TOKEN, Offer};
use super::start::Conditions;
use crate::cost::{Prompt, Stakes};
use crate::ledger::Route;
use crate::mode::Mode;
use crate::select::{Pick, Reason, Selection};

/// The router's confidences are for one call, and add up to 1. A conversation makes several, so the chance that it
/// needs a tool is this power of the confidence. These figures are fitted on recorded runs.
const FLATTENING: f64 = 0.6;
/// The chance of the nearest companion of a sure pick, and of a tool that the model has asked for.
const BESIDE_A_PICK: f64 = 0.06;
const BESIDE_A_WISH: f64 = 0.12;
/// The companion at this place has half the nearest one's chance.
const HALF_AS_NEAR: f64 = 4.0;
/// The first turn's guesses also serve all later ones, which need fewer new tools.
const IN_A_LATER_TURN: f64 = 0.4;

/// A tool that may be needed.
struct Guess {
    tool: usize,
    chance: f64,
}

/// What comes with a user's turn besides the tools that are `given` anyway, likeliest first.
pub(super) fn for_turn(offer: &Offer, conditions: &Conditions, selection: &Selection, given: &[usize]) -> Vec<Pick> {
    let request = offer.request();
    let leaders = selection.leaders().map(|pick| (pick.position, f64::from(pick.confidence)));
    let mut guesses = companions(offer, leaders);
    guesses.values_mut().for_each(|guess| guess.chance = BESIDE_A_PICK * guess.chance.powf(FLATTENING));
    for pick in selection.hinted() {
        let as_companion = guesses.get(&pick.position).map_or(0.0, |guess| guess.chance);
        let chance = f64::from(pick.confidence).powf(FLATTENING) + as_companion;
        guesses.insert(pick.position, Guess { tool: pick.position, chance });
    }
    if offer.is_continued() {
        guesses.values_mut().for_each(|guess| guess.chance *= IN_A_LATER_TURN);
    }
    // A long conversation must not end up with every tool.
    let most = (request.limits().max_tools + request.context().settings().companions()).saturating_sub(offer.idle());
    let pick_of = |Guess { tool, chance }| {
        let companion = || Pick {
            position: tool,
            tool: request.tools().at(tool).clone(),
            reason: Reason::Companion,
            confidence: chance as f32,
        };
        selection.hinted().find(|pick| pick.position == tool).cloned().unwrap_or_else(companion)
    };
    worth_giving(offer, conditions, guesses, given, most).into_iter().map(pick_of).collect()
}

/// What comes with the tools that the model has asked for.
pub(super) fn for_wishes(offer: &Offer, conditions: &Conditions, wished: &[usize]) -> Vec<usize> {
    let mut guesses = companions(offer, wished.iter().map(|tool| (*tool, BESIDE_A_WISH)));
    guesses.values_mut().for_each(|guess| guess.chance = guess.chance.min(BESIDE_A_WISH));
    let most = offer.request().limits().max_tools;
    worth_giving(offer, conditions, guesses, wished, most).into_iter().map(|guess| guess.tool).collect()
}

/// Each companion's chance is the sum of its leaders' weights, less the further it is from them.
fn companions(offer: &Offer, leaders: impl Iterator<Item = (usize, f64)>) -> HashMap<usize, Guess> {
    let request = offer.request();
    let mut guesses = HashMap::new();
    if request.context().settings().companions() == 0 {
        return guesses;
    }
    for (leader, weight) in leaders {
        let permitted = request.catalog().companions(leader).iter().filter(|tool| request.permitted().contains(**tool));
        for (place, &tool) in permitted.enumerate() {
            let guess = guesses.entry(tool).or_insert(Guess { tool, chance: 0.0 });
            guess.chance += weight / (1.0 + place as f64 / HALF_AS_NEAR);
        }
    }
    guesses
}

/// The likeliest guesses that pay. With those `given` they are `most` at most.
fn worth_giving(
    offer: &Offer,
    conditions: &Conditions,
    guesses: HashMap<usize, Guess>,
    given: &[usize],
    most: usize,
) -> Vec<Guess> {
    let request = offer.request();
    let context = request.context();
    if context.mode() != Mode::Auto || request.is_small_agent() || request.limits().token_budget.is_some() {
        return Vec::new();
    }
    let mut given = offer.not_shown(given);
    given.sort_unstable();
    given.dedup();
    // No guess is worth a cache miss, but it may join one.
    let is_cached = offer.is_open() && conditions.forecast.caches;
    let costs_a_miss = |tool: usize| match offer.route() {
        Route::Declare => is_cached,
        Route::Note => is_cached && request.tools().at(tool).strict,
        Route::Native => false,
    };
    let misses_anyway = given.iter().any(|tool| costs_a_miss(*tool));
    let stakes = stakes(offer, conditions);
    let mut guesses: Vec<Guess> = guesses.into_values().collect();
    guesses.retain(|Guess { tool, chance, .. }| {
        let is_new = !offer.is_shown(*tool) && !given.contains(tool);
        let tokens = request.wire().toolset.lean_tokens([*tool]);
        is_new && (misses_anyway || !costs_a_miss(*tool)) && stakes.favour(chance.min(1.0), tokens)
    });
    guesses.sort_by(|a, b| b.chance.total_cmp(&a.chance).then(a.tool.cmp(&b.tool)));
    let room = if offer.route() == Route::Declare { most.min(offer.room()) } else { most };
    guesses.truncate(room.saturating_sub(given.len()));
    guesses
}

fn stakes(offer: &Offer, conditions: &Conditions) -> Stakes {
    let context = offer.request().context();
    let conversation = (context.bytes().len().saturating_sub(context.catalog().bytes()) / BYTES_PER_TOKEN) as f64;
    let tools = offer.tokens();
    let prompt = Prompt { direct: conversation + tools.before as f64, trimmed: conversation + tools.after as f64 };
    Stakes::new(prompt, &conditions.price(context), &conditions.forecast, context.settings().wait_price)
}
