//! A value with one row per edge, or per row of a plain tensor, that may not be computed yet.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sinew_index::GraphIndex;
use sinew_index::internal::End;
use sinew_kernel::{Device, Dropout, Operation, Placement};
use sinew_storage::DType;
use sinew_storage::internal::Array;
use smallvec::SmallVec;

/// An expression of more operations is stored, which bounds the time to plan it and the depth of recursion.
/// Per edge the bound is higher, because storing costs far more memory there.
const MAX_PLAIN_SIZE: usize = 64;
const MAX_PER_EDGE_SIZE: usize = 256;

/// A row-wise operation that holds its own matrix or draw.
pub(crate) type RowOp = Operation<Array, Dropout>;

/// How many rows an expression has, and what they stand for.
#[derive(Clone)]
pub(super) struct Domain {
    pub(super) rows: usize,
    /// The graph whose edges the rows are. Plain rows mix with them, row `i` being edge `i`.
    pub(super) index: Option<GraphIndex>,
    /// The float type that the expression is computed in. It holds `bool`s as 0 and 1.
    pub(super) float: DType,
}

impl Domain {
    pub(super) fn plain(rows: usize, float: DType) -> Self {
        Self {
            rows,
            index: None,
            float,
        }
    }

    pub(super) fn edges(index: &GraphIndex, float: DType) -> Self {
        Self {
            rows: index.num_edges(),
            index: Some(index.clone()),
            float,
        }
    }

    fn max_size(&self) -> usize {
        if self.index.is_some() {
            MAX_PER_EDGE_SIZE
        } else {
            MAX_PLAIN_SIZE
        }
    }
}

/// A shared handle to a value. Storing the value changes when it is computed, and never its bits.
#[derive(Clone)]
pub(crate) struct Expr(Arc<ExprNode>);

pub(crate) struct ExprNode {
    pub(super) domain: Domain,
    pub(super) width: usize,
    pub(super) dtype: DType,
    /// The host, unless something that it reads is on another device.
    device: Device,
    /// At least the number of pending nodes at and below this one.
    size: usize,
    is_reused: AtomicBool,
    /// How many of its handles are only there for a rewrite, and say nothing about later use.
    passive_handles: AtomicUsize,
    state: Mutex<Evaluation>,
}

#[derive(Clone)]
pub(super) enum Evaluation {
    Pending(Arc<Formula>),
    /// The rows, sorted by one end of their edges, or else in the order of their ids.
    Stored(Array, Option<End>),
}

pub(super) enum Formula {
    /// The same row everywhere; a single element stands for a whole row of it.
    Constant(Array),
    /// The row of a per-node expression at one end of each edge.
    AtEnd(End, Expr),
    /// The row of `table` for each of `keys`, which are `u32` on the host.
    Lookup {
        table: Array,
        keys: Array,
    },
    /// Whether the row of edge ids at one end of each edge names that edge.
    IsArgmax(End, Array),
    Apply(RowOp, SmallVec<[Expr; 2]>),
}

impl Formula {
    pub(super) fn operands(&self) -> &[Expr] {
        match self {
            Self::Apply(_, operands) => operands,
            _ => &[],
        }
    }

    fn device(&self) -> Device {
        let own = match self {
            Self::AtEnd(_, nodes) => nodes.device,
            Self::Constant(array)
            | Self::Lookup { table: array, .. }
            | Self::IsArgmax(_, array)
            | Self::Apply(Operation::Product { matrix: array, .. }, _) => Device::of(array),
            Self::Apply(..) => Device::CPU,
        };
        let operands = self.operands().iter();
        operands.fold(own, |device, operand| device.or(operand.device))
    }
}

impl Expr {
    fn new(domain: Domain, width: usize, dtype: DType, size: usize, state: Evaluation) -> Self {
        let device = match &state {
            Evaluation::Pending(formula) => formula.device(),
            Evaluation::Stored(array, _) => Device::of(array),
        };
        Self(Arc::new(ExprNode {
            domain,
            width,
            dtype,
            device: if device.holds(dtype) {
                device
            } else {
                Device::CPU
            },
            size,
            is_reused: AtomicBool::new(false),
            passive_handles: AtomicUsize::new(0),
            state: state.into(),
        }))
    }

    pub(super) fn pending(domain: Domain, width: usize, dtype: DType, formula: Formula) -> Self {
        let mut size = 1 + formula.operands().iter().map(Self::size).sum::<usize>();
        if size > domain.max_size() {
            // That sum counts a shared operand once for each use, so count exactly before acting on it.
            let mut seen = Vec::new();
            formula
                .operands()
                .iter()
                .for_each(|operand| operand.collect(&mut seen));
            size = 1 + seen.len();
        }
        Self::new(
            domain,
            width,
            dtype,
            size,
            Evaluation::Pending(Arc::new(formula)),
        )
    }

    pub(super) fn stored(domain: Domain, array: Array, order: Option<End>) -> Self {
        Self::new(
            domain,
            array.width(),
            array.dtype(),
            1,
            Evaluation::Stored(array, order),
        )
    }

    fn lock(&self) -> MutexGuard<'_, Evaluation> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn state(&self) -> Evaluation {
        self.lock().clone()
    }

    pub(super) fn formula(&self) -> Option<Arc<Formula>> {
        match &*self.lock() {
            Evaluation::Pending(formula) => Some(formula.clone()),
            Evaluation::Stored(..) => None,
        }
    }

    /// Replaces the formula by its value, which frees the operands outside the lock.
    pub(super) fn set_stored(&self, array: Array, order: Option<End>) {
        let old = std::mem::replace(&mut *self.lock(), Evaluation::Stored(array, order));
        drop(old);
    }

    pub(crate) fn device(&self) -> Device {
        self.device
    }

    pub(crate) fn is_pending(&self) -> bool {
        matches!(*self.lock(), Evaluation::Pending(_))
    }

    pub(crate) fn elements(&self) -> usize {
        self.domain.rows.saturating_mul(self.width)
    }

    pub(crate) fn is_per_edge(&self) -> bool {
        self.domain.index.is_some()
    }

    pub(super) fn is_too_large(&self) -> bool {
        self.size() > self.domain.max_size()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether both are stored, in the same memory and order.
    pub(super) fn is_stored_as(&self, other: &Self) -> bool {
        let Evaluation::Stored(own, own_order) = self.state() else {
            return false;
        };
        matches!(&*other.lock(), Evaluation::Stored(array, order) if array.is(&own) && *order == own_order)
    }

    /// Tells the planner that later passes will read this, as backward does with what the tape saves.
    pub(super) fn expect_reuse(&self) {
        self.0.is_reused.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_reused(&self) -> bool {
        self.0.is_reused.load(Ordering::Relaxed)
    }

    /// The number of tensors, expressions and plans that could still ask for this value.
    pub(super) fn handles(&self) -> usize {
        Arc::strong_count(&self.0).saturating_sub(self.0.passive_handles.load(Ordering::Relaxed))
    }

    /// Leaves one handle out of [`Expr::handles`], or counts it again.
    pub(crate) fn set_one_handle_passive(&self, is_passive: bool) {
        let change = if is_passive {
            AtomicUsize::fetch_add
        } else {
            AtomicUsize::fetch_sub
        };
        change(&self.0.passive_handles, 1, Ordering::Relaxed);
    }

    fn size(&self) -> usize {
        if self.is_pending() { self.0.size } else { 1 }
    }

    fn collect(&self, seen: &mut Vec<Self>) {
        if seen.iter().any(|other| other.is(self)) {
            return;
        }
        seen.push(self.clone());
        if let Some(formula) = self.formula() {
            formula
                .operands()
                .iter()
                .for_each(|operand| operand.collect(seen));
        }
    }
}

impl std::ops::Deref for Expr {
    type Target = ExprNode;

    fn deref(&self) -> &ExprNode {
        &self.0
    }
}
