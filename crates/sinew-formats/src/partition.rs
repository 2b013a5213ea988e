//! Cutting data into shares, so that each rank of a job reads only its own.

use std::ops::ControlFlow;
use std::path::Path;

use sinew_collective::Ranks;
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};

use crate::shares::{self, Contents, FileKind, FolderWriter};
use crate::spill::Spill;
use crate::{DataSets, GraphData, ReadOptions, database, is_database};

/// The number of shares is a multiple of this, which most numbers of ranks divide.
const ROUND_OF_SHARES: usize = 96;
/// A share is held a few times over while it is written or read.
const MAX_SHARE_BYTES: usize = 64 << 20;
/// A small graph is not worth hundreds of files.
const MIN_SHARE_NODES: usize = 64;

/// What [`partition`] has written.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Partition {
    /// The shares of a graph. A database has none.
    pub num_shares: usize,
    /// The nodes of a graph.
    pub num_nodes: usize,
    /// The edges of a graph.
    pub num_edges: usize,
    /// The tables of a database.
    pub num_tables: usize,
    /// The size of all files.
    pub bytes: u64,
    /// What the reader noticed and let pass, as sentences for the user.
    pub warnings: Vec<String>,
}

/// Reads `data`, a path or a name as [`DataSets::open`] takes it, and writes it to `folder` as shares of nodes with their
/// cells and edges. Any number of ranks can read the folder [across](ReadOptions::across) themselves.
///
/// Dense features from `.npy`, `.npz`, Parquet, Arrow and OGB's binary layout pass through a file, and need not fit in
/// memory. The edges and the other columns must. A database is stored table by table, and every rank reads all of it.
///
/// There are about `shares` shares, by default a multiple of 96. `progress` gets how many are written and how many
/// there are, and can stop the work. An earlier partition in the folder is replaced once the new one is whole.
///
/// # Errors
/// Those of reading; if the data is many graphs; or if the folder holds other files.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_collective::Ranks;
/// # use sinew_formats::{ReadOptions, partition, read_graphs};
/// # let scratch = tempfile::tempdir()?;
/// let folder = scratch.path().join("karate");
/// partition("karate", &folder, &ReadOptions::new(), Some(4), |_, _| Continue(()))?;
/// let held = Ranks::in_process(2, |ranks| Ok(read_graphs(&folder, &ReadOptions::new().across(ranks))?.num_edges()))?;
/// assert!(held.iter().all(|&edges| edges < 78));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn partition(
    data: impl AsRef<Path>,
    folder: impl AsRef<Path>,
    options: &ReadOptions,
    shares: Option<usize>,
    mut progress: impl FnMut(usize, usize) -> ControlFlow<()>,
) -> Result<Partition> {
    let data = data.as_ref();
    let folder = folder.as_ref();
    let mut options = options.clone().across(&Ranks::alone());
    let mut writer = FolderWriter::create(folder)?;
    let mut report = |done, all| match progress(done, all) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => Err(error!(Interrupted, "partitioning was interrupted")),
    };
    let (contents, mut partition) = if is_database(data, &options) {
        if shares.is_some() {
            return Err(error!(Input, "a database is not cut into shares").in_option("shares"));
        }
        write_database(&mut writer, data, &options, &mut report)?
    } else {
        options.spill = Some(Spill::in_folder(folder).map_err(|error| error.in_file(folder))?);
        let graph = DataSets::new().open(data, &options, |_| ControlFlow::Continue(()))?;
        check_is_one_graph(&graph).map_err(|error| error.in_file(data))?;
        write_graph(&mut writer, &graph, shares, &mut report)?
    };
    partition.bytes = writer.finish(contents, &options)?;
    Ok(partition)
}

type Report<'a> = dyn FnMut(usize, usize) -> Result<()> + 'a;

fn check_is_one_graph(data: &GraphData) -> Result<()> {
    ensure!(
        data.num_graphs() == 1 && data.smiles().is_none(),
        Unsupported,
        "only a single graph is partitioned; several ranks can train on many graphs as they are"
    );
    ensure!(data.num_nodes() > 0, Input, "the graph has no nodes");
    Ok(())
}

fn write_graph(
    writer: &mut FolderWriter,
    data: &GraphData,
    shares: Option<usize>,
    report: &mut Report,
) -> Result<(Contents, Partition)> {
    let num_nodes = data.num_nodes();
    let share_size = match shares {
        Some(0) => return Err(error!(Input, "it must be at least 1").in_option("shares")),
        Some(shares) => num_nodes.div_ceil(shares),
        None => usual_share_size(data),
    };
    let num_shares = num_nodes.div_ceil(share_size);
    report(0, num_shares)?;
    let as_listed = data.1.as_ref().map(|data| &data.0);
    let wrote = |done| report(done, num_shares);
    let contents = shares::graph::write(writer, &data.0, as_listed, share_size, wrote)?;
    let partition = Partition {
        num_shares,
        num_nodes,
        num_edges: data.num_edges(),
        warnings: data.warnings().to_vec(),
        ..Partition::default()
    };
    Ok((contents, partition))
}

fn usual_share_size(data: &GraphData) -> usize {
    let columns = data.nodes().columns().iter();
    let row_bytes = columns.map(|column| match column.kind() {
        sinew_table::ColumnKind::Dense => column.width() * size_of::<f32>(),
        _ => size_of::<f64>(),
    });
    // An edge has its number and two ends, in two shares.
    let edge_bytes = 6 * size_of::<u32>();
    let bytes = data.num_nodes() * row_bytes.sum::<usize>() + data.num_edges() * edge_bytes;
    let shares = bytes
        .div_ceil(MAX_SHARE_BYTES)
        .next_multiple_of(ROUND_OF_SHARES);
    let size = data.num_nodes().div_ceil(shares).max(MIN_SHARE_NODES);
    size.min(data.num_nodes())
}

fn write_database(
    writer: &mut FolderWriter,
    path: &Path,
    options: &ReadOptions,
    report: &mut Report,
) -> Result<(Contents, Partition)> {
    let found = database::find(path, options)?;
    // What cannot be joined should fail now, and not on every rank of a job.
    let joined = found
        .clone()
        .join(options)
        .map_err(|error| error.in_file(path))?;
    let count = found.tables.len();
    report(0, count)?;
    for (number, (_, table)) in found.tables.iter().enumerate() {
        writer.write(FileKind::Table, number, table)?;
        report(number + 1, count)?;
    }
    let contents = Contents::Database {
        tables: found.tables.into_iter().map(|(name, _)| name).collect(),
        schema: found.schema,
    };
    let partition = Partition {
        num_tables: joined.tables().len(),
        warnings: joined.warnings().to_vec(),
        ..Partition::default()
    };
    Ok((contents, partition))
}
