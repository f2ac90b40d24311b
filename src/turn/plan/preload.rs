//! The tools that a conversation gets before the model has asked for them, while it keeps its opening.

use super::guesses;
use super::offer::Offer;
use super::start::Conditions;
use crate::ledger::Route;
use crate::select::{Pick, Selection};

/// In mid-conversation, a pick with this chance is worth a note at the end.
pub(super) const WORTH_A_NOTE: f32 = 0.05;
/// With this one it is worth declaring, where that loses no cache.
const WORTH_DECLARING: f32 = 0.02;
const WORTH_A_CACHE_MISS: f32 = 0.3;
/// A step of a tool loop often needs no new tool. Without a cache, a reroute there is paid in full.
const WORTH_AN_UNCACHED_STEP: f32 = 0.05;
const WORTH_A_CACHED_STEP: f32 = 0.3;

#[derive(Default)]
pub(super) struct Preload {
    pub tools: Vec<usize>,
    /// What the router contributed to this request, for its record.
    pub picks: Vec<Pick>,
    /// A call to one of the tools is likely enough to pay for a cache miss.
    pub is_needed: bool,
}

/// Which of the router's picks are added now.
pub(super) struct Room {
    least_chance: f32,
    most: usize,
}

/// The required tools that must join the opening itself.
pub(super) fn to_declare(offer: &Offer) -> Vec<usize> {
    let request = offer.request();
    if !offer.is_trimmed() || request.context().signs() {
        return Vec::new();
    }
    let view = request.view();
    let is_named = |tool: usize| view.named.iter().any(|name| name == request.name(tool));
    // A choice can only name a declared tool; a reference is content with a deferred one.
    let must_declare = |tool: &usize| {
        is_named(*tool) && (view.forced || !offer.defers()) || !offer.can_preload() && !offer.is_shown(*tool)
    };
    request.required().into_iter().filter(must_declare).filter(|tool| !offer.needs_alias(*tool)).collect()
}

/// `None` where no pick is added, so that the router need not run.
pub(super) fn room(offer: &Offer, caches: bool) -> Option<Room> {
    let request = offer.request();
    let limits = request.limits();
    if !offer.is_trimmed() || !offer.can_preload() {
        return None;
    }
    if request.context().is_user_turn() {
        let least_chance = if offer.route() == Route::Declare || !caches { WORTH_DECLARING } else { WORTH_A_NOTE };
        return Some(Room { least_chance, most: usize::MAX });
    }
    let least_chance = match offer.route() {
        _ if limits.token_budget.is_some() || request.is_small_agent() => return None,
        Route::Declare | Route::Native if !caches => WORTH_AN_UNCACHED_STEP,
        Route::Native => WORTH_A_CACHED_STEP,
        // Declaring would forfeit the cache, and Gemini and Mistral refuse a note that follows a result.
        Route::Declare | Route::Note => return None,
    };
    // A long loop must not end up with every tool.
    (2 * limits.max_tools).checked_sub(offer.idle()).filter(|most| *most > 0).map(|most| Room { least_chance, most })
}

/// `selection` is the router's, where [`room`] has asked for it.
pub(super) fn choose(offer: &Offer, conditions: &Conditions, selection: Option<&Selection>) -> Preload {
    if !offer.is_trimmed() || !offer.can_preload() {
        return Preload::default();
    }
    let mut picks = Vec::new();
    if let Some((selection, room)) = selection.zip(room(offer, conditions.forecast.caches)) {
        let is_worth_it = |pick: &&Pick| pick.confidence >= room.least_chance && !offer.is_shown(pick.position);
        picks.extend(selection.picks.iter().filter(is_worth_it).take(room.most).cloned());
    }
    let is_needed = picks.iter().any(|pick| pick.confidence >= WORTH_A_CACHE_MISS);
    let mut tools = offer.request().kept();
    tools.extend(picks.iter().map(|pick| pick.position));
    if let Some(selection) = selection.filter(|_| offer.request().context().is_user_turn()) {
        let guesses = guesses::for_turn(offer, conditions, selection, &tools);
        tools.extend(guesses.iter().map(|pick| pick.position));
        picks.extend(guesses);
    }
    tools.sort_unstable();
    tools.dedup();
    Preload { tools, picks, is_needed }
}
