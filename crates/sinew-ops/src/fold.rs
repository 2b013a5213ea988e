//! The innermost loop of message passing: each node's row is accumulated in registers.

use std::ops::Range;

use fearless_simd::prelude::*;
use sinew_storage::internal::prefetch;

use crate::memory::{Runs, Stream};
use crate::reduce::Reduction;
use crate::rows::{IN_ORDER, POSITIONS_AHEAD};
use crate::segments::{Piece, Segments};
use crate::simd::{Float, load, load_up_to, splat, store_up_to, with_simd};

/// Lines that are accumulated at once: 8 of AVX2's 16 registers.
const MAX_LINES: usize = 4;
/// How far ahead to fetch the lines that are read, and the rows that are written.
const LINES_AHEAD: usize = 48;
const ROWS_AHEAD: usize = 4;
/// Edges in one turn of the loop, where a node has many and rows are narrow.
const TURN: usize = 8;

/// The reduction of some consecutive edges into their nodes' rows.
pub(crate) struct Fold<'a, T> {
    pub(crate) reduction: Reduction,
    pub(crate) segments: Segments<'a>,
    pub(crate) nodes: Range<usize>,
    pub(crate) edges: Range<usize>,
    /// Rows `stride` apart, which hold the columns being reduced, with a line to spare at the end.
    pub(crate) values: &'a [T],
    pub(crate) stride: usize,
    /// The row of each edge from the first on, and of later edges if those are to be prefetched.
    pub(crate) rows: &'a [u32],
    pub(crate) prefetches: bool,
    /// For each edge from the first on, a weight for each head; or none.
    pub(crate) weights: &'a [T],
    pub(crate) heads: usize,
    /// Whether the first node's row already holds the result of its earlier edges.
    pub(crate) resumes: bool,
    pub(crate) stream: Option<&'a Stream>,
}

impl<'a, T: Float> Fold<'a, T> {
    /// For `values` that are the rows of `edges` in order.
    pub(crate) fn in_order(
        reduction: Reduction,
        segments: Segments<'a>,
        piece: &Piece,
        values: &'a [T],
        stride: usize,
    ) -> Self {
        Self {
            reduction,
            segments,
            nodes: piece.nodes.clone(),
            edges: piece.edges.clone(),
            values,
            stride,
            rows: &IN_ORDER,
            prefetches: false,
            weights: &[],
            heads: 0,
            resumes: false,
            stream: None,
        }
    }

    /// Writes `columns` of the nodes' rows, which are `width` long. A node without edges gets 0.
    pub(crate) fn run(&self, columns: Range<usize>, width: usize, out: &mut [T]) {
        for first in columns.clone().step_by(MAX_LINES * T::LANES) {
            let values = &self.values[first - columns.start..];
            let block = first..columns.end.min(first + MAX_LINES * T::LANES);
            match block.len().div_ceil(T::LANES) {
                1 => self.block::<1>(values, block, width, out),
                2 => self.block::<2>(values, block, width, out),
                3 => self.block::<3>(values, block, width, out),
                _ => self.block::<MAX_LINES>(values, block, width, out),
            }
        }
    }

    fn block<const LINES: usize>(
        &self,
        values: &[T],
        columns: Range<usize>,
        width: usize,
        out: &mut [T],
    ) {
        macro_rules! fold {
            ($start:expr, $is_weighted:literal, |$simd:pat_param, $sum:ident, $new:ident, $weight:pat_param| $step:expr) => {
                with_simd!(simd => {
                    let $simd = simd;
                    self.accumulate::<_, LINES, $is_weighted>(simd, values, columns, width, out, $start, #[inline(always)] move |$sum, $new, $weight| $step)
                })
            };
        }
        // The bits of a NaN make one of whatever they are set in, and no number then beats it.
        macro_rules! extreme {
            ($start:expr, $beats:ident) => {
                fold!($start, false, |simd, best, new, _| {
                    let nan = new.is_nan().select(new, splat::<T, _>(simd, 0.0));
                    T::Line::from_bits(new.$beats(best).select(new, best).to_bits() | nan.to_bits())
                })
            };
        }
        match self.reduction {
            Reduction::Max => extreme!(f64::NEG_INFINITY, simd_gt),
            Reduction::Min => extreme!(f64::INFINITY, simd_lt),
            _ if self.heads == 0 => fold!(0.0, false, |_, sum, new, _| sum + new),
            _ => fold!(0.0, true, |simd, sum, new, weight| T::Line::splat(
                simd, weight
            )
            .mul_add(new, sum)),
        }
    }

    #[inline(always)]
    #[allow(clippy::too_many_arguments)]
    fn accumulate<S: Simd, const LINES: usize, const IS_WEIGHTED: bool>(
        &self,
        simd: S,
        values: &[T],
        columns: Range<usize>,
        width: usize,
        out: &mut [T],
        start: f64,
        step: impl Fn(T::Line<S>, T::Line<S>, T) -> T::Line<S>,
    ) {
        let Self {
            stride,
            rows,
            weights,
            heads,
            mut resumes,
            ..
        } = *self;
        let later_rows = rows
            .get(LINES_AHEAD / LINES..)
            .filter(|_| self.prefetches)
            .unwrap_or_default();
        let stream = self.stream.filter(|_| width.is_multiple_of(T::LANES));
        // Lanes past the last column hold the next row, and are never written.
        let runs = Runs::new(values, LINES * T::LANES);
        let weight_runs = Runs::new(weights, heads);
        let head: [usize; LINES] =
            std::array::from_fn(|line| (columns.start + line * T::LANES) * heads / width);
        // Among so many scattered reads, the processor misses that these are in order.
        let fetch_lists = |edge: usize| {
            prefetch(rows, edge + POSITIONS_AHEAD);
            if IS_WEIGHTED {
                prefetch(weights, (edge + POSITIONS_AHEAD) * heads);
            }
        };
        for (node, out) in self.nodes.clone().zip(out.chunks_exact_mut(width)) {
            let edges = self.segments.clip(node, &self.edges);
            let out = &mut out[columns.clone()];
            let mut sums = [splat::<T, S>(simd, if edges.is_empty() { 0.0 } else { start }); LINES];
            if std::mem::take(&mut resumes) {
                for (line, sum) in sums.iter_mut().enumerate() {
                    *sum = load_up_to(simd, &out[line * T::LANES..]);
                }
            }
            let mut edges = edges.start - self.edges.start..edges.end - self.edges.start;
            macro_rules! visit {
                ($edges:expr, $lines_ahead:expr, |$at:ident, $line:ident| $weight:expr) => {
                    let own = &rows[$edges];
                    let lines_ahead = $lines_ahead;
                    let later = if lines_ahead == 0 {
                        own
                    } else {
                        &later_rows[$edges]
                    };
                    for $at in 0..own.len() {
                        for line in 0..lines_ahead {
                            prefetch(values, later[$at] as usize * stride + line * T::LANES);
                        }
                        let row = runs.at(own[$at] as usize * stride);
                        for ($line, sum) in sums.iter_mut().enumerate() {
                            let weight = if IS_WEIGHTED { $weight } else { T::ONE };
                            *sum = step(*sum, load(simd, &row[$line * T::LANES..]), weight);
                        }
                    }
                };
                ($lines_ahead:expr) => {
                    visit!(edges.clone(), $lines_ahead, |at, line| weight_runs
                        .at((edges.start + at) * heads)[head[line]]);
                };
            }
            // A loop for each case, since a test for each edge would cost as much as its arithmetic.
            if edges.end > later_rows.len() {
                visit!(0);
            } else if !stride.is_multiple_of(T::LANES) {
                fetch_lists(edges.start);
                visit!(LINES + 1);
            } else {
                if LINES <= 2 && heads <= 1 && edges.len() >= 4 * TURN {
                    while edges.start + TURN <= edges.end {
                        let turn = edges.start..edges.start + TURN;
                        let weights = if IS_WEIGHTED {
                            &weights[turn.clone()]
                        } else {
                            weights
                        };
                        fetch_lists(turn.start);
                        visit!(turn.clone(), LINES, |at, line| weights[at]);
                        edges.start = turn.end;
                    }
                }
                fetch_lists(edges.start);
                visit!(LINES);
            }
            for (line, &sum) in sums.iter().enumerate() {
                if let Some(stream) = stream {
                    stream.line(sum.as_slice(), &mut out[line * T::LANES..]);
                } else {
                    prefetch(out, ROWS_AHEAD * width + line * T::LANES);
                    store_up_to::<T, S>(sum, &mut out[line * T::LANES..]);
                }
            }
        }
    }
}
