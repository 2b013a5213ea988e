//! From a recording, which is a web of tensors, to an ordered list of steps.

use std::sync::Arc;

use foldhash::HashMap;
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_tensor::Tensor;
use sinew_tensor::internal::{Recorded, Source, identity, recorded};

use crate::function::Function;
use crate::step::{Kind, Step, Value};

/// What tells leaves and operations apart. The recording outlives the walk, so addresses are not reused.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Recorded(*const Recorded),
    Captured(usize),
}

fn key(tensor: &Tensor) -> (Key, usize) {
    match recorded(tensor) {
        Some((node, output)) => (Key::Recorded(Arc::as_ptr(node)), output),
        None => (Key::Captured(identity(tensor)), 0),
    }
}

fn inputs_of(tensor: &Tensor) -> &[Tensor] {
    recorded(tensor).map_or(&[], |(node, _)| &node.inputs)
}

#[derive(Default)]
struct Walk {
    steps: Vec<Step>,
    places: HashMap<Key, usize>,
}

impl Walk {
    fn find(&self, tensor: &Tensor) -> Option<Value> {
        let (key, output) = key(tensor);
        self.places.get(&key).map(|&step| Value { step, output })
    }

    fn push(&mut self, tensor: &Tensor, step: Step) {
        self.places.insert(key(tensor).0, self.steps.len());
        self.steps.push(step);
    }

    /// Adds whatever `root` needs, inputs first. A loop, because a recording can be far deeper than the stack.
    fn visit(&mut self, root: &Tensor) -> Result<Value> {
        let mut path = vec![(root, 0)];
        loop {
            let Some((tensor, next)) = path.pop() else {
                return Ok(self.find(root).expect("it was visited"));
            };
            if self.find(tensor).is_some() {
                continue;
            }
            match inputs_of(tensor).get(next) {
                Some(input) => path.extend([(tensor, next + 1), (input, 0)]),
                None => self.push(tensor, self.step_for(tensor)?),
            }
        }
    }

    fn step_for(&self, tensor: &Tensor) -> Result<Step> {
        let Some((node, _)) = recorded(tensor) else {
            return Ok(Step::constant(tensor.detach().store()?));
        };
        Ok(match &node.source {
            Source::Parameter(name) => {
                bail!(
                    Input,
                    "the results depend on a parameter {name:?} that is not among those listed"
                )
            }
            Source::Constant(value) => Step::constant(value.clone()),
            Source::Op(op) => Step {
                kind: Kind::Op(op.clone()),
                inputs: node
                    .inputs
                    .iter()
                    .filter_map(|input| self.find(input))
                    .collect(),
                types: node.outputs.clone(),
                label: None,
            },
        })
    }

    /// Names the operations that lead to `tensor`, back to those that have a name.
    fn label(&mut self, tensor: &Tensor, label: Arc<str>) {
        let mut pending = Vec::from_iter(self.find(tensor));
        while let Some(value) = pending.pop() {
            let step = &mut self.steps[value.step];
            if step.op().is_some() && step.label.is_none() {
                step.label = Some(label.clone());
                pending.extend(&step.inputs);
            }
        }
    }
}

/// As [`Function::new`], with friendly names for an importer.
///
/// Give `labels` in the order in which their tensors were made: each names the operations that lead to its
/// tensor and have no name yet. Tensors that the results do not need are skipped.
pub fn labelled_function(
    name: &str,
    parameters: &[&Tensor],
    results: &[&Tensor],
    labels: &[(Tensor, String)],
) -> Result<Function> {
    let mut walk = Walk::default();
    for (position, &tensor) in parameters.iter().enumerate() {
        let node = recorded(tensor).map(|(node, _)| &**node);
        let Some(Recorded {
            source: Source::Parameter(name),
            outputs,
            ..
        }) = node
        else {
            bail!(
                Input,
                "item {position} of the parameters was not made as a parameter"
            )
        };
        ensure!(
            walk.find(tensor).is_none(),
            Input,
            "the parameter {name:?} is listed twice"
        );
        walk.push(tensor, Step::parameter(name, outputs[0].clone()));
    }
    let values = results
        .iter()
        .map(|result| walk.visit(result))
        .collect::<Result<Vec<_>>>()?;
    for (tensor, label) in labels {
        walk.label(tensor, label.as_str().into());
    }
    for value in values {
        walk.steps.push(Step::result(&walk.steps, value)?);
    }
    Function::from_steps(name, walk.steps)
}
