//! Tensors to and from NumPy's files.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::path::Path;

use sinew_io::internal::named_arrays;
use sinew_io::write_atomically;
use sinew_storage::Result;
use sinew_storage::internal::error;
use sinew_tensor::Tensor;
use sinew_tensor::internal::{from_array, to_array};

use crate::npy::{self, Npy};
use crate::npz;

/// Reads a `.npy` file, in C or Fortran order and either byte order.
///
/// # Errors
/// If the file is damaged, or holds objects, text, records or complex numbers.
///
/// ```
/// # use sinew_formats::{read_npy, write_npy};
/// # use sinew_tensor::Tensor;
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("x.npy");
/// write_npy(&path, &Tensor::new([[1f32, 2.0]])?)?;
/// assert_eq!(read_npy(&path)?.shape(), [1, 2]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn read_npy(path: impl AsRef<Path>) -> Result<Tensor> {
    let path = path.as_ref();
    match npy::read(&mut crate::files::open_bytes(path)?).map_err(|error| error.in_file(path))? {
        Npy::Numbers(array) => Ok(from_array(array)),
        _ => Err(error!(DType, "the array holds text, which a tensor cannot").in_file(path)),
    }
}

/// Writes a tensor as a `.npy` file, atomically.
///
/// # Errors
/// If the tensor has no value or is of `bf16`, which NumPy lacks; or if the file cannot be written.
pub fn write_npy(path: impl AsRef<Path>, tensor: &Tensor) -> Result<()> {
    write_atomically(path, |out| {
        npy::write(out, &Npy::Numbers(to_array(tensor)?))
    })
}

/// Reads the arrays of a `.npz` archive, stored or compressed. Arrays of text are no tensors, and are left out.
///
/// # Errors
/// If the archive is damaged, or holds objects, records or complex numbers; the error names the array.
///
/// ```
/// # use sinew_formats::{read_npz, write_npz};
/// # use sinew_tensor::Tensor;
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("labels.npz");
/// write_npz(&path, [("y", Tensor::from_slice(&[3i64, 4], [2])?)])?;
/// assert_eq!(read_npz(&path)?["y"].to_vec::<i64>()?, [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn read_npz(path: impl AsRef<Path>) -> Result<BTreeMap<String, Tensor>> {
    let read = || {
        let mut tensors = BTreeMap::new();
        for (name, array) in npz::NamedArrays::read(path.as_ref())?.into_remaining() {
            if let Npy::Numbers(array) = array.map_err(|error| npz::in_array(error, &name))? {
                tensors.insert(name, from_array(array));
            }
        }
        Ok(tensors)
    };
    read().map_err(|error: sinew_storage::Error| error.in_file(&path))
}

/// Writes named tensors as a compressed `.npz` archive, atomically.
///
/// # Errors
/// As [`write_npy`], and if a name is repeated.
pub fn write_npz(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<Tensor>)>,
) -> Result<()> {
    let arrays: Vec<_> = named_arrays(tensors)?
        .into_iter()
        .map(|(name, array)| (name, Npy::Numbers(array)))
        .collect();
    write_atomically(path, |out| npz::write_arrays(out, &arrays))
}
