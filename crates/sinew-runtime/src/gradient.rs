//! The gradient of a function: a replay on tracked parameters, differentiated while it is recorded.

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result};
use sinew_tensor::internal::{parameter, type_of};
use sinew_tensor::{Tensor, grad_or_zeros};

use crate::function::Function;
use crate::runtime::Compiled;
use crate::trace::labelled_function;

pub(crate) fn is_float(tensor: &Tensor) -> bool {
    tensor.dtype().is_float()
}

fn borrowed(tensors: &[Tensor]) -> Vec<&Tensor> {
    tensors.iter().collect()
}

/// New parameters like those of `function`, with the floats tracked, and the results on them.
fn replay(
    function: &Function,
    name: impl Fn(&str) -> String,
) -> Result<(Vec<Tensor>, Vec<Tensor>)> {
    let named = function.parameter_names().zip(function.parameter_steps());
    let parameters = named.map(|(own, step)| parameter(&name(own), step.types[0].clone()));
    let parameters = parameters.map(|x| if is_float(&x) { x.tracked() } else { Ok(x) });
    let parameters = parameters.collect::<Result<Vec<_>>>()?;
    let results = Compiled::as_recorded(function).run(&borrowed(&parameters))?;
    Ok((parameters, results))
}

/// From the arguments of `function` and a gradient for each float result, the gradient of each float argument.
pub(crate) fn pullback(function: &Function) -> Result<Function> {
    let (mut parameters, results) = replay(function, |name| format!("argument {name}"))?;
    let floats: Vec<_> = parameters.iter().filter(|x| is_float(x)).cloned().collect();
    let mut total = Tensor::scalar(0f64)?;
    for (position, result) in results
        .iter()
        .enumerate()
        .filter(|(_, result)| is_float(result))
    {
        let upstream = parameter(&format!("upstream {position}"), type_of(result).clone());
        total = (total + (result * &upstream)?.sum(..)?.convert(DType::F64))?;
        parameters.push(upstream);
    }
    let gradients = grad_or_zeros(&total, &borrowed(&floats))?;
    let name = format!("gradient of {}", function.name());
    labelled_function(&name, &borrowed(&parameters), &borrowed(&gradients), &[])
}

impl Function {
    /// The function, of the same parameters, that gives the gradient of this one's first result for each of the
    /// named parameters. That result is a single number, and those parameters are floats.
    ///
    /// ```
    /// # use sinew_runtime::{Function, parameter, shape};
    /// # use sinew_tensor::Tensor;
    /// let x = parameter("x", shape!["n"]);
    /// let energy = Function::new("energy", &[&x], &[&(&x * &x)?.sum(..)?])?;
    /// let slopes = energy.gradient(&["x"])?.call(&[&Tensor::new([1.0f32, 5.0])?])?;
    /// assert_eq!(slopes[0].to_vec::<f32>()?, [2.0, 10.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn gradient(&self, of: &[&str]) -> Result<Self> {
        let (parameters, results) = replay(self, str::to_owned)?;
        let find = |name: &&str| {
            let Some((_, x)) = self
                .parameter_names()
                .zip(&parameters)
                .find(|(own, _)| own == name)
            else {
                bail!(NotFound, "{:?} has no parameter {name:?}", self.name())
            };
            ensure!(
                is_float(x),
                DType,
                "only floats have gradients, and {name:?} is {}",
                type_of(x)
            );
            Ok(x)
        };
        let gradients = grad_or_zeros(
            &results[0],
            &of.iter().map(find).collect::<Result<Vec<_>>>()?,
        )?;
        let name = format!("gradient of {}", self.name());
        labelled_function(&name, &borrowed(&parameters), &borrowed(&gradients), &[])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Runtime;
    use crate::testing::floats;

    #[test]
    fn a_detached_value_stays_detached_after_storing_and_compiling() -> Result<()> {
        let x = crate::parameter("x", []);
        let function =
            Function::from_json(&Function::new("f", &[&x], &[&(&x * x.detach())?])?.to_json()?)?;
        let slope = Runtime::new()
            .compile(&function)?
            .function()
            .gradient(&["x"])?;
        assert_eq!(floats(&slope.call(&[&Tensor::scalar(3f32)?])?[0]), [3.0]);
        Ok(())
    }
}
