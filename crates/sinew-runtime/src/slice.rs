//! A slice whose bounds are values, which imported models need.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_storage::internal::{bail, ensure, fresh_dim};
use sinew_storage::{DType, Result, Shape};
use sinew_tensor::internal::ops::Slice;
use sinew_tensor::internal::{
    Backward, Custom, Gradient, Op, Outputs, Reads, Rule, Type, apply, apply_one, type_of,
};
use sinew_tensor::{Combine, Tensor};
use smallvec::smallvec;

/// Python's `x[start:end:step]` along `axis`, where each bound is one `i64` that may be symbolic.
pub fn slice_by(
    x: &Tensor,
    axis: usize,
    start: &Tensor,
    end: &Tensor,
    step: &Tensor,
) -> Result<Tensor> {
    let slice = SliceBy { axis };
    if [start, end, step].iter().any(|bound| bound.is_symbolic()) {
        return apply_one(slice.into_op(), &[x, start, end, step]);
    }
    apply_one(slice.with_bounds([start, end, step])?, &[x])
}

/// Inputs: the tensor, start, end and step.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SliceBy {
    pub(crate) axis: usize,
}

impl SliceBy {
    pub(crate) fn into_op(self) -> Op {
        Op::Custom(Custom(Arc::new(self)))
    }

    pub(crate) fn with_bounds(self, bounds: [&Tensor; 3]) -> Result<Slice> {
        let [start, end, step] = bounds.map(Tensor::to_scalar);
        Ok(Slice {
            axis: self.axis,
            start: start?,
            end: end?,
            step: step?,
        })
    }
}

impl Rule for SliceBy {
    fn name(&self) -> &'static str {
        "SliceBy"
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x, _, _, _] = inputs else {
            bail!(Input, "it takes 4 inputs, not {}", inputs.len())
        };
        ensure!(
            self.axis < x.rank(),
            OutOfRange,
            "axis {} is out of range for {}",
            self.axis,
            x.shape()
        );
        for bound in &inputs[1..] {
            let is_single =
                bound.dtype() == DType::I64 && bound.shape().dims().iter().all(|&dim| dim == 1);
            ensure!(
                is_single,
                DType,
                "a bound is one i64, not {}",
                type_of(bound)
            );
        }
        let dim = |(axis, &dim)| if axis == self.axis { fresh_dim() } else { dim };
        Ok(smallvec![Type::new(
            x.dtype(),
            x.shape()
                .dims()
                .iter()
                .enumerate()
                .map(dim)
                .collect::<Shape>()
        )])
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        apply(
            self.with_bounds([inputs[1], inputs[2], inputs[3]])?,
            &[&inputs[0].detach()],
        )
    }

    fn saves(&self, _: usize) -> Reads {
        Reads::input(1).and(Reads::input(2)).and(Reads::input(3))
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        let x = step.input(0);
        let size = x
            .shape_tensor()?
            .slice(0, self.axis..=self.axis)?
            .squeeze(0)?;
        let all = Tensor::range(&Tensor::scalar(0i64)?, &size, &Tensor::scalar(1i64)?)?;
        let kept = slice_by(&all, 0, step.input(1), step.input(2), step.input(3))?;
        x.zeros_like()?
            .scatter(self.axis as isize, &kept, step.upstream()?, Combine::Add)
            .map(Gradient::Dense)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::floats;
    use crate::{Function, parameter, shape, typed_parameter};

    #[test]
    fn bounds_given_at_the_call_slice_values_and_gradients() -> Result<()> {
        let x = parameter("x", shape!["n"]);
        let start = typed_parameter("start", DType::I64, [1]);
        let picked = slice_by(
            &x,
            0,
            &start,
            &Tensor::scalar(i64::MIN)?,
            &Tensor::scalar(-2i64)?,
        )?;
        let function = Function::new(
            "f",
            &[&x, &start],
            &[&(&picked * &picked)?.sum(0)?, &picked],
        )?;
        let function = Function::from_json(&function.to_json()?)?;
        let x = Tensor::new([1.0f32, 2.0, 3.0, 4.0, 5.0])?;
        let start = Tensor::new([-2i64])?;
        assert_eq!(floats(&function.call(&[&x, &start])?[1]), [4.0, 2.0]);
        assert_eq!(
            floats(&function.gradient(&["x"])?.call(&[&x, &start])?[0]),
            [0.0, 4.0, 0.0, 8.0, 0.0]
        );
        Ok(())
    }
}
