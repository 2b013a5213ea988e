//! Checking gradients against finite differences.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result, Rng};

use crate::tensor::Tensor;

/// Compares a function's gradients with central differences in `f64`, element by element.
///
/// The function runs twice for each element of the inputs, so keep them small, and away from kinks such as
/// `relu` at 0. Its output may have any shape.
///
/// ```
/// # use sinew_tensor::{GradientCheck, Tensor};
/// let x = Tensor::new([0.3, -1.2])?;
/// GradientCheck::new().run(&[&x], |x| x[0].tanh()? * &x[0])?;
/// assert!(GradientCheck::new().run(&[&x], |x| x[0].detach() * &x[0]).is_err());
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GradientCheck {
    step: f64,
    tolerance: f64,
}

impl Default for GradientCheck {
    fn default() -> Self {
        Self::new()
    }
}

impl GradientCheck {
    /// A check with a step of 10⁻⁶ and a tolerance of 10⁻⁶.
    pub fn new() -> Self {
        Self {
            step: 1e-6,
            tolerance: 1e-6,
        }
    }

    /// Sets how far each element is moved either way.
    #[must_use]
    pub fn step(self, step: f64) -> Self {
        Self { step, ..self }
    }

    /// Sets the difference allowed, as a share of one plus the size of the finite difference.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Checks `function` at `inputs`, which it gets as tracked `f64` tensors. The error names the first
    /// element whose gradient is wrong.
    pub fn run(
        &self,
        inputs: &[&Tensor],
        function: impl Fn(&[Tensor]) -> Result<Tensor>,
    ) -> Result<()> {
        self.check(inputs, &function)
    }

    fn check(
        &self,
        inputs: &[&Tensor],
        function: &dyn Fn(&[Tensor]) -> Result<Tensor>,
    ) -> Result<()> {
        let inputs = inputs
            .iter()
            .map(|input| input.detach().convert(DType::F64)?.tracked())
            .collect::<Result<Vec<_>>>()?;
        let output = function(&inputs)?;
        ensure!(
            output.dtype() == DType::F64,
            DType,
            "the function gives {}, not f64",
            output.dtype()
        );
        // Unequal weights, so that an error cannot hide in a plain sum of the outputs.
        let weights = Tensor::randn(output.shape(), &mut Rng::new(0))?.convert(DType::F64)?;
        let gradients = output.backward_with(&weights)?;
        for (position, input) in inputs.iter().enumerate() {
            let values = input.to_vec::<f64>()?;
            let claimed = gradients
                .get(input)
                .map_or(Ok(vec![0.0; values.len()]), Tensor::to_vec)?;
            for (element, claimed) in claimed.into_iter().enumerate() {
                let moved_by = |distance: f64| {
                    let mut values = values.clone();
                    let mut inputs = inputs.clone();
                    values[element] += distance;
                    inputs[position] = Tensor::from_slice(&values, input.shape())?.tracked()?;
                    (function(&inputs)? * &weights)?.sum(..)?.to_scalar::<f64>()
                };
                let measured = (moved_by(self.step)? - moved_by(-self.step)?) / (2.0 * self.step);
                ensure!(
                    (claimed - measured).abs() <= self.tolerance * (1.0 + measured.abs()),
                    Input,
                    "element {element} of input {position} has the gradient {claimed}, but differences give {measured}"
                );
            }
        }
        Ok(())
    }
}
