//! The windows of a tree convolution, as a weighted topology.

use serde::{Deserialize, Serialize};
use sinew_index::GraphIndex;
use sinew_index::internal::{Adjacency, CacheKey, End, adjacency, cached, from_parts, index_bytes};
use sinew_storage::internal::{ensure, fresh_dim, try_with_capacity};
use sinew_storage::{DType, Result, Shape};

use super::structure::topology_first;
use super::{Rule, no_gradient, operands};
use crate::apply::{Outputs, Type, apply};
use crate::devices::for_any_device;
use crate::forest::Forest;
use crate::tensor::Tensor;
use crate::topology::Topology;

/// A filter has one matrix for each of right, left and top.
pub const PARTS: usize = 3;

/// Destination `3 r + k` sums the members of `r`'s window for part `k` of the filter.
///
/// Three destinations with one weight per edge run on the tuned kernel, which three weights per edge would not,
/// and zero weights can be left out.
#[derive(Clone, Debug)]
pub struct Windows {
    /// From members to the parts of windows.
    pub topology: Topology,
    /// `f64`, one for each edge.
    pub weights: Tensor,
}

/// Refuses a window of no nodes.
pub fn check_depth(max_depth: usize) -> Result<()> {
    ensure!(
        max_depth > 0,
        Input,
        "max_depth must be at least 1, which is a window of one node"
    );
    Ok(())
}

impl Windows {
    /// The windows of `trees`, which may be symbolic. They are cached on its index.
    pub fn of(trees: &Topology, max_depth: usize) -> Result<Self> {
        let outputs = apply(TreeWindows { max_depth }, &[&trees.0])?;
        Ok(Self {
            topology: Topology(outputs[0].clone()),
            weights: outputs[1].clone(),
        })
    }

    /// The nodes that `is_absent` picks get empty windows.
    pub fn build(
        forest: &Forest,
        max_depth: usize,
        is_absent: &dyn Fn(usize) -> bool,
    ) -> Result<Self> {
        check_depth(max_depth)?;
        // A node is in its own window, with one weight, and in those of its nearest ancestors.
        let entries = |&depth: &u32| 1 + PARTS as u64 * u64::from(depth).min(max_depth as u64 - 1);
        let most = forest
            .depths
            .iter()
            .map(entries)
            .fold(0, u64::saturating_add);
        let nodes = forest.depths.len();
        let limit = u64::from(u32::MAX);
        ensure!(
            most.max(PARTS as u64 * nodes as u64) <= limit,
            Limit,
            "windows of depth {max_depth} on these {nodes} nodes need more than {limit} weights"
        );

        let most = most as usize;
        let mut src = try_with_capacity(most)?;
        let mut dst = try_with_capacity(most)?;
        let mut weights = try_with_capacity(most)?;
        let children = adjacency(&forest.index, End::Src)?;
        let mut members = try_with_capacity(nodes)?;
        for root in (0..nodes).filter(|&root| !is_absent(root)) {
            list_members(&children, root as u32, max_depth, &mut members);
            for part in 0..PARTS {
                for member in members.iter().filter(|member| member.weights[part] != 0.0) {
                    src.push(member.node);
                    dst.push((PARTS * root + part) as u32);
                    weights.push(member.weights[part]);
                }
            }
        }
        let topology = from_parts(nodes, PARTS * nodes, true, src, dst)?.into();
        Ok(Self {
            topology,
            weights: for_any_device(Tensor::new(weights)?),
        })
    }
}

#[derive(Clone, Copy)]
struct Member {
    node: u32,
    depth: u32,
    weights: [f64; PARTS],
}

/// Replaces `members` by the window of `root`, breadth first.
fn list_members(children: &Adjacency, root: u32, max_depth: usize, members: &mut Vec<Member>) {
    members.clear();
    members.push(Member {
        node: root,
        depth: 0,
        weights: [0.0, 0.0, 1.0],
    });
    let mut next = 0;
    while let Some(&parent) = members
        .get(next)
        .filter(|parent| parent.depth as usize + 1 < max_depth)
    {
        let row = &children.offsets()[parent.node as usize..];
        let depth = parent.depth + 1;
        let siblings = &children.neighbours()[row[0]..row[1]];
        let down = f64::from(depth) / max_depth as f64;
        members.extend(siblings.iter().enumerate().map(|(rank, &node)| {
            let across = if siblings.len() == 1 {
                0.5
            } else {
                rank as f64 / (siblings.len() - 1) as f64
            };
            Member {
                node,
                depth,
                weights: [down * across, down * (1.0 - down * across), 1.0 - down],
            }
        }));
        next += 1;
    }
}

/// From trees to their windows and weights. As an operation, it can be recorded for trees that come later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeWindows {
    /// How many levels a window has.
    pub max_depth: usize,
}

impl CacheKey for TreeWindows {
    type Value = Windows;

    fn bytes(windows: &Windows) -> usize {
        let bytes = |index: GraphIndex| index_bytes(&index) + index.num_edges() * size_of::<f64>();
        windows.topology.index().map_or(0, bytes)
    }
}

impl Rule for TreeWindows {
    fn name(&self) -> &'static str {
        "TreeWindows"
    }

    topology_first!();

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        check_depth(self.max_depth)?;
        let [trees] = operands(inputs)?;
        let nodes = trees.shape().dims()[0];
        let entries = fresh_dim();
        let sums = nodes
            .size()
            .map_or_else(fresh_dim, |nodes| nodes.saturating_mul(PARTS).into());
        let weights = Type::new(DType::F64, Shape::from_iter([entries]));
        Ok([Type::topology(nodes, sums, entries), weights]
            .into_iter()
            .collect())
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        let index = Topology(inputs[0].clone()).index()?;
        let Windows { topology, weights } = cached(&index, self.clone(), || {
            Windows::build(&Forest::new(index.clone())?, self.max_depth, &|_| false)
        })?;
        Ok([topology.0, weights].into_iter().collect())
    }

    no_gradient!();
}
