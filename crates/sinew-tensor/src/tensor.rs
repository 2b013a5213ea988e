//! The `Tensor` handle, and reading from it.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_index::Ids;
use sinew_ops::matmul::Packed;
use sinew_storage::internal::{Array, bail, ensure};
use sinew_storage::{DType, Element, Error, Result, Shape};

use crate::apply::Type;
use crate::autograd::Link;
use crate::axes::resolve_axis;
use crate::defer::{self, Expr};
use crate::op::gather::SparseRows;
use crate::record::Recorded;
use crate::topology::Edges;

/// An immutable array of numbers: cheap to clone, and safe to share between threads.
///
/// Operations check types and shapes at once, but may put off their work so that several run in one pass
/// over memory. That changes speed and memory, and results by rounding at most; see [`Tensor::explain`].
/// Operators return a `Result` and accept one on either side, so a formula needs a single `?`.
///
/// ```
/// # use sinew_tensor::Tensor;
/// let x = Tensor::new([[1.0f32, 2.0], [3.0, 4.0]])?;
/// let y = (&x * &x + &x)?.sum(0)?;
/// assert_eq!(y.to_vec::<f32>()?, [14.0, 26.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    pub(crate) data: Arc<Data>,
    /// Where gradients go. It is apart from the data so that the tape can keep one without the other.
    pub(crate) link: Option<Link>,
}

pub(crate) struct Data {
    pub(crate) ty: Type,
    pub(crate) value: Value,
}

pub(crate) enum Value {
    Ready(Array),
    /// A constant matrix, with the layout that products read.
    Packed(Array, Arc<Packed>),
    /// Zero but for a few rows: the gradient of a gather.
    Sparse(SparseRows),
    Deferred(Expr),
    /// An output of a recorded operation, by number.
    Absent(Arc<Recorded>, usize),
    /// What a topology is made of, so that it can be an operand like any other.
    Structure(Edges),
    /// Only the type: all that the tape keeps of a value that no gradient rule reads.
    Hollow,
}

impl Tensor {
    pub(crate) fn from_value(ty: Type, value: Value) -> Self {
        Self {
            data: Arc::new(Data { ty, value }),
            link: None,
        }
    }

    pub(crate) fn ty(&self) -> &Type {
        &self.data.ty
    }

    pub(crate) fn value(&self) -> &Value {
        &self.data.value
    }

    /// The elements, computing them if they were put off.
    pub(crate) fn array(&self) -> Result<Array> {
        match self.value() {
            Value::Ready(array) | Value::Packed(array, _) => Ok(array.clone()),
            Value::Sparse(rows) => rows.to_dense(self.sizes()?),
            Value::Deferred(expr) => Ok(defer::read(expr)?.reshaped(self.sizes()?)),
            Value::Absent(..) => bail!(
                Input,
                "{} has no value until its function is called",
                self.ty()
            ),
            Value::Structure(_) | Value::Hollow => bail!(Input, "{} holds no elements", self.ty()),
        }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.ty().dtype
    }

    /// The dimensions. Some are symbols only while a function is being recorded.
    pub fn shape(&self) -> &Shape {
        &self.ty().shape
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().rank()
    }

    /// The sizes of all axes; an error if one is a symbol.
    pub fn sizes(&self) -> Result<&[usize]> {
        self.shape().sizes()
    }

    /// The size of one axis, counted from the end if negative; an error if it is a symbol.
    pub fn size(&self, axis: isize) -> Result<usize> {
        match self.shape().dims()[resolve_axis(axis, self.rank())?].size() {
            Some(size) => Ok(size),
            None => bail!(
                Shape,
                "axis {axis} of {} is not known until the function is called",
                self.shape()
            ),
        }
    }

    /// Whether this is a function's parameter or is computed from one, and so has no value yet.
    pub fn is_symbolic(&self) -> bool {
        matches!(self.value(), Value::Absent(..))
    }

    /// The elements in row-major order. `T` must be their type.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let ids = Tensor::new([[1i64, 2], [3, 4]])?;
    /// assert_eq!(ids.to_vec::<i64>()?, [1, 2, 3, 4]);
    /// assert!(ids.to_vec::<f32>().is_err());
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.array()?.to_vec()
    }

    /// The only element. `T` must be its type.
    pub fn to_scalar<T: Element>(&self) -> Result<T> {
        let is_single = self.sizes()?.iter().all(|&size| size == 1);
        ensure!(
            is_single,
            Shape,
            "a scalar has one element, but the shape is {}",
            self.shape()
        );
        Ok(self.to_vec()?[0])
    }

    /// Does now whatever work was put off, and keeps the result. Values and gradients are unchanged.
    ///
    /// Reading does this by itself. Call it to time a computation, or to let go of its inputs.
    pub fn store(&self) -> Result<Self> {
        let Value::Deferred(expr) = self.value() else {
            return Ok(self.clone());
        };
        if expr.is_per_edge() {
            defer::store(expr)?;
            return Ok(self.clone());
        }
        Ok(Self {
            link: self.link.clone(),
            ..from_array(self.array()?)
        })
    }
}

/// The tensor that holds `array`.
pub fn from_array(array: Array) -> Tensor {
    Tensor::from_value(Type::new(array.dtype(), array.dims()), Value::Ready(array))
}

/// The elements of `tensor`, shared and not copied.
pub fn to_array(tensor: &Tensor) -> Result<Array> {
    tensor.array()
}

/// Copies the elements of `tensor` if anything else holds them, so that a write in place needs no more memory.
pub fn unshare(tensor: &mut Tensor) -> Result<()> {
    let mut array = tensor.array()?;
    tensor.data = tensor.hollow().data;
    let copied = array.make_unique();
    tensor.data = from_array(array).data;
    copied
}

/// Whether reading `tensor` would compute something.
pub fn is_deferred(tensor: &Tensor) -> bool {
    matches!(tensor.value(), Value::Deferred(expr) if expr.is_pending())
}

/// A number that clones of `tensor` share, and that no other living tensor has.
pub fn identity(tensor: &Tensor) -> usize {
    Arc::as_ptr(&tensor.data).addr()
}

impl AsRef<Tensor> for Tensor {
    fn as_ref(&self) -> &Tensor {
        self
    }
}

impl TryFrom<&Tensor> for Ids {
    type Error = Error;

    fn try_from(tensor: &Tensor) -> Result<Self> {
        let is_list = tensor.dtype().is_integer() && tensor.rank() <= 1;
        ensure!(
            is_list,
            DType,
            "ids are a list of integers, not {}",
            tensor.ty()
        );
        Self::try_from(sinew_ops::gather::signed_ids(&tensor.array()?)?.data::<i64>())
    }
}

/// Stores type, shape and elements; not whether gradients are tracked.
impl Serialize for Tensor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.array()
            .map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tensor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Array::deserialize(deserializer).map(from_array)
    }
}
