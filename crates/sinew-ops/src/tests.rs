//! Each SIMD kernel against a plain loop or ndarray, on every instruction set that this CPU has.

use ndarray::{Array2, Array3, Axis, s};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sinew_kernel::segments::{self, MAX_PIECE, Segments};
use sinew_kernel::{
    Arguments, AxisReduction, Binary, Instruction, MatrixShape, Opcode, Operation, Program, Read,
    Reduction, RowMap, Sink, Slot, Unary,
};
use sinew_storage::internal::Array;
use sinew_storage::{DType, Rng};

use crate::convert::convert;
use crate::rows::Source;
use crate::simd::testing::at_every_level;
use crate::{CPU, aggregate, elementwise, gather, matmul, reduce, tile};

const FLOATS: [DType; 2] = [DType::F32, DType::F64];

/// Small whole numbers, whose sums and products are exact in any order.
fn whole_numbers(dims: &[usize], dtype: DType, rng: &mut Rng) -> Array {
    let values: Vec<f64> = (0..dims.iter().product())
        .map(|_| rng.below(17) as f64 - 8.0)
        .collect();
    convert(&Array::from_slice(&values, dims).unwrap(), dtype).unwrap()
}

fn floats(x: &Array) -> Vec<f64> {
    convert(x, DType::F64).unwrap().to_vec().unwrap()
}

fn matrix(x: &Array) -> Array2<f64> {
    Array2::from_shape_vec((x.dims()[0], x.width()), floats(x)).unwrap()
}

/// A program under construction, with its inputs. Its one map is `rows`.
struct Builder<'a> {
    program: Program,
    inputs: Vec<Array>,
    rows: &'a [u32],
    segments: Option<Segments<'a>>,
}

impl<'a> Builder<'a> {
    fn new(float: DType, rows: &'a [u32], segments: Option<Segments<'a>>) -> Self {
        let program = Program {
            float,
            ids: None,
            instructions: Vec::new(),
            sinks: Default::default(),
        };
        Self {
            program,
            inputs: Vec::new(),
            rows,
            segments,
        }
    }

    fn input(&mut self, array: &Array) -> usize {
        self.inputs.push(array.clone());
        self.inputs.len() - 1
    }

    fn push(&mut self, opcode: Opcode, width: usize) -> Slot {
        self.program
            .instructions
            .push(Instruction { opcode, width });
        self.program.instructions.len() - 1
    }

    fn load(&mut self, array: &Array, is_gathered: bool) -> Slot {
        let read = Read {
            input: self.input(array),
            map: is_gathered.then_some(0),
        };
        self.push(Opcode::Load(read, array.dtype()), array.width())
    }

    fn apply(&mut self, operation: Operation, operands: &[Slot], width: usize) -> Slot {
        self.push(Opcode::Apply(operation, operands.into()), width)
    }

    /// The results of `sinks`, by the usual lowering or else on the tile evaluator alone.
    fn run(&mut self, sinks: &[Sink], only_tiles: bool) -> Vec<Array> {
        self.program.sinks = sinks.into();
        let arguments = Arguments {
            rows: self.rows.len(),
            inputs: &self.inputs,
            maps: &[RowMap {
                rows: self.rows,
                resident: None,
                ascends: false,
            }],
            draws: &[],
            segments: self.segments,
            resident_segments: None,
        };
        if only_tiles {
            return tile::run(
                &tile::Layout::new(&self.program, sinks.to_vec()),
                &arguments,
            )
            .unwrap();
        }
        CPU.execute(&self.program, &arguments).unwrap()
    }
}

fn fold(reduction: Reduction, values: impl Iterator<Item = f64>) -> f64 {
    let combine = |a: f64, b: f64| match reduction {
        Reduction::Sum => a + b,
        Reduction::Product => a * b,
        Reduction::Max => a.max(b),
        Reduction::Min => a.min(b),
    };
    values.reduce(combine).unwrap_or(0.0)
}

fn reductions() -> impl Strategy<Value = Reduction> {
    prop::sample::select(&[Reduction::Sum, Reduction::Max, Reduction::Min][..])
}

/// Offsets with empty nodes and one hub, and a row below `rows` for each edge.
fn graph(rows: usize, rng: &mut Rng) -> (Vec<usize>, Vec<u32>) {
    let mut offsets = vec![0];
    for node in 0..40 {
        offsets.push(
            offsets[node]
                + if node == 11 {
                    MAX_PIECE + 9
                } else {
                    rng.below(4) * rng.below(20)
                },
        );
    }
    let ids = (0..offsets[40]).map(|_| rng.below(rows) as u32).collect();
    (offsets, ids)
}

#[test]
fn transcendental_functions_are_accurate_over_their_whole_range() {
    let specials = [
        0.0,
        1e-310,
        1e-42,
        1e-30,
        1e-8,
        1.0,
        88.7,
        89.0,
        709.7,
        710.0,
        1e30,
        3.4e38,
        f64::MAX,
    ];
    let turns = (0..6000)
        .step_by(7)
        .map(|turn| f64::from(turn) * std::f64::consts::FRAC_PI_2);
    let near_one = (0..3000).map(|step| f64::from(step) * 0.001);
    let specials = specials
        .into_iter()
        .chain([f64::INFINITY, f64::NAN])
        .chain(turns)
        .chain(near_one);
    let grid = (0..3000)
        .map(|step| f64::from(step) * 0.0337)
        .chain((0..800).map(f64::from))
        .chain(specials);
    let grid: Vec<f64> = grid.flat_map(|x| [x, -x]).collect();
    let sigmoid: fn(f64) -> f64 = |x| 1.0 / (1.0 + (-x).exp());
    let functions = [
        (Unary::Sigmoid, sigmoid),
        (Unary::Exp, f64::exp),
        (Unary::Expm1, f64::exp_m1),
        (Unary::Tanh, f64::tanh),
        (Unary::Erf, libm::erf),
        (Unary::Log, f64::ln),
        (Unary::Log1p, f64::ln_1p),
        (Unary::Softplus, |x| {
            if x > 0.0 {
                x + (-x).exp().ln_1p()
            } else {
                x.exp().ln_1p()
            }
        }),
        (Unary::Sin, f64::sin),
        (Unary::Cos, f64::cos),
    ];
    at_every_level(|| {
        for (dtype, epsilon, tiny) in [
            (DType::F32, f32::EPSILON.into(), 4e-38),
            (DType::F64, f64::EPSILON, 7e-308),
        ] {
            let x = convert(&Array::from_slice(&grid, &[grid.len()]).unwrap(), dtype).unwrap();
            for (op, exact) in functions {
                let exact: Vec<f64> = floats(&x).into_iter().map(exact).collect();
                let want =
                    floats(&convert(&Array::from_slice(&exact, x.dims()).unwrap(), dtype).unwrap());
                for ((got, want), x) in floats(&elementwise::unary(op, &x).unwrap())
                    .into_iter()
                    .zip(want)
                    .zip(&grid)
                {
                    let is_close =
                        want.is_finite() && (got - want).abs() <= 3.0 * epsilon * want.abs() + tiny;
                    assert!(
                        ((is_close || got == want)
                            && got.is_sign_negative() == want.is_sign_negative())
                            || (got.is_nan() && want.is_nan()),
                        "{op:?}({x}) in {dtype} is {got}, not {want}"
                    );
                }
            }
        }
    });
}

#[test]
fn slabs_give_the_same_sums_as_whole_rows() {
    let rng = &mut Rng::new(0);
    let rows = 20_000;
    let width = 170;
    let x = whole_numbers(&[rows, width], DType::F32, rng);
    let ids: Vec<u32> = (0..9 * rows).map(|_| rng.below(rows) as u32).collect();
    let offsets: Vec<usize> = (0..=rows).map(|node| 9 * node).collect();
    let segments = Segments {
        offsets: &offsets,
        pieces: &segments::cut(&offsets),
    };
    let source = |is_scattered| Source {
        array: &x,
        rows: Some(&ids),
        is_scattered,
    };
    assert!(
        aggregate::slabs_pay(source(true), ids.len())
            && !aggregate::slabs_pay(source(false), ids.len())
    );
    let sum = |is_scattered| {
        aggregate::aggregate(Reduction::Sum, source(is_scattered), None, segments).unwrap()
    };
    assert!(sum(true).data::<f32>() == sum(false).data::<f32>());
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() })]

    #[test]
    fn aggregation_matches_a_plain_loop(reduction in reductions(), width in 1..90usize, heads in 0..3usize, seed: u64) {
        let rng = &mut Rng::new(seed);
        let heads = if reduction == Reduction::Sum { heads } else { 0 };
        let width = if heads == 2 || seed % 3 == 0 { width.next_multiple_of(heads.max(1) * 16) } else { width };
        let (offsets, ids) = graph(30, rng);
        let segments = Segments { offsets: &offsets, pieces: &segments::cut(&offsets) };
        for dtype in FLOATS {
            let x = whole_numbers(&[30, width], dtype, rng);
            let weights = whole_numbers(&[30, heads], dtype, rng);
            let values = floats(&x);
            let factors = floats(&weights);
            let message = |edge: usize, column: usize| {
                let row = ids[edge] as usize;
                values[row * width + column] * if heads == 0 { 1.0 } else { factors[row * heads + column * heads / width] }
            };
            let node = |at: usize| fold(reduction, (offsets[at / width]..offsets[at / width + 1]).map(|edge| message(edge, at % width)));
            let want: Vec<f64> = (0..40 * width).map(node).collect();
            at_every_level(|| {
                let mut builder = Builder::new(dtype, &ids, Some(segments));
                let mut messages = builder.load(&x, true);
                if let Some(times) = width.checked_div(heads) {
                    let narrow = builder.load(&weights, true);
                    let wide = builder.apply(Operation::Repeat(times), &[narrow], width);
                    messages = builder.apply(Operation::Binary(Binary::Multiply), &[messages, wide], width);
                }
                for only_tiles in [false, true] {
                    assert_eq!(floats(&builder.run(&[Sink::Segments(messages, reduction)], only_tiles)[0]), want);
                }
                if reduction.is_extreme() {
                    let first_extreme = |at: usize| {
                        let mut edges = offsets[at / width]..offsets[at / width + 1];
                        edges.find(|&edge| message(edge, at % width) == want[at]).unwrap_or(0) as f64
                    };
                    let argmax = builder.run(&[Sink::Argmax(messages, reduction)], true);
                    assert_eq!(floats(&argmax[0]), Vec::from_iter((0..40 * width).map(first_extreme)));
                }
            });
        }
    }

    #[test]
    fn scatters_match_a_plain_loop(groups in 1..3usize, size in 1..3000usize, count in 1..30_000usize, len in 1..12usize, seed: u64) {
        let rng = &mut Rng::new(seed);
        let ids: Vec<usize> = (0..count).map(|_| rng.below(size)).collect();
        let [target, values] = [size, count].map(|rows| whole_numbers(&[groups, rows, len], DType::F32, rng));
        for reduction in [None, Some(Reduction::Sum)] {
            let mut got = target.clone();
            let mut want = floats(&target);
            for (at, value) in floats(&values).into_iter().enumerate() {
                let old = &mut want[(at / len / count * size + ids[at / len % count]) * len + at % len];
                *old = if reduction.is_some() { *old + value } else { value };
            }
            let indices = Array::from_slice(&Vec::from_iter(ids.iter().map(|&id| id as u64)), &[count]).unwrap();
            gather::scatter(&mut got, 1, &indices, &values, reduction).unwrap();
            assert!(floats(&got) == want);
        }
    }

    #[test]
    fn edge_softmax_matches_a_plain_loop(width in 1..20usize, seed: u64) {
        let rng = &mut Rng::new(seed);
        let (offsets, ids) = graph(1, rng);
        let segments = Segments { offsets: &offsets, pieces: &segments::cut(&offsets) };
        let x = whole_numbers(&[ids.len(), width], DType::F64, rng);
        let mut want: Vec<f64> = floats(&x).into_iter().map(f64::exp).collect();
        for (edges, column) in offsets.windows(2).flat_map(|ends| (0..width).map(|column| (ends[0]..ends[1], column))) {
            let sum: f64 = edges.clone().map(|edge| want[edge * width + column]).sum();
            edges.for_each(|edge| want[edge * width + column] /= sum);
        }
        at_every_level(|| {
            let mut builder = Builder::new(DType::F64, &ids, Some(segments));
            let scores = builder.load(&x, false);
            let got = floats(&builder.run(&[Sink::Softmax(scores)], true)[0]);
            assert!(got.iter().zip(&want).all(|(got, want)| (got - want).abs() <= 1e-12 * want));
        });
    }

    #[test]
    fn one_pass_fills_a_product_its_outer_product_a_total_and_sums_by_key(
        rows in 1..500usize,
        depth in prop_oneof![1..40usize, 250..300usize],
        columns in 1..40usize,
        heads in 1..4usize,
        seed: u64,
    ) {
        let rng = &mut Rng::new(seed);
        let keys: Vec<u32> = (0..rows).map(|_| rng.below(3) as u32).collect();
        for dtype in FLOATS {
            let a = whole_numbers(&[rows, heads * depth], dtype, rng);
            let g = whole_numbers(&[rows, heads * columns], dtype, rng);
            let weights = whole_numbers(&[heads * depth, columns], dtype, rng);
            let mut product = Array2::zeros((rows, heads * columns));
            let mut outer = Array2::zeros((heads * depth, columns));
            for head in 0..heads {
                let inputs = head * depth..(head + 1) * depth;
                let outputs = head * columns..(head + 1) * columns;
                let left = matrix(&a).slice_move(s![.., inputs.clone()]);
                product.slice_mut(s![.., outputs.clone()]).assign(&left.dot(&matrix(&weights).slice(s![inputs.clone(), ..])));
                outer.slice_mut(s![inputs, ..]).assign(&left.t().dot(&matrix(&g).slice(s![.., outputs])));
            }
            let one_hot = Array2::from_shape_fn((3, rows), |(key, row)| f64::from(keys[row] as usize == key));
            at_every_level(|| {
                let mut builder = Builder::new(dtype, &keys, None);
                let left = builder.load(&a, false);
                let right = builder.load(&g, false);
                let shape = MatrixShape { depth, columns, transposed: false };
                let times = Operation::Product { matrix: builder.input(&weights), shape, heads };
                let value = builder.apply(times, &[left], heads * columns);
                let sinks = [
                    Sink::Store(value, dtype),
                    Sink::Outer { a: left, b: right, left: depth, right: columns, heads },
                    Sink::Total(value),
                    Sink::SumByKey { value, map: 0, keys: 3 },
                ];
                let results = builder.run(&sinks, false);
                assert_eq!(matrix(&results[0]), product);
                assert_eq!(floats(&results[1]), Vec::from_iter(outer.iter().copied()));
                assert_eq!(floats(&results[2]), product.sum_axis(Axis(0)).to_vec());
                assert_eq!(floats(&results[3]), Vec::from_iter(one_hot.dot(&product).iter().copied()));
            });
        }
    }

    #[test]
    fn batched_products_match_ndarray(
        batch in 1..4usize,
        [rows, depth, columns] in prop_oneof![[1..9usize, 1..40usize, 1..40usize], [120..140usize, 60..80usize, 60..80usize]],
        [transpose_left, transpose_right, shares_right] in any::<[bool; 3]>(),
        seed: u64,
    ) {
        let rng = &mut Rng::new(seed);
        for dtype in [DType::F32, DType::F64, DType::I32] {
            let mut side = |count: usize, rows: usize, columns: usize, transposed: bool| {
                let dims = if transposed { [count, columns, rows] } else { [count, rows, columns] };
                let elements = whole_numbers(&dims, dtype, rng);
                let reference = Array3::from_shape_vec(dims, floats(&elements)).unwrap();
                (elements, reference.permuted_axes(if transposed { [0, 2, 1] } else { [0, 1, 2] }))
            };
            let (a, left) = side(batch, rows, depth, transpose_left);
            let (b, right) = side(if shares_right { 1 } else { batch }, depth, columns, transpose_right);
            let b = if shares_right { b.clone().reshaped(&b.dims()[1..]) } else { b };
            let product = |number| left.index_axis(Axis(0), number).dot(&right.index_axis(Axis(0), number % right.dim().0));
            let want: Vec<f64> = (0..batch).flat_map(|number| Vec::from_iter(product(number).iter().copied())).collect();
            at_every_level(|| {
                let got = matmul::multiply(&a, transpose_left, &b, transpose_right, &[batch, rows, columns]);
                assert_eq!(floats(&got.unwrap()), want);
            });
        }
    }

    #[test]
    fn fused_instructions_give_the_bits_of_separate_ones(heads in 1..4usize, len in 1..70usize, seed: u64) {
        let rng = &mut Rng::new(seed);
        let len = if seed % 2 == 0 { len.next_multiple_of(16) } else { len };
        let width = heads * len;
        let (offsets, ids) = graph(30, rng);
        let segments = Segments { offsets: &offsets, pieces: &segments::cut(&offsets) };
        for dtype in FLOATS {
            let mut fractions = |dims: &[usize]| convert(&crate::random::normal(dims, rng.next_u64()).unwrap(), dtype).unwrap();
            let nodes = fractions(&[30, width]);
            let weights = fractions(&[ids.len(), heads]);
            at_every_level(|| {
                let sum = Operation::Reduce(AxisReduction { reduction: Reduction::Sum, len, stride: 1 });
                let mut fused = Builder::new(dtype, &ids, Some(segments));
                let rows = fused.load(&nodes, true);
                let narrow = fused.load(&weights, false);
                let wide = fused.apply(Operation::Repeat(len), &[narrow], width);
                let product = fused.apply(Operation::Binary(Binary::Multiply), &[rows, wide], width);
                let dot = fused.apply(sum.clone(), &[product], heads);
                let mut separate = Builder::new(dtype, &ids, Some(segments));
                let stored = separate.load(&fused.run(&[Sink::Store(product, dtype)], true)[0], false);
                let sums = separate.apply(sum, &[stored], heads);
                let sinks = |product, dot| [Sink::Segments(product, Reduction::Sum), Sink::Store(dot, dtype), Sink::Total(product)];
                for (a, b) in sinks(product, dot).into_iter().zip(sinks(stored, sums)) {
                    assert!(fused.run(&[a], false)[0].data::<u8>() == separate.run(&[b], false)[0].data::<u8>(), "{a:?}");
                }
            });
        }
    }

    #[test]
    fn reductions_match_a_plain_loop(
        reduction in reductions(),
        (groups, len, stride) in prop_oneof![(1..40usize, 1..40usize, 1..4usize), (1..3usize, 200..5000usize, 1..4usize), (1..3usize, 1..70usize, 200..700usize)],
        seed: u64,
    ) {
        for dtype in [DType::F32, DType::F64, DType::I32] {
            let x = whole_numbers(&[groups, len, stride], dtype, &mut Rng::new(seed));
            let values = floats(&x);
            let result = |at: usize| fold(reduction, (0..len).map(|k| values[(at / stride * len + k) * stride + at % stride]));
            let want: Vec<f64> = (0..groups * stride).map(result).collect();
            at_every_level(|| assert_eq!(floats(&reduce::reduce(AxisReduction { reduction, len, stride }, &x, &[groups, stride]).unwrap()), want));
        }
    }

    #[test]
    fn broadcasting_matches_a_plain_loop(dims in [1..30usize, 1..30usize, 1..70usize], repeated: [[bool; 3]; 2], seed: u64) {
        let rng = &mut Rng::new(seed);
        let own = repeated.map(|repeated| [0, 1, 2].map(|axis| if repeated[axis] { 1 } else { dims[axis] }));
        let [a, b] = own.map(|dims| whole_numbers(&dims, DType::F32, rng));
        let values = [floats(&a), floats(&b)];
        let element = |side: usize, at: usize| {
            let coordinates = [at / dims[2] / dims[1], at / dims[2] % dims[1], at % dims[2]];
            values[side][(0..3).fold(0, |flat, axis| flat * own[side][axis] + coordinates[axis] % own[side][axis])]
        };
        let want: Vec<f64> = (0..dims.iter().product()).map(|at| element(0, at) - element(1, at)).collect();
        at_every_level(|| assert_eq!(floats(&elementwise::binary(Binary::Subtract, &a, &b, &dims).unwrap()), want));
    }
}
