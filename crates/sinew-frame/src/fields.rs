//! Sets of named tensors.

use std::sync::Arc;

use foldhash::HashSet;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Result};
use sinew_tensor::Tensor;

use crate::frame::Frame;

/// The name of a field.
pub type Name = Arc<str>;

/// Named tensors, in order.
pub type FieldList = Vec<(Name, Tensor)>;

mod sealed {
    pub trait Sealed {
        fn into_list(self) -> super::FieldList;

        /// A frame has a row count even without columns.
        fn declared_rows(&self) -> Option<usize> {
            None
        }
    }
}

/// Tensors with distinct names: a reference to a [`Frame`], or anything that iterates over pairs of a name and
/// a tensor, such as `[("h", h), ("c", c)]`.
pub trait Fields: sealed::Sealed {}

impl<N: AsRef<str>, T: AsRef<Tensor>, I: IntoIterator<Item = (N, T)>> Fields for I {}
impl Fields for &Frame {}

impl<N: AsRef<str>, T: AsRef<Tensor>, I: IntoIterator<Item = (N, T)>> sealed::Sealed for I {
    fn into_list(self) -> FieldList {
        self.into_iter()
            .map(|(name, tensor)| (name.as_ref().into(), tensor.as_ref().clone()))
            .collect()
    }
}

impl sealed::Sealed for &Frame {
    fn into_list(self) -> FieldList {
        self.columns
            .iter()
            .map(|(name, column)| (name.clone(), column.tensor().clone()))
            .collect()
    }

    fn declared_rows(&self) -> Option<usize> {
        Some(self.num_rows())
    }
}

/// The fields as a list; an error if a name repeats.
pub fn field_list(fields: impl Fields) -> Result<FieldList> {
    let list = fields.into_list();
    check_distinct(&list)?;
    Ok(list)
}

/// As [`field_list`], with the row count of the first.
pub fn counted_list(fields: impl Fields) -> Result<(FieldList, usize)> {
    let declared = fields.declared_rows();
    let list = field_list(fields)?;
    let first = list
        .first()
        .map(|(name, tensor)| crate::column::row_count(tensor).map_err(in_field(name)));
    let count = first.transpose()?.or(declared).unwrap_or(0);
    Ok((list, count))
}

/// Fails if a name repeats.
pub fn check_distinct<T>(list: &[(Name, T)]) -> Result<()> {
    if list.len() > 1 {
        let mut seen = HashSet::default();
        for (name, _) in list {
            ensure!(
                seen.insert(name),
                Input,
                "the field {name:?} is given twice"
            );
        }
    }
    Ok(())
}

/// What is listed under `name`.
pub fn find<'a, T>(list: &'a [(Name, T)], name: &str) -> Option<&'a T> {
    list.iter()
        .find(|(own, _)| **own == *name)
        .map(|(_, item)| item)
}

/// The error for a `name` that is not listed; `what` is a noun such as "node field".
#[cold]
pub fn no_field<T>(what: &str, name: &str, list: &[(Name, T)]) -> Error {
    let names: Vec<_> = list.iter().map(|(name, _)| name).collect();
    error!(NotFound, "there is no {what} {name:?}; there are {names:?}")
}

/// Makes an error name the field that it is about.
pub fn in_field(name: &str) -> impl Fn(Error) -> Error {
    move |error| error.context(format_args!("field {name:?}"))
}
