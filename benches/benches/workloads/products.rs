//! Dense matrix products.

use criterion::{BatchSize, Bencher, Criterion};
use sinew::prelude::*;

pub fn register(criterion: &mut Criterion) {
    criterion.bench_function("matmul/square", |bencher| {
        product(bencher, &[2048, 2048], &[2048, 2048]);
    });
    criterion.bench_function("matmul/batched", |bencher| {
        product(bencher, &[1024, 48, 32], &[1024, 32, 48]);
    });
}

/// A matrix keeps its packed form, so each iteration gets new copies, made untimed, and pays for its own packing.
fn product(bencher: &mut Bencher, left: &[usize], right: &[usize]) {
    let rng = &mut Rng::new(0);
    let factors = [left, right].map(|shape| {
        let values: Vec<f32> = Tensor::randn(shape, rng).unwrap().to_vec().unwrap();
        (values, shape)
    });
    let copies = || {
        factors
            .each_ref()
            .map(|(values, shape)| Tensor::from_slice(values, *shape).unwrap())
    };
    bencher.iter_batched_ref(
        copies,
        |[left, right]| drop(left.matmul(right).unwrap().store().unwrap()),
        BatchSize::PerIteration,
    );
}
