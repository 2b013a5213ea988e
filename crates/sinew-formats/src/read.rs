//! Reading graphs in any format, with the files that the options add.

use std::path::{Path, PathBuf};

use sinew_storage::internal::bail;
use sinew_storage::{Error, Result};
use sinew_table::internal::{Draft, TableExt, ids};
use sinew_table::{Role, Table};

use crate::applicable::{self, Subject};
use crate::data::GraphDataExt;
use crate::dense::DenseFile;
use crate::detect::locate;
use crate::{
    Format, GraphData, ReadOptions, TypedData, bags, dgl, edge_list, files, graphml, matrix,
    matrix_market, node_link, node_table, npz_graph, ogb, planetoid, reading, trees, tu,
};

/// Reads one graph or many from a file or a folder, in any [`Format`].
///
/// # Errors
/// Whatever is wrong with the files, with file and line. Where a file can be read in two ways, the message names the
/// option that settles it.
///
/// ```
/// # use sinew_formats::{ReadOptions, read_graphs};
/// # let folder = tempfile::tempdir()?;
/// let edges = folder.path().join("edges.csv");
/// let users = folder.path().join("users.csv");
/// std::fs::write(&edges, "from,to\nann,bo\n")?;
/// std::fs::write(&users, "user;spend\nbo;1,5\nann;2\ncy;NA\n")?;
///
/// let data = read_graphs(&edges, &ReadOptions::new().nodes(&users))?;
/// assert_eq!((data.num_nodes(), data.num_edges()), (3, 1));
/// assert_eq!(data.nodes().column("spend")?.numbers()?[..2], [1.5, 2.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn read_graphs(path: impl AsRef<Path>, options: &ReadOptions) -> Result<GraphData> {
    let path = path.as_ref();
    let read = || {
        let (format, path) = format_and_place(path, options)?;
        applicable::check(options, Subject::of_file(format, &path, options))?;
        if format == Format::Partition {
            return GraphData::read_partition(&path, options);
        }
        let nodes = read_nodes(options)?;
        finish(
            read_draft(format, &path, nodes.as_ref(), options)?,
            nodes,
            options,
        )
    };
    listing_files(options, read).map_err(|error| error.in_file(path))
}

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
        applicable::check(options, Subject::TypedGraphs)?;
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
    let (mut data, files) =
        reading::scope(options.encoding.as_deref(), read).map_err(|error| error.in_file(path))?;
    data.files = files;
    Ok(data)
}

/// Reads pairs of nodes of `data` from an edge list, such as the links to score.
///
/// The result has the nodes of `data`, and a directed edge for each row, in their order. Its ends are the columns
/// that are named like those of `data`, if there are such. Of the options, those about how a table is written apply.
///
/// # Errors
/// As [`read_graphs`], and if an id is not in `data`.
pub fn read_pairs(
    path: impl AsRef<Path>,
    data: &GraphData,
    options: &ReadOptions,
) -> Result<GraphData> {
    let path = path.as_ref();
    let mut pair_options = ReadOptions {
        edge_header: options.edge_header,
        comments: options.comments,
        encoding: options.encoding.clone(),
        preferred_ends: data.0.end_names.clone(),
        ..options
            .tables_alone()
            .directed(true)
            .node_types(data.type_names())
    };
    if data.type_names().is_empty() {
        pair_options = pair_options.node_types(["node"]);
    }
    let read = || {
        let nodes = Table::new(
            [data.node_ids()]
                .into_iter()
                .chain(data.node_types())
                .cloned(),
        )?;
        let mut draft = edge_list::read(path, Some(&nodes), &pair_options)?;
        draft.join_graph(nodes)?;
        GraphData::from_draft(draft, &pair_options)
    };
    listing_files(&pair_options, read).map_err(|error| error.in_file(path))
}

/// The format that the options name or the data shows, and where the data really is.
fn format_and_place(path: &Path, options: &ReadOptions) -> Result<(Format, PathBuf)> {
    let of_table = options.table(path).map(|_| Format::EdgeList);
    options
        .format
        .or(of_table)
        .map_or_else(|| locate(path), |format| Ok((format, path.to_owned())))
}

/// Calls `read` with the encoding of the options, and notes in its result which files it opened.
pub fn listing_files(
    options: &ReadOptions,
    read: impl FnOnce() -> Result<GraphData>,
) -> Result<GraphData> {
    let (mut data, files) = reading::scope(options.encoding.as_deref(), read)?;
    if data.partition_digest().is_none() {
        reading::check_same_on_all(&options.ranks, &files)?;
    }
    data.0.files = files;
    Ok(data)
}

/// The node table that the options name, with the warnings about it.
pub fn read_nodes(options: &ReadOptions) -> Result<Option<Table>> {
    let read = |path| {
        let mut warnings = Vec::new();
        Ok(node_table::read(path, options, &mut warnings)?.with_warnings(warnings))
    };
    options.nodes.as_deref().map(read).transpose()
}

fn read_draft(
    format: Format,
    path: &Path,
    nodes: Option<&Table>,
    options: &ReadOptions,
) -> Result<Draft> {
    let mut draft = match format {
        Format::EdgeList => match &options.smiles {
            Some(column) => read_molecules(path, column, options),
            None => edge_list::read(path, nodes, options),
        },
        Format::Matrix => matrix::read(path, options),
        Format::MatrixMarket => matrix_market::read(path, options),
        Format::Tu => tu::read(path),
        Format::Ogb => ogb::read(path, options)?.into_plain(),
        Format::Trees => trees::read(path),
        Format::Native => sinew_io::load_from::<GraphData>(files::open_bytes(path)?)
            .map(|data| Draft::from(data.0)),
        Format::GraphMl => graphml::read(path),
        Format::NodeLink => node_link::read(path),
        Format::Npz => npz_graph::read(path, options),
        Format::Planetoid => planetoid::read(path),
        Format::Dgl => dgl::read(path, options)?.into_plain(),
        Format::Partition => unreachable!("a partition holds a finished graph"),
    }?;
    // These formats store arrays, in which an edge that is there twice is one edge.
    if matches!(
        format,
        Format::MatrixMarket | Format::Npz | Format::Planetoid | Format::Tu | Format::Ogb
    ) {
        draft.repeats_are_events = false;
    }
    Ok(draft)
}

#[cfg_attr(not(feature = "smiles"), allow(unused_variables))]
fn read_molecules(path: &Path, column: &str, options: &ReadOptions) -> Result<Draft> {
    #[cfg(feature = "smiles")]
    return crate::molecules::read(path, column, options);
    #[cfg(not(feature = "smiles"))]
    bail!(
        Unsupported,
        "reading molecules needs Sinew's feature `smiles`"
    )
}

/// Joins the node table and the files of features, and applies the other options.
pub fn finish(
    mut draft: Draft,
    mut nodes: Option<Table>,
    options: &ReadOptions,
) -> Result<GraphData> {
    let graph_options = options.for_graphs();
    let dense = options
        .dense
        .as_deref()
        .map(|path| DenseFile::read(path, options));
    let mut dense = dense.transpose()?;
    if let Some(dense) = dense
        .as_ref()
        .filter(|_| draft.is_edge_list && nodes.is_none())
    {
        nodes = Some(dense.numbered_nodes(draft.node_ids())?);
    }
    let nodes_are_implied = draft.is_edge_list && nodes.is_none();
    if let Some(mut table) = nodes {
        let in_file = |error| options.nodes.iter().fold(error, Error::in_file);
        let id_column = draft
            .find_id_column(&table, &graph_options)
            .map_err(in_file)?;
        if let Some(path) = &options.nodes {
            draft.warnings.extend_from_slice(table.warnings());
            table = node_table::footer::remove(table, id_column, path, &mut draft)?;
        }
        if let Some(dense) = dense.take() {
            dense.add_to(&mut table, id_column)?;
        }
        draft
            .join(table.with_warnings(Vec::new()), id_column, &graph_options)
            .map_err(in_file)?;
    }
    if let Some(dense) = dense {
        let columns = draft.nodes.columns();
        let id_column = columns.iter().position(|it| it.role() == Some(Role::Id));
        dense.add_to(&mut draft.nodes, id_column.expect("nodes have ids"))?;
    }
    if let Some(path) = &options.sparse {
        let bags = bags::read(
            path,
            ids(&draft.nodes),
            nodes_are_implied,
            &ReadOptions {
                spill: None,
                ..options.clone()
            },
            &mut draft.warnings,
        );
        draft
            .nodes
            .push(bags.map_err(|error| error.in_file(path))?)?;
    }
    GraphData::from_draft(draft, options)
}
