//! Constant matrices are laid out for their products once, and not in every call.

use sinew_storage::Result;
use sinew_tensor::internal::{Op, prepack};

use crate::step::{Kind, Step, Steps};

pub(super) fn pack(steps: &mut [Step]) -> Result<()> {
    let mut is_packed = vec![false; steps.len()];
    for index in 0..steps.len() {
        if let (Some(Op::MatMul(product)), &[_, right]) =
            (steps[index].op(), &steps[index].inputs[..])
            && let Some(matrix) = steps.constant(right)
            && !std::mem::replace(&mut is_packed[right.step], true)
        {
            steps[right.step].kind = Kind::Constant(prepack(product, matrix)?);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use sinew_storage::Rng;
    use sinew_tensor::Tensor;
    use sinew_tensor::internal::identity;

    use super::*;
    use crate::testing::{assert_close, only};
    use crate::{Function, parameter};

    #[test]
    fn a_packed_weight_serves_every_use_of_it() -> Result<()> {
        let [weight, sample] =
            [1, 2].map(|seed| Tensor::randn([9, 9], &mut Rng::new(seed)).unwrap());
        let model = |x: &Tensor| x.matmul_transposed(&weight)?.matmul(&weight)? + &weight;
        let x = parameter("x", [9, 9]);
        let function = Function::new("f", &[&x], &[&model(&x)?])?;
        for (passes, is_replaced) in [(&["pack_weights"][..], true), (&[], false)] {
            let compiled = only(passes, &function)?;
            let held = compiled
                .function()
                .ops()
                .find_map(|node| node.value())
                .unwrap();
            assert_eq!(identity(&held) != identity(&weight), is_replaced);
            assert_close(&compiled.call(&[&sample])?[0], &model(&sample)?);
        }
        Ok(())
    }
}
