//! What each booster predicts, and which columns of a wide matrix it is given.

use std::cmp::Reverse;

use sinew_storage::{DType, Result};
use sinew_tensor::{SparseMatrix, Tensor};

use crate::examples::Examples;
use crate::matrix::Matrix;
use crate::prepare::{FeatureRows, Scale, Target};

/// Each class costs a booster, so only the commonest get one.
const MAX_CLASSES: usize = 64;
/// Columns are chosen on this many rows and goals, which is enough to tell the useful from the rest.
const MAX_CHOOSING_ROWS: usize = 10_000;
const MAX_CHOOSING_GOALS: usize = 16;

/// What one booster predicts: a label's number, or whether it is one class.
#[derive(Clone, Copy)]
pub struct Goal {
    pub label: usize,
    /// `None` for a number, or for whether a pair is a link.
    pub class: Option<usize>,
    /// That of a number.
    scale: Option<Scale>,
}

impl Goal {
    /// Those of each label. Of many classes, the commonest among `examples` come first.
    pub fn all(target: &Target, examples: &Examples) -> Vec<Self> {
        let mut goals = Vec::new();
        for (label, target) in target.each().enumerate() {
            let goal = |class, scale| Self {
                label,
                class,
                scale,
            };
            match (target, target.classes().len()) {
                (Target::Number(scale), _) => goals.push(goal(None, Some(*scale))),
                (_, 0) => goals.push(goal(None, None)),
                (_, 2) => goals.push(goal(Some(1), None)),
                (_, count) => {
                    let classes = commonest(count, &examples.of_label(label).truth);
                    goals.extend(classes.map(|class| goal(Some(class), None)));
                }
            }
        }
        goals
    }

    pub fn is_class(&self) -> bool {
        self.scale.is_none()
    }

    /// Its value in each example, or NaN where the label is blank.
    pub fn values(&self, examples: &Examples) -> Vec<f64> {
        let value = |&truth: &f64| match (self.scale, self.class) {
            _ if truth.is_nan() => truth,
            (Some(scale), _) => scale.apply(truth).into(),
            (_, Some(class)) => f64::from(truth == class as f64),
            (None, None) => truth,
        };
        let truths = examples.truth.iter().skip(self.label);
        truths.step_by(examples.num_labels()).map(value).collect()
    }
}

fn commonest(num_classes: usize, truth: &[f64]) -> impl Iterator<Item = usize> + use<> {
    let mut counts = vec![0usize; num_classes];
    truth.iter().for_each(|&class| counts[class as usize] += 1);
    let mut classes: Vec<usize> = (0..num_classes).collect();
    classes.sort_by_key(|&class| Reverse(counts[class]));
    classes.into_iter().take(MAX_CLASSES)
}

/// At most `count` columns of `x`, the best first. `examples` are rows of `x`, with their training labels.
///
/// It takes turns between the columns that go most with a label and those that are set most often, since a column may
/// matter only together with another.
pub fn choose_columns(
    x: &FeatureRows,
    examples: &Examples,
    target: &Target,
    count: usize,
) -> Result<Vec<u32>> {
    let step = examples.len().div_ceil(MAX_CHOOSING_ROWS).max(1);
    let examples = examples.pick((0..examples.len()).step_by(step));
    let rows = match x.gather(&examples.rows[..].into())? {
        Matrix::Dense(dense) => SparseMatrix::from_dense(&dense)?,
        Matrix::Sparse(sparse) => sparse,
    };
    let to_columns = rows.topology().reversed()?;
    let values = rows.values().unsqueeze(1)?;
    let goals = centred_goals(&examples, target)?;
    let products = to_columns.sum(&(to_columns.src(&goals)? * &values)?)?;
    let lengths = to_columns.sum(&values.square()?)?.maximum(1e-30)?;
    let related = descending(&(products.square()?.sum_keepdim(1)? / lengths)?)?;
    let frequent = descending(&to_columns.in_degrees(DType::F32)?)?;

    let mut chosen = Vec::new();
    for column in related.into_iter().zip(frequent).flat_map(<[u32; 2]>::from) {
        if chosen.len() == count {
            break;
        }
        if !chosen.contains(&column) {
            chosen.push(column);
        }
    }
    Ok(chosen)
}

/// `[examples, goals]`: each goal less its mean, and 0 where it is unknown.
fn centred_goals(examples: &Examples, target: &Target) -> Result<Tensor> {
    let mut columns = Vec::new();
    for goal in Goal::all(target, examples).iter().take(MAX_CHOOSING_GOALS) {
        let values = goal.values(examples);
        let known = || values.iter().filter(|value| !value.is_nan());
        let mean = known().sum::<f64>() / known().count() as f64;
        let centred = |value: &f64| {
            if value.is_nan() {
                0.0
            } else {
                (value - mean) as f32
            }
        };
        columns.push(Tensor::new(Vec::from_iter(values.iter().map(centred)))?);
    }
    Tensor::stack(&columns, 1)
}

/// The positions of the scores, from the highest down.
fn descending(scores: &Tensor) -> Result<Vec<u32>> {
    let scores = scores.to_vec::<f32>()?;
    let mut positions: Vec<u32> = (0..scores.len() as u32).collect();
    positions.sort_by(|&a, &b| scores[b as usize].total_cmp(&scores[a as usize]));
    Ok(positions)
}

/// Some columns of the nodes' features, if they have any.
pub struct NarrowFeatures {
    x: Option<FeatureRows>,
    columns: Vec<u32>,
}

impl NarrowFeatures {
    /// As [`choose_columns`].
    pub fn new(
        x: Option<&FeatureRows>,
        nodes: &Examples,
        target: &Target,
        count: usize,
    ) -> Result<Self> {
        let columns = x.map(|x| choose_columns(x, nodes, target, count));
        Ok(Self {
            x: x.cloned(),
            columns: columns.transpose()?.unwrap_or_default(),
        })
    }

    /// The chosen columns of these nodes.
    pub fn of(&self, nodes: &[u32]) -> Result<Tensor> {
        match &self.x {
            Some(x) => x.gather(&nodes.into())?.dense_columns(&self.columns),
            None => Tensor::zeros([nodes.len(), 0], DType::F32),
        }
    }

    /// The best `count` columns of all nodes.
    pub fn best_of_all(&self, count: usize) -> Result<Option<Tensor>> {
        let columns = &self.columns[..count.min(self.columns.len())];
        self.x
            .as_ref()
            .map(|x| x.dense_columns(columns))
            .transpose()
    }
}

/// At most `count` of the first columns.
pub fn first_columns(table: &Tensor, count: usize) -> Result<Tensor> {
    table.slice(1, ..count.min(table.size(1)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_many_columns_a_telling_one_and_a_frequent_one_are_chosen() -> Result<()> {
        let truth: Vec<f64> = (0..300).map(|row| f64::from(row % 10 == 0)).collect();
        let ids = (0..300).map(|row| (row, row, 1.0));
        let telling = (0..300).step_by(10).map(|row| (row, 400, 1.0));
        let frequent = (0..300).map(|row| (row, 500, 1.0));
        let x = Matrix::from_entries(300, 600, ids.chain(telling).chain(frequent).collect())?;
        let examples = Examples::of_rows((0..300).collect(), &truth, 1);
        let target = Target::Classes(vec![String::new(); 2].into());
        let columns = choose_columns(&FeatureRows::Whole(x.clone()), &examples, &target, 2)?;
        assert_eq!(columns, [400, 500]);
        let dense = x.dense_columns(&columns)?.to_vec::<f32>()?;
        assert_eq!(dense[..4], [1.0, 1.0, 0.0, 1.0]);
        Ok(())
    }
}
