//! Grows a set of nodes outward from the seeds, one block at a time.

use std::sync::{Arc, Mutex};

use sinew_storage::Result;
use sinew_storage::internal::Pooled;

use super::block::Block;
use super::picker::Picker;
use crate::cache::lock;
use crate::id_buffer::{IdBuffer, take};
use crate::ids::Ids;
use crate::index::{GraphIndex, Nodes, check_limit, with_parent};
use crate::pieces::{for_each, map_pieces, piece_len};

/// Destinations in one piece of work.
const PIECE: usize = 256;
/// An edge costs random numbers and cache misses: about as much as this many elements of a plain loop.
const WORK_PER_EDGE: usize = 8;

/// The nodes reached so far. A block's new sources are numbered from a bitmap, in ascending order: threads
/// can then share the work, and the features that are gathered lie in order.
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
        let mut reached = Pooled::zeroed(count.div_ceil(64))?;
        let mut places = Pooled::dirty(count)?;
        mark(&mut reached, &seeds);
        seeds
            .iter()
            .enumerate()
            .rev()
            .for_each(|(place, &seed)| places[seed as usize] = place as u32);
        let is_repeat = |&place: &usize| places[seeds[place] as usize] as usize != place;
        let repeats_end = (0..seeds.len()).rfind(is_repeat).map_or(0, |last| last + 1);
        Ok(Self {
            graph,
            nodes: seeds,
            repeats_end,
            reached,
            places,
        })
    }

    /// The block whose destinations are the nodes reached so far.
    pub(super) fn next_block(&mut self, picker: &Picker<'_>) -> Result<Block> {
        let destinations = self.nodes.clone();
        let work_per_row = if picker.weights.is_some() {
            4 * WORK_PER_EDGE
        } else {
            4
        };
        let ranges = destinations.chunks(PIECE).enumerate();
        let pieces = map_pieces(work_per_row * destinations.len(), ranges, |(at, nodes)| {
            picker.plan(at * PIECE, nodes)
        });
        let count = pieces.iter().map(|piece| piece.count).sum();
        check_limit("edges", count)?;

        let mut lists = [
            Pooled::dirty(count)?,
            Pooled::dirty(count)?,
            Pooled::dirty(count)?,
        ];
        let mut rest = lists.each_mut().map(|ids| &mut **ids);
        let outputs = pieces
            .iter()
            .map(|piece| (piece, rest.each_mut().map(|rest| take(rest, piece.count))));
        for_each(
            WORK_PER_EDGE * count,
            outputs.enumerate(),
            |(at, (piece, output))| {
                picker.pick(piece, at * PIECE < self.repeats_end, output);
            },
        );
        let [src, dst, _] = &mut lists;
        self.reach(marks_of(self.reached.len(), src)?)?;
        self.renumber(src, dst);

        let [src, dst, edges] = lists.map(|ids| Arc::new(IdBuffer::Pooled(ids)));
        let index = GraphIndex::from_buffers(
            Nodes::Block(self.nodes.len(), destinations.len()),
            [src, dst],
        );
        Ok(Block {
            index: with_parent(index, self.graph.clone(), self.nodes.clone()),
            src_ids: Ids::shared(self.graph.num_nodes(), self.nodes.clone()),
            dst_ids: Ids::shared(self.graph.num_nodes(), destinations),
            edge_ids: Ids::shared(self.graph.num_edges(), edges),
        })
    }

    /// Appends the nodes that are new, of those in any of these bitmaps.
    fn reach(&mut self, mut marks: Vec<Pooled<u64>>) -> Result<()> {
        let Some(mut fresh) = marks.pop() else {
            return Ok(());
        };
        let words = fresh.len();
        let piece = piece_len(self.places.len()) / 16;
        let pieces = fresh
            .chunks_mut(piece)
            .zip(self.reached.chunks_mut(piece))
            .enumerate();
        let counts = map_pieces(
            words * (2 + marks.len()),
            pieces,
            |(at, (fresh, reached))| {
                for others in &marks {
                    fresh
                        .iter_mut()
                        .zip(&others[at * piece..])
                        .for_each(|(fresh, other)| *fresh |= other);
                }
                let mut count = 0;
                for (fresh, reached) in fresh.iter_mut().zip(reached) {
                    (*fresh, *reached) = (*fresh & !*reached, *fresh | *reached);
                    count += fresh.count_ones() as usize;
                }
                count
            },
        );
        let known = self.nodes.len();
        let new = counts.iter().sum::<usize>();
        check_limit("nodes", known + new)?;

        let mut nodes = IdBuffer::dirty(known + new)?;
        let mut rest = &mut *nodes;
        let mut end = known;
        take(&mut rest, known).copy_from_slice(&self.nodes);
        let outputs = counts.iter().map(|&count| {
            end += count;
            (end - count, take(&mut rest, count))
        });
        let pieces = fresh
            .chunks(piece)
            .zip(self.places.chunks_mut(64 * piece))
            .zip(outputs)
            .enumerate();
        for_each(
            words + 4 * new,
            pieces,
            |(at, ((fresh, places), (first_place, nodes)))| {
                let first_node = 64 * piece * at;
                let mut count = 0;
                for (word, mut bits) in fresh.iter().copied().enumerate() {
                    while bits != 0 {
                        let offset = 64 * word + bits.trailing_zeros() as usize;
                        (nodes[count], places[offset]) =
                            ((first_node + offset) as u32, (first_place + count) as u32);
                        count += 1;
                        bits &= bits - 1;
                    }
                }
            },
        );
        self.nodes = Arc::new(nodes);
        Ok(())
    }

    /// Turns each source from the parent's id into its place.
    fn renumber(&self, src: &mut [u32], dst: &[u32]) {
        let nodes = &**self.nodes;
        let places = &*self.places;
        let piece = piece_len(src.len()).max(1 << 11);
        for_each(
            2 * src.len(),
            src.chunks_mut(piece).zip(dst.chunks(piece)),
            |(src, dst)| {
                if self.repeats_end > 0 {
                    for (src, &dst) in src.iter_mut().zip(dst) {
                        *src = if *src == nodes[dst as usize] {
                            dst
                        } else {
                            places[*src as usize]
                        };
                    }
                } else {
                    src.iter_mut().for_each(|src| *src = places[*src as usize]);
                }
            },
        );
    }
}

/// Bitmaps of `words` words whose union is `nodes`: one for each thread that was at work at the same time.
fn marks_of(words: usize, nodes: &[u32]) -> Result<Vec<Pooled<u64>>> {
    let idle = Mutex::new(Vec::new());
    // A piece is long enough to repay a bitmap of its own.
    let pieces = nodes.chunks(piece_len(nodes.len()).max(words));
    let outcomes = map_pieces(2 * nodes.len(), pieces, |nodes| {
        let used = lock(&idle).pop();
        let mut bits = used.map_or_else(|| Pooled::zeroed(words), Ok)?;
        mark(&mut bits, nodes);
        lock(&idle).push(bits);
        Ok(())
    });
    outcomes.into_iter().collect::<Result<()>>()?;
    Ok(std::mem::take(&mut lock(&idle)))
}

fn mark(bits: &mut [u64], nodes: &[u32]) {
    nodes
        .iter()
        .for_each(|&node| bits[node as usize / 64] |= 1 << (node % 64));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_several_threads_marked_is_numbered_once_in_ascending_order() -> Result<()> {
        let graph = GraphIndex::from_edges(10_000, [], [])?;
        let mut expansion = Expansion::new(&graph, Arc::new(IdBuffer::Growable(vec![5000, 3])))?;
        let mut marks = Vec::new();
        for nodes in [[9999, 3, 70], [70, 2048, 5000], [1, 9000, 1]] {
            marks.extend(marks_of(expansion.reached.len(), &nodes)?);
        }
        expansion.reach(marks)?;
        assert_eq!(expansion.nodes[..], [5000, 3, 1, 70, 2048, 9000, 9999]);
        assert!(
            expansion
                .nodes
                .iter()
                .map(|&node| expansion.places[node as usize])
                .eq(0..7)
        );
        Ok(())
    }
}
