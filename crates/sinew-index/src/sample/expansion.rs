//! Grows a set of nodes outward from the seeds, one block at a time.

use std::sync::{Arc, Mutex};

use sinew_storage::Result;
use sinew_storage::internal::Pooled;

use super::block::Block;
use super::picker::{EdgePicker, EdgesMut};
use crate::cache::lock;
use crate::id_buffer::{IdBuffer, take};
use crate::ids::Ids;
use crate::index::{GraphIndex, NodeSets, check_limit, with_parent};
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
    /// Whether a seed is listed more than once.
    has_repeats: bool,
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
        let is_repeat = |place: usize| places[seeds[place] as usize] as usize != place;
        let has_repeats = (0..seeds.len()).any(is_repeat);
        Ok(Self {
            graph,
            nodes: seeds,
            has_repeats,
            reached,
            places,
        })
    }

    /// The block whose destinations are the nodes reached so far.
    pub(super) fn next_block(&mut self, picker: &EdgePicker<'_>) -> Result<Block> {
        let destinations = self.nodes.clone();
        // Counting reads two offsets, but with weights it reads the whole row.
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

        let mut src = Pooled::dirty(count)?;
        let mut dst = Pooled::dirty(count)?;
        let mut edges = Pooled::dirty(count)?;
        let mut rest = EdgesMut {
            sources: &mut src,
            destinations: &mut dst,
            edges: &mut edges,
        };
        let outputs = pieces.iter().map(|piece| {
            let output = EdgesMut {
                sources: take(&mut rest.sources, piece.count),
                destinations: take(&mut rest.destinations, piece.count),
                edges: take(&mut rest.edges, piece.count),
            };
            (piece, output)
        });
        for_each(WORK_PER_EDGE * count, outputs, |(piece, output)| {
            picker.pick(piece, output)
        });
        self.reach(marks_of(self.reached.len(), &src)?)?;
        self.renumber(&mut src, &dst);

        let shared = |ids| Arc::new(IdBuffer::Pooled(ids));
        let index = GraphIndex::from_buffers(
            NodeSets::Block(self.nodes.len(), destinations.len()),
            [shared(src), shared(dst)],
        );
        Ok(Block {
            index: with_parent(index, self.graph.clone(), self.nodes.clone()),
            src_ids: Ids::shared(self.graph.num_nodes(), self.nodes.clone()),
            dst_ids: Ids::shared(self.graph.num_nodes(), destinations),
            edge_ids: Ids::shared(self.graph.num_edges(), shared(edges)),
        })
    }

    /// Appends to `nodes` those that are in any of these bitmaps and were not reached before.
    fn reach(&mut self, mut marks: Vec<Pooled<u64>>) -> Result<()> {
        let Some(mut fresh) = marks.pop() else {
            return Ok(());
        };
        // In words of 64 nodes. Most bits are clear, so a piece has four times the usual number of nodes.
        let piece = piece_len(self.places.len()) / 16;
        let counts = self.keep_unreached(&mut fresh, &marks, piece);
        self.append(&fresh, &counts, piece)
    }

    /// Adds `others` to the bitmap `fresh`, clears the nodes that were reached before, and marks the rest as
    /// reached. Returns how many are left in each `piece` of words.
    fn keep_unreached(
        &mut self,
        fresh: &mut [u64],
        others: &[Pooled<u64>],
        piece: usize,
    ) -> Vec<usize> {
        let work = fresh.len() * (2 + others.len());
        let pieces = fresh.chunks_mut(piece).zip(self.reached.chunks_mut(piece));
        map_pieces(work, pieces.enumerate(), |(at, (fresh, reached))| {
            for other in others {
                for (fresh, other) in fresh.iter_mut().zip(&other[at * piece..]) {
                    *fresh |= other;
                }
            }
            let mut count = 0;
            for (fresh, reached) in fresh.iter_mut().zip(reached) {
                *fresh &= !*reached;
                *reached |= *fresh;
                count += fresh.count_ones() as usize;
            }
            count
        })
    }

    /// Appends the nodes of the bitmap `fresh`, which has `counts` of them in each `piece` of words.
    fn append(&mut self, fresh: &[u64], counts: &[usize], piece: usize) -> Result<()> {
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
        let inputs = fresh.chunks(piece).zip(self.places.chunks_mut(64 * piece));
        let pieces = inputs.zip(outputs).enumerate();
        for_each(
            fresh.len() + 4 * new,
            pieces,
            |(at, ((fresh, places), (first_place, nodes)))| {
                let first_node = 64 * piece * at;
                let mut count = 0;
                for (word, mut bits) in fresh.iter().copied().enumerate() {
                    while bits != 0 {
                        let offset = 64 * word + bits.trailing_zeros() as usize;
                        nodes[count] = (first_node + offset) as u32;
                        places[offset] = (first_place + count) as u32;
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
                if self.has_repeats {
                    // The self-loop of a repeated seed starts at that copy of it, not at the first.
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
    // A piece has at least as many nodes as a bitmap has words, so clearing one never dominates.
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
