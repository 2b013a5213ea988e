//! How to read a data set.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sinew_collective::Ranks;
use sinew_options::internal::{OptionType, options};
use sinew_options::{Declaration, OptionValue};
use sinew_table::internal::{Conventions, GraphOptions, Merging, Notation};
use sinew_table::{DatabaseSchema, Table, UnlistedNodes};

use crate::Format;
use crate::spill::Spill;

options! {
    /// How [`read_graphs`](crate::read_graphs) reads a data set.
    ///
    /// Clean files need none of these. Where a file can be read in two ways, the error names the option that settles
    /// it. A column is given by its name in any letter case, or by its position from 1. An option that does not apply to
    /// the data, such as `id` without a node table, is an error.
    ///
    /// ```
    /// # use sinew_formats::ReadOptions;
    /// let options = ReadOptions::new().ends("from", "to").weight("amount").directed(true).nodes("users.csv");
    /// ```
    pub struct ReadOptions {
        /// The node table (default: the nodes are those in the edges).
        ///
        /// It is joined by id. The nodes are then its rows, in its order.
        nodes: PathBuf = |path: impl Into<PathBuf>| path.into() => Declaration::path(),
        /// The id column of the node table, or of a table of molecules (default: the first that holds the graph's ids).
        id: String = |column: impl Into<String>| column.into() => column(),
        /// What to do with nodes that the node table lacks (default: they are an error).
        unlisted: UnlistedNodes => Declaration::choice(UnlistedNodes::ALL).placeholder("ACTION"),
        /// The edge table's two id columns (default: as names and cells show, else the first two).
        ends: Vec<String> = |src: impl Into<String>, dst: impl Into<String>| vec![src.into(), dst.into()]
            => Declaration::text().list().placeholder("A,B"),
        /// The types of the two ends, each with its own ids; one name says that they share them.
        node_types: Vec<String> = |names: impl IntoIterator<Item: Into<String>>| texts(names)
            => Declaration::text().list().placeholder("A,B"),
        /// The column of edge weights.
        ///
        /// It may have no blank. By default edges have no weight.
        weight: String = |column: impl Into<String>| column.into() => column(),
        /// The column of edge types. Edges of different types are never merged.
        relation: String = |column: impl Into<String>| column.into() => column(),
        /// The time of each edge or node: dates, Unix seconds or other numbers.
        ///
        /// Training then splits by time, and a row sees only what is earlier. Edges are never merged.
        time: String = |column: impl Into<String>| column.into() => column(),
        /// The column of SMILES in a table with a row for each molecule.
        ///
        /// Each becomes a graph of atoms and bonds, with the features of the Open Graph Benchmark. It needs the cargo
        /// feature `smiles`.
        smiles: String = |column: impl Into<String>| column.into() => column(),
        /// Bags of node features: JSON of id to list, a column of lists, or rows of id, feature and perhaps value.
        ///
        /// They become the last node column, `sparse`.
        sparse: PathBuf = |path: impl Into<PathBuf>| path.into() => Declaration::path(),
        /// A .npy file with a row of features for each node: in the order of the node table, or else by ids from 0.
        ///
        /// It becomes the node column `dense`.
        dense: PathBuf = |path: impl Into<PathBuf>| path.into() => Declaration::path(),
        /// Keep direction and parallel edges, which are otherwise merged (default: what the file declares, else undirected).
        ///
        /// A merged edge has the mean weight.
        directed: bool => Declaration::toggle(),
        /// The labels that mean "no label"; `none` leaves only the empty cell (default: NA, NaN, null and the like).
        unlabelled: Vec<String> = |values: impl IntoIterator<Item: Into<String>>| texts(values)
            => Declaration::text().list().placeholder("VALUES"),
        /// The format (default: by the extension, or by the folder's files).
        format: Format => Declaration::choice(Format::ALL).placeholder("NAME"),
        /// The encoding of text files, such as windows-1252 (default: UTF-8).
        encoding: String = |label: impl Into<String>| label.into() => Declaration::text().placeholder("LABEL"),
        /// The sheet of a workbook, or table of a SQLite file, that has the edges (default: the only one, or the one called edges).
        edge_sheet: String = |name: impl Into<String>| name.into() => Declaration::text().placeholder("NAME"),
        /// The sheet or table that has the nodes (default: the only one, or the one called nodes).
        node_sheet: String = |name: impl Into<String>| name.into() => Declaration::text().placeholder("NAME"),
        /// Whether the edge table has a header row (default: as its first rows show).
        edge_header: bool = |present: bool| present => Declaration::toggle(),
        /// Whether the node table has a header row (default: as its first rows show).
        node_header: bool = |present: bool| present => Declaration::toggle(),
        /// Take a line such as `#rust go` for a comment, not a row (default: as the other ids show).
        comments: bool => Declaration::toggle(),
        /// Whether tables write `1.234,5` and not `1,234.5` (default: each file shows it).
        decimal_comma: bool = |comma: bool| comma => Declaration::toggle(),
        /// Read 01/02/2024 as the first of February, not the second of January (default: each column shows it).
        day_first: bool => Declaration::toggle(),
        /// A TOML file with a database's keys and times (default: sinew.toml in its folder, else as declared or found).
        schema: PathBuf = |path: impl Into<PathBuf>| path.into() => Declaration::path(),
        /// Columns of a database to keep from the model, such as orders.status, or whole tables to leave out.
        ignore: Vec<String> = |names: impl IntoIterator<Item: Into<String>>| texts(names)
            => Declaration::text().list().placeholder("TABLE.COL"),
    }
    private {
        preferred_ends: Option<[String; 2]>,
        preferred_id: Option<String>,
        preferred_schema: Option<DatabaseSchema>,
        examples: Option<PathBuf>,
        as_listed: bool,
        keep_repeats: bool,
        in_memory: Vec<(PathBuf, Table)>,
        ranks: Ranks,
        spill: Option<Spill>,
    }
}

fn column() -> Declaration {
    Declaration::text().placeholder("COL")
}

fn texts(items: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

impl ReadOptions {
    /// The id columns to use if [`ends`](Self::ends) is not set and the edge list's header has both names. It lets a
    /// model find the columns that it was trained on, wherever they stand.
    pub fn prefer_ends(mut self, src: impl Into<String>, dst: impl Into<String>) -> Self {
        self.preferred_ends = Some([src.into(), dst.into()]);
        self
    }

    /// The id column to use if [`id`](Self::id) is not set and the node table has a column of this name.
    pub fn prefer_id(mut self, name: impl Into<String>) -> Self {
        self.preferred_id = Some(name.into());
        self
    }

    /// The schema that a model was trained with. It stands in for any other, so that new rows are joined as the old were.
    pub fn prefer_schema(mut self, schema: DatabaseSchema) -> Self {
        self.preferred_schema = Some(schema);
        self
    }

    /// Where the ready examples are. If they lie in a database's folder, they are no table of it.
    pub fn without_examples(mut self, path: impl Into<PathBuf>) -> Self {
        self.examples = Some(path.into());
        self
    }

    /// Reads the data as one of several `ranks`, which then share the work of training and predicting on it. All of them
    /// must make the same calls, in the same order.
    ///
    /// Of a [`partition`](crate::partition), each rank reads only its own shares. Other data it reads whole.
    pub fn across(mut self, ranks: &Ranks) -> Self {
        self.ranks = ranks.clone();
        self
    }

    /// Keeps every edge as the file lists it, even in an undirected graph.
    pub fn as_listed(mut self, as_listed: bool) -> Self {
        self.as_listed = as_listed;
        self
    }

    /// Keeps the repeated edges of an undirected graph, for writing it out again without loss. Unlike
    /// [`as_listed`](Self::as_listed), it still merges a list that only gives each edge in both directions, and it
    /// yields to `directed(false)`.
    pub fn keep_repeats(mut self, keep: bool) -> Self {
        self.keep_repeats = keep;
        self
    }

    /// Lets `name` stand for a table in memory, wherever a reader takes the path of a table: of edges, nodes, molecules,
    /// bags, pairs or ids. It is read by the rules for a Parquet file.
    ///
    /// ```
    /// # use sinew_formats::{ReadOptions, read_graphs};
    /// # use sinew_table::{DataColumn, Table};
    /// let calls = Table::new([DataColumn::from_integers("from", [1, 2]), DataColumn::from_integers("to", [2, 3])])?;
    /// let data = read_graphs("calls", &ReadOptions::new().with_table("calls", calls))?;
    /// assert_eq!(data.num_nodes(), 3);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn with_table(mut self, name: impl Into<PathBuf>, table: Table) -> Self {
        self.in_memory.push((name.into(), table));
        self
    }

    /// The table in memory that this path stands for.
    pub(crate) fn table(&self, path: &Path) -> Option<&Table> {
        let found = self.in_memory.iter().rfind(|(name, _)| name == path);
        found.map(|(_, table)| table)
    }

    /// The default options, with the tables in memory that these have.
    pub(crate) fn tables_alone(&self) -> Self {
        Self {
            in_memory: self.in_memory.clone(),
            ..Self::new()
        }
    }

    pub(crate) fn notation(&self) -> Option<Notation> {
        self.decimal_comma.map(|comma| {
            if comma {
                Notation::Comma
            } else {
                Notation::Point
            }
        })
    }

    /// The options that apply once the files are tables.
    pub(crate) fn for_graphs(&self) -> GraphOptions {
        let conventions = Conventions {
            unlabelled: self.unlabelled.clone(),
            day_first: self.day_first,
        };
        let merging = if self.as_listed {
            Merging::None
        } else if self.keep_repeats && self.directed.is_none() {
            Merging::Lossless
        } else {
            Merging::All
        };
        GraphOptions {
            ends: self.ends.clone(),
            preferred_ends: self.preferred_ends.clone(),
            weight: self.weight.clone(),
            relation: self.relation.clone(),
            time: self.time.clone(),
            node_types: self.node_types.clone().unwrap_or_default(),
            directed: self.directed,
            merging,
            // A partition does not know yet whether a model will want them.
            keeps_listed: self.spill.is_some(),
            presumes_one_set: self.nodes.is_some() || self.dense.is_some(),
            id: self.id.clone(),
            preferred_id: self.preferred_id.clone(),
            unlisted: self.unlisted,
            notation: self.notation(),
            conventions: (self.unlabelled.is_some() || self.day_first.is_some())
                .then(|| Arc::new(conventions)),
        }
    }
}

#[doc(hidden)]
impl OptionType for Format {
    fn to_value(&self) -> OptionValue {
        OptionValue::Text(self.name().to_owned())
    }

    fn from_value(value: OptionValue) -> Option<Self> {
        value.to_string().parse().ok()
    }
}
