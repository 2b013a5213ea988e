//! Dropout without a mask: each element's fate is a hash of a key and its position.

use sinew_kernel::{Dropout, Operation, Primitive};
use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};

use super::{Rule, operands};
use crate::apply::{Outputs, Type, apply_one, one_type};
use crate::autograd::{Backward, Gradient};
use crate::backend::compute_output;
use crate::lazy;
use crate::tensor::Tensor;

impl Rule for Dropout {
    fn name(&self) -> &'static str {
        "Dropout"
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        ensure!(
            (0.0..=1.0).contains(&self.rate),
            Input,
            "the rate {} is not between 0 and 1",
            self.rate
        );
        ensure!(
            x.dtype().is_float(),
            DType,
            "it is not defined for {}",
            x.dtype()
        );
        one_type(x.dtype(), x.shape())
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        lazy::elementwise(Operation::Dropout(*self), inputs, &types[0])
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(Primitive::Dropout(*self), inputs, &types[0])
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        apply_one(*self, &[step.upstream()?]).map(Gradient::Dense)
    }
}

impl Tensor {
    /// Sets each element to 0 with probability `rate`, and divides the others by `1 - rate`.
    ///
    /// ```
    /// # use sinew_storage::Rng;
    /// # use sinew_tensor::Tensor;
    /// let kept = Tensor::full([100], 1.0f32)?.dropout(0.5, &mut Rng::new(0))?;
    /// assert!(kept.to_vec::<f32>()?.iter().all(|&x| x == 0.0 || x == 2.0));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn dropout(&self, rate: f64, rng: &mut Rng) -> Result<Self> {
        if rate == 0.0 {
            return Ok(self.clone());
        }
        let mut advanced = rng.clone();
        let dropped = apply_one(
            Dropout {
                key: advanced.next_u64(),
                rate,
            },
            &[self],
        )?;
        *rng = advanced;
        Ok(dropped)
    }
}
