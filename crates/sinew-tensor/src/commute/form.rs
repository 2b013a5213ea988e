//! How a lazy tensor was written, as far as the rewrite needs to know.

use sinew_kernel::Binary;
use sinew_storage::Result;

use super::Product;
use crate::apply::apply_one;
use crate::lazy;
use crate::op::Op;
use crate::op::aggregate::AtEnd;
use crate::op::gather::Gather;
use crate::tensor::{Contents, Tensor};
use crate::topology::Topology;

/// A form keeps its operands alive even after the value has been read. So a product has one only if its input is at
/// most this many times its own size, and logits that are kept do not keep a hidden layer.
const MAX_NARROWING: usize = 2;

/// Only the handle that an operation returns has a form. No expression or tape holds one, so the operands live no
/// longer than that handle.
pub(crate) enum LinearForm {
    /// Rows of a tensor that has clearly fewer.
    Gathered(Gathering, Passive),
    /// The sum of two gathered tensors. A difference has no form: of two near values, such as coordinates or times,
    /// it must be taken before a product rounds them.
    Terms([Passive; 2]),
    /// A concatenation along the last axis, with some parts of those two kinds.
    Parts(Vec<Passive>),
    Affine(Affine),
}

pub(crate) enum Gathering {
    AtEnd(Topology, AtEnd),
    Lookup(Tensor),
}

impl Gathering {
    pub(super) fn apply(&self, source: &Tensor) -> Result<Tensor> {
        match self {
            Self::AtEnd(g, end) => apply_one(*end, &[&g.0, source]),
            Self::Lookup(indices) => source.gather(0, indices),
        }
    }
}

/// `weights * (rows · matrix + bias)`, with one weight for each row.
pub(crate) struct Affine {
    pub(super) rows: Passive,
    pub(super) product: Product,
    pub(super) bias: Option<Tensor>,
    pub(super) weights: Option<Passive>,
}

/// An operand that is kept in case a rewrite wants it. Unlike a plain handle, it does not make the planner expect
/// another use.
pub(crate) struct Passive(Tensor);

/// A handle of its own to the expression of `tensor`, if it has one.
fn new_handle(tensor: &Tensor) -> Tensor {
    let Some(expr) = lazy::expr_of(tensor) else {
        return tensor.clone();
    };
    let fresh = Tensor::from_contents(tensor.ty().clone(), Contents::Lazy(expr.clone()));
    Tensor {
        link: tensor.link.clone(),
        form: tensor.form.clone(),
        is_data: tensor.is_data,
        ..fresh
    }
}

impl Passive {
    /// `tensor` without its form, so that a chain of forms cannot keep a whole model alive.
    fn new(tensor: &Tensor) -> Self {
        Self::with_form(&tensor.without_form())
    }

    fn with_form(tensor: &Tensor) -> Self {
        let own = new_handle(tensor);
        lazy::expr_of(&own).inspect(|expr| expr.set_one_handle_passive(true));
        Self(own)
    }

    pub(super) fn get(&self) -> Tensor {
        new_handle(&self.0)
    }
}

impl Drop for Passive {
    fn drop(&mut self) {
        lazy::expr_of(&self.0).inspect(|expr| expr.set_one_handle_passive(false));
    }
}

fn is_gathered(tensor: &Tensor) -> bool {
    matches!(tensor.form.as_deref(), Some(LinearForm::Gathered(..)))
}

fn is_linear_in_gathers(tensor: &Tensor) -> bool {
    matches!(
        tensor.form.as_deref(),
        Some(LinearForm::Gathered(..) | LinearForm::Terms(..))
    )
}

impl LinearForm {
    /// The form of `output`, which `op` made of `inputs`, if the rewrite has a use for it.
    pub(super) fn of(op: &Op, inputs: &[&Tensor], output: &Tensor) -> Result<Option<Self>> {
        Ok(match (op, inputs) {
            (&Op::AtEnd(end), [g, nodes]) => {
                Self::gathered(Gathering::AtEnd(Topology((*g).clone()), end), nodes, output)?
            }
            // A product of the whole table would make a parameter's gradient dense, and optimisers would then move
            // rows that were not read.
            (Op::Gather(Gather { axis: 0 }), [table, indices]) if table.gradient_id().is_none() => {
                Self::gathered(Gathering::Lookup((*indices).clone()), table, output)?
            }
            (Op::MatMul(op), [rows, matrix])
                if matrix.rank() == 2 && rows.size(-1)? <= MAX_NARROWING * output.size(-1)? =>
            {
                Some(Self::Affine(Affine::new(rows, Product::of(op, matrix))))
            }
            (&Op::Binary(function), &[a, b]) => Self::of_arithmetic(function, a, b, output),
            (Op::Concat(concat), parts)
                if concat.axis + 1 == output.rank()
                    && parts.iter().any(|part| is_linear_in_gathers(part)) =>
            {
                let part = |part: &&Tensor| {
                    if is_linear_in_gathers(part) {
                        Passive::with_form(part)
                    } else {
                        Passive::new(part)
                    }
                };
                Some(Self::Parts(parts.iter().map(part).collect()))
            }
            _ => None,
        })
    }

    fn gathered(gathering: Gathering, source: &Tensor, output: &Tensor) -> Result<Option<Self>> {
        // Exported layers always multiply before they sum. If that widens the rows, the sum had better come first.
        // A product that is also used elsewhere is then computed twice. Training would pay that again in backward, so
        // tracked tensors are left alone.
        if let (Gathering::AtEnd(g, _), Some(Self::Affine(affine))) =
            (&gathering, source.form.as_deref())
            && let Affine {
                rows,
                product,
                bias: None,
                weights: None,
            } = affine
            && !source.is_tracked()
            && product.inputs()? < product.outputs()?
            && g.num_dst()? <= source.size(0)?
        {
            let rows = gathering.apply(&rows.get())?;
            return Ok(Some(Self::Affine(Affine::new(&rows, product.clone()))));
        }
        // With about as many rows on both sides, the product costs the same and is better left in the fused pass.
        let has_fewer_rows = 3 * source.size(0)? <= 2 * output.size(0)?;
        Ok(has_fewer_rows.then(|| Self::Gathered(gathering, Passive::new(source))))
    }

    fn of_arithmetic(function: Binary, a: &Tensor, b: &Tensor, output: &Tensor) -> Option<Self> {
        let is_whole = |operand: &Tensor| operand.shape() == output.shape();
        if function == Binary::Add
            && [a, b]
                .into_iter()
                .all(|term| is_gathered(term) && is_whole(term))
        {
            return Some(Self::Terms([a, b].map(Passive::with_form)));
        }
        [(a, b), (b, a)]
            .into_iter()
            .find_map(|(own, other)| match own.form.as_deref()? {
                Self::Affine(affine) if is_whole(own) => {
                    affine.extended(function, other, output).map(Self::Affine)
                }
                _ => None,
            })
    }
}

impl Affine {
    fn new(rows: &Tensor, product: Product) -> Self {
        Self {
            rows: Passive::new(rows),
            product,
            bias: None,
            weights: None,
        }
    }

    /// This form after `function` with `other`, if that adds its first bias or its first weights.
    fn extended(&self, function: Binary, other: &Tensor, output: &Tensor) -> Option<Self> {
        let dims = other.sizes().ok()?;
        let has_rows = dims.len() == output.rank() && dims[0] == output.size(0).ok()?;
        let (bias, weights) = match function {
            _ if self.weights.is_some() => return None,
            Binary::Add if !has_rows && self.bias.is_none() => (Some(other.without_form()), None),
            Binary::Multiply if has_rows && dims[1..].iter().all(|&size| size == 1) => {
                (self.bias.clone(), Some(Passive::new(other)))
            }
            _ => return None,
        };
        Some(Self {
            rows: Passive::new(&self.rows.0),
            product: self.product.clone(),
            bias,
            weights,
        })
    }
}
