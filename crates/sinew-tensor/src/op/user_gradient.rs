//! Gradients that users define.

use std::fmt;
use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use smallvec::smallvec;

use super::{Custom, Op, Rule, all_may_equal};
use crate::apply::{Outputs, Type, apply_one, one_type};
use crate::autograd::{Backward, Gradient, Reads};
use crate::tensor::Tensor;

type UserRule = dyn Fn(&[Tensor], &Tensor, &Tensor) -> Result<Vec<Tensor>> + Send + Sync;

/// Its first input. The gradients of the other inputs come from a closure, so it cannot be stored.
struct WithGradient(Box<UserRule>);

impl fmt::Debug for WithGradient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

fn floats(tensors: &[Tensor]) -> impl Iterator<Item = &Tensor> {
    tensors.iter().filter(|tensor| tensor.dtype().is_float())
}

impl WithGradient {
    /// What the closure gives, once it is known to fit the inputs.
    fn checked_gradients(&self, step: &Backward) -> Result<Outputs> {
        let inputs = &step.inputs()[1..];
        let output = step.output(0);
        let gradients = (self.0)(inputs, output, step.upstream()?)?;
        let needed = floats(inputs).count();
        ensure!(
            gradients.len() == needed,
            Input,
            "the rule must give one gradient for each of the {needed} float inputs, not {}",
            gradients.len()
        );
        for (gradient, input) in gradients.iter().zip(floats(inputs)) {
            ensure!(
                gradient.dtype() == input.dtype()
                    && all_may_equal(gradient.shape().dims(), input.shape().dims()),
                Shape,
                "the rule gave {} as the gradient of {}",
                gradient.ty(),
                input.ty()
            );
            ensure!(
                !gradient.is_symbolic() || output.is_symbolic() || step.upstream()?.is_symbolic(),
                Input,
                "the rule captured a tensor of a traced function; list it among the inputs instead"
            );
        }
        // The rule may have captured tracked tensors, but only `grad` asks for tracked gradients.
        let as_asked = |gradient: Tensor| match output.is_tracked() {
            true => gradient,
            false => gradient.unlinked(),
        };
        Ok(gradients.into_iter().map(as_asked).collect())
    }
}

impl Rule for WithGradient {
    fn name(&self) -> &'static str {
        "WithGradient"
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let dtype = inputs[0].dtype();
        ensure!(
            dtype.is_float(),
            DType,
            "only floats have gradients, not {dtype}"
        );
        one_type(dtype, inputs[0].shape())
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        Ok(smallvec![inputs[0].unlinked()])
    }

    fn saves(&self, _: usize) -> Reads {
        Reads::INPUTS.and(Reads::OUTPUTS)
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        if input == 0 {
            return Ok(Gradient::Zero);
        }
        let position = floats(&step.inputs()[1..input]).count();
        let gradient = step.for_all_inputs(|step| self.checked_gradients(step))?[position].clone();
        Ok(Gradient::Dense(gradient))
    }
}

impl Tensor {
    /// These values as a function of `inputs` whose gradient `rule` defines, as `torch.autograd.Function` does. No
    /// gradient flows through the operations that really computed them.
    ///
    /// `rule` gets the inputs, these values, and the gradient of these values. It returns a gradient for each input
    /// that holds floats. If it computes them by tensor operations on its arguments, second derivatives work too.
    ///
    /// A traced function that holds a rule can be compiled, called and differentiated, but saving it is an error.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// // The straight-through estimator: round, but pass the gradient on unchanged.
    /// let x = Tensor::new([0.3f32, 1.8])?.tracked()?;
    /// let rounded = x.round()?.with_gradient(&[&x], |_, _, upstream| Ok(vec![upstream.clone()]))?;
    /// let grads = rounded.square()?.sum(..)?.backward()?;
    /// assert_eq!(grads.get(&x).unwrap().to_vec::<f32>()?, [0.0, 4.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn with_gradient(
        &self,
        inputs: &[&Self],
        rule: impl Fn(&[Self], &Self, &Self) -> Result<Vec<Self>> + Send + Sync + 'static,
    ) -> Result<Self> {
        let op = Op::Custom(Custom(Arc::new(WithGradient(Box::new(rule)))));
        apply_one(op, &[&[&self.detach()], inputs].concat())
    }
}
