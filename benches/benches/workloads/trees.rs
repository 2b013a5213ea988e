//! Tree convolution in Paddle's padded layout, which builds the windows at every call.

use std::cell::LazyCell;

use criterion::Criterion;
use sinew::index::generate::random_tree;
use sinew::nn::tree::padded_tree_conv;
use sinew::prelude::*;

const TREES: usize = 32;
const NODES: usize = 500;
const WIDTH: usize = 128;

/// The edges, the nodes and the filter.
fn inputs() -> Result<[Tensor; 3]> {
    let rng = &mut Rng::new(0);
    let mut ids = Vec::new();
    for _ in 0..TREES {
        ids.extend(
            random_tree(NODES, rng)?
                .edges()
                .flat_map(|(parent, child)| [parent as i32 + 1, child as i32 + 1]),
        );
    }
    Ok([
        Tensor::from_slice(&ids, [TREES, NODES - 1, 2])?,
        Tensor::rand([TREES, NODES, WIDTH], rng)?,
        Tensor::randn([WIDTH, 3, WIDTH, 1], rng)?,
    ])
}

fn forward([edges, nodes, filter]: &[Tensor; 3]) -> Result<f32> {
    padded_tree_conv(edges, nodes, filter, 2)?
        .mean(..)?
        .to_scalar()
}

/// The loss, and the gradients of the nodes and the filter.
fn train([edges, nodes, filter]: &[Tensor; 3]) -> Result<(f32, Vec<Tensor>)> {
    let loss = padded_tree_conv(edges, &nodes.tracked()?, &filter.tracked()?, 2)?.mean(..)?;
    let gradients = loss
        .backward()?
        .iter()
        .map(|(_, gradient)| gradient.store())
        .collect::<Result<_>>()?;
    Ok((loss.to_scalar()?, gradients))
}

pub fn register(criterion: &mut Criterion) {
    let inputs = LazyCell::new(|| inputs().unwrap());
    criterion.bench_function("tree_conv/forward", |bencher| {
        let inputs = &*inputs;
        bencher.iter(|| forward(inputs).unwrap());
    });
    criterion.bench_function("tree_conv/train", |bencher| {
        let inputs = &*inputs;
        bencher.iter(|| train(inputs).unwrap());
    });
}
