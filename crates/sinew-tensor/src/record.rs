//! Operations on values that do not exist yet are recorded, to become a function.

use std::sync::Arc;
use std::{fmt, mem};

use sinew_storage::Result;
use smallvec::smallvec;

use crate::apply::{Outputs, Type};
use crate::op::Op;
use crate::tensor::{Contents, Tensor};

/// What makes a recorded value.
#[derive(Debug)]
pub enum Source {
    /// An argument, by name.
    Parameter(String),
    /// A tensor, or a topology's handle, that has a value.
    Constant(Tensor),
    /// An operation on the inputs.
    Op(Op),
}

/// One node of a recording.
pub struct Recorded {
    /// What it is.
    pub source: Source,
    /// Its operands. Those for which [`recorded`] gives `None` are constants that the recording captured.
    pub inputs: Vec<Tensor>,
    /// The types of its results.
    pub outputs: Outputs<Type>,
}

impl Recorded {
    fn into_tensors(self) -> Outputs {
        let node = Arc::new(self);
        let output = |(at, ty): (usize, &Type)| {
            Tensor::from_contents(ty.clone(), Contents::Symbolic(node.clone(), at))
        };
        node.outputs.iter().enumerate().map(output).collect()
    }
}

impl fmt::Debug for Recorded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorded")
            .field("source", &self.source)
            .finish_non_exhaustive()
    }
}

// A loop, because a recording can be far deeper than the stack.
impl Drop for Recorded {
    fn drop(&mut self) {
        let mut orphans = mem::take(&mut self.inputs);
        while let Some(tensor) = orphans.pop() {
            if let Some(Contents::Symbolic(node, _)) =
                Arc::into_inner(tensor.data).map(|data| data.contents)
                && let Some(mut node) = Arc::into_inner(node)
            {
                orphans.append(&mut node.inputs);
            }
        }
    }
}

/// A node with one output.
pub(crate) fn single(source: Source, inputs: Vec<Tensor>, ty: Type) -> Tensor {
    Recorded {
        source,
        inputs,
        outputs: smallvec![ty],
    }
    .into_tensors()
    .swap_remove(0)
}

/// A value that a function will be given. With [`Type::topology`], the handle of a symbolic topology.
pub fn parameter(name: &str, ty: Type) -> Tensor {
    single(Source::Parameter(name.to_owned()), Vec::new(), ty)
}

/// `value` as a leaf of a recording, so that operations on it are recorded and not run.
pub fn constant(value: &Tensor) -> Result<Tensor> {
    if value.is_symbolic() {
        return Ok(value.clone());
    }
    Ok(single(
        Source::Constant(value.unlinked().store()?),
        Vec::new(),
        value.ty().clone(),
    ))
}

/// The node that makes a symbolic tensor, and which of its outputs the tensor is.
pub fn recorded(tensor: &Tensor) -> Option<(&Arc<Recorded>, usize)> {
    match tensor.contents() {
        Contents::Symbolic(node, output) => Some((node, *output)),
        _ => None,
    }
}

pub(crate) fn record(op: &Op, inputs: &[&Tensor], outputs: Outputs<Type>) -> Result<Outputs> {
    let capture = |input: &&Tensor| match input.contents() {
        Contents::Meta(_) => constant(&Tensor::zeros([], input.dtype())?)?.broadcast(input.shape()),
        _ => Ok(input.unlinked()),
    };
    let inputs = inputs.iter().map(capture).collect::<Result<_>>()?;
    Ok(Recorded {
        source: Source::Op(op.clone()),
        inputs,
        outputs,
    }
    .into_tensors())
}
