//! Each SIMD kernel against a plain loop, on every instruction set that this CPU has.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sinew_storage::internal::Array;
use sinew_storage::{DType, Rng};

use crate::convert::convert;
use crate::elementwise::{self, Binary, Unary};
use crate::matmul::{self, Packed};
use crate::reduce::{self, Reduction};
use crate::rows::Source;
use crate::segments::{self, PIECE, Segments};
use crate::simd::testing::at_every_level;
use crate::tile::{Operation, Program, Sink};
use crate::{aggregate, gather, layout};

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

fn in_order(array: &Array) -> Source<'_> {
    Source {
        array,
        rows: None,
        is_scattered: false,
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
                    PIECE + 9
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

#[test]
fn one_giant_hub_is_cut_into_many_pieces() {
    let pieces = segments::cut(&[0, 1, 1_000_001, 1_000_002]);
    assert!(pieces.len() > 200 && pieces.iter().all(|piece| piece.edges.len() <= PIECE));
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
            let source = |array| Source { array, rows: Some(&ids), is_scattered: true };
            at_every_level(|| {
                let tuned = aggregate::aggregate(reduction, source(&x), (heads > 0).then(|| source(&weights)), segments);
                assert_eq!(floats(&tuned.unwrap()), want);
                let repeat = Operation::Repeat(width / heads.max(1));
                let multiply = Operation::Binary(Binary::Multiply);
                let mut program = Program::new(dtype, ids.len(), None);
                let mut values = program.load(source(&x));
                if heads > 0 {
                    let narrow = program.load(source(&weights));
                    let wide = program.apply(&repeat, [narrow], width);
                    values = program.apply(&multiply, [values, wide], width);
                }
                for winners in [false, reduction.is_extreme()] {
                    let (results, _) = program.run(&Sink::Segments { values, reduction, segments, winners }).unwrap();
                    assert_eq!(floats(&results[0]), want);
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
            gather::scatter(&mut got, 1, &ids, &values, reduction).unwrap();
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
            let mut program = Program::new(DType::F64, ids.len(), None);
            let scores = program.load(in_order(&x));
            let got = floats(&program.run(&Sink::Softmax { scores, segments }).unwrap().0[0]);
            assert!(got.iter().zip(&want).all(|(got, want)| (got - want).abs() <= 1e-12 * want));
        });
    }

    #[test]
    fn products_match_a_plain_loop(rows in 1..250usize, depth in 1..40usize, columns in 1..40usize, seed: u64) {
        let rng = &mut Rng::new(seed);
        for dtype in FLOATS {
            let a = whole_numbers(&[rows, depth], dtype, rng);
            let b = whole_numbers(&[depth, columns], dtype, rng);
            let left = floats(&a);
            let right = floats(&b);
            let entry = |at: usize| (0..depth).map(|k| left[at / columns * depth + k] * right[k * columns + at % columns]).sum();
            let product: Vec<f64> = (0..rows * columns).map(entry).collect();
            let entry = |at: usize| (0..rows).map(|k| left[k * depth + at / columns] * product[k * columns + at % columns]).sum();
            let outer: Vec<f64> = (0..depth * columns).map(entry).collect();
            let squares: Vec<f64> = left.chunks(depth).map(|row| row.iter().map(|x| x * x).sum()).collect();
            at_every_level(|| {
                let transposed = Packed::new(&layout::transpose(&b, &[1, 0]).unwrap(), true).unwrap();
                assert_eq!(floats(&matmul::by_packed(&a, &transposed, &[rows, columns]).unwrap()), product);
                let times_b = Operation::Product(Arc::new(Packed::new(&b, false).unwrap()));
                let multiply = Operation::Binary(Binary::Multiply);
                let sum = Operation::Reduce { reduction: Reduction::Sum, len: depth, stride: 1 };
                let mut program = Program::new(dtype, rows, None);
                let a = program.load(in_order(&a));
                let b = program.apply(&times_b, [a], columns);
                let squared = program.apply(&multiply, [a, a], depth);
                let dot = program.apply(&sum, [squared], 1);
                program.keep(dot, dtype);
                let (results, kept) = program.run(&Sink::Outer { a, b, left: depth, right: columns }).unwrap();
                assert_eq!((floats(&results[0]), floats(&kept[0])), (outer.clone(), squares.clone()));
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
            at_every_level(|| assert_eq!(floats(&reduce::reduce(reduction, &x, len, stride, &[groups, stride]).unwrap()), want));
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
