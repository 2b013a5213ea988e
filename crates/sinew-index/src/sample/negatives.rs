//! Pairs of nodes that are not edges.

use foldhash::HashSet;
use sinew_storage::internal::{Stream, ensure, error, try_filled, try_with_capacity};
use sinew_storage::{Result, Rng};

use super::timeline::NodeOrder;
use crate::ids::{Ids, IntoIds};
use crate::incidence::Incidence;
use crate::index::{End, GraphIndex, check_limit};
use crate::pairs::PairFinder;

/// Draws pairs of nodes that are not edges of a graph, as negative examples for link prediction.
///
/// It returns exactly as many as were asked for, or says that the graph has too few. A pair never joins a node
/// to itself. In a bipartite graph each end stays within its own side, and `(3, 3)` is a pair like any other.
///
/// ```
/// # use sinew_index::{NegativeSampler, generate};
/// # use sinew_storage::Rng;
/// let (club, _) = generate::karate_club();
/// let negatives = NegativeSampler::new(&club).undirected(true).sample(100, &mut Rng::new(0))?;
/// assert_eq!(club.has_edges(negatives.src(), negatives.dst())?, [false; 100]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct NegativeSampler {
    pub(super) graph: GraphIndex,
    undirected: bool,
}

impl NegativeSampler {
    /// A sampler that avoids the edges of `graph`: give it all that are known, held-out ones included.
    pub fn new(graph: &GraphIndex) -> Self {
        Self {
            graph: graph.clone(),
            undirected: false,
        }
    }

    /// Whether `(a, b)` and `(b, a)` are one pair, which an edge in either direction rules out. The default is
    /// false. It changes nothing in a bipartite graph, whose edges have no reverse.
    #[must_use]
    pub fn undirected(self, undirected: bool) -> Self {
        Self {
            undirected: undirected && !self.graph.is_bipartite(),
            ..self
        }
    }

    /// A graph on the same nodes, of `count` different pairs drawn evenly from all that are not edges.
    pub fn sample(&self, count: usize, rng: &mut Rng) -> Result<GraphIndex> {
        self.draw_graph(rng, |random| {
            let graph = &self.graph;
            let finder = PairFinder::new(&self.graph)?;
            let width = graph.num_dst().max(1);
            let cells = graph.num_src().checked_mul(graph.num_dst());
            let cells = cells
                .ok_or_else(|| error!(Limit, "the graph has too many pairs for this platform"))?;
            let pair = |cell: usize| ((cell / width) as u32, (cell % width) as u32);
            let loops = if graph.is_bipartite() {
                0
            } else {
                graph.num_src()
            };

            // Of an undirected pair, only the cell above the diagonal is drawn.
            let is_candidate = |(src, dst)| {
                if self.undirected {
                    src < dst
                } else {
                    !self.is_loop(src, dst)
                }
            };
            let taken = graph.edges().map(|(src, dst)| {
                if self.undirected && src > dst {
                    (dst, src)
                } else {
                    (src, dst)
                }
            });
            let pool = Candidates {
                cells,
                count: (cells - loops) / if self.undirected { 2 } else { 1 },
                is_candidate: &|cell| is_candidate(pair(cell)),
                is_taken: &|cell| self.is_linked(&finder, pair(cell)),
                taken: &mut taken.map(|(src, dst)| src * width + dst),
                max_taken: graph.num_edges(),
            };
            let drawn = pool
                .draw(count, random, &"the graph")?
                .into_iter()
                .map(pair);
            Ok(drawn
                .map(|(a, b)| {
                    if self.undirected && random.below(2) == 1 {
                        (b, a)
                    } else {
                        (a, b)
                    }
                })
                .unzip())
        })
    }

    /// A graph on the same nodes with `count` different pairs from each of `sources` in turn, against which to
    /// rank a true destination.
    ///
    /// ```
    /// # use sinew_index::{GraphIndex, NegativeSampler};
    /// # use sinew_storage::Rng;
    /// let graph = GraphIndex::from_edges(3, [0, 1], [1, 2])?;
    /// let negatives = NegativeSampler::new(&graph).sample_from([0, 1], 1, &mut Rng::new(0))?;
    /// assert!(negatives.edges().eq([(0, 2), (1, 0)]));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn sample_from(
        &self,
        sources: impl IntoIds,
        count: usize,
        rng: &mut Rng,
    ) -> Result<GraphIndex> {
        self.sample_destinations(&sources.into_ids()?, count, None, rng)
    }

    /// With `earlier`, each source has a time, and draws only among the nodes from before it.
    pub(super) fn sample_destinations(
        &self,
        sources: &Ids,
        count: usize,
        earlier: Option<(&NodeOrder, &[i64])>,
        rng: &mut Rng,
    ) -> Result<GraphIndex> {
        self.draw_graph(rng, |random| {
            let graph = &self.graph;
            let finder = PairFinder::new(&self.graph)?;
            let sources = graph.checked_nodes(sources, End::Src)?;
            check_limit("edges", sources.len().saturating_mul(count))?;
            let sides = if self.undirected {
                &End::BOTH[..]
            } else {
                &[End::Src]
            };
            let sides = sides
                .iter()
                .map(|&end| Incidence::of(graph, end))
                .collect::<Result<Vec<_>>>()?;
            let mut pairs = (
                try_with_capacity(sources.len() * count)?,
                try_with_capacity(sources.len() * count)?,
            );
            // With times, the cells are the nodes from the oldest on, so that those that exist are the first ones.
            let node_in = |cell: usize| earlier.map_or(cell as u32, |(order, _)| order.node(cell));
            let cell_of = |node: u32| earlier.map_or(node as usize, |(order, _)| order.rank(node));
            for (place, &src) in sources.iter().enumerate() {
                let cells = match earlier {
                    Some((order, times)) => order.count_before(times[place]),
                    None => graph.num_dst(),
                };
                let pool = Candidates {
                    cells,
                    count: cells - usize::from(!graph.is_bipartite() && cell_of(src) < cells),
                    is_candidate: &|cell| !self.is_loop(src, node_in(cell)),
                    is_taken: &|cell| self.is_linked(&finder, (src, node_in(cell))),
                    taken: &mut sides
                        .iter()
                        .flat_map(|rows| rows.entries(src))
                        .map(|(dst, _)| cell_of(dst))
                        .filter(|&cell| cell < cells),
                    max_taken: sides.iter().map(|rows| rows.degree(src)).sum(),
                };
                let drawn = pool.draw(count, random, &format_args!("node {src}"))?;
                pairs.extend(drawn.into_iter().map(|cell| (src, node_in(cell))));
            }
            Ok(pairs)
        })
    }

    /// The graph of the pairs that `draw` gives. Advances `rng` only if it succeeds.
    fn draw_graph(
        &self,
        rng: &mut Rng,
        draw: impl FnOnce(&mut Stream) -> Result<(Vec<u32>, Vec<u32>)>,
    ) -> Result<GraphIndex> {
        let mut advanced = rng.clone();
        let (src, dst) = draw(&mut Stream::new(advanced.next_u64(), 0))?;
        *rng = advanced;
        Ok(GraphIndex::from_valid(self.graph.nodes(), src, dst))
    }

    fn is_loop(&self, src: u32, dst: u32) -> bool {
        src == dst && !self.graph.is_bipartite()
    }

    fn is_linked(&self, finder: &PairFinder<'_>, (src, dst): (u32, u32)) -> bool {
        finder.is_edge((src, dst)) || (self.undirected && finder.is_edge((dst, src)))
    }
}

/// The cells of an adjacency matrix or of one of its rows, of which `count` are candidates, and at most `max_taken` of those are taken by edges.
struct Candidates<'a> {
    cells: usize,
    count: usize,
    is_candidate: &'a dyn Fn(usize) -> bool,
    is_taken: &'a dyn Fn(usize) -> bool,
    taken: &'a mut dyn Iterator<Item = usize>,
    max_taken: usize,
}

impl Candidates<'_> {
    /// `wanted` different cells that are not taken, each equally likely.
    ///
    /// While at least half of the candidates stay free, rejection sampling needs few tries. Otherwise the candidates
    /// are at most twice the edges and the result together, so listing them all is affordable.
    fn draw(
        self,
        wanted: usize,
        random: &mut Stream,
        owner: &dyn std::fmt::Display,
    ) -> Result<Vec<usize>> {
        let too_few = |free: &dyn std::fmt::Display| {
            error!(
                Input,
                "{owner} has too few non-edges: {wanted} were asked for, and there are {free}"
            )
        };
        if wanted > self.count {
            return Err(too_few(&format_args!("at most {}", self.count)));
        }
        check_limit("edges", wanted)?;
        if self.max_taken + wanted <= self.count / 2 {
            let mut drawn = try_with_capacity(wanted)?;
            let mut seen = HashSet::default();
            ensure!(
                seen.try_reserve(wanted).is_ok(),
                OutOfMemory,
                "cannot allocate a table of {wanted} pairs"
            );
            while drawn.len() < wanted {
                let cell = random.below(self.cells);
                if (self.is_candidate)(cell) && !(self.is_taken)(cell) && seen.insert(cell) {
                    drawn.push(cell);
                }
            }
            return Ok(drawn);
        }

        let mut is_taken = try_filled(self.cells, false)?;
        let mut free = try_with_capacity(self.count)?;
        self.taken.for_each(|cell| is_taken[cell] = true);
        free.extend((0..self.cells).filter(|&cell| !is_taken[cell] && (self.is_candidate)(cell)));
        if wanted > free.len() {
            return Err(too_few(&free.len()));
        }
        for place in 0..wanted {
            let other = place + random.below(free.len() - place);
            free.swap(place, other);
        }
        free.truncate(wanted);
        Ok(free)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use sinew_storage::Rng;

    use super::*;
    use crate::testing::{NODES, config, distinct, from_pairs, graphs, pairs};

    /// A sampler for the graph as it is (0), undirected (1) or bipartite (2), and all pairs that it may draw.
    fn sampler_and_non_edges(
        graph: &GraphIndex,
        kind: u8,
    ) -> (NegativeSampler, Vec<(usize, usize)>) {
        let all = pairs(graph);
        let width = NODES + if kind == 2 { 2 } else { 0 };
        let is_free = |&(a, b): &(usize, usize)| {
            !all.contains(&(a, b)) && (kind == 2 || a != b) && !(kind == 1 && all.contains(&(b, a)))
        };
        let free = (0..NODES * width)
            .map(|cell| (cell / width, cell % width))
            .filter(is_free)
            .collect();
        let bipartite = GraphIndex::bipartite(NODES, width, graph.src(), graph.dst()).unwrap();
        (
            NegativeSampler::new(if kind == 2 { &bipartite } else { graph }).undirected(kind > 0),
            free,
        )
    }

    proptest! {
        #![proptest_config(config())]
        #[test]
        fn negative_sampling_returns_as_many_as_asked_or_says_there_are_too_few(graph in graphs(), kind in 0..3u8) {
            let (sampler, free) = sampler_and_non_edges(&graph, kind);
            let most = free.len() / if kind == 1 { 2 } else { 1 };
            let mut rng = Rng::new(0);
            for count in [most + 1, usize::MAX] {
                prop_assert!(sampler.sample(count, &mut rng).unwrap_err().to_string().contains("too few"));
            }
            prop_assert_eq!(&rng, &Rng::new(0));
            for count in 0..=most {
                let drawn = pairs(&sampler.sample(count, &mut rng)?);
                prop_assert!(drawn.iter().all(|pair| free.contains(pair)));
                let keys: Vec<_> = drawn.iter().map(|&(a, b)| if kind == 1 && a > b { (b, a) } else { (a, b) }).collect();
                prop_assert_eq!((drawn.len(), distinct(&keys).len()), (count, count));
            }
        }

        #[test]
        fn each_source_gets_its_own_non_edges(graph in graphs(), kind in 0..3u8, source in 0..NODES) {
            let (sampler, free) = sampler_and_non_edges(&graph, kind);
            let mut rng = Rng::new(0);
            let most = free.iter().filter(|pair| pair.0 == source).count();
            let error = sampler.sample_from(source, most + 1, &mut rng).unwrap_err().to_string();
            prop_assert!(error.starts_with(&format!("node {source} has too few")), "{}", error);
            for count in 1..=most {
                let drawn = pairs(&sampler.sample_from([source, source], count, &mut rng)?);
                prop_assert!(drawn.iter().all(|pair| pair.0 == source && free.contains(pair)));
                prop_assert!(drawn.chunks(count).map(|own| distinct(own).len()).eq([count, count]));
            }
        }
    }

    #[test]
    fn on_a_bipartite_graph_equal_ids_are_no_self_loop() {
        let graph = GraphIndex::bipartite(
            4,
            4,
            Vec::from_iter((0..15).map(|id| id / 4)),
            Vec::from_iter((0..15).map(|id| id % 4)),
        );
        let negatives = NegativeSampler::new(&graph.unwrap())
            .sample(1, &mut Rng::new(0))
            .unwrap();
        assert_eq!(negatives, GraphIndex::bipartite(4, 4, 3, 3).unwrap());
    }

    #[test]
    fn every_non_edge_is_equally_likely_whether_guessed_or_listed() {
        let sampler = NegativeSampler::new(&from_pairs(4, &[(1, 0)])).undirected(true);
        let mut rng = Rng::new(0);
        for count in [1, 4] {
            let mut times = BTreeMap::new();
            for _ in 0..5000 {
                *times
                    .entry(pairs(&sampler.sample(count, &mut rng).unwrap())[0])
                    .or_insert(0) += 1;
            }
            assert!(
                times.len() == 10 && times.values().all(|times| (420..580).contains(times)),
                "{times:?}"
            );
        }
    }
}
