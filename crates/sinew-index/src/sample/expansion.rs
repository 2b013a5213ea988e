//! Grows a set of nodes outward from the seeds, one block at a time.

use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::{Pooled, for_each, map_pieces};

use super::block::Block;
use super::picker::{Picked, Picker};
use crate::id_buffer::IdBuffer;
use crate::ids::Ids;
use crate::index::{GraphIndex, Nodes, check_limit, with_shared_parent};

/// Destinations in one piece of work.
const PIECE: usize = 512;
/// An edge costs random numbers and cache misses: about as much as this many elements of a plain loop.
const WORK_PER_EDGE: usize = 8;

/// The nodes reached so far. A block's new sources are numbered from a bitmap, in ascending order: only the
/// marking is serial then, and the features that they gather lie in order.
pub(super) struct Expansion<'a> {
    graph: &'a GraphIndex,
    nodes: Arc<IdBuffer>,
    has_repeats: bool,
    /// One bit for each node of the graph: whether it is among `nodes`.
    reached: Pooled<u64>,
    /// For a node that is reached, its first place in `nodes`.
    places: Pooled<u32>,
}

impl<'a> Expansion<'a> {
    pub(super) fn new(graph: &'a GraphIndex, seeds: Arc<IdBuffer>) -> Result<Self> {
        let count = graph.num_nodes();
        let (mut reached, mut places) = (Pooled::zeroed(count.div_ceil(64))?, Pooled::dirty(count)?);
        mark(&mut reached, &seeds);
        seeds.iter().enumerate().rev().for_each(|(place, &seed)| places[seed as usize] = place as u32);
        let has_repeats =
            seeds.iter().enumerate().any(|(place, &seed)| places[seed as usize] != place as u32);
        Ok(Self { graph, nodes: seeds, has_repeats, reached, places })
    }

    /// The block whose destinations are the nodes reached so far.
    pub(super) fn next_block(&mut self, picker: &Picker<'_>) -> Result<Block> {
        let destinations = self.nodes.clone();
        let mean_degree = self.graph.num_edges() / self.graph.num_nodes().max(1);
        let work = WORK_PER_EDGE * destinations.len() * (1 + picker.fanout.min(mean_degree));
        let pieces = destinations.chunks(PIECE).enumerate();
        let picked = map_pieces(work, pieces, |(piece, nodes)| picker.pick(piece * PIECE, nodes));
        let picked = picked.into_iter().collect::<Result<Vec<_>>>()?;
        self.reach(&picked)?;

        let [src, dst, edges] = self.join(&picked)?.map(|ids| Arc::new(IdBuffer::Pooled(ids)));
        let index =
            GraphIndex::from_buffers(Nodes::Bipartite(self.nodes.len(), destinations.len()), [src, dst]);
        Ok(Block {
            index: with_shared_parent(index, self.graph.clone(), self.nodes.clone()),
            src_ids: Ids::shared(self.graph.num_nodes(), self.nodes.clone()),
            dst_ids: Ids::shared(self.graph.num_nodes(), destinations),
            edge_ids: Ids::shared(self.graph.num_edges(), edges),
        })
    }

    /// Appends the sources that are new.
    fn reach(&mut self, picked: &[Picked]) -> Result<()> {
        let mut fresh = Pooled::zeroed(self.reached.len())?;
        picked.iter().for_each(|piece| mark(&mut fresh, &piece.sources));
        let (mut place, mut count) = (self.nodes.len(), self.nodes.len());
        for (fresh, reached) in fresh.iter_mut().zip(&mut *self.reached) {
            (*fresh, *reached) = (*fresh & !*reached, *fresh | *reached);
            count += fresh.count_ones() as usize;
        }
        check_limit("nodes", count)?;

        let mut buffer = Pooled::dirty(count)?;
        let (nodes, places) = (&mut *buffer, &mut *self.places);
        nodes[..place].copy_from_slice(&self.nodes);
        for (word, mut bits) in fresh.iter().copied().enumerate() {
            while bits != 0 {
                let node = 64 * word + bits.trailing_zeros() as usize;
                (nodes[place], places[node]) = (node as u32, place as u32);
                place += 1;
                bits &= bits - 1;
            }
        }
        self.nodes = Arc::new(IdBuffer::Pooled(buffer));
        Ok(())
    }

    /// The block's source and destination, and the parent's id, of each edge.
    fn join(&self, picked: &[Picked]) -> Result<[Pooled<u32>; 3]> {
        let count = picked.iter().map(|piece| piece.edges.len()).sum();
        check_limit("edges", count)?;
        let mut joined = [Pooled::dirty(count)?, Pooled::dirty(count)?, Pooled::dirty(count)?];
        let mut rest = joined.each_mut().map(|ids| &mut **ids);
        let pieces = picked.iter().map(|piece| {
            (
                piece,
                rest.each_mut().map(|rest| rest.split_off_mut(..piece.edges.len()).expect("counted above")),
            )
        });
        let (nodes, places) = (&**self.nodes, &*self.places);
        for_each(3 * count, pieces, |(piece, [src, dst, edges])| {
            src.iter_mut().zip(&piece.sources).for_each(|(place, &node)| *place = places[node as usize]);
            dst.copy_from_slice(&piece.rows);
            edges.copy_from_slice(&piece.edges);
            if self.has_repeats {
                let loops = src
                    .iter_mut()
                    .zip(&*dst)
                    .filter(|(src, dst)| nodes[**src as usize] == nodes[**dst as usize]);
                loops.for_each(|(src, &dst)| *src = dst);
            }
        });
        Ok(joined)
    }
}

fn mark(bits: &mut [u64], nodes: &[u32]) {
    nodes.iter().for_each(|&node| bits[node as usize / 64] |= 1 << (node % 64));
}
