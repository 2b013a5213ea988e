//! From a document to a function, trusting nothing in it.

use foldhash::HashMap;
use sinew_storage::internal::{bail, element_count, ensure, error, fresh_dim};
use sinew_storage::{Dim, Result, Shape};
use sinew_tensor::internal::ops::{Parts, Split};
use sinew_tensor::internal::{Op, Type, from_array, handle, to_array};
use sinew_tensor::{Tensor, Topology};

use super::document::{Data, Details, Dimension, Document, Entry};
use super::elements;
use crate::branch::Branch;
use crate::function::Function;
use crate::runtime::Compiled;
use crate::step::{Kind, Step, Steps, Value, Values, at_node};

/// Every operation repeats its input's shape, so an unbounded rank would let a file take quadratic memory.
const MAX_AXES: usize = 64;

struct Reader<'a> {
    tensors: &'a [Tensor],
    steps: Vec<Step>,
    places: HashMap<String, usize>,
    unnamed: HashMap<usize, Dim>,
}

pub(super) fn function(document: Document, tensors: &[Tensor]) -> Result<Function> {
    let mut reader = Reader {
        tensors,
        steps: Vec::new(),
        places: HashMap::default(),
        unnamed: HashMap::default(),
    };
    for entry in document.ops {
        let name = entry.name.clone();
        reader.add(entry).map_err(|error| at_node(error, &name))?;
    }
    Function::from_steps(&document.name, reader.steps)
}

fn section(step: &Step) -> u8 {
    match step.kind {
        Kind::Parameter(_) => 0,
        Kind::Constant(_) | Kind::Op(_) => 1,
        Kind::Result => 2,
    }
}

impl Reader<'_> {
    fn add(
        &mut self,
        Entry {
            name,
            friendly_name,
            op,
            inputs,
            outputs,
            details,
        }: Entry,
    ) -> Result<()> {
        let inputs: Values = inputs
            .iter()
            .map(|input| self.value(input))
            .collect::<Result<_>>()?;
        let given = inputs.len();
        let step = Step {
            label: friendly_name.map(Into::into),
            ..self.step(details, inputs, outputs.len())?
        };
        ensure!(
            step.type_name() == op,
            Format,
            "its op is {op:?}, but its details describe {}",
            step.type_name()
        );
        ensure!(
            step.inputs.len() == given,
            Format,
            "it takes {} inputs, not {given}",
            step.inputs.len()
        );
        ensure!(
            step.types.len() == outputs.len(),
            Format,
            "it has {} outputs, not {}",
            step.types.len(),
            outputs.len()
        );
        ensure!(
            step.types.iter().all(|ty| ty.shape.rank() <= MAX_AXES),
            Limit,
            "it has more than {MAX_AXES} axes"
        );
        let is_in_order = self
            .steps
            .last()
            .is_none_or(|last| section(last) <= section(&step));
        ensure!(
            is_in_order,
            Format,
            "parameters come first and results last"
        );
        ensure!(
            self.places.insert(name, self.steps.len()).is_none(),
            Format,
            "an earlier node has the same name"
        );
        self.steps.push(step);
        Ok(())
    }

    fn value(&self, reference: &str) -> Result<Value> {
        let numbered = reference
            .rsplit_once(':')
            .and_then(|(name, output)| Some((name, output.parse().ok()?)));
        let find = |(name, output): (&str, usize)| {
            Some(Value {
                step: *self.places.get(name)?,
                output,
            })
        };
        let exists = |value: &Value| {
            let step = &self.steps[value.step];
            value.output < step.types.len() && !matches!(step.kind, Kind::Result)
        };
        let found = find((reference, 0))
            .or_else(|| find(numbered?))
            .filter(exists);
        found.ok_or_else(|| {
            error!(
                Format,
                "its input {reference:?} is no output of an earlier node"
            )
        })
    }

    fn step(&mut self, details: Details, inputs: Values, outputs: usize) -> Result<Step> {
        let op = match details {
            Details::Parameter { name, dtype, shape } => {
                let shape: Shape = shape
                    .into_iter()
                    .map(|dimension| self.dim(dimension))
                    .collect();
                return Ok(Step::parameter(&name, Type::new(dtype, shape)));
            }
            Details::TopologyParameter { name, counts } => {
                let [sources, destinations, edges] = counts.map(|dimension| self.dim(dimension));
                return Ok(Step::parameter(
                    &name,
                    Type::topology(sources, destinations, edges),
                ));
            }
            Details::Constant(data) => return self.tensor(data).map(Step::constant),
            Details::TopologyConstant {
                nodes,
                src,
                dst,
                block,
            } => {
                return Ok(Step::constant(
                    handle(&self.topology(&nodes, src, dst, block)?).clone(),
                ));
            }
            Details::Result => {
                let [value] = inputs[..] else {
                    bail!(Format, "it takes 1 input, not {}", inputs.len())
                };
                return Step::result(&self.steps, value);
            }
            // Its shape rule would allocate for the count alone.
            Details::Operation(Op::Split(Split {
                parts: Parts::Equal(count),
                ..
            })) if count != outputs => {
                bail!(Format, "it has {count} outputs, not {outputs}")
            }
            Details::Operation(op) => op,
            Details::SliceBy(slice) => slice.into_op(),
            Details::Branch(sides) => {
                let [first, second] = sides.map(|side| function(side, self.tensors));
                Branch::op([&first?, &second?].map(Compiled::as_recorded))?
            }
        };
        Ok(Step {
            types: self.steps.infer(&op, &inputs)?,
            kind: Kind::Op(op),
            inputs,
            label: None,
        })
    }

    fn dim(&mut self, dimension: Dimension) -> Dim {
        match dimension {
            Dimension::Size(size) => size.into(),
            Dimension::Symbol(name) => Dim::symbol(&name),
            Dimension::Unnamed { unnamed } => {
                *self.unnamed.entry(unnamed).or_insert_with(fresh_dim)
            }
        }
    }

    fn tensor(&self, data: Data) -> Result<Tensor> {
        match data {
            Data::Listed {
                dtype,
                shape,
                elements,
            } => {
                let needed = element_count(&shape)?;
                let given = elements.len();
                ensure!(
                    needed == given,
                    Format,
                    "the shape {shape:?} needs {needed} elements, not {given}"
                );
                Ok(from_array(
                    to_array(&elements::read(dtype, &elements)?)?.reshaped(&shape),
                ))
            }
            Data::Beside(position) => self
                .tensors
                .get(position)
                .cloned()
                .ok_or_else(|| error!(Format, "tensor {position} is missing")),
        }
    }

    fn topology(&self, nodes: &[usize], src: Data, dst: Data, block: bool) -> Result<Topology> {
        let src = self.tensor(src)?;
        let dst = self.tensor(dst)?;
        ensure!(
            src.shape() == dst.shape(),
            Format,
            "the ends are {} and {}",
            src.shape(),
            dst.shape()
        );
        match *nodes {
            [count] => Topology::from_edges(count, &src, &dst),
            [sources, destinations] if block => Topology::block(sources, destinations, &src, &dst),
            [sources, destinations] => Topology::bipartite(sources, destinations, &src, &dst),
            _ => bail!(
                Format,
                "there are {} node counts, not one or two",
                nodes.len()
            ),
        }
    }
}
