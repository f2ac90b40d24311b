//! Finds the tools that a model asked for, by name, near miss or description.

use super::evidence::Evidence;
use super::index::Index;
use super::pick;
use super::query::Query;
use super::selection::Pick;
use crate::catalog::Catalog;

const NEAR_MISS: f64 = 0.8;
const MAX_MATCHES: usize = 4;
const MAX_NAME_BYTES: usize = 200;
const LIKELY: f32 = 0.03;

fn letters(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// `wish` is a name, a list of names or a description.
pub(super) fn by_wish(index: &Index, wish: &str, evidence: Evidence) -> Vec<usize> {
    let wish = wish.trim();
    if let Some(found) = by_name(&index.catalog, wish) {
        return found;
    }
    let listed: Vec<_> = wish.split([',', '，', '、', ';']).map(|name| by_name(&index.catalog, name.trim())).collect();
    if listed.len() > 1 && listed.iter().all(Option::is_some) {
        return listed.into_iter().flatten().flatten().collect();
    }
    let is_sent_anyway = |pick: &Pick| index.always.iter().any(|(at, why)| *at == pick.position && *why == pick.reason);
    let selection = pick::select(index, &Query::of(wish), evidence);
    let ranked = selection.picks.iter().filter(|pick| !is_sent_anyway(pick));
    ranked
        .enumerate()
        .take_while(|(rank, pick)| *rank < MAX_MATCHES && (*rank == 0 || pick.confidence >= LIKELY))
        .map(|(_, pick)| pick.position)
        .collect()
}

/// The tools with that name, or nearly that name.
pub(super) fn by_name(catalog: &Catalog, wish: &str) -> Option<Vec<usize>> {
    if let Some(exact) = catalog.position(wish) {
        return Some(vec![exact]);
    }
    let wanted = letters(wish.trim_start_matches("functions."));
    if wanted.is_empty() || wanted.len() > MAX_NAME_BYTES {
        return None;
    }
    let names: Vec<String> = catalog.tools().map(|tool| letters(&tool.name)).collect();
    let is_identifier = !wish.contains(' ');
    let closeness: [&dyn Fn(&str) -> f64; 3] = [
        &|name| f64::from(name == wanted),
        // Clients put a server's name before a tool's, and models leave it out.
        &|name| f64::from(is_identifier && wanted.len() >= 6 && name.ends_with(&wanted)),
        &|name| if is_identifier { strsim::normalized_damerau_levenshtein(name, &wanted) } else { 0.0 },
    ];
    closeness.iter().find_map(|closeness| {
        let mut close: Vec<_> =
            names.iter().map(|name| closeness(name)).enumerate().filter(|(_, close)| *close >= NEAR_MISS).collect();
        close.sort_by(|a, b| b.1.total_cmp(&a.1));
        (!close.is_empty()).then(|| close.into_iter().take(MAX_MATCHES).map(|(at, _)| at).collect())
    })
}
