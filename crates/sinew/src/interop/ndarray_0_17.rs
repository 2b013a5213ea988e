//! Tensors to and from `ndarray` 0.17. Both directions copy.
//!
//! ```
//! use ndarray::{Array2, array};
//! use sinew::interop::ndarray_0_17::{from_ndarray, to_ndarray};
//!
//! let tensor = from_ndarray(&array![[1.0f32, 2.0], [3.0, 4.0]].t())?;
//! let doubled: Array2<f32> = to_ndarray(&(tensor * 2)?)?;
//! assert_eq!(doubled, array![[2.0, 6.0], [4.0, 8.0]]);
//! # Ok::<(), sinew::Error>(())
//! ```

use ndarray::{Array, ArrayRef, Dimension};
use sinew_storage::internal::{error, try_with_capacity};
use sinew_storage::{Element, Result};
use sinew_tensor::Tensor;

/// The elements of an array or a view, in any memory layout: transposed, strided, reversed or broadcast.
pub fn from_ndarray<T: Element, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Tensor> {
    if let Some(values) = array.as_slice() {
        return Tensor::from_slice(values, array.shape());
    }
    let mut values = try_with_capacity(array.len())?;
    array.iter().for_each(|&value| values.push(value));
    Tensor::from_slice(&values, array.shape())
}

/// The elements of a tensor, in row-major order.
///
/// # Errors
/// If `T` is not the tensor's type, or `D` has another number of axes.
pub fn to_ndarray<T: Element, D: Dimension>(tensor: &Tensor) -> Result<Array<T, D>> {
    let array = Array::from_shape_vec(tensor.sizes()?, tensor.to_vec()?)
        .and_then(Array::into_dimensionality);
    let axes = D::NDIM.unwrap_or(tensor.rank());
    array.map_err(|_| {
        error!(
            Shape,
            "the shape {} does not fit an array of {axes} axes",
            tensor.shape()
        )
    })
}
