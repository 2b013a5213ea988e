//! A typed, shared, row-major block of elements: what kernels read and write.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytemuck::Pod;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::buffer::{Buffer, try_with_capacity};
use crate::{DType, Element, Result, ensure, error};

/// The sizes of an array's axes.
pub type Dims = SmallVec<[usize; 4]>;

/// The product of `dims`. Even with a zero among them the others may not overflow, so that kernels can
/// multiply any subset freely.
pub fn element_count(dims: &[usize]) -> Result<usize> {
    const MAX_ELEMENTS: usize = isize::MAX as usize / 8;
    let product = dims
        .iter()
        .try_fold(1usize, |product, &size| product.checked_mul(size.max(1)));
    match product.filter(|&product| product <= MAX_ELEMENTS) {
        Some(product) => Ok(if dims.contains(&0) { 0 } else { product }),
        None => Err(error!(
            OutOfMemory,
            "the shape {dims:?} has too many elements"
        )),
    }
}

/// Elements in row-major order without gaps. Cloning shares them. A `bool` is one byte, 0 or 1.
///
/// The elements are on the host unless the array came from [`Array::on_device`]. The methods that read or write
/// them panic on any other array.
#[derive(Clone, Debug)]
pub struct Array {
    dtype: DType,
    dims: Dims,
    memory: Arc<Memory>,
    bytes: Range<usize>,
}

#[derive(Debug)]
enum Memory {
    Host(Buffer, Mutex<Vec<Derived>>),
    /// A handle that only its back end understands.
    Device(Box<dyn Any + Send + Sync>),
}

/// Something computed from the elements of an array, which is kept until they change.
#[derive(Debug)]
struct Derived {
    kind: usize,
    dims: Dims,
    bytes: Range<usize>,
    value: Arc<dyn Any + Send + Sync>,
}

#[cold]
fn not_on_host() -> ! {
    panic!("the elements of a device's array are read only after a download")
}

impl Array {
    fn allocate(
        dtype: DType,
        dims: &[usize],
        allocate: fn(usize) -> Result<Buffer>,
    ) -> Result<Self> {
        let len = element_count(dims)? * dtype.size();
        let buffer =
            allocate(len).map_err(|error| error.context(format_args!("{dtype} {dims:?}")))?;
        Ok(Self {
            dtype,
            dims: Dims::from_slice(dims),
            memory: Arc::new(Memory::Host(buffer, Mutex::default())),
            bytes: 0..len,
        })
    }

    /// An array whose elements a back end holds in `memory`.
    pub fn on_device(
        dtype: DType,
        dims: &[usize],
        memory: Box<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        Ok(Self {
            dtype,
            dims: Dims::from_slice(dims),
            memory: Arc::new(Memory::Device(memory)),
            bytes: 0..element_count(dims)? * dtype.size(),
        })
    }

    /// What [`Array::on_device`] was given, unless the elements are on the host.
    #[inline]
    pub fn device_memory(&self) -> Option<&dyn Any> {
        match &*self.memory {
            Memory::Host(..) => None,
            Memory::Device(memory) => Some(&**memory),
        }
    }

    /// Which bytes of its memory hold the elements.
    #[inline]
    pub fn byte_range(&self) -> Range<usize> {
        self.bytes.clone()
    }

    /// Whether both arrays are the same elements in memory, with the same type and width.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.memory, &other.memory)
            && self.bytes == other.bytes
            && self.dtype == other.dtype
            && self.width() == other.width()
    }

    #[inline]
    fn buffer(&self) -> &Buffer {
        match &*self.memory {
            Memory::Host(buffer, _) => buffer,
            Memory::Device(_) => not_on_host(),
        }
    }

    /// What `build` makes of these elements, such as a packed matrix. It is kept with their memory until that is
    /// written or freed. It replaces any value of this `kind` for elements that overlap these.
    pub fn derived<T: Any + Send + Sync>(
        &self,
        kind: usize,
        build: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let Memory::Host(_, kept) = &*self.memory else {
            not_on_host()
        };
        let kept = || kept.lock().unwrap_or_else(PoisonError::into_inner);
        let fits =
            |old: &&Derived| old.kind == kind && old.bytes == self.bytes && old.dims == self.dims;
        let found = kept().iter().find(fits).map(|old| old.value.clone());
        if let Some(value) = found.and_then(|value| value.downcast().ok()) {
            return Ok(value);
        }
        let value = Arc::new(build()?);
        let mut kept = kept();
        let overlaps =
            |old: &Derived| old.bytes.start < self.bytes.end && self.bytes.start < old.bytes.end;
        kept.retain(|old| old.kind != kind || !overlaps(old));
        kept.push(Derived {
            kind,
            dims: self.dims.clone(),
            bytes: self.bytes.clone(),
            value: value.clone(),
        });
        Ok(value)
    }

    /// An array of arbitrary contents, for a kernel that writes every element.
    pub fn dirty(dtype: DType, dims: &[usize]) -> Result<Self> {
        Self::allocate(dtype, dims, Buffer::dirty)
    }

    /// An array of zeros.
    pub fn zeros(dtype: DType, dims: &[usize]) -> Result<Self> {
        Self::allocate(dtype, dims, Buffer::zeroed)
    }

    /// A copy of `values`.
    pub fn from_slice<T: Element>(values: &[T], dims: &[usize]) -> Result<Self> {
        Self::from_native_bytes(T::DTYPE, dims, bytemuck::cast_slice(values))
    }

    /// A copy of little-endian elements. Any byte but 0 is a true `bool`.
    pub fn from_le_bytes(dtype: DType, dims: &[usize], bytes: &[u8]) -> Result<Self> {
        let mut array = Self::from_native_bytes(dtype, dims, bytes)?;
        let bytes = array.data_mut::<u8>();
        if dtype == DType::Bool {
            bytes
                .iter_mut()
                .for_each(|byte| *byte = u8::from(*byte != 0));
        } else if cfg!(target_endian = "big") {
            bytes
                .chunks_exact_mut(dtype.size())
                .for_each(<[u8]>::reverse);
        }
        Ok(array)
    }

    fn from_native_bytes(dtype: DType, dims: &[usize], bytes: &[u8]) -> Result<Self> {
        let count = element_count(dims)?;
        ensure!(
            count * dtype.size() == bytes.len(),
            Shape,
            "the shape {dims:?} needs {count} values of {dtype}, but there are {}",
            bytes.len() as f64 / dtype.size() as f64
        );
        let mut array = Self::dirty(dtype, dims)?;
        array.data_mut().copy_from_slice(bytes);
        Ok(array)
    }

    /// The elements as little-endian bytes.
    pub fn to_le_bytes(&self) -> Cow<'_, [u8]> {
        let mut bytes = Cow::Borrowed(self.data::<u8>());
        if cfg!(target_endian = "big") {
            bytes
                .to_mut()
                .chunks_exact_mut(self.dtype.size())
                .for_each(<[u8]>::reverse);
        }
        bytes
    }

    /// A copy of the elements, which must be of type `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let held = self.dtype;
        let asked = T::DTYPE;
        ensure!(
            held == asked,
            DType,
            "the tensor holds {held}, not {asked}; convert it first"
        );
        let mut values = try_with_capacity(self.len())?;
        values.extend_from_slice(bytemuck::checked::cast_slice(self.data::<u8>()));
        Ok(values)
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The sizes of the axes.
    #[inline]
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The number of elements in one row of the first axis.
    #[inline]
    pub fn width(&self) -> usize {
        self.dims.iter().skip(1).product()
    }

    /// The elements as `T`: their own type, any type of their size, or bytes.
    #[inline]
    pub fn data<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.buffer()[self.bytes.clone()])
    }

    /// The elements and at least one more cache line of arbitrary ones.
    #[inline]
    pub fn padded<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.buffer().padded()[self.bytes.start..])
    }

    /// The elements, to write.
    ///
    /// # Panics
    /// If they are shared: call this on a new array, or after [`Array::make_unique`].
    #[inline]
    pub fn data_mut<T: Pod>(&mut self) -> &mut [T] {
        let memory = Arc::get_mut(&mut self.memory).expect("only an unshared array is written");
        let Memory::Host(buffer, derived) = memory else {
            not_on_host()
        };
        derived
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .clear();
        bytemuck::cast_slice_mut(&mut buffer[self.bytes.clone()])
    }

    /// Whether anything else can see the elements, or has a [`WeakArray`] of them.
    pub fn is_shared(&mut self) -> bool {
        Arc::get_mut(&mut self.memory).is_none()
    }

    /// Copies the elements if anything else can see them.
    pub fn make_unique(&mut self) -> Result<()> {
        if self.is_shared() {
            let mut copy = Self::dirty(self.dtype, &self.dims)?;
            let pieces = copy
                .data_mut::<u8>()
                .chunks_mut(1 << 18)
                .zip(self.data().chunks(1 << 18));
            crate::parallel::for_each(self.len(), pieces, |(to, from)| to.copy_from_slice(from));
            *self = copy;
        }
        Ok(())
    }

    /// The same elements under other dimensions with the same product.
    #[must_use]
    pub fn reshaped(mut self, dims: &[usize]) -> Self {
        assert_eq!(
            dims.iter().product::<usize>(),
            self.len(),
            "a reshape keeps the element count"
        );
        self.dims = Dims::from_slice(dims);
        self
    }

    /// Some rows of the first axis, sharing their memory.
    #[must_use]
    pub fn rows(mut self, rows: Range<usize>) -> Self {
        assert!(
            rows.start <= rows.end && rows.end <= self.dims[0],
            "the rows exist"
        );
        let start = self.bytes.start;
        let row_bytes = self.width() * self.dtype.size();
        self.bytes = start + rows.start * row_bytes..start + rows.end * row_bytes;
        self.dims[0] = rows.len();
        self
    }

    /// A handle that recognises these elements without keeping them.
    pub fn downgrade(&self) -> WeakArray {
        WeakArray {
            memory: Arc::downgrade(&self.memory),
            bytes: self.bytes.clone(),
        }
    }
}

/// The key of something cached for an [`Array`]. While it exists, a write to that array makes a copy.
#[derive(Clone, Debug)]
pub struct WeakArray {
    memory: Weak<Memory>,
    bytes: Range<usize>,
}

impl WeakArray {
    /// Whether `array` is the one that this handle was made from.
    pub fn is(&self, array: &Array) -> bool {
        self.memory.as_ptr() == Arc::as_ptr(&array.memory) && self.bytes == array.bytes
    }

    /// Whether the array still exists.
    pub fn is_alive(&self) -> bool {
        self.memory.strong_count() > 0
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Tensor")]
struct StoredArray<'a> {
    dtype: DType,
    shape: Cow<'a, [usize]>,
    #[serde(borrow, with = "serde_bytes")]
    bytes: Cow<'a, [u8]>,
}

impl Serialize for Array {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredArray {
            dtype: self.dtype,
            shape: self.dims().into(),
            bytes: self.to_le_bytes(),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Array {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredArray::deserialize(deserializer)?;
        Self::from_le_bytes(stored.dtype, &stored.shape, &stored.bytes)
            .map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_write_leaves_earlier_clones_unchanged() {
        let mut array = Array::from_slice(&[1, 2, 3, 4], &[2, 2]).unwrap();
        let earlier = array.clone().rows(1..2);
        array.make_unique().unwrap();
        array.data_mut::<i32>()[3] = 9;
        assert_eq!(earlier.to_vec::<i32>().unwrap(), [3, 4]);
    }

    #[test]
    fn a_cache_key_does_not_match_after_a_write() {
        let mut array = Array::zeros(DType::F32, &[3]).unwrap();
        let key = array.downgrade();
        assert!(key.is(&array));
        array.make_unique().unwrap();
        assert!(!key.is(&array) && !key.is_alive());
    }

    #[test]
    fn a_derived_value_lasts_until_a_write_and_serves_no_other_view() {
        let mut array = Array::zeros(DType::F32, &[2, 3]).unwrap();
        let derive = |array: &Array, value: u8| *array.derived(0, || Ok(value)).unwrap();
        assert_eq!((derive(&array, 1), derive(&array.clone(), 2)), (1, 1));
        array.data_mut::<f32>()[0] = 1.0;
        assert_eq!(derive(&array, 3), 3);
        assert_eq!(derive(&array.clone().reshaped(&[3, 2]), 4), 4);
        assert_eq!(derive(&array.rows(1..2), 5), 5);
    }

    #[test]
    fn an_overflowing_shape_is_an_error_even_if_it_is_empty() {
        for dims in [[usize::MAX, 2, 1], [0, usize::MAX, usize::MAX]] {
            assert_eq!(
                Array::zeros(DType::U8, &dims).unwrap_err().kind(),
                ErrorKind::OutOfMemory
            );
        }
    }

    #[test]
    fn the_stored_form_is_name_shape_and_little_endian_bytes() {
        let array = Array::from_slice(&[1u16, 0x0302], &[2]).unwrap();
        let stored = postcard::to_stdvec(&array).unwrap();
        assert_eq!(stored, [3, b'u', b'1', b'6', 1, 2, 4, 1, 0, 2, 3]);
        assert_eq!(
            postcard::from_bytes::<Array>(&stored)
                .unwrap()
                .to_vec::<u16>()
                .unwrap(),
            [1, 0x0302]
        );
    }

    #[test]
    fn a_stored_shape_must_match_its_bytes() {
        let stored = StoredArray {
            dtype: DType::F32,
            shape: vec![1 << 30, 1 << 10].into(),
            bytes: vec![0; 8].into(),
        };
        assert!(postcard::from_bytes::<Array>(&postcard::to_stdvec(&stored).unwrap()).is_err());
    }
}
