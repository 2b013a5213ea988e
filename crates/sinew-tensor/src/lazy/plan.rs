//! The values of one pass over the rows, and which of them it stores for later passes.

use sinew_kernel::{Costs, Device, Operation, Placement};
use smallvec::SmallVec;

use super::cost::{EdgePass, Facts, read_cost};
use super::expr::{Evaluation, Expr, Formula, RowOp};
use crate::backend::backend_of;

/// Backward reads a saved per-edge value in two passes, one by destination and one by source.
const BACKWARD_EDGE_PASSES: f32 = 2.0;

/// The caller of a reduction always holds its input, so that is weak evidence that the input is needed again.
const CHANCE_OF_REUSING_A_ROOT: f32 = 1.0 / 3.0;
/// For a smaller root, weighing that chance would take longer than computing it again.
const MIN_ROOT_ELEMENTS: usize = 1 << 10;

/// One value of a pass.
pub(super) struct Planned {
    pub(super) expr: Expr,
    /// As it was when the plan was made. Another thread may have stored it since.
    pub(super) state: Evaluation,
    pub(super) operands: SmallVec<[usize; 3]>,
    /// How many handles to `expr` belong to this pass.
    own_handles: usize,
    /// Whether the pass stores it.
    pub(super) is_stored: bool,
}

impl Planned {
    pub(super) fn formula(&self) -> Option<&Formula> {
        match &self.state {
            Evaluation::Pending(formula) => Some(formula),
            Evaluation::Stored(..) => None,
        }
    }

    pub(super) fn operation(&self) -> Option<&RowOp> {
        match self.formula()? {
            Formula::Apply(operation, _) => Some(operation),
            _ => None,
        }
    }

    /// The number of rows in the array that this value is read from, if it is read and not computed.
    fn source_rows(&self) -> Option<usize> {
        match self.formula() {
            None => Some(self.expr.domain.rows),
            Some(Formula::AtEnd(_, nodes)) => Some(nodes.domain.rows),
            Some(Formula::Lookup { table: array, .. } | Formula::IsArgmax(_, array)) => {
                Some(array.dims()[0])
            }
            Some(Formula::Constant(_) | Formula::Apply(..)) => None,
        }
    }
}

/// Whether two expressions read the same rows from the same place, though they were built apart.
fn read_the_same(a: &Evaluation, b: &Evaluation) -> bool {
    match (a, b) {
        (Evaluation::Stored(a, a_order), Evaluation::Stored(b, b_order)) => {
            a.is(b) && a_order == b_order
        }
        (Evaluation::Pending(a), Evaluation::Pending(b)) => match (&**a, &**b) {
            (Formula::AtEnd(a_end, a), Formula::AtEnd(b_end, b)) if a_end == b_end => {
                a.is(b) || a.is_stored_as(b)
            }
            _ => false,
        },
        _ => false,
    }
}

/// What the planner is told of a pass.
#[derive(Clone, Copy)]
pub(super) struct Situation {
    /// Whether the rows stand for edges, if only as plain rows of edge features.
    pub(super) over_edges: bool,
    /// Whether the caller holds the roots, whether or not it will use them again.
    pub(super) roots_are_held: bool,
}

/// The values of a pass, each after its operands.
pub(super) struct Plan {
    pub(super) values: Vec<Planned>,
    /// The position of each expression that the pass was made for.
    pub(super) roots: SmallVec<[usize; 4]>,
}

impl Plan {
    /// The values that `roots` need, with none stored. Each root must be a handle that belongs to the pass.
    pub(super) fn new<'a>(roots: impl IntoIterator<Item = &'a Expr>) -> Self {
        let mut plan = Self {
            values: Vec::with_capacity(8),
            roots: SmallVec::new(),
        };
        plan.roots = roots.into_iter().map(|root| plan.visit(root)).collect();
        plan
    }

    fn visit(&mut self, expr: &Expr) -> usize {
        if let Some(known) = self.values.iter().position(|value| value.expr.is(expr)) {
            self.values[known].own_handles += 1;
            return known;
        }
        let state = expr.state();
        let operands = match &state {
            Evaluation::Pending(formula) => formula
                .operands()
                .iter()
                .map(|operand| self.visit(operand))
                .collect(),
            Evaluation::Stored(..) => SmallVec::new(),
        };
        if operands.is_empty()
            && let Some(same) = self
                .values
                .iter()
                .position(|value| read_the_same(&value.state, &state))
        {
            return same;
        }
        // The pass holds two handles: the one that `expr` was reached through, and the clone below.
        let own_handles = 2;
        self.values.push(Planned {
            expr: expr.clone(),
            state,
            operands,
            own_handles,
            is_stored: false,
        });
        self.values.len() - 1
    }

    /// The per-node expressions that must be computed before the pass can read their rows.
    pub(super) fn pending_nodes(&self) -> impl Iterator<Item = &Expr> {
        self.values
            .iter()
            .filter_map(|value| match value.formula()? {
                Formula::AtEnd(_, nodes) if nodes.is_pending() => Some(nodes),
                _ => None,
            })
    }

    /// The device that the pass will run on.
    pub(super) fn device(&self) -> Device {
        let roots = self.roots.iter().map(|&root| &self.values[root].expr);
        roots.fold(Device::CPU, |device, root| device.or(root.device()))
    }

    /// Marks the values that are cheaper to store now than to compute again in later passes.
    pub(super) fn choose_what_to_store(&mut self, situation: Situation) {
        let reuses = |position| self.expected_reuses(position, situation);
        let mut reuses: SmallVec<[f32; 32]> = (0..self.values.len()).map(reuses).collect();
        if reuses.iter().all(|&reuses| reuses == 0.0) {
            return;
        }
        let costs = backend_of(self.device()).costs();
        let edges = situation.over_edges.then(|| self.scale());
        // Operands come first, because storing one makes all that follows from it cheaper to compute again.
        for position in 0..self.values.len() {
            self.weigh(position, reuses[position], edges, costs);
        }
        // A value that is rematerialised needs its operands again, and a narrow one of those may be worth storing.
        let weighed = reuses.clone();
        for position in (0..self.values.len()).rev() {
            if reuses[position] > weighed[position] {
                self.weigh(position, reuses[position], edges, costs);
            }
            if !self.values[position].is_stored {
                for &operand in &self.values[position].operands {
                    reuses[operand] = reuses[operand].max(reuses[position]);
                }
            }
        }
    }

    /// How many later passes are expected to read the value at `position`.
    ///
    /// No pass can read a value that has no handle outside this one. That is the only way to know, in code that runs
    /// as it is written, that a temporary is dead.
    fn expected_reuses(&self, position: usize, situation: Situation) -> f32 {
        let value = &self.values[position];
        if value.operation().is_none() || value.expr.handles() <= value.own_handles {
            0.0
        } else if value.expr.is_reused() && situation.over_edges {
            BACKWARD_EDGE_PASSES
        } else if !value.expr.is_reused()
            && situation.roots_are_held
            && self.roots.contains(&position)
        {
            if value.expr.elements() < MIN_ROOT_ELEMENTS {
                0.0
            } else {
                CHANCE_OF_REUSING_A_ROOT
            }
        } else {
            1.0
        }
    }

    fn scale(&self) -> EdgePass {
        let elements =
            |value: &Planned| Some(value.source_rows()?.saturating_mul(value.expr.width));
        EdgePass {
            largest_input: self.values.iter().filter_map(elements).max().unwrap_or(0),
            widest: self
                .values
                .iter()
                .map(|value| value.expr.width)
                .max()
                .unwrap_or(0),
            float_bytes: self.values[0].expr.domain.float.size(),
        }
    }

    fn weigh(&mut self, position: usize, reuses: f32, edges: Option<EdgePass>, costs: &Costs) {
        let value = &self.values[position];
        // A broadcast is as cheap to repeat as its operand is to read, and smaller.
        let is_candidate = !matches!(value.operation(), None | Some(Operation::Repeat(_)));
        // Storing a host value in a pass on a device would move the value to that device.
        let would_move = value.expr.device() != self.device();
        if reuses == 0.0 || value.is_stored || !is_candidate || would_move {
            return;
        }
        let facts = Facts {
            rows: value.expr.domain.rows,
            width: value.expr.width,
            element_bytes: value.expr.dtype.size(),
            recompute: self.recompute_cost(position, edges.is_some(), costs),
            reuses,
            edges,
        };
        self.values[position].is_stored = facts.favour_storing(costs);
    }

    /// The cost of one row of the value at `position`, from what is in memory once this pass has run.
    fn recompute_cost(&self, position: usize, over_edges: bool, costs: &Costs) -> f32 {
        let mut is_needed: SmallVec<[bool; 64]> = smallvec::smallvec![false; position + 1];
        is_needed[position] = true;
        let mut cost = 0.0;
        for (position, value) in self.values[..=position].iter().enumerate().rev() {
            if !is_needed[position] {
                continue;
            }
            let expr = &value.expr;
            if let Some(rows) = value
                .source_rows()
                .or(value.is_stored.then_some(expr.domain.rows))
            {
                cost += read_cost(costs, rows, expr.width * expr.dtype.size(), over_edges);
            } else if let Some(operation) = value.operation() {
                cost += costs.row_of(
                    operation,
                    expr.width,
                    self.values[value.operands[0]].expr.width,
                );
                value
                    .operands
                    .iter()
                    .for_each(|&operand| is_needed[operand] = true);
            }
        }
        cost
    }
}
