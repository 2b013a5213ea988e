//! A table of learned rows.

use sinew_index::Ids;
use sinew_index::internal::checked_ids;
use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::Tensor;

use crate::{Context, Parameter, module};

/// A learned row for each id. Its gradient and its update cost only the rows that were used.
///
/// Parameter: `weight` `[count, width]`, from the standard normal distribution.
///
/// ```
/// # use sinew_nn::{Context, Embedding};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let words = Embedding::new(1000, 8, &mut Rng::new(0))?;
/// assert_eq!(words.forward(&Tensor::new([7, 7, 999])?, &mut Context::inference())?.shape(), [3, 8]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Embedding {
    weight: Parameter,
}

module!(Embedding { weight });

impl Embedding {
    /// A table of `count` random rows.
    pub fn new(count: usize, width: usize, rng: &mut Rng) -> Result<Self> {
        Self::from_table(Tensor::randn([count, width], rng)?)
    }

    /// A table that starts as `rows`: pretrained vectors, or another initialiser.
    pub fn from_table(rows: Tensor) -> Result<Self> {
        ensure!(
            rows.rank() == 2,
            Shape,
            "a table is [count, width], not {}",
            rows.shape()
        );
        Ok(Self {
            weight: Parameter::new(rows)?.with_row_updates(true),
        })
    }

    /// Makes each step apply momentum and weight decay to the whole table, as PyTorch does by default.
    #[must_use]
    pub fn with_dense_updates(self) -> Self {
        Self {
            weight: self.weight.with_row_updates(false),
        }
    }

    /// The table, `[count, width]`.
    pub fn weight(&self) -> &Parameter {
        &self.weight
    }

    /// The row of each of `ids`, integers of any shape: `[..]` gives `[.., width]`.
    pub fn forward(&self, ids: &Tensor, cx: &mut Context) -> Result<Tensor> {
        rows_of(&cx.read(&self.weight), ids, "embedding row")
    }
}

/// `table`'s rows at `ids`. Unlike in a gather, a negative id is an error.
pub(crate) fn rows_of(table: &Tensor, ids: &Tensor, what: &str) -> Result<Tensor> {
    let count = table.size(0)?;
    if ids.is_symbolic() {
        // A recorded gather would count a negative id from the end, so it is moved out of range.
        let ids = ids.convert(DType::I64)?;
        return table.gather(0, &ids.lt(0)?.select(count, &ids)?);
    }
    checked_ids(&Ids::try_from(&ids.flatten(0)?)?, what, count)?;
    table.gather(0, ids)
}

#[cfg(test)]
mod tests {
    use sinew_tensor::internal::{sparse_rows, to_array};

    use super::*;
    use crate::Optimizer;
    use crate::testing::values;

    fn step(table: &mut Embedding, optimizer: &mut Optimizer, ids: &[i64]) -> Result<Tensor> {
        optimizer.minimize(table, &mut Rng::new(0), |table, cx| {
            table.forward(&Tensor::new(ids)?, cx)?.sum(..)
        })
    }

    #[test]
    fn an_embeddings_gradient_and_update_cost_only_the_rows_that_were_used() -> Result<()> {
        let mut table = Embedding::new(1000, 2, &mut Rng::new(0))?;
        let out = table.forward(
            &Tensor::new([5, 9, 5])?,
            &mut Context::training(&mut Rng::new(0)),
        )?;
        let (ids, rows) =
            sparse_rows(out.sum(..)?.backward()?.get(table.weight()).unwrap())?.unwrap();
        assert_eq!(
            (values(&ids), values(&rows)),
            (vec![5.0, 9.0], vec![2.0, 2.0, 1.0, 1.0])
        );
        drop(out);

        let address = |table: &Embedding| {
            Ok::<_, sinew_storage::Error>(to_array(&table.weight().value())?.data::<f32>().as_ptr())
        };
        let mut optimizer = Optimizer::adam(0.1).weight_decay(0.1).clip_norm(0.5);
        step(&mut table, &mut optimizer, &[1])?;
        let before = values(&table.weight().value());
        let place = address(&table)?;
        step(&mut table, &mut optimizer, &[5, 9, 5])?;
        let after = values(&table.weight().value());
        assert!(
            (0..2000)
                .filter(|&i| before[i] != after[i])
                .eq([10, 11, 18, 19])
        );
        assert_eq!(address(&table)?, place, "the table was copied");
        Ok(())
    }

    #[test]
    fn row_updates_equal_dense_ones_when_every_row_is_used() -> Result<()> {
        for optimizer in [
            Optimizer::adamw(0.1),
            Optimizer::adagrad(0.1),
            Optimizer::sgd(0.1).momentum(0.9),
        ] {
            let table = Embedding::new(3, 2, &mut Rng::new(0))?;
            let trained = |mut table: Embedding| {
                let mut optimizer = optimizer.clone();
                step(&mut table, &mut optimizer, &[2, 0, 1, 1])?;
                step(&mut table, &mut optimizer, &[0, 0, 2, 1])
                    .map(|_| values(&table.weight().value()))
            };
            assert_eq!(
                trained(table.clone())?,
                trained(table.with_dense_updates())?
            );
        }
        Ok(())
    }

    #[test]
    fn an_id_outside_the_table_is_an_error() -> Result<()> {
        let table = Embedding::new(3, 2, &mut Rng::new(0))?;
        let cx = &mut Context::inference();
        let error = table.forward(&Tensor::new([3])?, cx).unwrap_err();
        assert_eq!(
            error.to_string(),
            "embedding row 3 is out of range: the count is 3"
        );
        assert!(table.forward(&Tensor::new([-1])?, cx).is_err());
        Ok(())
    }
}
