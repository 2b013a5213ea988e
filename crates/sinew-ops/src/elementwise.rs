//! Element-wise operations. The inner loops here also serve the tile evaluator.

mod dropout;
mod exponential;
pub(crate) mod float;
pub(crate) mod integer;
mod logarithm;
mod sine;

use std::borrow::Cow;
use std::hint::select_unpredictable;

pub(crate) use dropout::{drop_rows, dropout};
use sinew_kernel::{Binary, Unary, View};
use sinew_storage::internal::{Array, ensure, for_each_with};
use sinew_storage::{DType, Result};

use crate::arithmetic::{Arithmetic, narrowed, widened, with_working_type, working_type};
use crate::convert::convert;
use crate::simd::with_simd;
use crate::strided;

const BLOCK: usize = 2048;
const BLOCKS_PER_PIECE: usize = 8;
/// Calling a kernel for fewer elements costs more than copying them.
const MIN_RUN: usize = 32;

type Kernel<'a, T> = &'a (dyn Fn(&[&[T]], &mut [T]) + Sync);

/// Calls `kernel` on blocks of `inputs`, broadcast to `dims`, and of the result.
fn zip_blocks<T: Arithmetic>(
    inputs: &[Cow<Array>],
    dims: &[usize],
    kernel: Kernel<T>,
) -> Result<Array> {
    let mut out = Array::dirty(T::DTYPE, dims)?;
    let len = out.len();
    if len <= BLOCK * BLOCKS_PER_PIECE
        && let Some(run) = run_length(inputs, dims, len)
    {
        // Most small operations need neither threads nor a copy of what is broadcast.
        let whole: [&[T]; 3] =
            std::array::from_fn(|input| inputs.get(input).map_or(&[][..], |x| x.data()));
        for (start, out) in (0..).step_by(run).zip(out.data_mut().chunks_mut(run)) {
            // An input of one row ends before the second run, and is then read whole again.
            kernel(&whole.map(|x| x.get(start..start + run).unwrap_or(x)), out);
        }
        return Ok(out);
    }
    let views: [_; 3] = std::array::from_fn(|input| {
        inputs
            .get(input)
            .filter(|x| x.len() != len)
            .map(|x| View::of(x.dims()).broadcast(dims).merged())
    });
    let scratch = || {
        views
            .each_ref()
            .map(|view| vec![T::zeroed(); if view.is_some() { len.min(BLOCK) } else { 0 }])
    };
    let pieces = out
        .data_mut::<T>()
        .chunks_mut(BLOCK * BLOCKS_PER_PIECE)
        .enumerate();
    for_each_with(len, pieces, scratch, |scratch, (piece, out)| {
        for (block, out) in (piece * BLOCKS_PER_PIECE..).zip(out.chunks_mut(BLOCK)) {
            let mut blocks: [&[T]; 3] = [&[]; 3];
            for (((x, view), scratch), slot) in inputs
                .iter()
                .zip(&views)
                .zip(scratch.iter_mut())
                .zip(&mut blocks)
            {
                *slot = match view {
                    Some(view) => {
                        strided::read(view, x.data(), block * BLOCK, &mut scratch[..out.len()]);
                        &scratch[..out.len()]
                    }
                    None => &x.data()[block * BLOCK..][..out.len()],
                };
            }
            kernel(&blocks, out);
        }
    });
    Ok(out)
}

/// The length of the runs in which every input can be read where it is: all `len` elements, or one row if some
/// inputs are a single row, as a bias is.
fn run_length(inputs: &[Cow<Array>], dims: &[usize], len: usize) -> Option<usize> {
    let mut broadcast = inputs.iter().filter(|x| x.len() != len).peekable();
    if broadcast.peek().is_none() {
        return Some(len.max(1));
    }
    let width = *dims.last().filter(|&&width| width >= MIN_RUN)?;
    broadcast
        .all(|x| x.len() == width && x.dims().last() == Some(&width))
        .then_some(width)
}

/// `op` on each element.
pub(crate) fn unary(op: Unary, x: &Array) -> Result<Array> {
    let inputs = [widened(x)?];
    let out = with_working_type!(x.dtype(), T => zip_blocks(&inputs, x.dims(), &|x, out| T::unary(op, x[0], out)))?;
    narrowed(out, x.dtype())
}

/// `op` on each pair of elements, with both sides broadcast to `dims`.
pub(crate) fn binary(op: Binary, a: &Array, b: &Array, dims: &[usize]) -> Result<Array> {
    let dtype = a.dtype();
    let inputs = [widened(a)?, widened(b)?];
    if dtype.is_integer() && !dims.contains(&0) {
        let divides = matches!(op, Binary::Divide | Binary::DivideTruncating);
        ensure!(
            !(divides && convert(b, DType::Bool)?.data::<u8>().contains(&0)),
            Input,
            "an integer is divided by 0"
        );
        let has_negative =
            || inputs[1].dtype() == DType::I64 && inputs[1].data::<i64>().iter().any(|&b| b < 0);
        ensure!(
            !(op == Binary::Power && has_negative()),
            Input,
            "an integer is raised to a negative power"
        );
    }
    let out = with_working_type!(dtype, T => zip_blocks(&inputs, dims, &|x, out| T::binary(op, x[0], x[1], out)))?;
    narrowed(
        out,
        if op.is_comparison() {
            DType::Bool
        } else {
            dtype
        },
    )
}

/// `a` where `condition` holds and else `b`, all broadcast to `dims`.
pub(crate) fn select(condition: &Array, a: &Array, b: &Array, dims: &[usize]) -> Result<Array> {
    let inputs = [
        Cow::Owned(convert(condition, working_type(a.dtype()))?),
        widened(a)?,
        widened(b)?,
    ];
    let out = with_working_type!(a.dtype(), T => zip_blocks::<T>(&inputs, dims, &|x, out| choose(x[0], x[1], x[2], out)))?;
    narrowed(out, a.dtype())
}

pub(crate) fn choose<T: Arithmetic>(condition: &[T], a: &[T], b: &[T], out: &mut [T]) {
    with_simd!(_ => for (((out, &condition), &a), &b) in out.iter_mut().zip(condition).zip(a).zip(b) {
        *out = select_unpredictable(condition == T::zeroed(), b, a);
    });
}

#[inline(always)]
fn map<T: Copy>(x: &[T], out: &mut [T], function: impl Fn(T) -> T) {
    for (out, &x) in out.iter_mut().zip(x) {
        *out = function(x);
    }
}

#[inline(always)]
fn map_pairs<T: Copy>(a: &[T], b: &[T], out: &mut [T], function: impl Fn(T, T) -> T) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = function(a, b);
    }
}

/// The operations that are written the same for floats and integers.
#[inline(always)]
fn common_binary<T: Arithmetic>(op: Binary, a: &[T], b: &[T], out: &mut [T]) {
    match op {
        Binary::Add => map_pairs(a, b, out, T::plus),
        Binary::Multiply | Binary::And => map_pairs(a, b, out, T::times),
        Binary::Maximum | Binary::Or => map_pairs(a, b, out, T::larger),
        Binary::Minimum => map_pairs(a, b, out, T::smaller),
        Binary::Gate => map_pairs(a, b, out, |a, b| {
            select_unpredictable(b <= T::zeroed(), T::zeroed(), a)
        }),
        Binary::Equal => map_pairs(a, b, out, |a, b| T::truth(a == b)),
        Binary::NotEqual => map_pairs(a, b, out, |a, b| T::truth(a != b)),
        Binary::Less => map_pairs(a, b, out, |a, b| T::truth(a < b)),
        Binary::LessEqual => map_pairs(a, b, out, |a, b| T::truth(a <= b)),
        Binary::Greater => map_pairs(a, b, out, |a, b| T::truth(a > b)),
        Binary::GreaterEqual => map_pairs(a, b, out, |a, b| T::truth(a >= b)),
        Binary::Subtract | Binary::Divide | Binary::DivideTruncating | Binary::Power => {
            unreachable!("{op:?} differs between floats and integers")
        }
    }
}
