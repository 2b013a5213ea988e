//! The folders of the Open Graph Benchmark: the data in `raw/`, and lists of rows in `split/NAME/`.

pub mod catalogue;
mod raw;

use std::path::{Path, PathBuf};

use sinew_storage::Result;
use sinew_storage::internal::{ensure, out_of_range};
use sinew_table::internal::{ColumnExt, Draft, TableExt, check_implied};
use sinew_table::{DataColumn, Role, Table};

use self::catalogue::{Edges, OgbSet, SETS};
use self::raw::{ARCHIVE, NODE_COUNTS, RawFolder};
use crate::ReadOptions;
use crate::detect::file_names;
use crate::numeric::{existing, for_each_row, required};
use crate::split::{SplitBuilder, SplitPart};

/// Only a set with several node types has this file.
const RELATIONS: &str = "triplet-type-list.csv";

/// The `raw` folder, given it or its parent.
pub fn raw_folder(folder: &Path) -> Option<PathBuf> {
    let is_raw = |raw: &PathBuf| {
        let has = |name| existing(raw.join(name)).is_some();
        // Any folder may hold a `data.npz`, so that counts only under the name `raw`.
        has(NODE_COUNTS) || has(RELATIONS) || (raw.ends_with("raw") && has(ARCHIVE))
    };
    [folder.join("raw"), folder.to_owned()]
        .into_iter()
        .find(is_raw)
}

pub fn read(folder: &Path, options: &ReadOptions) -> Result<Draft> {
    let raw_path = raw_folder(folder).unwrap_or_else(|| folder.join("raw"));
    ensure!(
        existing(raw_path.join(RELATIONS)).is_none(),
        Unsupported,
        "OGB's graphs with several node types are not supported"
    );
    let root = if raw_path == folder {
        folder.join("..")
    } else {
        folder.to_owned()
    };
    let published = identify(&root);

    let mut raw = RawFolder::open(&raw_path)?;
    let node_counts = raw.counts("node")?;
    let mut draft = read_structure(&mut raw, &node_counts)?;
    let mut graphs = Table::of(DataColumn::numbered(0, node_counts.len()));
    read_columns(&mut raw, &mut draft, &mut graphs)?;

    let is_of_graphs = graphs.num_rows() > 1 || graphs.by_role(Role::Label).next().is_some();
    let table = if is_of_graphs {
        &mut graphs
    } else {
        &mut draft.nodes
    };
    if let Some(split) = choose_split(&root.join("split"), published, &mut draft.warnings) {
        let column = read_split(&split, table.num_rows())?;
        table.columns_mut().extend(column);
    }
    let is_one_direction = published.is_some_and(|set| set.edges == Edges::OneDirection);
    if is_one_direction && options.directed == Some(true) {
        add_reverse_edges(&mut draft)?;
    }

    let mut graph_of = Vec::new();
    for (graph, count) in (0..).zip(node_counts) {
        graph_of.extend(std::iter::repeat_n(graph, count));
    }
    draft.group(&graph_of, graphs)?;
    Ok(draft)
}

/// The published set that a folder holds, or one that lists its edges and names its split alike.
///
/// No file names the set, so this goes by the folder's name. If that was changed, the name of the
/// split will do, where all sets that use it agree.
fn identify(root: &Path) -> Option<&'static OgbSet> {
    let root = root.canonicalize().ok()?;
    let by_name = OgbSet::named(&root.file_name()?.to_string_lossy());
    let splits = file_names(&root.join("split"));
    let has_split = |set: &&OgbSet| splits.iter().any(|name| name == set.split);
    let untyped = SETS.iter().filter(|set| set.edges != Edges::Typed);
    let by_split = untyped.filter(has_split).collect();
    let candidates: Vec<_> = if by_name.is_empty() {
        by_split
    } else {
        by_name
    };
    let first = *candidates.first()?;
    candidates
        .iter()
        .all(|set| set.edges == first.edges)
        .then_some(first)
}

/// The nodes and edges of all graphs. In the files, each graph numbers its own nodes from 0.
fn read_structure(raw: &mut RawFolder, node_counts: &[usize]) -> Result<Draft> {
    let edge_counts = raw.counts("edge")?;
    ensure!(
        node_counts.len() == edge_counts.len(),
        Format,
        "there are node counts for {} graphs, but edge counts for {}",
        node_counts.len(),
        edge_counts.len()
    );
    let total = |counts: &[usize]| counts.iter().copied().fold(0, usize::saturating_add);
    let num_nodes = total(node_counts);
    let num_edges = total(&edge_counts);
    check_implied(
        "nodes",
        num_nodes,
        num_edges.saturating_add(node_counts.len()),
    )?;

    let mut src = Vec::new();
    let mut dst = Vec::new();
    let mut graph = 0;
    let mut first_node = 0;
    let mut first_edge = 0;
    raw.for_each_edge(|ends| {
        ensure!(
            src.len() < num_edges,
            Format,
            "the set declares {num_edges} edges, but there are more"
        );
        while src.len() - first_edge == edge_counts[graph] {
            first_node += node_counts[graph];
            first_edge = src.len();
            graph += 1;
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
        src.len() == num_edges,
        Format,
        "the set declares {num_edges} edges, but there are {}",
        src.len()
    );
    Ok(Draft::new(
        Table::of(DataColumn::numbered(0, num_nodes)),
        src,
        dst,
    ))
}

fn read_columns(raw: &mut RawFolder, draft: &mut Draft, graphs: &mut Table) -> Result<()> {
    for (table, level) in [(&mut draft.nodes, "node"), (&mut draft.edges, "edge")] {
        match raw.features(level)? {
            // Whole numbers describe the atoms and bonds of molecules; in one large graph they are counts.
            Some(features) if features.is_integral && graphs.num_rows() > 1 => {
                for column in features.columns("feat") {
                    table.push(column.with_role(Role::Categorical))?;
                }
            }
            Some(features) if features.width > 0 => table.push(features.block("feat")?)?,
            _ => {}
        }
    }
    for (table, level) in [(&mut draft.nodes, "node"), (graphs, "graph")] {
        let Some(labels) = raw.labels(level)? else {
            continue;
        };
        labels.labels().try_for_each(|column| table.push(column))?;
        if let count @ 2.. = labels.width {
            draft.warnings.push(format!(
                "there are {count} labels; label_0 is used unless another is chosen"
            ));
        }
    }
    // These come last, so that features and labels have the same positions with and without them.
    for (table, level) in [(&mut draft.nodes, "node"), (&mut draft.edges, "edge")] {
        for column in raw.extra_columns(level)? {
            table.push(column)?;
        }
    }
    Ok(())
}

/// The folder of the official split, or else of the first that can be read.
fn choose_split(
    splits: &Path,
    published: Option<&OgbSet>,
    warnings: &mut Vec<String>,
) -> Option<PathBuf> {
    let mut names = file_names(splits);
    names.retain(|name| splits.join(name).is_dir());
    let (readable, others): (Vec<_>, Vec<_>) = names
        .iter()
        .partition(|name| existing(splits.join(name).join("train.csv")).is_some());
    let official = readable
        .iter()
        .find(|name| published.is_some_and(|set| set.split == name.as_str()));
    let chosen = official.or(readable.first());
    match (chosen, others.first()) {
        (Some(name), _) if readable.len() > 1 => warnings.push(format!("of the splits {readable:?}, {name:?} is used")),
        (None, Some(name)) => warnings.push(format!(
            "the split {name:?} has no train.csv and is not read, so scores do not compare with OGB's leaderboard"
        )),
        _ => {}
    }
    chosen.map(|name| splits.join(name))
}

fn read_split(folder: &Path, rows: usize) -> Result<Option<DataColumn>> {
    let mut split = SplitBuilder::new(rows);
    for part in SplitPart::ALL {
        let path = required(folder.join(format!("{}.csv", part.name())))?;
        for_each_row(&path, |[row]| split.assign(row, part))?;
    }
    Ok(split.into_column())
}

/// Follows each edge with its reverse, as OGB's loader does.
fn add_reverse_edges(draft: &mut Draft) -> Result<()> {
    let rows: Vec<u32> = (0..draft.src.len() as u32)
        .flat_map(|edge| [edge; 2])
        .collect();
    draft.edges = draft.edges.take(&rows)?;
    let edges = draft.src.iter().zip(&draft.dst);
    (draft.src, draft.dst) = edges
        .flat_map(|(&src, &dst)| [(src, dst), (dst, src)])
        .unzip();
    Ok(())
}
