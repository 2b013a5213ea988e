//! The library's errors as Python's exceptions.

use pyo3::PyErr;
use pyo3::exceptions::PyValueError;

/// What a function of this module returns. `?` takes errors of both the library and Python.
pub type Result<T> = std::result::Result<T, Exception>;

pub struct Exception(PyErr);

impl From<sinew::Error> for Exception {
    fn from(error: sinew::Error) -> Self {
        Self(PyValueError::new_err(error.to_string()))
    }
}

impl From<PyErr> for Exception {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Exception> for PyErr {
    fn from(exception: Exception) -> Self {
        exception.0
    }
}
