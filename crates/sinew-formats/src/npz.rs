//! NumPy archives: a zip of named `.npy` arrays.

use std::io::{self, BufReader, Write};
use std::path::Path;

use sinew_storage::internal::{Array, bail, ensure, error};
use sinew_storage::{Error, ErrorKind, Result};
use sinew_table::internal::{Texts, Values};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::limits::{MAX_ARCHIVE_BYTES, MAX_LARGE_ARCHIVE_RATIO};
use crate::npy::{self, Npy};
use crate::spill::Spill;

/// The arrays of an archive that have not been taken yet, in its order.
///
/// An array of a type that cannot be read, such as Python objects, is an error only once it is taken.
#[derive(Default)]
pub struct NamedArrays(Vec<(String, Result<Npy>)>);

impl NamedArrays {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_spilling(path, &[], None)
    }

    /// As [`read`](Self::read), but the matrices under the keys `features` go to `spill`.
    pub fn read_spilling(path: &Path, features: &[&str], spill: Option<&Spill>) -> Result<Self> {
        read_arrays(path, features, spill).map(Self)
    }

    /// Takes an array if it was spilled, and leaves any other.
    pub fn spilled(&mut self, key: &str) -> Option<Values> {
        let Some(Npy::Spilled(values)) = self.get(key) else {
            return None;
        };
        let values = values.clone();
        self.0.retain(|(own, _)| own != key);
        Some(values)
    }

    pub fn push(&mut self, key: String, array: Result<Npy>) {
        self.0.push((key, array));
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    pub fn contains(&self, key: &str) -> bool {
        self.keys().any(|own| own == key)
    }

    /// The first of `keys` that the archive has.
    pub fn first_key(&self, keys: &[&'static str]) -> Option<&'static str> {
        keys.iter().copied().find(|key| self.contains(key))
    }

    pub fn get(&self, key: &str) -> Option<&Npy> {
        self.0.iter().find(|(own, _)| own == key)?.1.as_ref().ok()
    }

    /// The first of `keys` that the archive has and that is not text.
    pub fn first_non_text_key(&self, keys: &[&'static str]) -> Option<&'static str> {
        let is_text = |key| matches!(self.get(key), Some(Npy::Text(_)));
        keys.iter()
            .copied()
            .find(|key| self.contains(key) && !is_text(key))
    }

    /// The number of rows of the first of `keys` that is not text.
    pub fn num_rows(&self, keys: &[&'static str]) -> Option<usize> {
        self.get(self.first_non_text_key(keys)?)?.num_rows()
    }

    /// The number of elements in all arrays of numbers.
    pub fn num_values(&self) -> usize {
        let lengths = self.0.iter().map(|(_, array)| match array {
            Ok(Npy::Numbers(array)) => array.len(),
            _ => 0,
        });
        lengths.sum()
    }

    pub fn take(&mut self, key: &str) -> Result<Option<Npy>> {
        let Some(position) = self.keys().position(|own| own == key) else {
            return Ok(None);
        };
        let (_, array) = self.0.remove(position);
        array.map(Some).map_err(|error| in_array(error, key))
    }

    pub fn require(&mut self, key: &str) -> Result<Npy> {
        self.take(key)?
            .ok_or_else(|| error!(NotFound, "the array {key:?} is missing"))
    }

    pub fn require_numbers(&mut self, key: &str) -> Result<Array> {
        match self.require(key)? {
            Npy::Numbers(array) => Ok(array),
            _ => bail!(
                Format,
                "the array {key:?} holds text, where numbers are needed"
            ),
        }
    }

    pub fn numbers(&mut self, key: &str) -> Result<Option<Array>> {
        self.contains(key)
            .then(|| self.require_numbers(key))
            .transpose()
    }

    /// Takes the first of `keys` that is not text, and says which it was.
    pub fn first_numbers(
        &mut self,
        keys: &[&'static str],
    ) -> Result<Option<(&'static str, Array)>> {
        let key = self.first_non_text_key(keys);
        key.map(|key| Ok((key, self.require_numbers(key)?)))
            .transpose()
    }

    /// Takes an array of positions below `bound`; `what` is a singular noun for the error.
    pub fn positions(&mut self, key: &str, what: &str, bound: usize) -> Result<Option<Vec<u32>>> {
        let found = self
            .numbers(key)?
            .map(|array| npy::positions(&array, what, bound));
        found.transpose().map_err(|error| in_array(error, key))
    }

    /// Takes an array if it is text, and leaves any other.
    pub fn texts(&mut self, key: &str) -> Option<Texts> {
        if !matches!(self.get(key), Some(Npy::Text(_))) {
            return None;
        }
        match self.take(key) {
            Ok(Some(Npy::Text(cells))) => Some(cells),
            _ => None,
        }
    }

    pub fn into_remaining(self) -> Vec<(String, Result<Npy>)> {
        self.0
    }
}

pub fn in_array(error: Error, key: &str) -> Error {
    error.context(format_args!("array {key:?}"))
}

fn read_arrays(
    path: &Path,
    features: &[&str],
    spill: Option<&Spill>,
) -> Result<Vec<(String, Result<Npy>)>> {
    ensure!(
        !crate::files::is_gzip(path),
        Unsupported,
        "a NumPy archive cannot be read through gzip; unpack it first"
    );
    let mut archive =
        ZipArchive::new(BufReader::new(crate::files::open_file(path)?)).map_err(damaged)?;
    let sizes = (0..archive.len()).map(|at| {
        archive
            .by_index_raw(at)
            .map(|entry| u128::from(entry.size()))
    });
    let unpacked = sizes.sum::<Result<u128, _>>().map_err(damaged)?;
    let in_proportion = path
        .metadata()?
        .len()
        .saturating_mul(MAX_LARGE_ARCHIVE_RATIO);
    ensure!(
        unpacked <= MAX_ARCHIVE_BYTES.max(in_proportion).into(),
        Limit,
        "the archive unpacks to more than {} GiB, and to more than {MAX_LARGE_ARCHIVE_RATIO} times its size",
        MAX_ARCHIVE_BYTES >> 30
    );
    // Features that have names become a sparse block, which stays in memory.
    let spill = spill.filter(|_| archive.index_for_name("attr_names.npy").is_none());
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
        let spill = spill.filter(|_| features.contains(&name.as_str()));
        match npy::read_spilling(&mut io::Read::take(entry, declared + 1), spill) {
            Err(error) if error.kind() != ErrorKind::Unsupported => {
                return Err(in_array(error, &name));
            }
            array => arrays.push((name, array)),
        }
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
        npy::write(&mut archive, array).map_err(|error| in_array(error, name))?;
    }
    archive.finish().map_err(io::Error::from)?;
    Ok(())
}
