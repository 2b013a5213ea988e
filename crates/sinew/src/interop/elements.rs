//! A tensor's memory, with one owner.

use std::fmt;

use sinew_storage::internal::Array;
use sinew_tensor::internal::{from_array, to_array};

use crate::{DType, Error, Result, Tensor};

/// The elements of a tensor in row-major order, which nothing else can see, so that another library may write them.
///
/// Becoming a tensor copies nothing. Coming from one copies only if the tensor shared its memory.
///
/// ```
/// use sinew::interop::Elements;
/// use sinew::Tensor;
///
/// let shared = Tensor::new([1u8, 2])?;
/// let mut elements = Elements::try_from(shared.clone())?;
/// elements.bytes_mut()[0] = 7;
/// assert_eq!(Tensor::from(elements).to_vec::<u8>()?, [7, 2]);
/// assert_eq!(shared.to_vec::<u8>()?, [1, 2]);
/// # Ok::<(), sinew::Error>(())
/// ```
pub struct Elements(Array);

impl Elements {
    /// Room for a tensor. It holds arbitrary values until it is written.
    pub fn new(dtype: DType, sizes: &[usize]) -> Result<Self> {
        Array::dirty(dtype, sizes).map(Self)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The sizes of the axes.
    pub fn sizes(&self) -> &[usize] {
        self.0.dims()
    }

    /// The elements in this machine's byte order. Any byte but 0 is a true `bool`.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.0.data_mut()
    }
}

impl TryFrom<Tensor> for Elements {
    type Error = Error;

    fn try_from(tensor: Tensor) -> Result<Self> {
        let mut array = to_array(&tensor)?;
        drop(tensor);
        array.make_unique()?;
        Ok(Self(array))
    }
}

impl From<Elements> for Tensor {
    fn from(mut elements: Elements) -> Self {
        if elements.dtype() == DType::Bool {
            for byte in elements.bytes_mut() {
                *byte = u8::from(*byte != 0);
            }
        }
        from_array(elements.0)
    }
}

impl fmt::Debug for Elements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Elements({} {:?})", self.dtype(), self.sizes())
    }
}
