//! The record of tracked operations, holding only the values that their gradient rules read.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use smallvec::{SmallVec, smallvec};

use super::GradientId;
use crate::apply::Outputs;
use crate::lazy;
use crate::op::Op;
use crate::tensor::{Contents, Tensor};

/// Which of an operation's values a gradient rule reads.
#[derive(Clone, Copy, Debug)]
pub struct Reads {
    /// One bit for each input. Inputs past the seventh share the top bit, so the tape may keep more than it needs.
    inputs: u8,
    outputs: bool,
}

impl Reads {
    /// Only types and shapes.
    pub const NOTHING: Self = Self {
        inputs: 0,
        outputs: false,
    };
    /// Every input.
    pub const INPUTS: Self = Self {
        inputs: u8::MAX,
        outputs: false,
    };
    /// Every output.
    pub const OUTPUTS: Self = Self {
        inputs: 0,
        outputs: true,
    };

    /// One input.
    pub fn input(position: usize) -> Self {
        Self {
            inputs: 1 << position.min(7),
            outputs: false,
        }
    }

    /// What either reads.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            inputs: self.inputs | other.inputs,
            outputs: self.outputs | other.outputs,
        }
    }
}

/// One output of a node.
#[derive(Clone)]
pub(crate) struct Link {
    pub(super) node: Arc<TapeNode>,
    pub(super) output: usize,
}

pub(super) struct TapeNode {
    pub(super) origin: Origin,
    pub(super) inputs: SmallVec<[Tensor; 2]>,
    /// Without their links, which would point back here.
    pub(super) outputs: Outputs,
    /// The output as a rewrite computed it, which leads to the same leaves past other nodes.
    pub(super) shortcut: Option<Tensor>,
}

pub(super) enum Origin {
    /// A tensor whose gradient is returned. If it was on a tape already, that is its one input.
    Leaf {
        id: GradientId,
        version: u64,
    },
    Op(Op),
}

// A loop, because a tape can be far deeper than the stack.
impl Drop for TapeNode {
    fn drop(&mut self) {
        let mut orphans = mem::take(&mut self.inputs);
        orphans.extend(self.shortcut.take());
        while let Some(tensor) = orphans.pop() {
            if let Some(mut node) = tensor.link.and_then(|link| Arc::into_inner(link.node)) {
                orphans.append(&mut node.inputs);
                orphans.extend(node.shortcut.take());
            }
        }
    }
}

/// Links `outputs` to a new node, if any input is tracked.
pub(crate) fn extend_tape(op: Op, inputs: &[&Tensor], outputs: &mut Outputs) {
    link_outputs(op, inputs, outputs, None);
}

/// `rewritten`, which equals `op` of `inputs`, linked to the tape both as it was written and as it was computed.
pub(crate) fn with_shortcut(op: Op, inputs: &[&Tensor], rewritten: Tensor) -> Tensor {
    let shortcut = rewritten.is_tracked().then(|| rewritten.meta());
    let mut outputs = smallvec![rewritten];
    link_outputs(op, inputs, &mut outputs, shortcut);
    outputs.swap_remove(0)
}

fn link_outputs(op: Op, inputs: &[&Tensor], outputs: &mut Outputs, shortcut: Option<Tensor>) {
    let tracked = (0..inputs.len()).filter(|&input| inputs[input].is_tracked());
    let Some(reads) = tracked
        .map(|input| op.rule().saves(input))
        .reduce(Reads::and)
    else {
        return;
    };
    if !outputs.iter().any(|output| output.dtype().is_float()) {
        return;
    }
    let keep = |tensor: &Tensor, is_read: bool| {
        if !is_read {
            return tensor.meta();
        }
        if shortcut.is_none() {
            lazy::expect_reuse(tensor);
        }
        tensor.without_form()
    };
    let is_read = |input| reads.inputs & Reads::input(input).inputs != 0;
    let node = Arc::new(TapeNode {
        origin: Origin::Op(op),
        inputs: inputs
            .iter()
            .enumerate()
            .map(|(position, input)| keep(input, is_read(position)))
            .collect(),
        outputs: outputs
            .iter()
            .map(|output| keep(output, reads.outputs))
            .collect(),
        shortcut,
    });
    for (position, output) in outputs
        .iter_mut()
        .enumerate()
        .filter(|(_, output)| output.dtype().is_float())
    {
        output.link = Some(Link {
            node: node.clone(),
            output: position,
        });
    }
}

/// An id that no other leaf has.
pub fn new_leaf_id() -> GradientId {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    GradientId(NEXT.fetch_add(1, Ordering::Relaxed))
}

/// `value` as a tracked leaf. A parameter keeps its `id` through updates and counts them in `version`.
pub fn leaf(value: &Tensor, id: GradientId, version: u64) -> Result<Tensor> {
    leaf_after(None, value, id, version)
}

/// As [`leaf`]. Its gradient also flows on to `earlier`.
fn leaf_after(
    earlier: Option<Tensor>,
    value: &Tensor,
    id: GradientId,
    version: u64,
) -> Result<Tensor> {
    ensure!(
        value.dtype().is_float(),
        DType,
        "only floats have gradients, not {}",
        value.dtype()
    );
    let outputs = [value.unlinked().meta()].into();
    let node = TapeNode {
        origin: Origin::Leaf { id, version },
        inputs: earlier.into_iter().collect(),
        outputs,
        shortcut: None,
    };
    let link = Link {
        node: Arc::new(node),
        output: 0,
    };
    Ok(value.relinked(Some(link)))
}

/// The id and version of a tracked leaf.
pub fn leaf_version(tensor: &Tensor) -> Option<(GradientId, u64)> {
    match tensor.link.as_ref()?.node.origin {
        Origin::Leaf { id, version } => Some((id, version)),
        Origin::Op(_) => None,
    }
}

impl Tensor {
    /// These floats as a tensor that [`Tensor::backward`] will return a gradient for.
    ///
    /// If they are tracked already, the gradient also flows on to what they came from. To start afresh, as a
    /// hand-written update does at each step, call [`Tensor::detach`] first.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([1.0f32, 2.0])?.tracked()?;
    /// let grads = (&x * &x)?.sum(..)?.backward()?;
    /// assert_eq!(grads.get(&x).unwrap().to_vec::<f32>()?, [2.0, 4.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn tracked(&self) -> Result<Self> {
        leaf_after(
            self.is_tracked().then(|| self.meta()),
            self,
            new_leaf_id(),
            0,
        )
    }

    /// Whether gradients flow through this tensor.
    pub fn is_tracked(&self) -> bool {
        self.link.is_some()
    }

    /// As [`Tensor::detach`], leaving no trace in a recording.
    pub(crate) fn unlinked(&self) -> Self {
        self.relinked(None)
    }

    /// The key of its gradient in [`Gradients`](super::Gradients), if it came from [`Tensor::tracked`].
    pub fn gradient_id(&self) -> Option<GradientId> {
        leaf_version(self).map(|(id, _)| id)
    }

    /// This tensor without its elements. A symbolic one stays, as its sizes may be needed as values.
    pub(crate) fn meta(&self) -> Self {
        if self.is_symbolic() {
            return self.clone();
        }
        // The tape node that made this tensor often holds such a copy already, which saves an allocation.
        if let Some(made) = self
            .link
            .as_ref()
            .map(|link| &link.node.outputs[link.output])
            && matches!(made.contents(), Contents::Meta(_))
        {
            return Self::linked(made.data.clone(), self.link.clone());
        }
        Self {
            link: self.link.clone(),
            ..Self::from_contents(self.ty().clone(), Contents::Meta(self.device()))
        }
    }
}
