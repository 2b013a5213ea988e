//! Writing graphs in the format that a file's name asks for.

use std::io::Write;
use std::path::Path;

use flate2::write::GzEncoder;
use sinew_io::{save_to, write_atomically};
use sinew_storage::Result;
use sinew_storage::internal::bail;

use crate::{Format, edge_list, graphml, npz_graph};
use crate::{GraphData, files};

/// How [`write_graphs`] writes.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct WriteOptions {
    raw: bool,
}

impl WriteOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes the cells of a `.csv` or `.tsv` file as they are, even those that look like formulas.
    pub fn raw(mut self, raw: bool) -> Self {
        self.raw = raw;
        self
    }
}

/// Writes graphs atomically, and returns warnings about what the format could not hold.
///
/// The extension picks the format: `.sinew`, which keeps everything; `.graphml`; `.npz`; or an edge list, as `.csv`,
/// `.tsv`, `.txt`, `.edges` or, with its feature, `.parquet`. All but `.npz` and `.parquet` may be followed by `.gz`.
///
/// # Errors
/// Any other extension, or a file that cannot be written.
///
/// ```
/// # use sinew_formats::{GraphData, ReadOptions, WriteOptions, write_graphs};
/// # use sinew_table::{DataColumn, Table};
/// let edges = Table::new([DataColumn::from_texts("a", ["x"]), DataColumn::from_texts("b", ["y"])])?;
/// let data = GraphData::from_tables(&edges, None, &ReadOptions::new())?;
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("edges.csv");
/// let warnings = write_graphs(&path, &data, &WriteOptions::new())?;
/// assert_eq!(std::fs::read_to_string(&path)?, "source,target\nx,y\n");
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn write_graphs(
    path: impl AsRef<Path>,
    data: &GraphData,
    options: &WriteOptions,
) -> Result<Vec<String>> {
    let path = path.as_ref();
    data.check_is_whole()?;
    let extension = files::extension(path);
    let mut warnings = Vec::new();
    let mut write = |out: &mut dyn Write| match (Format::of_extension(path), extension.as_str()) {
        (Some(Format::Native), _) => save_to(out, data),
        (Some(Format::GraphMl), _) => graphml::write::write(out, data, &mut warnings),
        (Some(Format::Npz), _) if !files::is_gzip(path) => {
            npz_graph::write::write(out, data, &mut warnings)
        }
        #[cfg(feature = "parquet")]
        (_, "parquet") if !files::is_gzip(path) => {
            edge_list::write::write_parquet(out, data, &mut warnings)
        }
        (_, "csv" | "tsv" | "txt" | "edges" | "edgelist") => {
            edge_list::write::write_text(out, data, &extension, options.raw, &mut warnings)
        }
        _ => bail!(
            Input,
            "the extension picks the format: use .sinew, .graphml, .npz, .parquet, .csv, .tsv, .txt or .edges"
        ),
    };
    write_atomically(path, |out| {
        if !files::is_gzip(path) {
            return write(out);
        }
        let mut packed =
            std::io::BufWriter::new(GzEncoder::new(out, flate2::Compression::default()));
        write(&mut packed)?;
        packed
            .into_inner()
            .map_err(std::io::Error::from)?
            .finish()?;
        Ok(())
    })?;
    Ok(warnings)
}
