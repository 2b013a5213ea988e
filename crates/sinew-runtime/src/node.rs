//! Views of a function's nodes, and of their inputs and outputs.

use std::{fmt, ptr};

use sinew_storage::{DType, Result, Shape};
use sinew_tensor::Tensor;
use sinew_tensor::internal::Type;

use crate::branch::Branch;
use crate::function::Function;
use crate::step::{Kind, Step, Steps, Value, custom};

/// One parameter, constant, operation or result of a [`Function`].
///
/// ```
/// # use sinew_runtime::{Function, parameter};
/// let x = parameter("x", [4]);
/// let halves = x.split(0, 2)?;
/// let function = Function::new("second half", &[&x], &[&halves[1]])?;
/// let split = function.ops().nth(1).unwrap();
/// assert_eq!((split.type_name(), split.outputs().len()), ("Split", 2));
/// assert_eq!(split.input(0).unwrap().source().node().friendly_name(), "x");
/// assert_eq!(split.output(0).unwrap().targets().count(), 0);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(crate) function: &'a Function,
    pub(crate) index: usize,
}

/// One operand of a [`Node`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input<'a> {
    node: Node<'a>,
    index: usize,
}

/// One value that a [`Node`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output<'a> {
    pub(crate) node: Node<'a>,
    pub(crate) index: usize,
}

impl<'a> Node<'a> {
    pub(crate) fn step(self) -> &'a Step {
        &self.function.steps()[self.index]
    }

    /// Its position in [`Function::ops`].
    pub fn index(self) -> usize {
        self.index
    }

    /// What it does: `Parameter`, `Constant`, `Result`, or an operation such as `Add`.
    pub fn type_name(self) -> &'static str {
        self.step().type_name()
    }

    /// A name that no other node of the function has, such as `Add_3`.
    pub fn name(self) -> String {
        format!("{}_{}", self.type_name(), self.index)
    }

    /// The name that errors show. Until it is changed, it is a parameter's own name and any other node's
    /// unique name.
    pub fn friendly_name(self) -> String {
        match (&self.step().label, &self.step().kind) {
            (Some(label), _) => label.to_string(),
            (None, Kind::Parameter(name)) => name.clone(),
            (None, _) => self.name(),
        }
    }

    /// Its operands, in order.
    pub fn inputs(self) -> impl ExactSizeIterator<Item = Input<'a>> {
        (0..self.step().inputs.len()).map(move |index| Input { node: self, index })
    }

    /// The values that it gives, in order.
    pub fn outputs(self) -> impl ExactSizeIterator<Item = Output<'a>> {
        (0..self.step().types.len()).map(move |index| Output { node: self, index })
    }

    /// One operand, if there are that many.
    pub fn input(self, index: usize) -> Option<Input<'a>> {
        (index < self.step().inputs.len()).then_some(Input { node: self, index })
    }

    /// One value that it gives, if there are that many.
    pub fn output(self, index: usize) -> Option<Output<'a>> {
        (index < self.step().types.len()).then_some(Output { node: self, index })
    }

    /// The data of a constant tensor.
    pub fn value(self) -> Option<Tensor> {
        let constant = self.function.steps().constant(Value::first_of(self.index));
        constant
            .filter(|_| !self.step().types[0].is_topology)
            .cloned()
    }

    /// The functions that a `Branch` chooses between: the one for true, then the one for false.
    pub fn branches(self) -> Option<[&'a Function; 2]> {
        custom::<Branch>(self.step().op()?).map(Branch::functions)
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.step(), other.step())
    }
}

impl Eq for Node<'_> {}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

impl<'a> Input<'a> {
    fn ty(self) -> &'a Type {
        self.source().ty()
    }

    /// The output that it reads.
    pub fn source(self) -> Output<'a> {
        let Value { step, output } = self.node.step().inputs[self.index];
        Output {
            node: self.node.function.node(step),
            index: output,
        }
    }
}

impl<'a> Output<'a> {
    fn ty(self) -> &'a Type {
        &self.node.step().types[self.index]
    }

    /// The inputs that read it, in the order of their nodes.
    pub fn targets(self) -> impl Iterator<Item = Input<'a>> {
        let function = self.node.function;
        let readers = function.consumers(self.node.index).iter();
        let inputs = readers.map(|&(step, index)| Input {
            node: function.node(step),
            index,
        });
        inputs.filter(move |input| input.source() == self)
    }
}

macro_rules! port_methods {
    ($($port:ident),+) => {$(
        impl<'a> $port<'a> {
            /// The node that it belongs to.
            pub fn node(self) -> Node<'a> {
                self.node
            }

            /// Its position in that node.
            pub fn index(self) -> usize {
                self.index
            }

            /// The element type; `None` for a topology.
            pub fn dtype(self) -> Option<DType> {
                (!self.ty().is_topology).then_some(self.ty().dtype)
            }

            /// The sizes of the axes; an error if one is a symbol.
            pub fn sizes(self) -> Result<&'a [usize]> {
                self.ty().shape.sizes()
            }

            /// The shape, which is partial if it holds symbols. A topology's is its counts of sources,
            /// destinations and edges.
            #[doc(alias = "partial_shape")]
            pub fn shape(self) -> &'a Shape {
                &self.ty().shape
            }
        }
    )+};
}

port_methods!(Input, Output);
