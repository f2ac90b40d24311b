//! An inverted index: for each feature the tools that have it, the rare features weighing most.

use super::key::{Key, KeyMap};
use super::scores::Scores;

pub(super) struct Postings {
    ids: KeyMap<usize>,
    /// Where each feature's entries start, and where the last one's end.
    starts: Vec<usize>,
    /// A tool and the feature's weight in it, by feature and then by tool.
    entries: Vec<(u32, f32)>,
    /// The length of each tool's vector of weights.
    norms: Scores,
}

pub(super) fn rarity(tools: usize, holders: usize) -> f32 {
    (1.0 + (tools.saturating_sub(holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln()
}

impl Postings {
    /// `tools` gives each tool's features, each once, with how strongly the tool has it.
    pub fn new(tools: impl ExactSizeIterator<Item: Iterator<Item = (Key, f32)>>) -> Self {
        let count = tools.len();
        Self::weighted(tools, |_, holders| rarity(count, holders))
    }

    /// `weight` is given a feature and the number of rows that have it.
    pub fn weighted(
        rows: impl Iterator<Item: Iterator<Item = (Key, f32)>>,
        weight: impl Fn(Key, usize) -> f32,
    ) -> Self {
        let mut ids = KeyMap::default();
        let mut holders: Vec<(Key, usize)> = Vec::new();
        let mut by_row = Vec::new();
        let mut squares = Vec::new();
        for (row, features) in (0u32..).zip(rows) {
            squares.push(0.0);
            for (feature, strength) in features {
                let id = *ids.entry(feature).or_insert_with(|| {
                    holders.push((feature, 0));
                    holders.len() - 1
                });
                holders[id].1 += 1;
                by_row.push((id, row, strength));
            }
        }
        let weights: Vec<f32> = holders.iter().map(|(feature, holders)| weight(*feature, *holders)).collect();
        let mut starts = vec![0];
        holders.iter().for_each(|(_, holders)| starts.push(starts[starts.len() - 1] + holders));
        let mut next = starts.clone();
        let mut entries = vec![(0, 0.0); by_row.len()];
        for (id, row, strength) in by_row {
            let weight = weights[id] * strength;
            entries[next[id]] = (row, weight);
            next[id] += 1;
            squares[row as usize] += weight * weight;
        }
        let norms = squares.into_iter().map(|square: f32| square.sqrt() + 1e-9).collect();
        Self { ids, starts, entries, norms }
    }

    pub fn rows(&self) -> usize {
        self.norms.len()
    }

    pub fn of(&self, feature: Key) -> &[(u32, f32)] {
        self.ids.get(&feature).map_or(&[], |id| &self.entries[self.starts[*id]..self.starts[id + 1]])
    }

    /// For each row, the sum of its weights for `features`.
    pub fn sums(&self, features: &[Key]) -> Vec<f32> {
        let mut sums = vec![0.0; self.rows()];
        features.iter().flat_map(|feature| self.of(*feature)).for_each(|(row, weight)| sums[*row as usize] += weight);
        sums
    }

    /// For each tool, its cosine with every other tool, weighted by `mass` and summed.
    pub fn likeness(&self, mass: &Scores) -> Scores {
        let scaled = (mass / &self.norms).to_vec();
        let mut sums = vec![0.0; self.rows()];
        for posting in self.starts.windows(2).map(|ends| &self.entries[ends[0]..ends[1]]).filter(|all| all.len() > 1) {
            let total: f32 = posting.iter().map(|(tool, weight)| weight * scaled[*tool as usize]).sum();
            for (tool, weight) in posting.iter().map(|(tool, weight)| (*tool as usize, weight)) {
                sums[tool] += weight * (total - weight * scaled[tool]);
            }
        }
        Scores::from(sums) / &self.norms
    }

    /// The cosine of every other tool with `tool`, which has `features`.
    pub fn cosines(&self, tool: usize, features: impl Iterator<Item = Key>) -> Scores {
        let mut sums = vec![0.0; self.rows()];
        for posting in features.map(|feature| self.of(feature)) {
            let own = weight_in(posting, tool).unwrap_or(0.0);
            posting.iter().for_each(|(other, weight)| sums[*other as usize] += own * weight);
        }
        sums[tool] = 0.0;
        Scores::from(sums) / &self.norms / self.norms[tool]
    }
}

pub(super) fn weight_in(posting: &[(u32, f32)], tool: usize) -> Option<f32> {
    posting.binary_search_by_key(&tool, |(tool, _)| *tool as usize).ok().map(|at| posting[at].1)
}
