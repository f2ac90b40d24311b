//! BM25F over names, descriptions and parameters, and the likeness of tools that it implies.

use super::key::{Key, KeyMap};
use super::postings::{Postings, rarity, weight_in};
use super::scores::Scores;
use super::terms::{distinct_terms, terms_of};

const K1: f32 = 1.2;
const B: f32 = 0.75;
const NAME_WEIGHT: f32 = 2.0;
const FIELD_WEIGHTS: [f32; 3] = [NAME_WEIGHT, 1.0, 1.0];

/// One tool's terms.
pub(super) struct Document {
    /// How often each field holds each term, in the order of the text.
    counts: Vec<(Key, [u16; 3])>,
    lengths: [f32; 3],
    /// The terms of each of its actions, if it has many.
    actions: Vec<Vec<Key>>,
}

impl Document {
    /// `fields` are the words of the name, the description and the parameters, and `actions` are texts.
    pub fn new(fields: &[Vec<String>; 3], actions: &[String]) -> Self {
        let mut places = KeyMap::default();
        let mut counts: Vec<(Key, [u16; 3])> = Vec::new();
        let mut lengths = [0.0; 3];
        for (field, words) in fields.iter().enumerate() {
            for term in words.iter().flat_map(|word| terms_of(word)).map(Key::of) {
                let place = *places.entry(term).or_insert_with(|| {
                    counts.push((term, [0; 3]));
                    counts.len() - 1
                });
                counts[place].1[field] = counts[place].1[field].saturating_add(1);
                lengths[field] += 1.0;
            }
        }
        counts.shrink_to_fit();
        Self { counts, lengths, actions: actions.iter().map(|action| keys(&distinct_terms(action))).collect() }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.counts[..]) + self.actions.iter().map(|terms| size_of_val(&terms[..])).sum::<usize>()
    }
}

fn keys(terms: &[String]) -> Vec<Key> {
    terms.iter().map(Key::of).collect()
}

/// What one occurrence counts in a text that is `length` times as long as usual.
fn occurrence(length: f32) -> f32 {
    1.0 / (1.0 - B + B * length)
}

fn saturated(occurrences: f32) -> f32 {
    occurrences * (K1 + 1.0) / (occurrences + K1)
}

pub(super) struct Bm25 {
    tools: Postings,
    actions: Postings,
    /// For each action, its tool.
    owners: Vec<usize>,
}

impl Bm25 {
    pub fn new(documents: &[&Document]) -> Self {
        let count = documents.len();
        let usual = [0, 1, 2].map(|field| documents.iter().map(|tool| tool.lengths[field]).sum::<f32>() / count as f32);
        let tools = Postings::new(documents.iter().map(|tool| {
            let worth =
                [0, 1, 2].map(|field| FIELD_WEIGHTS[field] * occurrence(tool.lengths[field] / (usual[field] + 1e-9)));
            tool.counts.iter().map(move |(term, counts)| {
                (*term, saturated(counts.iter().zip(worth).map(|(count, worth)| f32::from(*count) * worth).sum()))
            })
        }));
        let actions =
            documents.iter().flat_map(|tool| &tool.actions).map(|terms| terms.iter().map(|term| (*term, 1.0)));
        let actions = Postings::weighted(actions, |term, _| rarity(count, tools.of(term).len()));
        let owners = documents.iter().enumerate().flat_map(|(at, tool)| tool.actions.iter().map(move |_| at));
        Self { tools, actions, owners: owners.collect() }
    }

    /// A term that no tool holds says less than the rarest that one does.
    pub fn rarity(&self, term: &str) -> f32 {
        match self.tools.of(Key::of(term)).len() {
            0 => 0.7 * (self.tools.rows() as f32).ln(),
            holders => rarity(self.tools.rows(), holders),
        }
    }

    /// A tool with many actions scores at least as its best one does.
    pub fn scores(&self, terms: &[String]) -> Scores {
        let terms = keys(terms);
        let mut scores = self.tools.sums(&terms);
        for (owner, score) in self.owners.iter().zip(self.actions.sums(&terms)) {
            scores[*owner] = scores[*owner].max(score);
        }
        scores.into()
    }

    /// Those of `terms` that count most for `tool`.
    pub fn shared(&self, terms: &[String], tool: usize) -> Vec<String> {
        let weight = |term: &String| weight_in(self.tools.of(Key::of(term)), tool);
        let mut shared: Vec<_> = terms.iter().filter_map(|term| Some((weight(term)?, term))).collect();
        shared.sort_by(|a, b| b.0.total_cmp(&a.0));
        shared.into_iter().take(3).map(|(_, term)| term.clone()).collect()
    }

    /// For each tool, its cosine with every other tool, weighted by `mass` and summed.
    pub fn likeness(&self, mass: &Scores) -> Scores {
        self.tools.likeness(mass)
    }

    /// The cosine of every other tool with `tool`, whose terms are `document`.
    pub fn cosines(&self, tool: usize, document: &Document) -> Scores {
        self.tools.cosines(tool, document.counts.iter().map(|(term, _)| *term))
    }
}

/// The search terms of `text` that the tool's definition holds too.
#[cfg(feature = "cli")]
pub(crate) fn shared_terms(text: &str, tool: &crate::catalog::Tool) -> Vec<String> {
    let held = distinct_terms(&super::tool_text::ToolText::new(tool).fields().join(" "));
    distinct_terms(text).into_iter().filter(|term| held.binary_search(term).is_ok()).collect()
}
