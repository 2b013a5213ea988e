//! Where the tiles of a program go. Each file is one kind of sink.

mod argmax;
mod outer;
mod segments;
mod softmax;
mod store;
mod sum_by_key;
mod total;

use std::slice::Chunks;

use sinew_kernel::Sink;
use sinew_kernel::segments::{Piece, Segments};
use sinew_storage::Result;
use sinew_storage::internal::Array;

use super::machine::{Binding, Tile};
use crate::matmul::OuterShape;
use crate::simd::Float;

/// Each task has a table of partial sums of its own. Together they hold this many elements, or else a
/// thirtieth of what is summed.
const PARTIAL_ELEMENTS: usize = 1 << 19;
const MAX_PARTIAL_TABLES: usize = 128;

/// The units of parallel work, each of consecutive pieces.
pub(super) type Tasks<'a> = Chunks<'a, Piece>;

/// One writer for each task, in order.
pub(super) type Shares<'a, T> = Box<dyn Iterator<Item = Box<dyn Writer<T> + 'a>> + Send + 'a>;

/// The memory that one sink fills.
pub(super) trait Output<T> {
    /// Shares the memory out among `tasks`.
    fn writers<'a>(&'a mut self, tasks: Tasks<'a>) -> Shares<'a, T>;

    /// Combines what the tasks wrote into the sink's result.
    fn finish(self: Box<Self>) -> Result<Array>;
}

/// One task's share of an [`Output`]. It gets the task's pieces in order, and the tiles of each in order.
pub(super) trait Writer<T>: Send {
    fn start_piece(&mut self, _piece: &Piece) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, piece: &Piece, tile: &Tile<T>);

    fn end_piece(&mut self, _piece: &Piece) -> Result<()> {
        Ok(())
    }

    fn end_task(&mut self) {}
}

pub(super) fn output<'a, T: Float>(
    sink: Sink,
    binding: &'a Binding,
    tasks: Tasks,
) -> Result<Box<dyn Output<T> + 'a>> {
    Ok(match sink {
        Sink::Store(value, dtype) => Box::new(store::Store::new(binding, value, dtype)?),
        Sink::Total(value) => Box::new(total::Total::new(binding, value, tasks)?),
        Sink::Outer {
            a,
            b,
            left,
            right,
            heads,
        } => Box::new(outer::Outer::new::<T>(
            a,
            b,
            OuterShape { left, right, heads },
            tasks,
        )?),
        Sink::SumByKey { value, map, keys } => {
            Box::new(sum_by_key::SumByKey::new(binding, value, map, keys, tasks)?)
        }
        Sink::Segments(value, reduction) => {
            Box::new(segments::ByNode::new(binding, value, reduction)?)
        }
        Sink::Argmax(value, reduction) => Box::new(argmax::Argmax::new(binding, value, reduction)?),
        Sink::Softmax(scores) => Box::new(softmax::Softmax::new(binding, scores)?),
    })
}

/// The most tasks that `sink` can afford, if each needs a table of its own.
pub(super) fn max_tasks(sink: Sink, binding: &Binding) -> Option<usize> {
    let table = match sink {
        Sink::Outer {
            left, right, heads, ..
        } => left * right * heads,
        Sink::SumByKey { value, keys, .. } => keys * binding.width(value),
        _ => return None,
    };
    let row: usize = sink.operands().map(|slot| binding.width(slot)).sum();
    let affordable = (binding.arguments.rows.saturating_mul(row) / 30).max(PARTIAL_ELEMENTS);
    Some((affordable / table).clamp(1, MAX_PARTIAL_TABLES))
}

/// The bytes that `sink` writes for each row or node, if it has a result for each.
pub(super) fn bytes_per_row(sink: Sink, binding: &Binding) -> usize {
    match sink {
        Sink::Store(value, dtype) => binding.width(value) * dtype.size(),
        Sink::Segments(value, _) | Sink::Argmax(value, _) | Sink::Softmax(value) => {
            binding.width(value) * binding.layout.float.size()
        }
        Sink::Total(_) | Sink::Outer { .. } | Sink::SumByKey { .. } => 0,
    }
}

/// What `sink` adds to the cost of a row, in element-wise operations.
pub(super) fn work_per_row(sink: Sink, binding: &Binding) -> usize {
    match sink {
        Sink::Outer { a, right, .. } => binding.width(a) * right.div_ceil(8),
        Sink::Softmax(scores) => 8 * binding.width(scores),
        _ => sink.operands().map(|slot| binding.width(slot)).sum(),
    }
}

fn segments_of<'a>(binding: &Binding<'a>) -> Segments<'a> {
    binding
        .arguments
        .segments
        .expect("a sink by node has segments")
}

/// Hands each of `tasks` the items of its pieces, from `items`, which has one for each piece.
fn by_task<'a, I: Iterator + Send + 'a>(
    tasks: Tasks<'a>,
    mut items: I,
) -> impl Iterator<Item = std::vec::IntoIter<I::Item>> + Send + 'a {
    tasks.map(move |pieces| Vec::from_iter(items.by_ref().take(pieces.len())).into_iter())
}

/// The number of rows in a task.
fn rows_in(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.edges.len()).sum()
}
