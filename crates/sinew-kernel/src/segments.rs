//! Edges sorted by node, cut into pieces of work whose bounds depend on the graph alone.

use std::ops::Range;

use sinew_storage::Result;
use sinew_storage::internal::{Pooled, for_each};

/// No piece has more edges or nodes than this. A node with more edges is a hub, and is cut into parts of this many.
pub const MAX_PIECE: usize = 4096;
/// A small graph is cut into about this many pieces, so that several threads can share it.
const SMALL_GRAPH_PIECES: usize = 16;
/// Starting a piece costs about as much as a few dozen edges do.
const MIN_PIECE: usize = 256;

/// Some nodes with all their edges, or a part of one hub's edges.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The nodes.
    pub nodes: Range<usize>,
    /// The positions of the edges in sorted order.
    pub edges: Range<usize>,
    /// Whether these are only some of one node's edges.
    pub is_part: bool,
}

/// Where each node's edges start, and the pieces that [`cut`] made of that.
#[derive(Clone, Copy, Debug)]
pub struct Segments<'a> {
    /// One for each node, and then the number of edges.
    pub offsets: &'a [usize],
    /// They cover the nodes and edges in order.
    pub pieces: &'a [Piece],
}

/// Cuts the nodes into pieces of about equal work.
pub fn cut(offsets: &[usize]) -> Vec<Piece> {
    let count = offsets.len() - 1;
    let size = (offsets[count].max(count) / SMALL_GRAPH_PIECES).clamp(MIN_PIECE, MAX_PIECE);
    let mut pieces = Vec::new();
    let mut first = 0;
    while first < count {
        let start = offsets[first];
        let window = &offsets[first + 1..=count.min(first + size)];
        let fitting = window.partition_point(|&offset| offset - start <= size);
        let nodes = first..first + fitting.max(1);
        let end = offsets[nodes.end];
        if end - start <= MAX_PIECE {
            pieces.push(Piece {
                nodes: nodes.clone(),
                edges: start..end,
                is_part: false,
            });
        } else {
            let part = |start: usize| Piece {
                nodes: nodes.clone(),
                edges: start..end.min(start + MAX_PIECE),
                is_part: true,
            };
            pieces.extend((start..end).step_by(MAX_PIECE).map(part));
        }
        first = nodes.end;
    }
    pieces
}

/// Cuts the next `len` elements off `rest`.
#[inline]
pub fn take<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    rest.split_off_mut(..len)
        .expect("the pieces add up to the length")
}

impl<'a> Segments<'a> {
    /// The number of nodes.
    #[inline]
    pub fn num_nodes(self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of edges.
    #[inline]
    pub fn num_edges(self) -> usize {
        self.offsets[self.num_nodes()]
    }

    /// The number of pieces that are parts of hubs.
    pub fn num_parts(self) -> usize {
        self.pieces.iter().filter(|piece| piece.is_part).count()
    }

    /// What each piece writes: its nodes' rows of `nodes` or, if it is a part, its own row of `parts`.
    pub fn outputs<'o, T>(
        self,
        mut nodes: &'o mut [T],
        mut parts: &'o mut [T],
        width: usize,
    ) -> impl ExactSizeIterator<Item = &'o mut [T]> + use<'a, 'o, T> {
        let mut next = 0;
        self.pieces.iter().map(move |piece| {
            let own = take(&mut nodes, (piece.nodes.end - next) * width);
            next = piece.nodes.end;
            if piece.is_part {
                take(&mut parts, width)
            } else {
                own
            }
        })
    }

    /// Each piece's rows of an array with a row for each edge.
    pub fn edge_rows<'o, T>(
        self,
        mut rows: &'o mut [T],
        width: usize,
    ) -> impl ExactSizeIterator<Item = &'o mut [T]> + use<'a, 'o, T> {
        self.pieces
            .iter()
            .map(move |piece| take(&mut rows, piece.edges.len() * width))
    }

    /// Each hub, with the numbers of its parts.
    pub fn hubs(self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut next = 0;
        self.pieces
            .chunk_by(|a, b| a.nodes == b.nodes)
            .filter(|parts| parts[0].is_part)
            .map(move |parts| {
                next += parts.len();
                (parts[0].nodes.start, next - parts.len()..next)
            })
    }

    /// The edges of `node` that are among `edges`.
    #[inline(always)]
    pub fn clip(self, node: usize, edges: &Range<usize>) -> Range<usize> {
        self.offsets[node].max(edges.start)..self.offsets[node + 1].min(edges.end)
    }

    /// Sets `out` to the node of each edge of `piece`, less `base`.
    #[inline]
    pub fn write_owners(self, piece: &Piece, base: usize, mut out: &mut [u32]) {
        for node in piece.nodes.clone() {
            take(&mut out, self.clip(node, &piece.edges).len()).fill((node - base) as u32);
        }
    }
}

/// The node of each edge.
pub fn owners(segments: Segments) -> Result<Pooled<u32>> {
    let mut owners = Pooled::dirty(segments.num_edges())?;
    let pieces = segments
        .pieces
        .iter()
        .zip(segments.edge_rows(&mut owners, 1));
    for_each(segments.num_edges(), pieces, |(piece, out)| {
        segments.write_owners(piece, 0, out)
    });
    Ok(owners)
}

/// Where each of `wanted` is in the permutation `ids`; without `wanted`, where each id is.
pub fn positions(ids: &[u32], wanted: Option<&[u32]>) -> Result<Pooled<u32>> {
    let mut inverse = Pooled::dirty(ids.len())?;
    let places = &mut *inverse;
    ids.iter()
        .zip(0..=u32::MAX)
        .for_each(|(&id, position)| places[id as usize] = position);
    let Some(wanted) = wanted else {
        return Ok(inverse);
    };
    let places = &*inverse;
    let mut positions = Pooled::dirty(wanted.len())?;
    for_each(
        wanted.len(),
        wanted
            .chunks(MAX_PIECE)
            .zip(positions.chunks_mut(MAX_PIECE)),
        |(wanted, positions)| {
            positions
                .iter_mut()
                .zip(wanted)
                .for_each(|(position, &id)| *position = places[id as usize]);
        },
    );
    Ok(positions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_giant_hub_is_cut_into_many_pieces() {
        let pieces = cut(&[0, 1, 1_000_001, 1_000_002]);
        assert!(pieces.len() > 200 && pieces.iter().all(|piece| piece.edges.len() <= MAX_PIECE));
    }

    #[test]
    fn a_small_graph_has_several_pieces_and_no_parts() {
        let mut offsets: Vec<usize> = (0..=1000).map(|node| 3 * node).collect();
        offsets.push(3000 + MAX_PIECE);
        let pieces = cut(&offsets);
        assert!(pieces.len() > 4 && pieces.iter().all(|piece| !piece.is_part));
        assert_eq!(pieces.last().unwrap().nodes, 1000..1001);
    }
}
