//! Reductions along one run of axes: `x` is groups of `len` slices of `stride` elements.

use fearless_simd::prelude::*;
use sinew_kernel::{AxisReduction, Reduction};
use sinew_storage::internal::{Array, for_each};
use sinew_storage::{DType, Result};

use crate::arithmetic::{Arithmetic, widened, with_working_type};
use crate::convert::convert;
use crate::simd::{Float, load_up_to, splat};

/// How many elements combine in a row before the rest starts a new block. Rounding errors grow with it.
const MAX_CHAIN: usize = 256;
/// Independent chains within one slice; enough to fill a vector.
const CHAINS: usize = 8;
/// Up to this length, adding one by one is quicker than adding across a vector.
const MAX_SCALAR_SUM: usize = 4;
const ELEMENTS_PER_PIECE: usize = 1 << 14;

/// Whether `new` takes the place of the extreme so far. The first NaN does, and a tie does not.
#[inline(always)]
pub(crate) fn prefers<T: Arithmetic>(reduction: Reduction, new: T, best: T) -> bool {
    let beats = if reduction == Reduction::Max {
        new > best
    } else {
        new < best
    };
    beats | (new.is_nan() & !best.is_nan())
}

/// Evaluates `$body` with `$combine` as the function of `$reduction`.
macro_rules! with_combiner {
    ($reduction:expr, $combine:ident => $body:expr) => {
        with_combiner!($reduction, $combine => $body; Sum plus, Product times, Max larger, Min smaller)
    };
    ($reduction:expr, $combine:ident => $body:expr; $($variant:ident $method:ident),+) => {
        match $reduction {
            $(Reduction::$variant => {
                #[inline(always)]
                fn $combine<A: Arithmetic>(a: A, b: A) -> A {
                    a.$method(b)
                }
                $body
            })+
        }
    };
}
pub(crate) use with_combiner;

/// Reduces groups of `x` into `out`; `len` is not 0. If `out` is shorter than `stride`, it gets the first
/// columns of the first group.
#[inline(always)]
pub(crate) fn block<T: Arithmetic>(
    reduction: Reduction,
    x: &[T],
    len: usize,
    stride: usize,
    out: &mut [T],
) {
    with_combiner!(reduction, combine => if stride == 1 {
        for (out, slice) in out.iter_mut().zip(x.chunks_exact(len)) {
            *out = fold_slice(slice, combine);
        }
    } else {
        for (out, group) in out.chunks_mut(stride).zip(x.chunks(len * stride)) {
            out.copy_from_slice(&group[..out.len()]);
            for slice in group.chunks(stride).skip(1) {
                for (out, &value) in out.iter_mut().zip(slice) {
                    *out = combine(*out, value);
                }
            }
        }
    });
}

#[inline(always)]
fn fold_slice<T: Copy>(slice: &[T], combine: impl Fn(T, T) -> T) -> T {
    let (mut result, rest) = match slice.as_chunks::<CHAINS>() {
        ([first, chunks @ ..], rest) => {
            let mut chains = *first;
            for chunk in chunks {
                for lane in 0..CHAINS {
                    chains[lane] = combine(chains[lane], chunk[lane]);
                }
            }
            for half in [4, 2, 1] {
                for lane in 0..half {
                    chains[lane] = combine(chains[lane], chains[lane + half]);
                }
            }
            (chains[0], rest)
        }
        _ => (slice[0], &slice[1..]),
    };
    for &value in rest {
        result = combine(result, value);
    }
    result
}

/// The sum of the first `len` values, given as lines by `line` and singly by `element`. Both a sum and
/// a dot product go through this, so a product that is stored before its sum gives the same bits as a fused one.
#[inline(always)]
fn sum_in_lines<T: Float, S: Simd>(
    simd: S,
    len: usize,
    line: impl Fn(usize) -> T::Line<S>,
    element: impl Fn(usize) -> T,
) -> T {
    if len <= MAX_SCALAR_SUM {
        return (1..len).fold(element(0), |sum, at| sum.plus(element(at)));
    }
    let last = (len - 1) / T::LANES * T::LANES;
    let lanes = T::Line::from_fn(simd, |lane| T::of(lane as f64));
    let is_within = lanes.simd_lt(T::of((len - last) as f64));
    let mut sums = is_within.select(line(last), splat::<T, S>(simd, 0.0));
    for start in (0..last / T::LANES).map(|line| line * T::LANES) {
        sums += line(start);
    }
    sums.reduce_sum()
}

/// The sum of the products of the first `len` elements of `a` and `b`. It is fastest if both go on to the end of a line.
#[inline(always)]
pub(crate) fn sum_of_products<T: Float, S: Simd>(simd: S, a: &[T], b: &[T], len: usize) -> T {
    sum_in_lines(
        simd,
        len,
        #[inline(always)]
        |start| load_up_to(simd, &a[start..]) * load_up_to(simd, &b[start..]),
        #[inline(always)]
        |at| a[at].times(b[at]),
    )
}

/// Sets `out` to the sums of consecutive runs of `len` floats.
#[inline(always)]
pub(crate) fn sum_runs<T: Float, S: Simd>(simd: S, x: &[T], len: usize, out: &mut [T]) {
    for (run, out) in out.iter_mut().enumerate() {
        // The slice goes on past this run, so that all runs but the last few can load whole vectors.
        let x = &x[run * len..];
        *out = sum_in_lines(
            simd,
            len,
            #[inline(always)]
            |start| load_up_to(simd, &x[start..]),
            #[inline(always)]
            |at| x[at],
        );
    }
}

fn reduce_as<T: Arithmetic>(
    reduction: Reduction,
    x: &Array,
    len: usize,
    stride: usize,
    dims: &[usize],
) -> Result<Array> {
    let mut out = Array::dirty(T::DTYPE, dims)?;
    if x.is_empty() {
        out.data_mut()
            .fill(T::truth(reduction == Reduction::Product));
        return Ok(out);
    }
    let data = x.data::<T>();
    let chain = if stride == 1 {
        MAX_CHAIN * CHAINS
    } else {
        MAX_CHAIN
    };
    if len > chain {
        let blocks = len.div_ceil(chain);
        let mut partial = Array::dirty(T::DTYPE, &[out.len() * blocks])?;
        let pieces = data
            .chunks(len * stride)
            .flat_map(|group| group.chunks(chain * stride));
        for_each(
            data.len(),
            pieces.zip(partial.data_mut().chunks_mut(stride)),
            |(block, out)| {
                T::reduce(reduction, block, block.len() / stride, stride, out);
            },
        );
        return reduce_as::<T>(reduction, &partial, blocks, stride, dims);
    }
    let per_piece = ELEMENTS_PER_PIECE.div_ceil(len).next_multiple_of(64);
    let groups = (per_piece / stride).max(1);
    let batches = out
        .data_mut::<T>()
        .chunks_mut(groups * stride)
        .zip(data.chunks(groups * len * stride));
    let pieces = batches.flat_map(|(out, x)| {
        out.chunks_mut(per_piece)
            .enumerate()
            .map(move |(piece, out)| (&x[piece * per_piece..], out))
    });
    for_each(data.len(), pieces, |(x, out)| {
        T::reduce(reduction, x, len, stride, out)
    });
    Ok(out)
}

/// Each group of `x` reduced to one slice, as `dims`.
pub(crate) fn reduce(along: AxisReduction, x: &Array, dims: &[usize]) -> Result<Array> {
    let AxisReduction {
        reduction,
        len,
        stride,
    } = along;
    let wide = widened(x)?;
    convert(
        &with_working_type!(x.dtype(), T => reduce_as::<T>(reduction, &wide, len, stride, dims))?,
        x.dtype(),
    )
}

/// The sum of the rows of `x`, with one row.
pub(crate) fn sum_rows(x: &Array) -> Result<Array> {
    let along = AxisReduction {
        reduction: Reduction::Sum,
        len: x.dims()[0],
        stride: x.width(),
    };
    if along.len == 1 {
        return Ok(x.clone().reshaped(&[1, along.stride]));
    }
    reduce(along, x, &[1, along.stride])
}

/// Calls `found` with the group, the slice and the column of each first extreme.
#[inline(always)]
fn find_extremes<T: Arithmetic>(
    along: AxisReduction,
    x: &[T],
    mut found: impl FnMut(usize, usize, usize),
) {
    let AxisReduction {
        reduction,
        len,
        stride,
    } = along;
    for (group, x) in x.chunks_exact(len * stride).enumerate() {
        for column in 0..stride {
            let value = |slice: usize| x[slice * stride + column];
            let best = (1..len).fold(0, |best, slice| {
                if prefers(reduction, value(slice), value(best)) {
                    slice
                } else {
                    best
                }
            });
            found(group, best, column);
        }
    }
}

/// Sets `out` to 1 at the first extreme of each reduction of `x`, and to 0 elsewhere.
pub(crate) fn mark_extremes<T: Arithmetic>(along: AxisReduction, x: &[T], out: &mut [T]) {
    let AxisReduction { len, stride, .. } = along;
    out.fill(T::zeroed());
    find_extremes(along, x, |group, best, column| {
        out[(group * len + best) * stride + column] = T::ONE
    });
}

/// True at the first extreme of each reduction of `x`.
pub(crate) fn first_extreme(along: AxisReduction, x: &Array) -> Result<Array> {
    let wide = widened(x)?;
    let mut marks = Array::dirty(wide.dtype(), x.dims())?;
    if !x.is_empty() {
        with_working_type!(x.dtype(), T => mark_extremes::<T>(along, wide.data(), marks.data_mut()));
    }
    convert(&marks, DType::Bool)
}

/// The slice that holds the first extreme of each reduction of `x`, as `i64` of `dims`.
pub(crate) fn arg_extreme(along: AxisReduction, x: &Array, dims: &[usize]) -> Result<Array> {
    let AxisReduction { len, stride, .. } = along;
    let wide = widened(x)?;
    let mut out = Array::dirty(DType::I64, dims)?;
    if x.is_empty() {
        return Ok(out);
    }
    let per_piece = ELEMENTS_PER_PIECE.div_ceil(len * stride) * stride;
    for_each(
        x.len(),
        out.data_mut::<i64>().chunks_mut(per_piece).enumerate(),
        |(piece, out)| {
            let elements = piece * per_piece * len..(piece * per_piece + out.len()) * len;
            let found = |group: usize, best: usize, column: usize| {
                out[group * stride + column] = best as i64
            };
            with_working_type!(x.dtype(), T => find_extremes::<T>(along, &wide.data()[elements], found));
        },
    );
    Ok(out)
}
