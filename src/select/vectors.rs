//! The transformer's vectors of a catalog. A tool with many actions is as close to a text as its closest action.

use ndarray::{Array1, Array2, ArrayViewMut1, Axis};

use super::scores::Scores;
use crate::error::{Error, ErrorKind, Result};

/// The best of many actions is close to any text, so it counts for less than a tool.
const ACTION_WEIGHT: f32 = 0.9;

pub(super) struct Vectors {
    /// One row for each tool.
    pub tools: Array2<f32>,
    actions: Array2<f32>,
    /// For each action, its tool.
    owners: Vec<usize>,
}

impl Vectors {
    pub fn new(tools: &[&Array1<f32>], actions: &[(usize, &Array1<f32>)]) -> Result<Self> {
        let invalid = |error| Error::new(ErrorKind::Model, error);
        let rows: Vec<_> = tools.iter().map(|row| row.view()).collect();
        let mut vectors = Self::of_tools(ndarray::stack(Axis(0), &rows).map_err(invalid)?);
        for (owner, row) in actions {
            vectors.actions.push_row(row.view()).map_err(invalid)?;
            vectors.owners.push(*owner);
        }
        Ok(vectors)
    }

    fn of_tools(tools: Array2<f32>) -> Self {
        Self { actions: Array2::zeros((0, tools.ncols())), owners: Vec::new(), tools }
    }

    pub fn cosines(&self, vector: &Array1<f32>) -> Scores {
        let mut cosines = self.tools.dot(vector);
        self.raise(cosines.view_mut(), self.actions.dot(vector).iter());
        cosines
    }

    /// One row of cosines for each row of `vectors`.
    pub fn cosines_of_each(&self, vectors: &Array2<f32>) -> Array2<f32> {
        let mut cosines = vectors.dot(&self.tools.t());
        let of_actions = vectors.dot(&self.actions.t());
        for (row, of_actions) in cosines.rows_mut().into_iter().zip(of_actions.rows()) {
            self.raise(row, of_actions.iter());
        }
        cosines
    }

    fn raise<'a>(&self, mut of_tools: ArrayViewMut1<f32>, of_actions: impl Iterator<Item = &'a f32>) {
        for (owner, cosine) in self.owners.iter().zip(of_actions) {
            of_tools[*owner] = of_tools[*owner].max(ACTION_WEIGHT * cosine);
        }
    }
}
