//! Random functions give the same results run directly, compiled, and after both round trips.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sinew::function::{Argument, Function, Runtime, branch, parameter, shape, typed_parameter};
use sinew::{Combine, DType, Result, Rng, Tensor, Topology, grad};
use sinew_tests::oracle::{Tolerance, assert_close};

const WIDTH: usize = 8;
const KINDS: u8 = 20;

#[derive(Clone, Debug)]
struct Problem {
    /// What each step does, and which earlier values it reads.
    steps: Vec<(u8, usize, usize)>,
    nodes: usize,
    edges: usize,
    /// A bit for each option that is turned off.
    disabled: u8,
    seed: u64,
}

fn problems() -> impl Strategy<Value = Problem> {
    let steps = prop::collection::vec((0..KINDS, 0..100usize, 0..100usize), 1..10);
    // The larger sizes are past the one at which element-wise operations fuse.
    let nodes = prop_oneof![3 => 1..8usize, 1 => 1100..1110usize];
    let edges = prop_oneof![0..12usize, 1200..1210usize];
    (
        steps,
        nodes,
        edges,
        prop_oneof![Just(0), any::<u8>()],
        any::<u64>(),
    )
        .prop_map(|(steps, nodes, edges, disabled, seed)| Problem {
            steps,
            nodes,
            edges,
            disabled,
            seed,
        })
}

/// The scatter that exporters write: one index for each element.
fn scatter(data: &Tensor, list: &Tensor, values: &Tensor, combine: Combine) -> Result<Tensor> {
    data.scatter_elements(
        0,
        &list
            .unsqueeze(1)?
            .broadcast_dynamic(&values.shape_tensor()?)?,
        values,
        combine,
    )
}

fn choose(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let [x, y] = ["x", "y"].map(|name| parameter(name, shape!["rows", WIDTH]));
    let [first, second] =
        [(&x * y.cos())?, (&y + 1)?].map(|side| Function::new("side", &[&x, &y], &[&side]));
    let has_few_rows = a.shape_tensor()?.slice(0, ..1)?.lt(4)?;
    Ok(branch(&has_few_rows, &first?, &second?, &[a, b])?.remove(0))
}

impl Problem {
    /// Every value is `[nodes, WIDTH]`, and is kept small so that rounding stays within the tolerance.
    fn compute(&self, x: &Tensor, edges: &Tensor, has_gradient: bool) -> Result<Tensor> {
        let rng = &mut Rng::new(self.seed);
        let g = Topology::from_edge_index(edges, x)?;
        let mut values = vec![x.clone()];
        let end = |row: usize| edges.gather(0, &Tensor::scalar(row as i64 % 2)?);
        let extreme = |combine| if has_gradient { Combine::Add } else { combine };
        let damping = (g.in_degrees(DType::F32)? + 1 + g.out_degrees(DType::F32)?)?.unsqueeze(1)?;
        for &(kind, first, second) in &self.steps {
            let a = &values[values.len() - 1 - first % values.len().min(2)];
            let b = &values[second % values.len()];
            let from = end(first)?;
            let to = end(first + 1)?;
            values.push(match kind {
                0 => (a + b)? * 0.5,
                1 => a * b.tanh(),
                2 => (a * 1)?.sigmoid()? - a.sigmoid()? * 0.5,
                3 => a.matmul(&(Tensor::randn([WIDTH, WIDTH], rng)? * 0.2)?),
                4 => {
                    a.matmul_transposed(&(Tensor::randn([WIDTH, WIDTH], rng)? * 0.2)?)?
                        + Tensor::randn([WIDTH], rng)
                }
                5 => a.softmax(-1),
                6 => a - b.mean_keepdim(0),
                7 => a * b.mean_keepdim(1)?.tanh()?.broadcast_like(a),
                8 => Tensor::concat(&[&b.split(1, 2)?[1], &a.slice(1, ..WIDTH / 2)?], 1),
                9 => a
                    .unflatten(1, [2, -1])?
                    .transpose(1, 2)?
                    .flatten(0)?
                    .reshape_dynamic(&b.shape_tensor()?),
                10 => a.convert(DType::F64)?.sin()?.convert(DType::F32),
                11 => a.dropout(0.25, rng),
                12 => choose(a, b),
                13 => g.mean(&(g.src(a)? * g.dst(b)?.tanh())?),
                14 => g.sum(&(g.softmax(&g.src(b)?)? * g.src(a))?),
                15 => scatter(b, &to, &a.gather(0, &from)?, Combine::Add)? / &damping,
                16 => {
                    scatter(
                        &a.zeros_like()?,
                        &to,
                        &(a.gather(0, &from)? - b.gather(0, &to))?,
                        Combine::Add,
                    )? / &damping
                }
                17 => {
                    scatter(b, &to, &a.gather(0, &from)?.sin()?, extreme(Combine::Max))? / &damping
                }
                18 => b.scatter(0, &to, &a.gather(0, &from)?, extreme(Combine::Min))? / &damping,
                _ => scatter(b, &to, &a.gather(0, &from)?, Combine::Replace),
            }?);
        }
        Ok(values.swap_remove(values.len() - 1))
    }

    fn check(&self, of_gradient: bool) -> Result<()> {
        let x = parameter("x", shape!["n", WIDTH]);
        let edges = typed_parameter("edges", DType::I64, shape![2, "e"]);
        let recorded = self.compute(&x, &edges, of_gradient)?;
        let function = match of_gradient {
            true => Function::new("random", &[&x, &edges], &[&recorded.sin()?.sum(..)?])?
                .gradient(&["x"])?,
            false => Function::new("random", &[&x, &edges], &[&recorded])?,
        };

        let rng = &mut Rng::new(!self.seed);
        let x = Tensor::randn([self.nodes, WIDTH], rng)?.tracked()?;
        let edges = (Tensor::rand([2, self.edges], rng)? * self.nodes)?
            .convert(DType::I64)?
            .minimum(self.nodes - 1)?;
        let direct = self.compute(&x, &edges, of_gradient)?;
        let direct = if of_gradient {
            grad(&direct.sin()?.sum(..)?, &[&x])?.remove(0)
        } else {
            direct
        };

        let mut runtime = Runtime::new();
        for (bit, (name, _)) in Runtime::new().options().enumerate() {
            runtime = runtime.with_option(name, &(self.disabled >> bit & 1 == 0).to_string())?;
        }
        let mut bytes = Vec::new();
        sinew::io::save_to(&mut bytes, &function)?;
        let arguments: [&dyn Argument; 2] = [&x.detach(), &edges];
        let compiled = runtime.compile(&function)?;
        for (way, results) in [
            ("as recorded", function.call(&arguments)),
            ("compiled", compiled.call(&arguments)),
            (
                "from JSON",
                Function::from_json(&function.to_json()?)?.call(&arguments),
            ),
            (
                "from a file",
                runtime
                    .compile(&sinew::io::load_from(&bytes[..])?)?
                    .call(&arguments),
            ),
            (
                "compiled, from JSON",
                Function::from_json(&compiled.function().to_json()?)?.call(&arguments),
            ),
        ] {
            assert_close(
                way,
                &results?[0],
                &direct,
                Tolerance {
                    atol: 1e-4,
                    rtol: 1e-4,
                },
            );
        }
        Ok(())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn random_functions_agree_run_directly_compiled_and_after_both_round_trips(problem in problems()) {
        problem.check(false).unwrap();
    }

    #[test]
    fn so_do_their_gradients(problem in problems()) {
        problem.check(true).unwrap();
    }
}
