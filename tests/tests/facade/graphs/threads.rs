//! Many threads race to fill the caches of one new graph, and all get the bits that one thread gets alone.

use std::sync::{Barrier, mpsc};
use std::time::Duration;

use rayon::prelude::*;
use sinew::function::{Compiled, Function, Runtime, parameter, shape, topology_parameter};
use sinew::graph::{Batch, Graph, Message, Reduce};
use sinew::index::{NeighbourSampler, generate};
use sinew::{DType, Result, Rng, SelfLoops, Tensor, Topology};
use sinew_tests::on_threads;

const JOBS: usize = 12;
const KINDS: usize = 4;

struct Shared {
    batch: Batch,
    compiled: Compiled,
}

impl Shared {
    /// Large enough that every cache is filled by a parallel loop, during which a waiting worker takes other jobs.
    fn new() -> Result<Self> {
        let rng = &mut Rng::new(0);
        let mut part = Graph::from_index(generate::power_law(2000, 40_000, rng)?)?;
        part.set_node_field("h", Tensor::randn([2000, 4], rng)?)?;

        let g = topology_parameter("g", "n", "e");
        let x = parameter("x", shape!["n", 4]);
        let looped = g.with_self_loops(SelfLoops::Replace)?;
        let sums = looped.sum(&looped.src(&x.matmul(&Tensor::randn([4, 4], rng)?)?)?)?;
        let scaled = (sums / looped.out_degrees(DType::F32)?.unsqueeze(1))?;
        let compiled = Runtime::new().compile(&Function::new("f", &[&g, &x], &[&scaled])?)?;
        Ok(Self {
            batch: Batch::new([&part, &part])?,
            compiled,
        })
    }

    fn run(&self, job: usize) -> Result<Vec<f32>> {
        let index = self.batch.index();
        let h = self.batch.node_field("h")?;
        let result = match job % KINDS {
            0 => self.compiled.call(&[&self.batch.topology(), &h])?.remove(0),
            1 => {
                let mut g = Graph::clone(&self.batch);
                let h = h.tracked()?;
                g.set_node_field("h", &h)?;
                g.update_all(Message::copy_src("h", "m"), Reduce::mean("m", "h"))?;
                g.push(0..50, Message::copy_src("h", "m"), Reduce::max("m", "h"))?;
                g.node_field("h")?
                    .sum(..)?
                    .backward()?
                    .get(&h)
                    .unwrap()
                    .clone()
            }
            2 => {
                let sample =
                    NeighbourSampler::new([40]).sample(index, 0..4000, &mut Rng::new(1))?;
                let block = Topology::from(sample.blocks()[0].index());
                block.sum(&block.src(&h.gather(0, &Tensor::from_ids(sample.input_ids())?)?)?)?
            }
            _ => {
                let of_edges = self
                    .batch
                    .edge_readout()?
                    .sum(&self.batch.topology().dst(&h)?)?;
                (self.batch.node_readout()?.mean(&h)? + of_edges)?
            }
        };
        result.to_vec()
    }
}

fn on_own_threads(run: impl Fn(usize) -> Result<Vec<f32>> + Sync) -> Result<Vec<Vec<f32>>> {
    let start = &Barrier::new(JOBS);
    let run = &run;
    std::thread::scope(|scope| {
        let jobs = (0..JOBS).map(|job| scope.spawn(move || (start.wait(), run(job)).1));
        Vec::from_iter(jobs)
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

fn race() -> Result<()> {
    let alone = Shared::new()?;
    let wanted = on_threads(1, || {
        (0..KINDS)
            .map(|job| alone.run(job))
            .collect::<Result<Vec<_>>>()
    })?;
    let check = |way: &str, results: Vec<Vec<f32>>| {
        assert!(
            results.iter().eq(wanted.iter().cycle().take(JOBS)),
            "the results differ {way}"
        );
    };
    let shared = Shared::new()?;
    check("outside any pool", on_own_threads(|job| shared.run(job))?);
    for threads in [1, 2, 8] {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let shared = Shared::new()?;
        let jobs = (0..JOBS)
            .into_par_iter()
            .with_max_len(1)
            .map(|job| shared.run(job));
        check(
            "as jobs of a pool",
            pool.install(|| jobs.collect::<Result<_>>())?,
        );
        let shared = Shared::new()?;
        let half_inside = |job| {
            if job < JOBS / 2 {
                shared.run(job)
            } else {
                pool.install(|| shared.run(job))
            }
        };
        check("inside and outside a pool", on_own_threads(half_inside)?);
    }
    Ok(())
}

#[test]
fn many_threads_on_one_graph_and_one_compiled_function_neither_deadlock_nor_differ() -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(race()));
    // Only so that a deadlock fails the test and does not hang it.
    receiver
        .recv_timeout(Duration::from_secs(300))
        .expect("the threads panicked or are deadlocked")
}
