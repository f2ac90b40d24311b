//! Whether a tool that joins a conversation under way is declared, although that changes the opening.

use super::offer::Offer;
use super::start::Conditions;
use crate::cost;
use crate::ledger::Route;

/// What declaring `tools` takes from the opening's allowance; `None` where they come at the end instead.
/// `is_needed` says that a call is likely enough to pay for a cache miss.
pub(super) fn cost_of_declaring(
    offer: &Offer,
    conditions: &Conditions,
    tools: &[usize],
    is_needed: bool,
) -> Option<u64> {
    let request = offer.request();
    let context = request.context();
    match offer.route() {
        Route::Declare => return Some(0),
        Route::Native => return None,
        Route::Note if context.signs() || context.options().by_note || tools.len() > offer.room() => return None,
        Route::Note => {}
    }
    // Through `use_tool`, the provider could not hold a strict tool's arguments to its schema.
    if !conditions.forecast.caches || tools.iter().any(|tool| request.tools().at(*tool).strict) {
        return Some(0);
    }
    if context.settings().native_premium <= 0.0 {
        return None;
    }
    let cached = conditions.cached_tokens.unwrap_or((offer.tokens().after + offer.conversation_tokens()) as u64);
    // The tools that are declared already stand before the new ones, and stay in the cache.
    let behind_them = cached.saturating_sub(offer.declared_tokens() as u64);
    let lost = if cached < context.price().minimum { 0 } else { cost::miss(behind_them, context.price()) };
    (lost == 0 || is_needed && lost <= offer.opening().allowance).then_some(lost)
}
