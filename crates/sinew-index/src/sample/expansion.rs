//! Grows a sample outward from its seeds, one hop at a time. A plain graph is the case of one type and one relation.

use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::Pooled;

use super::frontier::{Arrivals, Frontier};
use super::picker::{EdgePicker, EdgesMut};
use crate::id_buffer::{IdBuffer, take};
use crate::ids::Ids;
use crate::index::{GraphIndex, NodeSets, check_limit, with_parent};
use crate::pieces::{for_each, map_pieces};

/// Destinations in one piece of work.
const PIECE: usize = 256;
/// An edge costs random numbers and cache misses: about as much as this many elements of a plain loop.
const WORK_PER_EDGE: usize = 8;

/// One relation's part in a hop.
pub(super) struct RelationHop<'a> {
    pub(super) parent: &'a GraphIndex,
    /// The positions of the frontiers of its sources and of its destinations.
    pub(super) types: [usize; 2],
    pub(super) picker: EdgePicker<'a>,
}

/// Takes in-edges of all nodes reached so far, and adds their sources to the `frontiers`. Returns for each relation the
/// edges between places, and the parent's id of each.
pub(super) fn expand(
    frontiers: &mut [Frontier],
    relations: &[RelationHop<'_>],
) -> Result<Vec<(GraphIndex, Ids)>> {
    let num_dst = Vec::from_iter(frontiers.iter().map(|frontier| frontier.nodes().len()));
    let examples = Vec::from_iter(
        frontiers
            .iter()
            .map(|frontier| frontier.examples().cloned()),
    );
    let mut picked = Vec::with_capacity(relations.len());
    for relation in relations {
        picked.push(pick(
            &relation.picker,
            frontiers[relation.types[1]].nodes(),
        )?);
    }

    let mut arrivals = Vec::from_iter(frontiers.iter().map(|_| Vec::new()));
    for (relation, edges) in relations.iter().zip(&mut picked) {
        let [src_type, dst_type] = relation.types;
        arrivals[src_type].push(Arrivals {
            src: &mut edges.src,
            dst: &edges.dst,
            dst_examples: examples[dst_type].as_ref().map_or(&[], |ids| &ids[..]),
            is_within_type: src_type == dst_type,
        });
    }
    for (frontier, mut arrivals) in frontiers.iter_mut().zip(arrivals) {
        frontier.admit(&mut arrivals)?;
    }

    let shared = |ids| Arc::new(IdBuffer::Pooled(ids));
    let blocks = relations.iter().zip(picked).map(|(relation, edges)| {
        let [src_type, dst_type] = relation.types;
        let sources = &frontiers[src_type];
        let nodes = if src_type == dst_type {
            NodeSets::Block(sources.nodes().len(), num_dst[dst_type])
        } else {
            NodeSets::Bipartite(sources.nodes().len(), num_dst[dst_type])
        };
        let mut index = GraphIndex::from_buffers(nodes, [shared(edges.src), shared(edges.dst)]);
        // A GCN normalises by the parent's degrees. In a timed graph those count the future, so it gets no parent.
        if index.is_block() && sources.examples().is_none() {
            index = with_parent(index, relation.parent.clone(), sources.nodes().clone());
        }
        let edge_ids = Ids::shared(relation.parent.num_edges(), shared(edges.ids));
        (index, edge_ids)
    });
    Ok(blocks.collect())
}

/// The columns of [`EdgesMut`], once they are filled.
struct PickedEdges {
    src: Pooled<u32>,
    dst: Pooled<u32>,
    ids: Pooled<u32>,
}

fn pick(picker: &EdgePicker<'_>, destinations: &[u32]) -> Result<PickedEdges> {
    // Counting reads two offsets, but with times it searches the row, and with weights it reads all of it.
    let work_per_row = if picker.weights.is_some() || picker.past.is_some() {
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
    let mut ids = Pooled::dirty(count)?;
    let mut rest = EdgesMut {
        sources: &mut src,
        destinations: &mut dst,
        edges: &mut ids,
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
    Ok(PickedEdges { src, dst, ids })
}
