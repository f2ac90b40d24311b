//! From the router's tools to the agents that own them.

use crate::select::{Pick, Reason, Selection};

/// A ranked pick calls its agent in from this chance on, and takes a conversation from another from `SURE`.
const LIKELY: f32 = 0.25;
const SURE: f32 = 0.6;

/// The agents for a message, the likeliest first. It stays with `current` unless the router is sure of another.
pub(crate) fn agents_for<'a>(selection: &'a Selection, current: Option<&'a str>) -> Vec<&'a str> {
    let asked_for = |pick: &&Pick| !matches!(pick.reason, Reason::Pinned | Reason::Structural | Reason::Called);
    let owned: Vec<(&str, f32)> = selection
        .picks
        .iter()
        .filter(asked_for)
        .filter_map(|pick| Some((pick.tool.agent()?, pick.confidence)))
        .collect();
    // A ranked pick's chance is among the tools that no rule has picked, and says little once one has.
    let by_rule = owned.iter().any(|(_, confidence)| *confidence >= 1.0);
    let needed = if by_rule {
        1.0
    } else if current.is_some() {
        SURE
    } else {
        LIKELY
    };
    let mut agents = Vec::new();
    for (agent, _) in owned.iter().filter(|(_, confidence)| *confidence >= needed) {
        if !agents.contains(agent) {
            agents.push(*agent);
        }
    }
    if agents.is_empty() {
        agents.extend(current.or(owned.first().map(|(agent, _)| *agent)));
    }
    agents
}
