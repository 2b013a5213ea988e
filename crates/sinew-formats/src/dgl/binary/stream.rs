//! The values of which DGL's files are made: little-endian integers, lists, names and tensors.

use std::collections::BTreeSet;

use sinew_storage::internal::{Array, bail, ensure, error};
use sinew_storage::{DType, Result};
use sinew_table::internal::excerpt;

use crate::limits::{MAX_COLUMNS, MAX_KEY_BYTES};
use crate::npy::positions;

const TENSOR_MAGIC: u64 = 0xDD5E_40F0_96B4_A13F;
const MAX_AXES: usize = 64;

/// A position in the bytes of a file. Nothing that it returns is larger than the bytes that were read for it.
pub struct Stream<'a> {
    bytes: &'a [u8],
    position: usize,
}

pub type NamedTensors<'a> = Vec<(&'a str, SavedTensor<'a>)>;

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn remaining(&self) -> usize {
        self.bytes.len() - self.position
    }

    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        ensure!(
            len <= self.remaining(),
            Format,
            "the file is cut short or damaged: {len} bytes are needed at byte {}, and {} are left",
            self.position,
            self.remaining()
        );
        self.position += len;
        Ok(&self.bytes[self.position - len..self.position])
    }

    fn fixed<const LEN: usize>(&mut self) -> Result<[u8; LEN]> {
        let bytes = self.take(LEN)?;
        Ok(std::array::from_fn(|at| bytes[at]))
    }

    pub fn word(&mut self) -> Result<u64> {
        self.fixed().map(u64::from_le_bytes)
    }

    /// A count or an offset.
    pub fn size(&mut self) -> Result<usize> {
        let at = self.position;
        let size = self.word()? as i64;
        let damaged = || {
            error!(
                Format,
                "the file is damaged: the size at byte {at} is {size}"
            )
        };
        usize::try_from(size).ok().ok_or_else(damaged)
    }

    /// Reads the number that marks the start of `what`.
    pub fn expect_magic(&mut self, magic: u64, what: &str) -> Result<()> {
        let at = self.position;
        ensure!(
            self.word()? == magic,
            Format,
            "the file is damaged: {what} should start at byte {at}"
        );
        Ok(())
    }

    /// A count, and as many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let at = self.position;
        let count = self.size()?;
        // Every item starts with a word.
        ensure!(
            count <= self.remaining() / 8,
            Format,
            "the file is cut short or damaged: the list at byte {at} declares {count} items, and {} bytes are left",
            self.remaining()
        );
        (0..count).map(|_| item(self)).collect()
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let at = self.position;
        let len = self.size()?;
        let name = self.take(len)?;
        ensure!(
            len <= MAX_KEY_BYTES,
            Limit,
            "the name at byte {at} is longer than {MAX_KEY_BYTES} bytes"
        );
        str::from_utf8(name).map_err(|cause| {
            error!(
                Format,
                "the file is damaged: the name at byte {at} is not UTF-8"
            )
            .with_source(cause)
        })
    }

    pub fn named_tensors(&mut self) -> Result<NamedTensors<'a>> {
        let mut names = BTreeSet::new();
        self.list(|stream| {
            let name = stream.name()?;
            ensure!(
                names.insert(name),
                Format,
                "two tensors are called {:?}",
                excerpt(name)
            );
            ensure!(
                names.len() <= MAX_COLUMNS,
                Limit,
                "there are more than {MAX_COLUMNS} tensors"
            );
            let tensor = stream
                .tensor()
                .map_err(|error| error.context(format_args!("tensor {:?}", excerpt(name))))?;
            Ok((name, tensor))
        })
    }

    pub fn tensor(&mut self) -> Result<SavedTensor<'a>> {
        self.expect_magic(TENSOR_MAGIC, "a tensor")?;
        // A reserved word, and the device.
        self.take(16)?;
        let num_axes = u32::from_le_bytes(self.fixed()?) as usize;
        ensure!(
            num_axes <= MAX_AXES,
            Limit,
            "a tensor has {num_axes} axes, and the limit is {MAX_AXES}"
        );
        let dtype = element_type(self.fixed()?)?;
        let dims = (0..num_axes)
            .map(|_| self.size())
            .collect::<Result<Vec<_>>>()?;
        let len = self.size()?;
        // From the last axis, so that the size of a row is checked even if there are no rows.
        let needed = dims
            .iter()
            .rev()
            .try_fold(dtype.size(), |size, &dim| size.checked_mul(dim));
        ensure!(
            needed == Some(len),
            Format,
            "the file is damaged: a tensor of {dtype} has the shape {dims:?}, but {len} bytes"
        );
        Ok(SavedTensor {
            dtype,
            dims,
            bytes: self.take(len)?,
        })
    }
}

/// The element type of DLPack's kind, bits and two bytes of lanes.
fn element_type(code: [u8; 4]) -> Result<DType> {
    Ok(match code {
        [0, 8, 1, 0] => DType::I8,
        [0, 16, 1, 0] => DType::I16,
        [0, 32, 1, 0] => DType::I32,
        [0, 64, 1, 0] => DType::I64,
        // DGL saves booleans as bytes.
        [1 | 6, 8, 1, 0] => DType::U8,
        [1, 16, 1, 0] => DType::U16,
        [1, 32, 1, 0] => DType::U32,
        [1, 64, 1, 0] => DType::U64,
        [2, 16, 1, 0] => DType::F16,
        [2, 32, 1, 0] => DType::F32,
        [2, 64, 1, 0] => DType::F64,
        [4, 16, 1, 0] => DType::BF16,
        [kind, bits, ..] => bail!(
            Unsupported,
            "a tensor has an element type that is not read: DLPack's kind {kind}, of {bits} bits"
        ),
    })
}

/// A tensor whose elements are still in the file.
pub struct SavedTensor<'a> {
    pub dtype: DType,
    pub dims: Vec<usize>,
    pub bytes: &'a [u8],
}

impl SavedTensor<'_> {
    /// `None` for a scalar.
    pub fn num_rows(&self) -> Option<usize> {
        self.dims.first().copied()
    }

    /// The number of elements in a row.
    pub fn width(&self) -> usize {
        self.dims.iter().skip(1).rev().product()
    }

    pub fn to_array(&self) -> Result<Array> {
        Array::from_le_bytes(self.dtype, &self.dims, self.bytes)
    }

    /// A list of ids below `bound`; `what` is a singular noun for the error.
    pub fn ids(&self, what: &str, bound: usize) -> Result<Vec<u32>> {
        ensure!(
            self.dims.len() == 1 && matches!(self.dtype, DType::I32 | DType::I64),
            Format,
            "a list of ids is needed, but the tensor has {} of the shape {:?}",
            self.dtype,
            self.dims
        );
        positions(&self.to_array()?, what, bound)
    }
}
