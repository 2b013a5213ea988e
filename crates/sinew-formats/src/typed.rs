//! Graphs with several node types and relations, as a file describes them.

pub mod draft;

use std::ops::Range;
use std::path::{Path, PathBuf};

use sinew_index::internal::{End, ends};
use sinew_index::{ByName, TypedIndex};
use sinew_storage::Result;
use sinew_storage::internal::{bail, error, out_of_range};
use sinew_table::Table;
use sinew_table::internal::TableExt;
use sinew_tensor::Tensor;

use crate::read::format_and_place;
use crate::{Format, ReadOptions, dgl, ogb, reading};

/// Reads graphs with any number of node types and relations: a file of DGL's `save_graphs`, a folder of DGL's
/// `CSVDataset`, or a folder of OGB.
///
/// Edges keep their direction, and none are merged. Of the options, those about how a table is written apply.
///
/// # Errors
/// Whatever is wrong with the files; another format; or an option that has no meaning here, such as `weight`.
///
/// ```
/// # use sinew_formats::{ReadOptions, read_typed_graphs};
/// # let folder = tempfile::tempdir()?;
/// # let write = |name, text| std::fs::write(folder.path().join(name), text);
/// write("meta.yaml", "
/// node_data: [{file_name: users.csv, ntype: user}, {file_name: items.csv, ntype: item}]
/// edge_data: [{file_name: buys.csv, etype: [user, buys, item]}]")?;
/// write("users.csv", "node_id\nann\nbo\n")?;
/// write("items.csv", "node_id,price\ntea,3\n")?;
/// write("buys.csv", "src_id,dst_id\nbo,tea\n")?;
///
/// let shop = read_typed_graphs(folder.path(), &ReadOptions::new())?;
/// assert_eq!(shop.index().relation("buys")?.src(), [1]);
/// assert_eq!(shop.nodes("item")?.column("price")?.numbers()?, [3.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn read_typed_graphs(path: impl AsRef<Path>, options: &ReadOptions) -> Result<TypedData> {
    let path = path.as_ref();
    let read = || {
        check_options(options)?;
        let draft = match format_and_place(path, options)? {
            (Format::Dgl, place) => dgl::read(&place, options),
            (Format::Ogb, place) => ogb::read(&place, options),
            (format, _) => bail!(
                Unsupported,
                "typed graphs are read from the formats dgl and ogb, and this is {format}"
            ),
        };
        draft?.into_typed(options)
    };
    let (data, files) =
        reading::scope(options.encoding.as_deref(), read).map_err(|error| error.in_file(path))?;
    Ok(TypedData { files, ..data })
}

/// Refuses the options that would otherwise be passed over in silence.
fn check_options(options: &ReadOptions) -> Result<()> {
    let for_plain_graphs = [
        ("nodes", options.nodes.is_some()),
        ("id", options.id.is_some()),
        ("unlisted", options.unlisted.is_some()),
        ("ends", options.ends.is_some()),
        ("node_types", options.node_types.is_some()),
        ("weight", options.weight.is_some()),
        ("relation", options.relation.is_some()),
        ("time", options.time.is_some()),
        ("sparse", options.sparse.is_some()),
        ("directed", options.directed == Some(false)),
    ];
    match for_plain_graphs.into_iter().find(|&(_, is_set)| is_set) {
        Some((name, _)) => Err(error!(Input, "it does not apply to typed graphs").in_option(name)),
        None => Ok(()),
    }
}

/// One typed graph or many, with a table for each node type and each relation. See [`read_typed_graphs`].
///
/// The nodes of a type, and the edges of a relation, are numbered through all graphs, one graph after another. A column
/// that only some graphs have is blank in the others.
#[derive(Clone, Debug)]
pub struct TypedData {
    index: TypedIndex,
    /// In the order of the schema's node types.
    nodes: Vec<GroupedRows>,
    /// In the order of the schema's relations.
    edges: Vec<GroupedRows>,
    graphs: Table,
    other_arrays: ByName<Tensor>,
    files: Vec<PathBuf>,
    warnings: Vec<String>,
}

impl TypedData {
    /// The node types, the relations and the edges of all graphs. It has no times: set them from a column.
    pub fn index(&self) -> &TypedIndex {
        &self.index
    }

    /// A row for each node of a type. The ids are one of its columns.
    ///
    /// # Errors
    /// If there is no such type, with the types that exist.
    pub fn nodes(&self, node_type: &str) -> Result<&Table> {
        Ok(&self.nodes[self.index.schema().type_position(node_type)?].table)
    }

    /// A row for each edge of a relation, which is given by its key, or by its name if no other shares that.
    ///
    /// # Errors
    /// If there is no such relation, with the relations that exist.
    pub fn edges(&self, relation: &str) -> Result<&Table> {
        Ok(&self.edges[self.index.schema().relation_position(relation)?].table)
    }

    /// A row for each graph. The ids are one of its columns.
    pub fn graphs(&self) -> &Table {
        &self.graphs
    }

    /// The number of graphs.
    pub fn num_graphs(&self) -> usize {
        self.graphs.num_rows()
    }

    /// One of the graphs, with its nodes numbered from 0. It has every node type, relation and column of the whole.
    ///
    /// # Errors
    /// If there is no such graph.
    pub fn graph(&self, graph: usize) -> Result<Self> {
        if graph >= self.num_graphs() {
            return Err(out_of_range("graph", graph, self.num_graphs()));
        }
        let graph = graph as u32;
        let schema = self.index.schema();
        let mut index = TypedIndex::new();
        for (name, nodes) in schema.node_types().iter().zip(&self.nodes) {
            index.add_node_type(name, nodes.span(graph).len())?;
        }
        for ((relation, whole), edges) in self.index.relations().zip(&self.edges) {
            let local = |end, node_type| -> Result<Vec<u32>> {
                let first = self.nodes[schema.type_position(node_type)?]
                    .span(graph)
                    .start;
                let nodes = &ends(whole, end)[edges.span(graph)];
                Ok(nodes.iter().map(|node| node - first as u32).collect())
            };
            let src = local(End::Src, relation.src_type())?;
            let dst = local(End::Dst, relation.dst_type())?;
            index.add_relation(relation.clone(), src, dst)?;
        }
        let cut = |sets: &[GroupedRows]| -> Result<Vec<_>> {
            sets.iter().map(|rows| rows.of_graph(graph)).collect()
        };
        Ok(Self {
            index,
            nodes: cut(&self.nodes)?,
            edges: cut(&self.edges)?,
            graphs: self.graphs.take(&[graph])?,
            other_arrays: ByName::new(),
            files: self.files.clone(),
            warnings: Vec::new(),
        })
    }

    /// What DGL saved among its `labels` that has no row for each graph or node, and so is in no table.
    pub fn other_arrays(&self) -> &ByName<Tensor> {
        &self.other_arrays
    }

    /// Every file that was read for it.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// What the reader noticed and let pass, as sentences for the user.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// A table whose rows are sorted by their graph.
#[derive(Clone, Debug)]
struct GroupedRows {
    table: Table,
    graph_of: Vec<u32>,
}

impl GroupedRows {
    fn span(&self, graph: u32) -> Range<usize> {
        let start = self.graph_of.partition_point(|&own| own < graph);
        start..self.graph_of.partition_point(|&own| own <= graph)
    }

    fn of_graph(&self, graph: u32) -> Result<Self> {
        let rows: Vec<_> = self.span(graph).map(|row| row as u32).collect();
        Ok(Self {
            table: self.table.take(&rows)?,
            graph_of: vec![0; rows.len()],
        })
    }
}
