//! From nodes to edges and back. The first input of each operation here is a topology.

use serde::{Deserialize, Serialize};
use sinew_index::internal::ends;
use sinew_kernel::{Primitive, Reduction};
use sinew_storage::internal::{Array, ensure};
use sinew_storage::{DType, Result, Shape};
use smallvec::smallvec;

use super::scatter::Combine;
use super::structure::topology_first;
use super::{Rule, no_gradient, operands, splice};
use crate::apply::{Outputs, Type, apply, apply_one, one_array, one_type};
use crate::autograd::{Backward, Gradient, Reads};
use crate::backend::{self, compute_output};
use crate::lazy;
use crate::tensor::{Tensor, from_array};
use crate::topology::{Count, Edges, Topology};

/// The shape of `x`, which has a row for each of `from`, with a row for each of `to` instead.
fn with_rows_of(g: &Tensor, x: &Tensor, from: Count, to: Count) -> Result<Shape> {
    from.check_rows(g, x)?;
    Ok(splice(x.shape(), 0..1, &[to.of(g)]))
}

/// The rows `ids` of `x`, as `ty`.
pub(super) fn rows_at(x: &Tensor, ids: &[u32], ty: &Type) -> Result<Outputs> {
    compute_output(Primitive::Gather { axis: 0 }, &[x, &Tensor::new(ids)?], ty)
}

/// For each edge, the row of the node at one of its ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AtEnd {
    /// Where the edge starts.
    Source,
    /// Where the edge arrives.
    Destination,
}

impl Rule for AtEnd {
    fn name(&self) -> &'static str {
        if *self == Self::Source {
            "Source"
        } else {
            "Destination"
        }
    }

    topology_first!();

    fn makes_edge_rows(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [g, x] = operands(inputs)?;
        let nodes = if *self == Self::Source {
            Count::Sources
        } else {
            Count::Destinations
        };
        one_type(x.dtype(), with_rows_of(g, x, nodes, Count::Edges)?)
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        let edges = Edges::of(inputs[0])?;
        Ok(
            lazy::at_end(&edges.index, edges.end(*self), inputs[1], &types[0])?
                .map(|rows| smallvec![rows]),
        )
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let edges = Edges::of(inputs[0])?;
        rows_at(inputs[1], ends(&edges.index, edges.end(*self)), &types[0])
    }

    fn saves(&self, _: usize) -> Reads {
        Reads::input(0)
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        let g = Topology(step.input(0).clone());
        let g = if *self == Self::Source {
            g.reversed()?
        } else {
            g
        };
        Gradient::sum_by_node(&g, step.upstream()?)
    }
}

/// Reduces the rows of each destination's edges; a destination without edges gets 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aggregate {
    /// A sum, a maximum or a minimum.
    pub reduction: Reduction,
    /// Whether a second output holds the argmax: as `u32`, the edge that each extreme came from.
    pub winners: bool,
}

impl Rule for Aggregate {
    fn name(&self) -> &'static str {
        match self.reduction {
            Reduction::Max => "AggregateMax",
            Reduction::Min => "AggregateMin",
            Reduction::Sum | Reduction::Product => "AggregateSum",
        }
    }

    topology_first!();

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [g, messages] = operands(inputs)?;
        let dtype = messages.dtype();
        ensure!(
            self.reduction != Reduction::Product,
            Unsupported,
            "messages cannot be multiplied together"
        );
        let is_defined = match self.reduction.is_extreme() {
            true => !self.winners || lazy::is_tile_float(dtype),
            false => !self.winners && dtype != DType::Bool,
        };
        ensure!(is_defined, DType, "it is not defined for {dtype}");
        let shape = with_rows_of(g, messages, Count::Edges, Count::Destinations)?;
        let mut types = one_type(dtype, &shape)?;
        types.extend(self.winners.then(|| Type::new(DType::U32, shape)));
        Ok(types)
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let edges = Edges::of(inputs[0])?;
        let messages = inputs[1];
        let index = &edges.index;
        let by = edges.end(AtEnd::Destination);
        if messages.sizes()?.contains(&0) {
            return types
                .iter()
                .map(|ty| backend::zeros(messages.device(), ty.dtype, ty.sizes()?).map(from_array))
                .collect();
        }
        if lazy::is_tile_float(messages.dtype()) {
            return lazy::aggregate(index, by, messages, self.reduction, types);
        }
        let mut result = Tensor::zeros(&types[0].shape, messages.dtype())?;
        let ids = Tensor::new(ends(index, by))?;
        let messages = messages.unlinked();
        let combine = match self.reduction {
            Reduction::Max => Combine::Max,
            Reduction::Min => Combine::Min,
            Reduction::Sum | Reduction::Product => Combine::Add,
        };
        if self.reduction.is_extreme() {
            // Start each node from one of its own messages. A start of 0 would beat messages that are all negative.
            result.scatter_in_place(0, &ids, &messages, Combine::Replace)?;
        }
        result.scatter_in_place(0, &ids, &messages, combine)?;
        Ok(smallvec![result])
    }

    fn saves(&self, _: usize) -> Reads {
        match self.reduction {
            Reduction::Sum => Reads::input(0),
            _ if self.winners => Reads::input(0).and(Reads::OUTPUTS),
            _ => Reads::INPUTS,
        }
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        let g = step.input(0);
        let at_edges = if pools_rows(g) {
            // The rows are nodes of some other graph. As a lookup, their gradient fuses with that graph's work.
            step.upstream()?
                .gather(0, &Topology(g.clone()).dst_ids()?)?
        } else {
            apply_one(AtEnd::Destination, &[g, step.upstream()?])?
        };
        let winners = match self.reduction {
            Reduction::Sum => return Ok(Gradient::Dense(at_edges)),
            _ if self.winners => step.output(1).clone(),
            _ => apply(
                Self {
                    winners: true,
                    ..*self
                },
                &[g, &step.input(1).unlinked()],
            )?
            .swap_remove(1),
        };
        apply_one(
            IsWinner {
                beside: at_edges.dtype(),
            },
            &[g, &winners],
        )?
        .select(at_edges, 0)
        .map(Gradient::Dense)
    }
}

/// Whether `g` joins each source to one of fewer groups, as pooling does.
fn pools_rows(g: &Tensor) -> bool {
    !g.is_symbolic()
        && matches!(g.sizes(), Ok(&[sources, groups, edges]) if sources == edges && groups < edges)
}

/// For each edge, whether it is the one that its destination's row of winners names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IsWinner {
    /// The type of the values that the answer will choose between, so that it fuses with them.
    pub beside: DType,
}

impl Rule for IsWinner {
    fn name(&self) -> &'static str {
        "IsWinner"
    }

    topology_first!();

    fn makes_edge_rows(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [g, winners] = operands(inputs)?;
        let is_defined = winners.dtype() == DType::U32 && lazy::is_tile_float(self.beside);
        ensure!(
            is_defined,
            DType,
            "it is not defined for {} beside {}",
            winners.dtype(),
            self.beside
        );
        one_type(
            DType::Bool,
            with_rows_of(g, winners, Count::Destinations, Count::Edges)?,
        )
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        if types[0].sizes()?.contains(&0) {
            return one_array(Array::zeros(DType::Bool, types[0].sizes()?)?);
        }
        let edges = Edges::of(inputs[0])?;
        let end = edges.end(AtEnd::Destination);
        Ok(smallvec![lazy::is_argmax(
            &edges.index,
            end,
            inputs[1].array()?,
            self.beside,
            &types[0]
        )])
    }

    no_gradient!();
}

/// A softmax over each destination's edges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EdgeSoftmax;

impl Rule for EdgeSoftmax {
    fn name(&self) -> &'static str {
        "EdgeSoftmax"
    }

    topology_first!();

    fn makes_edge_rows(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [g, scores] = operands(inputs)?;
        ensure!(
            lazy::is_tile_float(scores.dtype()),
            DType,
            "it is not defined for {}",
            scores.dtype()
        );
        one_type(
            scores.dtype(),
            with_rows_of(g, scores, Count::Edges, Count::Edges)?,
        )
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        if inputs[1].sizes()?.contains(&0) {
            return Ok(smallvec![inputs[1].unlinked()]);
        }
        let edges = Edges::of(inputs[0])?;
        Ok(smallvec![lazy::softmax(
            &edges.index,
            edges.end(AtEnd::Destination),
            inputs[1],
            &types[0]
        )?])
    }

    fn saves(&self, _: usize) -> Reads {
        Reads::input(0).and(Reads::OUTPUTS)
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        let g = Topology(step.input(0).clone());
        let upstream = step.upstream()?;
        let weights = step.output(0);
        // `upstream` is read again after the sum below, which the planner cannot know when it plans that sum.
        lazy::expect_reuse(upstream);
        let expected = g.sum(&(weights * upstream)?)?;
        (weights * (upstream - g.dst(&expected))).map(Gradient::Dense)
    }
}
