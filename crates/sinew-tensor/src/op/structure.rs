//! Operations that make topologies, or read their structure. Results are cached on the index.

use serde::{Deserialize, Serialize};
use sinew_index::GraphIndex;
pub use sinew_index::SelfLoops;
use sinew_index::internal::{
    CacheKey, End, cached, count_degrees, ends, from_parts, index_bytes, parent, same_index,
};
use sinew_storage::internal::{Array, ensure, fresh_dim, out_of_range};
use sinew_storage::{DType, Result, Shape};
use smallvec::smallvec;

use super::aggregate::{AtEnd, rows_at};
use super::sizes::read_sizes;
use super::{Rule, all_may_equal, no_gradient, operands};
use crate::apply::{Outputs, Type, apply_one, one_array, one_type};
use crate::autograd::{Backward, Gradient};
use crate::backend;
use crate::tensor::{Tensor, from_array};
use crate::topology::{Count, Edges, Topology};

/// Says that an operation's first input is a topology, and its others are tensors.
macro_rules! topology_first {
    () => {
        fn accepts(&self, position: usize, is_topology: bool) -> bool {
            is_topology == (position == 0)
        }
    };
}
pub(super) use topology_first;

fn id_list(len: usize, ids: impl Iterator<Item = usize>) -> Result<Array> {
    let mut list = Array::dirty(DType::I64, &[len])?;
    list.data_mut::<i64>()
        .iter_mut()
        .zip(ids)
        .for_each(|(slot, id)| *slot = id as i64);
    Ok(list)
}

/// Builds a topology. Inputs: the sources, the destinations, and a list of one node count, or of two if
/// the topology is bipartite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FromEdges {
    /// Whether negative ids count from the end, and are no error.
    pub wrap_negative: bool,
}

impl FromEdges {
    fn ids(&self, ids: &Tensor, count: usize) -> Result<Vec<u32>> {
        let ids = ids.signed_integers()?;
        if let Some(id) = ids
            .data::<i64>()
            .iter()
            .find(|&&id| id < 0 && !self.wrap_negative)
        {
            return Err(out_of_range("node", id, count));
        }
        // No id is truncated unnoticed: one past `u32` implies a node count that the index refuses.
        backend::positions(&from_array(ids), count, DType::U32)?.to_vec()
    }
}

impl Rule for FromEdges {
    fn name(&self) -> &'static str {
        "FromEdges"
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [src, dst, counts] = operands(inputs)?;
        for list in inputs {
            ensure!(
                list.dtype().is_integer() && list.rank() == 1,
                DType,
                "{} is no list of integers",
                list.ty()
            );
        }
        let sources = src.shape();
        let destinations = dst.shape();
        ensure!(
            all_may_equal(sources.dims(), destinations.dims()),
            Shape,
            "the ends are {sources} and {destinations}"
        );
        let sides = counts.size(0)?;
        ensure!(
            sides == 1 || sides == 2,
            Shape,
            "there are {sides} node counts, not one or two"
        );
        let nodes: Shape = match counts.is_symbolic() {
            true => (0..sides).map(|_| fresh_dim()).collect(),
            false => read_sizes(counts)?.as_slice().into(),
        };
        Ok(smallvec![Type::topology(
            nodes.dims()[0],
            nodes.dims()[sides - 1],
            sources.dims()[0]
        )])
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let sources = types[0].sizes()?[0];
        let destinations = types[0].sizes()?[1];
        let src = self.ids(inputs[0], sources)?;
        let dst = self.ids(inputs[1], destinations)?;
        let index = from_parts(sources, destinations, inputs[2].size(0)? == 2, src, dst)?;
        Ok(smallvec![
            Edges {
                index,
                reversed: false
            }
            .into_handle()
        ])
    }

    no_gradient!();
}

/// The same edges, each pointing the other way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reverse;

impl Rule for Reverse {
    fn name(&self) -> &'static str {
        "Reverse"
    }

    topology_first!();

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [g] = operands(inputs)?;
        Ok(smallvec![Type::topology(
            Count::Destinations.of(g),
            Count::Sources.of(g),
            Count::Edges.of(g)
        )])
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        let Edges { index, reversed } = Edges::of(inputs[0])?;
        Ok(smallvec![
            Edges {
                index: index.clone(),
                reversed: !reversed
            }
            .into_handle()
        ])
    }

    no_gradient!();
}

/// The node at one end of each edge, as `i64`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EdgeEnds(pub AtEnd);

impl Rule for EdgeEnds {
    fn name(&self) -> &'static str {
        "EdgeEnds"
    }

    topology_first!();

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [g] = operands(inputs)?;
        one_type(DType::I64, Shape::from_iter([Count::Edges.of(g)]))
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        let edges = Edges::of(inputs[0])?;
        let ids = ends(&edges.index, edges.end(self.0));
        one_array(id_list(ids.len(), ids.iter().map(|&id| id as usize))?)
    }

    no_gradient!();
}

/// The position of each destination among the sources, as `i64`. It lets a function refuse, when it is called, a
/// graph whose destinations are other nodes than its sources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DestinationRows;

impl Rule for DestinationRows {
    fn name(&self) -> &'static str {
        "DestinationRows"
    }

    topology_first!();

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [g] = operands(inputs)?;
        one_type(DType::I64, Shape::from_iter([Count::Destinations.of(g)]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        Edges::of(inputs[0])?.check_destinations_are_sources()?;
        let count = types[0].sizes()?[0];
        one_array(id_list(count, 0..count)?)
    }

    no_gradient!();
}

/// Its second input, a row for each source, as the rows of the destinations. Equal counts do not prove that those
/// are the same nodes, so a function checks in each call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AsDestinations;

impl Rule for AsDestinations {
    fn name(&self) -> &'static str {
        "AsDestinations"
    }

    topology_first!();

    fn is_row_wise(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [g, x] = operands(inputs)?;
        Count::Destinations.check_rows(g, x)?;
        one_type(x.dtype(), x.shape())
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        Edges::of(inputs[0])?.check_destinations_are_sources()?;
        Ok(smallvec![inputs[1].unlinked()])
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        step.upstream().cloned().map(Gradient::Dense)
    }
}

/// The cache key of an index after a change of loops. There is no value if that changes nothing.
#[derive(PartialEq, Eq)]
struct LoopedIndex(SelfLoops);

impl CacheKey for LoopedIndex {
    type Value = Option<GraphIndex>;

    fn bytes(index: &Option<GraphIndex>) -> usize {
        index.as_ref().map_or(0, index_bytes)
    }
}

impl Rule for SelfLoops {
    fn name(&self) -> &'static str {
        "SelfLoops"
    }

    topology_first!();

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [g] = operands(inputs)?;
        Ok(smallvec![Type::topology(
            Count::Sources.of(g),
            Count::Destinations.of(g),
            fresh_dim()
        )])
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        let Edges { index, reversed } = Edges::of(inputs[0])?;
        // An index that cached itself would never be freed.
        let derive = || {
            Ok(Some(index.with_self_loops(*self)?.into_index())
                .filter(|new| !same_index(new, index)))
        };
        let derived = cached(index, LoopedIndex(*self), derive)?;
        Ok(smallvec![
            Edges {
                index: derived.unwrap_or_else(|| index.clone()),
                reversed: *reversed
            }
            .into_handle()
        ])
    }

    no_gradient!();
}

/// For each edge after a change of loops: its old id, or for a new loop the old edge count plus its node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopOrigins(pub SelfLoops);

impl CacheKey for LoopOrigins {
    type Value = Array;

    fn bytes(origins: &Array) -> usize {
        origins.len() * origins.dtype().size()
    }
}

impl Rule for LoopOrigins {
    fn name(&self) -> &'static str {
        "LoopOrigins"
    }

    topology_first!();

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        operands::<1>(inputs)?;
        one_type(DType::I64, Shape::from_iter([fresh_dim()]))
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        let index = &Edges::of(inputs[0])?.index;
        one_array(cached(index, self.clone(), || {
            let changed = index.with_self_loops(self.0)?;
            let kept = changed.edge_ids();
            let sources = ends(changed.index(), End::Src);
            let added = sources[kept.len()..]
                .iter()
                .map(|&node| index.num_edges() + node as usize);
            id_list(sources.len(), kept.iter().chain(added))
        })?)
    }

    no_gradient!();
}

/// Numbers of arriving edges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Degrees {
    /// The type of the result.
    pub dtype: DType,
    /// Whether to give, for each source, its degree in the whole graph that a block was sampled from.
    /// Otherwise each destination's degree here.
    pub whole: bool,
    /// Whether a node without a self-loop counts one more.
    pub missing_loops: bool,
}

/// The cache key of each node's count of edges at one end.
#[derive(PartialEq, Eq)]
struct DegreeCounts {
    dtype: DType,
    end: End,
    missing_loops: bool,
}

impl CacheKey for DegreeCounts {
    type Value = Array;

    fn bytes(degrees: &Array) -> usize {
        degrees.len() * degrees.dtype().size()
    }
}

impl Degrees {
    fn count(&self, index: &GraphIndex, end: End) -> Result<Array> {
        let key = DegreeCounts {
            dtype: self.dtype,
            end,
            missing_loops: self.missing_loops,
        };
        cached(index, key, || {
            let nodes = if end == End::Src {
                index.num_src()
            } else {
                index.num_dst()
            };
            let mut degrees = Array::dirty(DType::U32, &[nodes])?;
            count_degrees(index, end, self.missing_loops, degrees.data_mut())?;
            backend::convert(degrees, self.dtype)
        })
    }
}

impl Rule for Degrees {
    fn name(&self) -> &'static str {
        "Degrees"
    }

    topology_first!();

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [g] = operands(inputs)?;
        one_type(
            self.dtype,
            Shape::from_iter([if self.whole {
                Count::Sources
            } else {
                Count::Destinations
            }
            .of(g)]),
        )
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let edges = Edges::of(inputs[0])?;
        let index = &edges.index;
        let end = edges.end(AtEnd::Destination);
        if let Some((whole, sources)) = parent(index).filter(|_| self.whole && !edges.reversed) {
            return rows_at(&from_array(self.count(whole, end)?), sources, &types[0]);
        }
        let needs_one_node_set = self.whole || self.missing_loops;
        ensure!(
            !(needs_one_node_set && index.is_block()),
            Input,
            "this needs the degrees of the whole graph, which a block knows only as it comes from a sampler without times"
        );
        ensure!(
            !(needs_one_node_set && index.is_bipartite()),
            Input,
            "this needs one node set, not a bipartite graph"
        );
        one_array(self.count(index, end)?)
    }

    no_gradient!();
}

/// Each source's in-degree in the whole graph: `g` itself, or the graph that the block `g` was sampled from.
/// With `missing_loops`, as it would be after [`SelfLoops::AddMissing`].
pub fn whole_degrees(g: &Topology, dtype: DType, missing_loops: bool) -> Result<Tensor> {
    apply_one(
        Degrees {
            dtype,
            whole: true,
            missing_loops,
        },
        &[&g.0],
    )
}
