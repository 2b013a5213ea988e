//! The tuned reduction of rows by node: each node's row is accumulated in registers.

use std::ops::Range;

use fearless_simd::prelude::*;
use sinew_storage::internal::{Array, Pooled, for_each, map_pieces};
use sinew_storage::{DType, Result};

use crate::memory::{CACHE_LINE, Stream, prefetch};
use crate::reduce::Reduction;
use crate::rows::{IN_ORDER, Source, copy_strided};
use crate::segments::{Piece, Segments};
use crate::simd::{Float, load, load_up_to, splat, store_up_to, with_float, with_simd};

/// Lines that are accumulated at once: 8 of AVX2's 16 registers.
const MOST_LINES: usize = 4;
/// Cache lines that are kept on their way.
const LINES_AHEAD: usize = 48;
/// What a process can hope to hold of a shared last-level cache.
const CACHE_BYTES: usize = 24 << 20;
/// Lines in each row of a slab. Processors fetch lines in pairs.
const SLAB_LINES: usize = 2;

/// Whether rows of `width` can be scaled by `heads` weights each: no line may span two heads.
pub fn can_weigh(dtype: DType, width: usize, heads: usize) -> bool {
    heads == 1 || (width / heads * dtype.size()).is_multiple_of(CACHE_LINE)
}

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
        for first in columns.clone().step_by(MOST_LINES * T::LANES) {
            let values = &self.values[first - columns.start..];
            let block = first..columns.end.min(first + MOST_LINES * T::LANES);
            match block.len().div_ceil(T::LANES) {
                1 => self.block::<1>(values, block, width, out),
                2 => self.block::<2>(values, block, width, out),
                3 => self.block::<3>(values, block, width, out),
                _ => self.block::<MOST_LINES>(values, block, width, out),
            }
        }
    }

    fn block<const LINES: usize>(&self, values: &[T], columns: Range<usize>, width: usize, out: &mut [T]) {
        macro_rules! fold {
            ($start:expr, |$simd:pat_param, $sum:ident, $new:ident, $edge:pat_param, $line:pat_param| $step:expr) => {
                with_simd!(simd => {
                    let $simd = simd;
                    self.accumulate::<_, LINES>(simd, values, columns, width, out, $start, #[inline(always)] |$sum, $new, $edge, $line| $step)
                })
            };
        }
        match self.reduction {
            Reduction::Max => fold!(f64::NEG_INFINITY, |_, best, new, _, _| (new.simd_gt(best)
                | new.is_nan())
            .select(new, best)),
            Reduction::Min => fold!(f64::INFINITY, |_, best, new, _, _| (new.simd_lt(best) | new.is_nan())
                .select(new, best)),
            _ if self.heads == 0 => fold!(0.0, |_, sum, new, _, _| sum + new),
            _ => {
                let (weights, heads) = (self.weights, self.heads);
                let head: [usize; LINES] =
                    std::array::from_fn(|line| (columns.start + line * T::LANES) / (width / heads));
                fold!(0.0, |simd, sum, new, edge, line| T::Line::splat(
                    simd,
                    weights[edge * heads + head[line]]
                )
                .mul_add(new, sum));
            }
        }
    }

    #[inline(always)]
    #[allow(clippy::too_many_arguments)]
    fn accumulate<S: Simd, const LINES: usize>(
        &self,
        simd: S,
        values: &[T],
        columns: Range<usize>,
        width: usize,
        out: &mut [T],
        start: f64,
        step: impl Fn(T::Line<S>, T::Line<S>, usize, usize) -> T::Line<S>,
    ) {
        let (stride, rows, first_edge) = (self.stride, self.rows, self.edges.start);
        let later_rows = rows.get(LINES_AHEAD / LINES..).filter(|_| self.prefetches).unwrap_or_default();
        let is_aligned = stride.is_multiple_of(T::LANES);
        let stream = self.stream.filter(|_| width.is_multiple_of(T::LANES));
        // Lanes past the last column hold the next row, and are never written.
        let starts = (values.len() + 1).saturating_sub(LINES * T::LANES);
        macro_rules! visit {
            ($sums:ident, $edge:ident, $row:ident) => {
                let start = $row as usize * stride;
                // One comparison, from which the optimiser knows that the slices below fit.
                assert!(start < starts);
                let row = &values[start..][..LINES * T::LANES];
                for (line, sum) in $sums.iter_mut().enumerate() {
                    *sum = step(*sum, load(simd, &row[line * T::LANES..]), $edge, line);
                }
            };
        }
        let mut resumes = self.resumes;
        for (node, out) in self.nodes.clone().zip(out.chunks_exact_mut(width)) {
            let (edges, out) = (self.segments.clip(node, &self.edges), &mut out[columns.clone()]);
            let mut sums = [splat::<T, S>(simd, if edges.is_empty() { 0.0 } else { start }); LINES];
            if std::mem::take(&mut resumes) {
                for (line, sum) in sums.iter_mut().enumerate() {
                    *sum = load_up_to(simd, &out[line * T::LANES..]);
                }
            }
            let edges = edges.start - first_edge..edges.end - first_edge;
            let (own, later) = (&rows[edges.clone()], later_rows.get(edges.clone()).unwrap_or_default());
            // Two loops, so that neither asks for each edge whether there is a row to prefetch.
            for ((edge, &row), &later) in edges.clone().zip(own).zip(later) {
                let later = later as usize * stride;
                for line in 0..LINES {
                    prefetch(values, later + line * T::LANES);
                }
                if !is_aligned {
                    prefetch(values, later + LINES * T::LANES - 1);
                }
                visit!(sums, edge, row);
            }
            for (edge, &row) in edges.zip(own).skip(later.len()) {
                visit!(sums, edge, row);
            }
            for (line, &sum) in sums.iter().enumerate() {
                match stream {
                    Some(stream) => stream.line(sum.as_slice(), &mut out[line * T::LANES..]),
                    None => store_up_to::<T, S>(sum, &mut out[line * T::LANES..]),
                }
            }
        }
    }
}

/// Combines the parts of each hub, in order, into its row of `out`.
pub(crate) fn merge_parts<T: Float>(
    reduction: Reduction,
    segments: Segments,
    parts: &[T],
    width: usize,
    out: &mut [T],
) {
    for (hub, own) in segments.hubs() {
        T::reduce(
            reduction,
            &parts[own.start * width..own.end * width],
            own.len(),
            width,
            &mut out[hub * width..][..width],
        );
    }
}

/// Reduces the rows of `values`, one for each edge, by node. A sum may scale them by `weights`, which
/// must pass [`can_weigh`]. The result is `[nodes, width]`.
pub fn aggregate(
    reduction: Reduction,
    values: Source,
    weights: Option<Source>,
    segments: Segments,
) -> Result<Array> {
    with_float!(values.array.dtype(), T => aggregate_as::<T>(reduction, values, weights, segments))
}

fn aggregate_as<T: Float>(
    reduction: Reduction,
    values: Source,
    weights: Option<Source>,
    segments: Segments,
) -> Result<Array> {
    let (width, heads) = (values.array.width(), weights.map_or(0, |weights| weights.array.width()));
    let mut out = Array::dirty(T::DTYPE, &[segments.num_nodes(), width])?;
    let (mut parts, out_bytes) =
        (Pooled::<T>::dirty(segments.num_parts() * width)?, out.len() * size_of::<T>());
    let mut pass = |data: &[T], stride: usize, columns: Range<usize>| {
        let work = (segments.num_edges() + segments.num_nodes()) * columns.len().max(T::LANES) / 2;
        let pieces = segments.pieces.iter().zip(segments.outputs(out.data_mut::<T>(), &mut parts, width));
        let results = map_pieces(work, pieces, |(piece, out)| {
            let (first, stream, mut fetched) = (piece.edges.start, Stream::for_output(out_bytes), None);
            let mut fold = Fold {
                heads,
                stream: stream.as_ref(),
                ..Fold::in_order(reduction, segments, piece, data, stride)
            };
            match values.rows {
                Some(rows) => (fold.rows, fold.prefetches) = (&rows[first..], values.is_scattered),
                None => fold.values = &data[first * stride..],
            }
            match weights {
                Some(Source { array, rows: None, .. }) => fold.weights = &array.data()[first * heads..],
                Some(weights) => {
                    let fetched = fetched.insert(Pooled::<T>::dirty(piece.edges.len() * heads)?);
                    weights.read(piece.edges.clone(), bytemuck::cast_slice_mut(fetched));
                    fold.weights = fetched;
                }
                None => {}
            }
            fold.run(columns.clone(), width, out);
            Ok(())
        });
        results.into_iter().collect::<Result<()>>()
    };
    let rereads_cheaply = weights.is_none_or(|weights| heads == 1 && weights.rows.is_none());
    if rereads_cheaply && slabs_pay(values, segments.num_edges()) {
        let stride = SLAB_LINES * T::LANES;
        let mut slab = Pooled::<T>::dirty(values.array.dims()[0] * stride)?;
        for first in (0..width).step_by(stride) {
            let columns = first..width.min(first + stride);
            let stride = columns.len().next_multiple_of(T::LANES);
            fill_slab(values.array, columns.clone(), stride, &mut slab);
            pass(slab.padded(), stride, columns)?;
        }
    } else {
        pass(values.array.padded(), width, 0..width)?;
    }
    merge_parts(reduction, segments, &parts, width, out.data_mut());
    Ok(out)
}

/// Whether to copy a few columns at a time into a slab that fits the cache: the rows must not fit it
/// whole, and must be read often enough to repay the copy.
pub(crate) fn slabs_pay(values: Source, edges: usize) -> bool {
    let (rows, bytes) = (values.array.dims()[0], values.array.data::<u8>().len());
    let slab_bytes = rows * SLAB_LINES * CACHE_LINE;
    values.is_scattered
        && edges >= 8 * rows
        && bytes > (CACHE_BYTES / 2).max(slab_bytes)
        && slab_bytes <= CACHE_BYTES
}

fn fill_slab<T: Float>(values: &Array, columns: Range<usize>, stride: usize, slab: &mut [T]) {
    const ROWS: usize = 1024;
    let (width, size) = (values.width(), size_of::<T>());
    let blocks = values.data::<T>().chunks(ROWS * width).zip(slab.chunks_mut(ROWS * stride));
    for_each(values.dims()[0] * stride, blocks, |(from, to)| {
        let count = from.len() / width;
        let (from, to) = (bytemuck::cast_slice(&from[columns.start..]), bytemuck::cast_slice_mut(to));
        copy_strided(from, width * size, to, stride * size, columns.len() * size, count);
    });
}
