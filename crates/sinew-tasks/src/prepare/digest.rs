//! Telling data apart. Digests are stored, so they follow from the content alone, the same way in every release.

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::Result;
use sinew_table::internal::Digest;
use sinew_table::{ColumnKind, DataColumn, Role};

use super::{Columns, Preparation, option_for};

/// Of all that a training with these columns reads.
pub fn of_content(data: &GraphData, columns: &Columns, preparation: Preparation) -> Result<u64> {
    if let Some(partition) = data.partition_digest() {
        return of_partition(partition, columns);
    }
    let mut digest = Digest::after(data.structure_digest());
    if preparation != Preparation::V1 {
        let counts = data.edge_counts().unwrap_or_default();
        counts.iter().for_each(|&count| digest.add(count.into()));
        add_blank_labels(&mut digest, columns)?;
    }
    digest.add(data.is_directed().into());
    for graph in 0..data.num_graphs() {
        digest.add(data.graph_nodes(graph)?.end as u64);
    }
    let of_edges = columns
        .edge_features
        .iter()
        .copied()
        .chain(data.weights().zip(Some(Role::Numeric)))
        .chain(data.edge_times().zip(Some(Role::Numeric)))
        .chain(data.node_times().zip(Some(Role::Numeric)));
    columns
        .in_use()
        .chain(of_edges)
        .try_for_each(|(column, role)| add_column(&mut digest, column, role))?;
    Ok(digest.finish())
}

/// No rank has all cells of a partition, so its checksums stand for them.
fn of_partition(checksums: u64, columns: &Columns) -> Result<u64> {
    let mut digest = Digest::after(checksums);
    add_blank_labels(&mut digest, columns)?;
    for (column, role) in &columns.edge_features {
        digest.add_text(column.name());
        digest.add_text(option_for(*role));
    }
    Ok(digest.finish())
}

/// What counts as a blank label is no part of the cells.
fn add_blank_labels(digest: &mut Digest, columns: &Columns) -> Result<()> {
    for label in &columns.labels {
        label
            .labels()?
            .for_each(|cell| digest.add(cell.is_some().into()));
    }
    Ok(())
}

/// A key for each graph, from its id.
pub fn of_graph_ids(data: &GraphData) -> Result<Vec<u64>> {
    Ok(data
        .graph_ids()
        .texts()?
        .map(|id| of_texts([&*id]))
        .collect())
}

/// A key for each node. An id may repeat from type to type and from graph to graph, so those are part of it.
pub fn of_node_ids(data: &GraphData) -> Result<Vec<u64>> {
    let mut keys = Vec::with_capacity(data.num_nodes());
    for (graph, graph_id) in data.graph_ids().texts()?.enumerate() {
        let graph_id = if data.num_graphs() > 1 { &graph_id } else { "" };
        for node in data.graph_nodes(graph)? {
            let kind = data
                .node_types()
                .map(|types| types.text(node))
                .transpose()?;
            keys.push(of_texts([
                graph_id,
                &kind.unwrap_or_default(),
                &data.node_ids().text(node)?,
            ]));
        }
    }
    Ok(keys)
}

/// A key for two nodes in either order, from theirs.
pub fn of_pair(a: u64, b: u64) -> u64 {
    of_words([a.min(b), a.max(b)])
}

/// A key for some keys or numbers, in their order.
pub fn of_words<const N: usize>(words: [u64; N]) -> u64 {
    let mut digest = Digest::default();
    let bytes = words.map(u64::to_le_bytes);
    bytes
        .as_flattened()
        .iter()
        .for_each(|&byte| digest.add(byte.into()));
    digest.finish()
}

pub fn of_texts<const N: usize>(texts: [&str; N]) -> u64 {
    let mut digest = Digest::default();
    texts.into_iter().for_each(|text| digest.add_text(text));
    digest.finish()
}

fn add_column(digest: &mut Digest, column: &DataColumn, role: Role) -> Result<()> {
    if matches!(column.kind(), ColumnKind::Dense | ColumnKind::Sparse) {
        column
            .feature_names()
            .for_each(|name| digest.add_text(&name));
        for row in 0..column.num_rows() {
            digest.add(row as u64);
            for (feature, value) in column.entries(row)? {
                digest.add(feature as u64);
                digest.add_number(value.into());
            }
        }
        return Ok(());
    }
    if role != Role::Numeric {
        column.texts()?.for_each(|cell| digest.add_text(&cell));
    }
    // Another decimal mark makes other numbers of the same text.
    let numbers = if role == Role::Numeric {
        column.quantities()
    } else {
        column.numbers()
    };
    numbers
        .into_iter()
        .flatten()
        .for_each(|number| digest.add_number(number));
    Ok(())
}
