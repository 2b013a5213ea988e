//! What this crate's tests share.

use sinew_storage::DType;
use sinew_tensor::Tensor;

use crate::Module;

pub fn values(x: &Tensor) -> Vec<f64> {
    x.convert(DType::F64).unwrap().to_vec().unwrap()
}

/// The exact value of every parameter and buffer.
pub fn bits(model: &impl Module) -> Vec<u64> {
    model
        .weights()
        .values()
        .flat_map(values)
        .map(f64::to_bits)
        .collect()
}

#[track_caller]
pub fn assert_close(got: &Tensor, expected: &Tensor) {
    assert_eq!(got.shape(), expected.shape());
    let got = values(got);
    let expected = values(expected);
    let is_close = got
        .iter()
        .zip(&expected)
        .all(|(a, b)| (a - b).abs() <= 1e-5 * (1.0 + b.abs()));
    assert!(is_close, "{got:?} is not {expected:?}");
}
