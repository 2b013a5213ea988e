//! One run of the tile evaluator: how its rows are cut into tasks, and shared among threads.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::OnceLock;

use sinew_kernel::segments::Piece;
use sinew_kernel::{Arguments, Sink};
use sinew_storage::Result;
use sinew_storage::internal::{Array, for_each_with, try_with_capacity};
use smallvec::SmallVec;

use super::layout::Layout;
use super::machine::{Binding, Machine};
use super::sink::{self, Tasks, Writer};
use crate::matmul::BLOCK_ROWS;
use crate::simd::{Float, with_float};

/// The work in one piece of plain rows, in element-wise operations.
const WORK_PER_PIECE: usize = 1 << 16;
/// The elements that a summing sink takes from one piece of plain rows. Its partial sums are then a small share of them.
const SUMMED_PER_PIECE: usize = 1 << 14;
const MIN_SUMMED_ROWS: usize = 4 * BLOCK_ROWS;
/// A lazy value may have more rows than any memory holds. Their pieces must not fill it before the output is refused.
const MAX_PIECES: usize = 1 << 20;

/// Runs `layout` on all rows, and returns an array for each of its sinks.
pub(crate) fn run(layout: &Layout, arguments: &Arguments) -> Result<Vec<Array>> {
    let binding = Binding::new(layout, arguments)?;
    let pieces = match arguments.segments {
        Some(segments) => Cow::Borrowed(segments.pieces),
        None => Cow::Owned(plain_pieces(&binding)?),
    };
    let max_tasks = layout
        .sinks
        .iter()
        .filter_map(|&sink| sink::max_tasks(sink, &binding))
        .min();
    let tasks = pieces.chunks(max_tasks.map_or(1, |count| pieces.len().div_ceil(count)));
    with_float!(layout.float, T => run_tasks::<T>(&binding, tasks))
}

/// Cuts rows that are no edges. The cut decides how sums round, so where there are any it follows the sinks and
/// never the instructions, which change with what is stored already.
fn plain_pieces(binding: &Binding) -> Result<Vec<Piece>> {
    let rows = binding.arguments.rows;
    let sums = binding
        .layout
        .sinks
        .iter()
        .filter(|sink| !matches!(sink, Sink::Store(..)));
    let size = match sums
        .flat_map(|sink| sink.operands())
        .map(|slot| binding.width(slot))
        .max()
    {
        None => WORK_PER_PIECE
            .div_ceil(binding.layout.work_per_row)
            .next_multiple_of(binding.tile_rows),
        Some(width) => {
            let count = rows.div_ceil((SUMMED_PER_PIECE / width).max(MIN_SUMMED_ROWS));
            // An even number of equal pieces keeps two threads busy to the end.
            let count = if count > 1 {
                count.next_multiple_of(2)
            } else {
                1
            };
            rows.div_ceil(count).next_multiple_of(BLOCK_ROWS)
        }
    };
    let size = size * rows.div_ceil(size).div_ceil(MAX_PIECES).max(1);
    let piece = |first: usize| Piece {
        nodes: 0..0,
        edges: first..rows.min(first + size),
        is_part: false,
    };
    let mut pieces = try_with_capacity(rows.div_ceil(size))?;
    pieces.extend((0..rows).step_by(size).map(piece));
    Ok(pieces)
}

type Writers<'a, T> = SmallVec<[Box<dyn Writer<T> + 'a>; 4]>;

fn run_tasks<T: Float>(binding: &Binding, tasks: Tasks) -> Result<Vec<Array>> {
    let sinks = &binding.layout.sinks;
    // The widest first. The pool cuts small arrays from large idle blocks, which a large array could then not have.
    let mut by_size: SmallVec<[usize; 4]> = (0..sinks.len()).collect();
    by_size.sort_by_key(|&number| Reverse(sink::bytes_per_row(sinks[number], binding)));
    let mut outputs = SmallVec::<[_; 4]>::new();
    for number in by_size {
        outputs.push((
            number,
            sink::output::<T>(sinks[number], binding, tasks.clone())?,
        ));
    }
    outputs.sort_by_key(|&(number, _)| number);
    let sink_work: usize = sinks
        .iter()
        .map(|&sink| sink::work_per_row(sink, binding))
        .sum();
    let work = binding
        .arguments
        .rows
        .saturating_mul(binding.layout.work_per_row + sink_work);
    let failure = OnceLock::new();
    {
        let mut shares: SmallVec<[_; 4]> = outputs
            .iter_mut()
            .map(|(_, output)| output.writers(tasks.clone()))
            .collect();
        let tasks = tasks.clone().map(move |pieces| {
            let writers: Writers<T> = shares.iter_mut().flat_map(Iterator::next).collect();
            (pieces, writers)
        });
        for_each_with(
            work,
            tasks,
            || Machine::new(binding),
            |machine, (pieces, writers)| {
                let done = match machine {
                    Ok(machine) => run_task(machine, pieces, writers),
                    Err(error) => Err(error.clone()),
                };
                if let Err(error) = done {
                    _ = failure.set(error);
                }
            },
        );
    }
    failure.into_inner().map_or(Ok(()), Err)?;
    outputs
        .into_iter()
        .map(|(_, output)| output.finish())
        .collect()
}

fn run_task<T: Float>(
    machine: &mut Machine<T>,
    pieces: &[Piece],
    mut writers: Writers<T>,
) -> Result<()> {
    for piece in pieces {
        writers
            .iter_mut()
            .try_for_each(|writer| writer.start_piece(piece))?;
        machine.run(piece.edges.clone(), |sink, tile| {
            writers[sink].write(piece, tile)
        });
        writers
            .iter_mut()
            .try_for_each(|writer| writer.end_piece(piece))?;
    }
    writers.iter_mut().for_each(|writer| writer.end_task());
    Ok(())
}
