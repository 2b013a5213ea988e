//! Telling users what will be fused and what stored.

use sinew_index::internal::End;

use super::ends::Kernel;
use super::expr::{Expr, Formula, State};
use super::plan::{Plan, Roots, Step};
use super::rows::expr_of;
use crate::tensor::Tensor;

impl Tensor {
    /// Says in words whether this tensor is computed yet and, if not, what a pass over it will do.
    /// It computes nothing. The wording is for people, and may change.
    ///
    /// ```
    /// # use sinew_storage::DType;
    /// # use sinew_tensor::{Tensor, Topology};
    /// let g = Topology::from_edges(2, [0, 1], [1, 0])?;
    /// let h = Tensor::ones([2, 64], DType::F32)?;
    /// let message = (g.src(&h)? + g.dst(&h)?)?.sigmoid()?;
    /// assert!(message.explain().contains("Sigmoid"));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn explain(&self) -> String {
        let ty = self.ty();
        let Some(expr) = expr_of(self).filter(|expr| expr.is_pending()).cloned() else {
            return format!(
                "{ty} is {}",
                if self.is_symbolic() {
                    "recorded, and has no value yet"
                } else {
                    "stored"
                }
            );
        };
        let per = if expr.is_per_edge() { "edge" } else { "row" };
        let mut lines = vec![format!(
            "{ty} is deferred, and runs in one pass. For each {per}:"
        )];
        let plan = Plan::new(&[&expr], expr.domain.index.as_ref(), Roots::Weigh);
        for (place, step) in plan.steps.iter().enumerate() {
            let fate = if step.is_kept {
                "stored, since it is wanted again and dear to recompute"
            } else {
                "fused"
            };
            lines.push(format!(
                "  %{place} = {}; width {}; {fate}",
                describe(step),
                step.expr.width
            ));
        }
        drop(plan);
        if expr.is_per_edge() {
            let kernel = match Kernel::for_messages(&expr) {
                Kernel::Copy => "the tuned kernel for plain rows",
                Kernel::Weighted { .. } => {
                    "the tuned kernel for weighted rows, with the weights stored"
                }
                Kernel::Tiles => "the tile evaluator",
            };
            lines.push(format!(
                "A sum over edges runs on {kernel}. Reading it stores every row."
            ));
        }
        lines.join("\n")
    }
}

fn describe(step: &Step) -> String {
    let State::Pending(formula) = &step.state else {
        return "a stored row".to_owned();
    };
    let node = |end: &End| {
        if *end == End::Src {
            "source"
        } else {
            "destination"
        }
    };
    match &**formula {
        Formula::Constant(_) => "a constant".to_owned(),
        Formula::AtEnd(end, nodes) if nodes.is_pending() => {
            format!(
                "the {}'s row, stored per node after {}",
                node(end),
                operations(nodes)
            )
        }
        Formula::AtEnd(end, _) => format!("the {}'s row", node(end)),
        Formula::IsWinner(end, _) => format!("whether the edge won at its {}", node(end)),
        Formula::Apply(operation, _) => {
            let operands: Vec<_> = step
                .operands
                .iter()
                .map(|operand| format!("%{operand}"))
                .collect();
            format!("{}({})", operation.label(), operands.join(", "))
        }
    }
}

fn operations(expr: &Expr) -> String {
    let plan = Plan::new(&[expr], None, Roots::Keep);
    plan.steps
        .iter()
        .filter_map(|step| Some(step.operation()?.label()))
        .collect::<Vec<_>>()
        .join(", ")
}
