//! Lists of sizes, as `reshape` takes them.

use std::fmt::Display;

use sinew_storage::Result;
use sinew_storage::internal::error;
use smallvec::SmallVec;

type Signed = SmallVec<[isize; 4]>;

mod sealed {
    pub trait Sealed<Kind> {
        fn signed(&self) -> super::Result<super::Signed>;
    }
}

use sealed::Sealed;

/// What [`Tensor::reshape`](crate::Tensor::reshape) and `unflatten` take: an array, a slice or a `Vec` of `usize`, as
/// `size` gives them; any list of `isize`; or a tuple, which can put -1 beside a `usize`.
///
/// `Kind` only keeps these apart for the compiler, which infers it.
///
/// ```
/// # use sinew_tensor::Tensor;
/// let x = Tensor::arange(12)?.reshape([-1, 6])?;
/// let rows = x.size(0)?;
/// assert_eq!(x.reshape([rows, 2, 3])?.shape(), [2, 2, 3]);
/// assert_eq!(x.reshape((rows, -1, 2))?.shape(), [2, 3, 2]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub trait Sizes<Kind>: Sealed<Kind> {}

impl<Kind, List: Sealed<Kind>> Sizes<Kind> for List {}

impl<List: AsRef<[isize]>> Sealed<isize> for List {
    fn signed(&self) -> Result<Signed> {
        Ok(self.as_ref().into())
    }
}

fn signed(size: impl TryInto<isize> + Copy + Display) -> Result<isize> {
    size.try_into()
        .map_err(|_| error!(Limit, "the size {size} is too large"))
}

/// Arrays are listed by length so that none is empty, which leaves `[]` one type to infer.
macro_rules! lists_are_sizes {
    ($size:ty) => {
        lists_are_sizes!($size: &[$size], Vec<$size>, &Vec<$size>);
        lists_are_sizes!($size; 1 2 3 4 5 6 7 8);
    };
    ($size:ty; $($len:literal)+) => {
        lists_are_sizes!($size: $([$size; $len], &[$size; $len]),+);
    };
    ($size:ty: $($list:ty),+) => {$(
        impl Sealed<$size> for $list {
            fn signed(&self) -> Result<Signed> {
                self.iter().copied().map(signed).collect()
            }
        }
    )+};
}

lists_are_sizes!(usize);
// Bare literals, such as `[-1, 6]`, are `i32` as soon as more than one type would do.
lists_are_sizes!(i32);

macro_rules! tuples_are_sizes {
    ($($($size:ident $at:tt)+;)+) => {$(
        impl<$($size: TryInto<isize> + Copy + Display),+> Sealed<()> for ($($size,)+) {
            fn signed(&self) -> Result<Signed> {
                [$(signed(self.$at)),+].into_iter().collect()
            }
        }
    )+};
}

tuples_are_sizes! {
    A 0 B 1;
    A 0 B 1 C 2;
    A 0 B 1 C 2 D 3;
    A 0 B 1 C 2 D 3 E 4;
}
