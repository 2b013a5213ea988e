//! The formats of graphs, and their names.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use sinew_storage::internal::error;
use sinew_storage::{Error, Result};

use crate::files;

/// A format that [`read_graphs`](crate::read_graphs) reads. It parses from its [`name`](Self::name).
///
/// ```
/// # use sinew_formats::Format;
/// assert_eq!("mtx".parse::<Format>()?, Format::MatrixMarket);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A table with a row for each edge: text, as from SNAP and KONECT, or Parquet, Arrow or Excel.
    EdgeList,
    /// Matrix Market, `.mtx`.
    MatrixMarket,
    /// GraphML, `.graphml`.
    GraphMl,
    /// The node-link JSON of NetworkX and D3, `.json`.
    NodeLink,
    /// A NumPy archive, `.npz`, with PyG's keys or the parts of SciPy's sparse matrices.
    Npz,
    /// Planetoid's pickles, named by their prefix: `folder/ind.cora`.
    Planetoid,
    /// A folder of the TU collection.
    Tu,
    /// A raw folder of the Open Graph Benchmark.
    Ogb,
    /// A file of DGL's `save_graphs`, or a folder of its `CSVDataset`, with its `meta.yaml`.
    Dgl,
    /// Bracketed trees: a file, or a folder of `train`, `dev` and `test` files.
    Trees,
    /// A [`GraphData`](crate::GraphData) in the native format, `.sinew`.
    Native,
    /// A dense adjacency or incidence matrix in a table, with or without names. It is never detected.
    Matrix,
    /// A folder of shares, as [`partition`](crate::partition) writes it.
    Partition,
}

impl Format {
    /// Every format.
    pub const ALL: &[Format] = &[
        Self::EdgeList,
        Self::MatrixMarket,
        Self::GraphMl,
        Self::NodeLink,
        Self::Npz,
        Self::Planetoid,
        Self::Tu,
        Self::Ogb,
        Self::Dgl,
        Self::Trees,
        Self::Native,
        Self::Matrix,
        Self::Partition,
    ];

    /// Its short name, such as `mtx`.
    pub fn name(self) -> &'static str {
        match self {
            Self::EdgeList => "edges",
            Self::MatrixMarket => "mtx",
            Self::GraphMl => "graphml",
            Self::NodeLink => "node-link",
            Self::Npz => "npz",
            Self::Planetoid => "planetoid",
            Self::Tu => "tu",
            Self::Ogb => "ogb",
            Self::Dgl => "dgl",
            Self::Trees => "trees",
            Self::Native => "native",
            Self::Matrix => "matrix",
            Self::Partition => "partition",
        }
    }

    pub(crate) fn of_extension(path: &Path) -> Option<Self> {
        Some(match files::extension(path).as_str() {
            "csv" | "tsv" => Self::EdgeList,
            "mtx" => Self::MatrixMarket,
            "graphml" => Self::GraphMl,
            "json" => Self::NodeLink,
            "npz" => Self::Npz,
            "sinew" => Self::Native,
            extension if files::binary_kind(extension).is_some() => Self::EdgeList,
            _ => return None,
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|format| format.name().eq_ignore_ascii_case(text))
            .ok_or_else(|| {
                let names: Vec<_> = Self::ALL.iter().map(|format| format.name()).collect();
                match Self::of_extension(format!("file.{text}").as_ref()) {
                    Some(format) => error!(
                        Input,
                        "{text:?} is an extension; its format is called {format}"
                    ),
                    None => error!(
                        Input,
                        "{text:?} is no format; the formats are {}",
                        names.join(", ")
                    ),
                }
            })
    }
}
