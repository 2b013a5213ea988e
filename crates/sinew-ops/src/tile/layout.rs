//! Register allocation: where each value's tile lives, and how many rows a tile has.

use sinew_kernel::{Operation, Program, Read, Sink, Slot};
use sinew_storage::DType;
use smallvec::SmallVec;

use super::action::{Action, Selector};
use crate::matmul::{KERNEL_ROWS, rows_per_trip};

/// The bytes that the registers of one tile may take: most of the smallest first-level cache.
const TILE_BYTES: usize = 20 << 10;
/// A step on fewer elements would spend too much of its time starting, so a long program's tiles may outgrow that
/// cache, up to a part of the second.
const MIN_STEP_ELEMENTS: usize = 2048;
const MAX_TILE_BYTES: usize = 128 << 10;
pub(super) const MAX_TILE_ROWS: usize = 512;
/// Matrices of up to this size stay in the second-level cache, so a tile of few rows can afford to read them all.
const CACHED_MATRIX_BYTES: usize = 128 << 10;

/// Where a value's tile is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    /// Nothing reads it.
    Nowhere,
    /// In this input, whose rows are in order.
    Input(usize),
    /// In this register.
    Register(usize),
}

/// One action with its result's place.
#[derive(Debug)]
pub(super) struct TileStep {
    pub(super) action: Action,
    pub(super) width: usize,
    pub(super) place: Place,
    /// The sinks that have all their operands once this has run.
    pub(super) feeds: SmallVec<[usize; 2]>,
}

/// A program as the tile evaluator runs it. It has a step for each instruction.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(super) float: DType,
    pub(super) ids: Option<usize>,
    pub(super) steps: Vec<TileStep>,
    pub(super) sinks: Vec<Sink>,
    /// The width of each register.
    pub(super) registers: Vec<usize>,
    pub(super) tile_rows: usize,
    /// What a row costs, in element-wise operations.
    pub(super) work_per_row: usize,
}

impl Layout {
    /// The layout that computes `sinks`, in place of the program's own.
    pub(crate) fn new(program: &Program, sinks: Vec<Sink>) -> Self {
        let selector = Selector::new(program, &sinks);
        let step = |slot: Slot| TileStep {
            action: selector.action(slot),
            width: program.instructions[slot].width,
            place: Place::Nowhere,
            feeds: SmallVec::new(),
        };
        let mut steps: Vec<_> = (0..program.instructions.len()).map(step).collect();
        for (number, sink) in sinks.iter().enumerate() {
            let last_operand = sink.operands().max().expect("a sink has an operand");
            steps[last_operand].feeds.push(number);
        }
        let last_uses = last_uses(&steps, &sinks);
        let registers = allocate(&mut steps, &last_uses);
        let live = || {
            steps
                .iter()
                .filter(|step| !matches!(step.place, Place::Nowhere))
        };
        let size = program.float.size();
        let row_bytes = registers.iter().sum::<usize>() * size;
        let widest = live().map(|step| step.width).max().unwrap_or(1);
        let matrix_bytes = live().map(matrix_elements).sum::<usize>() * size;
        Self {
            float: program.float,
            ids: program.ids,
            tile_rows: tile_rows(row_bytes, widest, matrix_bytes),
            work_per_row: live().map(work_per_row).sum(),
            steps,
            sinks,
            registers,
        }
    }
}

/// For each step, the last one that reads it or feeds it to a sink; `None` if nothing needs it.
fn last_uses(steps: &[TileStep], sinks: &[Sink]) -> Vec<Option<Slot>> {
    let mut last_uses = vec![None; steps.len()];
    for (slot, step) in steps.iter().enumerate().rev() {
        for operand in step.feeds.iter().flat_map(|&sink| sinks[sink].operands()) {
            last_uses[operand].get_or_insert(slot);
        }
        if last_uses[slot].is_some() {
            for operand in step.action.operands() {
                last_uses[operand].get_or_insert(slot);
            }
        }
    }
    last_uses
}

/// Gives each needed step a place, reusing registers whose values are dead. Returns the registers' widths.
fn allocate(steps: &mut [TileStep], last_uses: &[Option<Slot>]) -> Vec<usize> {
    struct Register {
        width: usize,
        busy_until: Slot,
    }
    let mut registers: Vec<Register> = Vec::new();
    for (slot, step) in steps.iter_mut().enumerate() {
        let Some(last_use) = last_uses[slot] else {
            continue;
        };
        let width = step.width;
        let (free, busy_until) = match step.action {
            Action::Load(Read { input, map: None }) => {
                step.place = Place::Input(input);
                continue;
            }
            // A constant is filled once for all tiles, so it shares its register with nothing.
            Action::Constant(_) => (None, Slot::MAX),
            _ => {
                let is_free =
                    |register: &Register| register.width == width && register.busy_until < slot;
                (registers.iter().position(is_free), last_use)
            }
        };
        step.place = Place::Register(free.unwrap_or(registers.len()));
        match free {
            Some(register) => registers[register].busy_until = busy_until,
            None => registers.push(Register { width, busy_until }),
        }
    }
    registers.iter().map(|register| register.width).collect()
}

fn matrix_elements(step: &TileStep) -> usize {
    match step.action {
        Action::Apply(Operation::Product { shape, heads, .. }, _) => {
            heads * shape.depth * shape.columns
        }
        _ => 0,
    }
}

fn work_per_row(step: &TileStep) -> usize {
    // A multiply-add takes about an eighth of the time of an element that is loaded and stored.
    const MULTIPLY_ADDS_PER_ELEMENT: usize = 8;
    let per_element = match step.action {
        Action::Apply(
            Operation::Product { shape, .. } | Operation::RowProduct { shape, .. },
            _,
        ) => 1 + shape.depth / MULTIPLY_ADDS_PER_ELEMENT,
        Action::Dot { len, .. } => len,
        Action::Zip { .. } | Action::Flat(..) => 2,
        _ => 1,
    };
    step.width * per_element
}

/// As many rows as fit the nearest cache. Products need a whole number of kernels, and enough rows to repay
/// each trip through their matrices.
fn tile_rows(row_bytes: usize, widest: usize, matrix_bytes: usize) -> usize {
    let multiple = match matrix_bytes {
        0 => 1,
        1..=CACHED_MATRIX_BYTES => 4 * KERNEL_ROWS,
        _ => rows_per_trip(matrix_bytes),
    };
    let fitting = |bytes: usize| bytes / row_bytes.max(1);
    let rows = (MIN_STEP_ELEMENTS / widest)
        .clamp(fitting(TILE_BYTES), fitting(MAX_TILE_BYTES))
        .min(MAX_TILE_ROWS);
    (rows / multiple).max(1) * multiple
}
