//! Safetensors: named tensors, as PyTorch and its kin exchange weights.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;
use std::path::Path;

use ::safetensors::{Dtype, SafeTensorError, SafeTensors, View};
use sinew_storage::internal::{Array, ensure, error};
use sinew_storage::{DType, Error, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::{from_array, to_array};

use crate::write_atomically;

const TYPES: [(DType, Dtype); 13] = [
    (DType::Bool, Dtype::BOOL),
    (DType::I8, Dtype::I8),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::U8, Dtype::U8),
    (DType::U16, Dtype::U16),
    (DType::U32, Dtype::U32),
    (DType::U64, Dtype::U64),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
];

/// Reads every tensor of a safetensors file.
///
/// # Errors
/// If the file is damaged, or a tensor has an element type that Sinew lacks, such as an 8-bit float.
///
/// ```
/// # use sinew_io::{read_safetensors, write_safetensors};
/// # use sinew_tensor::Tensor;
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("weights.safetensors");
/// write_safetensors(&path, [("lin.bias", Tensor::from_slice(&[0.5f32, 1.0], [2])?)])?;
/// assert_eq!(read_safetensors(&path)?["lin.bias"].to_vec::<f32>()?, [0.5, 1.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn read_safetensors(path: impl AsRef<Path>) -> Result<BTreeMap<String, Tensor>> {
    read(path.as_ref()).map_err(|error| error.in_file(path))
}

fn read(path: &Path) -> Result<BTreeMap<String, Tensor>> {
    let bytes = std::fs::read(path)?;
    let damaged = |cause| {
        error!(
            Format,
            "this is not a safetensors file, or it is damaged: {cause}"
        )
    };
    let mut tensors = BTreeMap::new();
    for (name, view) in SafeTensors::deserialize(&bytes).map_err(damaged)?.iter() {
        let stored = view.dtype();
        let known = TYPES.iter().find(|(_, theirs)| *theirs == stored);
        let (dtype, _) = known.ok_or_else(|| {
            error!(
                Unsupported,
                "the tensor {name:?} has the element type {stored}"
            )
        })?;
        tensors.insert(
            name.to_owned(),
            from_array(Array::from_le_bytes(*dtype, view.shape(), view.data())?),
        );
    }
    Ok(tensors)
}

/// Writes named tensors as a safetensors file, atomically.
///
/// # Errors
/// If a name is repeated, a tensor has no value, or the file cannot be written.
pub fn write_safetensors(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<Tensor>)>,
) -> Result<()> {
    write(path.as_ref(), named_arrays(tensors)?)
}

fn write(path: &Path, arrays: Vec<(String, Array)>) -> Result<()> {
    let mut views = BTreeMap::new();
    for (name, array) in &arrays {
        ensure!(
            name != "__metadata__",
            Input,
            "safetensors reserves the name {name:?}"
        );
        let known = TYPES.iter().find(|(ours, _)| *ours == array.dtype());
        let (_, dtype) =
            known.ok_or_else(|| error!(DType, "safetensors has no {}", array.dtype()))?;
        ensure!(
            views.insert(name, Stored(array, *dtype)).is_none(),
            Input,
            "two tensors are called {name:?}"
        );
    }
    let refused = |cause: SafeTensorError| error!(Input, "the tensors cannot be stored: {cause}");
    let bytes = ::safetensors::serialize(views, None).map_err(refused)?;
    write_atomically(path, |out| Ok(out.write_all(&bytes)?))
}

/// The array of each tensor, under its name.
pub fn named_arrays(
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<Tensor>)>,
) -> Result<Vec<(String, Array)>> {
    let named = |name: &str, tensor| {
        let array = to_array(tensor)
            .map_err(|error: Error| error.context(format_args!("tensor {name:?}")))?;
        Ok((name.to_owned(), array))
    };
    let tensors: Vec<_> = tensors.into_iter().collect();
    tensors
        .iter()
        .map(|(name, tensor)| named(name.as_ref(), tensor.borrow()))
        .collect()
}

struct Stored<'a>(&'a Array, Dtype);

impl View for Stored<'_> {
    fn dtype(&self) -> Dtype {
        self.1
    }

    fn shape(&self) -> &[usize] {
        self.0.dims()
    }

    fn data(&self) -> Cow<'_, [u8]> {
        self.0.to_le_bytes()
    }

    fn data_len(&self) -> usize {
        self.0.data::<u8>().len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_element_type_and_empty_shapes_round_trip() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for dims in [&[2, 3][..], &[0, 4], &[]] {
            let bytes = |dtype: DType| {
                (0..dims.iter().product::<usize>() * dtype.size())
                    .map(|at| at as u8)
                    .collect::<Vec<_>>()
            };
            let array = |&dtype: &DType| Array::from_le_bytes(dtype, dims, &bytes(dtype)).unwrap();
            write_safetensors(
                &file,
                DType::ALL
                    .iter()
                    .map(|dtype| (dtype.name(), from_array(array(dtype)))),
            )
            .unwrap();
            let tensors = read_safetensors(&file).unwrap();
            for dtype in DType::ALL {
                let back = to_array(&tensors[dtype.name()]).unwrap();
                assert_eq!(
                    (back.dtype(), back.dims(), back.data::<u8>()),
                    (*dtype, dims, array(dtype).data())
                );
            }
        }
    }

    #[test]
    fn a_repeated_name_or_a_truncated_file_is_an_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let tensor = Tensor::from_slice(&[1u8, 2], [2]).unwrap();
        assert!(
            write_safetensors(&file, [("a", &tensor), ("a", &tensor)])
                .unwrap_err()
                .message()
                .contains("\"a\"")
        );
        write_safetensors(&file, [("a", &tensor)]).unwrap();
        let bytes = std::fs::read(&file).unwrap();
        for len in 0..bytes.len() {
            std::fs::write(&file, &bytes[..len]).unwrap();
            assert_eq!(
                read_safetensors(&file).unwrap_err().file(),
                Some(file.path())
            );
        }
    }
}
