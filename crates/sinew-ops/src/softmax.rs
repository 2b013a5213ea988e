//! The softmax over each node's edges, one piece at a time while it is in the cache.

use sinew_kernel::segments::{MAX_PIECE, Piece, Segments};
use sinew_kernel::{Binary, Reduction, Unary};
use sinew_storage::Result;
use sinew_storage::internal::{Array, Pooled, for_each};

use crate::fold::Fold;
use crate::rows::Source;
use crate::simd::Float;

/// What is subtracted from a node's scores. If they are all `-inf`, any finite number gives zeros.
fn shift<T: Float>(maximum: T) -> T {
    if maximum == T::of(f64::NEG_INFINITY) {
        T::zeroed()
    } else {
        maximum
    }
}

fn divisor<T: Float>(sum: T) -> T {
    if sum == T::zeroed() { T::ONE } else { sum }
}

/// Writes the softmax of `scores`, the rows of the edges of `piece`, which it uses as scratch space.
/// A part of a hub is left undivided, and returns its maxima and then its sums for [`finish_hubs`].
pub(crate) fn normalise<T: Float>(
    segments: Segments,
    piece: &Piece,
    width: usize,
    scores: &mut Pooled<T>,
    out: &mut [T],
) -> Result<Vec<T>> {
    let mut owners = Pooled::dirty(piece.edges.len())?;
    segments.write_owners(piece, piece.nodes.start, &mut owners);
    let mut per_node = Array::dirty(T::DTYPE, &[piece.nodes.len(), width])?;
    let mut per_edge = Pooled::<T>::dirty(out.len())?;
    let mut summary = Vec::new();
    let mut spread = |reduction, rows: &Pooled<T>, adjust: fn(T) -> T, per_edge: &mut [T]| {
        Fold::in_order(reduction, segments, piece, rows.padded(), width).run(
            0..width,
            width,
            per_node.data_mut(),
        );
        if piece.is_part {
            summary.extend_from_slice(per_node.data());
        }
        per_node
            .data_mut()
            .iter_mut()
            .for_each(|value| *value = adjust(*value));
        let source = Source {
            array: &per_node,
            rows: Some(&owners),
            is_scattered: false,
        };
        source.read(0..owners.len(), bytemuck::cast_slice_mut(per_edge));
    };
    spread(Reduction::Max, scores, shift, &mut per_edge);
    T::binary(Binary::Subtract, scores, &per_edge, out);
    T::unary(Unary::Exp, out, scores);
    spread(Reduction::Sum, scores, divisor, &mut per_edge);
    if piece.is_part {
        out.copy_from_slice(scores);
    } else {
        T::binary(Binary::Divide, scores, &per_edge, out);
    }
    Ok(summary)
}

/// Scales each part of each hub, given what [`normalise`] returned for all pieces, joined.
pub(crate) fn finish_hubs<T: Float>(
    segments: Segments,
    width: usize,
    summaries: &[T],
    out: &mut [T],
) {
    let mut factors = vec![T::zeroed(); summaries.len() / 2];
    for ((_, parts), column) in segments
        .hubs()
        .flat_map(|hub| (0..width).map(move |column| (hub.clone(), column)))
    {
        let maximum = |part: usize| summaries[2 * part * width + column];
        let overall = shift(
            parts
                .clone()
                .map(maximum)
                .fold(T::of(f64::NEG_INFINITY), T::larger),
        );
        let scale = |part: usize| (maximum(part) - overall).to_f64().exp();
        let sum = parts
            .clone()
            .map(|part| summaries[(2 * part + 1) * width + column].to_f64() * scale(part))
            .sum();
        parts.for_each(|part| {
            factors[part * width + column] = T::of(scale(part) / divisor::<f64>(sum))
        });
    }
    let parts = segments
        .pieces
        .iter()
        .zip(segments.edge_rows(out, width))
        .filter(|(piece, _)| piece.is_part);
    for_each(
        factors.len() * MAX_PIECE,
        parts.zip(factors.chunks(width)),
        |((_, rows), factors)| {
            for row in rows.chunks_exact_mut(width) {
                row.iter_mut()
                    .zip(factors)
                    .for_each(|(weight, &factor)| *weight *= factor);
            }
        },
    );
}
