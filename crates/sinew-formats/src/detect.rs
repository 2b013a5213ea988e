//! Finding the format of a file or a folder.

use std::path::{Path, PathBuf};

use sinew_storage::internal::{bail, error};
use sinew_storage::{Remedy, Result};

use crate::files::file_names;
use crate::parts::is_partitioned;
use crate::{Format, dgl, files, ogb, planetoid, shares, text, trees, tu};

impl Format {
    /// The format of a file by its extension, `.gz` aside, or of a folder by the files in it. A file with any other
    /// extension is known by how it starts, and is otherwise an edge list.
    ///
    /// # Errors
    /// If there is nothing at `path`, a folder is of no known format, or a file is of one that Sinew
    /// does not read, such as GML.
    pub fn detect(path: impl AsRef<Path>) -> Result<Self> {
        locate(path.as_ref())
            .map(|(format, _)| format)
            .map_err(|error| error.in_file(path))
    }
}

/// The format, and where the data really is: an unpacked archive often holds one more folder.
pub fn locate(path: &Path) -> Result<(Format, PathBuf)> {
    if let Some(prefix) = planetoid::prefix(path) {
        return Ok((Format::Planetoid, prefix));
    }
    if is_partitioned(path) {
        return Ok((Format::EdgeList, path.to_owned()));
    }
    if !path.metadata()?.is_dir() {
        let format = match Format::of_extension(path) {
            Some(format) => format,
            None => of_content(path)?,
        };
        return Ok((format, path.to_owned()));
    }
    if let Some(format) = of_folder(path) {
        return Ok((format, path.to_owned()));
    }
    let subfolders = file_names(path).into_iter().map(|name| path.join(name));
    let data_sets = subfolders.filter_map(|folder| Some((of_folder(&folder)?, folder)));
    // A partition may lie in the folder of the data that it was made from.
    let mut data_sets = data_sets.filter(|(format, _)| *format != Format::Partition);
    match (data_sets.next(), data_sets.next()) {
        (Some(only), None) => Ok(only),
        _ => Err(error!(
            Format,
            "this folder is not a TU, OGB, DGL, Planetoid or tree data set; for tables, name the edge file"
        )
        .with_remedy(Remedy::set("nodes").purpose("for the node table"))),
    }
}

/// The format of a file whose extension does not settle it. Anything unrecognised is an edge list,
/// so the formats that could pass for one are refused here by name.
fn of_content(path: &Path) -> Result<Format> {
    if path.is_file() && sinew_io::stored_type(path).is_ok() {
        return Ok(Format::Native);
    }
    let head = text::head(path);
    let extension = files::extension(path);
    // A `.bin` file that is not text goes to DGL's reader even without the magic, so that the error names the format.
    let is_binary = head.is_empty() || head.contains(['\0', char::REPLACEMENT_CHARACTER]);
    let is_named_as_dgl = extension == "dgl" || (extension == "bin" && is_binary);
    if is_named_as_dgl || (path.is_file() && dgl::has_magic(path)) {
        return Ok(Format::Dgl);
    }
    let lower = head.to_ascii_lowercase();
    let is_markup = ["<?xml", "<!", "<graphml", "<gexf", "<html"]
        .iter()
        .any(|start| lower.starts_with(start));
    if is_markup && lower.contains("<graphml") {
        return Ok(Format::GraphMl);
    }
    if matches!(
        extension.as_str(),
        "zip" | "tar" | "tgz" | "bz2" | "xz" | "zst" | "7z"
    ) {
        bail!(
            Unsupported,
            "this is a .{extension} archive; unpack it first"
        );
    }
    if let Some(name) = unsupported_format(&extension, &lower, is_markup) {
        bail!(
            Unsupported,
            "this is {name}, which Sinew does not read; save the graph as GraphML, node-link JSON or an edge list"
        );
    }
    if lower.starts_with('%') && lower.trim_start_matches('%').starts_with("matrixmarket") {
        return Ok(Format::MatrixMarket);
    }
    if lower
        .strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with('"'))
    {
        return Ok(Format::NodeLink);
    }
    let Some(bracketed) = head.strip_prefix('(') else {
        return Ok(Format::EdgeList);
    };
    if !starts_as_tuple(bracketed) {
        return Ok(Format::Trees);
    }
    // A tuple holds a comma and a space, so only another separator shows where an id ends.
    if head.lines().next().is_some_and(|line| line.contains(")\t")) {
        return Ok(Format::EdgeList);
    }
    Err(error!(
        Unsupported,
        "this is an edge list of Python tuples, whose commas and spaces hide where an id ends; write it with tabs between the ends"
    )
    .with_remedy(Remedy::set("format").to(Format::Trees).purpose("if these are bracketed trees")))
}

/// Whether the text after an opening bracket is `0, 1)` or `'a b', 1)`, and not a tree's label.
fn starts_as_tuple(bracketed: &str) -> bool {
    let inside = bracketed
        .trim_start_matches('(')
        .split(['(', ')'])
        .next()
        .unwrap_or_default();
    let Some((first, _)) = inside.split_once(',') else {
        return false;
    };
    let is_quoted = first.starts_with('\'') && first.ends_with('\'');
    // In a tree, a comma is a label of its own or comes in a word after the label.
    !first.is_empty() && (is_quoted || !first.contains(char::is_whitespace))
}

/// Whether the first line after the `c` comments is like `p edge 3 2`.
fn has_dimacs_problem_line(head: &str) -> bool {
    let mut rows = head
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()));
    let first = rows.find(|row| row.first().is_some_and(|&word| word != "c"));
    matches!(
        first.as_deref(),
        Some(["p", "edge" | "col" | "sp" | "max" | "min" | "tw", _, _])
    )
}

/// The name of a format that Sinew knows but does not read. `head` is in lower case.
fn unsupported_format(extension: &str, head: &str, is_markup: bool) -> Option<&'static str> {
    // These formats may start with comments.
    let lines = head
        .lines()
        .filter(|line| !line.starts_with(['#', '%']) && !line.starts_with("//"));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).take(3).collect();
    Some(match (extension, &words[..]) {
        _ if is_markup && head.contains("<gexf") => "GEXF",
        _ if is_markup && head.contains("<html") => "a web page",
        _ if is_markup => "XML other than GraphML",
        (_, ["*vertices" | "*network", ..]) => "Pajek's format",
        ("gml", _) | (_, ["graph[", ..]) => "GML",
        (_, ["graph", next, ..]) if next.starts_with('[') => "GML",
        (_, ["creator", next, ..]) if next.starts_with('"') && head.contains('[') => "GML",
        ("dot" | "gv", _) => "Graphviz's DOT",
        (_, ["strict" | "graph" | "digraph", rest @ ..])
            if rest.iter().any(|word| word.contains('{')) =>
        {
            "Graphviz's DOT"
        }
        (_, ["leda.graph", ..]) => "LEDA's format",
        (_, ["c" | "p", ..]) if has_dimacs_problem_line(head) => "the DIMACS format",
        ("adjlist", _) => "an adjacency list",
        // NetworkX dates its adjacency lists, but not its edge lists.
        _ if head.starts_with('#') && head.contains("\n# gmt ") => "an adjacency list",
        ("g6" | "s6", _) => "graph6 or sparse6",
        ("gdf", _) => "GDF",
        ("dl", _) => "UCINET's DL",
        ("tgf", _) => "the Trivial Graph Format",
        ("pt" | "pth", _) => "a file of PyTorch's",
        ("pkl" | "pickle" | "gpickle", _) => "a Python pickle",
        ("mat", ["matlab", ..]) => "a file of MATLAB's",
        ("h5" | "hdf5" | "h5ad", _) => "HDF5",
        ("npy", _) => "a single NumPy array",
        _ => return None,
    })
}

fn of_folder(folder: &Path) -> Option<Format> {
    if shares::is_partition(folder) {
        Some(Format::Partition)
    } else if ogb::raw_folder(folder).is_some() {
        Some(Format::Ogb)
    } else if !tu::sets(folder).is_empty() {
        Some(Format::Tu)
    } else if folder.join(dgl::META).is_file() {
        Some(Format::Dgl)
    } else if !planetoid::sets(folder).is_empty() {
        Some(Format::Planetoid)
    } else if !trees::split_files(folder).is_empty() {
        Some(Format::Trees)
    } else {
        None
    }
}
