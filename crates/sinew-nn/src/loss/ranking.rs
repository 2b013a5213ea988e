//! Losses that rank each true link above its negatives.

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Tensor;

use super::{may_match, ratio};

/// Bayesian personalised ranking: `-log sigmoid(p - n)`, as a mean over each of `positives` `[rows]` and each of its own
/// `negatives` `[rows, count]`.
///
/// From Rendle et al., "BPR: Bayesian Personalized Ranking from Implicit Feedback" (2009).
///
/// ```
/// # use sinew_nn::loss::bpr;
/// # use sinew_tensor::Tensor;
/// let loss = bpr(&Tensor::new([1.0f32])?, &Tensor::new([[-99.0f32, 101.0]])?)?;
/// assert_eq!(loss.to_scalar::<f32>()?, 50.0);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn bpr(positives: &Tensor, negatives: &Tensor) -> Result<Tensor> {
    check_scores(positives, negatives)?;
    mean(&(negatives - positives.unsqueeze(1)?)?.softplus()?)
}

/// The cross entropy of picking each of `positives` `[rows]` from among itself and its own `negatives` `[rows, count]`.
///
/// The scores are logits, so divide them by any temperature first. If negatives are not drawn evenly, subtract from
/// each score the logarithm of its item's chance of being drawn. A negative of `-inf` is left out.
///
/// ```
/// # use sinew_nn::loss::sampled_softmax;
/// # use sinew_tensor::Tensor;
/// let loss = sampled_softmax(&Tensor::new([2.0f32])?, &Tensor::new([[2.0f32, 2.0, f32::NEG_INFINITY]])?)?;
/// assert!((loss.to_scalar::<f32>()? - 3f32.ln()).abs() < 1e-6);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn sampled_softmax(positives: &Tensor, negatives: &Tensor) -> Result<Tensor> {
    check_scores(positives, negatives)?;
    let logits = Tensor::concat(&[&positives.unsqueeze(1)?, negatives], 1)?;
    mean(&(-logits.log_softmax(1)?.slice(1, ..1)?)?)
}

fn check_scores(positives: &Tensor, negatives: &Tensor) -> Result<()> {
    ensure!(
        positives.dtype().is_float(),
        DType,
        "scores are floats, not {}",
        positives.dtype()
    );
    ensure!(
        positives.rank() == 1 && negatives.rank() == 2 && may_match(positives, negatives),
        Shape,
        "positives and negatives must be [rows] and [rows, count], not {} and {}",
        positives.shape(),
        negatives.shape()
    );
    Ok(())
}

fn mean(losses: &Tensor) -> Result<Tensor> {
    ratio(losses, &losses.detach().ones_like()?)
}

#[cfg(test)]
mod tests {
    use sinew_storage::{DType, Rng};
    use sinew_tensor::GradientCheck;

    use super::*;
    use crate::testing::values;

    #[test]
    fn ranking_losses_match_their_formulas() -> Result<()> {
        let positives = Tensor::new([1.0f64, -0.5])?;
        let negatives = Tensor::new([[0.0f64, 2.0], [-3.0, 0.5]])?;
        let gaps = [[-1.0f64, 1.0], [-2.5, 1.0]].map(|row| row.map(f64::exp));
        let pairwise: f64 = gaps
            .as_flattened()
            .iter()
            .map(|gap| gap.ln_1p() / 4.0)
            .sum();
        let listwise: f64 = gaps.iter().map(|[a, b]| (a + b).ln_1p() / 2.0).sum();
        assert!((values(&bpr(&positives, &negatives)?)[0] - pairwise).abs() < 1e-12);
        assert!((values(&sampled_softmax(&positives, &negatives)?)[0] - listwise).abs() < 1e-12);
        Ok(())
    }

    #[test]
    fn ranking_losses_have_the_gradients_of_finite_differences() -> Result<()> {
        let rng = &mut Rng::new(0);
        let positives = Tensor::randn([3], rng)?.convert(DType::F64)?;
        let negatives = Tensor::randn([3, 4], rng)?.convert(DType::F64)?;
        for loss in [bpr, sampled_softmax] {
            GradientCheck::new().run(&[&positives, &negatives], |x| loss(&x[0], &x[1]))?;
        }
        Ok(())
    }

    #[test]
    fn no_rows_give_zero_and_negatives_without_a_row_each_are_refused() -> Result<()> {
        let zeros = |shape: &[usize]| Tensor::zeros(shape, DType::F32);
        for loss in [bpr, sampled_softmax] {
            assert_eq!(values(&loss(&zeros(&[0])?, &zeros(&[0, 3])?)?), [0.0]);
            for negatives in [zeros(&[2])?, zeros(&[1, 3])?] {
                let error = loss(&zeros(&[2])?, &negatives).unwrap_err();
                assert!(error.to_string().contains("[rows, count]"), "{error}");
            }
        }
        Ok(())
    }
}
