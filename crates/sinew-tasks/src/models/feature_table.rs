//! A first layer for very wide sparse features, such as one for each id.

use sinew_nn::{Context, Embedding, module};
use sinew_storage::{Result, Rng};
use sinew_tensor::{SparseMatrix, Tensor};

/// A feature that no training batch reaches keeps its first row, which should add little noise.
const INITIAL_DEVIATION: f64 = 0.01;

/// A linear map that a step reads and updates only at the features of its batch.
///
/// A linear layer's step costs all of its weights. With a feature for each node, an epoch would then cost the square
/// of the nodes.
#[derive(Debug)]
pub struct FeatureTable {
    rows: Embedding,
}

module!(FeatureTable { rows });

impl FeatureTable {
    pub fn new(features: usize, width: usize, rng: &mut Rng) -> Result<Self> {
        let rows = (Tensor::randn([features, width], rng)? * INITIAL_DEVIATION)?;
        Ok(Self {
            rows: Embedding::from_table(rows)?,
        })
    }

    /// Adds `start` to the rows from `first` on.
    pub fn add_to_rows(&mut self, first: usize, start: &Tensor) -> Result<()> {
        let rows = self.rows.weight().value();
        let end = first + start.size(0)?;
        let changed = (rows.slice(0, first..end)? + start)?;
        let pieces = [rows.slice(0, ..first)?, changed, rows.slice(0, end..)?];
        self.rows = Embedding::from_table(Tensor::concat(&pieces, 0)?.store()?)?;
        Ok(())
    }

    pub fn forward(&self, x: &SparseMatrix, cx: &mut Context) -> Result<Tensor> {
        // A sparse matrix is a graph with an edge from each entry's feature to its row.
        let entries = x.topology().index()?;
        let mut used: Vec<usize> = entries.src().iter().collect();
        used.sort_unstable();
        used.dedup();
        let renumbered: Vec<usize> = entries
            .src()
            .iter()
            .map(|feature| used.partition_point(|&other| other < feature))
            .collect();
        let narrow = SparseMatrix::from_entries(
            x.num_rows(),
            used.len(),
            entries.dst(),
            renumbered,
            x.values(),
        )?;
        narrow.matmul(&self.rows.forward(&Tensor::from_ids(used)?, cx)?)
    }
}

#[cfg(test)]
mod tests {
    use sinew_nn::Optimizer;

    use super::*;

    #[test]
    fn it_is_a_product_whose_step_touches_only_the_features_of_its_batch() -> Result<()> {
        let rng = &mut Rng::new(0);
        let mut table = FeatureTable::new(6, 2, rng)?;
        let x = SparseMatrix::from_entries(
            3,
            6,
            [0, 0, 2],
            [4, 1, 4],
            &Tensor::new([2.0f32, 1.0, -1.0])?,
        )?;
        let before = table.rows.weight().value();
        let product = table.forward(&x, &mut Context::inference())?;
        assert_eq!(
            product.to_vec::<f32>()?,
            x.matmul(&before)?.to_vec::<f32>()?
        );

        // Weight decay would move every row of a linear layer.
        let mut optimizer = Optimizer::adam(0.1).weight_decay(0.1);
        optimizer.minimize(&mut table, rng, |table, cx| table.forward(&x, cx)?.sum(..))?;
        let change = (table.rows.weight().value() - before)?.abs()?.sum(1)?;
        let moved: Vec<_> = change
            .to_vec::<f32>()?
            .iter()
            .map(|&change| change > 0.0)
            .collect();
        assert_eq!(moved, [false, true, false, false, true, false]);
        Ok(())
    }
}
