//! From the router's tools to the agents that own them.

use std::sync::Arc;

use super::asker::Asker;
use super::indexed::IndexedCatalog;
use super::router::{Effort, Router};
use crate::conversation::Message;
use crate::select::{Query, Selection};
use crate::text::{is_cjk, is_unspaced, words};

/// With no conversation under way, an agent is called in from this chance on.
const LIKELY: f32 = 0.25;
/// To take a conversation over it needs this chance, and a better one than the agent that has it. That
/// is more than it seems where the earlier messages count too, because they speak for that agent.
const SURE: f32 = 0.4;
/// A ranked pick's chance is among the tools that no rule has picked, so beside such a pick it must be high.
const BESIDE_A_RULE: f32 = 0.7;
/// A message of so many words that by itself gives an agent this chance is a new topic. A shorter one,
/// such as "anything cheaper?", is always near some tool, and means nothing without what came before.
const NEW_TOPIC_WORDS: usize = 4;
const NEW_TOPIC_CHANCE: f32 = 0.5;

/// The selection that decides who gets the latest message. `None` if selection failed.
pub(crate) async fn select_for_agents(
    router: &Router,
    catalog: &Arc<IndexedCatalog>,
    asker: &Asker,
    messages: &[Message],
) -> Option<Arc<Selection>> {
    let tools = catalog.tools();
    let select = async |query| {
        Some(router.select(catalog, asker, query, vec![true; tools.len()], Effort::Full).await?.selection)
    };
    // A tool that was called is picked by rule, which would hide that it is wanted again.
    let query = Query { called: Vec::new(), only_matches: true, ..Query::new(messages, tools) };
    if !query.earlier.is_empty() && word_count(&query.request) >= NEW_TOPIC_WORDS {
        let alone = select(Query::of(&query.request)).await?;
        if chances_of(&alone).0.iter().any(|(_, chance)| *chance >= NEW_TOPIC_CHANCE) {
            return Some(alone);
        }
    }
    select(query).await
}

/// Three Chinese characters are about two words, and three Thai letters about one.
fn word_count(text: &str) -> usize {
    let thirds = |word: &String| match word.chars().count() {
        letters if word.starts_with(is_cjk) => 2 * letters,
        letters if word.starts_with(is_unspaced) => letters,
        _ => 3,
    };
    words(text).iter().map(thirds).sum::<usize>() / 3
}

/// Each agent with the sum of its tools' chances, and whether a rule has picked a tool. They stand in
/// the order of the message if one has, and else the likeliest first.
fn chances_of(selection: &Selection) -> (Vec<(&str, f32)>, bool) {
    let by_rule = selection.hinted().any(|pick| pick.confidence >= 1.0);
    let mut chances: Vec<(&str, f32)> = Vec::new();
    for pick in selection.hinted().filter(|pick| !by_rule || pick.confidence >= BESIDE_A_RULE) {
        let Some(owner) = pick.tool.agent() else { continue };
        match chances.iter_mut().find(|(agent, _)| *agent == owner) {
            Some((_, chance)) => *chance += pick.confidence,
            None => chances.push((owner, pick.confidence)),
        }
    }
    if !by_rule {
        chances.sort_by(|a, b| b.1.total_cmp(&a.1));
    }
    (chances, by_rule)
}

/// The agents for a message, the likeliest first. It stays with `current` unless the router is sure of another.
pub(crate) fn agents_for<'a>(selection: &'a Selection, current: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let current: Vec<&str> = current.into_iter().collect();
    let (chances, by_rule) = chances_of(selection);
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
