//! Adds tools to a conversation that keeps its opening.

use super::plan::Plan;
use crate::ledger::Route;
use crate::select::Pick;

/// The chance from which a pick is worth its tokens in mid-conversation: at the end, and where it is declared.
pub(super) const WORTH_A_NOTE: f32 = 0.05;
const WORTH_DECLARING: f32 = 0.02;
/// The chance from which it is worth a cache miss.
const WORTH_A_MISS: f32 = 0.3;
/// The same for a step of a tool loop, which often needs no new tool: where a reroute would be paid in
/// full, and where it would be read from the cache.
const WORTH_A_STEP: (f32, f32) = (0.05, 0.3);

impl Plan {
    pub async fn extend(&mut self) {
        if !self.is_trimmed() {
            return;
        }
        let is_named = |tool: &usize| self.request.view.named.iter().any(|name| name == self.name(*tool));
        let defers = self.opening.route == Route::Native && self.request.format.loads_by_result();
        // A choice can only name a declared tool; a reference is content with a deferred one.
        let must_declare = |tool: &usize| {
            is_named(tool) && (self.request.view.forced || !defers) || !self.can_preload() && !self.is_shown(*tool)
        };
        let mut tools = self.required();
        if !self.case.signs() {
            self.declare(&tools.iter().copied().filter(must_declare).collect::<Vec<_>>());
        }
        if !self.can_preload() {
            return;
        }
        tools.extend(self.positions(self.case.called()));
        let mut needed = false;
        if let Some((floor, most)) = self.room_for_picks(&tools) {
            let selection = self.route().await.unwrap_or_default().selection;
            let picks: Vec<&Pick> = selection
                .picks
                .iter()
                .filter(|pick| pick.confidence >= floor && !self.is_shown(pick.position))
                .take(most)
                .collect();
            needed = picks.iter().any(|pick| pick.confidence >= WORTH_A_MISS);
            tools.extend(picks.iter().map(|pick| pick.position));
            self.note_picks(picks);
        }
        tools.sort_unstable();
        tools.dedup();
        self.preload(&tools, needed);
    }

    /// The least chance of a pick that is added now, and how many may be; `None` if none is.
    fn room_for_picks(&self, used: &[usize]) -> Option<(f32, usize)> {
        let (route, caches, limits) = (self.opening.route, self.case.caches(), self.case.settings().limits);
        if self.case.is_user_turn() {
            return Some((if route == Route::Declare || !caches { WORTH_DECLARING } else { WORTH_A_NOTE }, usize::MAX));
        }
        let floor = match route {
            _ if limits.token_budget.is_some() || self.is_small_agent() => return None,
            Route::Declare | Route::Native if !caches => WORTH_A_STEP.0,
            Route::Native => WORTH_A_STEP.1,
            // Declaring would forfeit the cache, and Gemini and Mistral refuse a note that follows a result.
            Route::Declare | Route::Note => return None,
        };
        // A long loop must not end up with every tool.
        let idle = self.tools_where(|tool| self.is_shown(tool) && !used.contains(&tool)).len();
        (2 * limits.max_tools).checked_sub(idle).filter(|room| *room > 0).map(|room| (floor, room))
    }
}
