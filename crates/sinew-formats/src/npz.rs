//! NumPy archives: a zip of named `.npy` arrays.

use std::io::{self, BufReader, Write};
use std::path::Path;

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Result};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::limits::ARCHIVE_BYTES;
use crate::npy::{self, Npy};

/// Every array of an archive, in its order.
pub fn read_arrays(path: &Path) -> Result<Vec<(String, Npy)>> {
    ensure!(
        !crate::text::is_gzip(path),
        Unsupported,
        "a NumPy archive cannot be read through gzip; unpack it first"
    );
    let mut archive =
        ZipArchive::new(BufReader::new(crate::text::open_file(path)?)).map_err(damaged)?;
    let sizes = (0..archive.len()).map(|at| {
        archive
            .by_index_raw(at)
            .map(|entry| u128::from(entry.size()))
    });
    let unpacked = sizes.sum::<Result<u128, _>>().map_err(damaged)?;
    ensure!(
        unpacked <= ARCHIVE_BYTES.into(),
        Limit,
        "the archive unpacks to more than {} GiB",
        ARCHIVE_BYTES >> 30
    );
    let mut arrays = Vec::new();
    for at in 0..archive.len() {
        let entry = archive.by_index(at).map_err(damaged)?;
        let Some(name) = entry
            .name()
            .map_err(damaged)?
            .strip_suffix(".npy")
            .map(str::to_owned)
        else {
            continue;
        };
        // Reading one byte past the declared size reaches the end of the entry, where its checksum is
        // verified. An entry that lies about its size gets no further.
        let declared = entry.size();
        let array = npy::read(&mut io::Read::take(entry, declared + 1));
        arrays.push((
            name.clone(),
            array.map_err(|error| error.context(format_args!("array {name:?}")))?,
        ));
    }
    ensure!(
        !arrays.is_empty() || archive.is_empty(),
        Format,
        "this zip file holds no NumPy arrays"
    );
    Ok(arrays)
}

fn damaged(cause: ZipError) -> Error {
    error!(
        Format,
        "this is not a NumPy archive, or it is damaged: {cause}"
    )
    .with_source(cause)
}

pub fn write_arrays(out: &mut dyn Write, arrays: &[(String, Npy)]) -> Result<()> {
    let mut names: Vec<_> = arrays.iter().map(|(name, _)| name).collect();
    names.sort();
    if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(error!(Input, "two arrays are called {:?}", pair[0]));
    }
    let mut archive = ZipWriter::new_stream(out);
    for (name, array) in arrays {
        let options = SimpleFileOptions::default().large_file(true);
        archive
            .start_file(format!("{name}.npy"), options)
            .map_err(io::Error::from)?;
        npy::write(&mut archive, array)
            .map_err(|error| error.context(format_args!("array {name:?}")))?;
    }
    archive.finish().map_err(io::Error::from)?;
    Ok(())
}
