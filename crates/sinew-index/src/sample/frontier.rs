//! The nodes of one type that a sample has reached, and their places in it.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use sinew_storage::Result;
use sinew_storage::internal::{Pooled, error};

use crate::cache::lock;
use crate::id_buffer::{IdBuffer, take};
use crate::index::check_limit;
use crate::pieces::{for_each, map_pieces, piece_len};

/// The edges that one relation has just taken from the nodes of a frontier.
pub(super) struct Arrivals<'a> {
    /// The parent's id of each source, to be replaced by its place.
    pub(super) src: &'a mut [u32],
    /// The place of each destination.
    pub(super) dst: &'a [u32],
    /// The example of each node of the destinations' type, if examples are kept apart.
    pub(super) dst_examples: &'a [u32],
    pub(super) is_within_type: bool,
}

/// Nodes keep their places, and new ones come last.
pub(super) enum Frontier {
    Shared(SharedFrontier),
    PerExample(ExampleFrontier),
}

impl Frontier {
    /// The parent's id of each node.
    pub(super) fn nodes(&self) -> &Arc<IdBuffer> {
        match self {
            Self::Shared(frontier) => &frontier.nodes,
            Self::PerExample(frontier) => &frontier.nodes,
        }
    }

    /// The example of each node, if examples are kept apart.
    pub(super) fn examples(&self) -> Option<&Arc<IdBuffer>> {
        match self {
            Self::Shared(_) => None,
            Self::PerExample(frontier) => Some(&frontier.examples),
        }
    }

    /// Gives the sources that are new a place, and replaces every source by its place.
    pub(super) fn admit(&mut self, arrivals: &mut [Arrivals<'_>]) -> Result<()> {
        match self {
            _ if arrivals.iter().all(|edges| edges.src.is_empty()) => Ok(()),
            Self::Shared(frontier) => frontier.admit(arrivals),
            Self::PerExample(frontier) => frontier.admit(arrivals),
        }
    }
}

/// A node has a place for each example that reaches it. With one place, it would carry what a later example may see
/// to an earlier one.
///
/// Nodes are numbered as they arrive, so neither the order nor the cost depends on the parent's other nodes.
pub(super) struct ExampleFrontier {
    nodes: Arc<IdBuffer>,
    examples: Arc<IdBuffer>,
    /// By example and node.
    places: HashMap<(u32, u32), u32>,
}

impl ExampleFrontier {
    /// No example may have a seed twice.
    pub(super) fn new(seeds: Vec<u32>, examples: Vec<u32>) -> Self {
        let keys = examples.iter().copied().zip(seeds.iter().copied());
        Self {
            places: keys.zip(0..).collect(),
            nodes: Arc::new(IdBuffer::Growable(seeds)),
            examples: Arc::new(IdBuffer::Growable(examples)),
        }
    }

    fn admit(&mut self, arrivals: &mut [Arrivals<'_>]) -> Result<()> {
        let count = arrivals.iter().map(|edges| edges.src.len()).sum();
        check_limit("nodes", self.nodes.len() + count)?;
        self.places
            .try_reserve(count)
            .map_err(|_| error!(OutOfMemory, "cannot allocate a table of {count} nodes"))?;
        let nodes = IdBuffer::reserve(&mut self.nodes, count)?;
        let examples = IdBuffer::reserve(&mut self.examples, count)?;
        for edges in arrivals {
            for (src, &dst) in edges.src.iter_mut().zip(edges.dst) {
                let node = *src;
                let example = edges.dst_examples[dst as usize];
                *src = *self.places.entry((example, node)).or_insert_with(|| {
                    nodes.push(node);
                    examples.push(example);
                    nodes.len() as u32 - 1
                });
            }
        }
        Ok(())
    }
}

/// A node has one place, which all seeds share. New nodes are numbered from a bitmap, in ascending order: threads can
/// then share the work, and the features that are gathered lie in order.
pub(super) struct SharedFrontier {
    nodes: Arc<IdBuffer>,
    /// Whether a seed is listed more than once.
    has_repeats: bool,
    /// One bit for each node of the type: whether it is among `nodes`.
    reached: Pooled<u64>,
    /// For a node that is reached, its first place in `nodes`.
    places: Pooled<u32>,
}

impl SharedFrontier {
    /// The `seeds` among `count` nodes.
    pub(super) fn new(count: usize, seeds: Arc<IdBuffer>) -> Result<Self> {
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
            nodes: seeds,
            has_repeats,
            reached,
            places,
        })
    }

    fn admit(&mut self, arrivals: &mut [Arrivals<'_>]) -> Result<()> {
        let sources = Vec::from_iter(arrivals.iter().map(|edges| &*edges.src));
        self.reach(marks_of(self.reached.len(), &sources)?)?;
        arrivals.iter_mut().for_each(|edges| self.renumber(edges));
        Ok(())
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
    fn renumber(&self, edges: &mut Arrivals<'_>) {
        let nodes = &**self.nodes;
        let places = &*self.places;
        let has_repeated_loops = self.has_repeats && edges.is_within_type;
        let src = &mut *edges.src;
        let dst = edges.dst;
        let piece = piece_len(src.len()).max(1 << 11);
        for_each(
            2 * src.len(),
            src.chunks_mut(piece).zip(dst.chunks(piece)),
            |(src, dst)| {
                if has_repeated_loops {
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

/// Bitmaps of `words` words whose union is all the `lists`: one for each thread that was at work at the same time.
fn marks_of(words: usize, lists: &[&[u32]]) -> Result<Vec<Pooled<u64>>> {
    let idle = Mutex::new(Vec::new());
    let count = lists.iter().map(|nodes| nodes.len()).sum();
    // A full piece has at least as many nodes as a bitmap has words, so clearing one never dominates.
    let piece = piece_len(count).max(words);
    let pieces = Vec::from_iter(lists.iter().flat_map(|nodes| nodes.chunks(piece)));
    let outcomes = map_pieces(2 * count, pieces.into_iter(), |nodes| {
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
        let mut frontier =
            SharedFrontier::new(10_000, Arc::new(IdBuffer::Growable(vec![5000, 3])))?;
        let mut marks = Vec::new();
        for nodes in [[9999, 3, 70], [70, 2048, 5000], [1, 9000, 1]] {
            marks.extend(marks_of(frontier.reached.len(), &[&nodes])?);
        }
        frontier.reach(marks)?;
        assert_eq!(frontier.nodes[..], [5000, 3, 1, 70, 2048, 9000, 9999]);
        assert!(
            frontier
                .nodes
                .iter()
                .map(|&node| frontier.places[node as usize])
                .eq(0..7)
        );
        Ok(())
    }
}
