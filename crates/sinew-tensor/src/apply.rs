//! The one path that every operation takes: infer the result's type, then rewrite, record, make lazy or run.

use std::fmt;

use sinew_storage::internal::{Array, ensure};
use sinew_storage::{DType, Dim, Error, Result, Shape};
use smallvec::{SmallVec, smallvec};

use crate::devices::{check_devices, pass_on_data};
use crate::op::Op;
use crate::tensor::{Tensor, from_array};
use crate::{autograd, commute, record};

/// All that is known of a value before it is computed.
#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    /// The element type. It means nothing for a topology.
    pub dtype: DType,
    /// The dimensions. For a topology: the counts of sources, destinations and edges.
    pub shape: Shape,
    /// Whether the value is a topology.
    pub is_topology: bool,
}

impl Type {
    /// The type of a tensor.
    pub fn new(dtype: DType, shape: impl Into<Shape>) -> Self {
        Self {
            dtype,
            shape: shape.into(),
            is_topology: false,
        }
    }

    /// The type of a topology.
    pub fn topology(sources: Dim, destinations: Dim, edges: Dim) -> Self {
        Self {
            dtype: DType::Bool,
            shape: Shape::from_iter([sources, destinations, edges]),
            is_topology: true,
        }
    }

    pub(crate) fn sizes(&self) -> Result<&[usize]> {
        self.shape.sizes()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}",
            if self.is_topology {
                "topology"
            } else {
                self.dtype.name()
            },
            self.shape
        )
    }
}

/// The type of a tensor, or of a topology's handle.
pub fn type_of(tensor: &Tensor) -> &Type {
    tensor.ty()
}

/// One item for each output of an operation.
pub type Outputs<T = Tensor> = SmallVec<[T; 1]>;

pub(crate) fn one_type(dtype: DType, shape: impl Into<Shape>) -> Result<Outputs<Type>> {
    Ok(smallvec![Type::new(dtype, shape)])
}

pub(crate) fn one_array(array: Array) -> Result<Outputs> {
    Ok(smallvec![from_array(array)])
}

/// Applies `op`. Any attributes and inputs are safe to pass: what does not fit is an error.
pub fn apply(op: impl Into<Op>, inputs: &[&Tensor]) -> Result<Outputs> {
    fn inner(op: Op, inputs: &[&Tensor]) -> Result<Outputs> {
        let in_context = |error: Error| error.context(op.name());
        check_devices(inputs).map_err(in_context)?;
        if commute::may_rewrite(inputs) {
            infer(&op, inputs).map_err(in_context)?;
            if let Some(cheaper) = commute::rewrite(&op, inputs).map_err(in_context)? {
                let mut outputs = smallvec![autograd::with_shortcut(op, inputs, cheaper)];
                pass_on_data(inputs, &mut outputs);
                return Ok(outputs);
            }
        }
        let mut outputs = evaluate(&op, inputs).map_err(in_context)?;
        pass_on_data(inputs, &mut outputs);
        commute::note_form(&op, inputs, &mut outputs[0]).map_err(in_context)?;
        autograd::extend_tape(op, inputs, &mut outputs);
        Ok(outputs)
    }
    inner(op.into(), inputs)
}

/// As [`apply`], returning the first output.
pub fn apply_one(op: impl Into<Op>, inputs: &[&Tensor]) -> Result<Tensor> {
    Ok(apply(op, inputs)?.swap_remove(0))
}

pub(crate) fn infer(op: &Op, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
    let rule = op.rule();
    for (position, input) in inputs.iter().enumerate() {
        let fits = rule.accepts(position, input.ty().is_topology);
        ensure!(fits, Input, "input {position} cannot be {}", input.ty());
    }
    rule.infer(inputs)
}

fn evaluate(op: &Op, inputs: &[&Tensor]) -> Result<Outputs> {
    let types = infer(op, inputs)?;
    if inputs.iter().any(|input| input.is_symbolic()) {
        record::record(op, inputs, types)
    } else if let Some(lazy) = op.rule().lazy_outputs(inputs, &types)? {
        Ok(lazy)
    } else {
        op.rule().run(inputs, &types)
    }
}
