//! Telling data apart. Digests are stored, so they follow from the content alone, the same way in every release.

use sinew_formats::GraphData;
use sinew_storage::Result;
use sinew_table::{ColumnKind, DataColumn, Role};

use super::{Columns, Preparation};

/// Of the number of nodes and the ends of the edges.
pub fn of_structure(data: &GraphData) -> u64 {
    let mut digest = Digest::new();
    digest.add(data.num_nodes() as u64);
    data.index()
        .edges()
        .flat_map(|(a, b)| [a, b])
        .for_each(|node| digest.add(node as u64));
    digest.0
}

/// Of all that a training with these columns reads.
pub fn of_content(data: &GraphData, columns: &Columns, preparation: Preparation) -> Result<u64> {
    let mut digest = Digest(of_structure(data));
    if preparation != Preparation::V1 {
        let counts = data.edge_counts().unwrap_or_default();
        counts.iter().for_each(|&count| digest.add(count.into()));
        // What counts as a blank label is no part of the cells.
        for label in &columns.labels {
            label
                .labels()?
                .for_each(|cell| digest.add(cell.is_some().into()));
        }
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
        .try_for_each(|(column, role)| digest.add_column(column, role))?;
    Ok(digest.0)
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
    let mut digest = Digest::new();
    let bytes = words.map(u64::to_le_bytes);
    bytes
        .as_flattened()
        .iter()
        .for_each(|&byte| digest.add(byte.into()));
    digest.0
}

pub fn of_texts<const N: usize>(texts: [&str; N]) -> u64 {
    let mut digest = Digest::new();
    texts.into_iter().for_each(|text| digest.add_text(text));
    digest.0
}

/// FNV-1a, a word at a time.
pub struct Digest(u64);

impl Digest {
    pub fn finish(self) -> u64 {
        self.0
    }

    pub fn new() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }

    pub fn add(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x0100_0000_01b3);
    }

    /// Bytes are added one by one, since a product carries the high bits of a word nowhere.
    pub fn add_number(&mut self, number: f64) {
        let number = if number.is_nan() {
            u64::MAX
        } else {
            number.to_bits()
        };
        number
            .to_le_bytes()
            .into_iter()
            .for_each(|byte| self.add(byte.into()));
    }

    fn add_text(&mut self, text: &str) {
        self.add(text.len() as u64);
        text.bytes().for_each(|byte| self.add(byte.into()));
    }

    fn add_column(&mut self, column: &DataColumn, role: Role) -> Result<()> {
        if matches!(column.kind(), ColumnKind::Dense | ColumnKind::Sparse) {
            column.feature_names().for_each(|name| self.add_text(&name));
            for row in 0..column.num_rows() {
                self.add(row as u64);
                for (feature, value) in column.entries(row)? {
                    self.add(feature as u64);
                    self.add_number(value.into());
                }
            }
            return Ok(());
        }
        if role != Role::Numeric {
            column.texts()?.for_each(|cell| self.add_text(&cell));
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
            .for_each(|number| self.add_number(number));
        Ok(())
    }
}
