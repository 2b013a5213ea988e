//! Edges sorted by node, cut into pieces of work whose bounds depend on the graph alone.

use std::ops::Range;

use sinew_storage::Result;
use sinew_storage::internal::{Pooled, for_each};

/// A piece has about this many edges and nodes, and a node with more edges is cut into parts of this many.
pub(crate) const PIECE: usize = crate::rows::MAX_POSITIONS;

/// Some nodes with all their edges, or a part of one hub's edges.
#[derive(Clone, Debug)]
pub struct Piece {
    pub(crate) nodes: Range<usize>,
    pub(crate) edges: Range<usize>,
    pub(crate) is_part: bool,
}

/// Where each node's edges start, and the pieces that [`cut`] made of that.
#[derive(Clone, Copy, Debug)]
pub struct Segments<'a> {
    /// One for each node, and then the number of edges.
    pub offsets: &'a [usize],
    /// They cover the nodes and edges in order.
    pub pieces: &'a [Piece],
}

/// Cuts the nodes into pieces of about equal work, none with more than `PIECE` edges.
pub fn cut(offsets: &[usize]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut first = 0;
    let count = offsets.len() - 1;
    while first < count {
        let window = &offsets[first + 1..=count.min(first + PIECE)];
        let end = first + window.partition_point(|&offset| offset - offsets[first] <= PIECE);
        if end > first {
            pieces.push(Piece {
                nodes: first..end,
                edges: offsets[first]..offsets[end],
                is_part: false,
            });
        } else {
            let last = offsets[first + 1];
            let part = |start: usize| Piece {
                nodes: first..first + 1,
                edges: start..last.min(start + PIECE),
                is_part: true,
            };
            pieces.extend((offsets[first]..last).step_by(PIECE).map(part));
        }
        first = end.max(first + 1);
    }
    pieces
}

/// Cuts the next `len` elements off `rest`.
pub(crate) fn take<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    let (taken, others) = std::mem::take(rest).split_at_mut(len);
    *rest = others;
    taken
}

impl<'a> Segments<'a> {
    pub(crate) fn num_nodes(self) -> usize {
        self.offsets.len() - 1
    }

    pub(crate) fn num_edges(self) -> usize {
        self.offsets[self.num_nodes()]
    }

    pub(crate) fn num_parts(self) -> usize {
        self.pieces.iter().filter(|piece| piece.is_part).count()
    }

    /// What each piece writes: its nodes' rows of `nodes` or, if it is a part, its own row of `parts`.
    pub(crate) fn outputs<'o, T>(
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
    pub(crate) fn edge_rows<'o, T>(
        self,
        mut rows: &'o mut [T],
        width: usize,
    ) -> impl ExactSizeIterator<Item = &'o mut [T]> + use<'a, 'o, T> {
        self.pieces
            .iter()
            .map(move |piece| take(&mut rows, piece.edges.len() * width))
    }

    /// Each hub, with the numbers of its parts.
    pub(crate) fn hubs(self) -> impl Iterator<Item = (usize, Range<usize>)> {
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
    pub(crate) fn clip(self, node: usize, edges: &Range<usize>) -> Range<usize> {
        self.offsets[node].max(edges.start)..self.offsets[node + 1].min(edges.end)
    }

    /// Sets `out` to the node of each edge of `piece`, less `base`.
    pub(crate) fn write_owners(self, piece: &Piece, base: usize, mut out: &mut [u32]) {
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
        wanted.chunks(PIECE).zip(positions.chunks_mut(PIECE)),
        |(wanted, positions)| {
            positions
                .iter_mut()
                .zip(wanted)
                .for_each(|(position, &id)| *position = places[id as usize]);
        },
    );
    Ok(positions)
}
