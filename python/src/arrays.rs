//! The one crossing between NumPy's arrays and tensors.
//!
//! An input is copied, since tensors are immutable, aligned and padded. An output is lent to NumPy without a copy.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use sinew::interop::Elements;
use sinew::{DType, Tensor};

use crate::error::Result;

/// Each type that NumPy has too, with its name there.
const NUMPY_NAMES: [(DType, &str); 12] = [
    (DType::Bool, "bool"),
    (DType::I8, "int8"),
    (DType::I16, "int16"),
    (DType::I32, "int32"),
    (DType::I64, "int64"),
    (DType::U8, "uint8"),
    (DType::U16, "uint16"),
    (DType::U32, "uint32"),
    (DType::U64, "uint64"),
    (DType::F16, "float16"),
    (DType::F32, "float32"),
    (DType::F64, "float64"),
];

/// Keeps elements alive for as long as a NumPy array shows them.
#[pyclass]
struct Owner {
    elements: Option<Elements>,
    #[pyo3(get, name = "__array_interface__")]
    interface: Py<PyDict>,
}

impl Owner {
    fn new(py: Python<'_>, mut elements: Elements) -> Result<Bound<'_, Self>> {
        let dtype = elements.dtype();
        let Some((_, name)) = NUMPY_NAMES.iter().find(|(known, _)| *known == dtype) else {
            return Err(PyTypeError::new_err(format!("NumPy has no type for {dtype}")).into());
        };
        let numpy_type = py.import("numpy")?.call_method1("dtype", (name,))?;
        let address = elements.bytes_mut().as_mut_ptr().expose_provenance();
        let is_read_only = false;
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", numpy_type.getattr("str")?)?;
        interface.set_item("shape", PyTuple::new(py, elements.sizes())?)?;
        interface.set_item("data", (address, is_read_only))?;
        let owner = Self {
            elements: Some(elements),
            interface: interface.unbind(),
        };
        Ok(Bound::new(py, owner)?)
    }
}

/// A writable NumPy array that takes over `elements`. Make those with `Elements::try_from` inside `threads::run`.
pub fn to_numpy(py: Python<'_>, elements: Elements) -> Result<Bound<'_, PyAny>> {
    let owner = Owner::new(py, elements)?;
    Ok(py.import("numpy")?.call_method1("asarray", (owner,))?)
}

/// A copy of a NumPy array, of any strides and byte order.
pub fn from_numpy(array: &Bound<'_, PyAny>) -> Result<Tensor> {
    from_numpy_by(array, &array.py().import("numpy")?.getattr("copyto")?)
}

/// As [`from_numpy`], where `copy(target, array)` does the copying. It must keep no reference to `target`.
pub fn from_numpy_by(array: &Bound<'_, PyAny>, copy: &Bound<'_, PyAny>) -> Result<Tensor> {
    let py = array.py();
    let name: String = array.getattr("dtype")?.getattr("name")?.extract()?;
    let Some(&(dtype, _)) = NUMPY_NAMES.iter().find(|(_, known)| *known == name) else {
        return Err(PyTypeError::new_err(format!("a tensor cannot hold {name}")).into());
    };
    let sizes: Vec<usize> = array.getattr("shape")?.extract()?;
    let owner = Owner::new(py, Elements::new(dtype, &sizes)?)?;
    let target = py.import("numpy")?.call_method1("asarray", (&owner,))?;
    copy.call1((target, array))?;
    let elements = owner.borrow_mut().elements.take();
    Ok(elements.expect("only this call knows the owner").into())
}
