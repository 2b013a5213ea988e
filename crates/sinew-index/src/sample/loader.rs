//! Epochs of batches.

use sinew_storage::internal::{ensure, try_with_capacity};
use sinew_storage::{Result, Rng};

use super::block::{LinkSample, Sample};
use super::negatives::NegativeSampler;
use super::neighbours::NeighbourSampler;
use crate::id_buffer::NONE;
use crate::ids::{Ids, IntoIds, checked_ids};
use crate::index::GraphIndex;

/// Cuts a list of ids into batches: of graphs in a data set, of seeds for a [`NodeLoader`], or of links for a
/// [`LinkLoader`]. An epoch gives each entry of the list exactly once.
///
/// ```
/// # use sinew_index::Loader;
/// # use sinew_storage::Rng;
/// let loader = Loader::new(0..10, 4)?.shuffle(true);
/// let sizes: Vec<usize> = loader.epoch(&mut Rng::new(0))?.map(|batch| batch.len()).collect();
/// assert_eq!(sizes, [4, 4, 2]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Loader {
    pub(super) ids: Ids,
    batch_size: usize,
    min_batch_size: usize,
    shuffle: bool,
}

impl Loader {
    /// Batches of `batch_size` ids in the order listed; the last may be smaller.
    ///
    /// # Errors
    /// If `batch_size` is 0.
    pub fn new(ids: impl IntoIds, batch_size: usize) -> Result<Self> {
        ensure!(batch_size > 0, Input, "the batch size must be at least 1");
        Ok(Self {
            ids: ids.into_ids()?,
            batch_size,
            min_batch_size: 1,
            shuffle: false,
        })
    }

    /// Whether each epoch has a new random order. The default is false.
    #[must_use]
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { shuffle, ..self }
    }

    /// A last batch that is both incomplete and smaller than this joins the one before it. Use 2 with batch
    /// norm, which cannot train on one row. The default is 1.
    #[must_use]
    pub fn min_batch_size(self, min_batch_size: usize) -> Self {
        Self {
            min_batch_size,
            ..self
        }
    }

    /// Keeps part `shard` of `shards`: every `shards`-th id. The parts together have each id exactly once,
    /// whichever generators they shuffle with, and differ by at most one id.
    ///
    /// # Errors
    /// Unless `shard` is below `shards`.
    ///
    /// ```
    /// # use sinew_index::Loader;
    /// # use sinew_storage::Rng;
    /// let mut batches = Loader::new(0..10, 8)?.shard(1, 3)?.epoch(&mut Rng::new(0))?;
    /// assert_eq!(batches.next().unwrap(), [1, 4, 7]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn shard(self, shard: usize, shards: usize) -> Result<Self> {
        Ids::from(shard).check("shard", shards)?;
        let ids: Vec<u32> = self
            .listed()?
            .into_iter()
            .skip(shard)
            .step_by(shards)
            .collect();
        Ok(Self {
            ids: ids.into(),
            ..self
        })
    }

    /// How many batches an epoch has.
    pub fn num_batches(&self) -> usize {
        let full = self.ids.len() / self.batch_size;
        let rest = self.ids.len() % self.batch_size;
        full + usize::from(rest > 0 && (full == 0 || rest >= self.min_batch_size))
    }

    /// One pass over the ids. The iterator does not borrow `rng`, so the loop over it may use that too.
    pub fn epoch(
        &self,
        rng: &mut Rng,
    ) -> Result<impl ExactSizeIterator<Item = Ids> + Send + use<>> {
        let mut ids = self.listed()?;
        if self.shuffle {
            rng.shuffle(&mut ids);
        }
        let count = self.num_batches();
        let size = self.batch_size;
        Ok((0..count).map(move |batch| {
            let rest = &ids[batch * size..];
            Ids::from(if batch + 1 == count {
                rest
            } else {
                &rest[..size]
            })
        }))
    }

    fn listed(&self) -> Result<Vec<u32>> {
        Ok(checked_ids(&self.ids, "id", NONE as usize)?.into_owned())
    }

    /// Each batch with a generator that depends only on `rng` and the batch's number, so batches can be skipped or
    /// sampled ahead without changing the others.
    pub(super) fn seeded_epoch(
        &self,
        rng: &mut Rng,
    ) -> Result<impl ExactSizeIterator<Item = (Ids, Rng)> + Send + use<>> {
        let batches = self.epoch(rng)?;
        let mut rng = rng.fork();
        Ok(batches.map(move |ids| (ids, rng.fork())))
    }
}

/// Batches of seed nodes with their sampled blocks.
///
/// ```
/// # use sinew_index::{Loader, NeighbourSampler, NodeLoader, generate};
/// # use sinew_storage::Rng;
/// let (club, _) = generate::karate_club();
/// let loader = NodeLoader::new(&club, NeighbourSampler::new([5, 5]), Loader::new(0..32, 8)?.shuffle(true))?;
/// for sample in loader.epoch(&mut Rng::new(0))? {
///     assert_eq!(sample?.seed_ids().len(), 8);
/// }
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct NodeLoader {
    graph: GraphIndex,
    sampler: NeighbourSampler,
    seeds: Loader,
}

impl NodeLoader {
    /// Samples `graph` around each batch of `seeds`.
    ///
    /// # Errors
    /// If a seed is no node, or the sampler does not fit the graph.
    pub fn new(graph: &GraphIndex, sampler: NeighbourSampler, seeds: Loader) -> Result<Self> {
        seeds.ids.check("node", sampler.check(graph)?)?;
        Ok(Self {
            graph: graph.clone(),
            sampler,
            seeds,
        })
    }

    /// One pass over the seeds. A batch is sampled when the iterator reaches it.
    pub fn epoch(
        &self,
        rng: &mut Rng,
    ) -> Result<impl ExactSizeIterator<Item = Result<Sample>> + Send + use<>> {
        let Self {
            graph,
            sampler,
            seeds,
        } = self.clone();
        Ok(seeds
            .seeded_epoch(rng)?
            .map(move |(seeds, mut rng)| sampler.sample(&graph, seeds, &mut rng)))
    }
}

/// Batches of links to predict, with negatives and with blocks that do not hold the links themselves.
///
/// ```
/// # use sinew_index::{LinkLoader, Loader, NegativeSampler, NeighbourSampler, generate};
/// # use sinew_storage::Rng;
/// let (club, _) = generate::karate_club();
/// let batches = Loader::new(0..club.num_edges(), 4)?.shuffle(true);
/// let loader = LinkLoader::new(&club, NeighbourSampler::new([5, 5]), &club, batches)?
///     .negatives(NegativeSampler::new(&club), 1)?;
/// for batch in loader.epoch(&mut Rng::new(0))? {
///     assert_eq!(batch?.labels(), [1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
/// }
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LinkLoader {
    graph: GraphIndex,
    sampler: NeighbourSampler,
    links: GraphIndex,
    link_ids: Loader,
    negatives: Option<(NegativeSampler, usize)>,
}

impl LinkLoader {
    /// Samples `graph` around each batch of `link_ids`, which are ids of edges of `links`: the graph itself, or
    /// another on the same nodes, such as the edges held out from it.
    ///
    /// # Errors
    /// If an id is no edge of `links`, the graphs differ in their nodes, or the sampler does not fit `graph`.
    pub fn new(
        graph: &GraphIndex,
        sampler: NeighbourSampler,
        links: &GraphIndex,
        link_ids: Loader,
    ) -> Result<Self> {
        check_nodes("the links", links, sampler.check(graph)?)?;
        link_ids.ids.check("edge", links.num_edges())?;
        Ok(Self {
            graph: graph.clone(),
            sampler,
            links: links.clone(),
            link_ids,
            negatives: None,
        })
    }

    /// Adds `per_link` negatives for each link of a batch, drawn anew each time. By default there are none.
    ///
    /// # Errors
    /// If the sampler's graph has other nodes.
    pub fn negatives(self, sampler: NegativeSampler, per_link: usize) -> Result<Self> {
        check_nodes("the negatives", &sampler.graph, self.graph.num_nodes())?;
        Ok(Self {
            negatives: Some((sampler, per_link)),
            ..self
        })
    }

    /// One pass over the links. A batch is sampled when the iterator reaches it.
    pub fn epoch(
        &self,
        rng: &mut Rng,
    ) -> Result<impl ExactSizeIterator<Item = Result<LinkSample>> + Send + use<>> {
        let loader = self.clone();
        Ok(self
            .link_ids
            .seeded_epoch(rng)?
            .map(move |(ids, mut rng)| loader.batch(ids, &mut rng)))
    }

    fn batch(&self, ids: Ids, rng: &mut Rng) -> Result<LinkSample> {
        let negatives = match &self.negatives {
            Some((sampler, per_link)) => sampler.sample(per_link.saturating_mul(ids.len()), rng)?,
            None => GraphIndex::new(),
        };
        let (src, dst) = self.links.edge_ends(&ids)?;
        let mut pairs = try_with_capacity(ids.len() + negatives.num_edges())?;
        pairs.extend(
            src.iter()
                .zip(dst)
                .chain(negatives.edges())
                .map(|(src, dst)| (src as u32, dst as u32)),
        );
        self.sampler.around_links(&self.graph, &pairs, ids, rng)
    }
}

fn check_nodes(what: &str, other: &GraphIndex, count: usize) -> Result<()> {
    let found = other.ordinary_count("a link loader")?;
    ensure!(
        found == count,
        Shape,
        "{what} are on {found} nodes, but the graph has {count}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sinew_storage::Rng;

    use super::*;
    use crate::generate::karate_club;
    use crate::testing::{config, from_pairs};

    proptest! {
        #![proptest_config(config())]
        #[test]
        fn shards_together_give_each_seed_exactly_once(count in 0..34usize, size in 1..9usize, shards in 1..5usize, shuffle: bool) {
            let mut seen = Vec::new();
            for shard in 0..shards {
                let seeds = Loader::new(0..count, size)?.shuffle(shuffle).min_batch_size(3).shard(shard, shards)?;
                let loader = NodeLoader::new(&karate_club().0, NeighbourSampler::new([2]), seeds)?;
                for sample in loader.epoch(&mut Rng::new(shard as u64))? {
                    seen.extend(sample?.seed_ids());
                }
            }
            seen.sort();
            prop_assert!(seen.into_iter().eq(0..count));
        }
    }

    #[test]
    fn a_last_batch_that_is_too_small_joins_the_one_before() {
        let sizes = |count| {
            let loader = Loader::new(0..count, 4).unwrap().min_batch_size(2);
            loader
                .epoch(&mut Rng::new(0))
                .unwrap()
                .map(|batch| batch.len())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            [0, 1, 8, 9, 10].map(sizes),
            [vec![], vec![1], vec![4, 4], vec![4, 5], vec![4, 4, 2]]
        );
    }

    #[test]
    fn each_epoch_has_a_new_order_and_a_seed_repeats_it() {
        let loader = Loader::new(0..50, 7).unwrap();
        let mut rng = Rng::new(0);
        let order =
            |loader: &Loader, rng: &mut Rng| loader.epoch(rng).unwrap().flatten().collect::<Ids>();
        assert_eq!(order(&loader, &mut rng), Ids::from(0..50));
        let loader = loader.shuffle(true);
        let first = order(&loader, &mut rng);
        assert!(first != order(&loader, &mut rng) && first == order(&loader, &mut Rng::new(0)));
    }

    #[test]
    fn a_link_batch_has_its_links_then_non_edges_and_hides_them() {
        let (club, _) = karate_club();
        let loader = LinkLoader::new(
            &club,
            NeighbourSampler::new([9, 9]),
            &club,
            Loader::new(0..156, 10).unwrap().shuffle(true),
        );
        let loader = loader
            .unwrap()
            .negatives(NegativeSampler::new(&club), 2)
            .unwrap();
        let mut seen = Vec::new();
        for batch in loader.epoch(&mut Rng::new(0)).unwrap().map(Result::unwrap) {
            let seeds = Vec::from_iter(batch.sample().seed_ids());
            let ids = Vec::from_iter(batch.link_ids());
            let links: Vec<_> = batch
                .links()
                .edges()
                .map(|(src, dst)| (seeds[src], seeds[dst]))
                .collect();
            assert_eq!(links.len(), 3 * ids.len());
            assert!(
                links
                    .iter()
                    .map(|&(src, dst)| f32::from(club.has_edge(src, dst).unwrap()))
                    .eq(batch.labels())
            );
            assert!(
                ids.iter()
                    .zip(&links)
                    .all(|(&id, &link)| club.edges().nth(id) == Some(link))
            );
            // The club lists each edge next to its reverse.
            let mut used = batch
                .sample()
                .blocks()
                .iter()
                .flat_map(|block| block.edge_ids());
            assert!(used.all(|edge| !ids.contains(&edge) && !ids.contains(&(edge ^ 1))));
            seen.extend(ids);
        }
        seen.sort();
        assert!(seen.into_iter().eq(0..156));
    }

    #[test]
    fn a_loader_refuses_what_does_not_fit_before_the_first_batch() {
        let graph = from_pairs(3, &[(0, 1)]);
        let sampler = NeighbourSampler::new([1]);
        let batches = |count| Loader::new(0..count, 2).unwrap();
        assert!(Loader::new(0..3, 0).is_err());
        assert_eq!(
            batches(3).shard(2, 2).unwrap_err().to_string(),
            "shard 2 is out of range: the count is 2"
        );
        assert!(NodeLoader::new(&graph, sampler.clone(), batches(usize::MAX)).is_err());
        assert!(LinkLoader::new(&graph, sampler.clone(), &graph, batches(2)).is_err());
        assert!(LinkLoader::new(&graph, sampler, &from_pairs(4, &[]), batches(0)).is_err());
    }
}
