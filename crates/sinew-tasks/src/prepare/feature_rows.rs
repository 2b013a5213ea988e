//! A row of features for each node or edge, in this process or spread over the ranks that own the nodes.

mod cache;
mod exchange;

use std::ops::Range;
use std::sync::Arc;

use sinew_index::Ids;
use sinew_storage::internal::bail;
use sinew_storage::{Result, Rng};
use sinew_table::internal::Owners;
use sinew_tensor::Tensor;

use self::exchange::RowExchange;
use crate::matrix::{Matrix, random_order};

/// If the rows are spread, all ranks must call each method that reads them together.
#[derive(Clone, Debug)]
pub enum FeatureRows {
    Whole(Matrix),
    Spread {
        exchange: Arc<RowExchange>,
        /// Columns that each node takes from another, and that node.
        shuffled: Option<(Range<usize>, Arc<[u32]>)>,
    },
}

impl FeatureRows {
    /// `own` has the rows of the nodes that this rank owns, of `count` in all.
    pub fn new(own: Matrix, owners: &Owners, count: usize) -> Result<Self> {
        if owners.is_alone() {
            return Ok(Self::Whole(own));
        }
        Ok(Self::Spread {
            exchange: Arc::new(RowExchange::new(own, owners, count)?),
            shuffled: None,
        })
    }

    /// The rows that this rank holds.
    pub fn own(&self) -> &Matrix {
        match self {
            Self::Whole(matrix) => matrix,
            Self::Spread { exchange, .. } => &exchange.own,
        }
    }

    /// All rows, for a network that does not sample.
    pub fn whole(&self) -> Result<&Matrix> {
        match self {
            Self::Whole(matrix) => Ok(matrix),
            Self::Spread { .. } => bail!(Unsupported, "this needs all features on one rank"),
        }
    }

    /// Each rank may ask for other rows.
    pub fn gather(&self, rows: &Ids) -> Result<Matrix> {
        let (exchange, shuffled) = match self {
            Self::Whole(matrix) => return matrix.gather(rows),
            Self::Spread { exchange, shuffled } => (exchange, shuffled),
        };
        let fetched = exchange.fetch(rows)?;
        let Some((columns, donors)) = shuffled else {
            return Ok(fetched);
        };
        let donors = Vec::from_iter(rows.iter().map(|row| donors[row]));
        let donated = exchange.fetch(&donors.into())?;
        fetched.with_columns_of(&donated, &(0..rows.len()).into(), columns)
    }

    /// As [`gather`](Self::gather), with the dense columns `more` after its own.
    pub fn gather_beside(&self, rows: &Ids, more: &Tensor) -> Result<Matrix> {
        match self {
            // A batch's features are large beside a rank's own, so they are spared a second copy.
            Self::Spread {
                exchange,
                shuffled: None,
            } if matches!(exchange.own, Matrix::Dense(_)) => exchange.fetch_beside(rows, more),
            _ => self.gather(rows)?.with_columns(more),
        }
    }

    /// Some columns of all rows, in this order.
    pub fn dense_columns(&self, columns: &[u32]) -> Result<Tensor> {
        let own = self.own().dense_columns(columns)?;
        let Self::Spread { exchange, .. } = self else {
            return Ok(own);
        };
        let RowExchange { owners, count, .. } = &**exchange;
        let width = columns.len();
        let own = own.to_vec::<f32>()?;
        let mut all = vec![0.0; count * width];
        for (place, node) in owners.own_nodes(*count).enumerate() {
            all[node * width..][..width].copy_from_slice(&own[place * width..][..width]);
        }
        owners.complete(&mut all, width)?;
        Tensor::from_slice(&all, [*count, width])
    }

    /// These rows with the cells of some columns dealt among them at random, all in the same way.
    pub fn shuffle_columns(&self, columns: &Range<usize>, rng: &mut Rng) -> Result<Self> {
        Ok(match self {
            Self::Whole(matrix) => Self::Whole(matrix.shuffle_columns(columns, rng)?),
            Self::Spread { exchange, .. } => Self::Spread {
                exchange: exchange.clone(),
                shuffled: Some((columns.clone(), random_order(exchange.count, rng).into())),
            },
        })
    }
}
