//! How tables become a graph.

use std::sync::Arc;

use sinew_options::internal::named;
use sinew_storage::Result;
use sinew_storage::internal::error;

use crate::column::Conventions;
use crate::numbers::Notation;

/// The part of `ReadOptions` that concerns no file, which describes each option in full.
#[derive(Clone, Debug, Default)]
pub struct GraphOptions {
    /// The two id columns.
    pub ends: Option<Vec<String>>,
    /// The id columns to use if the header has both.
    pub preferred_ends: Option<[String; 2]>,
    /// The column of weights.
    pub weight: Option<String>,
    /// The column of edge types.
    pub relation: Option<String>,
    /// The column of times, of the edges or the nodes.
    pub time: Option<String>,
    /// One name if the ends share their ids, and two if they do not.
    pub node_types: Vec<String>,
    /// Whether edges have a direction, whatever the file declares.
    pub directed: Option<bool>,
    /// Which listed edges of an undirected graph become one.
    pub merging: Merging,
    /// Whether the edges are kept as listed too, even if merging them loses no cell.
    pub keeps_listed: bool,
    /// Whether something besides the edges speaks for one set of ids: a node table, or what the file declares.
    pub presumes_one_set: bool,
    /// The node table's id column.
    pub id: Option<String>,
    /// The id column to use if the node table has it.
    pub preferred_id: Option<String>,
    /// What to do with nodes that the node table lacks. By default they are an error.
    pub unlisted: Option<UnlistedNodes>,
    /// The decimal mark.
    pub notation: Option<Notation>,
    /// How to read labels and dates.
    pub conventions: Option<Arc<Conventions>>,
}

/// Which listed edges of an undirected graph become one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Merging {
    /// All between the same two nodes.
    #[default]
    All,
    /// None, unless the list only gives each edge in both directions.
    Lossless,
    /// None.
    None,
}

named! {
    /// What to do with the nodes that edges mention and the node table lacks.
    pub enum UnlistedNodes as "way to treat unlisted nodes" {
        /// Add them after the table's rows, with blank cells.
        Add = "add",
        /// Leave out their edges.
        Drop = "drop",
    }
}

impl GraphOptions {
    /// The different node types that were named: none, one or two.
    pub fn type_names(&self) -> Result<Vec<&str>> {
        let mut names: Vec<_> = self.node_types.iter().map(|name| name.trim()).collect();
        if names.len() > 2 || names.contains(&"") {
            return Err(error!(Input, "expected one name or two, such as user,item")
                .in_option("node_types"));
        }
        names.dedup();
        Ok(names)
    }
}
