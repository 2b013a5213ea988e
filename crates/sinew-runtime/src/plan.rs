//! The executor. It replays operations through the path that direct calls take, so fusion over edges,
//! gradients and checks are the same; what is planned ahead is when each value is stored and let go.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use sinew_storage::{DType, Result};
use sinew_tensor::internal::{Op, apply, for_any_device, identity};
use sinew_tensor::{Device, Tensor};
use smallvec::{SmallVec, smallvec};

use crate::argument::Operands;
use crate::function::Function;
use crate::passes::{Pass, Passes, fusion, liveness};
use crate::step::{Steps, Value, at_node};

/// `tensor` on `device`. Exported models hold sizes and bounds as single floats or in other types, and those stay where
/// the host can read them.
pub(crate) fn moved_to(device: Device, tensor: &Tensor) -> Result<Tensor> {
    let is_data =
        tensor.dtype() == DType::F32 && !tensor.shape().dims().iter().all(|&dim| dim == 1);
    if is_data || device.is_cpu() {
        tensor.to_device(device)
    } else {
        Ok(for_any_device(tensor.clone()))
    }
}

#[derive(Clone)]
enum Place {
    Argument(usize),
    Constant(Tensor),
    Slot(usize),
}

impl Place {
    fn read<'a>(&'a self, arguments: &[&'a Tensor], slots: &'a [Option<Tensor>]) -> &'a Tensor {
        match self {
            Self::Argument(position) => arguments[*position],
            Self::Constant(tensor) => tensor,
            Self::Slot(slot) => slots[*slot]
                .as_ref()
                .expect("a value lives until its last use"),
        }
    }
}

#[derive(Clone)]
struct Instruction {
    step: usize,
    op: Op,
    inputs: Vec<Place>,
    /// The slots to empty once the inputs are read.
    frees: SmallVec<[usize; 2]>,
    /// Where each output goes; nowhere if nothing reads it.
    outputs: SmallVec<[Option<usize>; 1]>,
    stores: bool,
}

impl Instruction {
    fn run(&self, arguments: &[&Tensor], slots: &mut [Option<Tensor>]) -> Result<()> {
        let outputs = {
            let inputs: Operands = self
                .inputs
                .iter()
                .map(|place| place.read(arguments, slots))
                .collect();
            apply(self.op.clone(), &inputs)?
        };
        // Before storing, since an intermediate that is still held would be written out too.
        self.frees.iter().for_each(|&slot| slots[slot] = None);
        for (output, slot) in outputs.into_iter().zip(&self.outputs) {
            if let Some(slot) = *slot {
                slots[slot] = Some(if self.stores { output.store()? } else { output });
            }
        }
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct Plan {
    instructions: Vec<Instruction>,
    results: Vec<Place>,
    slots: usize,
}

impl Plan {
    pub(crate) fn new(function: &Function, passes: Passes) -> Self {
        let steps = function.steps();
        let stored = fusion::stored_steps(function, passes.has(Pass::FuseElementwise));
        let lives = liveness::assign_slots(function, passes.has(Pass::ReuseBuffers));
        let place = |&value: &Value| match (
            steps.constant(value),
            lives.slots[value.step].get(value.output),
        ) {
            // The sides of a branch are never moved, so their constants must follow the arguments.
            (Some(tensor), _) => Place::Constant(for_any_device(tensor.clone())),
            (None, Some(&Some(slot))) => Place::Slot(slot),
            (None, _) => Place::Argument(value.step),
        };
        let instruction = |step: usize| {
            Some(Instruction {
                step,
                op: steps[step].op()?.clone(),
                inputs: steps[step].inputs.iter().map(place).collect(),
                frees: lives.frees[step].clone(),
                outputs: lives.slots[step].clone(),
                stores: stored[step],
            })
        };
        Self {
            instructions: function.middle().filter_map(instruction).collect(),
            results: function
                .result_steps()
                .iter()
                .map(|result| place(&result.inputs[0]))
                .collect(),
            slots: lives.count,
        }
    }

    /// Moves the constants to `device`.
    pub(crate) fn move_constants(&mut self, device: Device) -> Result<()> {
        // A constant that is read several times is moved once.
        let mut moved = HashMap::default();
        let inputs = self
            .instructions
            .iter_mut()
            .flat_map(|instruction| &mut instruction.inputs);
        for place in inputs.chain(&mut self.results) {
            if let Place::Constant(tensor) = place {
                let (_, copy) = match moved.entry(identity(tensor)) {
                    Entry::Occupied(known) => known.into_mut(),
                    // The original is kept, so that no other tensor gets its identity.
                    Entry::Vacant(new) => new.insert((tensor.clone(), moved_to(device, tensor)?)),
                };
                *tensor = copy.clone();
            }
        }
        Ok(())
    }

    pub(crate) fn run(&self, function: &Function, arguments: &[&Tensor]) -> Result<Vec<Tensor>> {
        let mut slots: SmallVec<[Option<Tensor>; 8]> = smallvec![None; self.slots];
        for instruction in &self.instructions {
            let named = |error| at_node(error, &function.node(instruction.step).friendly_name());
            instruction.run(arguments, &mut slots).map_err(named)?;
        }
        self.results
            .iter()
            .map(|place| place.read(arguments, &slots).store())
            .collect()
    }
}
