//! From the router's tools to the agents that own them.

use crate::select::{Pick, Reason, Selection};

/// With no conversation under way, an agent is called in from this chance on.
const LIKELY: f32 = 0.25;
/// To take a conversation over it needs this chance, and a better one than the agent that has it. That
/// is more than it seems, because the earlier messages count too, and speak for that agent.
const SURE: f32 = 0.4;
/// A ranked pick's chance is among the tools that no rule has picked, so beside such a pick it must be high.
const BESIDE_A_RULE: f32 = 0.7;

/// The agents for a message, the likeliest first. It stays with `current` unless the router is sure of another.
pub(crate) fn agents_for<'a>(selection: &'a Selection, current: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let current: Vec<&str> = current.into_iter().collect();
    let asked_for = |pick: &&Pick| !matches!(pick.reason, Reason::Pinned | Reason::Structural | Reason::Called);
    let picks = || selection.picks.iter().filter(asked_for);
    let by_rule = picks().any(|pick| pick.confidence >= 1.0);
    let mut chances: Vec<(&str, f32)> = Vec::new();
    for pick in picks().filter(|pick| !by_rule || pick.confidence >= BESIDE_A_RULE) {
        let Some(owner) = pick.tool.agent() else { continue };
        match chances.iter_mut().find(|(agent, _)| *agent == owner) {
            Some((_, chance)) => *chance += pick.confidence,
            None => chances.push((owner, pick.confidence)),
        }
    }
    if !by_rule {
        chances.sort_by(|a, b| b.1.total_cmp(&a.1));
    }
    let ranked_holder = chances.iter().copied().find(|(agent, _)| current.contains(agent));
    let holder = ranked_holder.or(current.first().map(|agent| (*agent, 0.0)));
    let needed = match holder {
        Some((_, held)) if !by_rule => SURE.max(held.next_up()),
        _ => LIKELY,
    };
    let called_in: Vec<&str> =
        chances.iter().filter(|(_, chance)| *chance >= needed).map(|(agent, _)| *agent).collect();
    if !called_in.is_empty() {
        return called_in;
    }
    let owner_of_any = || selection.picks.iter().find_map(|pick| pick.tool.agent());
    holder.or(chances.first().copied()).map(|(agent, _)| agent).or_else(owner_of_any).into_iter().collect()
}
