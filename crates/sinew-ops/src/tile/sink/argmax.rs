//! Which edge holds each node's maximum or minimum.

use std::vec::IntoIter;

use sinew_kernel::segments::{Piece, Segments};
use sinew_kernel::{Reduction, Slot};
use sinew_storage::internal::{Array, Pooled};
use sinew_storage::{DType, Result};

use super::{Binding, Output, Shares, Tasks, Tile, Writer, by_task, segments_of};
use crate::reduce::prefers;
use crate::simd::{Float, with_simd};

#[derive(Clone, Copy)]
struct Search<'a> {
    value: Slot,
    width: usize,
    reduction: Reduction,
    segments: Segments<'a>,
    ids: Option<&'a [u32]>,
}

pub(super) struct Argmax<'a, T> {
    search: Search<'a>,
    nodes: Array,
    /// A row of ids for each part of a hub.
    parts: Pooled<u32>,
    /// For each piece, the extremes of its latest node. For a part of a hub, that is the hub.
    extremes: Pooled<T>,
}

impl<'a, T: Float> Argmax<'a, T> {
    pub(super) fn new(binding: &Binding<'a>, value: Slot, reduction: Reduction) -> Result<Self> {
        let segments = segments_of(binding);
        let width = binding.width(value);
        Ok(Self {
            search: Search {
                value,
                width,
                reduction,
                segments,
                ids: binding.ids,
            },
            nodes: Array::zeros(DType::U32, &[segments.num_nodes(), width])?,
            parts: Pooled::dirty(segments.num_parts() * width)?,
            extremes: Pooled::dirty(segments.pieces.len() * width)?,
        })
    }
}

impl<T: Float> Output<T> for Argmax<'_, T> {
    fn writers<'a>(&'a mut self, tasks: Tasks<'a>) -> Shares<'a, T> {
        let search = self.search;
        let ids = search
            .segments
            .outputs(self.nodes.data_mut(), &mut self.parts, search.width);
        let outputs = ids.zip(self.extremes.chunks_mut(search.width));
        Box::new(by_task(tasks, outputs).map(move |outputs| {
            Box::new(ArgmaxWriter {
                search,
                outputs,
                ids: &mut [],
                extremes: &mut [],
                node: 0,
            }) as _
        }))
    }

    fn finish(mut self: Box<Self>) -> Result<Array> {
        let Search {
            width,
            reduction,
            segments,
            ..
        } = self.search;
        let pieces = segments.pieces.iter().zip(self.extremes.chunks(width));
        let parts = pieces
            .filter(|(piece, _)| piece.is_part)
            .zip(self.parts.chunks(width));
        let mut best = Pooled::<T>::dirty(width)?;
        for ((piece, extremes), ids) in parts {
            let hub = piece.nodes.start;
            let is_first = piece.edges.start == segments.offsets[hub];
            let hub_ids = &mut self.nodes.data_mut()[hub * width..];
            update(
                reduction,
                is_first,
                extremes,
                |column| ids[column],
                &mut best,
                hub_ids,
            );
        }
        Ok(self.nodes)
    }
}

struct ArgmaxWriter<'a, T> {
    search: Search<'a>,
    outputs: IntoIter<(&'a mut [u32], &'a mut [T])>,
    ids: &'a mut [u32],
    extremes: &'a mut [T],
    node: usize,
}

impl<T: Float> Writer<T> for ArgmaxWriter<'_, T> {
    fn start_piece(&mut self, piece: &Piece) -> Result<()> {
        (self.ids, self.extremes) = self.outputs.next().expect("each piece has an output");
        self.node = piece.nodes.start;
        Ok(())
    }

    fn write(&mut self, piece: &Piece, tile: &Tile<T>) {
        let Search {
            value,
            width,
            reduction,
            segments,
            ids,
        } = self.search;
        let rows = tile.rows.clone().zip(tile.of(value).chunks_exact(width));
        with_simd!(_ => for (edge, row) in rows {
            while segments.offsets[self.node + 1] <= edge {
                self.node += 1;
            }
            let id = ids.map_or(edge as u32, |ids| ids[edge]);
            let is_first = edge == segments.clip(self.node, &piece.edges).start;
            let node_ids = &mut self.ids[(self.node - piece.nodes.start) * width..];
            update(reduction, is_first, row, |_| id, self.extremes, node_ids);
        });
    }
}

/// Where an element of `row` beats the extreme so far, it takes its place, and its id that of the old one.
#[inline(always)]
fn update<T: Float>(
    reduction: Reduction,
    is_first: bool,
    row: &[T],
    id_of: impl Fn(usize) -> u32,
    extremes: &mut [T],
    ids: &mut [u32],
) {
    for (column, ((&new, extreme), id)) in row.iter().zip(extremes).zip(ids).enumerate() {
        let wins = is_first | prefers(reduction, new, *extreme);
        *extreme = std::hint::select_unpredictable(wins, new, *extreme);
        *id = std::hint::select_unpredictable(wins, id_of(column), *id);
    }
}
