//! Measures of how well scores separate two classes.

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Tensor;

use super::{check_score, labelled_pairs};

/// Scores with yes-or-no labels, for ROC-AUC and average precision.
///
/// ```
/// # use sinew_nn::metrics::BinaryScores;
/// # use sinew_tensor::Tensor;
/// let mut scores = BinaryScores::new();
/// scores.add(&Tensor::new([0.1f32, 0.4, 0.35, 0.8])?, &Tensor::new([0, 0, 1, 1])?)?;
/// assert_eq!(scores.roc_auc()?, 0.75);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct BinaryScores {
    rows: Vec<(f64, bool)>,
}

impl BinaryScores {
    /// No rows yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds scores, higher for yes, with labels of the same shape: 1 or 0 in any element type.
    pub fn add(&mut self, scores: &Tensor, labels: &Tensor) -> Result<()> {
        let mut pairs = labelled_pairs(scores, labels)?;
        pairs.retain(|&(_, label)| label >= 0.0);
        for &(score, label) in &pairs {
            check_score(score)?;
            ensure!(
                label == 0.0 || label == 1.0,
                Input,
                "the label {label} is neither 0 nor 1"
            );
        }
        self.rows.extend(
            pairs
                .into_iter()
                .map(|(score, label)| (score, label == 1.0)),
        );
        Ok(())
    }

    /// The chance that a positive row scores above a negative one, a tie counting half.
    pub fn roc_auc(&self) -> Result<f64> {
        let mut positives = 0.0;
        let mut negatives = 0.0;
        let mut wins = 0.0;
        for (yes, no) in self.levels() {
            wins += no * (positives + yes / 2.0);
            positives += yes;
            negatives += no;
        }
        let has_both = positives > 0.0 && negatives > 0.0;
        ensure!(
            has_both,
            Input,
            "ROC-AUC needs both classes, not {positives} positive and {negatives} negative rows"
        );
        Ok(wins / (positives * negatives))
    }

    /// The mean, over the positive rows, of the precision among all rows that score at least as high.
    pub fn average_precision(&self) -> Result<f64> {
        let mut positives = 0.0;
        let mut all = 0.0;
        let mut sum = 0.0;
        for (yes, no) in self.levels() {
            positives += yes;
            all += yes + no;
            sum += yes * positives / all;
        }
        ensure!(
            positives > 0.0,
            Input,
            "average precision needs a positive row"
        );
        Ok(sum / positives)
    }

    /// The counts of positive and negative rows at each distinct score, from the highest down.
    fn levels(&self) -> Vec<(f64, f64)> {
        let mut rows = self.rows.clone();
        rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let count =
            |tied: &[(f64, bool)], label| tied.iter().filter(|row| row.1 == label).count() as f64;
        rows.chunk_by(|a, b| a.0 == b.0)
            .map(|tied| (count(tied, true), count(tied, false)))
            .collect()
    }
}
