//! Measures of predicted classes.

use std::collections::BTreeMap;

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;

use super::{check_score, mean, numbers};
use crate::loss::class_labels;

/// The share of labelled rows whose highest logit is at their label; see [`Confusion::add`].
///
/// ```
/// # use sinew_nn::metrics::accuracy;
/// # use sinew_tensor::Tensor;
/// let logits = Tensor::new([[2.0f32, 0.0], [1.0, 0.0], [0.0, 3.0]])?;
/// assert_eq!(accuracy(&logits, &Tensor::new([0, 1, -1])?)?, 0.5);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn accuracy(logits: &Tensor, labels: &Tensor) -> Result<f64> {
    let mut confusion = Confusion::new();
    confusion.add(logits, labels)?;
    confusion.accuracy()
}

/// Counts of true and predicted classes, for accuracy and F1.
///
/// ```
/// # use sinew_nn::metrics::Confusion;
/// # use sinew_tensor::Tensor;
/// let mut confusion = Confusion::new();
/// confusion.add_classes(&Tensor::new([0, 1, 1, 1])?, &Tensor::new([0, 0, 1, 1])?)?;
/// assert_eq!((confusion.accuracy()?, confusion.f1(1), confusion.count(0, 1)), (0.75, 0.8, 1));
/// assert_eq!(confusion.macro_f1()?, (2.0 / 3.0 + 0.8) / 2.0);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Confusion {
    /// By label and prediction.
    pairs: BTreeMap<(usize, usize), usize>,
    classes: BTreeMap<usize, Tally>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    labelled: usize,
    predicted: usize,
    right: usize,
}

/// `part / whole`, or 0 of nothing.
fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn class_list(classes: &Tensor) -> Result<Vec<i64>> {
    ensure!(
        !classes.dtype().is_float(),
        DType,
        "classes are integers, not {}",
        classes.dtype()
    );
    classes.convert(DType::I64)?.to_vec()
}

impl Confusion {
    /// No rows yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `logits` `[rows, classes]` with their integer `labels` `[rows]`. The first highest logit is the
    /// prediction.
    pub fn add(&mut self, logits: &Tensor, labels: &Tensor) -> Result<()> {
        let labels = class_labels(logits, labels)?;
        let rows = labels.ge(0)?.nonzero()?.squeeze(1)?;
        let logits = logits.detach().gather(0, &rows)?;
        numbers(&logits.max(1)?)?
            .into_iter()
            .try_for_each(check_score)?;
        self.add_classes(&logits.argmax(1)?, &labels.gather(0, &rows)?)
    }

    /// Adds predicted classes with their labels: integers or `bool`s of one shape.
    pub fn add_classes(&mut self, predictions: &Tensor, labels: &Tensor) -> Result<()> {
        let own = predictions.shape();
        let given = labels.shape();
        ensure!(
            own == given,
            Shape,
            "the predictions are {own}, but the labels are {given}"
        );
        let labels = class_list(labels)?;
        let predictions = class_list(predictions)?;
        let mut pairs = Vec::new();
        for (label, predicted) in labels
            .into_iter()
            .zip(predictions)
            .filter(|&(label, _)| label >= 0)
        {
            ensure!(
                predicted >= 0,
                Input,
                "the predicted class {predicted} is negative"
            );
            pairs.push((label as usize, predicted as usize));
        }
        for (label, predicted) in pairs {
            *self.pairs.entry((label, predicted)).or_default() += 1;
            self.classes.entry(predicted).or_default().predicted += 1;
            let tally = self.classes.entry(label).or_default();
            tally.labelled += 1;
            tally.right += usize::from(label == predicted);
        }
        Ok(())
    }

    /// The number of rows of class `label` that were predicted as `predicted`.
    pub fn count(&self, label: usize, predicted: usize) -> usize {
        self.pairs.get(&(label, predicted)).copied().unwrap_or(0)
    }

    /// The share of rows that were predicted right. It is also the micro-averaged F1.
    pub fn accuracy(&self) -> Result<f64> {
        mean(
            self.classes.values().map(|tally| tally.right as f64).sum(),
            self.pairs.values().sum(),
        )
    }

    /// Of the rows predicted as `class`, the share that have it; 0 if there are none.
    pub fn precision(&self, class: usize) -> f64 {
        self.classes
            .get(&class)
            .map_or(0.0, |tally| share(tally.right, tally.predicted))
    }

    /// Of the rows of `class`, the share predicted as it; 0 if there are none.
    pub fn recall(&self, class: usize) -> f64 {
        self.classes
            .get(&class)
            .map_or(0.0, |tally| share(tally.right, tally.labelled))
    }

    /// The harmonic mean of the precision and the recall of `class`.
    pub fn f1(&self, class: usize) -> f64 {
        self.classes.get(&class).map_or(0.0, |tally| {
            share(2 * tally.right, tally.labelled + tally.predicted)
        })
    }

    /// The mean F1 of the classes that occur as a label or as a prediction.
    pub fn macro_f1(&self) -> Result<f64> {
        mean(
            self.classes.keys().map(|&class| self.f1(class)).sum(),
            self.classes.len(),
        )
    }
}
