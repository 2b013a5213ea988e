//! One ensemble of trees, for one number or one class against the rest.

use forust_ml::metric::Metric;
use forust_ml::objective::ObjectiveType;
use forust_ml::sampler::SampleMethod;
use forust_ml::{GradientBooster, Matrix};
use sinew_storage::{DType, Error, ErrorKind, Result};
use sinew_tensor::Tensor;

use crate::matrix::gather;

const MAX_ROUNDS: usize = 400;
const PATIENCE: usize = 20;
/// Each tree sees this share of the rows and of the columns, if there are enough to spare some.
const SHARE_OF_A_TREE: f64 = 0.8;
const MIN_ROWS_TO_SAMPLE: usize = 100;
const MIN_COLUMNS_TO_SAMPLE: usize = 10;
/// Finding a split costs bins times columns, so past this many columns each gets fewer bins.
const MAX_FINE_COLUMNS: usize = 32;
/// The logit of a class that all training rows have, or minus that of one that none has.
const CERTAIN: f64 = 10.0;

/// A table as the trees read it: column after column.
pub struct Cells {
    values: Vec<f64>,
    rows: usize,
    columns: usize,
}

impl Cells {
    pub fn new(table: &Tensor) -> Result<Self> {
        let mut values: Vec<f64> = table.transpose(0, 1)?.convert(DType::F64)?.to_vec()?;
        // A sum over neighbours may overflow, and the trees have no bin for infinity.
        for value in values.iter_mut().filter(|value| value.is_infinite()) {
            *value = f64::from(f32::MAX).copysign(*value);
        }
        Ok(Self {
            values,
            rows: table.size(0)?,
            columns: table.size(1)?,
        })
    }

    /// The rows whose goal is known, and those goals.
    fn labelled((table, goals): (&Tensor, Vec<f64>)) -> Result<(Self, Vec<f64>)> {
        let known = (0..).zip(goals).filter(|(_, goal)| !goal.is_nan());
        let (rows, goals): (Vec<u32>, Vec<f64>) = known.unzip();
        Ok((Self::new(&gather(table, rows)?)?, goals))
    }

    fn matrix(&self) -> Matrix<'_, f64> {
        Matrix::new(&self.values, self.rows, self.columns)
    }
}

pub enum Booster {
    /// The goal was the same in all training rows.
    Constant(f64),
    Fitted(Box<GradientBooster>),
}

impl Booster {
    /// `train` and `valid` are columns with a goal for each row: 1 or 0 for a class, and NaN where it is unknown.
    pub fn fit(
        train: (&Tensor, Vec<f64>),
        valid: (&Tensor, Vec<f64>),
        is_class: bool,
        seed: u64,
    ) -> Result<Self> {
        let (cells, goals) = Cells::labelled(train)?;
        let first = goals.first().copied().unwrap_or(0.0);
        if goals.iter().all(|&goal| goal == first) {
            let logit = CERTAIN.copysign(first - 0.5);
            return Ok(Self::Constant(if is_class { logit } else { first }));
        }
        let (valid_cells, valid_goals) = Cells::labelled(valid)?;
        let valid_weights = vec![1.0; valid_goals.len()];
        let stop_by = (!valid_goals.is_empty())
            .then(|| vec![(valid_cells.matrix(), &valid_goals[..], &valid_weights[..])]);
        let mut booster = untrained(&cells, is_class, seed);
        booster
            .fit(&cells.matrix(), &goals, &vec![1.0; goals.len()], stop_by)
            .map_err(|cause| {
                Error::caused_by(ErrorKind::Input, cause).context("cannot fit the trees")
            })?;
        Ok(Self::Fitted(Box::new(booster)))
    }

    /// A logit or a number for each row.
    pub fn predict(&self, cells: &Cells) -> Vec<f64> {
        match self {
            Self::Constant(value) => vec![*value; cells.rows],
            Self::Fitted(booster) => booster.predict(&cells.matrix(), false),
        }
    }
}

/// The settings that serve most tables without tuning.
fn untrained(cells: &Cells, is_class: bool, seed: u64) -> GradientBooster {
    let mut booster = GradientBooster::default();
    if !is_class {
        booster.objective_type = ObjectiveType::SquaredLoss;
        booster.evaluation_metric = Some(Metric::RootMeanSquaredError);
        // A row weighs 1 under squared loss and at most 1/4 under log loss, so this also keeps four rows in a leaf.
        booster.min_leaf_weight = 4.0;
    }
    booster.iterations = MAX_ROUNDS;
    booster.early_stopping_rounds = Some(PATIENCE);
    booster.learning_rate = 0.1;
    booster.max_depth = 5;
    booster.seed = seed;
    // One thread for each booster gives the same bits at any number of threads.
    booster.parallel = false;
    if cells.rows >= MIN_ROWS_TO_SAMPLE {
        booster.sample_method = SampleMethod::Random;
        booster.subsample = SHARE_OF_A_TREE as f32;
    }
    if cells.columns >= MIN_COLUMNS_TO_SAMPLE {
        booster.colsample_bytree = SHARE_OF_A_TREE;
    }
    if cells.columns > MAX_FINE_COLUMNS {
        booster.nbins = 48;
    }
    booster
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_constant_and_infinite_columns_do_not_hide_a_step() -> Result<()> {
        let row = |at: usize| {
            let overflowed = [f32::INFINITY, f32::NEG_INFINITY][at % 2];
            [f32::NAN, 1.0, overflowed, at as f32]
        };
        let table = Tensor::from_slice(&Vec::from_iter((0..200).flat_map(row)), [200, 4])?;
        let goals: Vec<f64> = (0..200).map(|at| f64::from(at >= 120)).collect();
        let unknown = vec![f64::NAN; 200];
        for (is_class, middle) in [(true, 0.0), (false, 0.5)] {
            let train = (&table, goals.clone());
            let booster = Booster::fit(train, (&table, unknown.clone()), is_class, 0)?;
            let values = booster.predict(&Cells::new(&table)?);
            assert!(values[..118].iter().all(|&value| value < middle));
            assert!(values[122..].iter().all(|&value| value > middle));
        }
        Ok(())
    }
}
