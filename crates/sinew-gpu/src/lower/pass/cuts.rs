//! Where a program is cut into kernels.

use sinew_kernel::{Instruction, Opcode, Operation, Read, Slot};

use super::Pass;
use crate::driver::Words;
use crate::wgsl::Operand;

/// The most instructions in the code for one element. An operand that is read at several columns is written out for
/// each, so without a bound the code could double at every step.
const MAX_STEPS: usize = 64;

/// The buffers that a sink needs beside its values and results: its tasks, their order, and the rows' ids.
const SINK_BINDINGS: usize = 3;

/// What the code for some values needs.
#[derive(Clone, Copy)]
struct Needs {
    bindings: usize,
    steps: usize,
}

/// The values that are computed by kernels of their own, and then read from memory.
pub(super) struct Cuts {
    instructions: Vec<Node>,
    /// The shards of each input, and then of each map.
    shards: Vec<usize>,
    /// What is left for values, beside one sink with its results.
    max_bindings: usize,
}

/// What the cuts depend on of one instruction.
struct Node {
    operands: Vec<Slot>,
    /// The inputs and maps that it reads itself, as positions in [`Cuts::shards`].
    arrays: Vec<usize>,
    /// Whether it reads its operands at other columns than its own.
    rearranges: bool,
    /// The shards of its place if it is cut, at most.
    shards: usize,
    is_cut: bool,
    /// Those of its code, unless it is cut.
    steps: usize,
}

/// Whether each element of the result takes a loop over columns.
fn mixes_columns(instruction: &Instruction) -> bool {
    use Operation::{FirstExtreme, Product, Reduce, RowProduct};
    matches!(
        instruction.opcode,
        Opcode::Apply(
            Reduce(_) | FirstExtreme(_) | Product { .. } | RowProduct { .. },
            _
        )
    )
}

impl Cuts {
    pub(super) fn new(pass: &Pass, outputs: &[Words]) -> Self {
        let inputs = pass.inputs.iter().map(|input| match input {
            Operand::Number(_) => 0,
            Operand::Words(words) => words.num_shards(),
        });
        // An extreme writes its positions as well as its values.
        let results = 2 * outputs.iter().map(Words::num_shards).max().unwrap_or(0);
        let mut cuts = Self {
            instructions: Vec::new(),
            shards: inputs
                .chain(pass.maps.iter().map(Words::num_shards))
                .collect(),
            max_bindings: pass
                .gpu
                .max_bindings
                .saturating_sub(SINK_BINDINGS + results),
        };
        for (slot, instruction) in pass.program.instructions.iter().enumerate() {
            cuts.instructions.push(Node::new(pass, slot));
            let is_concat = matches!(
                instruction.opcode,
                Opcode::Apply(Operation::Concat { .. }, _)
            );
            // The kernel of a product also reads its matrix, which `needs` counts with the value itself.
            let fits = cuts.make_fit(&[slot], instruction.operands());
            let steps = cuts.needs(&[slot]).steps;
            let node = &mut cuts.instructions[slot];
            node.steps = steps;
            // A concatenation that is cut has a kernel for each part, so any number of parts fit.
            node.is_cut = mixes_columns(instruction) || (is_concat && !fits);
        }
        for sink in &pass.program.sinks {
            let values: Vec<_> = sink.operands().collect();
            cuts.make_fit(&values, &values);
        }
        cuts
    }

    pub(super) fn is_at(&self, slot: Slot) -> bool {
        self.instructions[slot].is_cut
    }

    /// Whether one kernel can compute `values`, and has `results` more buffers than one sink needs.
    pub(super) fn fit(&self, values: &[Slot], results: usize) -> bool {
        let needs = self.needs(values);
        needs.bindings + results <= self.max_bindings && needs.steps <= MAX_STEPS
    }

    /// Cuts at the largest of `candidates` until `values` fit in one kernel. Says whether they do.
    fn make_fit(&mut self, values: &[Slot], candidates: &[Slot]) -> bool {
        while !self.fit(values, 0) {
            let is_computed =
                |slot: &Slot| !self.is_at(*slot) && !self.instructions[*slot].operands.is_empty();
            let size = |slot: &Slot| {
                let needs = self.needs(&[*slot]);
                needs.bindings * MAX_STEPS + needs.steps * self.max_bindings
            };
            let Some(largest) = candidates
                .iter()
                .copied()
                .filter(is_computed)
                .max_by_key(size)
            else {
                return false;
            };
            self.instructions[largest].is_cut = true;
        }
        true
    }

    fn needs(&self, values: &[Slot]) -> Needs {
        let mut needs = Needs {
            bindings: 0,
            steps: 0,
        };
        let mut is_bound = vec![false; self.shards.len()];
        // For each value, whether it is read at all, and whether at the column of `values`.
        let mut reads = vec![(false, false); self.instructions.len()];
        values.iter().for_each(|&slot| reads[slot] = (true, true));
        for (slot, node) in self.instructions.iter().enumerate().rev() {
            let (is_read, is_read_in_place) = reads[slot];
            needs.steps += usize::from(is_read_in_place);
            if !is_read {
                continue;
            }
            if node.is_cut {
                needs.bindings += node.shards;
                continue;
            }
            for &array in &node.arrays {
                if !std::mem::replace(&mut is_bound[array], true) {
                    needs.bindings += self.shards[array];
                }
            }
            for &operand in &node.operands {
                reads[operand].0 = true;
                reads[operand].1 |= is_read_in_place && !node.rearranges;
                if is_read_in_place && node.rearranges {
                    let operand = &self.instructions[operand];
                    needs.steps += if operand.is_cut { 1 } else { operand.steps };
                }
            }
        }
        needs
    }
}

impl Node {
    fn new(pass: &Pass, slot: Slot) -> Self {
        use Operation::{Concat, Dropout, Product, Repeat, View};
        let instruction = &pass.program.instructions[slot];
        let map = |map: Option<usize>| map.map(|map| pass.inputs.len() + map);
        let ids = map(pass.program.ids);
        let arrays = match instruction.opcode {
            Opcode::Load(Read { input, map: rows }, _) => [Some(input), map(rows), None],
            Opcode::IsArgmax(Read { input, map: rows }) => [Some(input), map(rows), ids],
            Opcode::Constant(input)
            | Opcode::Scalar(input)
            | Opcode::Apply(Product { matrix: input, .. }, _) => [Some(input), None, None],
            Opcode::Apply(Dropout(_), _) => [ids, None, None],
            Opcode::Apply(..) => [None; 3],
        };
        let shards = match pass.store_of(slot).is_some() {
            true => (pass.arguments.rows * instruction.width).div_ceil(pass.gpu.shard_len),
            false => 1,
        };
        Self {
            operands: instruction.operands().to_vec(),
            arrays: arrays.into_iter().flatten().collect(),
            rearranges: matches!(
                instruction.opcode,
                Opcode::Apply(Repeat(_) | View(_) | Concat { .. }, _)
            ),
            shards,
            is_cut: false,
            steps: 0,
        }
    }
}
