//! Grows a set of nodes outward from the seeds, one block at a time.

use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::{Pooled, for_each, map_pieces};

use super::block::Block;
use super::picker::Picker;
use crate::id_buffer::{IdBuffer, take};
use crate::ids::Ids;
use crate::index::{GraphIndex, Nodes, check_limit, with_shared_parent};

/// Destinations in one piece of work.
const PIECE: usize = 256;
/// An edge costs random numbers and cache misses: about as much as this many elements of a plain loop.
const WORK_PER_EDGE: usize = 8;

/// The nodes reached so far. A block's new sources are numbered from a bitmap, in ascending order: only the
/// marking is serial then, and the features that they gather lie in order.
pub(super) struct Expansion<'a> {
    graph: &'a GraphIndex,
    nodes: Arc<IdBuffer>,
    /// From this place on, no node is in `nodes` twice.
    repeats_end: usize,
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
        let is_repeat = |&place: &usize| places[seeds[place] as usize] as usize != place;
        let repeats_end = (0..seeds.len()).rfind(is_repeat).map_or(0, |last| last + 1);
        Ok(Self { graph, nodes: seeds, repeats_end, reached, places })
    }

    /// The block whose destinations are the nodes reached so far.
    pub(super) fn next_block(&mut self, picker: &Picker<'_>) -> Result<Block> {
        let destinations = self.nodes.clone();
        let work_per_row = if picker.weights.is_some() { 4 * WORK_PER_EDGE } else { 4 };
        let ranges = destinations.chunks(PIECE).enumerate();
        let pieces = map_pieces(work_per_row * destinations.len(), ranges, |(at, nodes)| {
            picker.plan(at * PIECE, nodes)
        });
        let count = pieces.iter().map(|piece| piece.count).sum();
        check_limit("edges", count)?;

        let mut lists = [Pooled::dirty(count)?, Pooled::dirty(count)?, Pooled::dirty(count)?];
        let mut rest = lists.each_mut().map(|ids| &mut **ids);
        let outputs = pieces.iter().map(|piece| (piece, rest.each_mut().map(|rest| take(rest, piece.count))));
        for_each(WORK_PER_EDGE * count, outputs.enumerate(), |(at, (piece, output))| {
            picker.pick(piece, at * PIECE < self.repeats_end, output);
        });
        let [src, dst, _] = &mut lists;
        self.reach(src)?;
        self.renumber(src, dst);

        let [src, dst, edges] = lists.map(|ids| Arc::new(IdBuffer::Pooled(ids)));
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
    fn reach(&mut self, sources: &[u32]) -> Result<()> {
        let mut fresh = Pooled::zeroed(self.reached.len())?;
        mark(&mut fresh, sources);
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

    /// Turns each source from the parent's id into its place.
    fn renumber(&self, src: &mut [u32], dst: &[u32]) {
        const EDGES: usize = 1 << 13;
        let (nodes, places) = (&**self.nodes, &*self.places);
        for_each(2 * src.len(), src.chunks_mut(EDGES).zip(dst.chunks(EDGES)), |(src, dst)| {
            if self.repeats_end > 0 {
                for (src, &dst) in src.iter_mut().zip(dst) {
                    *src = if *src == nodes[dst as usize] { dst } else { places[*src as usize] };
                }
            } else {
                src.iter_mut().for_each(|src| *src = places[*src as usize]);
            }
        });
    }
}

fn mark(bits: &mut [u64], nodes: &[u32]) {
    nodes.iter().for_each(|&node| bits[node as usize / 64] |= 1 << (node % 64));
}
