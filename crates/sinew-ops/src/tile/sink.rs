//! Where the tiles of a program go, and how its rows are shared among threads.

use std::ops::Range;
use std::sync::OnceLock;

use sinew_storage::internal::{Array, Pooled, for_each_with};
use sinew_storage::{DType, Result};
use smallvec::SmallVec;

use super::machine::Machine;
use super::program::{Layout, Program, Slot};
use crate::aggregate::merge_parts;
use crate::elementwise::Binary;
use crate::fold::Fold;
use crate::layout::materialise;
use crate::matmul::{BLOCK_ROWS, OuterSum};
use crate::reduce::{Reduction, reduce};
use crate::segments::{Piece, Segments, take};
use crate::simd::{Float, with_float, with_simd};
use crate::softmax;
use crate::strided::View;

/// The work in one piece of plain rows, in element-wise operations.
const WORK_PER_PIECE: usize = 1 << 16;
/// Each piece of an outer product has a result of its own. Together they hold this many elements, or else
/// a tenth of what the operands do.
const OUTER_ELEMENTS: usize = 1 << 20;
const MAX_OUTER_PIECES: usize = 256;

/// What becomes of a program's values, besides those that it keeps.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Sink<'a> {
    /// No result.
    Nothing,
    /// A few rows that have the same sum as all of them.
    Total(Slot),
    /// `aᵀ · b`, where `a` is cut into rows of `left` elements, and `b` into as many of `right`.
    Outer {
        a: Slot,
        b: Slot,
        left: usize,
        right: usize,
    },
    /// A row for each node; with `winners`, also the `u32` id of the first row that attains each extreme.
    Segments {
        values: Slot,
        reduction: Reduction,
        segments: Segments<'a>,
        winners: bool,
    },
    /// All rows, normalised by node.
    Softmax {
        scores: Slot,
        segments: Segments<'a>,
    },
}

impl Program<'_> {
    /// Runs on all rows, of which there is at least one. Returns the sink's results and the kept values.
    pub fn run(&self, sink: &Sink) -> Result<(Vec<Array>, Vec<Array>)> {
        let allocate = |&(slot, dtype): &(Slot, DType)| {
            Array::dirty(dtype, &[self.rows, self.steps[slot.0].width])
        };
        let mut kept = self.kept.iter().map(allocate).collect::<Result<Vec<_>>>()?;
        let layout = match *sink {
            Sink::Nothing => self.lay_out(&[], 1),
            Sink::Outer { a, b, .. } => self.lay_out(&[a, b], 2 * BLOCK_ROWS),
            Sink::Total(values)
            | Sink::Segments { values, .. }
            | Sink::Softmax { scores: values, .. } => self.lay_out(&[values], 1),
        };
        let results = with_float!(self.lane, T => Pass { program: self, layout: &layout, kept: &mut kept }.drain::<T>(sink))?;
        Ok((results, kept))
    }
}

struct Pass<'a> {
    program: &'a Program<'a>,
    layout: &'a Layout,
    kept: &'a mut [Array],
}

/// Runs the program on one piece's rows, calling back with each tile.
type Tiles<'t, 'a, T> = &'t mut dyn FnMut(&mut dyn FnMut(&Machine<'a, T>));

impl<'a> Pass<'a> {
    fn drain<T: Float>(self, sink: &Sink) -> Result<Vec<Array>> {
        Ok(match *sink {
            Sink::Nothing => {
                let pieces = self.split(self.rows_per_piece()).map(|rows| (rows, ()));
                self.for_each_piece::<T, _>(0, pieces, |(), tiles| {
                    tiles(&mut |_| {});
                    Ok(())
                })?;
                Vec::new()
            }
            Sink::Total(values) => vec![self.total::<T>(values)?],
            Sink::Outer { a, b, left, right } => {
                vec![self.outer::<T>(a, b, OuterSum { left, right })?]
            }
            Sink::Segments {
                values,
                reduction,
                segments,
                winners: false,
            } => {
                vec![self.reduce::<T>(values, reduction, segments)?]
            }
            Sink::Segments {
                values,
                reduction,
                segments,
                winners: true,
            } => self.compete::<T>(values, reduction, segments)?,
            Sink::Softmax { scores, segments } => vec![self.softmax::<T>(scores, segments)?],
        })
    }

    fn width(&self, slot: Slot) -> usize {
        self.program.steps[slot.0].width
    }

    fn rows_per_piece(&self) -> usize {
        WORK_PER_PIECE
            .div_ceil(self.layout.work_per_row)
            .next_multiple_of(self.layout.tile_rows)
    }

    fn split(
        &self,
        per_piece: usize,
    ) -> impl ExactSizeIterator<Item = Range<usize>> + Send + use<> {
        let rows = self.program.rows;
        (0..rows)
            .step_by(per_piece)
            .map(move |first| first..rows.min(first + per_piece))
    }

    /// Calls `task` for each of `pieces`, which cover the rows in order. The sink adds `work` to each row.
    fn for_each_piece<T: Float, P: Send>(
        self,
        work: usize,
        pieces: impl Iterator<Item = (Range<usize>, P)> + Send,
        task: impl Fn(P, Tiles<'_, 'a, T>) -> Result<()> + Sync,
    ) -> Result<()> {
        let Self {
            program,
            layout,
            kept,
        } = self;
        let row_bytes = |array: &Array| array.width() * array.dtype().size();
        let mut rest: SmallVec<[_; 2]> = kept
            .iter_mut()
            .map(|array| (row_bytes(array), array.data_mut::<u8>()))
            .collect();
        let pieces = pieces.map(move |(rows, piece)| {
            let kept: SmallVec<[_; 2]> = rest
                .iter_mut()
                .map(|(len, rest)| take(rest, rows.len() * *len))
                .collect();
            (rows, piece, kept)
        });
        let failure = OnceLock::new();
        let work = program.rows.saturating_mul(layout.work_per_row + work);
        for_each_with(
            work,
            pieces,
            || Machine::new(program, layout),
            |machine, (rows, piece, mut kept)| {
                let done = machine
                    .as_mut()
                    .map_err(|error| error.clone())
                    .and_then(|machine| {
                        task(piece, &mut |consume| {
                            machine.run(rows.clone(), &mut kept, consume)
                        })
                    });
                if let Err(error) = done {
                    _ = failure.set(error);
                }
            },
        );
        failure.into_inner().map_or(Ok(()), Err)
    }

    fn total<T: Float>(self, values: Slot) -> Result<Array> {
        // Long pieces keep the partial sums small next to the rows.
        let width = self.width(values);
        let pieces = self.split(self.rows_per_piece().max(256));
        let mut sums = Array::zeros(T::DTYPE, &[pieces.len(), width])?;
        self.for_each_piece::<T, _>(
            width,
            pieces.zip(sums.data_mut::<T>().chunks_mut(width)),
            |sum, tiles| {
                let mut scratch = Pooled::<T>::dirty(2 * width)?;
                let (of_tile, so_far) = scratch.split_at_mut(width);
                tiles(&mut |machine| {
                    T::reduce(
                        Reduction::Sum,
                        machine.tile(values),
                        machine.rows.len(),
                        width,
                        of_tile,
                    );
                    so_far.copy_from_slice(sum);
                    T::binary(Binary::Add, so_far, of_tile, sum);
                });
                Ok(())
            },
        )?;
        Ok(sums)
    }

    fn outer<T: Float>(self, a: Slot, b: Slot, outer: OuterSum) -> Result<Array> {
        let dims = outer.dims::<T>();
        let per_row = self.width(a) / outer.left;
        let tile_rows = self.layout.tile_rows;
        let len = dims[0] * dims[1];
        let operands = self
            .program
            .rows
            .saturating_mul(self.width(a) + self.width(b));
        let count = ((operands / 10).max(OUTER_ELEMENTS) / len).clamp(1, MAX_OUTER_PIECES);
        let pieces = self.split(
            self.program
                .rows
                .div_ceil(count)
                .max(4 * BLOCK_ROWS)
                .next_multiple_of(tile_rows),
        );
        let count = pieces.len();
        let mut sums = Array::dirty(T::DTYPE, &[pieces.len(), len])?;
        self.for_each_piece::<T, _>(
            per_row * len / 8,
            pieces.zip(sums.data_mut::<T>().chunks_mut(len)),
            |sum, tiles| {
                let mut scratch = outer.scratch(tile_rows * per_row)?;
                let mut is_first = true;
                tiles(&mut |machine| {
                    let rows = machine.rows.len() * per_row;
                    outer.add(
                        machine.tile(a),
                        machine.tile(b),
                        rows,
                        &mut scratch,
                        sum,
                        std::mem::take(&mut is_first),
                    );
                });
                Ok(())
            },
        )?;
        let unpadded = View::of(&dims)
            .sliced(0, 0, outer.left, 1)
            .sliced(1, 0, outer.right, 1);
        materialise(
            &reduce(Reduction::Sum, &sums, count, len, &dims)?,
            &unpadded,
        )
    }

    fn reduce<T: Float>(
        self,
        values: Slot,
        reduction: Reduction,
        segments: Segments,
    ) -> Result<Array> {
        let width = self.width(values);
        let mut out = Array::dirty(T::DTYPE, &[segments.num_nodes(), width])?;
        let mut parts = Pooled::dirty(segments.num_parts() * width)?;
        let outputs = segments.outputs(out.data_mut::<T>(), &mut parts, width);
        self.for_each_piece::<T, _>(
            width,
            with_edges(segments, outputs),
            |(piece, out), tiles| {
                // The first node whose row is not finished.
                let mut node = piece.nodes.start;
                tiles(&mut |machine| {
                    let edges = machine.rows.clone();
                    let end = (node..piece.nodes.end)
                        .find(|&node| segments.offsets[node] >= edges.end)
                        .unwrap_or(piece.nodes.end);
                    let resumes = segments.clip(node, &piece.edges).start < edges.start;
                    let tile = Piece {
                        nodes: node..end,
                        edges: edges.clone(),
                        is_part: false,
                    };
                    let fold = Fold {
                        resumes,
                        ..Fold::in_order(reduction, segments, &tile, machine.padded(values), width)
                    };
                    fold.run(
                        0..width,
                        width,
                        &mut out[(node - piece.nodes.start) * width..],
                    );
                    node = end - usize::from(segments.clip(end - 1, &piece.edges).end > edges.end);
                });
                out[(node - piece.nodes.start) * width..].fill(T::zeroed());
                Ok(())
            },
        )?;
        merge_parts(reduction, segments, &parts, width, out.data_mut());
        Ok(out)
    }

    /// An extreme that remembers which row it came from.
    fn compete<T: Float>(
        self,
        values: Slot,
        reduction: Reduction,
        segments: Segments,
    ) -> Result<Vec<Array>> {
        let width = self.width(values);
        let ids = self.program.ids;
        let dims = [segments.num_nodes(), width];
        let part_len = segments.num_parts() * width;
        let mut best = Array::zeros(T::DTYPE, &dims)?;
        let mut winners = Array::zeros(DType::U32, &dims)?;
        let mut best_of_parts = Pooled::<T>::dirty(part_len)?;
        let mut winners_of_parts = Pooled::<u32>::dirty(part_len)?;
        let outputs = (segments.outputs(best.data_mut(), &mut best_of_parts, width))
            .zip(segments.outputs(winners.data_mut(), &mut winners_of_parts, width));
        self.for_each_piece::<T, _>(width, with_edges(segments, outputs), |(piece, (best, winners)), tiles| {
            let mut node = piece.nodes.start;
            tiles(&mut |machine| {
                with_simd!(_ => for (edge, row) in machine.rows.clone().zip(machine.tile(values).chunks_exact(width)) {
                    while segments.offsets[node + 1] <= edge {
                        node += 1;
                    }
                    let at = (node - piece.nodes.start) * width;
                    let id = ids.map_or(edge as u32, |ids| ids[edge]);
                    let is_first = edge == segments.clip(node, &piece.edges).start;
                    challenge(reduction, is_first, row, |_| id, &mut best[at..], &mut winners[at..]);
                });
            });
            Ok(())
        })?;
        for (hub, parts) in segments.hubs() {
            let best = &mut best.data_mut()[hub * width..];
            let winners = &mut winners.data_mut()[hub * width..];
            for part in parts.clone() {
                let row = &best_of_parts[part * width..][..width];
                let ids = &winners_of_parts[part * width..];
                challenge(
                    reduction,
                    part == parts.start,
                    row,
                    |column| ids[column],
                    best,
                    winners,
                );
            }
        }
        Ok(vec![best, winners])
    }

    fn softmax<T: Float>(self, scores: Slot, segments: Segments) -> Result<Array> {
        let width = self.width(scores);
        let mut out = Array::dirty(T::DTYPE, &[segments.num_edges(), width])?;
        let mut summaries = vec![Vec::new(); segments.pieces.len()];
        let outputs = segments
            .edge_rows(out.data_mut::<T>(), width)
            .zip(&mut summaries);
        self.for_each_piece::<T, _>(
            8 * width,
            with_edges(segments, outputs),
            |(piece, (out, summary)), tiles| {
                let mut own_scores = Pooled::dirty(out.len())?;
                let mut rest = &mut *own_scores;
                tiles(&mut |machine| {
                    take(&mut rest, machine.rows.len() * width)
                        .copy_from_slice(machine.tile(scores))
                });
                *summary = softmax::normalise(segments, piece, width, &mut own_scores, out)?;
                Ok(())
            },
        )?;
        softmax::finish_hubs(segments, width, &summaries.concat(), out.data_mut());
        Ok(out)
    }
}

fn with_edges<'s, O>(
    segments: Segments<'s>,
    outputs: impl Iterator<Item = O>,
) -> impl Iterator<Item = (Range<usize>, (&'s Piece, O))> {
    segments
        .pieces
        .iter()
        .zip(outputs)
        .map(|(piece, output)| (piece.edges.clone(), (piece, output)))
}

/// Puts each element of `row`, and its id, in the place of the best so far if it beats that.
#[inline(always)]
fn challenge<T: Float>(
    reduction: Reduction,
    is_first: bool,
    row: &[T],
    id: impl Fn(usize) -> u32,
    best: &mut [T],
    winners: &mut [u32],
) {
    for (column, ((&new, best), winner)) in row.iter().zip(best).zip(winners).enumerate() {
        let wins = is_first | reduction.prefers(new, *best);
        (*best, *winner) = if wins {
            (new, id(column))
        } else {
            (*best, *winner)
        };
    }
}
