//! Which options apply to what is read.
//!
//! An option that does not apply is refused, since its user would otherwise believe that it had been applied. The rules
//! list what is allowed, so a new option is refused everywhere until it is added here.

use std::path::Path;

use sinew_storage::internal::error;
use sinew_storage::{Error, Remedy, Result};

use crate::{Format, ReadOptions, tables};

/// How text is written, and what its cells mean. They hold for all the tables of a call, of which there may be none.
const FOR_ANY_TABLE: [&str; 7] = [
    "encoding",
    "edge_header",
    "node_header",
    "comments",
    "decimal_comma",
    "day_first",
    "unlabelled",
];

/// What one call reads.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Graphs {
        format: Format,
        /// `None` for tables and arrays that the caller passes.
        path: Option<&'a Path>,
        /// Whether the caller passes a node table. The options may name one too.
        has_node_table: bool,
    },
    Molecules(&'a Path),
    TypedGraphs,
    Partition,
    Database,
}

impl<'a> Subject<'a> {
    pub fn of_file(format: Format, path: &'a Path, options: &ReadOptions) -> Self {
        if format == Format::EdgeList && options.smiles.is_some() {
            return Self::Molecules(path);
        }
        if format == Format::Partition {
            return Self::Partition;
        }
        Self::Graphs {
            format,
            path: Some(path),
            has_node_table: false,
        }
    }

    pub fn in_memory(format: Format, has_node_table: bool) -> Self {
        Self::Graphs {
            format,
            path: None,
            has_node_table,
        }
    }

    fn takes(self, option: &str, options: &ReadOptions) -> bool {
        let any_has_sheets = |paths: &[Option<&Path>]| {
            let mut paths = paths.iter().flatten();
            paths.any(|path| options.table(path).is_none() && tables::has_sheets(path))
        };
        let nodes = options.nodes.as_deref();
        let bags = options.sparse.as_deref();
        match (self, option) {
            // Its reader checks these against what it was made with.
            (Self::Partition, "weight" | "relation" | "time" | "node_types" | "directed") => true,
            (Self::Partition, option) => ["format", "day_first", "unlabelled"].contains(&option),

            (_, option) if FOR_ANY_TABLE.contains(&option) => true,
            (
                Self::Graphs { .. } | Self::Molecules(_),
                "weight" | "relation" | "time" | "node_types" | "sparse" | "directed",
            ) => true,

            (Self::Graphs { .. }, "nodes" | "dense") => true,
            (Self::Graphs { has_node_table, .. }, "id" | "unlisted") => {
                has_node_table || nodes.is_some()
            }
            (Self::Graphs { format, .. }, "format") => options.format == Some(format),
            (Self::Graphs { format, .. }, "ends") => format == Format::EdgeList,
            // A model of molecules sets it, and molecules that were saved have been parsed already.
            (Self::Graphs { format, .. }, "smiles") => format == Format::Native,
            (Self::Graphs { path, .. }, "edge_sheet") => any_has_sheets(&[path]),
            (Self::Graphs { .. }, "node_sheet") => any_has_sheets(&[nodes, bags]),

            (Self::Molecules(_), "smiles" | "id" | "format") => true,
            (Self::Molecules(path), "node_sheet") => any_has_sheets(&[Some(path), bags]),

            (Self::TypedGraphs, "format") => true,
            (Self::TypedGraphs, "directed") => options.directed == Some(true),

            (Self::Database, "schema" | "ignore") => true,
            (Self::Database, "node_sheet") => any_has_sheets(&[options.examples.as_deref()]),
            _ => false,
        }
    }

    /// Why `option` does not apply.
    fn refusal(self, option: &str, options: &ReadOptions) -> Error {
        let needs_node_table = || {
            error!(Input, "it is for a node table, and none is given")
                .with_remedy(Remedy::set("nodes").purpose("with its file"))
        };
        match (self, option) {
            (Self::Database, _) => error!(
                Input,
                "it is for graphs; a database has its keys and times in its schema"
            ),
            (_, "schema" | "ignore") => {
                error!(Input, "it is for databases, and this is read as a graph")
            }
            (Self::Partition, _) => error!(
                Input,
                "this is a partition, whose files have been read; give it when the data is partitioned"
            ),
            (Self::TypedGraphs, _) => error!(Input, "it does not apply to typed graphs"),
            (Self::Molecules(_), "edge_sheet") => error!(Input, "it is for a sheet of edges")
                .with_remedy(Remedy::set("node_sheet").purpose("for the sheet of molecules")),
            (Self::Molecules(_), "nodes" | "unlisted" | "ends") => {
                error!(Input, "a table of molecules gives its own atoms and bonds")
            }
            (Self::Graphs { .. }, "id" | "unlisted") => needs_node_table(),
            (Self::Graphs { .. }, "node_sheet") if options.nodes.is_none() => needs_node_table(),
            (_, "edge_sheet" | "node_sheet") => error!(
                Input,
                "it is for a workbook or a SQLite file, and this table is in neither"
            ),
            (Self::Graphs { path: None, .. }, "smiles" | "format") => {
                error!(Input, "it is for a file, and this graph is in memory")
            }
            (Self::Graphs { format, .. }, "smiles") => error!(
                Input,
                "molecules are read from a table, and this is {format}"
            ),
            (Self::Graphs { format, .. }, "ends") => {
                error!(Input, "it is for edge lists, and this is {format}")
            }
            _ => error!(Input, "it does not apply to this data"),
        }
    }
}

/// Refuses the first option that is set and does not apply to `subject`.
pub fn check(options: &ReadOptions, subject: Subject<'_>) -> Result<()> {
    match options
        .given()
        .find(|option| !subject.takes(option, options))
    {
        Some(option) => Err(subject.refusal(option, options).in_option(option)),
        None => Ok(()),
    }
}
