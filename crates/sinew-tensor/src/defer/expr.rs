//! A value with one row per edge, or per row of a plain tensor, that may not be computed yet.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sinew_index::GraphIndex;
use sinew_index::internal::End;
use sinew_ops::tile::Operation;
use sinew_storage::DType;
use sinew_storage::internal::Array;
use smallvec::SmallVec;

/// How many rows an expression has, and what they stand for.
#[derive(Clone)]
pub(super) struct Domain {
    pub(super) rows: usize,
    /// The graph whose edges the rows are. Plain rows mix with them, row `i` being edge `i`.
    pub(super) index: Option<GraphIndex>,
    /// The float type that the expression is computed in. It holds `bool`s as 0 and 1.
    pub(super) lane: DType,
}

#[derive(Clone)]
pub(crate) struct Expr(Arc<Node>);

pub(crate) struct Node {
    pub(super) domain: Domain,
    pub(super) width: usize,
    pub(super) dtype: DType,
    /// At least the number of pending nodes at and below this one.
    size: usize,
    state: Mutex<State>,
}

#[derive(Clone)]
pub(super) enum State {
    Pending(Arc<Formula>),
    /// The rows, sorted by one end of their edges, or else in the order of their ids.
    Stored(Array, Option<End>),
}

pub(super) enum Formula {
    /// The same row everywhere; a single element stands for a whole row of it.
    Constant(Array),
    /// The row of a per-node expression at one end of each edge.
    AtEnd(End, Expr),
    /// Whether the row of edge ids at one end of each edge names that edge.
    IsWinner(End, Array),
    Apply(Operation, SmallVec<[Expr; 2]>),
}

impl Formula {
    pub(super) fn operands(&self) -> &[Expr] {
        if let Self::Apply(_, operands) = self {
            operands
        } else {
            &[]
        }
    }
}

/// Past these sizes an expression is stored. Storing one per edge is what deferral is there to avoid.
const MAX_STEPS_PER_ROW: usize = 48;
const MAX_STEPS_PER_EDGE: usize = 256;

impl Expr {
    pub(super) fn pending(domain: Domain, width: usize, dtype: DType, formula: Formula) -> Self {
        let mut size = 1 + formula.operands().iter().map(Self::size).sum::<usize>();
        if size > domain.most_steps() {
            // The sum counts a shared operand each time that it is used.
            let mut seen = Vec::new();
            formula
                .operands()
                .iter()
                .for_each(|operand| operand.collect(&mut seen));
            size = 1 + seen.len();
        }
        Self(Arc::new(Node {
            domain,
            width,
            dtype,
            size,
            state: State::Pending(Arc::new(formula)).into(),
        }))
    }

    pub(super) fn stored(domain: Domain, array: Array, order: Option<End>) -> Self {
        let width = array.width();
        let dtype = array.dtype();
        Self(Arc::new(Node {
            domain,
            width,
            dtype,
            size: 1,
            state: State::Stored(array, order).into(),
        }))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn state(&self) -> State {
        self.lock().clone()
    }

    pub(super) fn formula(&self) -> Option<Arc<Formula>> {
        if let State::Pending(formula) = &*self.lock() {
            Some(formula.clone())
        } else {
            None
        }
    }

    /// Replaces the formula by its value, which frees the operands outside the lock.
    pub(super) fn set_stored(&self, array: Array, order: Option<End>) {
        let old = std::mem::replace(&mut *self.lock(), State::Stored(array, order));
        drop(old);
    }

    pub(crate) fn is_pending(&self) -> bool {
        matches!(*self.lock(), State::Pending(_))
    }

    pub(crate) fn is_per_edge(&self) -> bool {
        self.domain.index.is_some()
    }

    pub(super) fn is_too_large(&self) -> bool {
        self.size() > self.domain.most_steps()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn holders(&self) -> usize {
        Arc::strong_count(&self.0)
    }

    fn size(&self) -> usize {
        if self.is_pending() { self.0.size } else { 1 }
    }

    fn collect(&self, seen: &mut Vec<Self>) {
        if !seen.iter().any(|other| other.is(self)) {
            seen.push(self.clone());
            self.formula()
                .iter()
                .flat_map(|formula| formula.operands())
                .for_each(|operand| operand.collect(seen));
        }
    }
}

impl std::ops::Deref for Expr {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Domain {
    pub(super) fn plain(rows: usize, lane: DType) -> Self {
        Self {
            rows,
            index: None,
            lane,
        }
    }

    pub(super) fn edges(index: &GraphIndex, lane: DType) -> Self {
        Self {
            rows: index.num_edges(),
            index: Some(index.clone()),
            lane,
        }
    }

    fn most_steps(&self) -> usize {
        if self.index.is_some() {
            MAX_STEPS_PER_EDGE
        } else {
            MAX_STEPS_PER_ROW
        }
    }
}
