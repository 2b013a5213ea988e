//! The raw folders of the Open Graph Benchmark: `raw/` and `split/NAME/`, of CSV files without headers.

use std::path::{Path, PathBuf};

use sinew_storage::Result;
use sinew_storage::internal::{ensure, out_of_range};
use sinew_table::internal::{ColumnExt, Draft, TableExt, check_implied};
use sinew_table::{DataColumn, Role, Table};

use crate::detect::file_names;
use crate::numeric::{NumberGrid, existing, for_each_row, required};
use crate::split::{PARTS, SplitBuilder};

/// The `raw` folder, given it or its parent.
pub fn raw_folder(folder: &Path) -> Option<PathBuf> {
    [folder.join("raw"), folder.to_owned()]
        .into_iter()
        .find(|raw| existing(raw.join("num-node-list.csv")).is_some())
}

pub fn read(folder: &Path) -> Result<Draft> {
    let raw = raw_folder(folder).unwrap_or_else(|| folder.join("raw"));
    let file = |name: &str| raw.join(format!("{name}.csv"));
    let matrix = |name: &str| {
        existing(file(name))
            .map(|path| NumberGrid::read(&path))
            .transpose()
    };
    let counts = |name: &str| {
        let mut counts = Vec::new();
        for_each_row(&required(file(name))?, |[count]| {
            counts.push(count);
            Ok(())
        })?;
        Result::<_>::Ok(counts)
    };
    let node_counts = counts("num-node-list")?;
    let edge_counts = counts("num-edge-list")?;
    let graphs = node_counts.len();
    let listed = edge_counts.len();
    ensure!(
        graphs == listed,
        Format,
        "there are node counts for {graphs} graphs, but edge counts for {listed}"
    );
    let total = |counts: &[usize]| {
        counts
            .iter()
            .fold(0, |sum: usize, &count| sum.saturating_add(count))
    };
    let nodes = total(&node_counts);
    let edges = total(&edge_counts);
    check_implied("nodes", nodes, edges.saturating_add(graphs))?;

    // Each graph numbers its own nodes from 0.
    let mut src = Vec::new();
    let mut dst = Vec::new();
    let mut graph = 0;
    let mut first_node = 0;
    let mut first_edge = 0;
    for_each_row(&required(file("edge"))?, |ends: [usize; 2]| {
        ensure!(
            src.len() < edges,
            Format,
            "num-edge-list declares {edges} edges, but there are more"
        );
        while src.len() - first_edge == edge_counts[graph] {
            (graph, first_node, first_edge) =
                (graph + 1, first_node + node_counts[graph], src.len());
        }
        for (node, list) in ends.into_iter().zip([&mut src, &mut dst]) {
            if node >= node_counts[graph] {
                return Err(out_of_range("node", node, node_counts[graph]));
            }
            list.push((first_node + node) as u32);
        }
        Ok(())
    })?;
    ensure!(
        src.len() == edges,
        Format,
        "num-edge-list declares {edges} edges, but there are {}",
        src.len()
    );

    let mut draft = Draft::new(Table::of(DataColumn::numbered(0, nodes)), src, dst);
    let mut graph_table = Table::of(DataColumn::numbered(0, graphs));
    for (table, level) in [(&mut draft.nodes, "node"), (&mut draft.edges, "edge")] {
        // Whole numbers describe the atoms and bonds of molecules; in one large graph they are counts.
        match matrix(&format!("{level}-feat"))? {
            Some(features) if features.is_integral && graphs > 1 => {
                features
                    .columns("feat")
                    .try_for_each(|column| table.push(column.with_role(Role::Categorical)))?;
            }
            Some(features) if features.width > 0 => table.push(features.block("feat")?)?,
            _ => {}
        }
    }
    for (table, name) in [
        (&mut draft.nodes, "node-label"),
        (&mut graph_table, "graph-label"),
    ] {
        let Some(labels) = matrix(name)? else {
            continue;
        };
        labels.labels().try_for_each(|column| table.push(column))?;
        if let count @ 2.. = labels.width {
            draft.warnings.push(format!(
                "there are {count} labels; label_0 is used unless another is chosen"
            ));
        }
    }
    let is_of_graphs = graphs > 1 || graph_table.by_role(Role::Label).next().is_some();
    let splits = if raw == folder {
        folder.join("../split")
    } else {
        folder.join("split")
    };
    let table = if is_of_graphs {
        &mut graph_table
    } else {
        &mut draft.nodes
    };
    let split = read_split(&splits, table.num_rows(), &mut draft.warnings)?;
    table.columns_mut().extend(split);

    let graph_of: Vec<u32> = (0..)
        .zip(node_counts)
        .flat_map(|(graph, count)| std::iter::repeat_n(graph, count))
        .collect();
    draft.group(&graph_of, graph_table)?;
    Ok(draft)
}

fn read_split(
    splits: &Path,
    rows: usize,
    warnings: &mut Vec<String>,
) -> Result<Option<DataColumn>> {
    let mut names = file_names(splits);
    names.retain(|name| existing(splits.join(name).join("train.csv")).is_some());
    let Some(name) = names.first() else {
        return Ok(None);
    };
    if names.len() > 1 {
        warnings.push(format!("of the splits {names:?}, the first is used"));
    }
    let mut split = SplitBuilder::new(rows);
    for (part, file) in PARTS.iter().enumerate() {
        for_each_row(
            &required(splits.join(name).join(format!("{file}.csv")))?,
            |[row]| split.assign(row, part),
        )?;
    }
    Ok(split.into_column())
}
