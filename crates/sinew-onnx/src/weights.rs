//! Stored tensors: inside the model, or in files beside it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use sinew_storage::internal::{Array, bail, element_count, ensure, error, try_filled};
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::from_array;

use crate::MAX_RANK;
use crate::proto::TensorProto;

/// The type with this number in `TensorProto.DataType`.
pub(crate) fn element_type(number: i64) -> Result<DType> {
    Ok(match number {
        1 => DType::F32,
        2 => DType::U8,
        3 => DType::I8,
        4 => DType::U16,
        5 => DType::I16,
        6 => DType::I32,
        7 => DType::I64,
        9 => DType::Bool,
        10 => DType::F16,
        11 => DType::F64,
        12 => DType::U32,
        13 => DType::U64,
        16 => DType::BF16,
        _ => bail!(
            Unsupported,
            "element type {number} is not bool, an integer or a 16- to 64-bit float"
        ),
    })
}

/// Decodes a stored tensor. `folder` is where the model's file lies, if it came from one.
pub(crate) fn tensor(stored: &TensorProto, folder: Option<&Path>) -> Result<Tensor> {
    let dtype = element_type(stored.data_type.into())?;
    ensure!(
        stored.dims.len() <= MAX_RANK,
        Limit,
        "it has more than {MAX_RANK} axes"
    );
    let size = |&size: &i64| {
        usize::try_from(size).map_err(|_| error!(Format, "the size {size} is negative"))
    };
    let dims = stored.dims.iter().map(size).collect::<Result<Vec<_>>>()?;
    let length = element_count(&dims)?.saturating_mul(dtype.size());
    let decode = |bytes: &[u8]| {
        let held = bytes.len();
        ensure!(
            held == length,
            Format,
            "{dtype} {dims:?} takes {length} bytes, but there are {held}"
        );
        Array::from_le_bytes(dtype, &dims, bytes).map(from_array)
    };
    match &stored.raw_data {
        _ if stored.is_external => decode(&external_bytes(stored, folder, length)?),
        Some(bytes) => decode(bytes),
        None => decode(&typed_field_bytes(stored, dtype)),
    }
}

/// The bytes of a tensor that is stored in a typed field such as `int32_data`. Narrower types,
/// half floats included, occupy the low bits of each entry.
fn typed_field_bytes(stored: &TensorProto, dtype: DType) -> Vec<u8> {
    fn low_bytes<T: Copy, const N: usize>(
        list: &[T],
        bytes: fn(T) -> [u8; N],
        dtype: DType,
    ) -> Vec<u8> {
        list.iter()
            .flat_map(|&number| bytes(number).into_iter().take(dtype.size()))
            .collect()
    }
    match dtype {
        DType::F32 => low_bytes(&stored.float_data, f32::to_le_bytes, dtype),
        DType::F64 => low_bytes(&stored.double_data, f64::to_le_bytes, dtype),
        DType::I64 => low_bytes(&stored.int64_data, i64::to_le_bytes, dtype),
        DType::U32 | DType::U64 => low_bytes(&stored.uint64_data, u64::to_le_bytes, dtype),
        _ => low_bytes(&stored.int32_data, i32::to_le_bytes, dtype),
    }
}

fn external_bytes(stored: &TensorProto, folder: Option<&Path>, needed: usize) -> Result<Vec<u8>> {
    let entry = |key| {
        stored
            .external_data
            .iter()
            .find(|entry| entry.key == key)
            .map(|entry| &entry.value)
    };
    let number = |key, default: u64| match entry(key) {
        Some(text) => text.parse().map_err(|cause| {
            error!(Format, "the {key} {text:?} is no count of bytes").with_source(cause)
        }),
        None => Ok(default),
    };
    let location =
        entry("location").ok_or_else(|| error!(Format, "it is external, but names no file"))?;
    let read = || {
        let Some(folder) = folder else {
            bail!(Input, "a model that is read from memory has no folder")
        };
        let mut file = File::open(resolve_inside(folder, location.as_ref())?)?;
        let offset = number("offset", 0)?;
        let length = number("length", needed as u64)?;
        ensure!(
            length == needed as u64,
            Format,
            "the shape takes {needed} bytes, but the length is {length}"
        );
        let end = offset.saturating_add(length);
        let size = file.metadata()?.len();
        ensure!(
            end <= size,
            Format,
            "it is cut short: it has {size} bytes, and these end at {end}"
        );
        let mut bytes = try_filled(needed, 0)?;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    };
    read().map_err(|error: sinew_storage::Error| {
        error.context(format_args!("external file {location:?}"))
    })
}

/// The file at `location`, unless its name or a link leads out of `folder`.
fn resolve_inside(folder: &Path, location: &Path) -> Result<PathBuf> {
    let outside = || error!(Input, "weights are read only from the model's own folder");
    if !location
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        return Err(outside());
    }
    let folder = folder.canonicalize()?;
    let path = folder.join(location).canonicalize()?;
    if !path.starts_with(&folder) {
        return Err(outside());
    }
    ensure!(path.is_file(), Input, "it is not a plain file");
    Ok(path)
}
