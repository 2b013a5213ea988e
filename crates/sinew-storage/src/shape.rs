//! Shapes whose dimensions are numbers or symbols.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use smallvec::SmallVec;

use crate::{Result, error};

const SYMBOL: usize = 1 << (usize::BITS - 1);
const FRESH: usize = SYMBOL >> 1;

/// The names of symbols. They are interned so that a `Dim` is one word and `Copy`.
struct Names {
    ids: BTreeMap<Arc<str>, usize>,
    by_id: Vec<Arc<str>>,
}

static NAMES: Mutex<Names> = Mutex::new(Names {
    ids: BTreeMap::new(),
    by_id: Vec::new(),
});

/// The size of one axis: a number, or a symbol that stands for a size known only when a function is called.
///
/// ```
/// # use sinew_storage::Dim;
/// assert_eq!(Dim::from(3).size(), Some(3));
/// assert_eq!(Dim::symbol("nodes").size(), None);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Dim(usize);

impl Dim {
    /// The symbol with this name. Equal names stand for equal sizes.
    pub fn symbol(name: &str) -> Self {
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let Names { ids, by_id } = &mut *names;
        let id = *ids.entry(name.into()).or_insert_with_key(|name| {
            by_id.push(name.clone());
            by_id.len() - 1
        });
        Self(SYMBOL | id)
    }

    /// The number, unless this is a symbol.
    #[inline]
    pub fn size(self) -> Option<usize> {
        (self.0 & SYMBOL == 0).then_some(self.0)
    }

    /// The name of a symbol. Numbers have none, nor do the symbols that operations make for derived sizes.
    pub fn name(self) -> Option<String> {
        (self.0 & (SYMBOL | FRESH) == SYMBOL).then(|| {
            NAMES.lock().unwrap_or_else(PoisonError::into_inner).by_id[self.0 & !SYMBOL].to_string()
        })
    }
}

/// A nameless symbol that equals no other, for a size derived from symbols or from data.
pub fn fresh_dim() -> Dim {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    Dim(SYMBOL | FRESH | NEXT.fetch_add(1, Ordering::Relaxed))
}

impl From<usize> for Dim {
    #[inline]
    fn from(size: usize) -> Self {
        // No allocation can be this large, so the clamped size fails wherever the true one would.
        Self(size.min(!SYMBOL))
    }
}

impl From<&str> for Dim {
    fn from(name: &str) -> Self {
        Self::symbol(name)
    }
}

impl PartialEq<usize> for Dim {
    #[inline]
    fn eq(&self, size: &usize) -> bool {
        self.size() == Some(*size)
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.size() {
            Some(size) => size.fmt(f),
            None => f.write_str(self.name().as_deref().unwrap_or("?")),
        }
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The dimensions of a tensor, outermost first.
///
/// ```
/// # use sinew_storage::{Dim, Shape};
/// assert_eq!(Shape::from([2, 3]), [2, 3]);
/// let rows = Shape::from_iter([Dim::symbol("nodes"), Dim::from(16)]);
/// assert_eq!(rows.to_string(), "[nodes, 16]");
/// assert!(!rows.is_concrete());
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Shape(SmallVec<[Dim; 4]>);

impl Shape {
    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.len()
    }

    /// The dimensions.
    #[inline]
    pub fn dims(&self) -> &[Dim] {
        &self.0
    }

    /// Whether every dimension is a number.
    #[inline]
    pub fn is_concrete(&self) -> bool {
        self.0.iter().all(|dim| dim.size().is_some())
    }

    /// The dimensions as numbers; an error if one is a symbol.
    #[inline]
    #[allow(unsafe_code)]
    pub fn sizes(&self) -> Result<&[usize]> {
        if self.is_concrete() {
            // SAFETY: `Dim` is a transparent `usize`. A derived cast would make that fact public.
            Ok(unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len()) })
        } else {
            Err(error!(
                Shape,
                "the shape {self} is not known until the function is called"
            ))
        }
    }
}

impl<D: Into<Dim>> FromIterator<D> for Shape {
    #[inline]
    fn from_iter<I: IntoIterator<Item = D>>(dims: I) -> Self {
        Self(dims.into_iter().map(Into::into).collect())
    }
}

impl From<&[usize]> for Shape {
    #[inline]
    fn from(sizes: &[usize]) -> Self {
        sizes.iter().copied().collect()
    }
}

impl<const RANK: usize> From<[usize; RANK]> for Shape {
    fn from(sizes: [usize; RANK]) -> Self {
        sizes.into_iter().collect()
    }
}

impl From<Vec<usize>> for Shape {
    fn from(sizes: Vec<usize>) -> Self {
        sizes.into_iter().collect()
    }
}

impl From<&[Dim]> for Shape {
    #[inline]
    fn from(dims: &[Dim]) -> Self {
        Self(SmallVec::from_slice(dims))
    }
}

impl From<&Shape> for Shape {
    fn from(shape: &Shape) -> Self {
        shape.clone()
    }
}

impl<const RANK: usize> PartialEq<[usize; RANK]> for Shape {
    fn eq(&self, sizes: &[usize; RANK]) -> bool {
        self.dims() == sizes
    }
}

impl<const RANK: usize> PartialEq<[usize; RANK]> for &Shape {
    fn eq(&self, sizes: &[usize; RANK]) -> bool {
        self.dims() == sizes
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.dims())
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_equal_by_name_and_fresh_ones_never() {
        assert_eq!(Dim::symbol("n"), Dim::symbol("n"));
        assert_ne!(Dim::symbol("n"), Dim::symbol("m"));
        assert_ne!(fresh_dim(), fresh_dim());
        assert_eq!(fresh_dim().name(), None);
    }

    #[test]
    fn a_huge_size_is_not_mistaken_for_a_symbol() {
        assert!(Shape::from([usize::MAX]).is_concrete());
    }

    #[test]
    fn a_symbolic_shape_has_no_sizes() {
        let error = Shape::from_iter(["batch"]).sizes().unwrap_err();
        assert!(error.to_string().contains("[batch]"));
    }
}
