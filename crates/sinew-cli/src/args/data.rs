//! The flags that say how to read data, and what its columns are for.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use sinew::io::{Format, ReadOptions};
use sinew::tasks::Roles;

use super::values::{one_of, two_columns};

#[derive(Debug, Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadFlags {
    /// The node table [default: the nodes are those in the edges]
    #[arg(long, value_name = "FILE")]
    nodes: Option<PathBuf>,
    /// The node table's id column [default: the first]
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    /// The edge file's two id columns [default: the first two]
    #[arg(long, value_name = "A,B", value_parser = two_columns)]
    ends: Option<(String, String)>,
    /// The column of edge weights
    #[arg(long, value_name = "COL")]
    weight: Option<String>,
    /// Bags of node features: JSON of id to list, or rows id,feature[,value]
    #[arg(long, value_name = "FILE")]
    sparse: Option<PathBuf>,
    /// Keep direction and parallel edges [default: what the file declares, else undirected]
    #[arg(long, conflicts_with = "undirected")]
    directed: bool,
    /// Merge all edges between two nodes into one, with their mean weight
    #[arg(long)]
    undirected: bool,
    /// The format [default: by the extension, or by the folder's files]
    #[arg(long, value_name = "NAME", value_parser = one_of(Format::ALL, Format::name))]
    format: Option<Format>,
    /// The tables have a header row
    #[arg(long, value_name = "TABLE", num_args = 0..=1, require_equals = true, default_missing_value = "both")]
    header: Vec<Tables>,
    /// The tables have no header row
    #[arg(long, value_name = "TABLE", num_args = 0..=1, require_equals = true, default_missing_value = "both")]
    no_header: Vec<Tables>,
    /// The decimal mark [default: each column shows it]
    #[arg(long, value_name = "MARK", ignore_case = true)]
    decimal: Option<DecimalMark>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Tables {
    Edges,
    Nodes,
    Both,
}

impl Tables {
    fn is_among(self, named: &[Self]) -> bool {
        named.contains(&self) || named.contains(&Self::Both)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum DecimalMark {
    Point,
    Comma,
}

impl ReadFlags {
    /// `options`, with each flag that was given on top.
    pub fn over(&self, mut options: ReadOptions) -> ReadOptions {
        let directed = (self.directed || self.undirected).then_some(self.directed);
        let decimal_comma = self.decimal.map(|mark| mark == DecimalMark::Comma);
        options = self.nodes.iter().fold(options, ReadOptions::nodes);
        options = self.id.iter().fold(options, ReadOptions::id);
        options = self.ends.iter().fold(options, |options, (source, target)| {
            options.ends(source, target)
        });
        options = self.weight.iter().fold(options, ReadOptions::weight);
        options = self.sparse.iter().fold(options, ReadOptions::sparse);
        options = directed.into_iter().fold(options, ReadOptions::directed);
        options = self.format.into_iter().fold(options, ReadOptions::format);
        options = self
            .edge_header()
            .into_iter()
            .fold(options, ReadOptions::edge_header);
        options = self
            .has_header(Tables::Nodes)
            .into_iter()
            .fold(options, ReadOptions::node_header);
        decimal_comma
            .into_iter()
            .fold(options, ReadOptions::decimal_comma)
    }

    /// The files that these flags name.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.nodes
            .as_deref()
            .into_iter()
            .chain(self.sparse.as_deref())
    }

    pub fn names_format(&self) -> bool {
        self.format.is_some()
    }

    pub fn edge_header(&self) -> Option<bool> {
        self.has_header(Tables::Edges)
    }

    fn has_header(&self, table: Tables) -> Option<bool> {
        let present = table.is_among(&self.header);
        (present || table.is_among(&self.no_header)).then_some(present)
    }

    pub(super) fn conflict(&self) -> Option<&'static str> {
        let both = |table: Tables| table.is_among(&self.header) && table.is_among(&self.no_header);
        (both(Tables::Edges) || both(Tables::Nodes)).then_some(
            "--header and --no-header name the same table; limit each with =edges or =nodes",
        )
    }
}

const COLUMNS: &str = "Columns, by name or by position from 1";

#[derive(Debug, Args)]
#[command(next_help_heading = COLUMNS)]
pub struct LabelFlags {
    /// What to predict; a blank cell is unlabelled [default: the format's own]
    #[arg(long, value_name = "COL")]
    label: Option<String>,
    /// train, valid or test in each row [default: the format's own, else 60/20/20 from the seed]
    #[arg(long, value_name = "COL")]
    split: Option<String>,
}

impl LabelFlags {
    pub fn roles(&self) -> Roles {
        let roles = self.label.iter().fold(Roles::new(), Roles::label);
        self.split.iter().fold(roles, Roles::split)
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = COLUMNS)]
pub struct FeatureFlags {
    /// Features that are quantities, such as age,spend or f1..f9 [default: the format's own]
    #[arg(long, value_name = "COLS")]
    numeric: Vec<String>,
    /// Features that are categories [default: the format's own]
    #[arg(long, value_name = "COLS")]
    categorical: Vec<String>,
}

impl FeatureFlags {
    pub fn over(&self, roles: Roles) -> Roles {
        let roles = self.numeric.iter().fold(roles, Roles::numeric);
        self.categorical.iter().fold(roles, Roles::categorical)
    }
}
