//! Edges from parent to child, checked to form trees.

use sinew_index::GraphIndex;
use sinew_index::internal::{End, ends};
use sinew_storage::internal::{ensure, error, try_filled, try_with_capacity};
use sinew_storage::{Error, Result};

const NO_EDGE: u32 = u32::MAX;

/// How errors name an edge and its tree, and the number that they give node 0 of that tree.
#[derive(Debug)]
pub struct Place {
    /// The number of the tree.
    pub tree: usize,
    /// The number of the edge.
    pub edge: usize,
    /// What node 0 of the index is called.
    pub first_node: i64,
}

/// A graph without cycles in which no node has two parents.
#[derive(Debug)]
pub struct Forest {
    /// Edges from parent to child.
    pub index: GraphIndex,
    /// How many ancestors each node has.
    pub depths: Vec<u32>,
}

impl Forest {
    /// Errors number the trees in the order of their lowest nodes, which in a batch is the order of its graphs.
    pub fn new(index: GraphIndex) -> Result<Self> {
        Self::with_places(index, &|index, edge| {
            let parent = ends(index, End::Src)[edge] as usize;
            let tree = index
                .connected_components()?
                .get(parent)
                .unwrap_or_default();
            Ok(Place {
                tree,
                edge,
                first_node: 0,
            })
        })
    }

    /// `place` says where the caller's input holds an edge of `index`.
    pub fn with_places(
        index: GraphIndex,
        place: &dyn Fn(&GraphIndex, usize) -> Result<Place>,
    ) -> Result<Self> {
        ensure!(
            !index.is_bipartite(),
            Input,
            "trees have one set of nodes, but the graph is bipartite"
        );
        let parents = ends(&index, End::Src);
        let children = ends(&index, End::Dst);
        let refuse = |edge: u32, earlier: Option<u32>| -> Result<Error> {
            let Place {
                tree,
                edge: position,
                first_node,
            } = place(&index, edge as usize)?;
            let end = |ends: &[u32], edge: u32| first_node + i64::from(ends[edge as usize]);
            let parent = end(parents, edge);
            let child = end(children, edge);
            let cause = match earlier.map(|earlier| end(parents, earlier)) {
                Some(other) => format!("node {child} already has the parent {other}"),
                None => "it closes a cycle".to_owned(),
            };
            Ok(error!(
                Input,
                "tree {tree}, edge {position} (parent {parent}, child {child}): {cause}"
            ))
        };

        let mut edge_into = try_filled(index.num_nodes(), NO_EDGE)?;
        for (&child, edge) in children.iter().zip(0..NO_EDGE) {
            let earlier = std::mem::replace(&mut edge_into[child as usize], edge);
            if earlier != NO_EDGE {
                return Err(refuse(edge, Some(earlier))?);
            }
        }
        let mut depths = try_filled(index.num_nodes(), UNSEEN)?;
        let mut path = try_with_capacity(index.num_nodes())?;
        match measure(parents, &edge_into, &mut depths, &mut path) {
            Some(edge) => Err(refuse(edge, None)?),
            None => Ok(Self { index, depths }),
        }
    }
}

const UNSEEN: u32 = u32::MAX;
const ON_PATH: u32 = u32::MAX - 1;

/// Fills `depths` by climbing from each node to one that has its depth. Stops at a cycle, and gives its last edge.
fn measure(
    parents: &[u32],
    edge_into: &[u32],
    depths: &mut [u32],
    path: &mut Vec<usize>,
) -> Option<u32> {
    for start in 0..depths.len() {
        let mut node = start;
        while depths[node] == UNSEEN {
            if edge_into[node] == NO_EDGE {
                depths[node] = 0;
            } else {
                depths[node] = ON_PATH;
                path.push(node);
                node = parents[edge_into[node] as usize] as usize;
            }
        }
        if depths[node] == ON_PATH {
            return path
                .iter()
                .skip_while(|&&below| below != node)
                .map(|&member| edge_into[member])
                .max();
        }
        while let Some(child) = path.pop() {
            depths[child] = depths[node] + 1;
            node = child;
        }
    }
    None
}
