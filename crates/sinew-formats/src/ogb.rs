//! The folders of the Open Graph Benchmark: the data in `raw/`, and lists of rows in `split/NAME/`.

pub mod catalogue;
mod layout;
mod raw;

use std::path::{Path, PathBuf};

use sinew_storage::Result;
use sinew_storage::internal::{ensure, error, out_of_range};
use sinew_table::internal::{ColumnExt, TableExt, check_implied, next_number};
use sinew_table::{DataColumn, Role, Table};

use self::catalogue::{Edges, MOLECULE_FEATURES, ONE_DIRECTION_NODE_COUNTS, OgbSet, SETS};
use self::layout::{Layout, RELATIONS, RelationFiles, TYPED_EDGES, TypeFiles, flagged_types};
use self::raw::{ARCHIVE, NODE_COUNTS, RawFolder};
use crate::ReadOptions;
use crate::files::file_names;
use crate::numeric::{NumberGrid, existing, for_each_row, required};
use crate::split::{SplitBuilder, SplitPart};
use crate::typed::draft::{RelationDraft, TypeDraft, TypedDraft};

/// The file that says which node types a split has a folder for.
const SPLIT_TYPES: &str = "nodetype-has-split.csv";

/// The `raw` folder, given it or its parent.
pub fn raw_folder(folder: &Path) -> Option<PathBuf> {
    let is_raw = |raw: &PathBuf| {
        let has = |name| existing(raw.join(name)).is_some();
        // Any folder may hold a `data.npz`, so that counts only under the name `raw`.
        has(NODE_COUNTS)
            || has(RELATIONS)
            || has(TYPED_EDGES)
            || (raw.ends_with("raw") && has(ARCHIVE))
    };
    [folder.join("raw"), folder.to_owned()]
        .into_iter()
        .find(is_raw)
}

pub fn read(folder: &Path, options: &ReadOptions) -> Result<TypedDraft> {
    let raw_path = raw_folder(folder).unwrap_or_else(|| folder.join("raw"));
    let root = if raw_path == folder {
        folder.join("..")
    } else {
        folder.to_owned()
    };
    let published = identify(&root);

    let mut layout = Layout::open(&raw_path, options)?;
    let mut draft = read_structure(&mut layout)?;
    read_columns(&mut layout, &mut draft)?;
    let graph_labels = RawFolder::of_csv(&raw_path).labels("graph")?;
    add_labels(graph_labels, &mut draft.graphs, &mut draft.warnings)?;
    if let Some(split) = choose_split(&root.join("split"), published, &mut draft.warnings) {
        add_splits(&split, layout.is_typed, options, &mut draft)?;
    }
    let is_one_direction = published.map_or_else(
        || has_shape_of_one_direction_set(&draft),
        |set| set.edges == Edges::OneDirection,
    );
    if is_one_direction && !layout.is_typed && options.directed == Some(true) {
        add_reverse_edges(&mut draft.relations[0])?;
    }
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

/// Where neither name tells, a published set still shows in its number of nodes, or in the features of its molecules.
fn has_shape_of_one_direction_set(draft: &TypedDraft) -> bool {
    let ([nodes], [edges]) = (&draft.node_types[..], &draft.relations[..]) else {
        return false;
    };
    if draft.graphs.num_rows() == 1 {
        return ONE_DIRECTION_NODE_COUNTS.contains(&nodes.table.num_rows());
    }
    let features =
        [&nodes.table, &edges.table].map(|table| table.by_role(Role::Categorical).count());
    // A user's own molecules may have these features too, and be listed in both directions.
    let [sources, targets] = &edges.ends;
    let has_reverse = || {
        sources
            .iter()
            .zip(targets)
            .any(|edge| edge == (&targets[0], &sources[0]))
    };
    features == MOLECULE_FEATURES && !has_reverse()
}

fn total(counts: &[usize]) -> usize {
    counts.iter().copied().fold(0, usize::saturating_add)
}

/// The nodes and edges of all graphs, without their columns.
fn read_structure(layout: &mut Layout) -> Result<TypedDraft> {
    let num_graphs = layout.num_graphs();
    let num_nodes = total(&Vec::from_iter(
        layout.node_types.iter().map(|nodes| total(&nodes.counts)),
    ));
    let num_edges = total(&Vec::from_iter(
        layout.relations.iter().map(|edges| total(&edges.counts)),
    ));
    check_implied("nodes", num_nodes, num_edges.saturating_add(num_graphs))?;
    // The edges come first, since it is their number that justifies the memory for the nodes.
    let relations = layout
        .relations
        .iter_mut()
        .map(|files| read_edges(files, &layout.node_types).map_err(|error| files.raw.blame(error)));
    let relations = relations.collect::<Result<_>>()?;
    let node_types = layout.node_types.iter().map(|files| {
        let graphs = (0..).zip(&files.counts);
        TypeDraft {
            name: files.name.clone(),
            table: Table::of(DataColumn::numbered(0, total(&files.counts))),
            graph_of: graphs
                .flat_map(|(graph, &count)| std::iter::repeat_n(graph, count))
                .collect(),
        }
    });
    Ok(TypedDraft {
        node_types: node_types.collect(),
        relations,
        graphs: Table::of(DataColumn::numbered(0, num_graphs)),
        ..TypedDraft::default()
    })
}

/// The edges of one relation. In the files, each graph numbers its own nodes from 0.
fn read_edges(files: &mut RelationFiles, node_types: &[TypeFiles]) -> Result<RelationDraft> {
    let node_counts = files.types.map(|at| &node_types[at].counts);
    let num_edges = total(&files.counts);
    let mut ends = [Vec::new(), Vec::new()];
    let mut graph = 0;
    let mut first_nodes = [0, 0];
    let mut first_edge = 0;
    files.raw.for_each_edge(|nodes| {
        let edge = next_number(ends[0].len())? as usize;
        ensure!(
            edge < num_edges,
            Format,
            "the set declares {num_edges} edges, but there are more"
        );
        while edge - first_edge == files.counts[graph] {
            first_nodes = [0, 1].map(|end| first_nodes[end] + node_counts[end][graph]);
            first_edge = edge;
            graph += 1;
        }
        for (end, node) in nodes.into_iter().enumerate() {
            if node >= node_counts[end][graph] {
                return Err(out_of_range("node", node, node_counts[end][graph]));
            }
            ends[end].push((first_nodes[end] + node) as u32);
        }
        Ok(())
    })?;
    ensure!(
        ends[0].len() == num_edges,
        Format,
        "the set declares {num_edges} edges, but there are {}",
        ends[0].len()
    );
    Ok(RelationDraft {
        name: files.name.clone(),
        types: files.types,
        ends,
        table: Table::with_rows(num_edges),
    })
}

fn read_columns(layout: &mut Layout, draft: &mut TypedDraft) -> Result<()> {
    let is_many_graphs = layout.num_graphs() > 1;
    let nodes = layout.node_types.iter_mut().zip(&mut draft.node_types);
    let nodes = nodes.map(|(files, nodes)| {
        (
            "node",
            &mut files.raw,
            files.labels.take(),
            &mut nodes.table,
        )
    });
    let edges = layout.relations.iter_mut().zip(&mut draft.relations);
    let edges = edges.map(|(files, edges)| ("edge", &mut files.raw, None, &mut edges.table));
    for (level, raw, labels, table) in nodes.chain(edges) {
        if let Some(values) = raw.spilled_features() {
            table.push(DataColumn::block("feat", values)?.with_role(Role::Numeric))?;
        }
        match raw.features(level)? {
            // Whole numbers describe the atoms and bonds of molecules; in one large graph they are counts.
            Some(features) if features.is_integral && is_many_graphs => {
                for column in features.columns("feat") {
                    table.push(column.with_role(Role::Categorical))?;
                }
            }
            Some(features) if features.width > 0 => table.push(features.block("feat")?)?,
            _ => {}
        }
        add_labels(labels, table, &mut draft.warnings)?;
        // These come last, so that features and labels have the same positions with and without them.
        for column in raw.extra_columns(level)? {
            table.push(column)?;
        }
    }
    Ok(())
}

fn add_labels(
    labels: Option<NumberGrid>,
    table: &mut Table,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let Some(labels) = labels else {
        return Ok(());
    };
    if let count @ 2.. = labels.width {
        warnings.push(format!(
            "there are {count} labels; label_0 is used unless another is chosen"
        ));
    }
    labels.labels().try_for_each(|column| table.push(column))
}

/// The folder of the official split, or else of the first that can be read.
fn choose_split(
    splits: &Path,
    published: Option<&OgbSet>,
    warnings: &mut Vec<String>,
) -> Option<PathBuf> {
    let mut names = file_names(splits);
    names.retain(|name| splits.join(name).is_dir());
    let (readable, others): (Vec<_>, Vec<_>) = names.iter().partition(|name| {
        ["train.csv", SPLIT_TYPES]
            .iter()
            .any(|file| existing(splits.join(name).join(file)).is_some())
    });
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

/// Adds the split in `folder` to the graphs, or to the nodes if it is they that have the labels.
fn add_splits(
    folder: &Path,
    is_typed: bool,
    options: &ReadOptions,
    draft: &mut TypedDraft,
) -> Result<()> {
    if draft.graphs.num_rows() > 1 || draft.graphs.by_role(Role::Label).next().is_some() {
        return add_split(folder, &mut draft.graphs);
    }
    if !is_typed {
        return add_split(folder, &mut draft.node_types[0].table);
    }
    let list = required(folder.join(SPLIT_TYPES))?;
    for name in flagged_types(&list, options)?.unwrap_or_default() {
        let nodes = draft.node_types.iter_mut().find(|nodes| nodes.name == name);
        let unknown = || error!(Format, "the set has no node type {name:?}").in_file(&list);
        add_split(&folder.join(&name), &mut nodes.ok_or_else(unknown)?.table)?;
    }
    Ok(())
}

fn add_split(folder: &Path, table: &mut Table) -> Result<()> {
    let mut split = SplitBuilder::new(table.num_rows());
    for part in SplitPart::ALL {
        let path = required(folder.join(format!("{}.csv", part.name())))?;
        for_each_row(&path, |[row]| split.assign(row, part))?;
    }
    table.columns_mut().extend(split.into_column());
    Ok(())
}

/// Follows each edge with its reverse, as OGB's loader does.
fn add_reverse_edges(relation: &mut RelationDraft) -> Result<()> {
    let [src, dst] = &relation.ends;
    let rows: Vec<u32> = (0..src.len() as u32).flat_map(|edge| [edge; 2]).collect();
    relation.table = relation.table.take(&rows)?;
    let both = src
        .iter()
        .zip(dst)
        .flat_map(|(&src, &dst)| [(src, dst), (dst, src)]);
    relation.ends = <(Vec<_>, Vec<_>)>::from_iter(both).into();
    Ok(())
}
