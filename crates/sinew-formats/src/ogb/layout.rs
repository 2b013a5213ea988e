//! Where a `raw` folder keeps each node type and relation. A plain graph has one of each, in the folder itself.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};
use sinew_table::Table;
use sinew_table::internal::excerpt;

use super::raw::{RawFolder, array_counts, read_archive};
use crate::ReadOptions;
use crate::files::file_names;
use crate::npz::NamedArrays;
use crate::numeric::{NumberGrid, existing, required};
use crate::text::lines::{Lines, parse_count};
use crate::text::sheet::Sheet;
use crate::typed::draft::{PLAIN_RELATION, PLAIN_TYPE};

/// Only a typed set in CSV files has this file.
pub const RELATIONS: &str = "triplet-type-list.csv";
/// Only a typed set in NumPy archives has this file.
pub const TYPED_EDGES: &str = "edge_index_dict.npz";
const TYPED_NODE_COUNTS: &str = "num_nodes_dict.npz";
const TYPED_EDGE_COUNTS: &str = "num_edges_dict.npz";
/// What joins the three names of a relation, in the name of a folder or an array.
const JOINT: &str = "___";

pub struct Layout {
    pub is_typed: bool,
    pub node_types: Vec<TypeFiles>,
    pub relations: Vec<RelationFiles>,
}

pub struct TypeFiles {
    pub name: String,
    /// The number of nodes in each graph.
    pub counts: Vec<usize>,
    pub labels: Option<NumberGrid>,
    pub raw: RawFolder,
}

pub struct RelationFiles {
    pub name: String,
    /// The positions of the source's type and the destination's.
    pub types: [usize; 2],
    /// The number of edges in each graph.
    pub counts: Vec<usize>,
    pub raw: RawFolder,
}

impl Layout {
    pub fn open(folder: &Path, options: &ReadOptions) -> Result<Self> {
        let layout = if existing(folder.join(RELATIONS)).is_some() {
            Self::typed_csv(folder, options)?
        } else if folder.join(TYPED_EDGES).is_file() {
            Self::typed_archives(folder)?
        } else {
            Self::plain(folder, options)?
        };
        ensure!(
            !layout.relations.is_empty(),
            Format,
            "the set lists no relation"
        );
        let num_graphs = layout.num_graphs();
        for nodes in &layout.node_types {
            ensure!(
                nodes.counts.len() == num_graphs,
                Format,
                "there are node counts for {num_graphs} graphs, but those of {:?} are for {}",
                excerpt(&nodes.name),
                nodes.counts.len()
            );
        }
        for edges in &layout.relations {
            if edges.counts.len() != num_graphs {
                return Err(edges.raw.blame(error!(
                    Format,
                    "there are node counts for {num_graphs} graphs, but edge counts for {}",
                    edges.counts.len()
                )));
            }
        }
        Ok(layout)
    }

    pub fn num_graphs(&self) -> usize {
        self.node_types[0].counts.len()
    }

    fn plain(folder: &Path, options: &ReadOptions) -> Result<Self> {
        let [mut nodes, mut edges] = RawFolder::open_plain(folder, options.spill.as_ref())?;
        let nodes = TypeFiles {
            name: PLAIN_TYPE.into(),
            counts: nodes.counts("node")?,
            labels: RawFolder::of_csv(folder).labels("node")?,
            raw: nodes,
        };
        let edges = RelationFiles {
            name: PLAIN_RELATION.into(),
            types: [0, 0],
            counts: edges.counts("edge")?,
            raw: edges,
        };
        Ok(Self {
            is_typed: false,
            node_types: vec![nodes],
            relations: vec![edges],
        })
    }

    fn typed() -> Self {
        Self {
            is_typed: true,
            node_types: Vec::new(),
            relations: Vec::new(),
        }
    }

    /// Each type and relation has a folder of its own, with the files of a plain graph.
    fn typed_csv(folder: &Path, options: &ReadOptions) -> Result<Self> {
        let mut layout = Self::typed();
        let counts = read_by_type(&folder.join("num-node-dict.csv"), options)?;
        let labelled = flagged_types(&folder.join("nodetype-has-label.csv"), options)?;
        for column in counts.columns() {
            let name = column.name();
            let counts = column.texts()?.enumerate().map(|(row, cell)| {
                parse_count(&cell, "a whole number").map_err(|error| column.error_at(row, error))
            });
            let labels = folder.join("node-label").join(name).join("node-label.csv");
            let labels = match &labelled {
                Some(names) if names.iter().any(|own| own == name) => Some(required(labels)?),
                Some(_) => None,
                None => existing(labels),
            };
            layout.node_types.push(TypeFiles {
                name: name.to_owned(),
                counts: counts.collect::<Result<_>>()?,
                labels: labels.as_deref().map(NumberGrid::read).transpose()?,
                raw: RawFolder::of_csv(&folder.join("node-feat").join(name)),
            });
        }
        Lines::for_each(&required(folder.join(RELATIONS))?, |line, _| {
            let names: Vec<_> = line
                .split(',')
                .map(|name| name.trim().trim_matches('"'))
                .collect();
            let (name, types) = layout.new_relation(&names)?;
            let key = names.join(JOINT);
            check_folder_name(&key)?;
            let mut raw = RawFolder::of_csv(&folder.join("relations").join(key));
            let counts = raw.counts("edge")?;
            layout.relations.push(RelationFiles {
                name,
                types,
                counts,
                raw,
            });
            Ok(())
        })?;
        Ok(layout)
    }

    /// Each kind of array has an archive, in which the keys are the types or relations.
    fn typed_archives(folder: &Path) -> Result<Self> {
        let mut layout = Self::typed();
        let mut node_arrays = regroup(folder, "node_")?;
        let mut edge_arrays = regroup(folder, "edge_")?;
        let label_path = folder.join("node-label.npz");
        let mut labels = label_path
            .is_file()
            .then(|| read_archive(&label_path))
            .transpose()?
            .unwrap_or_default();
        for (name, counts) in read_counts(&folder.join(TYPED_NODE_COUNTS))? {
            let labels = labels
                .numbers(&name)
                .map_err(|error| error.in_file(&label_path))?;
            let arrays = node_arrays.remove(&name).unwrap_or_default();
            layout.node_types.push(TypeFiles {
                name,
                counts,
                labels: labels
                    .map(|array| NumberGrid::from_array(&array, &label_path))
                    .transpose()?,
                raw: RawFolder::of_arrays(folder, arrays),
            });
        }
        for (key, counts) in read_counts(&folder.join(TYPED_EDGE_COUNTS))? {
            let (name, types) = layout.new_relation(&Vec::from_iter(key.split(JOINT)))?;
            let raw = RawFolder::of_arrays(folder, edge_arrays.remove(&key).unwrap_or_default());
            layout.relations.push(RelationFiles {
                name,
                types,
                counts,
                raw,
            });
        }
        let unused = node_arrays
            .keys()
            .chain(edge_arrays.keys())
            .map(String::as_str);
        if let Some(key) = unused.chain(labels.keys()).next() {
            bail!(
                Format,
                "there are arrays for {:?}, which has no count in {TYPED_NODE_COUNTS} or {TYPED_EDGE_COUNTS}",
                excerpt(key)
            );
        }
        Ok(layout)
    }

    /// The name and the positions of the types, from the three names of a relation that is not listed yet.
    fn new_relation(&self, names: &[&str]) -> Result<(String, [usize; 2])> {
        let &[src, name, dst] = names else {
            bail!(
                Format,
                "a relation needs a source type, a name and a destination type, but this is {:?}",
                excerpt(&names.join(","))
            );
        };
        let position = |wanted: &str| {
            let found = self
                .node_types
                .iter()
                .position(|nodes| nodes.name == wanted);
            found.ok_or_else(|| {
                error!(
                    Format,
                    "the node type {:?} has no count of nodes",
                    excerpt(wanted)
                )
            })
        };
        let types = [position(src)?, position(dst)?];
        ensure!(
            !self
                .relations
                .iter()
                .any(|own| own.types == types && own.name == name),
            Format,
            "the relation {:?} is listed twice",
            excerpt(name)
        );
        Ok((name.to_owned(), types))
    }
}

/// The arrays of all archives whose names start with `prefix`: for each type or relation, under a plain graph's keys.
fn regroup(folder: &Path, prefix: &str) -> Result<BTreeMap<String, NamedArrays>> {
    let mut groups = BTreeMap::<_, NamedArrays>::new();
    for file in file_names(folder) {
        let Some(stem) = file
            .strip_suffix(".npz")
            .filter(|stem| stem.starts_with(prefix))
        else {
            continue;
        };
        for (owner, array) in read_archive(&folder.join(&file))?.into_remaining() {
            groups
                .entry(owner)
                .or_default()
                .push(stem.trim_end_matches("_dict").to_owned(), array);
        }
    }
    Ok(groups)
}

/// For each type or relation, its count in each graph.
fn read_counts(path: &Path) -> Result<Vec<(String, Vec<usize>)>> {
    let mut arrays = read_archive(path)?;
    let keys: Vec<_> = arrays.keys().map(str::to_owned).collect();
    let counts = keys.into_iter().map(|key| {
        let counts = array_counts(&mut arrays, &key).map_err(|error| error.in_file(path))?;
        Ok((key, counts))
    });
    counts.collect()
}

/// A table with a column for each node type.
fn read_by_type(path: &Path, options: &ReadOptions) -> Result<Table> {
    let path = required(path.to_owned())?;
    let read = || {
        let table = Sheet::open_plain(&path, b',', options)?.into_table(&mut Vec::new())?;
        table
            .columns()
            .iter()
            .try_for_each(|column| check_folder_name(column.name()))?;
        Ok(table)
    };
    read().map_err(|error: sinew_storage::Error| error.in_file(&path))
}

/// The node types that a file such as `nodetype-has-label.csv` marks as true, if there is that file.
pub fn flagged_types(path: &Path, options: &ReadOptions) -> Result<Option<Vec<String>>> {
    if existing(path.to_owned()).is_none() {
        return Ok(None);
    }
    let mut names = Vec::new();
    for column in read_by_type(path, options)?.columns() {
        if column.quantities()?.first() == Some(&1.0) {
            names.push(column.name().to_owned());
        }
    }
    Ok(Some(names))
}

/// A name from a file must not lead out of the set's folder.
fn check_folder_name(name: &str) -> Result<()> {
    let steps: Vec<_> = Path::new(name).components().collect();
    ensure!(
        matches!(steps[..], [Component::Normal(_)]),
        Format,
        "{:?} cannot be the name of a folder",
        excerpt(name)
    );
    Ok(())
}
