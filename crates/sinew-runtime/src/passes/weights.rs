//! Constant matrices are laid out for their products at compile time, and not in the first call.

use sinew_storage::Result;
use sinew_tensor::internal::{Op, prepack};

use crate::step::{Step, Steps};

pub(super) fn pack(steps: &[Step]) -> Result<()> {
    for step in steps {
        if let (Some(Op::MatMul(product)), &[_, right]) = (step.op(), &step.inputs[..])
            && let Some(matrix) = steps.constant(right)
        {
            prepack(product, matrix)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use sinew_storage::Rng;
    use sinew_tensor::{Tensor, explain};

    use super::*;
    use crate::testing::{assert_close, only};
    use crate::{Function, parameter};

    #[test]
    fn a_packed_weight_serves_every_use_of_it() -> Result<()> {
        let weight = Tensor::randn([9, 9], &mut Rng::new(1))?;
        let sample = Tensor::randn([9, 9], &mut Rng::new(2))?;
        let model = |x: &Tensor| x.matmul_transposed(&weight)?.matmul(&weight)? + &weight;
        let x = parameter("x", [9, 9]);
        let function = Function::new("f", &[&x], &[&model(&x)?])?;
        for (passes, products) in [(&["pack_weights"][..], 2), (&[], 0)] {
            let compiling = explain(|| only(passes, &function))?;
            assert_eq!(compiling.matches("MatMul").count(), products);
            assert_close(
                &only(passes, &function)?.call(&[&sample])?[0],
                &model(&sample)?,
            );
        }
        Ok(())
    }
}
