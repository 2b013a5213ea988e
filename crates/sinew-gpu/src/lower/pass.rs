//! A program, as a few kernels.
//!
//! Most values are never in memory: the kernel of a sink has the code for each element that it reads. The program is
//! cut only where a value mixes the columns of a row, or where one shader would grow too large. The values at the
//! cuts are kept for a bounded chunk of rows at a time, so they never take memory for every edge.

mod cuts;
mod row;
mod sinks;
mod stages;

use std::ops::Range;

use sinew_kernel::{Arguments, Program, Sink, Slot};
use sinew_storage::internal::Array;
use sinew_storage::{DType, Result};

use self::cuts::Cuts;
use self::row::Row;
use self::sinks::Sinks;
use super::reduce::MAX_CHAIN;
use crate::driver::{Gpu, Word, Words};
use crate::lower::arrays::words_of;
use crate::wgsl::{Code, Operand, Shader};

/// The floats that the values at the cuts of one chunk may take together: enough rows to fill a large card, in about
/// the size of its cache.
const MAX_SCRATCH: usize = 1 << 23;

/// Where the value at a cut is.
struct Place {
    words: Words,
    /// Whether it has all rows, because a sink stores it anyway. Otherwise it starts at the chunk's first row.
    is_whole: bool,
}

struct Pass<'a> {
    gpu: &'static Gpu,
    program: &'a Program,
    arguments: &'a Arguments<'a>,
    inputs: Vec<Operand>,
    maps: Vec<Words>,
    /// For each value, its place if the program is cut there.
    places: Vec<Option<Place>>,
    /// The rows that are being computed.
    chunk: Range<usize>,
}

impl Pass<'_> {
    fn width(&self, slot: Slot) -> usize {
        self.program.instructions[slot].width
    }

    /// The number of the first sink that stores `slot`.
    fn store_of(&self, slot: Slot) -> Option<usize> {
        let stores = |sink: &Sink| matches!(*sink, Sink::Store(value, _) if value == slot);
        self.program.sinks.iter().position(stores)
    }

    /// The values of the row at `position` in the pass.
    fn row(&self, position: &str) -> Row<'_> {
        Row::new(self, position)
    }

    /// The element of `slot` at a row of the chunk and a column.
    fn element(&self, shader: &mut Shader, slot: Slot, [row, column]: [&str; 2]) -> Code {
        let position = shader.offset(row, self.chunk.start);
        self.row(&position).at(shader, slot, column)
    }
}

/// As [`Backend::run`](sinew_kernel::Backend::run).
pub(crate) fn program(
    gpu: &'static Gpu,
    program: &Program,
    arguments: &Arguments,
) -> Result<Option<Vec<Array>>> {
    if program.float != DType::F32 || !sinks::are_supported(program) {
        return Ok(None);
    }
    let rows = arguments.rows;
    let inputs = arguments.inputs.iter().map(|input| gpu.operand(input));
    let maps = arguments
        .maps
        .iter()
        .map(|map| map.resident.expect("a device is given its maps"));
    let mut pass = Pass {
        gpu,
        program,
        arguments,
        inputs: inputs.collect::<Result<_>>()?,
        maps: maps.map(words_of).collect(),
        places: Vec::new(),
        chunk: 0..rows,
    };
    let outputs = sinks::allocate(&pass)?;
    let cuts = Cuts::new(&pass, &outputs);
    let stored_in = |slot: Slot| pass.store_of(slot).map(|sink| &outputs[sink]);
    let slots = 0..program.instructions.len();
    let in_scratch = slots
        .clone()
        .filter(|&slot| cuts.is_at(slot) && stored_in(slot).is_none());
    let chunk_len = chunk_len(&pass, in_scratch.map(|slot| pass.width(slot)).sum());
    // A node's task is run with the chunk that it starts in, and may end in the next.
    let overlap = if arguments.segments.is_some() {
        MAX_CHAIN
    } else {
        0
    };
    let place = |slot: Slot| {
        let scratch = || {
            gpu.allocate(
                Word::Float,
                rows.min(chunk_len + overlap) * pass.width(slot),
            )
        };
        Ok(Place {
            words: stored_in(slot).cloned().map_or_else(scratch, Ok)?,
            is_whole: stored_in(slot).is_some(),
        })
    };
    let places = slots
        .clone()
        .map(|slot| cuts.is_at(slot).then(|| place(slot)).transpose());
    let places = places.collect::<Result<_>>()?;
    let sinks = Sinks::new(&pass, &cuts, &outputs)?;
    pass.places = places;

    for start in (0..rows).step_by(chunk_len) {
        pass.chunk = start..rows.min(start + chunk_len + overlap);
        slots
            .clone()
            .try_for_each(|slot| stages::compute(&pass, slot))?;
        pass.chunk = start..rows.min(start + chunk_len);
        sinks.drain(&pass)?;
    }
    sinks.finish(&pass).map(Some)
}

/// The rows in a chunk, if each takes `scratch_width` floats. A chunk holds whole blocks of every sum, so its size
/// changes no bit.
fn chunk_len(pass: &Pass, scratch_width: usize) -> usize {
    if scratch_width == 0 {
        return pass.arguments.rows;
    }
    let blocks = pass
        .program
        .sinks
        .iter()
        .filter_map(|&sink| sinks::block_len(pass, sink));
    let block = blocks.fold(MAX_CHAIN, usize::max);
    let room = MAX_SCRATCH.min(pass.gpu.shard_len / 2) / scratch_width;
    block.max(room / block * block)
}
