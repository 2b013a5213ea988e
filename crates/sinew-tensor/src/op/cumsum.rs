//! Running sums.

use serde::{Deserialize, Serialize};
use sinew_kernel::Primitive;
use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};

use super::{Rule, operands};
use crate::apply::{Outputs, Type, apply_one, one_type};
use crate::autograd::{Backward, Gradient};
use crate::axes::{check_axis, resolve_axis};
use crate::backend::compute_output;
use crate::tensor::Tensor;

/// Each element plus all those before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CumSum {
    /// The axis to sum along.
    pub axis: usize,
}

impl Rule for CumSum {
    fn name(&self) -> &'static str {
        "CumSum"
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        check_axis(self.axis, x.rank())?;
        ensure!(
            x.dtype() != DType::Bool,
            DType,
            "it is not defined for bool; convert the tensor first"
        );
        one_type(x.dtype(), x.shape())
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(Primitive::CumSum { axis: self.axis }, inputs, &types[0])
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        let axis = self.axis as isize;
        let reversed = |x: &Tensor| x.slice_step(axis, -1, isize::MIN, -1);
        reversed(&reversed(step.upstream()?)?.cumsum(axis)?)?
            .reshape_like(step.input(0))
            .map(Gradient::Dense)
    }
}

impl Tensor {
    /// The running sums along `axis`, in this tensor's type. Floats are added in `f64` and rounded once.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// assert_eq!(Tensor::new([1, 2, 3])?.cumsum(0)?.to_vec::<i32>()?, [1, 3, 6]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn cumsum(&self, axis: isize) -> Result<Self> {
        let axis = resolve_axis(axis, self.rank())?;
        apply_one(CumSum { axis }, &[self])
    }
}
