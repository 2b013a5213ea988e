//! The operations that need nothing but their operands' tiles.

use bytemuck::{cast_slice, cast_slice_mut};
use sinew_kernel::Operation;

use crate::elementwise::choose;
use crate::reduce::mark_extremes;
use crate::rows::copy_strided;
use crate::simd::{Float, with_simd};
use crate::strided;

/// Computes a tile of `rows` rows.
pub(super) fn apply<'a, T: Float>(
    operation: &Operation,
    mut operands: impl Iterator<Item = &'a [T]>,
    rows: usize,
    out: &mut [T],
) {
    let mut next = || operands.next().expect("an operation has all its operands");
    match *operation {
        Operation::Copy => out.copy_from_slice(next()),
        Operation::Unary(function) => T::unary(function, next(), out),
        Operation::Binary(function) => T::binary(function, next(), next(), out),
        Operation::Select => choose(next(), next(), next(), out),
        Operation::Repeat(times) => repeat(next(), times, out),
        Operation::View(ref view) => strided::read(view, next(), 0, out),
        Operation::Concat { groups } => interleave(operands, rows * groups, out),
        Operation::Reduce(along) => {
            T::reduce(along.reduction, next(), along.len, along.stride, out)
        }
        Operation::FirstExtreme(along) => mark_extremes(along, next(), out),
        Operation::Dropout(_) | Operation::Product { .. } | Operation::RowProduct { .. } => {
            unreachable!("the machine runs {} itself", operation.label())
        }
    }
}

/// Cuts each part into `count` runs, and writes one run of each in turn.
fn interleave<'a, T: Float>(parts: impl Iterator<Item = &'a [T]>, count: usize, out: &mut [T]) {
    let out: &mut [u8] = cast_slice_mut(out);
    let stride = out.len() / count;
    let mut at = 0;
    for part in parts.map(cast_slice::<T, u8>) {
        let len = part.len() / count;
        copy_strided(part, len, &mut out[at..], stride, len, count);
        at += len;
    }
}

fn repeat<T: Float>(x: &[T], times: usize, out: &mut [T]) {
    const CHUNK: usize = 8;
    with_simd!(_ => for (&value, run) in x.iter().zip(out.chunks_exact_mut(times)) {
        match run.last_chunk_mut::<CHUNK>() {
            Some(last) => *last = [value; CHUNK],
            None => run.fill(value),
        }
        for chunk in run.as_chunks_mut::<CHUNK>().0 {
            *chunk = [value; CHUNK];
        }
    });
}
