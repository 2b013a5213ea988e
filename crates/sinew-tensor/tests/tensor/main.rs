//! The rules that tensors, topologies and gradients keep.

mod aggregation;
mod commuting;
mod devices;
mod fusion;
mod gradients;
mod ordering;
mod planning;
mod statistics;
mod user_gradients;
mod values;

use proptest::test_runner::{Config, RngSeed};
use sinew_storage::{DType, Rng, Shape};
use sinew_tensor::Tensor;

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    }
}

fn random(shape: impl Into<Shape>, rng: &mut Rng) -> Tensor {
    Tensor::randn(shape, rng)
        .unwrap()
        .convert(DType::F64)
        .unwrap()
}

fn floats(x: &Tensor) -> Vec<f64> {
    x.convert(DType::F64).unwrap().to_vec().unwrap()
}

#[track_caller]
fn assert_close(got: &Tensor, want: &Tensor, tolerance: f64) {
    assert_eq!(got.shape(), want.shape());
    for (at, (got, want)) in floats(got).into_iter().zip(floats(want)).enumerate() {
        assert!(
            (got - want).abs() <= tolerance * (1.0 + want.abs()),
            "element {at} is {got}, not {want}"
        );
    }
}
