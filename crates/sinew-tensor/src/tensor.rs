//! The `Tensor` handle, and reading from it.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_index::Ids;
use sinew_kernel::Device;
use sinew_storage::internal::{Array, bail, ensure, out_of_range};
use sinew_storage::{DType, Element, Error, Result, Shape};

use crate::apply::Type;
use crate::autograd::Link;
use crate::axes::resolve_axis;
use crate::backend;
use crate::commute::LinearForm;
use crate::lazy::{self, Expr};
use crate::record::Recorded;
use crate::sparse_rows::SparseRows;
use crate::topology::Edges;

/// An immutable array of numbers: cheap to clone, and safe to share between threads.
///
/// Operations check types and shapes at once, but may be lazy, so that several run in one pass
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
    /// How it was written, if a later operation could do less work by knowing.
    pub(crate) form: Option<Arc<LinearForm>>,
    /// Whether it comes from values that a caller gave, and so must be moved to a device before it is used there.
    /// Otherwise it is a constant that Sinew made from sizes or ids, and follows by itself.
    pub(crate) is_data: bool,
}

pub(crate) struct Data {
    pub(crate) ty: Type,
    pub(crate) contents: Contents,
}

pub(crate) enum Contents {
    Ready(Array),
    /// Zero but for a few rows: the gradient of a gather.
    Sparse(SparseRows),
    Lazy(Expr),
    /// An output of a recorded operation, by number.
    Symbolic(Arc<Recorded>, usize),
    /// What a topology is made of, so that it can be an operand like any other.
    Structure(Edges),
    /// Only the type and the device: all that the tape keeps of a value that no gradient rule reads.
    Meta(Device),
}

impl Tensor {
    pub(crate) fn from_contents(ty: Type, contents: Contents) -> Self {
        Self::linked(Arc::new(Data { ty, contents }), None)
    }

    pub(crate) fn linked(data: Arc<Data>, link: Option<Link>) -> Self {
        Self {
            data,
            link,
            form: None,
            is_data: false,
        }
    }

    /// The same values with another link, and no form.
    pub(crate) fn relinked(&self, link: Option<Link>) -> Self {
        Self {
            is_data: self.is_data,
            ..Self::linked(self.data.clone(), link)
        }
    }

    /// The same values and gradients, holding nothing else alive.
    pub(crate) fn without_form(&self) -> Self {
        self.relinked(self.link.clone())
    }

    pub(crate) fn ty(&self) -> &Type {
        &self.data.ty
    }

    pub(crate) fn contents(&self) -> &Contents {
        &self.data.contents
    }

    /// The elements, on whichever device holds them. Lazy ones are computed.
    pub(crate) fn array(&self) -> Result<Array> {
        match self.contents() {
            Contents::Ready(array) => Ok(array.clone()),
            Contents::Sparse(rows) => rows.to_dense(self.sizes()?),
            Contents::Lazy(expr) => Ok(lazy::read(expr)?.reshaped(self.sizes()?)),
            Contents::Symbolic(..) => bail!(
                Input,
                "{} has no value until its function is called",
                self.ty()
            ),
            Contents::Structure(_) | Contents::Meta(_) => {
                bail!(Input, "{} holds no elements", self.ty())
            }
        }
    }

    /// The elements on the host.
    pub(crate) fn host_array(&self) -> Result<Array> {
        backend::to_host(self.array()?)
    }

    /// These integers as `i64` on the host. One that does not fit is an error.
    pub(crate) fn signed_integers(&self) -> Result<Array> {
        let integers = self.host_array()?;
        if integers.dtype() == DType::U64
            && let Some(huge) = integers
                .data::<u64>()
                .iter()
                .find(|&&id| i64::try_from(id).is_err())
        {
            return Err(out_of_range("index", huge, isize::MAX as usize));
        }
        backend::convert(integers, DType::I64)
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
        matches!(self.contents(), Contents::Symbolic(..))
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
        self.host_array()?.to_vec()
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

    /// Computes a lazy tensor now, and keeps the result. Values and gradients are unchanged.
    ///
    /// Reading does this by itself. Call it to time a computation, or to let go of its inputs.
    pub fn store(&self) -> Result<Self> {
        let Contents::Lazy(expr) = self.contents() else {
            return Ok(self.clone());
        };
        if expr.is_per_edge() {
            lazy::store(expr)?;
            return Ok(self.without_form());
        }
        Ok(Self {
            link: self.link.clone(),
            is_data: self.is_data,
            ..from_array(self.array()?)
        })
    }
}

/// The tensor that holds `array`.
pub fn from_array(array: Array) -> Tensor {
    let ty = Type::new(array.dtype(), array.dims());
    Tensor {
        is_data: true,
        ..Tensor::from_contents(ty, Contents::Ready(array))
    }
}

/// The elements of `tensor` on the host, where they are shared and not copied.
pub fn to_array(tensor: &Tensor) -> Result<Array> {
    tensor.host_array()
}

/// As [`Tensor::store`] on each, in one pass for those that have the same rows.
pub fn store_together(tensors: &mut [Tensor]) -> Result<()> {
    lazy::store_together(tensors.iter().filter_map(lazy::expr_of))?;
    for tensor in tensors {
        *tensor = tensor.store()?;
    }
    Ok(())
}

/// Copies the elements of `tensor` if anything else holds them, so that a write in place needs no more memory.
pub fn unshare(tensor: &mut Tensor) -> Result<()> {
    let mut array = tensor.array()?;
    tensor.data = tensor.meta().data;
    tensor.form = None;
    // A device copies shared memory itself, when it writes.
    let is_on_host = array.device_memory().is_none();
    let copied = if is_on_host {
        array.make_unique()
    } else {
        Ok(())
    };
    tensor.data = from_array(array).data;
    copied
}

/// Whether reading `tensor` would compute something.
pub fn is_pending(tensor: &Tensor) -> bool {
    matches!(tensor.contents(), Contents::Lazy(expr) if expr.is_pending())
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
        Self::try_from(tensor.signed_integers()?.data::<i64>())
    }
}

/// Stores type, shape and elements; not whether gradients are tracked.
impl Serialize for Tensor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.host_array()
            .map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tensor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Array::deserialize(deserializer).map(from_array)
    }
}
