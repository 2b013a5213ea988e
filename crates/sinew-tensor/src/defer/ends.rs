//! The ways in which an expression ends: reduced by node, normalised by node, or reduced over all rows.

use sinew_index::GraphIndex;
use sinew_index::internal::End;
use sinew_ops::aggregate;
use sinew_ops::elementwise::Binary;
use sinew_ops::reduce::Reduction;
use sinew_ops::tile::{Operation, Sink, Slot};
use sinew_storage::Result;
use sinew_storage::internal::Array;
use smallvec::smallvec;

use super::expr::{Domain, Expr, Formula, State};
use super::order::{Order, Sorted};
use super::plan::{self, Plan, Roots};
use super::rewrite::one_end;
use super::rows::{expr_of, is_lane, to_tensor};
use crate::apply::{Outputs, Type};
use crate::tensor::{Tensor, from_array};

/// A sum of outer products larger than this is split by its output, not by its rows.
const MAX_OUTER: usize = 1 << 20;

/// How a sum over each node's edges runs.
pub(super) enum Kernel {
    /// The messages are rows in memory.
    Copy,
    /// The messages are rows in memory, times one weight for each edge or head.
    Weighted {
        values: Expr,
        weights: Expr,
    },
    Tiles,
}

fn is_in_memory(expr: &Expr) -> bool {
    expr.formula()
        .is_none_or(|formula| matches!(*formula, Formula::AtEnd(..)))
}

impl Kernel {
    pub(super) fn for_messages(messages: &Expr) -> Self {
        let formula = messages.formula();
        let Some(Formula::Apply(Operation::Binary(Binary::Multiply), factors)) = formula.as_deref()
        else {
            return if is_in_memory(messages) {
                Self::Copy
            } else {
                Self::Tiles
            };
        };
        let weighting = |values: &Expr, factor: &Expr| {
            let weights = match factor.formula().as_deref() {
                Some(Formula::Apply(Operation::Repeat(_), narrow)) => narrow[0].clone(),
                _ => factor.clone(),
            };
            let fits = is_in_memory(values)
                && aggregate::can_weigh(values.dtype, values.width, weights.width);
            fits.then(|| Self::Weighted {
                values: values.clone(),
                weights,
            })
        };
        weighting(&factors[0], &factors[1])
            .or_else(|| weighting(&factors[1], &factors[0]))
            .unwrap_or(Self::Tiles)
    }
}

/// Reduces `messages` by the node at `by`. With two `types`, the second result names the winning edges.
pub(crate) fn aggregate(
    index: &GraphIndex,
    by: End,
    messages: &Tensor,
    reduction: Reduction,
    types: &[Type],
) -> Result<Outputs> {
    let messages = Domain::edges(index, messages.dtype()).operand(messages)?;
    if reduction == Reduction::Sum {
        let sum = sum_by(index, by, &messages)?;
        let State::Stored(array, _) = sum.state() else {
            return Ok(smallvec![to_tensor(sum, &types[0])]);
        };
        return Ok(smallvec![from_array(array.reshaped(types[0].sizes()?))]);
    }
    let results = reduce_by(index, by, &messages, reduction, types.len() == 2)?;
    results
        .into_iter()
        .zip(types)
        .map(|(array, ty)| Ok(from_array(array.reshaped(ty.sizes()?))))
        .collect()
}

/// A sum commutes with a matrix product, which is then taken per node.
fn sum_by(index: &GraphIndex, by: End, messages: &Expr) -> Result<Expr> {
    let nodes = Domain::plain(
        if by == End::Src {
            index.num_src()
        } else {
            index.num_dst()
        },
        messages.dtype,
    );
    if let Some(Formula::Apply(product @ Operation::Product(_), factor)) =
        messages.formula().as_deref()
        && nodes.rows <= index.num_edges()
    {
        let formula = Formula::Apply(product.clone(), smallvec![sum_by(index, by, &factor[0])?]);
        return Ok(Expr::pending(
            nodes,
            messages.width,
            messages.dtype,
            formula,
        ));
    }
    Ok(Expr::stored(
        nodes,
        reduce_by(index, by, messages, Reduction::Sum, false)?.swap_remove(0),
        None,
    ))
}

fn reduce_by(
    index: &GraphIndex,
    by: End,
    messages: &Expr,
    reduction: Reduction,
    winners: bool,
) -> Result<Vec<Array>> {
    let sorted = Sorted::of(index, by)?;
    let order = Order {
        index,
        sorted: Some(&sorted),
    };
    let segments = sorted.segments();
    let in_memory = |expr: &Expr| plan::load(&expr.state(), Some(order));
    match Kernel::for_messages(messages) {
        Kernel::Copy if !winners => {
            if let Some((values, map)) = in_memory(messages)? {
                return Ok(vec![aggregate::aggregate(
                    reduction,
                    map.source(&values),
                    None,
                    segments,
                )?]);
            }
        }
        Kernel::Weighted { values, weights } if reduction == Reduction::Sum => {
            if !is_in_memory(&weights) {
                plan::store_in(&weights, Some(order))?;
            }
            let weights = match weights.state() {
                State::Stored(by_id, None) => Some(order.weights(by_id)?),
                _ => in_memory(&weights)?,
            };
            if let (Some((values, value_map)), Some((weights, weight_map))) =
                (in_memory(&values)?, weights)
            {
                let values = value_map.source(&values);
                let weights = weight_map.source(&weights);
                return Ok(vec![aggregate::aggregate(
                    reduction,
                    values,
                    Some(weights),
                    segments,
                )?]);
            }
        }
        _ => {}
    }
    let sink = |roots: &[Slot]| Sink::Segments {
        values: roots[0],
        reduction,
        segments,
        winners,
    };
    Plan::prepare(&[messages], Some(order), Roots::Weigh)?.run(Some(order), sink)
}

/// The softmax of `scores` over the edges of each node at `by`, stored in that order.
pub(crate) fn softmax(index: &GraphIndex, by: End, scores: &Tensor, ty: &Type) -> Result<Tensor> {
    let domain = Domain::edges(index, ty.dtype);
    let sorted = Sorted::of(index, by)?;
    let order = Order {
        index,
        sorted: Some(&sorted),
    };
    let plan = Plan::prepare(&[&domain.operand(scores)?], Some(order), Roots::Discard)?;
    let sink = |roots: &[Slot]| Sink::Softmax {
        scores: roots[0],
        segments: sorted.segments(),
    };
    let weights = plan.run(Some(order), sink)?.swap_remove(0);
    Ok(to_tensor(Expr::stored(domain, weights, order.by()), ty))
}

/// Runs a pass whose result does not depend on which row is which.
fn over_all_rows(
    roots: &[&Expr],
    treatment: Roots,
    sink: impl FnOnce(&[Slot]) -> Sink<'static>,
) -> Result<Array> {
    let index = roots.iter().find_map(|root| root.domain.index.as_ref());
    let sorted = index.map(|index| Sorted::of(index, End::Dst)).transpose()?;
    let order = index.map(|index| Order {
        index,
        sorted: sorted.as_ref(),
    });
    Ok(Plan::prepare(roots, order, treatment)?
        .run(order, sink)?
        .swap_remove(0))
}

/// A few rows with the same sum as those of `x`, unless `x` is simply an array.
pub(crate) fn total(x: &Tensor) -> Result<Option<Array>> {
    let Some(expr) = expr_of(x).filter(|expr| expr.is_pending() || expr.is_per_edge()) else {
        return Ok(None);
    };
    let sums = over_all_rows(&[&expr.clone()], Roots::WeighProducts, |roots| {
        Sink::Total(roots[0])
    })?;
    let dims = [&sums.dims()[..1], &x.sizes()?[1..]].concat();
    Ok(Some(sums.reshaped(&dims)))
}

/// `aᵀ · b` in one pass over the rows of both, unless the tile evaluator is not the way to compute it.
pub(crate) fn outer(a: &Tensor, b: &Tensor) -> Result<Option<Array>> {
    let rows = a.sizes()?[0];
    let left = a.size(-1)?;
    let right = b.size(-1)?;
    let index = [a, b]
        .into_iter()
        .find_map(|x| expr_of(x)?.domain.index.clone());
    let is_empty = a.sizes()?.contains(&0) || right == 0;
    if !is_lane(a.dtype())
        || is_empty
        || (index.is_none() && left.saturating_mul(right) > MAX_OUTER)
    {
        return Ok(None);
    }
    let domain = Domain {
        rows,
        index,
        lane: a.dtype(),
    };
    let mut a = domain.operand(a)?;
    let mut b = domain.operand(b)?;
    // `src(x)ᵀ · m` is `xᵀ` times the sum of `m` by source.
    if let Some(index) = &domain.index {
        if let Some((end, nodes)) = one_end(&a) {
            (a, b) = (nodes, sum_by(index, end, &b)?);
        } else if let Some((end, nodes)) = one_end(&b) {
            (a, b) = (sum_by(index, end, &a)?, nodes);
        }
    }
    over_all_rows(&[&a, &b], Roots::Weigh, |roots| Sink::Outer {
        a: roots[0],
        b: roots[1],
        left,
        right,
    })
    .map(Some)
}
