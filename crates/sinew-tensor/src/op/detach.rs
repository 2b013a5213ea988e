//! Stopping gradients.

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use smallvec::smallvec;

use super::{Rule, no_gradient, operands};
use crate::apply::{Outputs, Type, one_type};
use crate::record::{self, Source};
use crate::tensor::Tensor;

/// Its input, without a gradient. It is recorded, so that the gradient of a function stops there too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detach;

impl Rule for Detach {
    fn name(&self) -> &'static str {
        "Detach"
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        one_type(x.dtype(), x.shape())
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        Ok(smallvec![inputs[0].unlinked()])
    }

    no_gradient!();
}

impl Tensor {
    /// The same values, through which no gradient flows.
    #[must_use]
    pub fn detach(&self) -> Self {
        if self.is_symbolic() && self.dtype().is_float() {
            return record::single(
                Source::Op(Detach.into()),
                vec![self.unlinked()],
                self.ty().clone(),
            );
        }
        self.unlinked()
    }
}
