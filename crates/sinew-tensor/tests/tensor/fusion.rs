//! Random expressions over random graphs, fused and by a reference that stores every row in plain tensors.

use std::cell::RefCell;

use proptest::prelude::*;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::internal::{from_array, to_array};
use sinew_tensor::{Combine, Tensor, Topology};

use crate::{assert_close, floats, random, seeded};

#[derive(Clone, Debug)]
struct Problem {
    sources: usize,
    destinations: usize,
    edges: usize,
    /// The share of edges that meet at node 0.
    hub: f64,
    width: usize,
    steps: Vec<(u8, usize, usize)>,
    ending: u8,
    seed: u64,
}

fn problems(nodes: usize, edges: impl Strategy<Value = usize>) -> impl Strategy<Value = Problem> {
    let sizes = (
        1..nodes,
        1..nodes,
        edges,
        prop::sample::select(&[0.0, 0.0, 0.9][..]),
    );
    let width = prop::sample::select(&[1, 2, 7, 8, 16, 40, 70][..]);
    let steps = prop::collection::vec((0..23u8, 0..99usize, 0..99usize), 0..9);
    (sizes, width, steps, 0..8u8, any::<u64>()).prop_map(
        |((sources, destinations, edges, hub), width, steps, ending, seed)| Problem {
            sources,
            destinations,
            edges,
            hub,
            width,
            steps,
            ending,
            seed,
        },
    )
}

/// What differs between the two ways to evaluate.
trait Edges {
    fn at(&self, end: usize, nodes: &Tensor) -> Result<Tensor>;
    fn sum(&self, end: usize, rows: &Tensor) -> Result<Tensor>;
    fn max(&self, end: usize, rows: &Tensor) -> Result<Tensor>;
    fn softmax(&self, end: usize, rows: &Tensor) -> Result<Tensor>;
    fn settle(&self, rows: Tensor) -> Result<Tensor>;
}

/// The graph reversed, and as it is.
struct Fused([Topology; 2]);

impl Edges for Fused {
    fn at(&self, end: usize, nodes: &Tensor) -> Result<Tensor> {
        if end == 0 {
            self.0[1].src(nodes)
        } else {
            self.0[1].dst(nodes)
        }
    }
    fn sum(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        self.0[end].sum(rows)
    }
    fn max(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        self.0[end].max(rows)
    }
    fn softmax(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        self.0[end].softmax(rows)
    }
    fn settle(&self, rows: Tensor) -> Result<Tensor> {
        Ok(rows)
    }
}

/// As [`Fused`], for a user who prints some values and keeps others.
struct Observed(Fused, RefCell<(Rng, Vec<Tensor>)>);

impl Edges for Observed {
    fn at(&self, end: usize, nodes: &Tensor) -> Result<Tensor> {
        self.settle(self.0.at(end, nodes)?)
    }
    fn sum(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        self.settle(self.0.sum(end, &self.settle(rows.clone())?)?)
    }
    fn max(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        self.0.max(end, &self.settle(rows.clone())?)
    }
    fn softmax(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        self.settle(self.0.softmax(end, rows)?)
    }
    fn settle(&self, rows: Tensor) -> Result<Tensor> {
        let (rng, held) = &mut *self.1.borrow_mut();
        match rng.below(4) {
            0 => drop(floats(&rows)),
            1 => drop(rows.sum(0)?),
            2 => held.push(rows.clone()),
            _ => {}
        }
        Ok(rows)
    }
}

/// The ids at each end, and the number of nodes there.
struct Stored([(Tensor, usize); 2]);

impl Edges for Stored {
    fn at(&self, end: usize, nodes: &Tensor) -> Result<Tensor> {
        nodes.gather(0, &self.0[end].0)
    }
    fn sum(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        let (ids, count) = &self.0[end];
        Tensor::zeros([*count, rows.size(1)?], rows.dtype())?.scatter(0, ids, rows, Combine::Add)
    }
    fn max(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        let ids = self.0[end].0.to_vec::<i64>()?;
        let values = floats(rows);
        let width = rows.size(1)?;
        let mut best = vec![None; self.0[end].1 * width];
        for at in 0..values.len() {
            let best = &mut best[ids[at / width] as usize * width + at % width];
            *best = best
                .filter(|&best: &usize| values[best] >= values[at])
                .or(Some(at));
        }
        let wins: Vec<bool> = (0..values.len())
            .map(|at| best[ids[at / width] as usize * width + at % width] == Some(at))
            .collect();
        self.sum(
            end,
            &Tensor::from_slice(&wins, rows.shape())?.select(rows, 0)?,
        )
    }
    fn softmax(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        let powers = (rows - self.at(end, &self.max(end, &rows.detach())?))?.exp()?;
        &powers / self.at(end, &self.sum(end, &powers)?)
    }
    fn settle(&self, rows: Tensor) -> Result<Tensor> {
        rows.store()
    }
}

impl Problem {
    fn ids(&self) -> [Vec<usize>; 2] {
        let rng = &mut Rng::new(self.seed);
        [self.sources, self.destinations].map(|count| {
            (0..self.edges)
                .map(|_| {
                    if rng.uniform() < self.hub {
                        0
                    } else {
                        rng.below(count)
                    }
                })
                .collect()
        })
    }

    fn fused(&self) -> Result<Fused> {
        let [src, dst] = self.ids();
        let g = Topology::bipartite(self.sources, self.destinations, src, dst)?;
        Ok(Fused([g.reversed()?, g]))
    }

    fn stored(&self) -> Result<Stored> {
        let [src, dst] = self.ids().map(Tensor::from_ids);
        Ok(Stored([(src?, self.sources), (dst?, self.destinations)]))
    }

    /// The result, and then the gradient of each input.
    fn solve(&self, g: &dyn Edges, dtype: DType) -> Result<Vec<Tensor>> {
        let rng = &mut Rng::new(self.seed);
        let width = self.width;
        let shapes = [
            [self.sources, width],
            [self.destinations, width],
            [self.edges, width],
            [self.edges, 1],
            [width, width],
            [1, width],
        ];
        let inputs = shapes.map(|shape| {
            random(shape, rng)
                .convert(dtype)
                .unwrap()
                .tracked()
                .unwrap()
        });
        let [u, v, e, weight, matrix, bias] = &inputs;
        let mut values = vec![e.clone(), g.at(1, v)?, g.at(0, u)?];
        for &(kind, a, b) in &self.steps {
            // Later values are chosen more often, so that expressions grow deep.
            let pick = |choice: usize| {
                &values[values.len() - 1 - (choice % values.len()) * (choice % 3) / 2]
            };
            let x = pick(a);
            let y = pick(b);
            let end = b % 2;
            let value = match kind {
                0 => x + y,
                1 => (x - y)? * 0.5,
                2 => x * y.tanh(),
                3 => x / ((y * y)? + 1),
                4 => x.sigmoid(),
                5 => (x + bias)?.leaky_relu(0.1),
                6 => x * weight,
                7 => x.matmul(matrix)? / width,
                8 => x.matmul_transposed(matrix)?.tanh(),
                9 => (x * y)?.mean_keepdim(1)?.tanh()? * g.at(0, u),
                10 => Tensor::concat(&[x, y], 1)?.slice(1, a % width..a % width + width),
                11 => g.softmax(end, &x.sum_keepdim(1)?)? * y,
                12 => g.softmax(end, x),
                13 => x.dropout(0.4, rng),
                14 => (x + bias)?.max_keepdim(1)? + y,
                15 => g.at(end, &g.sum(end, x)?.tanh()?),
                16 => x.store(),
                17 => (x.matmul(matrix)? / width)? + bias,
                18 => x.matmul(matrix)? + bias,
                19 => {
                    let source = g.at(0, u)?;
                    let parts = [&source, &(&source - g.at(1, v))?, x];
                    Tensor::concat(&parts, 1)?
                        .matmul(&Tensor::concat(&[matrix; 3], 0)?)?
                        .tanh()
                }
                20 => {
                    let keys = (0..self.edges).map(|edge| (edge * edge + a) % width.min(5));
                    matrix.gather(0, &Tensor::from_ids(Vec::from_iter(keys))?)? * x
                }
                21 => {
                    let pairs = Tensor::stack(&[x, y], 1)?;
                    let mixing = Tensor::concat(&[weight, &weight.tanh()?], 1)?;
                    mixing.unsqueeze(1)?.matmul(&pairs)?.squeeze(1)
                }
                _ => (x.unsqueeze(1)? * y.slice(1, ..width.min(2))?.tanh()?.unsqueeze(2))?
                    .transpose(1, 2)?
                    .sum(2),
            };
            values.push(g.settle(value?)?);
        }
        let last = &values[values.len() - 1];
        let result = match self.ending {
            0 | 1 => g.sum(usize::from(self.ending), last)?,
            // The edge's own row rules out ties, which rounding could break either way.
            2 | 3 => g.max(usize::from(self.ending - 2), &(last + e)?)?,
            4 => g.sum(1, &(last * weight)?)?,
            5 => last.sum(0)?,
            6 => last.transposed_matmul(&values[2])?,
            _ => last.clone(),
        };
        let gradients = result.backward_with(&random(result.shape(), rng).convert(dtype)?)?;
        let gradient = |input: &Tensor| {
            gradients
                .get(input)
                .map_or_else(|| input.zeros_like(), |found| Ok(found.clone()))
        };
        [Ok(result)]
            .into_iter()
            .chain(inputs.iter().map(gradient))
            .map(|x| to_array(&x?).map(from_array))
            .collect()
    }

    fn check_against_stored(&self) -> Result<()> {
        let fused = self.solve(&self.fused()?, DType::F64)?;
        let stored = self.solve(&self.stored()?, DType::F64)?;
        fused
            .iter()
            .zip(&stored)
            .for_each(|(fused, stored)| assert_close(fused, stored, 1e-8));
        Ok(())
    }

    fn check_that_observers_change_no_bit(&self) -> Result<()> {
        let observed = Observed(
            self.fused()?,
            RefCell::new((Rng::new(self.seed), Vec::new())),
        );
        let results = self.solve(&observed, DType::F32)?;
        assert!(Vec::from_iter(results.iter().flat_map(floats).map(f64::to_bits)) == self.bits(1)?);
        Ok(())
    }

    fn bits(&self, threads: usize) -> Result<Vec<u64>> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let results = pool.install(|| self.solve(&self.fused()?, DType::F32))?;
        Ok(results.iter().flat_map(floats).map(f64::to_bits).collect())
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn fused_and_stored_evaluation_agree_on_small_graphs(problem in problems(40, prop_oneof![0..3usize, 3..150usize])) {
        problem.check_against_stored().unwrap();
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn reading_or_holding_a_value_changes_no_bit(problem in problems(300, prop_oneof![3..150usize, 1000..2500usize])) {
        problem.check_that_observers_change_no_bit().unwrap();
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn fused_and_stored_evaluation_agree_on_graphs_with_hubs(problem in problems(40, 5000..11_000usize)) {
        problem.check_against_stored().unwrap();
    }

    #[test]
    fn fused_and_stored_evaluation_agree_with_fewer_edges_than_nodes(problem in problems(4000, 600..1200usize)) {
        problem.check_against_stored().unwrap();
    }

    #[test]
    fn bits_are_equal_on_one_two_and_five_threads(problem in problems(40, 9000..14_000usize)) {
        let alone = problem.bits(1).unwrap();
        prop_assert!(alone == problem.bits(2).unwrap() && alone == problem.bits(5).unwrap());
    }
}
