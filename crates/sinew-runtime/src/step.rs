//! What a function is made of: a list of steps, each reading the outputs of earlier ones.

use std::any::Any;
use std::sync::Arc;

use sinew_storage::internal::ensure;
use sinew_storage::{Error, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::{Op, Outputs, Rule, Type, parameter, type_of};
use smallvec::{SmallVec, smallvec};

/// One output of one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    pub(crate) step: usize,
    pub(crate) output: usize,
}

impl Value {
    pub(crate) fn first_of(step: usize) -> Self {
        Self { step, output: 0 }
    }
}

pub(crate) type Values = SmallVec<[Value; 2]>;

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Parameter(String),
    Constant(Tensor),
    Op(Op),
    Result,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) kind: Kind,
    pub(crate) inputs: Values,
    pub(crate) types: Outputs<Type>,
    /// The friendly name, if one was given.
    pub(crate) label: Option<Arc<str>>,
}

impl Step {
    pub(crate) fn parameter(name: &str, ty: Type) -> Self {
        Self {
            kind: Kind::Parameter(name.into()),
            inputs: Values::new(),
            types: smallvec![ty],
            label: None,
        }
    }

    pub(crate) fn constant(value: Tensor) -> Self {
        let types = smallvec![type_of(&value).clone()];
        Self {
            kind: Kind::Constant(value),
            inputs: Values::new(),
            types,
            label: None,
        }
    }

    pub(crate) fn result(steps: &[Self], value: Value) -> Result<Self> {
        let ty = steps.ty(value).clone();
        ensure!(!ty.is_topology, Input, "a result is a tensor, not {ty}");
        Ok(Self {
            kind: Kind::Result,
            inputs: smallvec![value],
            types: smallvec![ty],
            label: None,
        })
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match &self.kind {
            Kind::Parameter(_) => "Parameter",
            Kind::Constant(_) => "Constant",
            Kind::Op(op) => op.name(),
            Kind::Result => "Result",
        }
    }

    pub(crate) fn op(&self) -> Option<&Op> {
        if let Kind::Op(op) = &self.kind {
            Some(op)
        } else {
            None
        }
    }
}

/// Questions about the values in a list of steps.
pub(crate) trait Steps {
    fn ty(&self, value: Value) -> &Type;

    fn constant(&self, value: Value) -> Option<&Tensor>;

    /// The operation that computes `value`, and its inputs.
    fn producer(&self, value: Value) -> Option<(&Op, &[Value])>;

    /// Checks `op` and gives its outputs' types, without running it.
    fn infer(&self, op: &Op, inputs: &[Value]) -> Result<Outputs<Type>>;
}

impl Steps for [Step] {
    fn ty(&self, value: Value) -> &Type {
        &self[value.step].types[value.output]
    }

    fn constant(&self, value: Value) -> Option<&Tensor> {
        if let Kind::Constant(tensor) = &self[value.step].kind {
            Some(tensor)
        } else {
            None
        }
    }

    fn producer(&self, value: Value) -> Option<(&Op, &[Value])> {
        let step = &self[value.step];
        Some((step.op()?, &step.inputs))
    }

    fn infer(&self, op: &Op, inputs: &[Value]) -> Result<Outputs<Type>> {
        let stand_in = |(position, &input): (usize, &Value)| {
            let ty = self.ty(input);
            ensure!(
                op.rule().accepts(position, ty.is_topology),
                Input,
                "input {position} cannot be {ty}"
            );
            Ok(self
                .constant(input)
                .cloned()
                .unwrap_or_else(|| parameter("", ty.clone())))
        };
        let stand_ins = inputs
            .iter()
            .enumerate()
            .map(stand_in)
            .collect::<Result<Vec<_>>>();
        let types =
            stand_ins.and_then(|inputs| op.rule().infer(&inputs.iter().collect::<Vec<_>>()));
        types.map_err(|error| error.context(op.name()))
    }
}

/// The operation of this crate that `op` wraps, if it is a `T`.
pub(crate) fn custom<T: Rule>(op: &Op) -> Option<&T> {
    (op.rule() as &dyn Any).downcast_ref()
}

pub(crate) fn at_node(error: Error, name: &str) -> Error {
    error.context(format_args!("node {name:?}"))
}
