//! The tuned reduction by node of rows that are in memory (SpMM).

use std::ops::Range;

use sinew_kernel::Reduction;
use sinew_kernel::segments::Segments;
use sinew_storage::internal::{Array, Pooled, for_each, map_pieces};
use sinew_storage::{DType, Result};

use crate::fold::Fold;
use crate::memory::{CACHE_LINE, Stream};
use crate::rows::{Source, copy_strided};
use crate::simd::{Float, with_float};

/// What a process can hope to hold of a shared last-level cache.
const CACHE_BYTES: usize = 24 << 20;
/// Lines in each row of a slab. Processors fetch lines in pairs.
const SLAB_LINES: usize = 2;

/// Whether rows of `width` can be scaled by `heads` weights each: no line may span two heads.
pub(crate) fn can_weigh(dtype: DType, width: usize, heads: usize) -> bool {
    heads == 1 || (width / heads * dtype.size()).is_multiple_of(CACHE_LINE)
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
pub(crate) fn aggregate(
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
    let width = values.array.width();
    let heads = weights.map_or(0, |weights| weights.array.width());
    let mut out = Array::dirty(T::DTYPE, &[segments.num_nodes(), width])?;
    let mut parts = Pooled::<T>::dirty(segments.num_parts() * width)?;
    let out_bytes = out.len() * size_of::<T>();
    let mut pass = |data: &[T], stride: usize, columns: Range<usize>| {
        let work = (segments.num_edges() + segments.num_nodes()) * columns.len().max(T::LANES) / 2;
        let pieces =
            segments
                .pieces
                .iter()
                .zip(segments.outputs(out.data_mut::<T>(), &mut parts, width));
        let results = map_pieces(work, pieces, |(piece, out)| {
            let first = piece.edges.start;
            let stream = Stream::for_output(out_bytes);
            let mut fetched = None;
            let mut fold = Fold {
                heads,
                stream: stream.as_ref(),
                ..Fold::in_order(reduction, segments, piece, data, stride)
            };
            match values.rows {
                Some(rows) => {
                    fold.rows = &rows[first..];
                    fold.prefetches = values.is_scattered;
                }
                None => fold.values = &data[first * stride..],
            }
            match weights {
                Some(Source {
                    array, rows: None, ..
                }) => fold.weights = &array.data()[first * heads..],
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
    let rows = values.array.dims()[0];
    let bytes = values.array.data::<u8>().len();
    let slab_bytes = rows * SLAB_LINES * CACHE_LINE;
    values.is_scattered
        && edges >= 8 * rows
        && bytes > (CACHE_BYTES / 2).max(slab_bytes)
        && slab_bytes <= CACHE_BYTES
}

fn fill_slab<T: Float>(values: &Array, columns: Range<usize>, stride: usize, slab: &mut [T]) {
    const ROWS: usize = 1024;
    let width = values.width();
    let size = size_of::<T>();
    let blocks = values
        .data::<T>()
        .chunks(ROWS * width)
        .zip(slab.chunks_mut(ROWS * stride));
    for_each(2 * values.dims()[0] * stride, blocks, |(from, to)| {
        let count = from.len() / width;
        let from = bytemuck::cast_slice(&from[columns.start..]);
        let to = bytemuck::cast_slice_mut(to);
        copy_strided(
            from,
            width * size,
            to,
            stride * size,
            columns.len() * size,
            count,
        );
    });
}
