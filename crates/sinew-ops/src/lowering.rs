//! Chooses the kernel for each sink of a program: the tuned aggregation (SpMM) where it fits, else the tile evaluator.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use sinew_kernel::{Arguments, Binary, Opcode, Operation, Program, Read, Reduction, Sink, Slot};
use sinew_storage::Result;
use sinew_storage::internal::Array;

use crate::aggregate::{aggregate, can_weigh};
use crate::rows::Source;
use crate::tile::{self, Layout};

/// A model has a few dozen programs. The bound is for a process that keeps making new ones.
const MAX_CACHED: usize = 512;

thread_local! {
    static CACHE: RefCell<HashMap<Program, Arc<Lowering>>> = RefCell::default();
}

/// How one program runs.
pub(crate) struct Lowering {
    /// The pass of the tile evaluator, which comes first, unless no sink needs one.
    tiles: Option<Layout>,
    /// One for each sink of the program.
    routes: Vec<Route>,
}

enum Route {
    /// This sink of the tile pass.
    Tiles(usize),
    Tuned {
        reduction: Reduction,
        values: Read,
        weights: Option<Weights>,
    },
}

enum Weights {
    InMemory(Read),
    /// Stored by this sink of the tile pass.
    Computed(usize),
}

/// A reduction by node of rows that are in memory, which a sum may scale by one weight for each edge or head.
struct Spmm {
    reduction: Reduction,
    values: Slot,
    weights: Option<Slot>,
}

fn read_of(program: &Program, slot: Slot) -> Option<Read> {
    match program.instructions[slot].opcode {
        Opcode::Load(read, dtype) if dtype == program.float => Some(read),
        _ => None,
    }
}

impl Spmm {
    fn of(program: &Program, sink: Sink) -> Option<Self> {
        let Sink::Segments(messages, reduction) = sink else {
            return None;
        };
        let instructions = &program.instructions;
        if read_of(program, messages).is_some() {
            return Some(Self {
                reduction,
                values: messages,
                weights: None,
            });
        }
        let Opcode::Apply(Operation::Binary(Binary::Multiply), factors) =
            &instructions[messages].opcode
        else {
            return None;
        };
        let weighted = |values: Slot, factor: Slot| {
            let weights = match &instructions[factor].opcode {
                Opcode::Apply(Operation::Repeat(_), narrow) => narrow[0],
                _ => factor,
            };
            let fits = reduction == Reduction::Sum
                && read_of(program, values).is_some()
                && can_weigh(
                    program.float,
                    instructions[values].width,
                    instructions[weights].width,
                );
            fits.then_some(Self {
                reduction,
                values,
                weights: Some(weights),
            })
        };
        weighted(factors[0], factors[1]).or_else(|| weighted(factors[1], factors[0]))
    }
}

/// For each instruction, whether one of `sinks` depends on it.
fn needed_by(program: &Program, sinks: impl Iterator<Item = Sink>) -> Vec<bool> {
    let mut is_needed = vec![false; program.instructions.len()];
    sinks
        .flat_map(Sink::operands)
        .for_each(|slot| is_needed[slot] = true);
    for (slot, instruction) in program.instructions.iter().enumerate().rev() {
        if is_needed[slot] {
            instruction
                .operands()
                .iter()
                .for_each(|&operand| is_needed[operand] = true);
        }
    }
    is_needed
}

/// The position of `sink` in `sinks`, to which it is added if it is new.
fn position_of(sink: Sink, sinks: &mut Vec<Sink>) -> usize {
    sinks
        .iter()
        .position(|&known| known == sink)
        .unwrap_or_else(|| {
            sinks.push(sink);
            sinks.len() - 1
        })
}

impl Lowering {
    /// The lowering of `program`, which each thread works out once.
    pub(crate) fn of(program: &Program) -> Arc<Self> {
        CACHE.with_borrow_mut(|cache| {
            if let Some(known) = cache.get(program) {
                return known.clone();
            }
            if cache.len() == MAX_CACHED {
                cache.clear();
            }
            let lowering = Arc::new(Self::new(program));
            cache.insert(program.clone(), lowering.clone());
            lowering
        })
    }

    fn new(program: &Program) -> Self {
        let sinks = program.sinks.iter().copied();
        let in_tiles = needed_by(
            program,
            sinks
                .clone()
                .filter(|&sink| Spmm::of(program, sink).is_none()),
        );
        let read = |slot| read_of(program, slot);
        let mut tile_sinks = Vec::new();
        let route = |sink| {
            // Rows that the tile pass fetches anyway are cheaper to reduce there than to fetch again.
            let Some(spmm) = Spmm::of(program, sink).filter(|spmm| !in_tiles[spmm.values]) else {
                return Route::Tiles(position_of(sink, &mut tile_sinks));
            };
            let weights = spmm.weights.map(|slot| match read(slot) {
                Some(weights) => Weights::InMemory(weights),
                None => Weights::Computed(position_of(
                    Sink::Store(slot, program.float),
                    &mut tile_sinks,
                )),
            });
            let values = read(spmm.values).expect("the values of an SpMM are in memory");
            Route::Tuned {
                reduction: spmm.reduction,
                values,
                weights,
            }
        };
        let routes = sinks.map(route).collect();
        let tiles = (!tile_sinks.is_empty()).then(|| Layout::new(program, tile_sinks));
        Self { tiles, routes }
    }

    /// The kernel of the first sink, in words.
    pub(crate) fn label(&self) -> &'static str {
        match self.routes[0] {
            Route::Tiles(_) => "the tile evaluator",
            Route::Tuned { weights: None, .. } => "the tuned kernel for plain rows",
            Route::Tuned { .. } => "the tuned kernel for weighted rows, with the weights stored",
        }
    }

    pub(crate) fn run(&self, arguments: &Arguments) -> Result<Vec<Array>> {
        let from_tiles = match &self.tiles {
            Some(layout) => tile::run(layout, arguments)?,
            None => Vec::new(),
        };
        let result = |route: &Route| match *route {
            Route::Tiles(sink) => Ok(from_tiles[sink].clone()),
            Route::Tuned {
                reduction,
                values,
                ref weights,
            } => {
                let weights = weights.as_ref().map(|weights| match *weights {
                    Weights::InMemory(read) => Source::of(read, arguments),
                    Weights::Computed(sink) => Source::in_order(&from_tiles[sink]),
                });
                let segments = arguments
                    .segments
                    .expect("a reduction by node has segments");
                aggregate(reduction, Source::of(values, arguments), weights, segments)
            }
        };
        self.routes.iter().map(result).collect()
    }
}
