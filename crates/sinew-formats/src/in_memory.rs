//! Graphs from tables and arrays in memory, by the rules for files.

use std::borrow::Borrow;

use sinew_io::internal::named_arrays;
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::Table;
use sinew_tensor::Tensor;

use crate::applicable::{self, Subject};
use crate::npy::Npy;
use crate::npz::NamedArrays;
use crate::read::{finish, listing_files, read_nodes};
use crate::{Format, GraphData, ReadOptions, edge_list, npz_graph};

impl GraphData {
    /// One graph from a table of edges and, if given, a table of nodes, as if both had been read from files.
    ///
    /// # Errors
    /// A blank or repeated id, an edge to a node that `nodes` lacks, an unknown column or a bad weight.
    pub fn from_tables(
        edges: &Table,
        nodes: Option<&Table>,
        options: &ReadOptions,
    ) -> Result<Self> {
        ensure!(
            nodes.is_none() || options.nodes.is_none(),
            Input,
            "a node table was given both in memory and as a file"
        );
        let has_node_table = nodes.is_some();
        applicable::check(
            options,
            Subject::in_memory(Format::EdgeList, has_node_table),
        )?;
        listing_files(options, || {
            let nodes = nodes.cloned().or(read_nodes(options)?);
            let mut graph_options = options.for_graphs();
            graph_options.presumes_one_set |= nodes.is_some();
            finish(
                edge_list::from_table(edges, &graph_options)?,
                nodes,
                options,
            )
        })
    }

    /// One graph or many from arrays under PyG's names, such as `edge_index`, `x` and `y`, as if they had been read
    /// from an `.npz` file.
    ///
    /// # Errors
    /// If there are no edges, or the arrays do not fit each other.
    ///
    /// ```
    /// # use sinew_formats::{GraphData, ReadOptions};
    /// # use sinew_tensor::Tensor;
    /// let arrays = [("edge_index", Tensor::new([[0, 1], [1, 2]])?), ("y", Tensor::new([0, 0, 1, 1])?)];
    /// let data = GraphData::from_arrays(arrays, &ReadOptions::new())?;
    /// assert_eq!((data.num_nodes(), data.num_edges()), (4, 2));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn from_arrays(
        arrays: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<Tensor>)>,
        options: &ReadOptions,
    ) -> Result<Self> {
        applicable::check(options, Subject::in_memory(Format::Npz, false))?;
        let mut named = NamedArrays::default();
        for (key, array) in named_arrays(arrays)? {
            named.push(key, Ok(Npy::Numbers(array)));
        }
        listing_files(options, || {
            let mut draft = npz_graph::from_arrays(named, "the arrays".as_ref())?;
            draft.repeats_are_events = false;
            finish(draft, read_nodes(options)?, options)
        })
    }
}
