//! Reading graphs in any format, with the files that the options add.

use std::path::Path;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_table::Table;
use sinew_table::internal::{Draft, TableExt, ids};

use crate::detect::locate;
use crate::{
    Format, GraphData, ReadOptions, bags, dgl, edge_list, graphml, matrix_market, node_link,
    node_table, npz_graph, ogb, planetoid, reading, text, trees, tu,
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
    listing_files(options, || {
        finish(read_draft(path, options)?, None, options)
    })
    .map_err(|error| error.in_file(path))
}

/// Calls `read` with the encoding of the options, and notes in its result which files it opened.
pub fn listing_files(
    options: &ReadOptions,
    read: impl FnOnce() -> Result<GraphData>,
) -> Result<GraphData> {
    let (mut data, files) = reading::scope(options.encoding.as_deref(), read)?;
    data.0.files = files;
    Ok(data)
}

fn read_draft(path: &Path, options: &ReadOptions) -> Result<Draft> {
    let (format, path) = &options
        .format
        .map_or_else(|| locate(path), |format| Ok((format, path.to_owned())))?;
    ensure!(
        options.graph.ends.is_none() || *format == Format::EdgeList,
        Input,
        "--ends is for edge lists, and this is {format}"
    );
    match format {
        Format::EdgeList => edge_list::read(path, options),
        Format::MatrixMarket => matrix_market::read(path, options),
        Format::Tu => tu::read(path),
        Format::Ogb => ogb::read(path, options),
        Format::Trees => trees::read(path),
        Format::Native => sinew_io::load_from::<GraphData>(text::open_bytes(path)?)
            .map(|data| Draft::from(data.0)),
        Format::GraphMl => graphml::read(path),
        Format::NodeLink => node_link::read(path),
        Format::Npz => npz_graph::read(path),
        Format::Planetoid => planetoid::read(path),
        Format::Dgl => dgl::read(path, options),
    }
}

/// Applies the options. `nodes` is a node table that is in memory already.
pub fn finish(mut draft: Draft, nodes: Option<Table>, options: &ReadOptions) -> Result<GraphData> {
    let nodes_are_implied = draft.is_edge_list && nodes.is_none() && options.nodes.is_none();
    match (nodes, &options.nodes) {
        (Some(_), Some(_)) => {
            bail!(Input, "a node table was given both in memory and as a file")
        }
        (Some(table), None) => draft.join(table, false, &options.graph)?,
        (None, Some(path)) => {
            let (table, has_header) = node_table::read(path, options, &mut draft.warnings)?;
            let table = node_table::without_totals(
                table,
                path,
                ids(&draft.nodes),
                options,
                &mut draft.warnings,
            )?;
            draft
                .join(table, has_header, &options.graph)
                .map_err(|error| error.in_file(path))?;
        }
        (None, None) => {}
    }
    if let Some(path) = &options.sparse {
        let bags = bags::read(
            path,
            ids(&draft.nodes),
            nodes_are_implied,
            options,
            &mut draft.warnings,
        );
        draft
            .nodes
            .push(bags.map_err(|error| error.in_file(path))?)?;
    }

    draft.finish(&options.graph).map(GraphData)
}
