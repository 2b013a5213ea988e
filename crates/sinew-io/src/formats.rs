//! Foreign formats: one module each, and choosing among them.

pub(crate) mod bags;
mod csr;
pub(crate) mod csv_writer;
mod dgl;
mod edge_list;
mod graphml;
mod json;
mod matrix_market;
mod node_link;
pub(crate) mod node_table;
mod npy;
mod npz;
mod npz_graph;
mod numeric;
pub(crate) mod numpy;
mod ogb;
mod pickle;
mod planetoid;
mod records;
mod split;
mod trees;
mod tu;
pub(crate) mod write;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Result};

use crate::data::draft::Draft;
use crate::{GraphData, ReadOptions, text};

/// A format that [`read_graphs`] reads. It parses from its [`name`](Self::name).
///
/// ```
/// # use sinew_io::Format;
/// assert_eq!("mtx".parse::<Format>()?, Format::MatrixMarket);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A row for each edge, between commas, semicolons, tabs or spaces; SNAP's files too.
    EdgeList,
    /// Matrix Market, `.mtx`.
    MatrixMarket,
    /// GraphML, `.graphml`.
    GraphMl,
    /// The node-link JSON of NetworkX and D3, `.json`.
    NodeLink,
    /// A NumPy archive, `.npz`, with PyG's keys or the parts of CSR matrices.
    Npz,
    /// Planetoid's pickles, named by their prefix: `folder/ind.cora`.
    Planetoid,
    /// A folder of the TU collection.
    Tu,
    /// A raw folder of the Open Graph Benchmark.
    Ogb,
    /// A folder of DGL's `CSVDataset`, with its `meta.yaml`.
    Dgl,
    /// Bracketed trees: a file, or a folder of `train`, `dev` and `test` files.
    Trees,
    /// A [`GraphData`] in the native format, `.sinew`.
    Native,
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
    ];

    /// The name that `--format` takes.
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
        }
    }

    /// The format of a file by its extension, `.gz` aside, or of a folder by the files in it. A file with any other
    /// extension is an edge list, or trees if it starts with `(`.
    ///
    /// # Errors
    /// If there is nothing at `path`, or a folder is of no known format.
    pub fn detect(path: impl AsRef<Path>) -> Result<Self> {
        locate(path.as_ref())
            .map(|(format, _)| format)
            .map_err(|error| error.in_file(path))
    }

    fn of_extension(path: &Path) -> Option<Self> {
        Some(match text::extension(path).as_str() {
            "csv" | "tsv" => Self::EdgeList,
            "mtx" => Self::MatrixMarket,
            "graphml" => Self::GraphMl,
            "json" => Self::NodeLink,
            "npz" => Self::Npz,
            "sinew" => Self::Native,
            _ => return None,
        })
    }

    fn of_folder(folder: &Path) -> Option<Self> {
        Some(match () {
            () if ogb::raw_folder(folder).is_some() => Self::Ogb,
            () if !tu::sets(folder).is_empty() => Self::Tu,
            () if folder.join(dgl::META).is_file() => Self::Dgl,
            () if !planetoid::sets(folder).is_empty() => Self::Planetoid,
            () if !trees::split_files(folder).is_empty() => Self::Trees,
            () => return None,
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

/// Reads one graph or many from a file or a folder, in any [`Format`].
///
/// # Errors
/// Whatever is wrong with the files, with file and line. Where a file can be read in two ways, the message names the
/// option that settles it.
///
/// ```
/// # use sinew_io::{ReadOptions, read_graphs};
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
    read_draft(path, options)
        .and_then(|draft| draft.finish(None, options))
        .map_err(|error| error.in_file(path))
}

fn read_draft(path: &Path, options: &ReadOptions) -> Result<Draft> {
    let (format, path) = &options
        .format
        .map_or_else(|| locate(path), |format| Ok((format, path.to_owned())))?;
    ensure!(
        options.ends.is_none() || *format == Format::EdgeList,
        Input,
        "--ends is for edge lists, and this is {format}"
    );
    match format {
        Format::EdgeList => edge_list::read(path, options),
        Format::MatrixMarket => matrix_market::read(path, options),
        Format::Tu => tu::read(path),
        Format::Ogb => ogb::read(path),
        Format::Trees => trees::read(path),
        Format::Native if text::is_gzip(path) => {
            crate::load_from::<GraphData>(text::open_bytes(path)?).map(Draft::from)
        }
        Format::Native => crate::load::<GraphData>(path).map(Draft::from),
        Format::GraphMl => graphml::read(path),
        Format::NodeLink => node_link::read(path),
        Format::Npz => npz_graph::read(path),
        Format::Planetoid => planetoid::read(path),
        Format::Dgl => dgl::read(path, options),
    }
}

/// The format, and where the data really is: an unpacked archive often holds one more folder.
fn locate(path: &Path) -> Result<(Format, PathBuf)> {
    if let Some(prefix) = planetoid::prefix(path) {
        return Ok((Format::Planetoid, prefix));
    }
    if !path.metadata()?.is_dir() {
        let format = Format::of_extension(path).unwrap_or_else(|| match () {
            () if path.is_file() && crate::stored_type(path).is_ok() => Format::Native,
            () if trees::starts_with_bracket(path) => Format::Trees,
            () => Format::EdgeList,
        });
        return Ok((format, path.to_owned()));
    }
    let mut inner: Vec<_> = file_names(path)
        .iter()
        .map(|name| path.join(name))
        .filter(|path| path.is_dir())
        .collect();
    inner.retain(|folder| Format::of_folder(folder).is_some());
    let only_inner = inner.pop().filter(|_| inner.is_empty());
    let found = [Some(path.to_owned()), only_inner]
        .into_iter()
        .flatten()
        .find_map(|folder| Some((Format::of_folder(&folder)?, folder)));
    found.ok_or_else(|| {
        let known = "a TU, OGB, DGL, Planetoid or tree data set";
        error!(
            Format,
            "this folder is not {known}; for tables, name the edge file and pass the nodes with --nodes"
        )
    })
}

/// The names in a folder, sorted; none if it cannot be listed.
fn file_names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    // Archives from macOS hold a `._NAME` beside each file.
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}
