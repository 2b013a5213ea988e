//! Frames as the library's tables. All go by way of Arrow's arrays, so they are read as a Parquet file is.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::types::{
    Float32Type, Float64Type, Int64Type, TimestampMicrosecondType, UInt64Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, FixedSizeListArray, Float32Array, PrimitiveArray,
    RecordBatch, RecordBatchIterator,
};
use arrow_schema::{ArrowError, DataType, Field};
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyString};
use sinew::io::{ReadOptions, Role, Table, read_batches};
use sinew_cli::text::names;

use crate::error::Result;

/// A table in memory. Its name, such as `<nodes>`, stands where errors and options have the path of a file.
#[pyclass(frozen, from_py_object, name = "Table")]
#[derive(Clone)]
pub struct NamedTable {
    pub name: PathBuf,
    pub table: Table,
}

impl NamedTable {
    pub fn added_to(&self, options: ReadOptions) -> ReadOptions {
        options.with_table(&self.name, self.table.clone())
    }
}

/// What a keyword takes where its flag takes the file of a table.
#[derive(Clone, FromPyObject)]
pub enum TableOrPath {
    Table(NamedTable),
    Path(PathBuf),
}

impl TableOrPath {
    pub fn path(&self) -> &Path {
        match self {
            Self::Table(table) => &table.name,
            Self::Path(path) => path,
        }
    }

    /// Options by which a reader finds it under its [`path`](Self::path).
    pub fn added_to(&self, options: ReadOptions) -> ReadOptions {
        match self {
            Self::Table(table) => table.added_to(options),
            Self::Path(_) => options,
        }
    }
}

#[pymethods]
impl NamedTable {
    /// Reads the capsule that `__arrow_c_stream__` gives to its end.
    #[staticmethod]
    fn from_stream(py: Python<'_>, name: &str, capsule: &Bound<'_, PyCapsule>) -> Result<Self> {
        let name = PathBuf::from(format!("<{name}>"));
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        #[allow(unsafe_code)]
        // SAFETY: by Arrow's PyCapsule interface, a capsule of this name points to an `ArrowArrayStream`, which its
        // consumer may move out. `from_raw` does that, and marks the capsule's copy as released.
        let batches = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
        let batches = batches.map_err(|cause| not_a_table(&name, &cause))?;
        let table = py.detach(|| read_batches(batches, &name))?;
        Ok(Self { name, table })
    }

    /// A table of columns as `_columns.py` gives them.
    #[staticmethod]
    fn from_columns(py: Python<'_>, name: &str, columns: Vec<(String, Cells<'_>)>) -> Result<Self> {
        let name = PathBuf::from(format!("<{name}>"));
        let arrays = columns
            .iter()
            .map(|(name, cells)| Ok((name, cells.to_array()?, true)));
        let batch = RecordBatch::try_from_iter_with_nullable(arrays.collect::<PyResult<Vec<_>>>()?)
            .map_err(|cause| not_a_table(&name, &cause))?;
        let schema = batch.schema();
        let table =
            py.detach(|| read_batches(RecordBatchIterator::new([Ok(batch)], schema), &name))?;
        Ok(Self { name, table })
    }

    /// The same table, in which these columns are features, labels or the split unless a keyword says otherwise.
    fn with_roles(&self, roles: HashMap<String, String>) -> Result<Self> {
        let known = [Role::Numeric, Role::Categorical, Role::Label, Role::Split];
        let columns = self.table.columns().iter().cloned().map(|column| {
            let name = roles.get(column.name());
            match known
                .into_iter()
                .find(|&role| name.is_some_and(|name| name == names::role(role)))
            {
                Some(role) => column.with_role(role),
                None => column,
            }
        });
        Ok(Self {
            name: self.name.clone(),
            table: Table::new(columns)?,
        })
    }

    /// For each of `ids`, the first row in which the column holds it, or -1.
    fn find(&self, py: Python<'_>, column: &str, ids: Vec<String>) -> Result<Vec<i64>> {
        let column = self.table.column(column)?;
        let mut rows = vec![-1; ids.len()];
        let mut missing: HashMap<&str, usize> = ids.iter().map(String::as_str).zip(0..).collect();
        py.detach(|| -> sinew::Result<()> {
            for (row, cell) in (0..).zip(column.texts()?) {
                if missing.is_empty() {
                    break;
                }
                if let Some(position) = missing.remove(&*cell) {
                    rows[position] = row;
                }
            }
            Ok(())
        })?;
        Ok(rows)
    }
}

fn not_a_table(name: &Path, cause: &ArrowError) -> PyErr {
    PyValueError::new_err(format!("{} is no table: {cause}", name.display()))
}

#[derive(FromPyObject)]
struct Cells<'py> {
    kind: String,
    /// A NumPy array, or for text a list.
    values: Bound<'py, PyAny>,
    /// A byte for each row, which is 1 where the cell is blank.
    blank: Bound<'py, PyAny>,
}

impl Cells<'_> {
    fn to_array(&self) -> PyResult<ArrayRef> {
        let blank: Vec<u8> = elements(&self.blank)?;
        match self.kind.as_str() {
            "int64" => self.primitives::<Int64Type>(&blank),
            "uint64" => self.primitives::<UInt64Type>(&blank),
            "float32" => self.primitives::<Float32Type>(&blank),
            "float64" => self.primitives::<Float64Type>(&blank),
            "microseconds" => self.primitives::<TimestampMicrosecondType>(&blank),
            "bool" => {
                let cells = unless_blank(elements::<u8>(&self.values)?, &blank);
                Ok(Arc::new(BooleanArray::from_iter(
                    cells.map(|cell| Some(cell? != 0)),
                )))
            }
            "vectors" => self.vectors(),
            _ => self.texts(&blank),
        }
    }

    fn primitives<T: ArrowPrimitiveType<Native: Element>>(
        &self,
        blank: &[u8],
    ) -> PyResult<ArrayRef> {
        let cells = unless_blank(elements::<T::Native>(&self.values)?, blank);
        Ok(Arc::new(cells.collect::<PrimitiveArray<T>>()))
    }

    fn vectors(&self) -> PyResult<ArrayRef> {
        let (_, width): (usize, i32) = self.values.getattr("shape")?.extract()?;
        let values = Arc::new(Float32Array::from(elements::<f32>(&self.values)?));
        let item = Arc::new(Field::new_list_field(DataType::Float32, true));
        let lists = FixedSizeListArray::try_new(item, width, values, None);
        Ok(Arc::new(lists.map_err(|cause| {
            PyValueError::new_err(cause.to_string())
        })?))
    }

    fn texts(&self, blank: &[u8]) -> PyResult<ArrayRef> {
        let mut texts = LargeStringBuilder::new();
        for (cell, &is_blank) in self.values.try_iter()?.zip(blank) {
            match is_blank {
                0 => texts.append_value(cell?.cast::<PyString>()?.to_str()?),
                _ => texts.append_null(),
            }
        }
        Ok(Arc::new(texts.finish()))
    }
}

fn elements<T: Element>(array: &Bound<'_, PyAny>) -> PyResult<Vec<T>> {
    PyBuffer::get(array)?.to_vec(array.py())
}

fn unless_blank<T>(values: Vec<T>, blank: &[u8]) -> impl Iterator<Item = Option<T>> {
    let cells = values.into_iter().zip(blank);
    cells.map(|(value, &is_blank)| (is_blank == 0).then_some(value))
}
