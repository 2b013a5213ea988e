//! How to read a data set.

use std::path::PathBuf;

use sinew_table::internal::{GraphOptions, Notation};

use crate::Format;

/// How [`read_graphs`](crate::read_graphs) reads a data set. Errors name an option by its flag in
/// the `sinew` program.
///
/// A column is given by its name in any letter case, or by its position from 1.
///
/// ```
/// # use sinew_formats::ReadOptions;
/// let options = ReadOptions::new().ends("from", "to").weight("amount").directed(true).nodes("users.csv");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReadOptions {
    pub(crate) graph: GraphOptions,
    pub(crate) format: Option<Format>,
    pub(crate) nodes: Option<PathBuf>,
    pub(crate) sparse: Option<PathBuf>,
    pub(crate) encoding: Option<String>,
    pub(crate) edge_header: Option<bool>,
    pub(crate) node_header: Option<bool>,
    pub(crate) notation: Option<Notation>,
}

impl ReadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The format (`--format`). By default it is [detected](Format::detect).
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// The two id columns of an edge list (`--ends`). By default they are the first two.
    pub fn ends(mut self, src: impl Into<String>, dst: impl Into<String>) -> Self {
        self.graph.ends = Some([src.into(), dst.into()]);
        self
    }

    /// The id columns to use if [`ends`](Self::ends) is not set and the edge list's header has both names. It lets a
    /// model find the columns that it was trained on, wherever they stand.
    pub fn prefer_ends(mut self, src: impl Into<String>, dst: impl Into<String>) -> Self {
        self.graph.preferred_ends = Some([src.into(), dst.into()]);
        self
    }

    /// The column of edge weights (`--weight`), which may have no blank. By default edges have no weight.
    pub fn weight(mut self, column: impl Into<String>) -> Self {
        self.graph.weight = Some(column.into());
        self
    }

    /// Keeps direction and parallel edges (`--directed`), or merges all edges between two nodes into one with their
    /// mean weight (`--undirected`). The default is what the file declares, else undirected.
    pub fn directed(mut self, directed: bool) -> Self {
        self.graph.directed = Some(directed);
        self
    }

    /// Keeps every edge as the file lists it, even in an undirected graph.
    pub fn as_listed(mut self, as_listed: bool) -> Self {
        self.graph.as_listed = as_listed;
        self
    }

    /// A table of nodes (`--nodes`), joined by id. The nodes are then its rows, in its order.
    pub fn nodes(mut self, path: impl Into<PathBuf>) -> Self {
        self.nodes = Some(path.into());
        self
    }

    /// The id column of the node table (`--id`). By default it is the first.
    pub fn id(mut self, column: impl Into<String>) -> Self {
        self.graph.id = Some(column.into());
        self
    }

    /// The id column to use if [`id`](Self::id) is not set and the node table has a column of this name.
    pub fn prefer_id(mut self, name: impl Into<String>) -> Self {
        self.graph.preferred_id = Some(name.into());
        self
    }

    /// Bags of node features (`--sparse`): JSON of id to list, or rows `id,feature[,value]`. They become the last
    /// node column, `sparse`.
    pub fn sparse(mut self, path: impl Into<PathBuf>) -> Self {
        self.sparse = Some(path.into());
        self
    }

    /// The encoding of text files, such as `windows-1252`. By default it is UTF-8.
    pub fn encoding(mut self, label: impl Into<String>) -> Self {
        self.encoding = Some(label.into());
        self
    }

    /// Whether the edge list has a header row (`--header=edges`, `--no-header=edges`). By default it has one if it
    /// is a `.csv` or `.tsv` file whose first ids are not numbers.
    pub fn edge_header(mut self, present: bool) -> Self {
        self.edge_header = Some(present);
        self
    }

    /// Whether the node table has a header row (`--header=nodes`, `--no-header=nodes`). By default a `.csv` or `.tsv`
    /// file has one unless its first row is all numbers, and any other has one unless that row holds a number.
    pub fn node_header(mut self, present: bool) -> Self {
        self.node_header = Some(present);
        self
    }

    /// Whether tables write `1.234,5` (`--decimal comma`) or `1,234.5` (`--decimal point`). By default each column
    /// shows it, or is an error.
    pub fn decimal_comma(mut self, comma: bool) -> Self {
        self.notation = Some(if comma {
            Notation::Comma
        } else {
            Notation::Point
        });
        self
    }
}
