//! The reduction of each node's rows.

use std::vec::IntoIter;

use sinew_kernel::segments::{Piece, Segments};
use sinew_kernel::{Reduction, Slot};
use sinew_storage::Result;
use sinew_storage::internal::{Array, Pooled};

use super::{Binding, Output, Shares, Tasks, Tile, Writer, by_task, segments_of};
use crate::aggregate::merge_parts;
use crate::fold::Fold;
use crate::simd::Float;

#[derive(Clone, Copy)]
struct Reducer<'a> {
    value: Slot,
    width: usize,
    reduction: Reduction,
    segments: Segments<'a>,
}

pub(super) struct ByNode<'a, T> {
    reducer: Reducer<'a>,
    nodes: Array,
    /// A row for each part of a hub.
    parts: Pooled<T>,
}

impl<'a, T: Float> ByNode<'a, T> {
    pub(super) fn new(binding: &Binding<'a>, value: Slot, reduction: Reduction) -> Result<Self> {
        let segments = segments_of(binding);
        let width = binding.width(value);
        Ok(Self {
            reducer: Reducer {
                value,
                width,
                reduction,
                segments,
            },
            nodes: Array::dirty(T::DTYPE, &[segments.num_nodes(), width])?,
            parts: Pooled::dirty(segments.num_parts() * width)?,
        })
    }
}

impl<T: Float> Output<T> for ByNode<'_, T> {
    fn writers<'a>(&'a mut self, tasks: Tasks<'a>) -> Shares<'a, T> {
        let reducer = self.reducer;
        let outputs =
            reducer
                .segments
                .outputs(self.nodes.data_mut(), &mut self.parts, reducer.width);
        Box::new(by_task(tasks, outputs).map(move |outputs| {
            Box::new(NodeWriter {
                reducer,
                outputs,
                out: &mut [],
                node: 0,
            }) as _
        }))
    }

    fn finish(mut self: Box<Self>) -> Result<Array> {
        let Reducer {
            width,
            reduction,
            segments,
            ..
        } = self.reducer;
        merge_parts(
            reduction,
            segments,
            &self.parts,
            width,
            self.nodes.data_mut(),
        );
        Ok(self.nodes)
    }
}

struct NodeWriter<'a, T> {
    reducer: Reducer<'a>,
    outputs: IntoIter<&'a mut [T]>,
    /// The rows of the current piece.
    out: &'a mut [T],
    /// The first node whose row is not finished.
    node: usize,
}

impl<T: Float> Writer<T> for NodeWriter<'_, T> {
    fn start_piece(&mut self, piece: &Piece) -> Result<()> {
        self.out = self.outputs.next().expect("each piece has an output");
        self.node = piece.nodes.start;
        Ok(())
    }

    fn write(&mut self, piece: &Piece, tile: &Tile<T>) {
        let Reducer {
            value,
            width,
            reduction,
            segments,
        } = self.reducer;
        let first = self.node;
        let edges = tile.rows.clone();
        let is_later = |&node: &usize| segments.offsets[node] >= edges.end;
        let end = (first..piece.nodes.end)
            .find(is_later)
            .unwrap_or(piece.nodes.end);
        let within = Piece {
            nodes: first..end,
            edges: edges.clone(),
            is_part: false,
        };
        let fold = Fold {
            resumes: segments.clip(first, &piece.edges).start < edges.start,
            ..Fold::in_order(reduction, segments, &within, tile.padded(value), width)
        };
        fold.run(
            0..width,
            width,
            &mut self.out[(first - piece.nodes.start) * width..],
        );
        let last_continues = segments.clip(end - 1, &piece.edges).end > edges.end;
        self.node = end - usize::from(last_continues);
    }

    fn end_piece(&mut self, piece: &Piece) -> Result<()> {
        // The nodes that are left have no edges.
        self.out[(self.node - piece.nodes.start) * self.reducer.width..].fill(T::zeroed());
        Ok(())
    }
}
