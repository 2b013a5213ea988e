//! Losses, as means over the labelled rows.

mod ranking;

pub use ranking::{bpr, sampled_softmax};
use sinew_storage::internal::{ensure, out_of_range};
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::{check_elements, for_any_device};

/// `-log softmax(logits)[label]`, for `logits` `[rows, classes]` and integer `labels` `[rows]`.
///
/// ```
/// # use sinew_nn::loss::cross_entropy;
/// # use sinew_tensor::Tensor;
/// let logits = Tensor::new([[0.0f32, 0.0], [9.0, -9.0]])?;
/// let loss = cross_entropy(&logits, &Tensor::new([1, -1])?)?;
/// assert!((loss.to_scalar::<f32>()? - 2f32.ln()).abs() < 1e-6);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn cross_entropy(logits: &Tensor, labels: &Tensor) -> Result<Tensor> {
    let (losses, _) = class_losses(logits, labels)?;
    ratio(&losses, &losses.detach().ones_like()?)
}

/// As [`cross_entropy`], each row weighted by its class's entry in `class_weights`, `[classes]`. The divisor is
/// the sum of those weights.
pub fn weighted_cross_entropy(
    logits: &Tensor,
    labels: &Tensor,
    class_weights: &Tensor,
) -> Result<Tensor> {
    let (losses, labels) = class_losses(logits, labels)?;
    let given = class_weights.shape();
    let classes = logits.size(1)?;
    ensure!(
        given == [classes],
        Shape,
        "the class weights are {given}, but there are {classes} classes"
    );
    let weights = class_weights.convert(losses.dtype())?.gather(0, &labels)?;
    ratio(&(losses * &weights)?, &weights)
}

/// The loss and the label of each labelled row.
fn class_losses(logits: &Tensor, labels: &Tensor) -> Result<(Tensor, Tensor)> {
    let labels = class_labels(logits, labels)?;
    let rows = labels.ge(0)?.nonzero()?.squeeze(1)?;
    let (logits, labels) = match rows.shape() == labels.shape() {
        true => (logits.clone(), labels),
        false => (logits.gather(0, &rows)?, labels.gather(0, &rows)?),
    };
    let chosen = at_labels(&logits.log_softmax(1)?, &labels.unsqueeze(1)?)?;
    Ok(((-chosen)?, labels))
}

/// For each row of `scores`, its element at its label, which is in range unless it is symbolic.
fn at_labels(scores: &Tensor, labels: &Tensor) -> Result<Tensor> {
    let dtype = scores.dtype();
    let is_exact = |classes: &usize| {
        matches!(dtype, DType::F32 | DType::F64) && *classes <= 1 << f32::MANTISSA_DIGITS
    };
    match scores.size(1).ok().filter(is_exact) {
        // A mask fuses with the softmax, forward and backward, where a gather would store every score.
        Some(classes) if !labels.is_symbolic() => {
            let is_label = labels
                .convert(dtype)?
                .eq(Tensor::arange(classes)?.convert(dtype))?;
            is_label.select(scores, 0)?.sum(1)
        }
        _ => scores.gather_elements(1, labels)?.squeeze(1),
    }
}

/// `labels` as `i64`, once they are known to fit `logits`.
pub(crate) fn class_labels(logits: &Tensor, labels: &Tensor) -> Result<Tensor> {
    ensure!(
        labels.dtype().is_integer(),
        DType,
        "classes are integers, not {}",
        labels.dtype()
    );
    let scores = logits.shape();
    let given = labels.shape();
    let fits = scores.rank() == 2 && given.rank() == 1 && may_match(logits, labels);
    ensure!(
        fits,
        Shape,
        "logits and labels must be [rows, classes] and [rows], not {scores} and {given}"
    );
    if !labels.is_symbolic() && labels.size(0)? > 0 {
        let largest = labels.max(0)?.convert(DType::F64)?.to_scalar::<f64>()?;
        let classes = logits.size(1)?;
        if largest >= classes as f64 {
            return Err(out_of_range("class", largest, classes));
        }
    }
    labels.convert(DType::I64)
}

/// Whether the axes that both have can be equal.
fn may_match(a: &Tensor, b: &Tensor) -> bool {
    a.shape()
        .dims()
        .iter()
        .zip(b.shape().dims())
        .all(|(a, b)| a.size().zip(b.size()).is_none_or(|(a, b)| a == b))
}

/// `-t log sigmoid(x) - (1 - t) log(1 - sigmoid(x))`, for logits `x` and targets `t` from 0 to 1 of the same
/// shape. It is finite for any finite logit.
///
/// ```
/// # use sinew_nn::loss::binary_cross_entropy;
/// # use sinew_tensor::Tensor;
/// let loss = binary_cross_entropy(&Tensor::new([40.0f32, -120.0])?, &Tensor::new([false, true])?)?;
/// assert_eq!(loss.to_scalar::<f32>()?, 80.0);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn binary_cross_entropy(logits: &Tensor, targets: &Tensor) -> Result<Tensor> {
    labelled_mean(logits, targets, |x, t| {
        if !t.is_symbolic() {
            check_elements(t, |t| t.lt(0)?.logical_or(t.gt(1)), check_probabilities)?;
        }
        x.softplus() - (x * t)?
    })
}

fn check_probabilities(targets: &Tensor) -> Result<()> {
    let targets = targets.convert(DType::F64)?;
    let low = targets.min(..)?.to_scalar::<f64>()?;
    let high = targets.max(..)?.to_scalar::<f64>()?;
    let outside = if low < 0.0 { low } else { high };
    ensure!(
        low >= 0.0 && high <= 1.0,
        Input,
        "the target {outside} is not from 0 to 1, or NaN for none"
    );
    Ok(())
}

/// The mean squared error of predictions and targets of the same shape.
///
/// ```
/// # use sinew_nn::loss::mse;
/// # use sinew_tensor::Tensor;
/// let loss = mse(&Tensor::new([1.0f32, 5.0])?, &Tensor::new([3.0, f32::NAN])?)?;
/// assert_eq!(loss.to_scalar::<f32>()?, 4.0);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn mse(predictions: &Tensor, targets: &Tensor) -> Result<Tensor> {
    labelled_mean(predictions, targets, |x, t| {
        (x - t).and_then(|error| &error * &error)
    })
}

/// The mean absolute error of predictions and targets of the same shape.
pub fn l1(predictions: &Tensor, targets: &Tensor) -> Result<Tensor> {
    labelled_mean(predictions, targets, |x, t| (x - t)?.abs())
}

fn labelled_mean(
    x: &Tensor,
    targets: &Tensor,
    loss: fn(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    ensure!(
        x.dtype().is_float(),
        DType,
        "predictions are floats, not {}",
        x.dtype()
    );
    let fits = x.rank() == targets.rank() && may_match(x, targets);
    ensure!(
        fits,
        Shape,
        "the predictions are {}, but the targets are {}",
        x.shape(),
        targets.shape()
    );
    let targets = match targets.dtype().is_float() {
        true => targets.convert(x.dtype())?,
        // Integers and masks cannot be moved to a device.
        false => for_any_device(targets.convert(x.dtype())?),
    };
    let known = targets.eq(&targets)?;
    // Masked on the way in too, or a NaN would come back through the gradient.
    let losses = loss(&known.select(x, 0)?, &known.select(&targets, 0)?)?;
    ratio(&known.select(losses, 0)?, &known.convert(x.dtype())?)
}

/// The sum of `losses` over the sum of `weights`, or 0 if that is 0.
fn ratio(losses: &Tensor, weights: &Tensor) -> Result<Tensor> {
    // Sums of halves would overflow.
    let wide = if losses.dtype() == DType::F64 {
        DType::F64
    } else {
        DType::F32
    };
    let divisor = weights.convert(wide)?.sum(..)?;
    (losses.convert(wide)?.sum(..)? / divisor.eq(0)?.select(1, &divisor))?.convert(losses.dtype())
}

#[cfg(test)]
mod tests {
    use sinew_storage::Rng;
    use sinew_tensor::GradientCheck;

    use super::*;
    use crate::testing::{assert_close, values};

    type Loss = fn(&Tensor, &Tensor) -> Result<Tensor>;

    #[test]
    fn losses_take_logits_and_stay_finite() -> Result<()> {
        let logits = Tensor::new([40.0f32, -120.0, 0.0])?.tracked()?;
        let loss = binary_cross_entropy(&logits, &Tensor::new([0, 1, 1])?)?;
        assert!((values(&loss)[0] - 53.564_382).abs() < 1e-5);
        assert_close(
            loss.backward()?.get(&logits).unwrap(),
            &Tensor::new([1.0 / 3.0, -1.0 / 3.0, -0.5 / 3.0])?,
        );
        assert_eq!(
            values(&cross_entropy(
                &Tensor::new([[1000.0f32, -1000.0]])?,
                &Tensor::new([1])?
            )?),
            [2000.0]
        );
        Ok(())
    }

    #[test]
    fn unlabelled_rows_count_in_neither_the_loss_nor_its_divisor() -> Result<()> {
        let x = Tensor::new([[0.5f32, -1.0], [2.0, 0.0], [f32::NAN, f32::INFINITY]])?.tracked()?;
        let classes = Tensor::new([1, 0, -1])?;
        let targets = Tensor::new([[1.0, 0.0], [0.0, 0.5], [f32::NAN; 2]])?;
        let cases: [(Loss, _); 4] = [
            (cross_entropy, &classes),
            (binary_cross_entropy, &targets),
            (mse, &targets),
            (l1, &targets),
        ];
        for (loss, labels) in cases {
            let all = loss(&x, labels)?;
            assert_close(&all, &loss(&x.slice(0, ..2)?, &labels.slice(0, ..2)?)?);
            assert_eq!(values(all.backward()?.get(&x).unwrap())[4..], [0.0, 0.0]);
            assert_eq!(
                values(&loss(&x.slice(0, 2..)?, &labels.slice(0, 2..)?)?),
                [0.0]
            );
        }
        Ok(())
    }

    #[test]
    fn regression_losses_and_class_weights_follow_their_formulas() -> Result<()> {
        let x = Tensor::new([1.0f32, 5.0])?;
        let targets = Tensor::new([2.0f32, 2.0])?;
        assert_eq!(
            (values(&mse(&x, &targets)?), values(&l1(&x, &targets)?)),
            (vec![5.0], vec![2.0])
        );
        let logits = Tensor::new([[0.0, 3f64.ln()], [0.0, 3f64.ln()]])?;
        let loss =
            weighted_cross_entropy(&logits, &Tensor::new([0, 1])?, &Tensor::new([1.0f32, 4.0])?)?;
        assert_close(
            &loss,
            &Tensor::scalar(-(0.25f64.ln() + 4.0 * 0.75f64.ln()) / 5.0)?,
        );
        Ok(())
    }

    #[test]
    fn gradients_match_finite_differences() -> Result<()> {
        let rng = &mut Rng::new(0);
        let x = Tensor::randn([4, 3], rng)?;
        let targets = Tensor::rand([4, 3], rng)?;
        let classes = Tensor::new([2, -1, 0, 2])?;
        let weights = Tensor::new([0.5, 1.0, 2.0])?;
        GradientCheck::new().run(&[&x], |x| weighted_cross_entropy(&x[0], &classes, &weights))?;
        for loss in [binary_cross_entropy, mse, l1] {
            GradientCheck::new().run(&[&x], |x| loss(&x[0], &targets))?;
        }
        Ok(())
    }

    #[test]
    fn labels_that_do_not_fit_are_named() -> Result<()> {
        let x = Tensor::new([[0.0f32], [1.0]])?;
        let message = |result: Result<Tensor>| result.unwrap_err().to_string();
        assert_eq!(
            message(cross_entropy(&x, &Tensor::new([0, 1])?)),
            "class 1 is out of range: the count is 1"
        );
        assert!(
            message(mse(&x, &Tensor::new([0.0f32, 1.0])?))
                .contains("[2, 1], but the targets are [2]")
        );
        assert!(
            message(binary_cross_entropy(&x, &Tensor::new([[-1], [1]])?)).contains("target -1 ")
        );
        Ok(())
    }
}
