//! What the tests of this crate share.

use sinew_storage::Result;
use sinew_tensor::Tensor;

use crate::passes::Pass;
use crate::{Compiled, Function, Runtime};

pub(crate) fn floats(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

#[track_caller]
pub(crate) fn assert_close(got: &Tensor, wanted: &Tensor) {
    assert_eq!(got.shape(), wanted.shape());
    let got = floats(got);
    let wanted = floats(wanted);
    assert!(
        got.iter()
            .zip(&wanted)
            .all(|(a, b)| (a - b).abs() <= 1e-5 * (1.0 + b.abs())),
        "{got:?} != {wanted:?}"
    );
}

/// The names of the nodes that compute something.
pub(crate) fn operations(function: &Function) -> Vec<&'static str> {
    function
        .steps()
        .iter()
        .filter_map(|step| Some(step.op()?.name()))
        .collect()
}

/// Compiles with the named passes and no others.
pub(crate) fn only(passes: &[&str], function: &Function) -> Result<Compiled> {
    let set = |runtime: Runtime, (_, name)| {
        runtime.with_option(name, &passes.contains(&name).to_string())
    };
    Pass::NAMED
        .into_iter()
        .try_fold(Runtime::new(), set)?
        .compile(function)
}
