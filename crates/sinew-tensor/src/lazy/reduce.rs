//! The ways in which an expression ends: reduced by node, normalised by node, or summed over all rows.

use sinew_index::GraphIndex;
use sinew_index::internal::End;
use sinew_kernel::{Device, Reduction};
use sinew_storage::Result;
use sinew_storage::internal::Array;
use smallvec::SmallVec;

use super::build::{MAX_PLAIN_ROW_WIDTH, MIN_ELEMENTS, expr_of, is_tile_float, to_tensor};
use super::expr::{Domain, Expr};
use super::order::Order;
use super::pass::{self, Goal, Job, are_same_edges, edges_of, in_groups, plan_of};
use super::plan::{Plan, Situation};
use crate::apply::{Outputs, Type};
use crate::backend::backend_of;
use crate::tensor::{Tensor, from_array};

/// A larger sum of outer products is better split by its output than by its rows, which would need a table of
/// that size for each piece.
const MAX_OUTER_ELEMENTS: usize = 1 << 20;

/// The situation of a reduction whose caller still holds the rows.
fn with_held_rows(over_edges: bool) -> Situation {
    Situation {
        over_edges,
        roots_are_held: true,
    }
}

/// Reduces `messages` by the node at `by`. With two `types`, the second result is the argmax.
pub(crate) fn aggregate(
    index: &GraphIndex,
    by: End,
    messages: &Tensor,
    reduction: Reduction,
    types: &[Type],
) -> Result<Outputs> {
    let messages = Domain::edges(index, messages.dtype()).operand(messages)?;
    let goals = [Goal::Segments(reduction), Goal::Argmax(reduction)]
        .into_iter()
        .take(types.len());
    let jobs: SmallVec<[Job; 2]> = goals.map(|goal| Job::new(goal, messages.clone())).collect();
    drop(messages);
    let results = pass::run(
        &jobs,
        Some(&Order::sorted(index, by)?),
        with_held_rows(true),
    )?;
    let shaped = |(array, ty): (Array, &Type)| Ok(from_array(array.reshaped(ty.sizes()?)));
    results.into_iter().zip(types).map(shaped).collect()
}

/// The softmax of `scores` over the edges of each node at `by`, stored in that order.
pub(crate) fn softmax(index: &GraphIndex, by: End, scores: &Tensor, ty: &Type) -> Result<Tensor> {
    let domain = Domain::edges(index, ty.dtype);
    let order = Order::sorted(index, by)?;
    let job = Job::new(Goal::Softmax, domain.operand(scores)?);
    let weights = pass::run(&[job], Some(&order), with_held_rows(true))?.swap_remove(0);
    Ok(to_tensor(Expr::stored(domain, weights, order.by()), ty))
}

/// A sum of rows that has not run yet, so that it can share a pass with others.
pub(crate) struct RowReduction {
    job: Job,
    /// The graph and the end whose nodes the rows are summed by, unless the sum is over all rows.
    by_node: Option<(GraphIndex, End)>,
}

/// The rows that `inputs` have in common, unless programs cannot compute in their type or they are empty.
fn domain_of(inputs: &[&Tensor]) -> Option<Domain> {
    let float = inputs[0].dtype();
    let has_elements = |input: &&Tensor| {
        input
            .sizes()
            .is_ok_and(|dims| !dims.is_empty() && !dims.contains(&0))
    };
    let is_summable = is_tile_float(float)
        && inputs
            .iter()
            .all(|input| has_elements(input) && !input.is_symbolic());
    is_summable.then(|| Domain {
        rows: inputs[0].shape().dims()[0].size().unwrap_or(0),
        index: inputs
            .iter()
            .find_map(|input| expr_of(input)?.domain.index.clone()),
        float,
    })
}

impl RowReduction {
    fn over_all_rows(goal: Goal, inputs: &[&Tensor]) -> Result<Option<Self>> {
        let Some(domain) = domain_of(inputs) else {
            return Ok(None);
        };
        let operands = inputs
            .iter()
            .map(|input| domain.operand(input))
            .collect::<Result<_>>()?;
        Ok(Some(Self {
            job: Job { goal, operands },
            by_node: None,
        }))
    }

    /// The sum of `rows` by the node at one end of each edge, if a program can compute it.
    pub(crate) fn by_node(index: &GraphIndex, by: End, rows: &Tensor) -> Result<Option<Self>> {
        let Some(Domain { float, .. }) = domain_of(&[rows]) else {
            return Ok(None);
        };
        let job = Job::new(
            Goal::Segments(Reduction::Sum),
            Domain::edges(index, float).operand(rows)?,
        );
        Ok(Some(Self {
            job,
            by_node: Some((index.clone(), by)),
        }))
    }

    /// The sum of all rows of `x`, unless that is an array too small to repay a pass, or too wide for one.
    pub(crate) fn total(x: &Tensor) -> Result<Option<Self>> {
        let repays = |dims: &[usize]| {
            dims.iter().product::<usize>() >= MIN_ELEMENTS
                && dims[1..].iter().product::<usize>() <= MAX_PLAIN_ROW_WIDTH
        };
        if expr_of(x).is_none() && !x.sizes().is_ok_and(repays) {
            return Ok(None);
        }
        Self::over_all_rows(Goal::Total, &[x])
    }

    /// `aᵀ · b` over the last axes, for each of `heads`, if a pass over the rows is the way to compute it.
    pub(crate) fn outer(a: &Tensor, b: &Tensor, heads: usize) -> Result<Option<Self>> {
        let (Ok(left), Ok(right)) = (a.size(-1), b.size(-1)) else {
            return Ok(None);
        };
        let is_per_edge = [a, b]
            .into_iter()
            .filter_map(expr_of)
            .any(Expr::is_per_edge);
        if !is_per_edge && left.saturating_mul(right).saturating_mul(heads) > MAX_OUTER_ELEMENTS {
            return Ok(None);
        }
        Self::over_all_rows(Goal::Outer { left, right, heads }, &[a, b])
    }

    /// The sum of the `rows` that have each key. `keys` are `u32` on the host, and below `count`.
    pub(crate) fn by_key(rows: &Tensor, keys: Array, count: usize) -> Result<Option<Self>> {
        Self::over_all_rows(Goal::SumByKey { keys, count }, &[rows])
    }

    fn edges(&self) -> Option<&GraphIndex> {
        self.by_node
            .as_ref()
            .map(|(index, _)| index)
            .or_else(|| edges_of(&self.job))
    }

    /// Runs it now, alone.
    pub(crate) fn run(self) -> Result<Array> {
        let by = self.by_node.as_ref().map_or(End::Dst, |&(_, by)| by);
        let order = self
            .edges()
            .map(|index| Order::sorted(index, by))
            .transpose()?;
        let results = pass::run(
            std::slice::from_ref(&self.job),
            order.as_ref(),
            with_held_rows(order.is_some()),
        );
        Ok(results?.swap_remove(0))
    }
}

/// Runs `reductions` in as few passes as can be, and returns the result of each. Those over the same plain rows share
/// a pass, and those over the same edges share one for each end that they sum by.
pub(crate) fn reduce_together(reductions: Vec<RowReduction>) -> Result<Vec<Array>> {
    let is_plain: Vec<bool> = reductions
        .iter()
        .map(|reduction| reduction.edges().is_none())
        .collect();
    let (plain, per_edge): (Vec<_>, Vec<_>) = reductions
        .into_iter()
        .partition(|reduction| reduction.edges().is_none());
    let mut jobs: Vec<Job> = plain.into_iter().map(|reduction| reduction.job).collect();
    // The node values that the per-edge sums need often share operands with the plain sums, so they join that pass.
    for reduction in &per_edge {
        let plan = plan_of(std::slice::from_ref(&reduction.job));
        jobs.extend(
            plan.pending_nodes()
                .map(|nodes| Job::new(Goal::Store, nodes.clone())),
        );
    }
    let sums = is_plain.len() - per_edge.len();
    if stores_large_intermediate(&jobs) {
        // A shared pass would write that value anyway, so it saves nothing. Running the sums alone first frees their
        // saved inputs before the rows of nodes are allocated, which lowers the peak of memory.
        jobs.truncate(sums);
    }
    let mut plain = pass::run_plain(jobs, false)?;
    plain.truncate(sums);
    let same_edges = |a: &RowReduction, b: &RowReduction| {
        a.job.has_rows_of(&b.job) && are_same_edges(a.edges(), b.edges())
    };
    let mut per_edge = in_groups(per_edge, same_edges, reduce_over_edges)?.into_iter();
    let mut plain = plain.into_iter();
    Ok(is_plain
        .into_iter()
        .flat_map(|is_plain| {
            if is_plain {
                plain.next()
            } else {
                per_edge.next()
            }
        })
        .collect())
}

/// Whether a pass for plain `jobs` would store a value that is too large for the cache, and that no job asks for.
fn stores_large_intermediate(jobs: &[Job]) -> bool {
    let cache_bytes = backend_of(Device::CPU).costs().cache_bytes;
    let is_large = |expr: &Expr| expr.elements() * expr.dtype.size() > cache_bytes;
    if !jobs
        .iter()
        .any(|job| matches!(job.goal, Goal::Store) && is_large(&job.operands[0]))
    {
        return false;
    }
    let mut plan = plan_of(jobs);
    let large_stores = |plan: &Plan| {
        plan.values
            .iter()
            .filter(|value| value.is_stored && is_large(&value.expr))
            .count()
    };
    let asked = large_stores(&plan);
    plan.choose_what_to_store(Situation {
        over_edges: false,
        roots_are_held: false,
    });
    large_stores(&plan) > asked
}

/// Runs reductions over the edges of one graph: by destination first, since values are best stored in that order.
fn reduce_over_edges(reductions: Vec<RowReduction>) -> Result<Vec<Array>> {
    let index = reductions[0].edges().expect("the rows are edges").clone();
    let own_end = |reduction: &RowReduction| reduction.by_node.as_ref().map(|&(_, by)| by);
    // A sum over all edges can take them in any order, so it joins a pass that runs anyway.
    let ends = || reductions.iter().filter_map(own_end);
    let any_end = ends()
        .find(|&end| end == End::Dst)
        .or(ends().next())
        .unwrap_or(End::Dst);
    let ends: Vec<End> = reductions
        .iter()
        .map(|reduction| own_end(reduction).unwrap_or(any_end))
        .collect();
    let mut by_destination = Vec::new();
    let mut by_source = Vec::new();
    for (reduction, &end) in reductions.into_iter().zip(&ends) {
        if end == End::Dst {
            &mut by_destination
        } else {
            &mut by_source
        }
        .push(reduction.job);
    }
    let run = |jobs: Vec<Job>, by: End| {
        if jobs.is_empty() {
            return Ok(Vec::new().into_iter());
        }
        let situation = Situation {
            over_edges: true,
            roots_are_held: false,
        };
        pass::run(&jobs, Some(&Order::sorted(&index, by)?), situation).map(Vec::into_iter)
    };
    let mut by_destination = run(by_destination, End::Dst)?;
    let mut by_source = run(by_source, End::Src)?;
    Ok(ends
        .into_iter()
        .flat_map(|end| {
            if end == End::Dst {
                by_destination.next()
            } else {
                by_source.next()
            }
        })
        .collect())
}
