//! Random expressions over random graphs. The GPU's tests use them too.

use proptest::prelude::*;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::internal::{from_array, to_array};
use sinew_tensor::{Device, Tensor, Topology};

#[derive(Clone, Debug)]
pub struct Problem {
    pub sources: usize,
    pub destinations: usize,
    edges: usize,
    /// The share of edges that meet at node 0.
    hub: f64,
    width: usize,
    steps: Vec<(u8, usize, usize)>,
    ending: u8,
    pub seed: u64,
}

pub fn problems(
    nodes: usize,
    edges: impl Strategy<Value = usize>,
) -> impl Strategy<Value = Problem> {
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
pub trait Edges {
    fn at(&self, end: usize, nodes: &Tensor) -> Result<Tensor>;
    fn sum(&self, end: usize, rows: &Tensor) -> Result<Tensor>;
    fn max(&self, end: usize, rows: &Tensor) -> Result<Tensor>;
    fn softmax(&self, end: usize, rows: &Tensor) -> Result<Tensor>;
    fn settle(&self, rows: Tensor) -> Result<Tensor>;
}

/// The graph reversed, and as it is.
pub struct Fused([Topology; 2]);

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

impl Problem {
    pub fn ids(&self) -> [Vec<usize>; 2] {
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

    pub fn fused(&self) -> Result<Fused> {
        let [src, dst] = self.ids();
        let g = Topology::bipartite(self.sources, self.destinations, src, dst)?;
        Ok(Fused([g.reversed()?, g]))
    }

    /// The result, and then the gradient of each input.
    pub fn solve(&self, g: &dyn Edges, dtype: DType, device: Device) -> Result<Vec<Tensor>> {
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
        let random = |shape: &[usize], rng: &mut Rng| {
            Tensor::randn(shape, rng)?.convert(dtype)?.to_device(device)
        };
        let inputs = shapes.map(|shape| random(&shape, rng).unwrap().tracked().unwrap());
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
        let gradients = result.backward_with(&random(result.sizes()?, rng)?)?;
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
}
