//! The innermost loop of message passing: each node's row is accumulated in registers.

use std::marker::PhantomData;
use std::ops::Range;

use fearless_simd::prelude::*;
use sinew_kernel::Reduction;
use sinew_kernel::segments::{Piece, Segments};
use sinew_storage::internal::prefetch;

use crate::memory::{Runs, Stream};
use crate::rows::{IN_ORDER, POSITIONS_AHEAD};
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

    /// Reduces one block of `LINES` lines of columns, with the loop that is compiled for this reduction.
    fn block<const LINES: usize>(
        &self,
        values: &[T],
        columns: Range<usize>,
        width: usize,
        out: &mut [T],
    ) {
        macro_rules! fold_with {
            ($combiner:ty) => {
                with_simd!(simd => {
                    ColumnBlock::<T, _, $combiner, LINES>::new(simd, self, values, columns, width).fold(out)
                })
            };
        }
        match self.reduction {
            Reduction::Max => fold_with!(Extreme<true>),
            Reduction::Min => fold_with!(Extreme<false>),
            _ if self.heads == 0 => fold_with!(Sum<false>),
            _ => fold_with!(Sum<true>),
        }
    }
}

/// How an edge's line joins its node's.
trait Combiner {
    /// The value that joining leaves any other as it is.
    const IDENTITY: f64;
    const IS_WEIGHTED: bool;

    fn join<T: Float, S: Simd>(simd: S, old: T::Line<S>, new: T::Line<S>, weight: T) -> T::Line<S>;
}

struct Sum<const IS_WEIGHTED: bool>;

impl<const IS_WEIGHTED: bool> Combiner for Sum<IS_WEIGHTED> {
    const IDENTITY: f64 = 0.0;
    const IS_WEIGHTED: bool = IS_WEIGHTED;

    /// The product is rounded before it is added, so a message that was stored first gives the same bits.
    #[inline(always)]
    fn join<T: Float, S: Simd>(_: S, old: T::Line<S>, new: T::Line<S>, weight: T) -> T::Line<S> {
        if IS_WEIGHTED {
            old + new * weight
        } else {
            old + new
        }
    }
}

struct Extreme<const IS_MAX: bool>;

impl<const IS_MAX: bool> Combiner for Extreme<IS_MAX> {
    const IDENTITY: f64 = if IS_MAX {
        f64::NEG_INFINITY
    } else {
        f64::INFINITY
    };
    const IS_WEIGHTED: bool = false;

    #[inline(always)]
    fn join<T: Float, S: Simd>(simd: S, old: T::Line<S>, new: T::Line<S>, _: T) -> T::Line<S> {
        let beats = if IS_MAX {
            new.simd_gt(old)
        } else {
            new.simd_lt(old)
        };
        // Or-ing in the bits of a NaN makes a NaN, which no later number beats.
        let nan = new.is_nan().select(new, splat::<T, S>(simd, 0.0));
        T::Line::from_bits(beats.select(new, old).to_bits() | nan.to_bits())
    }
}

/// A [`Fold`] on as many columns as fit the registers.
struct ColumnBlock<'a, T, S, C, const LINES: usize> {
    simd: S,
    fold: &'a Fold<'a, T>,
    columns: Range<usize>,
    width: usize,
    /// The values from this block's first column on. Lanes past its last hold the next row, and are never written.
    values: &'a [T],
    stride: usize,
    rows: &'a [u32],
    /// For each edge, the row to prefetch while it is visited. The last few edges have none.
    later_rows: &'a [u32],
    weights: &'a [T],
    heads: usize,
    /// The head that each line belongs to.
    head_of_line: [usize; LINES],
    combiner: PhantomData<C>,
}

impl<'a, T: Float, S: Simd, C: Combiner, const LINES: usize> ColumnBlock<'a, T, S, C, LINES> {
    #[inline(always)]
    fn new(
        simd: S,
        fold: &'a Fold<'a, T>,
        values: &'a [T],
        columns: Range<usize>,
        width: usize,
    ) -> Self {
        let later_rows = fold
            .rows
            .get(LINES_AHEAD / LINES..)
            .filter(|_| fold.prefetches);
        Self {
            simd,
            fold,
            head_of_line: std::array::from_fn(|line| {
                (columns.start + line * T::LANES) * fold.heads / width
            }),
            columns,
            width,
            values,
            stride: fold.stride,
            rows: fold.rows,
            later_rows: later_rows.unwrap_or_default(),
            weights: fold.weights,
            heads: fold.heads,
            combiner: PhantomData,
        }
    }

    #[inline(always)]
    fn fold(&self, out: &mut [T]) {
        let Fold {
            segments,
            ref nodes,
            edges: ref all,
            ..
        } = *self.fold;
        let stream = self
            .fold
            .stream
            .filter(|_| self.width.is_multiple_of(T::LANES));
        let mut resumes = self.fold.resumes;
        for (node, out) in nodes.clone().zip(out.chunks_exact_mut(self.width)) {
            let edges = segments.clip(node, all);
            let out = &mut out[self.columns.clone()];
            let start = if edges.is_empty() { 0.0 } else { C::IDENTITY };
            let mut lines = [splat::<T, S>(self.simd, start); LINES];
            if std::mem::take(&mut resumes) {
                for (number, line) in lines.iter_mut().enumerate() {
                    *line = load_up_to(self.simd, &out[number * T::LANES..]);
                }
            }
            self.visit_node(edges.start - all.start..edges.end - all.start, &mut lines);
            for (number, &line) in lines.iter().enumerate() {
                if let Some(stream) = stream {
                    stream.line(line.as_slice(), &mut out[number * T::LANES..]);
                } else {
                    prefetch(out, ROWS_AHEAD * self.width + number * T::LANES);
                    store_up_to::<T, S>(line, &mut out[number * T::LANES..]);
                }
            }
        }
    }

    /// Picks a loop for one node's edges. Each case has its own, since a test for each edge would cost as much
    /// as its arithmetic.
    #[inline(always)]
    fn visit_node(&self, mut edges: Range<usize>, lines: &mut [T::Line<S>; LINES]) {
        if edges.end > self.later_rows.len() {
            return self.visit_by_head(edges, 0, lines);
        }
        if !self.stride.is_multiple_of(T::LANES) {
            // Such a row starts within a cache line, and so may end in one more.
            self.prefetch_lists(edges.start);
            return self.visit_by_head(edges, LINES + 1, lines);
        }
        if LINES <= 2 && self.heads <= 1 && edges.len() >= 4 * TURN {
            // Turns of a constant length are unrolled, which narrow rows need to hide the loop's own cost.
            while edges.start + TURN <= edges.end {
                let turn = edges.start..edges.start + TURN;
                let weights = if C::IS_WEIGHTED {
                    &self.weights[turn.clone()]
                } else {
                    &[]
                };
                self.prefetch_lists(turn.start);
                edges.start = turn.end;
                self.visit(
                    turn,
                    LINES,
                    #[inline(always)]
                    |edge, _| weights[edge],
                    lines,
                );
            }
        }
        self.prefetch_lists(edges.start);
        if C::IS_WEIGHTED && self.heads == 1 {
            // One weight serves all lines, and is read once.
            let weights = &self.weights[edges.clone()];
            return self.visit(
                edges,
                LINES,
                #[inline(always)]
                |edge, _| weights[edge],
                lines,
            );
        }
        self.visit_by_head(edges, LINES, lines);
    }

    /// Among so many scattered reads, the processor misses that these lists are read in order.
    #[inline(always)]
    fn prefetch_lists(&self, edge: usize) {
        prefetch(self.rows, edge + POSITIONS_AHEAD);
        if C::IS_WEIGHTED {
            prefetch(self.weights, (edge + POSITIONS_AHEAD) * self.heads);
        }
    }

    #[inline(always)]
    fn visit_by_head(
        &self,
        edges: Range<usize>,
        lines_ahead: usize,
        lines: &mut [T::Line<S>; LINES],
    ) {
        let first = edges.start;
        let weights = Runs::new(self.weights, self.heads);
        self.visit(
            edges,
            lines_ahead,
            #[inline(always)]
            |edge, line| weights.at((first + edge) * self.heads)[self.head_of_line[line]],
            lines,
        );
    }

    /// Joins the rows of `edges` to `lines`, and prefetches `lines_ahead` lines of a later row for each. `weight`
    /// takes an edge, counted from the first of these, and a line.
    #[inline(always)]
    fn visit(
        &self,
        edges: Range<usize>,
        lines_ahead: usize,
        weight: impl Fn(usize, usize) -> T,
        lines: &mut [T::Line<S>; LINES],
    ) {
        let runs = Runs::new(self.values, LINES * T::LANES);
        let rows = &self.rows[edges.clone()];
        let later_rows = if lines_ahead == 0 {
            rows
        } else {
            &self.later_rows[edges]
        };
        for edge in 0..rows.len() {
            for line in 0..lines_ahead {
                prefetch(
                    self.values,
                    later_rows[edge] as usize * self.stride + line * T::LANES,
                );
            }
            let row = runs.at(rows[edge] as usize * self.stride);
            for (number, line) in lines.iter_mut().enumerate() {
                let weight = if C::IS_WEIGHTED {
                    weight(edge, number)
                } else {
                    T::ONE
                };
                *line = C::join::<T, S>(
                    self.simd,
                    *line,
                    load(self.simd, &row[number * T::LANES..]),
                    weight,
                );
            }
        }
    }
}
