//! Graphs to test and to learn with. An undirected graph has each of its edges in both directions.

use std::sync::Arc;

use sinew_storage::internal::{Stream, ensure, error, try_with_capacity};
use sinew_storage::{Result, Rng};

use crate::id_buffer::IdBuffer;
use crate::ids::Ids;
use crate::index::{GraphIndex, NodeSets, check_limit};
use crate::lists::counting;
use crate::pieces::map_pieces;

/// An undirected Chung-Lu graph whose degrees follow a power law with exponent 2.5.
///
/// Both ends of each of `pairs` links are drawn with a probability proportional to `(rank + 10)^(-2/3)`, so
/// links can repeat. Every node also gets a self-loop, which makes `2 * pairs + nodes` edges. Node ids and the
/// order of the edges are shuffled.
///
/// ```
/// # use sinew_index::generate;
/// # use sinew_storage::Rng;
/// let graph = generate::power_law(1000, 5000, &mut Rng::new(0))?;
/// assert_eq!(graph.num_edges(), 11_000);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn power_law(nodes: usize, pairs: usize, rng: &mut Rng) -> Result<GraphIndex> {
    ensure!(
        nodes >= pairs.min(1),
        Input,
        "a graph without nodes cannot have {pairs} links"
    );
    let num_edges = pairs.saturating_mul(2).saturating_add(nodes);
    check_limit("nodes", nodes).and(check_limit("edges", num_edges))?;
    let mut src = IdBuffer::dirty(num_edges)?;
    let mut dst = IdBuffer::dirty(num_edges)?;
    let mut ids = try_with_capacity(nodes)?;
    ids.extend(0..nodes as u32);
    rng.shuffle(&mut ids);

    // The weights integrate to a cube root, so a cube turns a uniform number into a rank.
    const SHIFT: f64 = 9.5;
    let low = SHIFT.cbrt();
    let high = (nodes as f64 + SHIFT).cbrt();
    let mut random = Stream::new(rng.next_u64(), 0);
    let mut draw = || {
        let root = low + (high - low) * random.uniform();
        ids[((root * root * root - SHIFT) as usize).min(nodes - 1)]
    };
    for (src, dst) in src
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(dst.as_chunks_mut().0)
        .take(pairs)
    {
        let a = draw();
        let b = draw();
        *src = [a, b];
        *dst = [b, a];
    }
    // Two copies of one generator shuffle both lists alike, so each edge keeps its two ends.
    let mut advanced = map_pieces(2 * num_edges, [&mut src, &mut dst].into_iter(), |ends| {
        ends[2 * pairs..]
            .iter_mut()
            .zip(0..)
            .for_each(|(end, node)| *end = node);
        let mut rng = rng.clone();
        rng.shuffle(ends);
        rng
    });
    *rng = advanced.swap_remove(0);
    Ok(GraphIndex::from_buffers(
        NodeSets::Ordinary(nodes),
        [src, dst].map(Arc::new),
    ))
}

/// An undirected graph of communities, and the community of each node.
///
/// Community `i` has `sizes[i]` consecutive nodes. Two different nodes of communities `i` and `j` are linked
/// with probability `probabilities[i][j]`. The cost follows the nodes and edges, not the pairs.
///
/// # Errors
/// Unless `probabilities` is symmetric, has a row and a column for each community, and lies within 0 and 1.
///
/// ```
/// # use sinew_index::generate;
/// # use sinew_storage::Rng;
/// let probabilities = [[0.3, 0.01], [0.01, 0.3]];
/// let (graph, community) = generate::stochastic_block_model(&[50, 30], &probabilities, &mut Rng::new(0))?;
/// assert_eq!((graph.num_nodes(), community.get(79)), (80, Some(1)));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn stochastic_block_model(
    sizes: &[usize],
    probabilities: &[impl AsRef<[f64]>],
    rng: &mut Rng,
) -> Result<(GraphIndex, Ids)> {
    block_model(
        sizes,
        &probabilities.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
        rng,
    )
}

fn block_model(
    sizes: &[usize],
    probabilities: &[&[f64]],
    rng: &mut Rng,
) -> Result<(GraphIndex, Ids)> {
    let blocks = sizes.len();
    let is_square =
        probabilities.len() == blocks && probabilities.iter().all(|row| row.len() == blocks);
    ensure!(
        is_square,
        Shape,
        "{blocks} communities need {blocks} rows of {blocks} probabilities"
    );
    let nodes = sizes
        .iter()
        .fold(0usize, |total, &size| total.saturating_add(size));
    check_limit("nodes", nodes)?;
    let expected_edges = expected_edges(sizes, probabilities)?;
    check_limit("edges", expected_edges)?;
    let mut edges = (
        try_with_capacity(expected_edges)?,
        try_with_capacity(expected_edges)?,
    );
    let mut community = try_with_capacity(nodes)?;
    let mut firsts = Vec::with_capacity(blocks);
    for (block, &size) in sizes.iter().enumerate() {
        firsts.push(community.len() as u32);
        community.resize(community.len() + size, block as u32);
    }

    let mut random = Stream::new(rng.next_u64(), 0);
    for (i, j, p) in block_pairs(probabilities).filter(|&(.., p)| p > 0.0) {
        // The gaps between links in the adjacency matrix are geometrically distributed. Drawing the gaps skips the
        // pairs that stay unlinked.
        let mut gap = || ((-random.uniform()).ln_1p() / (-p).ln_1p()) as u64;
        let width = sizes[j] as u64;
        let mut cell = gap();
        while cell < sizes[i] as u64 * width {
            let a = firsts[i] + (cell / width) as u32;
            let b = firsts[j] + (cell % width) as u32;
            if a < b {
                edges
                    .0
                    .try_reserve(2)
                    .and(edges.1.try_reserve(2))
                    .map_err(|_| error!(OutOfMemory, "cannot allocate the edges"))?;
                edges.extend([(a, b), (b, a)]);
            }
            cell = (cell + 1).saturating_add(gap());
        }
    }
    check_limit("edges", edges.0.len())?;
    Ok((from_ends(nodes, edges), Ids::below(blocks, community)))
}

/// Each unordered pair of communities, with the probability of a link between their nodes.
fn block_pairs(probabilities: &[&[f64]]) -> impl Iterator<Item = (usize, usize, f64)> {
    let blocks = probabilities.len();
    (0..blocks).flat_map(move |i| (i..blocks).map(move |j| (i, j, probabilities[i][j])))
}

/// The mean number of edges, counting both directions; an error if a probability is invalid.
fn expected_edges(sizes: &[usize], probabilities: &[&[f64]]) -> Result<usize> {
    let mut expected = 0.0;
    for (i, j, p) in block_pairs(probabilities) {
        ensure!(
            (0.0..=1.0).contains(&p),
            Input,
            "probability [{i}][{j}] is {p}, not within 0 and 1"
        );
        ensure!(
            p == probabilities[j][i],
            Input,
            "probabilities [{i}][{j}] and [{j}][{i}] differ"
        );
        expected += p * sizes[i] as f64 * sizes[j] as f64 * if i == j { 1.0 } else { 2.0 };
    }
    Ok(expected as usize)
}

/// A tree with its root at node 0, in which each later node picks its parent evenly among the nodes before
/// it. Edge `i` runs from the parent of node `i + 1` to that node.
///
/// ```
/// # use sinew_index::generate;
/// # use sinew_storage::Rng;
/// let tree = generate::random_tree(100, &mut Rng::new(0))?;
/// assert_eq!(tree.topological_nodes()?[0], [0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn random_tree(nodes: usize, rng: &mut Rng) -> Result<GraphIndex> {
    check_limit("nodes", nodes)?;
    let edges = nodes.saturating_sub(1);
    let mut parents = IdBuffer::dirty(edges)?;
    let children = counting(1, edges)?;
    parents
        .iter_mut()
        .zip(1..)
        .for_each(|(parent, child)| *parent = rng.below(child) as u32);
    Ok(GraphIndex::from_buffers(
        NodeSets::Ordinary(nodes),
        [Arc::new(parents), children],
    ))
}

/// Zachary's karate club (1977): 34 members, their 78 undirected friendships, and the faction that each
/// joined when the club split: 0 with the instructor, node 0, or 1 with the officer, node 33.
///
/// ```
/// # use sinew_index::generate;
/// let (club, faction) = generate::karate_club();
/// assert_eq!((club.num_nodes(), club.num_edges(), faction.len()), (34, 156, 34));
/// ```
pub fn karate_club() -> (GraphIndex, Ids) {
    /// Each member's friends with a higher number.
    #[rustfmt::skip]
    const FRIENDS: [&[u32]; 34] = [
        &[1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 17, 19, 21, 31], &[2, 3, 7, 13, 17, 19, 21, 30],
        &[3, 7, 8, 9, 13, 27, 28, 32], &[7, 12, 13], &[6, 10], &[6, 10, 16], &[16], &[], &[30, 32, 33], &[33],
        &[], &[], &[], &[33], &[32, 33], &[32, 33], &[], &[], &[32, 33], &[33], &[32, 33], &[], &[32, 33],
        &[25, 27, 29, 32, 33], &[25, 27, 31], &[31], &[29, 33], &[33], &[31, 33], &[32, 33], &[32, 33],
        &[32, 33], &[33], &[],
    ];
    const WITH_INSTRUCTOR: [u32; 17] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 16, 17, 19, 21];

    let friendships = FRIENDS
        .iter()
        .zip(0..)
        .flat_map(|(friends, a)| friends.iter().map(move |&b| (a, b)));
    let edges = friendships.flat_map(|(a, b)| [(a, b), (b, a)]).collect();
    let factions = (0..34)
        .map(|member| u32::from(!WITH_INSTRUCTOR.contains(&member)))
        .collect();
    (from_ends(FRIENDS.len(), edges), Ids::below(2, factions))
}

fn from_ends(nodes: usize, (src, dst): (Vec<u32>, Vec<u32>)) -> GraphIndex {
    GraphIndex::from_valid(NodeSets::Ordinary(nodes), src, dst)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::edges_where;

    fn is_undirected(graph: &GraphIndex) -> bool {
        let sorted = |graph: &GraphIndex| graph.edge_ends(graph.edges_by_src().unwrap()).unwrap();
        sorted(graph) == sorted(graph.reversed().index())
    }

    #[test]
    fn power_law_degrees_follow_their_weights() {
        let graph = power_law(2000, 100_000, &mut Rng::new(0)).unwrap();
        assert!(is_undirected(&graph) && !graph.dst().iter().is_sorted());
        let mut degrees = graph.in_degrees(0..2000).unwrap();
        degrees.sort_by(|a, b| b.cmp(a));
        let weight = |ranks| {
            (0..ranks)
                .map(|rank| (rank as f64 + 10.0).powf(-2.0 / 3.0))
                .sum::<f64>()
        };
        for top in [10, 100, 1000] {
            let share = (degrees[..top].iter().sum::<usize>() - top) as f64 / 200_000.0;
            assert!(
                (share / (weight(top) / weight(2000)) - 1.0).abs() < 0.03,
                "{top}: {share}"
            );
        }
    }

    #[test]
    fn the_graphs_of_a_seed_are_pinned() {
        let rng = &mut Rng::new(0);
        let hubs = power_law(3, 2, rng).unwrap();
        let tree = random_tree(5, rng).unwrap();
        assert_eq!(
            format!("{:?} {:?} {:?}", hubs.src(), hubs.dst(), tree.src()),
            "[1, 1, 1, 0, 2, 1, 0] [1, 1, 1, 0, 2, 0, 1] [0, 1, 1, 2]"
        );
    }

    #[test]
    fn a_block_model_links_pairs_at_the_given_rates() {
        let probabilities = [[0.2, 0.02, 0.0], [0.02, 0.5, 0.0], [0.0, 0.0, 1.0]];
        let (graph, community) =
            stochastic_block_model(&[300, 200, 9], &probabilities, &mut Rng::new(1)).unwrap();
        assert!(is_undirected(&graph));
        let community = Vec::from_iter(community);
        let count =
            |i, j| edges_where(&graph, |a, b| (community[a], community[b]) == (i, j)).len() as f64;
        for (i, j, expected) in [
            (0, 0, 0.2 * 300.0 * 299.0),
            (0, 1, 1200.0),
            (1, 1, 0.5 * 200.0 * 199.0),
        ] {
            assert!((count(i, j) - expected).abs() < 5.0 * f64::sqrt(expected));
        }
        assert_eq!((count(2, 2), count(0, 2)), (72.0, 0.0));
    }

    #[test]
    fn a_random_tree_is_reached_from_its_root() {
        let tree = random_tree(100, &mut Rng::new(2)).unwrap();
        assert_eq!(tree.dst(), Ids::from(1..100));
        assert_eq!(tree.dfs_nodes(0).unwrap().len(), 100);
    }

    #[test]
    fn the_karate_club_has_its_known_leaders_and_cut() {
        let (club, faction) = karate_club();
        assert!(is_undirected(&club));
        assert_eq!(club.in_degrees([0, 33, 11]).unwrap(), [16, 17, 1]);
        assert_eq!(
            edges_where(&club, |a, b| faction.get(a) < faction.get(b)).len(),
            11
        );
    }

    #[test]
    fn generators_take_no_nodes_and_refuse_nonsense() {
        let rng = &mut Rng::new(3);
        assert_eq!(power_law(0, 0, rng).unwrap(), random_tree(0, rng).unwrap());
        assert!(power_law(0, 1, rng).is_err() && power_law(9, usize::MAX, rng).is_err());
        assert!(random_tree(usize::MAX, rng).is_err());
        assert!(stochastic_block_model(&[1 << 30], &[[0.5]], rng).is_err());
        assert!(stochastic_block_model(&[2], &[[f64::NAN]], rng).is_err());
        assert!(stochastic_block_model(&[2, 2], &[[0.1, 0.2], [0.3, 0.1]], rng).is_err());
        assert!(stochastic_block_model(&[2, 2], &[[0.1]], rng).is_err());
    }
}
