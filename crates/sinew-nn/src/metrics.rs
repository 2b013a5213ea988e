//! Measures of a model's predictions, collected over batches.

mod binary;
mod classes;
mod ranks;
mod residuals;
mod top_k;

pub use binary::BinaryScores;
pub use classes::{Confusion, accuracy};
pub use ranks::Ranks;
pub use residuals::Residuals;
use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use sinew_tensor::{Device, Tensor};
pub use top_k::TopK;

fn numbers(x: &Tensor) -> Result<Vec<f64>> {
    let x = x.detach().to_device(Device::CPU)?;
    x.convert(DType::F64)?.to_vec()
}

/// The pairs of prediction and target whose target is not NaN.
fn labelled_pairs(predictions: &Tensor, targets: &Tensor) -> Result<Vec<(f64, f64)>> {
    let own = predictions.shape();
    let given = targets.shape();
    ensure!(
        own == given,
        Shape,
        "the predictions are {own}, but the targets are {given}"
    );
    Ok(numbers(predictions)?
        .into_iter()
        .zip(numbers(targets)?)
        .filter(|(_, target)| !target.is_nan())
        .collect())
}

fn check_score(score: f64) -> Result<()> {
    ensure!(!score.is_nan(), Input, "a score is NaN, which has no rank");
    Ok(())
}

fn mean(sum: f64, count: usize) -> Result<f64> {
    ensure!(count > 0, Input, "there are no labelled rows to measure");
    Ok(sum / count as f64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Every measure of rows of a score, a rival's score and a label, added in batches of `size`.
    fn measures(rows: &[(u8, u8, bool)], size: usize) -> Result<[f64; 8]> {
        let mut classes = Confusion::new();
        let mut binary = BinaryScores::new();
        let mut ranks = Ranks::new();
        let mut residuals = Residuals::new();
        for batch in rows.chunks(size) {
            let column = |of: fn(&(u8, u8, bool)) -> u8| {
                Tensor::new(batch.iter().map(of).collect::<Vec<_>>())
            };
            let scores = column(|row| row.0)?;
            let rivals = column(|row| row.1)?;
            let labels = column(|row| row.2.into())?;
            classes.add(&Tensor::stack(&[&scores, &rivals], 1)?, &labels)?;
            binary.add(&scores, &labels)?;
            ranks.add(&scores, &rivals.unsqueeze(1)?)?;
            residuals.add(&(scores.convert(DType::F64)? / 3)?, &rivals)?;
        }
        Ok([
            binary.roc_auc()?,
            binary.average_precision()?,
            classes.accuracy()?,
            classes.macro_f1()?,
            ranks.mrr()?,
            ranks.hits(1)?,
            residuals.rmse()?,
            residuals.mae()?,
        ])
    }

    fn rows() -> impl Strategy<Value = Vec<(u8, u8, bool)>> {
        let rows = prop::collection::vec((0..5u8, 0..5u8, any::<bool>()), 0..30);
        rows.prop_map(|rows| [rows, vec![(2, 1, true), (2, 3, false)]].concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 48, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_metric_over_batches_equals_the_metric_over_all_rows_at_once(rows in rows(), size in 1..8usize) {
            prop_assert_eq!(measures(&rows, size)?, measures(&rows, rows.len())?);
        }

        #[test]
        fn roc_auc_and_average_precision_match_their_definitions(rows in rows()) {
            let of = |label| rows.iter().filter(move |row| row.2 == label).map(|row| row.0);
            let positives = of(true).count() as f64;
            let wins = of(true).flat_map(|p| of(false).map(move |n| f64::from(p.cmp(&n) as i8 + 1) / 2.0));
            let reaching = |label, score| of(label).filter(|&other| other >= score).count() as f64;
            let precisions = of(true).map(|p| reaching(true, p) / (reaching(true, p) + reaching(false, p)));
            let [auc, precision, ..] = measures(&rows, 7)?;
            prop_assert!((auc - wins.sum::<f64>() / positives / of(false).count() as f64).abs() < 1e-12);
            prop_assert!((precision - precisions.sum::<f64>() / positives).abs() < 1e-12);
        }
    }

    #[test]
    fn tied_scores_share_their_mean_rank() -> Result<()> {
        let mut binary = BinaryScores::new();
        let mut ranks = Ranks::new();
        let constant = Tensor::full([4], 0.7f32)?;
        binary.add(&constant, &Tensor::new([true, false, false, false])?)?;
        ranks.add(&constant, &constant)?;
        assert_eq!(
            (binary.roc_auc()?, binary.average_precision()?),
            (0.5, 0.25)
        );
        assert_eq!(
            (ranks.mrr()?, ranks.hits(2)?, ranks.hits(3)?),
            (1.0 / 3.0, 0.0, 1.0)
        );
        Ok(())
    }

    #[test]
    fn rows_without_a_label_are_left_out() -> Result<()> {
        let scores = Tensor::new([1.0, 0.0, f32::NAN, 9.0])?;
        let mut binary = BinaryScores::new();
        binary.add(&scores, &Tensor::new([1.0, 0.0, f32::NAN, -1.0])?)?;
        assert_eq!(binary.roc_auc()?, 1.0);
        let mut residuals = Residuals::new();
        residuals.add(&scores, &Tensor::new([3.0, 2.0, f32::NAN, f32::NAN])?)?;
        assert_eq!(residuals.rmse()?, 2.0);
        assert_eq!(
            accuracy(
                &Tensor::new([[1.0f32, 0.0], [f32::NAN, 0.0]])?,
                &Tensor::new([0, -1])?
            )?,
            1.0
        );
        Ok(())
    }

    #[test]
    fn what_is_not_defined_is_an_error() -> Result<()> {
        assert!(
            Confusion::new().accuracy().is_err()
                && Residuals::new().mae().is_err()
                && Ranks::new().mrr().is_err()
        );
        let mut binary = BinaryScores::new();
        let nan = Tensor::new([0.0, f32::NAN])?;
        binary.add(&Tensor::new([0.3f32])?, &Tensor::new([1])?)?;
        assert!(binary.add(&nan, &Tensor::new([0, 0])?).is_err());
        assert!(
            binary
                .add(&Tensor::new([0.3f32])?, &Tensor::new([2])?)
                .is_err()
        );
        assert!(
            binary
                .roc_auc()
                .unwrap_err()
                .to_string()
                .contains("1 positive and 0 negative")
        );
        assert!(Ranks::new().add(&nan, &nan).is_err());
        assert!(accuracy(&nan.unsqueeze(0)?, &Tensor::new([0])?).is_err());
        Ok(())
    }
}
