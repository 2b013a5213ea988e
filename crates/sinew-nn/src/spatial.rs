//! Graphs that join points to their neighbours in space.

mod kd_tree;

use sinew_index::internal::{End, adjacency, check_limit, from_parts};
use sinew_storage::internal::{bail, ensure, error, map_pieces, try_with_capacity};
use sinew_storage::{DType, Result};
use sinew_tensor::internal::check_edge_rows;
use sinew_tensor::{Tensor, Topology};

use self::kd_tree::{KdTree, Points};

/// The points that one piece of work searches around.
const PIECE: usize = 256;
/// A search costs about as much as this many elements of a plain loop.
const WORK_PER_SEARCH: usize = 512;

/// An edge to each of `points`, `[points, dimensions]`, from each of the `k` others that are nearest to it.
///
/// With `groups`, which joins each point to its graph as [`Topology::from_groups`] does, only points of one graph
/// are joined. A point with fewer than `k` others gets them all. Edges are sorted by destination and then by
/// distance, and the lower id wins a tie.
///
/// In a few dimensions the cost is O(n log n). In dozens it nears that of comparing all pairs of a graph.
///
/// ```
/// # use sinew_nn::knn_graph;
/// # use sinew_tensor::Tensor;
/// let g = knn_graph(&Tensor::new([[0.0f32], [1.0], [3.0]])?, 1, None)?;
/// assert!(g.index()?.edges().eq([(1, 0), (0, 1), (1, 2)]));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn knn_graph(points: &Tensor, k: usize, groups: Option<&Topology>) -> Result<Topology> {
    let points = read_points(points, groups)?;
    let trees = trees_of(&points, groups)?;
    let edges = trees.iter().map(|tree| {
        let size = tree.ids().len();
        size.saturating_mul(k.min(size - 1))
    });
    check_limit("edges", edges.fold(0, usize::saturating_add))?;
    join(points.len(), &trees, &|tree, point, found| {
        tree.nearest(point, k, found)
    })
}

/// An edge in each direction between every two of `points`, `[points, dimensions]`, that are less than `radius` apart.
///
/// `groups` and the cost are as in [`knn_graph`], plus the edges made. Edges are sorted by destination and then by
/// source. Unlike in PyG, there is no limit on a point's neighbours.
///
/// ```
/// # use sinew_nn::radius_graph;
/// # use sinew_tensor::Tensor;
/// let g = radius_graph(&Tensor::new([[0.0f32], [1.0], [3.0]])?, 1.5, None)?;
/// assert!(g.index()?.edges().eq([(1, 0), (0, 1)]));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn radius_graph(points: &Tensor, radius: f64, groups: Option<&Topology>) -> Result<Topology> {
    ensure!(
        radius >= 0.0,
        Input,
        "the radius must be at least 0, not {radius}"
    );
    let points = read_points(points, groups)?;
    let trees = trees_of(&points, groups)?;
    join(points.len(), &trees, &|tree, point, found| {
        tree.within(point, radius, found)
    })
}

fn read_points(points: &Tensor, groups: Option<&Topology>) -> Result<Points> {
    let &[count, dimensions @ 1..=usize::MAX] = points.sizes()? else {
        bail!(
            Shape,
            "points are [points, dimensions], not {}",
            points.shape()
        )
    };
    check_limit("nodes", count)?;
    if let Some(groups) = groups {
        check_edge_rows(groups, points).map_err(|error| error.context("the groups"))?;
    }
    let coordinates: Vec<f64> = points.detach().convert(DType::F64)?.to_vec()?;
    if let Some(at) = coordinates.iter().position(|value| !value.is_finite()) {
        bail!(
            Input,
            "point {} has the coordinate {}",
            at / dimensions,
            coordinates[at]
        );
    }
    Ok(Points {
        coordinates,
        dimensions,
    })
}

/// A tree for each group that has points.
fn trees_of<'a>(points: &'a Points, groups: Option<&Topology>) -> Result<Vec<KdTree<'a>>> {
    let mut members: Vec<Vec<u32>> = match groups {
        None => vec![(0..points.len() as u32).collect()],
        Some(groups) => {
            let sorted = adjacency(&groups.index()?, End::Dst)?;
            let rows = sorted.offsets().windows(2);
            rows.map(|row| sorted.edges()[row[0]..row[1]].to_vec())
                .collect()
        }
    };
    members.retain(|ids| !ids.is_empty());
    Ok(map_pieces(
        WORK_PER_SEARCH * points.len(),
        members.into_iter(),
        |ids| KdTree::new(points, ids),
    ))
}

/// Replaces the contents of a list by the neighbours of a point.
type Search<'a> = dyn Fn(&KdTree<'_>, u32, &mut Vec<u32>) + Sync + 'a;

/// The graph with an edge to each of `count` points from each neighbour that `search` finds for it.
fn join(count: usize, trees: &[KdTree<'_>], search: &Search<'_>) -> Result<Topology> {
    // In a tree's order one search follows another nearby, and finds its nodes in the cache.
    let pieces = trees
        .iter()
        .flat_map(|tree| tree.ids().chunks(PIECE).map(move |ids| (tree, ids)));
    let pieces = Vec::from_iter(pieces);
    let lists = map_pieces(WORK_PER_SEARCH * count, pieces.iter(), |&(tree, ids)| {
        NeighbourLists::find(tree, ids, search)
    });
    let lists = lists.into_iter().collect::<Result<Vec<_>>>()?;

    let mut neighbours_of: Vec<&[u32]> = vec![&[]; count];
    for ((_, ids), lists) in pieces.iter().zip(&lists) {
        for (&id, row) in ids.iter().zip(lists.offsets.windows(2)) {
            neighbours_of[id as usize] = &lists.neighbours[row[0]..row[1]];
        }
    }
    let edges = neighbours_of.iter().map(|list| list.len()).sum();
    check_limit("edges", edges)?;
    let mut src = try_with_capacity(edges)?;
    let mut dst = try_with_capacity(edges)?;
    for (point, neighbours) in neighbours_of.into_iter().enumerate() {
        src.extend_from_slice(neighbours);
        dst.resize(src.len(), point as u32);
    }
    from_parts(count, count, false, src, dst).map(Topology::from)
}

/// The neighbours of some points, one list after the other.
struct NeighbourLists {
    /// Where each point's list starts, and then their total length.
    offsets: Vec<usize>,
    neighbours: Vec<u32>,
}

impl NeighbourLists {
    fn find(tree: &KdTree<'_>, points: &[u32], search: &Search<'_>) -> Result<Self> {
        let mut offsets = vec![0];
        let mut neighbours = Vec::new();
        let mut found = Vec::new();
        for &point in points {
            search(tree, point, &mut found);
            neighbours
                .try_reserve(found.len())
                .map_err(|_| error!(OutOfMemory, "cannot allocate the edges"))?;
            neighbours.extend_from_slice(&found);
            offsets.push(neighbours.len());
        }
        Ok(Self {
            offsets,
            neighbours,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A point on a coarse grid, so that ties and repeated points are common, and its group.
    type GridPoint = ([i32; 2], i64);

    /// For each point, the squared distance and id of each other point of its group, the nearest first.
    fn all_pairs(points: &[GridPoint]) -> Vec<Vec<(i32, usize)>> {
        let around = |(centre, ([x, y], group)): (usize, &GridPoint)| {
            let others = (0..points.len()).filter(|&id| id != centre && points[id].1 == *group);
            let distance = |[a, b]: [i32; 2]| (a - x).pow(2) + (b - y).pow(2);
            let mut others = Vec::from_iter(others.map(|id| (distance(points[id].0), id)));
            others.sort_unstable();
            others
        };
        points.iter().enumerate().map(around).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn both_graphs_are_those_that_comparing_all_pairs_gives(
            points in prop::collection::vec(([0..12, 0..12], 0..2i64), 0..200),
            k in 0..9usize,
            radius in 0..5i32,
        ) {
            let flat = Vec::from_iter(points.iter().flat_map(|point| point.0));
            let x = Tensor::from_slice(&flat, [points.len(), 2])?;
            let groups = Tensor::new(Vec::from_iter(points.iter().map(|point| point.1)))?;
            let groups = Topology::from_groups(&groups, 3)?;
            let mut nearest = Vec::new();
            let mut near = Vec::new();
            for (centre, others) in all_pairs(&points).iter().enumerate() {
                nearest.extend(others.iter().take(k).map(|&(_, id)| (id, centre)));
                let inside = others.iter().filter(|(distance, _)| *distance < radius * radius);
                near.extend(inside.map(|&(_, id)| (id, centre)));
            }
            near.sort_unstable_by_key(|&(src, dst)| (dst, src));
            prop_assert!(knn_graph(&x, k, Some(&groups))?.index()?.edges().eq(nearest));
            prop_assert!(radius_graph(&x, radius.into(), Some(&groups))?.index()?.edges().eq(near));
        }
    }

    /// Comparing all pairs would take 10¹⁰ steps.
    #[test]
    fn many_points_in_one_place_are_searched_quickly() -> Result<()> {
        let g = knn_graph(&Tensor::zeros([100_000, 1], DType::F32)?, 2, None)?;
        assert!(
            g.index()?
                .edges()
                .rev()
                .take(2)
                .eq([(1, 99_999), (0, 99_999)])
        );
        Ok(())
    }

    #[test]
    fn bad_points_radii_and_groups_are_named() -> Result<()> {
        let message = |result: Result<Topology>| result.unwrap_err().to_string();
        let x = Tensor::new([[0.0f32, 1.0], [2.0, f32::NAN]])?;
        assert_eq!(
            message(knn_graph(&x, 1, None)),
            "point 1 has the coordinate NaN"
        );
        assert!(message(knn_graph(&x.flatten(0)?, 1, None)).contains("[points, dimensions]"));
        assert!(message(radius_graph(&x, f64::NAN, None)).contains("radius"));
        let groups = Topology::from_segments(&[3])?;
        assert!(message(radius_graph(&x, 1.0, Some(&groups))).contains("groups"));
        Ok(())
    }
}
