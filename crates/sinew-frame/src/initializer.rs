//! What fills the rows that get no value.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_index::Ids;
use sinew_storage::{DType, Element, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::to_array;

use crate::closure::{Bindable, Closure, Registry, Sealed};
use crate::column::{check_rows, check_scheme, shape_of_rows};
use crate::fields::Name;

type FillFn = dyn Fn(&[usize], DType, &Ids) -> Result<Tensor> + Send + Sync;

/// Fills the rows that get no value: new rows, columns missing from an append, the other rows of a column that
/// a partial write creates, and the nodes that a reduction has no message for. The default is zeros.
///
/// ```
/// # use sinew_frame::{Frame, Initializer};
/// # use sinew_tensor::Tensor;
/// let mut frame = Frame::from_fields([("distance", Tensor::new([0.0f32])?)])?;
/// frame.set_initializer("distance", Initializer::constant(f32::INFINITY));
/// frame.add_rows(1)?;
/// assert_eq!(frame.get("distance")?.to_vec::<f32>()?, [0.0, f32::INFINITY]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Initializer(Fill);

// Variants are stored by position: new ones go last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Initializer", rename_all = "snake_case")]
enum Fill {
    #[default]
    Zeros,
    Constant(Scalar),
    Closure(Closure<FillFn>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
struct Scalar(Tensor);

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        let (Ok(a), Ok(b)) = (to_array(&self.0), to_array(&other.0)) else {
            return false;
        };
        a.dtype() == b.dtype() && a.data::<u8>() == b.data::<u8>()
    }
}

impl Initializer {
    /// Zeros, or `false`.
    pub fn zeros() -> Self {
        Self(Fill::Zeros)
    }

    /// One value, changed to each column's type as by [`Tensor::convert`].
    pub fn constant<T: Element>(value: T) -> Self {
        Self(Fill::Constant(Scalar(
            Tensor::scalar(value).expect("one element fits in memory"),
        )))
    }

    /// A closure that is given a shape, an element type and row ids, and returns such a tensor with a row for
    /// each id. It may be asked for rows that are then overwritten.
    ///
    /// ```
    /// # use sinew_frame::{Frame, Initializer};
    /// # use sinew_tensor::Tensor;
    /// let mut frame = Frame::from_fields([("id", Tensor::new([0i64])?)])?;
    /// let own_id = Initializer::new(|_, _, ids| Tensor::new(Vec::from_iter(ids.iter().map(|id| id as i64))));
    /// frame.set_initializer("id", own_id);
    /// frame.add_rows(2)?;
    /// assert_eq!(frame.get("id")?.to_vec::<i64>()?, [0, 1, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn new(
        fill: impl Fn(&[usize], DType, &Ids) -> Result<Tensor> + Send + Sync + 'static,
    ) -> Self {
        Self(Fill::Closure(Closure::new(None, Arc::new(fill))))
    }

    /// Gives it the name under which it is saved, and found again in a [`Registry`]. Only closures need one.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        let code: Arc<FillFn> = Arc::new(move |shape, dtype, ids| self.fill(shape, dtype, ids));
        Self(Fill::Closure(Closure::new(Some(name), code)))
    }

    pub(crate) fn is_zeros(&self) -> bool {
        matches!(self.0, Fill::Zeros)
    }

    /// The rows `ids` of a column whose rows are like those of `like`.
    pub(crate) fn rows(&self, ids: &Ids, like: &Tensor) -> Result<Tensor> {
        let checked = |rows: Tensor| {
            check_rows(&rows, ids.len())?;
            check_scheme(like, &rows)?;
            rows.store()
        };
        let rows = self.fill(&shape_of_rows(ids.len(), like), like.dtype(), ids);
        rows.and_then(checked)
            .map_err(|error| error.context("initialiser"))
    }

    fn fill(&self, shape: &[usize], dtype: DType, ids: &Ids) -> Result<Tensor> {
        match &self.0 {
            Fill::Zeros => Tensor::zeros(shape, dtype),
            Fill::Constant(value) => value.0.convert(dtype)?.broadcast(shape),
            Fill::Closure(closure) => closure.code()?(shape, dtype, ids),
        }
    }
}

impl Bindable for Initializer {}

impl Sealed for Initializer {
    fn offer(&self, registry: &mut Registry) -> Result<()> {
        if let Fill::Closure(closure) = &self.0 {
            closure.offer(registry)
        } else {
            Ok(())
        }
    }
}

impl Serialize for Initializer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Initializer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Fill::deserialize(deserializer)? {
            Fill::Constant(value) if value.0.rank() > 0 => Err(serde::de::Error::custom(
                "an initialiser's constant is more than one number",
            )),
            fill => Ok(Self(fill)),
        }
    }
}

/// The initialisers of one frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Initializers {
    pub(crate) default: Initializer,
    pub(crate) own: BTreeMap<Name, Initializer>,
}

impl Initializers {
    pub(crate) fn of(&self, name: &str) -> &Initializer {
        self.own.get(name).unwrap_or(&self.default)
    }

    pub(crate) fn bound(&self, registry: &Registry) -> Result<Self> {
        let mut bound = self.clone();
        for initializer in bound.own.values_mut().chain([&mut bound.default]) {
            if let Fill::Closure(closure) = &mut initializer.0 {
                closure.bind(registry)?;
            }
        }
        Ok(bound)
    }
}
