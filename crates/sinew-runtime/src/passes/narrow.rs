//! A sum over edges commutes with a matrix product. Exported layers always multiply first, but the sum reads
//! a row for each edge, so where the product widens the rows it is cheaper to multiply last.

use sinew_storage::Result;
use sinew_tensor::internal::Op;
use sinew_tensor::internal::ops::{Aggregate, AtEnd, Binary, Reduction};

use super::Passes;
use super::rewriter::{Copies, Replacement, Rewriter, replace_by};
use crate::function::Function;
use crate::step::{Steps, Value};

/// `g.sum(weights * g.src(nodes · matrix))`, with one weight for each edge or none.
struct WidenedSum<'a> {
    sum: &'a Op,
    g: Value,
    weights: Option<Value>,
    product: &'a Op,
    nodes: Value,
    matrix: Value,
}

impl<'a> WidenedSum<'a> {
    fn at(function: &'a Function, step: usize) -> Option<Self> {
        let steps = function.steps();
        let dims = |value: Value| steps.ty(value).shape.dims();
        // What has another use would be computed both ways.
        let used_once = |value: Value| {
            steps
                .producer(value)
                .filter(|_| function.consumers(value.step).len() == 1)
        };
        let (
            sum @ Op::Aggregate(Aggregate {
                reduction: Reduction::Sum,
                ..
            }),
            &[g, messages],
        ) = steps.producer(Value::first_of(step))?
        else {
            return None;
        };
        let is_column = |value: Value| matches!(dims(value), [_, width] if *width == 1);
        let (weights, rows) = match used_once(messages)? {
            (Op::Binary(Binary::Multiply), &[a, b]) if is_column(a) => (Some(a), b),
            (Op::Binary(Binary::Multiply), &[a, b]) if is_column(b) => (Some(b), a),
            _ => (None, messages),
        };
        let (Op::AtEnd(AtEnd::Source), &[own, widened]) = used_once(rows)? else {
            return None;
        };
        let (product @ Op::MatMul(_), &[nodes, matrix]) = used_once(widened)? else {
            return None;
        };
        let (&[_, narrow], &[sources, wide]) = (dims(nodes), dims(widened)) else {
            return None;
        };
        let pays = narrow.size()? < wide.size()? && sources == dims(g)[1];
        (pays && own == g).then_some(Self {
            sum,
            g,
            weights,
            product,
            nodes,
            matrix,
        })
    }

    fn multiply_last(&self, rewriter: &mut Rewriter, copies: &Copies) -> Replacement {
        let g = copies.of(self.g);
        let mut messages = rewriter.apply(AtEnd::Source, &[g, copies.of(self.nodes)])?;
        if let Some(weights) = self.weights {
            messages = rewriter.apply(Binary::Multiply, &[copies.of(weights), messages])?;
        }
        let sums = rewriter.apply(self.sum.clone(), &[g, messages])?;
        replace_by(rewriter.apply(self.product.clone(), &[sums, copies.of(self.matrix)])?)
    }
}

/// The function with its sums on the narrower side of each product, or `None` if they are there already.
pub(super) fn sum_before_widening(function: &Function, passes: Passes) -> Result<Option<Function>> {
    if !function
        .middle()
        .any(|step| WidenedSum::at(function, step).is_some())
    {
        return Ok(None);
    }
    let reorder = |rewriter: &mut Rewriter, step, copies: &Copies| {
        WidenedSum::at(function, step)
            .map_or(Ok(None), |found| found.multiply_last(rewriter, copies))
    };
    Rewriter::sweep(function, passes, reorder).map(Some)
}

#[cfg(test)]
mod tests {
    use sinew_storage::Rng;
    use sinew_tensor::{Tensor, Topology};

    use super::*;
    use crate::testing::{assert_close, only, operations};
    use crate::{parameter, shape, topology_parameter};

    /// The last operation of a layer from 3 columns to `width`, whose messages are weighed by `weigh`.
    fn last_operation(
        width: usize,
        weigh: fn(&Tensor, &Tensor) -> Result<Tensor>,
    ) -> Result<&'static str> {
        let rng = &mut Rng::new(0);
        let matrix = Tensor::randn([width, 3], rng)?;
        let layer = |g: &Topology, x: &Tensor| {
            g.sum(&weigh(
                &g.src(&x.matmul_transposed(&matrix)?)?,
                &g.dst(&x.sum_keepdim(1)?)?,
            )?)
        };
        let g = topology_parameter("g", "n", "e");
        let x = parameter("x", shape!["n", 3]);
        let compiled = only(
            &["fuse_messages"],
            &Function::new("f", &[&g, &x], &[&layer(&g, &x)?])?,
        )?;
        let g = Topology::from_edges(3, [0, 1, 2], [1, 1, 0])?;
        let x = Tensor::randn([3, 3], rng)?;
        assert_close(&compiled.call(&[&g, &x])?[0], &layer(&g, &x)?);
        Ok(operations(compiled.function()).pop().unwrap())
    }

    #[test]
    fn a_product_that_widens_moves_after_the_sum() -> Result<()> {
        assert_eq!(last_operation(5, |rows, _| Ok(rows.clone()))?, "MatMul");
        assert_eq!(last_operation(5, |rows, weights| rows * weights)?, "MatMul");
        assert_eq!(last_operation(5, |rows, weights| weights * rows)?, "MatMul");
        Ok(())
    }

    #[test]
    fn one_that_narrows_or_does_not_commute_stays() -> Result<()> {
        assert_eq!(
            last_operation(2, |rows, weights| rows * weights)?,
            "AggregateSum"
        );
        assert_eq!(
            last_operation(5, |rows, weights| rows + weights)?,
            "AggregateSum"
        );
        assert_eq!(last_operation(5, |rows, _| rows * rows)?, "AggregateSum");
        Ok(())
    }
}
