//! BM25F over names, descriptions and parameters, and the likeness of tools that it implies.

use std::collections::{BTreeMap, HashMap};

use ndarray::Array1;

use super::terms::{parameter_text, terms};
use crate::catalog::{Catalog, Tool};

const K1: f32 = 1.2;
const B: f32 = 0.75;
const NAME_WEIGHT: f32 = 2.0;
/// In the order of [`fields`].
const FIELD_WEIGHTS: [f32; 3] = [NAME_WEIGHT, 1.0, 1.0];

pub(super) struct Bm25 {
    ids: HashMap<String, usize>,
    /// For each term, the tools that hold it with its weight in each.
    postings: Vec<Vec<(usize, f32)>>,
    /// The length of each tool's vector of weights.
    norms: Array1<f32>,
}

pub(super) fn fields(tool: &Tool) -> [String; 3] {
    let (names, prose) = parameter_text(tool);
    let hints = &tool.hints;
    let about = [&tool.description].into_iter().chain(&hints.summary).chain(&hints.keywords).chain(&hints.examples);
    [tool.name.clone(), about.map(String::as_str).collect::<Vec<_>>().join(" "), format!("{} {prose}", names.join(" "))]
}

fn rarity(tools: usize, holders: usize) -> f32 {
    (1.0 + ((tools - holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln()
}

/// The search terms of `text` that the tool's definition holds too.
#[cfg(feature = "cli")]
pub(crate) fn shared_terms(text: &str, tool: &Tool) -> Vec<String> {
    let held = terms(&fields(tool).join(" "));
    super::terms::distinct_terms(text).into_iter().filter(|term| held.contains(term)).collect()
}

impl Bm25 {
    pub fn new(catalog: &Catalog) -> Self {
        let documents: Vec<_> = catalog.tools().map(|tool| fields(tool).map(|text| terms(&text))).collect();
        let count = documents.len() as f32;
        // Ordered maps keep the order of sums, and so the scores, the same in every process.
        let mut frequencies: BTreeMap<&str, BTreeMap<usize, f32>> = BTreeMap::new();
        for (field, weight) in FIELD_WEIGHTS.into_iter().enumerate() {
            let average = documents.iter().map(|document| document[field].len()).sum::<usize>() as f32 / count;
            for (tool, document) in documents.iter().enumerate() {
                let share = weight / (1.0 - B + B * document[field].len() as f32 / average);
                document[field]
                    .iter()
                    .for_each(|term| *frequencies.entry(term).or_default().entry(tool).or_default() += share);
            }
        }
        let mut index = Self { ids: HashMap::new(), postings: Vec::new(), norms: Array1::zeros(documents.len()) };
        for (term, tools) in frequencies {
            let rarity = rarity(documents.len(), tools.len());
            let posting: Vec<_> =
                tools.into_iter().map(|(tool, often)| (tool, rarity * often * (K1 + 1.0) / (often + K1))).collect();
            posting.iter().for_each(|(tool, weight)| index.norms[*tool] += weight * weight);
            index.ids.insert(term.to_owned(), index.postings.len());
            index.postings.push(posting);
        }
        index.norms.mapv_inplace(|square| square.sqrt() + 1e-9);
        index
    }

    /// A term that no tool holds says less than the rarest that one does.
    pub fn rarity(&self, term: &str) -> f32 {
        match self.posting(term).len() {
            0 => 0.7 * (self.norms.len() as f32).ln(),
            holders => rarity(self.norms.len(), holders),
        }
    }

    pub fn posting(&self, term: &str) -> &[(usize, f32)] {
        self.ids.get(term).map_or(&[], |id| &self.postings[*id])
    }

    pub fn scores(&self, terms: &[String]) -> Array1<f32> {
        let mut scores = Array1::zeros(self.norms.len());
        terms.iter().flat_map(|term| self.posting(term)).for_each(|(tool, weight)| scores[*tool] += weight);
        scores
    }

    /// Those of `terms` that count most for `tool`.
    pub fn shared(&self, terms: &[String], tool: usize) -> Vec<String> {
        let weight = |term: &String| {
            let posting = self.posting(term);
            posting.binary_search_by_key(&tool, |(tool, _)| *tool).ok().map(|at| posting[at].1)
        };
        let mut shared: Vec<_> = terms.iter().filter_map(|term| Some((weight(term)?, term))).collect();
        shared.sort_by(|a, b| b.0.total_cmp(&a.0));
        shared.into_iter().take(3).map(|(_, term)| term.clone()).collect()
    }

    /// For each tool, its cosine with every other tool, weighted by `mass` and summed.
    pub fn likeness(&self, mass: &Array1<f32>) -> Array1<f32> {
        let scaled = mass / &self.norms;
        let mut sums = Array1::zeros(mass.len());
        for posting in self.postings.iter().filter(|posting| posting.len() > 1) {
            let total: f32 = posting.iter().map(|(tool, weight)| weight * scaled[*tool]).sum();
            if total != 0.0 {
                posting.iter().for_each(|(tool, weight)| sums[*tool] += weight * (total - weight * scaled[*tool]));
            }
        }
        sums / &self.norms
    }
}
