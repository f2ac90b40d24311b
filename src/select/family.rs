//! Which tools come from one server. A request's list does not say, but a server's tools share a namespace or a
//! prefix, words, parameters and their author's habits, and clients list them together.

use super::bm25::{Bm25, Document};
use super::key::{Key, KeyMap};
use super::names;
use super::origin::Origin;
use super::postings::Postings;
use super::scores::Scores;
use crate::catalog::Catalog;

/// A larger namespace is a gateway's, with many servers behind it.
const MAX_SERVER_TOOLS: usize = 128;
/// Tools this far apart in the list count as half neighbours.
const NEIGHBOURHOOD: f32 = 6.0;
/// A tool's nearest few vouch for theirs.
const VOUCHERS: usize = 3;
const LIKELY: f32 = 0.15;

/// Terms of the log-odds that two tools come from one server, fitted on catalogs whose servers are known.
struct Weights {
    prior: f32,
    words: f32,
    parameters: f32,
    habits: f32,
    prefix: f32,
    neighbours: f32,
}

const IN_ANY_ORDER: Weights =
    Weights { prior: -7.4, words: 9.4, parameters: 1.8, habits: 4.2, prefix: 5.9, neighbours: 0.0 };
const LISTED_BY_SERVER: Weights =
    Weights { prior: -8.0, words: 7.3, parameters: 2.2, habits: 3.6, prefix: 5.6, neighbours: 6.7 };
/// These two settle the matter, and leave the order to the rest.
const AGENT: f32 = 40.0;
const NAMESPACE: f32 = 12.0;
const MENTION: f32 = 5.0;

#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub origin: &'a Origin,
    pub document: &'a Document,
}

/// The origins of a catalog's tools, indexed.
pub(super) struct Families {
    parameters: Postings,
    habits: Postings,
    namespaces: KeyMap<usize>,
    /// The client gives every server a namespace, so a tool without one is from none of them.
    mostly_namespaced: bool,
    weights: &'static Weights,
}

impl Families {
    pub fn new(catalog: &Catalog, members: &[Member]) -> Self {
        let indexed = |features: fn(&Origin) -> &[Key]| {
            Postings::new(members.iter().map(|member| features(member.origin).iter().map(|feature| (*feature, 1.0))))
        };
        let mut namespaces = KeyMap::default();
        members
            .iter()
            .filter_map(|member| member.origin.namespace)
            .for_each(|key| *namespaces.entry(key).or_default() += 1);
        Self {
            parameters: indexed(|origin| &origin.parameters),
            habits: indexed(|origin| &origin.habits),
            mostly_namespaced: 2 * namespaces.values().sum::<usize>() > members.len(),
            namespaces,
            weights: if is_listed_by_server(catalog, members) { &LISTED_BY_SERVER } else { &IN_ANY_ORDER },
        }
    }

    fn by_namespace(&self, one: Option<Key>, other: Option<Key>) -> f32 {
        match (one, other) {
            (Some(one), Some(other)) if one == other => {
                let tools = self.namespaces[&one];
                if tools <= MAX_SERVER_TOOLS && tools < self.habits.rows() { NAMESPACE } else { 0.0 }
            }
            (Some(_), Some(_)) => -2.0 * NAMESPACE,
            (Some(_), None) | (None, Some(_)) if self.mostly_namespaced => -NAMESPACE,
            _ => 0.0,
        }
    }
}

/// Whether tools share more habits with their neighbours than with distant ones, other than by the alphabet.
fn is_listed_by_server(catalog: &Catalog, members: &[Member]) -> bool {
    let count = members.len();
    let ascends = |at: &usize| {
        let (before, after) = (catalog.at(at - 1).name(), catalog.at(*at).name());
        before < after
            || before
                .bytes()
                .map(|byte| byte.to_ascii_lowercase())
                .lt(after.bytes().map(|byte| byte.to_ascii_lowercase()))
    };
    let differences = |one: usize, other: usize| {
        let (one, other) = (&members[one].origin.habits, &members[other].origin.habits);
        one.len() + other.len() - 2 * one.iter().filter(|habit| other.contains(habit)).count()
    };
    let leanings: Vec<_> =
        (1..count).map(|at| differences(at, at - 1).cmp(&differences(at, (at + count / 2) % count))).collect();
    let near = leanings.iter().filter(|leaning| leaning.is_lt()).count();
    let far = leanings.iter().filter(|leaning| leaning.is_gt()).count();
    near > 2 * far + 2 && (1..count).filter(ascends).count() * 100 < (count - 1) * 97
}

/// Answers which tools go with one. An answer takes time in proportion to the catalog.
pub(super) struct Kinship<'a> {
    pub catalog: &'a Catalog,
    pub bm25: &'a Bm25,
    pub families: &'a Families,
    pub members: Vec<Member<'a>>,
}

impl Kinship<'_> {
    /// Nearest first.
    pub fn companions(&self, tool: usize) -> Vec<usize> {
        let odds = self.log_odds(tool);
        let nearest = |a: &usize, b: &usize| odds[*b].total_cmp(&odds[*a]).then(a.cmp(b));
        let mut others: Vec<usize> = (0..odds.len()).filter(|other| *other != tool).collect();
        others.sort_unstable_by(nearest);

        let mut chances = odds.mapv(chance);
        let mut total = 1.0;
        for voucher in others.iter().take(VOUCHERS) {
            let trust = chance(odds[*voucher]);
            let mut vouched = self.chances(*voucher);
            vouched[*voucher] = trust;
            chances.scaled_add(trust, &vouched);
            total += trust;
        }
        others.retain(|other| chances[*other] / total >= LIKELY && odds[*other] > -NAMESPACE);
        others
    }

    /// For each other tool, that it is of the same family as `tool`.
    pub fn chances(&self, tool: usize) -> Scores {
        self.log_odds(tool).mapv(chance)
    }

    /// The tools that its text names, as in "get the id from `find_station` first".
    pub fn mentioned_by(&self, tool: usize) -> impl Iterator<Item = usize> {
        let namespace = names::split(self.catalog.at(tool).name()).0;
        let position = move |name: &String| {
            self.catalog.position(&format!("{namespace}{name}")).or_else(|| self.catalog.position(name))
        };
        self.members[tool].origin.mentions.iter().filter_map(position).filter(move |other| *other != tool)
    }

    fn log_odds(&self, tool: usize) -> Scores {
        let Member { origin, document } = self.members[tool];
        let Families { parameters, habits, weights, .. } = self.families;
        let mut odds = self.bm25.cosines(tool, document).mapv(|cosine| weights.prior + weights.words * cosine.sqrt());
        odds.scaled_add(weights.parameters, &parameters.cosines(tool, origin.parameters.iter().copied()));
        odds.scaled_add(weights.habits, &habits.cosines(tool, origin.habits.iter().copied()));
        self.mentioned_by(tool).for_each(|other| odds[other] += MENTION);
        let agent = self.catalog.at(tool).agent();
        for (at, (odds, other)) in odds.iter_mut().zip(&self.members).enumerate() {
            *odds += weights.neighbours / (1.0 + (at.abs_diff(tool) as f32 / NEIGHBOURHOOD).powi(2));
            if origin.prefix.is_some() && origin.prefix == other.origin.prefix {
                *odds += weights.prefix;
            }
            *odds += match agent.zip(self.catalog.at(at).agent()) {
                Some((ours, theirs)) if ours == theirs => AGENT,
                Some(_) => -AGENT,
                None => self.families.by_namespace(origin.namespace, other.origin.namespace),
            };
        }
        odds[tool] = f32::MIN;
        odds
    }
}

fn chance(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}
