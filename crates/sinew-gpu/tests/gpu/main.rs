//! The GPU back end against the CPU's.

mod driver;
mod elements;
mod memory;
mod messages;
mod placement;
mod primitives;
#[path = "../../../sinew-tensor/tests/tensor/fusion/problem.rs"]
mod problem;
mod random;

use sinew_gpu::GpuOptions;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::{Device, Tensor, Topology};

/// Runs `test` on a device of its own, whose counters no other test moves.
fn with_options(
    change: impl FnOnce(GpuOptions) -> GpuOptions,
    test: impl FnOnce(Device) -> Result<()>,
) {
    if let Some(options) = driver::options() {
        test(change(options).open().unwrap()).unwrap();
    }
}

/// Runs `test`, none of whose operations may go through the host.
fn on_device(test: impl FnOnce(Device) -> Result<()>) {
    with_options(
        |options| options,
        |device| {
            test(device)?;
            assert_eq!(device.host_fallbacks(), 0);
            Ok(())
        },
    );
}

fn floats(x: &Tensor) -> Vec<f32> {
    let x = x.detach().to_device(Device::CPU).unwrap();
    x.convert(DType::F32).unwrap().to_vec().unwrap()
}

fn bits(tensors: &[Tensor]) -> Vec<u32> {
    tensors.iter().flat_map(floats).map(f32::to_bits).collect()
}

/// Errors are measured against the largest finite element, since sums cancel. NaN and infinities must be the same.
#[track_caller]
fn assert_close(what: &str, got: &Tensor, want: &Tensor, tolerance: f32) {
    assert_eq!(
        (got.dtype(), got.shape()),
        (want.dtype(), want.shape()),
        "{what}"
    );
    let want = floats(want);
    let finite = want.iter().filter(|value| value.is_finite());
    let scale = finite.fold(1.0, |scale, value| value.abs().max(scale));
    for (at, (got, want)) in floats(got).into_iter().zip(want).enumerate() {
        let is_close = got == want
            || (got.is_nan() && want.is_nan())
            || (got - want).abs() <= tolerance * scale;
        assert!(is_close, "{what}: element {at} is {got}, not {want}");
    }
}

type Model<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;

/// What `model` gives for `inputs` on `device`, and then the gradient of each.
fn solve(device: Device, inputs: &[Tensor], model: Model) -> Result<Vec<Tensor>> {
    let moved = inputs
        .iter()
        .map(|input| input.to_device(device)?.tracked());
    let inputs = moved.collect::<Result<Vec<_>>>()?;
    let result = model(&inputs)?;
    let mut found = vec![result.detach()];
    if result.is_tracked() {
        let gradients = result.backward_with(&Tensor::randn(result.shape(), &mut Rng::new(1))?)?;
        found.extend(
            inputs
                .iter()
                .filter_map(|input| gradients.get(input))
                .cloned(),
        );
    }
    Ok(found)
}

/// Checks the values and gradients of `model` against the CPU's, and returns them.
#[track_caller]
fn compare(device: Device, what: &str, inputs: &[Tensor], model: Model) -> Result<Vec<Tensor>> {
    let got = solve(device, inputs, model)?;
    let want = solve(Device::CPU, inputs, model)?;
    assert_eq!(got.len(), want.len(), "{what}");
    if got[0].dtype().is_float() {
        assert_eq!(got[0].device(), device, "{what}");
    }
    for (number, (got, want)) in got.iter().zip(&want).enumerate() {
        assert_close(&format!("{what}, result {number}"), got, want, 1e-4);
    }
    Ok(got)
}

fn random(shapes: &[&[usize]]) -> Result<Vec<Tensor>> {
    let rng = &mut Rng::new(0);
    shapes
        .iter()
        .map(|&shape| Tensor::randn(shape, rng))
        .collect()
}

fn random_graph(nodes: usize, edges: usize) -> Result<Topology> {
    let rng = &mut Rng::new(2);
    let mut ends = || Vec::from_iter((0..edges).map(|_| rng.below(nodes)));
    Topology::from_edges(nodes, ends(), ends())
}
