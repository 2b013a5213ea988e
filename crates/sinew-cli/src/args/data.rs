//! The flags that say how to read data, and what its columns are for.

use std::path::Path;

use clap::{Args, ValueEnum};
use sinew::Result;
use sinew::io::ReadOptions;
use sinew::options::OptionValue;
use sinew::tasks::Roles;

use super::Flags;

/// A flag for each of the library's options, and those for headers and decimals, which are spelt in their own way.
#[derive(Debug, Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadFlags {
    #[command(flatten)]
    declared: Flags<ReadOptions>,
    /// The tables have a header row
    #[arg(long, value_name = "TABLE", num_args = 0..=1, require_equals = true, default_missing_value = "both")]
    header: Vec<Tables>,
    /// The tables have no header row
    #[arg(long, value_name = "TABLE", num_args = 0..=1, require_equals = true, default_missing_value = "both")]
    no_header: Vec<Tables>,
    /// The decimal mark (default: each file shows it)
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
    pub fn over(&self, options: ReadOptions) -> Result<ReadOptions> {
        let mut options = self.declared.over(options)?;
        if let Some(present) = self.has_header(Tables::Edges) {
            options = options.edge_header(present);
        }
        if let Some(present) = self.has_header(Tables::Nodes) {
            options = options.node_header(present);
        }
        if let Some(mark) = self.decimal {
            options = options.decimal_comma(mark == DecimalMark::Comma);
        }
        Ok(options)
    }

    /// The files that these flags name.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        ["nodes", "sparse", "dense", "schema"]
            .into_iter()
            .filter_map(|option| self.declared.path(option))
    }

    pub fn names_format(&self) -> bool {
        self.declared.get("format").is_some()
    }

    fn has_header(&self, table: Tables) -> Option<bool> {
        let present = table.is_among(&self.header);
        (present || table.is_among(&self.no_header)).then_some(present)
    }

    pub(super) fn conflict(&self) -> Option<&'static str> {
        let count = |option| match self.declared.get(option)? {
            OptionValue::List(items) if items.iter().all(|item| !item.to_string().is_empty()) => {
                Some(items.len())
            }
            _ => Some(0),
        };
        if !matches!(count("ends"), None | Some(2)) {
            return Some("--ends takes two columns, such as from,to or 2,3");
        }
        if !matches!(count("node_types"), None | Some(1 | 2)) {
            return Some("--node-types takes one name or two, such as user,item");
        }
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
    /// What to predict: a column, or several such as a,b or a..z; a blank cell is unlabelled [default: the format's own]
    #[arg(long, value_name = "COL")]
    pub label: Option<String>,
    /// train, valid or test in each row [default: the format's own, else 60/20/20 from the seed]
    #[arg(long, value_name = "COL")]
    pub split: Option<String>,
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
    pub fn is_empty(&self) -> bool {
        self.numeric.is_empty() && self.categorical.is_empty()
    }

    pub fn over(&self, roles: Roles) -> Roles {
        let roles = self.numeric.iter().fold(roles, Roles::numeric);
        self.categorical.iter().fold(roles, Roles::categorical)
    }
}
