//! How much memory message passing and training take. This is a binary of its own, and its tests take turns,
//! because it counts every allocation of the process.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use sinew::index::generate::power_law;
use sinew::nn::{GcnConv, Optimizer, loss};
use sinew::prelude::*;

struct Counting;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(
            LIVE.fetch_add(layout.size(), Relaxed) + layout.size(),
            Relaxed,
        );
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const NODES: usize = 1000;
const WIDTH: usize = 64;

static TURN: Mutex<()> = Mutex::new(());

/// How far the memory in use rises during `work`, starting from an empty pool.
fn rise_during(work: impl FnOnce() -> Result<()>) -> Result<usize> {
    sinew::memory::release_pool();
    let before = LIVE.load(Relaxed);
    PEAK.store(before, Relaxed);
    work().map(|()| PEAK.load(Relaxed) - before)
}

/// The rise during `model` and its backward pass.
fn peak_rise(inputs: &[&Tensor], model: impl FnOnce() -> Result<Tensor>) -> Result<usize> {
    rise_during(|| {
        let gradients = model()?.tanh()?.sum(..)?.backward()?;
        for input in inputs {
            assert!(
                gradients
                    .get(input)
                    .unwrap()
                    .abs()?
                    .sum(..)?
                    .to_scalar::<f32>()?
                    > 0.0
            );
        }
        Ok(())
    })
}

#[test]
fn gcn_training_holds_three_hidden_layers_and_little_else() -> Result<()> {
    const NODES: usize = 30_000;
    let _turn = TURN.lock();
    sinew_tests::on_threads(2, || {
        let rng = &mut Rng::new(0);
        let g = Topology::from(power_law(NODES, NODES, rng)?);
        let x = Tensor::randn([NODES, 128], rng)?;
        let labels = Tensor::zeros([NODES], DType::I64)?;
        let mut adam = Optimizer::adam(0.01);
        let mut layers = [(128, 256), (256, 256), (256, 40)]
            .map(|(from, to)| GcnConv::new(from, to, rng).unwrap());
        let mut step = |_| {
            adam.minimize(&mut layers, rng, |[first, rest @ ..], cx| {
                let mut h = first.forward(&g, &x, cx)?;
                for layer in rest {
                    h = layer.forward(&g, &cx.dropout(&h.relu()?, 0.5)?, cx)?;
                }
                loss::cross_entropy(&h, &labels)
            })
        };
        let rise = rise_during(|| (0..3).try_for_each(|count| step(count).map(drop)))?;
        // Three hidden layers, and two arrays as large as the input.
        let layers = rise as f64 / (NODES * 256 * size_of::<f32>()) as f64;
        assert!(
            layers < 5.0,
            "training took the memory of {layers} hidden layers"
        );
        Ok(())
    })
}

#[test]
fn forward_and_backward_allocate_nothing_of_size_edges_times_width() -> Result<()> {
    let _turn = TURN.lock();
    // Each thread has scratch space of its own, so the bound needs a fixed number of them.
    sinew_tests::on_threads(2, || {
        let rng = &mut Rng::new(0);
        let g = Topology::from(power_law(NODES, 100_000, rng)?);
        let one_wide_array = g.num_edges()? * WIDTH * size_of::<f32>();
        let mut random = |shape: &[usize]| (Tensor::randn(shape, rng)? * 0.1)?.store()?.tracked();
        let h = random(&[NODES, WIDTH])?;
        let a = random(&[4, WIDTH / 4])?;
        let b = random(&[4, WIDTH / 4])?;
        let w1 = random(&[WIDTH, 2 * WIDTH])?;
        let b1 = random(&[WIDTH])?;
        let w2 = random(&[WIDTH, WIDTH])?;

        let gated = peak_rise(&[&h], || {
            g.sum(&((g.src(&h)? + g.dst(&h))?.sigmoid()? * g.src(&h))?)
        })?;
        let attention = peak_rise(&[&h, &a, &b], || {
            let z = h.unflatten(1, [4, -1])?;
            let from = (&z * &a)?.sum_keepdim(-1)?;
            let to = (&z * &b)?.sum_keepdim(-1)?;
            let score = (g.src(&from)? + g.dst(&to))?.leaky_relu(0.2)?;
            g.sum(&(g.softmax(&score)? * g.src(&z))?)
        })?;
        let network = peak_rise(&[&h, &w1, &b1, &w2], || {
            let src = g.src(&h)?;
            let dst = g.dst(&h)?;
            let pair = Tensor::concat(&[&dst, &(&src - &dst)?], 1)?;
            g.max(
                &(pair.matmul_transposed(&w1)? + &b1)?
                    .relu()?
                    .matmul_transposed(&w2)?,
            )
        })?;
        for (name, rise) in [
            ("gated", gated),
            ("attention", attention),
            ("network", network),
        ] {
            assert!(
                rise < one_wide_array / 2,
                "{name} took {rise} bytes; all messages would take {one_wide_array}"
            );
        }
        let stored = peak_rise(&[&h], || g.sum(&(g.src(&h)? * g.dst(&h))?.store()?))?;
        assert!(stored >= one_wide_array, "the count missed stored messages");
        Ok(())
    })
}

#[test]
fn logits_that_were_read_do_not_keep_their_hidden_layer() -> Result<()> {
    let _turn = TURN.lock();
    let rng = &mut Rng::new(0);
    let hidden_bytes = 8 * NODES * WIDTH * size_of::<f32>();
    let matrix = Tensor::randn([WIDTH, 1], rng)?;
    sinew::memory::release_pool();
    let before = LIVE.load(Relaxed);
    let logits = (Tensor::randn([8 * NODES, WIDTH], rng)?.matmul(&matrix)? + 1)?;
    logits.to_vec::<f32>()?;
    sinew::memory::release_pool();
    assert!(LIVE.load(Relaxed).saturating_sub(before) < hidden_bytes / 4);
    Ok(())
}
