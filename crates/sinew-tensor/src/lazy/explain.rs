//! Telling users what will be fused and what stored.

use sinew_index::internal::End;
use sinew_kernel::{Reduction, Sink};
use sinew_storage::internal::Array;

use super::build::expr_of;
use super::expr::{Expr, Formula};
use super::plan::{Plan, Planned, Situation};
use super::program::ProgramBuilder;
use crate::backend::backend_of;
use crate::tensor::Tensor;

impl Tensor {
    /// Says in words whether this tensor is computed yet and, if not, what a pass over it will do.
    /// It computes nothing; [`explain`](crate::explain) shows what a whole step runs. The wording is for people, and may change.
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
        if self.is_symbolic() {
            return format!("{ty} is recorded, and has no value yet");
        }
        let Some(expr) = expr_of(self).filter(|expr| expr.is_pending()).cloned() else {
            return format!("{ty} is stored");
        };
        let over_edges = expr.is_per_edge();
        let mut plan = Plan::new([&expr]);
        plan.choose_what_to_store(Situation {
            over_edges,
            roots_are_held: true,
        });
        let row = if over_edges { "edge" } else { "row" };
        let mut lines = vec![format!(
            "{ty} is lazy, and runs in one pass. For each {row}:"
        )];
        for (position, value) in plan.values.iter().enumerate() {
            let fate = if value.is_stored {
                "stored, since that costs less than computing it again"
            } else {
                "fused"
            };
            lines.push(format!(
                "  %{position} = {}; width {}; {fate}",
                describe(value),
                value.expr.width
            ));
        }
        if let Some(kernel) = kernel_of_a_sum(&plan).filter(|_| over_edges) {
            lines.push(format!(
                "A sum over edges runs on {kernel}. Reading it stores every row."
            ));
        }
        lines.join("\n")
    }
}

fn kernel_of_a_sum(plan: &Plan) -> Option<&'static str> {
    // The program is all that is needed, so the nodes' rows are not computed.
    let no_rows = |nodes: &Expr| Array::zeros(nodes.dtype, &[0]);
    let mut program = ProgramBuilder::new(plan, None, no_rows).ok()?.program;
    program
        .sinks
        .push(Sink::Segments(plan.roots[0], Reduction::Sum));
    Some(backend_of(plan.device()).lowering(&program))
}

fn describe(value: &Planned) -> String {
    let node = |end: &End| {
        if *end == End::Src {
            "source"
        } else {
            "destination"
        }
    };
    match value.formula() {
        None => "a stored row".to_owned(),
        Some(Formula::Constant(_)) => "a constant".to_owned(),
        Some(Formula::AtEnd(end, nodes)) if nodes.is_pending() => {
            format!(
                "the {}'s row, stored per node after {}",
                node(end),
                operations(nodes)
            )
        }
        Some(Formula::AtEnd(end, _)) => format!("the {}'s row", node(end)),
        Some(Formula::Lookup { .. }) => "a row of a table".to_owned(),
        Some(Formula::IsArgmax(end, _)) => {
            format!("whether the edge is its {}'s argmax", node(end))
        }
        Some(Formula::Apply(operation, _)) => {
            let operands: Vec<_> = value
                .operands
                .iter()
                .map(|operand| format!("%{operand}"))
                .collect();
            format!("{}({})", operation.label(), operands.join(", "))
        }
    }
}

fn operations(expr: &Expr) -> String {
    let plan = Plan::new([expr]);
    let labels = plan
        .values
        .iter()
        .filter_map(|value| Some(value.operation()?.label()));
    labels.collect::<Vec<_>>().join(", ")
}
