//! The compiler. Each file is one pass, or a few named rules that [`rewriter`] tries on every operation.

mod dead;
mod fold;
pub(crate) mod fusion;
mod identities;
pub(crate) mod liveness;
mod messages;
mod rewriter;
mod scatter;
mod share;
mod sizes;
mod weights;

use sinew_storage::Result;

use self::rewriter::Rewriter;
use crate::branch::Branch;
use crate::function::Function;
use crate::runtime::Compiled;
use crate::step::{Kind, Step, custom};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pass {
    FoldConstants,
    ShareSubexpressions,
    Simplify,
    FuseMessages,
    FuseElementwise,
    PackWeights,
    ReuseBuffers,
}

impl Pass {
    pub(crate) const NAMED: [(Self, &str); 7] = [
        (Self::FoldConstants, "fold_constants"),
        (Self::ShareSubexpressions, "share_subexpressions"),
        (Self::Simplify, "simplify"),
        (Self::FuseMessages, "fuse_messages"),
        (Self::FuseElementwise, "fuse_elementwise"),
        (Self::PackWeights, "pack_weights"),
        (Self::ReuseBuffers, "reuse_buffers"),
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::NAMED
            .iter()
            .find(|(_, own)| *own == name)
            .map(|&(pass, _)| pass)
    }
}

/// The passes that are on: by default, all.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Passes {
    off: u8,
}

impl Passes {
    pub(crate) fn has(self, pass: Pass) -> bool {
        self.off & 1 << pass as u8 == 0
    }

    pub(crate) fn with(self, pass: Pass, is_on: bool) -> Self {
        Self {
            off: self.off & !(1 << pass as u8) | u8::from(!is_on) << pass as u8,
        }
    }
}

/// Runs the passes that change the list of operations. Fusion and liveness only plan how it is run.
pub(crate) fn optimise(function: &Function, passes: Passes) -> Result<Function> {
    let mut function = dead::remove(&Rewriter::sweep(function, passes, |_, _, _| Ok(None))?)?;
    if passes.has(Pass::FuseMessages)
        && let Some(fused) = messages::fuse(&function, passes)?
    {
        function = dead::remove(&fused)?;
    }
    let mut steps = function.steps().to_vec();
    if passes.has(Pass::PackWeights) {
        weights::pack(&steps)?;
    }
    compile_branches(&mut steps, passes)?;
    Function::from_steps(function.name(), steps)
}

fn compile_branches(steps: &mut [Step], passes: Passes) -> Result<()> {
    for step in steps {
        if let Some(branch) = step.op().and_then(custom::<Branch>) {
            let [first, second] = branch.functions().map(|side| Compiled::new(side, passes));
            step.kind = Kind::Op(Branch::op([first?, second?])?);
        }
    }
    Ok(())
}
