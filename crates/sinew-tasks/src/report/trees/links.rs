//! The trees' columns for pairs of nodes.

use sinew_storage::Result;
use sinew_tensor::Tensor;

use super::TreeInputs;
use super::columns::{NarrowFeatures, first_columns};
use crate::examples::Examples;
use crate::objective::Problem;
use crate::report::baselines::Neighbourhoods;

/// How alike two nodes are is judged on many columns, and the best few are also shown as they are.
const MAX_COMPARED_COLUMNS: usize = 512;
const MAX_SHOWN_COLUMNS: usize = 16;

pub struct LinkColumns {
    features: NarrowFeatures,
    neighbourhoods: Neighbourhoods,
}

impl LinkColumns {
    pub fn new(problem: &Problem) -> Result<Self> {
        Ok(Self {
            features: NarrowFeatures::new(
                problem.encoded.nodes.as_ref(),
                problem.split.train(),
                problem.target,
                MAX_COMPARED_COLUMNS,
            )?,
            neighbourhoods: Neighbourhoods::new(
                problem.inputs.data,
                problem.split.visible_edges.as_deref(),
            ),
        })
    }

    fn of_pairs(examples: &Examples, row: impl Fn(u32, u32) -> [f64; 3]) -> Result<Tensor> {
        let mut values = Vec::new();
        for (&a, &b) in examples.rows.iter().zip(&examples.partners) {
            values.extend(row(a, b).map(|value| value as f32));
        }
        Tensor::from_slice(&values, [examples.len(), 3])
    }
}

impl TreeInputs for LinkColumns {
    /// The degrees are among them: they say who is popular, and nothing of who goes with whom.
    fn own(&self, examples: &Examples) -> Result<Tensor> {
        let degrees = Self::of_pairs(examples, |a, b| {
            let [of_a, of_b] = self.neighbourhoods.degrees(a, b);
            [of_a, of_b, (of_a + 1.0) * (of_b + 1.0)]
        })?;
        let a = self.features.of(&examples.rows)?;
        let b = self.features.of(&examples.partners)?;
        if a.size(1)? == 0 {
            return Ok(degrees);
        }
        let dot = |a: &Tensor, b: &Tensor| (a * b)?.sum_keepdim(1);
        let cosine = (dot(&a, &b)? / (dot(&a, &a)? * dot(&b, &b)?)?.sqrt()?)?;
        let a = first_columns(&a, MAX_SHOWN_COLUMNS)?;
        let b = first_columns(&b, MAX_SHOWN_COLUMNS)?;
        let gaps = (&a - &b)?.abs()?;
        Tensor::concat(&[degrees, cosine, a, b, gaps], 1)
    }

    /// The shared neighbours: their number, their share of all, and their number with hubs counting less.
    fn neighbours(&self, examples: &Examples) -> Result<Tensor> {
        Self::of_pairs(examples, |a, b| {
            let shared: Vec<u32> = self.neighbourhoods.shared(a, b).collect();
            let count = shared.len() as f64;
            let [of_a, of_b] = self.neighbourhoods.degrees(a, b);
            let sizes = shared.iter().map(|&node| self.neighbourhoods.size(node));
            let discounted = sizes.map(|size| 1.0 / size as f64).sum();
            [count, count / (of_a + of_b + 1.0), discounted]
        })
    }
}
