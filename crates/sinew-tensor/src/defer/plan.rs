//! One pass over the rows: which steps it takes, and which of their values it keeps for later.

use sinew_index::GraphIndex;
use sinew_index::internal::End;
use sinew_ops::tile::{Operation, Program, Sink, Slot};
use sinew_storage::Result;
use sinew_storage::internal::Array;
use smallvec::SmallVec;

use super::expr::{Expr, Formula, State};
use super::order::{Order, RowMap, Sorted};

/// A row of at most this many elements, or this many times less than the widest, is cheap to store per edge.
const NARROW: usize = 8;
/// With few edges, so is one up to this many times as wide as the widest that is read.
const MAX_WIDENING: usize = 4;
/// Any value is stored once it takes this many products, or layers of edge state would cost their depth squared.
const MAX_PRODUCTS: u32 = 8;

pub(super) struct Step {
    pub(super) expr: Expr,
    pub(super) state: State,
    pub(super) operands: SmallVec<[usize; 3]>,
    /// How many handles to `expr` belong to this pass. Any more mean that it may be wanted again.
    uses: usize,
    pub(super) is_kept: bool,
}

/// What to do with the expressions that a pass is run for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Roots {
    Keep,
    /// They are kept like any other value, if that pays.
    Weigh,
    /// They are mostly made for this one use, so only a matrix product is worth keeping.
    WeighProducts,
    Discard,
}

/// The steps of a pass, each after its operands.
pub(super) struct Plan {
    pub(super) steps: Vec<Step>,
    roots: SmallVec<[usize; 2]>,
    rows: RowCount,
}

#[derive(Clone, Copy)]
enum RowCount {
    Plain,
    /// No more edges than nodes, as in pooling.
    FewEdges,
    ManyEdges,
}

/// What computing a value again would take: a bit for each read from memory, and for each matrix product.
#[derive(Clone, Copy, Default)]
struct Cost {
    reads: u128,
    products: u128,
}

/// The last stands for all later ones.
fn bit(number: usize) -> u128 {
    1 << number.min(127)
}

impl Step {
    pub(super) fn operation(&self) -> Option<&Operation> {
        let State::Pending(formula) = &self.state else {
            return None;
        };
        if let Formula::Apply(operation, _) = &**formula {
            Some(operation)
        } else {
            None
        }
    }

    fn reads_memory(&self) -> bool {
        !matches!(&self.state, State::Pending(formula) if matches!(**formula, Formula::Constant(_) | Formula::Apply(..)))
    }
}

impl Plan {
    /// The pass for `roots` as things stand. `index` is the graph whose edges it visits.
    pub(super) fn new(roots: &[&Expr], index: Option<&GraphIndex>, treatment: Roots) -> Self {
        let rows = match index {
            None => RowCount::Plain,
            Some(index) if index.num_edges() <= index.num_src().max(index.num_dst()) => {
                RowCount::FewEdges
            }
            Some(_) => RowCount::ManyEdges,
        };
        let mut plan = Self {
            steps: Vec::with_capacity(8),
            roots: SmallVec::new(),
            rows,
        };
        plan.roots = roots.iter().map(|root| plan.visit(root)).collect();
        plan.choose_what_to_keep(treatment);
        plan
    }

    /// As [`Plan::new`]. Plain rows can be kept only in their own order, so that is done first if `order` differs.
    pub(super) fn prepare(roots: &[&Expr], order: Option<Order>, treatment: Roots) -> Result<Self> {
        let index = order.map(|order| order.index);
        let is_permuted = order.and_then(Order::by).is_some();
        loop {
            let plan = Self::new(roots, index, treatment);
            let must_wait = |step: &&Step| is_permuted && step.is_kept && !step.expr.is_per_edge();
            let Some(plain) = plan
                .steps
                .iter()
                .rfind(must_wait)
                .map(|step| step.expr.clone())
            else {
                return Ok(plan);
            };
            drop(plan);
            Self::new(&[&plain], index, Roots::Keep).run(None, |_| Sink::Nothing)?;
        }
    }

    fn visit(&mut self, expr: &Expr) -> usize {
        if let Some(known) = self.steps.iter().position(|step| step.expr.is(expr)) {
            self.steps[known].uses += 1;
            return known;
        }
        let state = expr.state();
        let operands = match &state {
            State::Pending(formula) => formula
                .operands()
                .iter()
                .map(|operand| self.visit(operand))
                .collect(),
            State::Stored(..) => SmallVec::new(),
        };
        self.steps.push(Step {
            expr: expr.clone(),
            state,
            operands,
            uses: 2,
            is_kept: false,
        });
        self.steps.len() - 1
    }

    /// A value that something else holds is kept if it is dear to compute again. Per edge, it must also be small.
    fn choose_what_to_keep(&mut self, treatment: Roots) {
        let widest = self
            .steps
            .iter()
            .map(|step| step.expr.width)
            .max()
            .unwrap_or(0);
        let widest_read = self
            .steps
            .iter()
            .filter(|step| step.reads_memory())
            .map(|step| step.expr.width);
        let like_a_node_row = widest_read.max().unwrap_or(0).saturating_mul(MAX_WIDENING);
        // The width, and the bytes in a row, of each value that is read from memory.
        let mut reads: SmallVec<[(usize, usize); 8]> = SmallVec::new();
        let mut costs = SmallVec::<[Cost; 16]>::new();
        let mut products = 0;
        for (place, step) in self.steps.iter_mut().enumerate() {
            let width = step.expr.width;
            let is_root = self.roots.contains(&place);
            let bytes = width * step.expr.dtype.size();
            let mut cost = step
                .operands
                .iter()
                .fold(Cost::default(), |sum, &operand| Cost {
                    reads: sum.reads | costs[operand].reads,
                    products: sum.products | costs[operand].products,
                });
            if let Some(Operation::Product(_)) = step.operation() {
                cost.products |= bit(products);
                products += 1;
            }
            let own_reads = || {
                reads
                    .iter()
                    .enumerate()
                    .filter(|&(at, _)| cost.reads & bit(at) != 0)
            };
            let width_read = || own_reads().map(|(_, (width, _))| width).sum::<usize>();
            let bytes_read = || own_reads().map(|(_, (_, bytes))| bytes).sum::<usize>();
            let has_product = cost.products != 0;
            let is_frugal = match self.rows {
                RowCount::Plain => false,
                RowCount::FewEdges => width > like_a_node_row,
                RowCount::ManyEdges => true,
            };
            step.is_kept = match treatment {
                Roots::Keep if is_root => true,
                Roots::Discard if is_root => false,
                _ if step.operation().is_none() || step.expr.holders() <= step.uses => false,
                _ if cost.products.count_ones() >= MAX_PRODUCTS => true,
                _ if is_frugal => {
                    (width <= NARROW || width * NARROW <= widest)
                        && (has_product || width_read() >= 3 * width)
                }
                Roots::WeighProducts if is_root => has_product,
                _ => has_product || 2 * bytes_read() > 3 * bytes,
            };
            if step.is_kept || step.reads_memory() {
                cost = Cost {
                    reads: bit(reads.len()),
                    products: 0,
                };
                reads.push((width, bytes));
            }
            costs.push(cost);
        }
    }

    /// Runs the pass into the sink that `sink` makes of the roots. Returns the sink's results.
    pub(super) fn run<'s>(
        &self,
        order: Option<Order>,
        sink: impl FnOnce(&[Slot]) -> Sink<'s>,
    ) -> Result<Vec<Array>> {
        let loads = self
            .steps
            .iter()
            .map(|step| load(&step.state, order))
            .collect::<Result<Vec<_>>>()?;
        let ids = order.map_or(RowMap::Same, Order::ids);
        let domain = &self.steps[self.roots[0]].expr.domain;
        let mut program = Program::new(domain.lane, domain.rows, ids.rows());
        let mut slots: SmallVec<[Slot; 16]> = SmallVec::new();
        for (step, load) in self.steps.iter().zip(&loads) {
            let formula = if let State::Pending(formula) = &step.state {
                Some(&**formula)
            } else {
                None
            };
            let slot = match (formula, load) {
                (Some(Formula::IsWinner(..)), Some((array, map))) => {
                    program.is_winner(map.source(array))
                }
                (_, Some((array, map))) => program.load(map.source(array)),
                (Some(Formula::Constant(row)), None) => program.constant(row, step.expr.width),
                (Some(Formula::Apply(operation, _)), None) => program.apply(
                    operation,
                    step.operands.iter().map(|&operand| slots[operand]),
                    step.expr.width,
                ),
                _ => unreachable!("every other state is a load"),
            };
            if step.is_kept {
                program.keep(slot, step.expr.dtype);
            }
            slots.push(slot);
        }
        let roots: SmallVec<[Slot; 2]> = self.roots.iter().map(|&root| slots[root]).collect();
        let (results, kept) = program.run(&sink(&roots))?;
        for (step, array) in self.steps.iter().filter(|step| step.is_kept).zip(kept) {
            step.expr.set_stored(array, order.and_then(Order::by));
        }
        Ok(results)
    }
}

/// The memory that a step reads, if it is one that only reads, and which row for each position.
pub(super) fn load(state: &State, order: Option<Order>) -> Result<Option<(Array, RowMap)>> {
    Ok(match (state, order) {
        (State::Stored(array, _), None) => Some((array.clone(), RowMap::Same)),
        (State::Stored(array, by), Some(order)) => Some((array.clone(), order.stored(*by)?)),
        (State::Pending(formula), Some(order)) => match &**formula {
            Formula::AtEnd(end, nodes) => Some((read(nodes)?, order.nodes(*end)?)),
            Formula::IsWinner(end, winners) => Some((winners.clone(), order.nodes(*end)?)),
            Formula::Constant(_) | Formula::Apply(..) => None,
        },
        (State::Pending(_), None) => None,
    })
}

/// Computes and keeps `expr`, in `order` if it is per edge.
pub(super) fn store_in(expr: &Expr, order: Option<Order>) -> Result<()> {
    let order = order.filter(|_| expr.is_per_edge());
    Plan::prepare(&[expr], order, Roots::Keep)?
        .run(order, |_| Sink::Nothing)
        .map(drop)
}

/// Computes and keeps `expr`; if it is per edge, sorted by destination as most passes will want it.
pub(crate) fn store(expr: &Expr) -> Result<()> {
    match &expr.domain.index {
        _ if !expr.is_pending() => Ok(()),
        Some(index) => store_in(
            expr,
            Some(Order {
                index,
                sorted: Some(&Sorted::of(index, End::Dst)?),
            }),
        ),
        None => store_in(expr, None),
    }
}

/// The rows in the order of their ids.
pub(crate) fn read(expr: &Expr) -> Result<Array> {
    // A second round happens only if another thread stored it in another order meanwhile.
    loop {
        if let State::Stored(array, None) = expr.state() {
            return Ok(array);
        }
        store_in(
            expr,
            expr.domain.index.as_ref().map(|index| Order {
                index,
                sorted: None,
            }),
        )?;
    }
}
