//! Hoisting: work that reads one end of each edge is done once for each node. It gives the same bits.

use sinew_index::internal::End;
use sinew_kernel::Operation;
use sinew_storage::{DType, Result};
use smallvec::{SmallVec, smallvec};

use super::expr::{Domain, Expr, Formula, RowOp};
use super::pass;

/// `operation` on `operands`. If they all read the same end, it is done per node: `src(x)·W` is `src(x·W)`.
pub(super) fn apply(
    domain: &Domain,
    width: usize,
    dtype: DType,
    operation: RowOp,
    operands: SmallVec<[Expr; 2]>,
) -> Result<Expr> {
    // Dropout draws anew for each edge, so it cannot be done once for each node.
    let may_move = domain.index.is_some() && !matches!(operation, Operation::Dropout(_));
    if may_move
        && let Some((end, nodes)) = operands.iter().find_map(one_end)
        && let Some(operands) = operands
            .iter()
            .map(|operand| per_node(operand, end, &nodes.domain))
            .collect()
    {
        let moved = Expr::pending(
            nodes.domain.clone(),
            width,
            dtype,
            Formula::Apply(operation, operands),
        );
        if moved.is_too_large() {
            pass::store(&moved)?;
        }
        return Ok(Expr::pending(
            domain.clone(),
            width,
            dtype,
            Formula::AtEnd(end, moved),
        ));
    }
    Ok(Expr::pending(
        domain.clone(),
        width,
        dtype,
        Formula::Apply(operation, operands),
    ))
}

/// The end that `expr` copies, and the rows there, unless there are more of those than edges.
fn one_end(expr: &Expr) -> Option<(End, Expr)> {
    match &*expr.formula()? {
        Formula::AtEnd(end, nodes) if nodes.domain.rows <= expr.domain.rows => {
            Some((*end, nodes.clone()))
        }
        _ => None,
    }
}

fn per_node(expr: &Expr, end: End, nodes: &Domain) -> Option<Expr> {
    let formula = match &*expr.formula()? {
        Formula::AtEnd(own, nodes) if *own == end => return Some(nodes.clone()),
        Formula::Constant(row) => Formula::Constant(row.clone()),
        // A broadcast stays on the edges until here, so that a product with it can be seen to be a weighting.
        Formula::Apply(operation @ (Operation::Repeat(_) | Operation::View(_)), operands) => {
            Formula::Apply(
                operation.clone(),
                smallvec![per_node(&operands[0], end, nodes)?],
            )
        }
        _ => return None,
    };
    Some(Expr::pending(
        nodes.clone(),
        expr.width,
        expr.dtype,
        formula,
    ))
}
