//! What a program can do to a tile.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::elementwise::{Binary, Dropout, Unary, choose};
use crate::matmul::Packed;
use crate::reduce::{Reduction, mark_extremes};
use crate::rows::copy_strided;
use crate::simd::{Float, with_simd};
use crate::strided::View;

/// An operation that makes each row of its result from that row of its operands. `bool`s are 0 and 1.
#[derive(Clone, Debug)]
pub enum Operation {
    /// The same numbers.
    Copy,
    /// A function of each element.
    Unary(Unary),
    /// A function of the elements of two operands of one width.
    Binary(Binary),
    /// The second operand where the first is not 0, else the third.
    Select,
    /// Dropout, by the rows' ids.
    Dropout(Dropout),
    /// Each element this many times.
    Repeat(usize),
    /// A rearrangement that leaves the first axis alone.
    View(View),
    /// The operands side by side.
    Concat {
        /// How many times in a row they take turns.
        groups: usize,
    },
    /// A reduction within the row, of `len` elements that are `stride` apart.
    #[allow(missing_docs)]
    Reduce {
        reduction: Reduction,
        len: usize,
        stride: usize,
    },
    /// 1 at the first element that attains each extreme of such a reduction.
    #[allow(missing_docs)]
    FirstExtreme {
        reduction: Reduction,
        len: usize,
        stride: usize,
    },
    /// The product with a matrix.
    Product(Arc<Packed>),
}

impl Operation {
    /// A name for people to read.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Copy => "Convert",
            Self::Unary(op) => op.label(),
            Self::Binary(op) => op.label(),
            Self::Select => "Select",
            Self::Dropout(_) => "Dropout",
            Self::Repeat(_) => "Broadcast",
            Self::View(_) => "Rearrange",
            Self::Concat { .. } => "Concat",
            Self::Reduce { .. } => "Reduce",
            Self::FirstExtreme { .. } => "FirstExtreme",
            Self::Product(_) => "MatMul",
        }
    }

    /// Computes the tile of `rows`, whose `ids` are their positions unless given.
    pub(super) fn apply<T: Float>(
        &self,
        operands: &[&[T]],
        rows: Range<usize>,
        ids: Option<&[u32]>,
        out: &mut [T],
    ) {
        let x = operands[0];
        match *self {
            Self::Copy => out.copy_from_slice(x),
            Self::Unary(op) => T::unary(op, x, out),
            Self::Binary(op) => T::binary(op, x, operands[1], out),
            Self::Select => choose(x, operands[1], operands[2], out),
            Self::Dropout(draw) => draw.apply(rows.clone(), ids, out.len() / rows.len(), x, out),
            Self::Repeat(times) => repeat(x, times, out),
            Self::View(ref view) => view.merged().read(x, 0, out),
            Self::Concat { groups } => {
                let count = rows.len() * groups;
                let mut at = 0;
                let out: &mut [u8] = cast_slice_mut(out);
                let stride = out.len() / count;
                for part in operands.iter().map(|part| cast_slice::<T, u8>(part)) {
                    let len = part.len() / count;
                    copy_strided(part, len, &mut out[at..], stride, len, count);
                    at += len;
                }
            }
            Self::Reduce {
                reduction,
                len,
                stride,
            } => T::reduce(reduction, x, len, stride, out),
            Self::FirstExtreme {
                reduction,
                len,
                stride,
            } => mark_extremes(reduction, x, len, stride, out),
            Self::Product(ref matrix) => matrix.multiply(x, out),
        }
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
