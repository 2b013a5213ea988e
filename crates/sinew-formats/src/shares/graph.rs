//! One graph as shares: each has a file with some rows of the node table, and one with the edges of those nodes.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_collective::Ranks;
use sinew_index::internal::from_parts;
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_table::internal::{ColumnExt, Digest, Graphs, Origin, Owners, TableExt, same_name};
use sinew_table::{DataColumn, Role, Table};

use super::edges::{Edges, EdgesByShare};
use super::{Contents, FileKind, Folder, FolderWriter, check_agrees};
use crate::ReadOptions;

/// All of a graph but the rows of its nodes and edges.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GraphManifest {
    pub num_nodes: usize,
    pub num_edges: usize,
    /// The nodes in each share but the last.
    share_size: usize,
    /// The digest of the edges' ends, which no rank could compute alone.
    pub structure: u64,
    /// No rows, with all of the columns. Only here do sparse features have their names.
    nodes: Table,
    /// No edges, with all of the columns.
    edges: EdgeFile,
    graphs: Table,
    directed: bool,
    trees: bool,
    type_names: Vec<String>,
    end_names: Option<[String; 2]>,
    end_positions: Option<[usize; 2]>,
    merged: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "PartitionEdges")]
struct EdgeFile {
    edges: Edges,
    /// The same before merging, if that lost any cells.
    as_listed: Option<Edges>,
}

/// Writes the shares of a graph, and calls `wrote` after each.
pub fn write(
    writer: &mut FolderWriter,
    graph: &Graphs,
    as_listed: Option<&Graphs>,
    share_size: usize,
    mut wrote: impl FnMut(usize) -> Result<()>,
) -> Result<Contents> {
    let edges = EdgesByShare::new(graph, share_size)?;
    let as_listed = as_listed
        .map(|graph| EdgesByShare::new(graph, share_size))
        .transpose()?;
    let num_nodes = graph.nodes.num_rows();
    let shares = Owners::new(&Ranks::alone(), share_size).shares(num_nodes);
    for (share, nodes) in shares.enumerate() {
        let rows = Vec::from_iter(nodes.map(|node| node as u32));
        let cells = |column: &DataColumn| {
            let values = column.read_rows(&rows)?.into_values();
            Ok(column.with_values(values.without_names()))
        };
        writer.write(FileKind::Nodes, share, &map_columns(&graph.nodes, cells)?)?;
        let file = EdgeFile {
            edges: edges.of_share(share)?,
            as_listed: as_listed
                .as_ref()
                .map(|it| it.of_share(share))
                .transpose()?,
        };
        writer.write(FileKind::Edges, share, &file)?;
        wrote(share + 1)?;
    }
    Ok(Contents::Graph(Box::new(GraphManifest {
        num_nodes,
        num_edges: graph.edges.num_rows(),
        share_size,
        structure: Digest::of_structure(&graph.index),
        nodes: map_columns(&graph.nodes, |column| column.read_rows(&[]))?,
        edges: EdgeFile {
            edges: edges.none()?,
            as_listed: as_listed.map(|it| it.none()).transpose()?,
        },
        graphs: graph.graphs.clone(),
        directed: graph.directed,
        trees: graph.trees,
        type_names: graph.type_names.clone(),
        end_names: graph.end_names.clone(),
        end_positions: graph.end_positions,
        merged: graph.merged,
    })))
}

fn map_columns(table: &Table, change: impl Fn(&DataColumn) -> Result<DataColumn>) -> Result<Table> {
    Table::new(
        table
            .columns()
            .iter()
            .map(change)
            .collect::<Result<Vec<_>>>()?,
    )
}

/// The partition of a graph, open for reading.
#[derive(Debug)]
pub struct GraphFolder {
    pub folder: Folder,
    pub manifest: GraphManifest,
}

/// The edges that one rank has read, as a graph on all nodes.
pub struct ReadEdges {
    pub graph: Graphs,
    /// The same before merging. It is read only with all edges.
    pub as_listed: Option<Graphs>,
    /// `None` if these are all edges.
    pub subset: Option<EdgeSubset>,
}

/// What only the whole graph shows of some of its edges.
#[derive(Debug)]
pub struct EdgeSubset {
    pub ids: Arc<[u32]>,
    pub seconds: Option<Vec<f64>>,
}

impl GraphFolder {
    pub fn new(folder: Folder, options: &ReadOptions) -> Result<Self> {
        let Contents::Graph(manifest) = folder.contents() else {
            bail!(
                Input,
                "this is the partition of a database, where a graph is needed"
            );
        };
        let mut manifest = GraphManifest::clone(manifest);
        let num_files = folder.manifest.checksums.len();
        let fits = manifest.share_size > 0
            && manifest.share_size <= manifest.num_nodes
            && manifest.num_nodes < u32::MAX as usize
            && 2 * manifest.num_nodes.div_ceil(manifest.share_size) == num_files;
        ensure!(
            fits,
            Format,
            "the partition does not list a share for each node"
        );
        if let (Some([name]), [] | [_]) = (options.node_types.as_deref(), &manifest.type_names[..])
        {
            manifest.type_names = vec![name.clone()];
        }
        Ok(Self { folder, manifest })
    }

    /// Who holds which nodes, if these ranks share them.
    pub fn owners(&self, ranks: &Ranks) -> Owners {
        Owners::new(ranks, self.manifest.share_size)
    }

    /// The number and the nodes of each share of this rank.
    fn own_shares(&self, owners: &Owners) -> impl Iterator<Item = (usize, Range<usize>)> {
        let shares = owners.shares(self.manifest.num_nodes).enumerate();
        shares.filter(|(_, nodes)| owners.owns(nodes.start))
    }

    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    /// The whole node table.
    pub fn read_all_nodes(&self) -> Result<Table> {
        self.read_nodes(&self.owners(&Ranks::alone()), Origin::new(self.path()))
    }

    /// The rows of the nodes that this rank owns.
    pub fn read_nodes(&self, owners: &Owners, origin: Origin) -> Result<Table> {
        let mut own = self.manifest.nodes.take(&[])?;
        own.reserve(self.own_shares(owners).map(|(_, nodes)| nodes.len()).sum())?;
        for (share, nodes) in self.own_shares(owners) {
            let rows: Table = self.folder.load(FileKind::Nodes, share)?;
            ensure!(
                rows.num_rows() == nodes.len(),
                Format,
                "share {share} does not have a row for each of its nodes"
            );
            own.append(&rows)?;
        }
        self.folder.apply_conventions(&mut own);
        let origin = Arc::new(origin);
        map_columns(&own, |column| {
            Ok(column.clone().with_origin(origin.clone()))
        })
    }

    /// The graph on `nodes` that has every edge with an end that this rank holds.
    pub fn read_edges(&self, nodes: &Table, owners: &Owners) -> Result<ReadEdges> {
        let EdgeFile {
            mut edges,
            as_listed,
        } = self.manifest.edges.clone();
        let mut as_listed = as_listed.filter(|_| owners.is_alone());
        for layout in [&edges].into_iter().chain(&as_listed) {
            layout.check_is_like(layout)?;
        }
        for (share, nodes) in self.own_shares(owners) {
            let file: EdgeFile = self.folder.load(FileKind::Edges, share)?;
            edges.add_share(&file.edges, &nodes, owners)?;
            if let Some((edges, more)) = as_listed.as_mut().zip(file.as_listed) {
                edges.add_share(&more, &nodes, owners)?;
            }
        }
        let mut edges = edges.sorted()?;
        let subset = (!owners.is_alone()).then(|| EdgeSubset {
            ids: std::mem::take(&mut edges.ids).into(),
            seconds: edges.seconds.take(),
        });
        let origin = match &subset {
            Some(subset) => Origin::of_rows(&self.folder.path, subset.ids.clone()),
            None => Origin::new(&self.folder.path),
        };
        let origin = Arc::new(origin);
        let as_listed = as_listed.map(|edges| self.graph(nodes, edges.sorted()?, &origin));
        Ok(ReadEdges {
            as_listed: as_listed.transpose()?,
            graph: Graphs {
                merged: self.manifest.merged,
                ..self.graph(nodes, edges, &origin)?
            },
            subset,
        })
    }

    fn graph(&self, nodes: &Table, mut edges: Edges, origin: &Arc<Origin>) -> Result<Graphs> {
        let manifest = &self.manifest;
        let num_nodes = nodes.num_rows();
        let mut ends = edges.src.iter().chain(&edges.dst);
        ensure!(
            ends.all(|&node| (node as usize) < num_nodes),
            Format,
            "an edge of the partition ends at no node"
        );
        self.folder.apply_conventions(&mut edges.table);
        for column in edges.table.columns_mut() {
            column.set_origin(origin.clone());
        }
        let graph = Graphs {
            starts: vec![[0, 0], [num_nodes, edges.src.len()]],
            index: from_parts(num_nodes, num_nodes, false, edges.src, edges.dst)?,
            nodes: nodes.clone(),
            edges: edges.table,
            graphs: manifest.graphs.clone(),
            directed: manifest.directed,
            trees: manifest.trees,
            counts: edges.counts,
            type_names: manifest.type_names.clone(),
            smiles: None,
            end_names: manifest.end_names.clone(),
            end_positions: manifest.end_positions,
            merged: 0,
            warnings: Vec::new(),
            files: Vec::new(),
        };
        graph.check()?;
        Ok(graph)
    }
}

/// Refuses options that would have made another graph of the files that were partitioned.
pub fn check_options(graph: &Graphs, options: &ReadOptions) -> Result<()> {
    let is_of_edges = |name: &str, role| matches!(graph.select_edge_columns(name).as_deref(), Ok([column]) if column.role() == Some(role));
    let is_of_nodes = |name: &str, role| {
        graph
            .nodes
            .column(name)
            .is_ok_and(|it| it.role() == Some(role))
    };
    for (option, name, role) in [
        ("weight", &options.weight, Role::Weight),
        ("relation", &options.relation, Role::Relation),
        ("time", &options.time, Role::Time),
    ] {
        if let Some(name) = name {
            check_agrees(
                option,
                name,
                is_of_edges(name, role) || is_of_nodes(name, role),
            )?;
        }
    }
    if let Some(names) = &options.node_types {
        let mut pairs = names.iter().zip(&graph.type_names);
        let agree = names.len() == graph.type_names.len() && pairs.all(|(a, b)| same_name(a, b));
        check_agrees("node_types", names.join(","), agree)?;
    }
    let directed = options.directed.unwrap_or(graph.directed);
    check_agrees("directed", directed, directed == graph.directed)
}
