//! What a gradient rule is given, and what it gives.

use std::fmt;

use sinew_storage::internal::{Array, Dims, error};
use sinew_storage::{DType, Result};
use smallvec::SmallVec;

use crate::apply::Outputs;
use crate::lazy::RowReduction;
use crate::op::aggregate::AtEnd;
use crate::tensor::{Tensor, from_array};
use crate::topology::{Edges, Topology};
use crate::{backend, commute, lazy};

/// The rows of a lookup are summed by key if each key has this many on average. Every piece of that sum has a
/// table of its own, which fewer rows would not repay.
const MIN_ROWS_PER_KEY: usize = 64;

/// What a gradient rule sees of one step. A value that the rule did not ask to read has only a type.
#[derive(Debug)]
pub struct Backward {
    pub(super) inputs: SmallVec<[Tensor; 2]>,
    pub(super) outputs: Outputs,
    pub(super) upstreams: Outputs<Option<Tensor>>,
    pub(super) shared: Option<Outputs>,
}

impl Backward {
    /// The operation's inputs.
    pub fn inputs(&self) -> &[Tensor] {
        &self.inputs
    }

    /// One input.
    pub fn input(&self, position: usize) -> &Tensor {
        &self.inputs[position]
    }

    /// One output.
    pub fn output(&self, position: usize) -> &Tensor {
        &self.outputs[position]
    }

    /// The gradient of the first output.
    pub fn upstream(&self) -> Result<&Tensor> {
        self.upstreams[0]
            .as_ref()
            .ok_or_else(|| error!(Input, "the first output has no gradient"))
    }

    /// As [`Backward::upstream`], but moves the gradient out, so that it can be written in place. Only the rule for
    /// input 0 may do this.
    pub fn take_upstream(&mut self) -> Result<Tensor> {
        let upstream = self.upstream()?.clone();
        self.upstreams[0] = None;
        Ok(upstream)
    }

    /// The gradient of each output; zeros for one that was not used.
    pub fn upstreams(&self) -> Result<Vec<Tensor>> {
        let pairs = self.upstreams.iter().zip(&self.outputs);
        pairs
            .map(|(upstream, output)| upstream.clone().map_or_else(|| output.zeros_like(), Ok))
            .collect()
    }

    /// The result of `compute`, which runs once however many inputs ask.
    pub fn for_all_inputs(
        &mut self,
        compute: impl FnOnce(&Self) -> Result<Outputs>,
    ) -> Result<&[Tensor]> {
        let shared = self.shared.take().map_or_else(|| compute(self), Ok)?;
        Ok(self.shared.insert(shared))
    }
}

/// What a gradient rule gives.
#[derive(Debug)]
pub enum Gradient {
    /// The outputs do not vary with the input.
    Zero,
    /// A tensor of the input's shape.
    Dense(Tensor),
    /// Zero but for some rows.
    Rows {
        /// A list of rows, which may repeat.
        ids: Tensor,
        /// What to add to each.
        rows: Tensor,
    },
    /// A sum of rows that waits for others, so that one pass fills several gradients.
    Postponed(Postponed),
}

/// A reduction that has not run, and what makes a gradient of its result.
pub struct Postponed {
    pub(super) reduction: RowReduction,
    pub(super) finish: Box<dyn FnOnce(Array) -> Result<Gradient>>,
}

impl fmt::Debug for Postponed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postponed").finish_non_exhaustive()
    }
}

/// Whether a sum of `inputs` may bypass the path of an operation. It may not if it is to be recorded, on a tape
/// or in a function.
fn may_postpone(inputs: &[&Tensor]) -> bool {
    inputs
        .iter()
        .all(|input| !input.is_tracked() && !input.is_symbolic())
}

impl Gradient {
    /// The result of `reduction` as `dims`, passed to `finish`.
    fn postponed(
        reduction: RowReduction,
        dims: Dims,
        finish: impl FnOnce(Tensor) -> Result<Self> + 'static,
    ) -> Self {
        let finish = Box::new(move |array: Array| finish(from_array(array.reshaped(&dims))));
        Self::Postponed(Postponed { reduction, finish })
    }

    /// The gradient of `input`, given the `full` one of its broadcast.
    pub(crate) fn unbroadcast(full: Tensor, input: &Tensor) -> Result<Self> {
        let lacks_rows = input.rank() < full.rank()
            || input.shape().dims().first() != full.shape().dims().first();
        if lacks_rows
            && may_postpone(&[&full])
            && !input.is_symbolic()
            && let Some(total) = RowReduction::total(&full)?
        {
            let input = input.unlinked().meta();
            let finish = move |row: Tensor| row.sum_like(&input).map(Self::Dense);
            return Ok(Self::postponed(total, with_rows(1, &full)?, finish));
        }
        full.sum_like(input).map(Self::Dense)
    }

    /// The sum of `rows` at each destination of `g`.
    pub(crate) fn sum_by_node(g: &Topology, rows: &Tensor) -> Result<Self> {
        if may_postpone(&[&g.0, rows]) && !commute::is_product(rows) {
            let edges = Edges::of(&g.0)?;
            if let Some(sum) =
                RowReduction::by_node(&edges.index, edges.end(AtEnd::Destination), rows)?
            {
                return Ok(Self::postponed(
                    sum,
                    with_rows(g.num_dst()?, rows)?,
                    |sums| Ok(Self::Dense(sums)),
                ));
            }
        }
        g.sum(rows).map(Self::Dense)
    }

    /// The gradient of `matrix`, which is `aᵀ · b` for each of its `heads`, if that can be postponed.
    pub(crate) fn outer(
        a: &Tensor,
        b: &Tensor,
        heads: usize,
        matrix: &Tensor,
    ) -> Result<Option<Self>> {
        if !may_postpone(&[a, b])
            || matrix.is_symbolic()
            || commute::is_at_end(a)
            || commute::is_at_end(b)
        {
            return Ok(None);
        }
        let dims = Dims::from_slice(matrix.sizes()?);
        Ok(RowReduction::outer(a, b, heads)?
            .map(|sum| Self::postponed(sum, dims, |sum| Ok(Self::Dense(sum)))))
    }

    /// The gradient of `table`, given that of its `rows` at `ids`. It stays sparse, with the rows that were read.
    pub(crate) fn of_rows(table: &Tensor, ids: Tensor, rows: Tensor) -> Result<Self> {
        let may_fuse =
            may_postpone(&[&ids, &rows]) && !table.is_symbolic() && lazy::expr_of(&rows).is_some();
        if may_fuse
            && table.size(0)? <= rows.size(0)? / MIN_ROWS_PER_KEY
            && u32::try_from(table.size(0)?).is_ok()
        {
            let count = table.size(0)?;
            let keys = backend::positions(&ids, count, DType::U32)?;
            let mut is_read = vec![false; count];
            keys.data::<u32>()
                .iter()
                .for_each(|&key| is_read[key as usize] = true);
            let read = Tensor::new(is_read)?.nonzero()?.squeeze(1)?;
            if let Some(sums) = RowReduction::by_key(&rows, keys, count)? {
                let finish = move |sums: Tensor| {
                    Ok(Self::Rows {
                        rows: sums.gather(0, &read)?,
                        ids: read,
                    })
                };
                return Ok(Self::postponed(sums, with_rows(count, &rows)?, finish));
            }
        }
        Ok(Self::Rows { ids, rows })
    }
}

/// The sizes of `x`, with `rows` rows.
fn with_rows(rows: usize, x: &Tensor) -> Result<Dims> {
    let mut dims = Dims::from_slice(x.sizes()?);
    dims[0] = rows;
    Ok(dims)
}
