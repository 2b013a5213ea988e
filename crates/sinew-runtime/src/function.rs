//! A recorded computation, with its parameters and results.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use sinew_storage::Result;
use sinew_storage::internal::{ensure, out_of_range};
use sinew_tensor::Tensor;
use smallvec::SmallVec;

use crate::argument::{Argument, operands};
use crate::node::{Node, Output};
use crate::runtime::Compiled;
use crate::step::{Kind, Step};
use crate::trace::labelled_function;

/// A computation from parameters to results, recorded from ordinary tensor operations. Cheap to clone.
///
/// It can be inspected, differentiated, stored, and compiled by a [`Runtime`](crate::Runtime).
///
/// ```
/// # use sinew_runtime::{Function, parameter};
/// let [a, b, c] = ["A", "B", "C"].map(|name| parameter(name, [2, 2]));
/// let function = Function::new("example", &[&a, &b, &c], &[&((&a + &b) * &c)?])?;
/// let ops: Vec<_> = function.ops().map(|node| node.type_name()).collect();
/// assert_eq!(ops, ["Parameter", "Parameter", "Parameter", "Add", "Multiply", "Result"]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone)]
pub struct Function(Arc<Body>);

#[derive(Clone)]
struct Body {
    name: String,
    /// Parameters first and results last.
    steps: Vec<Step>,
    /// The steps that are neither.
    middle: Range<usize>,
    /// For each step, the steps that read it and at which of their inputs.
    consumers: Vec<SmallVec<[(usize, usize); 1]>>,
}

impl Function {
    /// The function that computes `results` from `parameters`. A result may be a parameter or a plain tensor.
    ///
    /// Other tensors that the results depend on, such as a layer's weights, are kept as constants with the
    /// values that they have now.
    ///
    /// # Errors
    /// If a result depends on a parameter that is not listed, or two parameters have one name.
    pub fn new(name: &str, parameters: &[&dyn Argument], results: &[&Tensor]) -> Result<Self> {
        labelled_function(name, &operands(parameters), results, &[])
    }

    pub(crate) fn from_steps(name: &str, steps: Vec<Step>) -> Result<Self> {
        let start = steps
            .iter()
            .take_while(|step| matches!(step.kind, Kind::Parameter(_)))
            .count();
        let results = steps
            .iter()
            .rev()
            .take_while(|step| matches!(step.kind, Kind::Result))
            .count();
        ensure!(results > 0, Input, "a function has at least one result");
        let mut consumers = vec![SmallVec::new(); steps.len()];
        for (reader, step) in steps.iter().enumerate() {
            step.inputs
                .iter()
                .enumerate()
                .for_each(|(at, input)| consumers[input.step].push((reader, at)));
        }
        let middle = start..steps.len() - results;
        let function = Self(Arc::new(Body {
            name: name.into(),
            steps,
            middle,
            consumers,
        }));
        let mut names = HashSet::default();
        for name in function.parameter_names() {
            ensure!(
                names.insert(name),
                Input,
                "two parameters are named {name:?}"
            );
        }
        Ok(function)
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.0.steps
    }

    pub(crate) fn middle(&self) -> Range<usize> {
        self.0.middle.clone()
    }

    pub(crate) fn parameter_steps(&self) -> &[Step] {
        &self.0.steps[..self.0.middle.start]
    }

    pub(crate) fn result_steps(&self) -> &[Step] {
        &self.0.steps[self.0.middle.end..]
    }

    pub(crate) fn consumers(&self, step: usize) -> &[(usize, usize)] {
        &self.0.consumers[step]
    }

    pub(crate) fn node(&self, index: usize) -> Node<'_> {
        Node {
            function: self,
            index,
        }
    }

    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Every node, each after its inputs: the parameters come first and the results last.
    pub fn ops(&self) -> impl ExactSizeIterator<Item = Node<'_>> + DoubleEndedIterator {
        (0..self.num_ops()).map(|index| self.node(index))
    }

    /// The number of nodes, parameters, constants and results included.
    pub fn num_ops(&self) -> usize {
        self.0.steps.len()
    }

    /// The `Parameter` nodes, in the order of the arguments.
    pub fn parameters(&self) -> impl ExactSizeIterator<Item = Node<'_>> {
        (0..self.0.middle.start).map(|index| self.node(index))
    }

    /// The names that the parameters were made with. Changing a friendly name does not change these.
    pub fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.0.steps.iter().map_while(|step| match &step.kind {
            Kind::Parameter(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// The `Result` nodes, in order.
    pub fn results(&self) -> impl ExactSizeIterator<Item = Node<'_>> {
        (self.0.middle.end..self.num_ops()).map(|index| self.node(index))
    }

    /// The output of each `Result` node: the types and shapes of what a call returns.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = Output<'_>> {
        self.results().map(|node| Output { node, index: 0 })
    }

    /// The first node with this unique name or, if there is none, with this friendly name.
    pub fn find(&self, name: &str) -> Option<Node<'_>> {
        let unique = self.ops().find(|node| node.name() == name);
        unique.or_else(|| self.ops().find(|node| node.friendly_name() == name))
    }

    /// Renames the node at `index`, which is its [`Node::index`]. Clones of the function keep the old name.
    ///
    /// ```
    /// # use sinew_runtime::{Function, parameter};
    /// let x = parameter("x", [2]);
    /// let mut function = Function::new("rectify", &[&x], &[&x.relu()?])?;
    /// function.set_friendly_name(1, "activation")?;
    /// assert_eq!(function.find("activation").unwrap().name(), "Relu_1");
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn set_friendly_name(&mut self, index: usize, name: &str) -> Result<()> {
        if index >= self.num_ops() {
            return Err(out_of_range("node", index, self.num_ops()));
        }
        Arc::make_mut(&mut self.0).steps[index].label = Some(name.into());
        Ok(())
    }

    /// Runs the operations as they were recorded. To call a function often, compile it.
    ///
    /// Gradients flow to tracked arguments, and symbolic arguments record the operations into another function.
    ///
    /// # Errors
    /// As [`Compiled::call`].
    pub fn call(&self, arguments: &[&dyn Argument]) -> Result<Vec<Tensor>> {
        Compiled::as_recorded(self).call(arguments)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function({:?}, {} ops)", self.name(), self.num_ops())
    }
}
