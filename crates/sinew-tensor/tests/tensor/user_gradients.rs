use sinew_storage::Result;
use sinew_tensor::{GradientCheck, Tensor, grad};

use crate::floats;

/// `exp(x) * y`, computed apart from the tape. The rule reads both the inputs and the output.
fn scaled_exp(x: &Tensor, y: &Tensor) -> Result<Tensor> {
    (x.detach().exp()? * y.detach())?.with_gradient(&[x, y], |inputs, output, upstream| {
        Ok(vec![(upstream * output)?, (upstream * inputs[0].exp())?])
    })
}

#[test]
fn a_rule_in_tensor_operations_has_first_and_second_derivatives() -> Result<()> {
    let inputs = [&Tensor::new([0.3, -1.2])?, &Tensor::new([2.0, 0.5])?];
    GradientCheck::new().run(&inputs, |x| scaled_exp(&x[0], &x[1]))?;
    GradientCheck::new().run(&inputs, |x| {
        let result = scaled_exp(&x[0], &x[1])?.sin()?.sum(..)?;
        Tensor::concat(&grad(&result, &[&x[0], &x[1]])?, 0)
    })
}

#[test]
fn a_rule_replaces_the_real_gradient_and_skips_inputs_that_are_not_floats() -> Result<()> {
    let x = Tensor::new([1.0, 2.0])?.tracked()?;
    let mask = Tensor::new([false, true])?;
    let y = (&x * 10)?.with_gradient(&[&mask, &x], |inputs, _, upstream| {
        Ok(vec![inputs[0].select(-upstream, 0)?])
    })?;
    assert_eq!(floats(&y), [10.0, 20.0]);
    assert_eq!(floats(y.sum(0)?.backward()?.get(&x).unwrap()), [0.0, -1.0]);
    Ok(())
}

#[test]
fn a_rule_that_gives_the_wrong_count_or_shape_is_an_error() -> Result<()> {
    let x = Tensor::new([1.0, 2.0])?.tracked()?;
    for (gradients, cause) in [
        (vec![], "each of the 1 float inputs, not 0"),
        (
            vec![Tensor::new([1.0])?],
            "f64 [1] as the gradient of f64 [2]",
        ),
    ] {
        let y = x.with_gradient(&[&x], move |_, _, _| Ok(gradients.clone()))?;
        let error = y.sum(0)?.backward().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    Ok(())
}
