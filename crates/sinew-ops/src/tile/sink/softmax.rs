//! Every row, after a softmax over those of each node.

use std::vec::IntoIter;

use sinew_kernel::Slot;
use sinew_kernel::segments::{Piece, Segments};
use sinew_storage::Result;
use sinew_storage::internal::{Array, Pooled};

use super::{Binding, Output, Shares, Tasks, Tile, Writer, by_task, segments_of};
use crate::simd::Float;
use crate::softmax::{finish_hubs, normalise};

pub(super) struct Softmax<'a, T> {
    scores: Slot,
    segments: Segments<'a>,
    weights: Array,
    /// What [`normalise`] returned for each piece.
    summaries: Vec<Vec<T>>,
}

impl<'a, T: Float> Softmax<'a, T> {
    pub(super) fn new(binding: &Binding<'a>, scores: Slot) -> Result<Self> {
        let segments = segments_of(binding);
        Ok(Self {
            scores,
            segments,
            weights: Array::dirty(T::DTYPE, &[segments.num_edges(), binding.width(scores)])?,
            summaries: vec![Vec::new(); segments.pieces.len()],
        })
    }
}

impl<T: Float> Output<T> for Softmax<'_, T> {
    fn writers<'a>(&'a mut self, tasks: Tasks<'a>) -> Shares<'a, T> {
        let Self {
            scores, segments, ..
        } = *self;
        let width = self.weights.width();
        let outputs = segments
            .edge_rows(self.weights.data_mut(), width)
            .zip(&mut self.summaries);
        Box::new(by_task(tasks, outputs).map(move |outputs| {
            Box::new(SoftmaxWriter {
                scores,
                segments,
                width,
                outputs,
                collected: None,
            }) as _
        }))
    }

    fn finish(mut self: Box<Self>) -> Result<Array> {
        let width = self.weights.width();
        finish_hubs(
            self.segments,
            width,
            &self.summaries.concat(),
            self.weights.data_mut(),
        );
        Ok(self.weights)
    }
}

struct SoftmaxWriter<'a, T> {
    scores: Slot,
    segments: Segments<'a>,
    width: usize,
    outputs: IntoIter<(&'a mut [T], &'a mut Vec<T>)>,
    /// The scores of the current piece.
    collected: Option<Pooled<T>>,
}

impl<T: Float> Writer<T> for SoftmaxWriter<'_, T> {
    fn start_piece(&mut self, piece: &Piece) -> Result<()> {
        self.collected = Some(Pooled::dirty(piece.edges.len() * self.width)?);
        Ok(())
    }

    fn write(&mut self, piece: &Piece, tile: &Tile<T>) {
        let scores = tile.of(self.scores);
        let collected = self.collected.as_mut().expect("a piece has started");
        let start = (tile.rows.start - piece.edges.start) * self.width;
        collected[start..][..scores.len()].copy_from_slice(scores);
    }

    fn end_piece(&mut self, piece: &Piece) -> Result<()> {
        let (out, summary) = self.outputs.next().expect("each piece has an output");
        let mut scores = self.collected.take().expect("a piece has started");
        *summary = normalise(self.segments, piece, self.width, &mut scores, out)?;
        Ok(())
    }
}
