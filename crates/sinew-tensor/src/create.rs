//! Making tensors.

use sinew_index::IntoIds;
use sinew_kernel::{Number, Primitive, View};
use sinew_storage::internal::{Array, error};
use sinew_storage::{DType, Element, Result, Rng, Shape, bf16, f16};

use crate::backend;
use crate::devices::for_any_device;
use crate::operand::Operand;
use crate::tensor::{Tensor, from_array};

mod sealed {
    use sinew_storage::Element;

    /// An element, or an array of them nested to any depth.
    pub trait Nested: Sized {
        type Element: Element;
        fn push_dims(dims: &mut Vec<usize>);
        fn flatten(items: &[Self]) -> &[Self::Element];
    }

    pub trait Sealed {
        type Item: Nested;
        fn items(&self) -> &[Self::Item];
    }
}

use sealed::{Nested, Sealed};

/// What [`Tensor::new`] takes: an array, a slice or a `Vec`, of elements or of nested arrays.
pub trait Values: Sealed {}

impl<V: Sealed + ?Sized> Values for V {}

macro_rules! elements_are_items {
    ($($type:ty),+) => {$(
        impl Nested for $type {
            type Element = Self;
            fn push_dims(_: &mut Vec<usize>) {}
            fn flatten(items: &[Self]) -> &[Self] {
                items
            }
        }
    )+};
}

elements_are_items!(
    bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64
);

impl<B: Nested, const LEN: usize> Nested for [B; LEN] {
    type Element = B::Element;
    fn push_dims(dims: &mut Vec<usize>) {
        dims.push(LEN);
        B::push_dims(dims);
    }
    fn flatten(items: &[Self]) -> &[B::Element] {
        B::flatten(items.as_flattened())
    }
}

macro_rules! lists_are_values {
    ($($type:ty $(, $len:ident)?;)+) => {$(
        impl<B: Nested $(, const $len: usize)?> Sealed for $type {
            type Item = B;
            fn items(&self) -> &[B] {
                self
            }
        }
    )+};
}

lists_are_values!([B]; Vec<B>; [B; LEN], LEN;);

impl<V: Sealed + ?Sized> Sealed for &V {
    type Item = V::Item;
    fn items(&self) -> &[V::Item] {
        (**self).items()
    }
}

impl Tensor {
    /// A tensor with the type and nesting of `values`. A bare `1.0` is an `f64`; layers expect `f32`.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]])?;
    /// assert_eq!(x.shape(), [2, 3]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn new<V: Values>(values: V) -> Result<Self> {
        let mut dims = vec![values.items().len()];
        V::Item::push_dims(&mut dims);
        Self::from_slice(V::Item::flatten(values.items()), dims)
    }

    /// A tensor of `shape` that holds `values` in row-major order.
    pub fn from_slice<T: Element>(values: &[T], shape: impl Into<Shape>) -> Result<Self> {
        Array::from_slice(values, shape.into().sizes()?).map(from_array)
    }

    /// A list of ids as `i64`, to [`gather`](Tensor::gather) by or to use as labels.
    pub fn from_ids(ids: impl IntoIds) -> Result<Self> {
        let ids = ids.into_ids()?;
        let mut list = Array::dirty(DType::I64, &[ids.len()])?;
        for (slot, id) in list.data_mut::<i64>().iter_mut().zip(ids.iter()) {
            *slot = i64::try_from(id)
                .map_err(|_| error!(OutOfRange, "the id {id} does not fit in i64"))?;
        }
        Ok(from_array(list))
    }

    /// A tensor without axes.
    pub fn scalar<T: Element>(value: T) -> Result<Self> {
        Self::from_slice(&[value], [])
    }

    /// A tensor with `value` everywhere.
    pub fn full<T: Element>(shape: impl Into<Shape>, value: T) -> Result<Self> {
        Self::scalar(value)?.repeated(&shape.into())
    }

    /// A tensor of zeros.
    pub fn zeros(shape: impl Into<Shape>, dtype: DType) -> Result<Self> {
        let zeros = backend::compute(Primitive::Zeros, &mut [], dtype, shape.into().sizes()?)?;
        Ok(for_any_device(from_array(zeros)))
    }

    /// A tensor of ones.
    pub fn ones(shape: impl Into<Shape>, dtype: DType) -> Result<Self> {
        let one = backend::compute(Primitive::Scalar(Number::Integer(1)), &mut [], dtype, &[])?;
        from_array(one).repeated(&shape.into())
    }

    /// Zeros of this tensor's type and shape, which may be symbolic.
    pub fn zeros_like(&self) -> Result<Self> {
        self.full_like(0)
    }

    /// Ones of this tensor's type and shape, which may be symbolic.
    pub fn ones_like(&self) -> Result<Self> {
        self.full_like(1)
    }

    /// `value` everywhere, in this tensor's type and shape, which may be symbolic.
    pub fn full_like(&self, value: impl Operand) -> Result<Self> {
        let value = value.into_tensor(self.dtype())?;
        value.beside(self)?.broadcast_like(self)
    }

    /// `f32` numbers drawn evenly from 0 up to but not including 1.
    pub fn rand(shape: impl Into<Shape>, rng: &mut Rng) -> Result<Self> {
        Self::random(&shape.into(), rng, |key| Primitive::Uniform { key })
    }

    /// `f32` numbers from the standard normal distribution.
    ///
    /// ```
    /// # use sinew_storage::Rng;
    /// # use sinew_tensor::Tensor;
    /// let draw = |seed| Tensor::randn([2, 3], &mut Rng::new(seed))?.to_vec::<f32>();
    /// assert_eq!(draw(1)?, draw(1)?);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn randn(shape: impl Into<Shape>, rng: &mut Rng) -> Result<Self> {
        Self::random(&shape.into(), rng, |key| Primitive::Normal { key })
    }

    /// A draw that leaves `rng` as it was if it fails.
    fn random(shape: &Shape, rng: &mut Rng, draw: fn(u64) -> Primitive) -> Result<Self> {
        let mut advanced = rng.clone();
        let numbers = backend::compute(
            draw(advanced.next_u64()),
            &mut [],
            DType::F32,
            shape.sizes()?,
        )?;
        *rng = advanced;
        Ok(from_array(numbers))
    }

    /// This scalar everywhere in a new array of `shape`.
    fn repeated(&self, shape: &Shape) -> Result<Self> {
        let dims = shape.sizes()?;
        let everywhere = Primitive::Copy(View::of(&[]).broadcast(dims));
        let repeated = backend::compute(everywhere, &mut [self.array()?], self.dtype(), dims)?;
        Ok(for_any_device(from_array(repeated)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Topology;

    #[test]
    fn a_tensor_or_topology_too_large_to_make_is_an_error() -> Result<()> {
        let rng = &mut Rng::new(0);
        let id = Tensor::new([0])?;
        for huge in [1 << 40, usize::MAX] {
            for shape in [[huge, 1], [huge, huge]] {
                assert!(
                    Tensor::zeros(shape, DType::F32).is_err()
                        && Tensor::ones(shape, DType::F32).is_err()
                );
                assert!(
                    Tensor::full(shape, 1u8).is_err() && Tensor::from_slice(&[1u8], shape).is_err()
                );
                assert!(Tensor::rand(shape, rng).is_err() && Tensor::randn(shape, rng).is_err());
            }
            assert!(Tensor::from_ids(0..huge).is_err() && id.one_hot(huge, DType::F32).is_err());
            assert!(
                Topology::from_edges(huge, 0, 0).is_err()
                    && Topology::bipartite(1, huge, 0, 0).is_err()
            );
            assert!(
                Topology::from_groups(&id, huge).is_err()
                    && Topology::from_segments(&[huge, huge]).is_err()
            );
        }
        Ok(())
    }
}
