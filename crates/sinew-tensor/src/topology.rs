//! The structure that layers take, and messages along its edges.

use std::fmt;

use sinew_index::internal::{CacheKey, End, cached, from_parts};
use sinew_index::{GraphIndex, IntoIds};
use sinew_kernel::Reduction;
use sinew_storage::internal::{bail, ensure, try_with_capacity};
use sinew_storage::{DType, Dim, Result};

use crate::apply::{Type, apply_one};
use crate::op::aggregate::{Aggregate, AtEnd, EdgeSoftmax};
use crate::op::may_equal;
use crate::op::structure::{
    AsDestinations, Degrees, DestinationRows, EdgeEnds, FromEdges, LoopOrigins, Reverse, SelfLoops,
};
use crate::operand::Operand;
use crate::tensor::{Contents, Tensor};

/// A graph's edges, as layers and messages see them. Cheap to clone.
///
/// [`src`](Self::src) and [`dst`](Self::dst) give a tensor with one row per edge but compute nothing. Row-wise
/// operations on it are lazy too, and a reduction runs the whole expression in one pass over the edges, so
/// the messages never exist in memory. Per-edge tensors are always in the order of edge ids.
///
/// ```
/// # use sinew_tensor::{Tensor, Topology};
/// let g = Topology::from_edges(3, [0, 1], [2, 2])?;
/// let h = Tensor::new([[1.0f32], [2.0], [10.0]])?;
/// let pull = g.sum(&(g.src(&h)? - g.dst(&h)?)?.abs()?)?;
/// assert_eq!(pull.to_vec::<f32>()?, [0.0, 0.0, 17.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone)]
pub struct Topology(pub(crate) Tensor);

/// An index and a direction. Reversing only flips the flag, so both directions share caches and expressions.
pub(crate) struct Edges {
    pub(crate) index: GraphIndex,
    pub(crate) reversed: bool,
}

impl Edges {
    pub(crate) fn of(handle: &Tensor) -> Result<&Self> {
        match handle.contents() {
            Contents::Structure(edges) => Ok(edges),
            _ => bail!(
                Input,
                "{} has no edges until its function is called",
                handle.ty()
            ),
        }
    }

    /// Which end of the index `end` is.
    pub(crate) fn end(&self, end: AtEnd) -> End {
        if (end == AtEnd::Source) != self.reversed {
            End::Src
        } else {
            End::Dst
        }
    }

    fn nodes(&self, end: AtEnd) -> usize {
        if self.end(end) == End::Src {
            self.index.num_src()
        } else {
            self.index.num_dst()
        }
    }

    /// Fails unless each destination is the source of the same number.
    pub(crate) fn check_destinations_are_sources(&self) -> Result<()> {
        let sources = self.nodes(AtEnd::Source);
        let destinations = self.nodes(AtEnd::Destination);
        ensure!(
            !self.index.is_bipartite() || (self.index.is_block() && destinations <= sources),
            Input,
            "the {sources} sources and {destinations} destinations of this bipartite graph are different nodes, \
             so give a pair of features (sources, destinations). If the destinations are the first sources, \
             say so with `Topology::block` or `GraphIndex::into_block`"
        );
        Ok(())
    }

    pub(crate) fn into_handle(self) -> Tensor {
        let sources = self.nodes(AtEnd::Source);
        let destinations = self.nodes(AtEnd::Destination);
        let ty = Type::topology(
            sources.into(),
            destinations.into(),
            self.index.num_edges().into(),
        );
        Tensor::from_contents(ty, Contents::Structure(self))
    }
}

/// The cache key of an index with its edges turned around.
#[derive(PartialEq, Eq)]
struct ReversedIndex;

impl CacheKey for ReversedIndex {
    type Value = GraphIndex;

    /// It shares the edges of the original.
    fn bytes(_: &GraphIndex) -> usize {
        0
    }
}

/// The three sizes of a topology, in the order of its handle's shape.
#[derive(Clone, Copy)]
pub(crate) enum Count {
    Sources,
    Destinations,
    Edges,
}

impl Count {
    pub(crate) fn of(self, handle: &Tensor) -> Dim {
        handle.shape().dims()[self as usize]
    }

    pub(crate) fn check_rows(self, handle: &Tensor, x: &Tensor) -> Result<()> {
        let count = self.of(handle);
        let fits = x
            .shape()
            .dims()
            .first()
            .is_some_and(|&rows| may_equal(rows, count));
        ensure!(
            fits,
            Shape,
            "the shape {} does not have one row for each of the {count} {self}",
            x.shape()
        );
        Ok(())
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["source nodes", "destination nodes", "edges"][*self as usize])
    }
}

/// Refuses anything but a row for each edge: a single row too, which arithmetic would stretch over all edges.
pub fn check_edge_rows(topology: &Topology, values: &Tensor) -> Result<()> {
    Count::Edges.check_rows(&topology.0, values)
}

/// Refuses anything but a row for each source.
pub fn check_source_rows(topology: &Topology, values: &Tensor) -> Result<()> {
    Count::Sources.check_rows(&topology.0, values)
}

/// Refuses anything but a row for each destination.
pub fn check_destination_rows(topology: &Topology, values: &Tensor) -> Result<()> {
    Count::Destinations.check_rows(&topology.0, values)
}

/// The topology as an operand.
pub fn handle(topology: &Topology) -> &Tensor {
    &topology.0
}

/// The topology that `handle` stands for, if it stands for one.
pub fn topology_of(handle: &Tensor) -> Option<Topology> {
    handle.ty().is_topology.then(|| Topology(handle.clone()))
}

impl From<GraphIndex> for Topology {
    fn from(index: GraphIndex) -> Self {
        Self(
            Edges {
                index,
                reversed: false,
            }
            .into_handle(),
        )
    }
}

impl From<&GraphIndex> for Topology {
    fn from(index: &GraphIndex) -> Self {
        index.clone().into()
    }
}

impl fmt::Debug for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [sources, destinations, edges] =
            [Count::Sources, Count::Destinations, Count::Edges].map(|c| c.of(&self.0));
        write!(
            f,
            "Topology({sources} sources, {destinations} destinations, {edges} edges)"
        )
    }
}

/// Making a topology, and reading its structure.
impl Topology {
    /// A graph of `num_nodes` nodes whose edge `i` runs from `src[i]` to `dst[i]`.
    pub fn from_edges(num_nodes: usize, src: impl IntoIds, dst: impl IntoIds) -> Result<Self> {
        GraphIndex::from_edges(num_nodes, src, dst).map(Self::from)
    }

    /// Edges from one set of nodes to another.
    pub fn bipartite(
        num_src: usize,
        num_dst: usize,
        src: impl IntoIds,
        dst: impl IntoIds,
    ) -> Result<Self> {
        GraphIndex::bipartite(num_src, num_dst, src, dst).map(Self::from)
    }

    /// Edges into `num_dst` nodes that are also the first of the `num_src` sources, as in a sampled block.
    pub fn block(
        num_src: usize,
        num_dst: usize,
        src: impl IntoIds,
        dst: impl IntoIds,
    ) -> Result<Self> {
        GraphIndex::block(num_src, num_dst, src, dst).map(Self::from)
    }

    /// A graph from PyG's `edge_index`, integers `[2, edges]` with the sources first, that has a node for each
    /// row of `nodes`. Both may be symbolic.
    ///
    /// ```
    /// # use sinew_tensor::{Tensor, Topology};
    /// let x = Tensor::new([1.0f32, 2.0, 4.0])?;
    /// let g = Topology::from_edge_index(&Tensor::new([[0, 1], [2, 2]])?, &x)?;
    /// assert_eq!(g.sum(&g.src(&x)?)?.to_vec::<f32>()?, [0.0, 0.0, 3.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn from_edge_index(edge_index: &Tensor, nodes: &Tensor) -> Result<Self> {
        let shape = edge_index.shape();
        ensure!(
            shape.rank() == 2 && shape.dims()[0] == 2,
            Shape,
            "an edge index is [2, edges], not {shape}"
        );
        ensure!(nodes.rank() > 0, Shape, "the nodes have no rows");
        let row = |row| edge_index.slice(0, row..=row)?.squeeze(0);
        Self::build(&row(0)?, &row(1)?, &[nodes.size_tensor(0)?])
    }

    /// Joins each row to its group, so that a reduction pools rows by group: `groups` holds one integer below
    /// `count` for each row, as PyG's `batch` does. Both may be symbolic.
    ///
    /// ```
    /// # use sinew_tensor::{Tensor, Topology};
    /// let groups = Topology::from_groups(&Tensor::new([1, 0, 1])?, 2)?;
    /// assert_eq!(groups.mean(&Tensor::new([1.0f32, 7.0, 3.0])?)?.to_vec::<f32>()?, [7.0, 2.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn from_groups(groups: &Tensor, count: impl Operand) -> Result<Self> {
        ensure!(
            groups.rank() == 1,
            Shape,
            "groups are a list, not {}",
            groups.shape()
        );
        Self::build(
            &groups.positions(0)?,
            groups,
            &[groups.size_tensor(0)?, count.into_tensor(DType::I64)?],
        )
    }

    /// Joins consecutive runs of rows, of these lengths, to one destination each.
    ///
    /// ```
    /// # use sinew_tensor::{Tensor, Topology};
    /// let segments = Topology::from_segments(&[2, 0, 1])?;
    /// assert_eq!(segments.sum(&Tensor::new([1.0f32, 2.0, 5.0])?)?.to_vec::<f32>()?, [3.0, 0.0, 5.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn from_segments(lengths: &[usize]) -> Result<Self> {
        let rows = lengths
            .iter()
            .fold(0usize, |rows, &length| rows.saturating_add(length));
        let Ok(count) = u32::try_from(rows) else {
            bail!(Limit, "{rows} rows are more than a graph can hold")
        };
        let mut src = try_with_capacity(rows)?;
        let mut dst = try_with_capacity(rows)?;
        src.extend(0..count);
        dst.extend(
            lengths
                .iter()
                .zip(0..=u32::MAX)
                .flat_map(|(&length, id)| std::iter::repeat_n(id, length)),
        );
        from_parts(rows, lengths.len(), true, src, dst).map(Self::from)
    }

    fn build(src: &Tensor, dst: &Tensor, counts: &[Tensor]) -> Result<Self> {
        apply_one(
            FromEdges {
                wrap_negative: false,
            },
            &[src, dst, &Tensor::stack(counts, 0)?],
        )
        .map(Self)
    }

    /// The number of source nodes; an error if it is a symbol.
    pub fn num_src(&self) -> Result<usize> {
        self.0.size(Count::Sources as isize)
    }

    /// The number of destination nodes; an error if it is a symbol.
    pub fn num_dst(&self) -> Result<usize> {
        self.0.size(Count::Destinations as isize)
    }

    /// The number of edges; an error if it is a symbol.
    pub fn num_edges(&self) -> Result<usize> {
        self.0.size(Count::Edges as isize)
    }

    /// The structure, for queries and transforms; an error if the topology is symbolic.
    pub fn index(&self) -> Result<GraphIndex> {
        let Edges { index, reversed } = Edges::of(&self.0)?;
        if !reversed {
            return Ok(index.clone());
        }
        cached(index, ReversedIndex, || Ok(index.reversed().into_index()))
    }

    /// The source of each edge, as `i64`.
    pub fn src_ids(&self) -> Result<Tensor> {
        apply_one(EdgeEnds(AtEnd::Source), &[&self.0])
    }

    /// The destination of each edge, as `i64`.
    pub fn dst_ids(&self) -> Result<Tensor> {
        apply_one(EdgeEnds(AtEnd::Destination), &[&self.0])
    }

    /// The number of edges that arrive at each destination.
    pub fn in_degrees(&self, dtype: DType) -> Result<Tensor> {
        apply_one(
            Degrees {
                dtype,
                whole: false,
                missing_loops: false,
            },
            &[&self.0],
        )
    }

    /// The number of edges that leave each source.
    pub fn out_degrees(&self, dtype: DType) -> Result<Tensor> {
        self.reversed()?.in_degrees(dtype)
    }

    /// The same edges, with the same ids, pointing the other way. It costs nothing, and its reductions are
    /// those by source: `g.reversed()?.sum(&messages)`.
    pub fn reversed(&self) -> Result<Self> {
        apply_one(Reverse, &[&self.0]).map(Self)
    }

    /// This graph or sampled block with its self-loops changed. The result is cached with the graph.
    ///
    /// ```
    /// # use sinew_tensor::{SelfLoops, Topology};
    /// let g = Topology::from_edges(3, [0, 1], [0, 2])?;
    /// assert_eq!(g.with_self_loops(SelfLoops::AddMissing)?.num_edges()?, 4);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn with_self_loops(&self, change: SelfLoops) -> Result<Self> {
        apply_one(change, &[&self.0]).map(Self)
    }

    /// Per-edge values for [`with_self_loops`](Self::with_self_loops): an edge that stays keeps its row of
    /// `edges`, and a new loop gets its node's row of `loops`.
    pub fn self_loop_values(
        &self,
        change: SelfLoops,
        edges: &Tensor,
        loops: &Tensor,
    ) -> Result<Tensor> {
        for (values, count) in [(edges, Count::Edges), (loops, Count::Destinations)] {
            count.check_rows(&self.0, values)?;
        }
        Tensor::concat(&[edges, loops], 0)?.gather(0, &apply_one(LoopOrigins(change), &[&self.0])?)
    }

    /// Of a tensor with a row for each source, the rows of the destinations: all of them on an ordinary graph,
    /// and the first ones on a [block](Self::block).
    ///
    /// # Errors
    /// On any other bipartite graph, whose destinations need features of their own.
    pub fn dst_rows(&self, sources: &Tensor) -> Result<Tensor> {
        Count::Sources.check_rows(&self.0, sources)?;
        let has_equal_counts = Count::Destinations.of(&self.0) == Count::Sources.of(&self.0);
        if self.0.is_symbolic() {
            return if has_equal_counts {
                apply_one(AsDestinations, &[&self.0, sources])
            } else {
                sources.gather(0, &apply_one(DestinationRows, &[&self.0])?)
            };
        }
        Edges::of(&self.0)?.check_destinations_are_sources()?;
        if has_equal_counts {
            Ok(sources.clone())
        } else {
            sources.slice(0, ..self.num_dst()?)
        }
    }
}

/// Messages. Reductions take one row per edge and give one per destination; a node without edges gets 0.
impl Topology {
    /// For each edge, its source's row of `nodes`.
    ///
    /// ```
    /// # use sinew_tensor::{Tensor, Topology};
    /// let g = Topology::from_edges(3, [2, 0], [1, 1])?;
    /// let x = Tensor::new([10, 11, 12])?;
    /// assert_eq!((g.src(&x)?.to_vec::<i32>()?, g.dst(&x)?.to_vec::<i32>()?), (vec![12, 10], vec![11, 11]));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn src(&self, nodes: &Tensor) -> Result<Tensor> {
        apply_one(AtEnd::Source, &[&self.0, nodes])
    }

    /// For each edge, its destination's row of `nodes`.
    pub fn dst(&self, nodes: &Tensor) -> Result<Tensor> {
        apply_one(AtEnd::Destination, &[&self.0, nodes])
    }

    /// The sum of each destination's messages.
    pub fn sum(&self, messages: &Tensor) -> Result<Tensor> {
        self.aggregate(Reduction::Sum, messages)
    }

    /// The mean of each destination's messages, which are floats. Parallel edges each count.
    pub fn mean(&self, messages: &Tensor) -> Result<Tensor> {
        let dtype = messages.dtype();
        ensure!(
            dtype.is_float(),
            DType,
            "a mean needs floats, not {dtype}; convert them first"
        );
        messages.at_full_precision(|messages| {
            self.sum(messages)?
                / self
                    .in_degrees(messages.dtype())?
                    .maximum(1)?
                    .align_rows(messages)
        })
    }

    /// The largest of each destination's messages, element by element. The lowest edge id wins a tie.
    ///
    /// ```
    /// # use sinew_tensor::{Tensor, Topology};
    /// let g = Topology::from_edges(2, [0, 1], [1, 1])?;
    /// assert_eq!(g.max(&Tensor::new([-3.0f32, -1.0])?)?.to_vec::<f32>()?, [0.0, -1.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn max(&self, messages: &Tensor) -> Result<Tensor> {
        self.aggregate(Reduction::Max, messages)
    }

    /// The smallest of each destination's messages, element by element. The lowest edge id wins a tie.
    pub fn min(&self, messages: &Tensor) -> Result<Tensor> {
        self.aggregate(Reduction::Min, messages)
    }

    /// A softmax over each destination's edges, element by element; one row per edge, and stored.
    ///
    /// Each node's own maximum is subtracted first. A node whose scores are all `-inf` gets zeros.
    ///
    /// ```
    /// # use sinew_tensor::{Tensor, Topology};
    /// let g = Topology::from_edges(2, [0, 1, 0], [1, 1, 0])?;
    /// let weights = g.softmax(&Tensor::new([1000.0f32, 1000.0, -5.0])?)?;
    /// assert_eq!(weights.to_vec::<f32>()?, [0.5, 0.5, 1.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn softmax(&self, scores: &Tensor) -> Result<Tensor> {
        scores.at_full_precision(|scores| apply_one(EdgeSoftmax, &[&self.0, scores]))
    }

    fn aggregate(&self, reduction: Reduction, messages: &Tensor) -> Result<Tensor> {
        let winners = reduction.is_extreme() && messages.is_tracked() && !messages.is_symbolic();
        messages.at_full_precision(|messages| {
            apply_one(Aggregate { reduction, winners }, &[&self.0, messages])
        })
    }
}
