//! Running expressions: one pass over the rows for each group of jobs.

use sinew_index::GraphIndex;
use sinew_index::internal::{End, same_index};
use sinew_kernel::{Device, Operation, Placement, Reduction};
use sinew_storage::Result;
use sinew_storage::internal::Array;
use smallvec::{SmallVec, smallvec};

use super::expr::{Evaluation, Expr};
use super::order::Order;
use super::plan::{Plan, Situation};
use super::program::ProgramBuilder;

/// Plain rows narrower than this are computed in their own order before a pass that visits them in another. There
/// they are one flat loop, while out of order every input of every row is a read of its own.
const MIN_WIDTH_OUT_OF_ORDER: usize = 4;

/// What a pass does with an expression. These are the sinks of a program, with their data.
#[derive(Clone)]
pub(super) enum Goal {
    Store,
    Total,
    Outer {
        left: usize,
        right: usize,
        heads: usize,
    },
    /// `keys` are `u32` on the host, and below `count`.
    SumByKey {
        keys: Array,
        count: usize,
    },
    Segments(Reduction),
    Argmax(Reduction),
    Softmax,
}

/// One result that is asked of a pass.
pub(super) struct Job {
    pub(super) goal: Goal,
    pub(super) operands: SmallVec<[Expr; 2]>,
}

impl Job {
    pub(super) fn new(goal: Goal, operand: Expr) -> Self {
        Self {
            goal,
            operands: smallvec![operand],
        }
    }

    /// Whether it can share a pass with `other`, as far as the count, type and device of their rows go.
    pub(super) fn has_rows_of(&self, other: &Self) -> bool {
        let own = &self.operands[0].domain;
        let theirs = &other.operands[0].domain;
        own.rows == theirs.rows && own.float == theirs.float && self.device() == other.device()
    }

    fn device(&self) -> Device {
        let operands = self.operands.iter();
        operands.fold(Device::CPU, |device, operand| device.or(operand.device()))
    }
}

/// The plan for `jobs`, with the roots of those that store marked.
pub(super) fn plan_of(jobs: &[Job]) -> Plan {
    let mut plan = Plan::new(jobs.iter().flat_map(|job| &job.operands));
    let goals = jobs
        .iter()
        .flat_map(|job| job.operands.iter().map(|_| &job.goal));
    for (goal, &root) in goals.zip(&plan.roots) {
        plan.values[root].is_stored |= matches!(goal, Goal::Store);
    }
    plan
}

/// Runs `jobs` in one pass, and returns the result of each. Their rows are the edges in `order`, or else plain.
pub(super) fn run(jobs: &[Job], order: Option<&Order>, situation: Situation) -> Result<Vec<Array>> {
    let plan = loop {
        let mut plan = plan_of(jobs);
        store_plain(plan.pending_nodes().cloned().collect(), false)?;
        plan.choose_what_to_store(situation);
        let first = if order.and_then(Order::by).is_some() {
            plain_rows_to_store_first(&plan)
        } else {
            Vec::new()
        };
        if first.is_empty() {
            break plan;
        }
        // The plan's handles would make every value look as if it were needed again.
        drop(plan);
        store_plain(first, true)?;
    };
    let mut builder = ProgramBuilder::new(&plan, order, read)?;
    builder.add_sinks(&plan, jobs)?;
    let stored: SmallVec<[usize; 4]> = (0..plan.values.len())
        .filter(|&value| plan.values[value].is_stored)
        .collect();
    let sinks: SmallVec<[usize; 4]> = stored
        .iter()
        .map(|&value| builder.add_store(value, plan.values[value].expr.dtype))
        .collect();
    let (results, job_sinks) = builder.run()?;
    let by = order.and_then(Order::by);
    for (&value, &sink) in stored.iter().zip(&sinks) {
        plan.values[value]
            .expr
            .set_stored(results[sink].clone(), by);
    }
    // A root that was merged with an equal read has no place of its own in the plan.
    for (job, &sink) in jobs
        .iter()
        .zip(&job_sinks)
        .filter(|(job, _)| matches!(job.goal, Goal::Store))
    {
        job.operands[0].set_stored(results[sink].clone(), by);
    }
    Ok(job_sinks
        .iter()
        .map(|&sink| results[sink].clone())
        .collect())
}

/// The plain values that a pass over sorted edges cannot or should not compute itself. It cannot store one, since
/// plain rows are kept in their own order.
fn plain_rows_to_store_first(plan: &Plan) -> Vec<Expr> {
    let is_computed = |position: usize| {
        !matches!(
            plan.values[position].operation(),
            None | Some(Operation::Repeat(_))
        )
    };
    let mut is_wanted: Vec<bool> = plan.values.iter().map(|value| value.is_stored).collect();
    for value in &plan.values {
        if value.expr.is_per_edge() || matches!(value.operation(), Some(Operation::Repeat(_))) {
            for &operand in &value.operands {
                is_wanted[operand] |= is_computed(operand)
                    && plan.values[operand].expr.width < MIN_WIDTH_OUT_OF_ORDER;
            }
        }
    }
    let wanted = plan
        .values
        .iter()
        .zip(is_wanted)
        .filter(|(value, is_wanted)| *is_wanted && !value.expr.is_per_edge());
    wanted.map(|(value, _)| value.expr.clone()).collect()
}

/// Computes and keeps plain expressions, in one pass for each count of rows.
fn store_plain(exprs: Vec<Expr>, over_edges: bool) -> Result<()> {
    run_plain(
        exprs
            .into_iter()
            .map(|expr| Job::new(Goal::Store, expr))
            .collect(),
        over_edges,
    )
    .map(drop)
}

/// Runs jobs on plain rows, in one pass for each count of rows. Returns the result of each.
pub(super) fn run_plain(jobs: Vec<Job>, over_edges: bool) -> Result<Vec<Array>> {
    let situation = Situation {
        over_edges,
        roots_are_held: false,
    };
    in_groups(jobs, Job::has_rows_of, |group| run(&group, None, situation))
}

/// Calls `work` on each group of `items` that `belong_together` with its first, and returns the results in the
/// order of the items.
pub(super) fn in_groups<T>(
    items: Vec<T>,
    belong_together: impl Fn(&T, &T) -> bool,
    mut work: impl FnMut(Vec<T>) -> Result<Vec<Array>>,
) -> Result<Vec<Array>> {
    let mut results = Vec::with_capacity(items.len());
    let mut rest: Vec<(usize, T)> = items.into_iter().enumerate().collect();
    while !rest.is_empty() {
        let (number, first) = rest.remove(0);
        let others: Vec<_> = rest
            .extract_if(.., |(_, item)| belong_together(&first, item))
            .collect();
        let (numbers, group): (Vec<usize>, Vec<T>) =
            [(number, first)].into_iter().chain(others).unzip();
        results.extend(numbers.into_iter().zip(work(group)?));
    }
    results.sort_by_key(|&(number, _)| number);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Computes and keeps `exprs`, in one pass for those that have the same rows. Per-edge ones are sorted by
/// destination, as most passes will want them.
pub(crate) fn store_together<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Result<()> {
    let pending = exprs.into_iter().filter(|expr| expr.is_pending());
    let jobs: Vec<_> = pending
        .map(|expr| Job::new(Goal::Store, expr.clone()))
        .collect();
    let belong_together =
        |a: &Job, b: &Job| a.has_rows_of(b) && are_same_edges(edges_of(a), edges_of(b));
    in_groups(jobs, belong_together, |group| store_by_destination(&group)).map(drop)
}

/// As [`store_together`], for one expression.
pub(crate) fn store(expr: &Expr) -> Result<()> {
    if expr.is_pending() {
        store_by_destination(&[Job::new(Goal::Store, expr.clone())])?;
    }
    Ok(())
}

fn store_by_destination(jobs: &[Job]) -> Result<Vec<Array>> {
    let order = edges_of(&jobs[0])
        .map(|index| Order::sorted(index, End::Dst))
        .transpose()?;
    run(
        jobs,
        order.as_ref(),
        Situation {
            over_edges: order.is_some(),
            roots_are_held: false,
        },
    )
}

/// The graph whose edges are the rows of `job`, if any.
pub(super) fn edges_of(job: &Job) -> Option<&GraphIndex> {
    job.operands
        .iter()
        .find_map(|operand| operand.domain.index.as_ref())
}

pub(super) fn are_same_edges(a: Option<&GraphIndex>, b: Option<&GraphIndex>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => same_index(a, b),
        (a, b) => a.is_none() && b.is_none(),
    }
}

/// The rows of `expr` in the order of their ids, which it keeps from now on.
pub(crate) fn read(expr: &Expr) -> Result<Array> {
    if let Evaluation::Stored(array, None) = expr.state() {
        return Ok(array);
    }
    let order = expr.domain.index.as_ref().map(Order::by_id);
    let situation = Situation {
        over_edges: order.is_some(),
        roots_are_held: false,
    };
    Ok(run(
        &[Job::new(Goal::Store, expr.clone())],
        order.as_ref(),
        situation,
    )?
    .swap_remove(0))
}
