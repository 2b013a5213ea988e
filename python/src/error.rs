//! The library's errors as Python's exceptions, with advice that names keywords.

use std::error::Error as _;
use std::io;

use pyo3::PyErr;
use pyo3::exceptions::{
    PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError,
};
use sinew::{Error, ErrorKind};
use sinew_cli::text::{escape, explain_with_place};

use crate::spelling::AsKeywords;

/// What a function of this module returns. `?` takes errors of both the library and Python.
pub type Result<T> = std::result::Result<T, Exception>;

pub struct Exception(PyErr);

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        let message = escape(&explain_with_place(&error, &AsKeywords)).into_owned();
        // pyo3 picks the subclass of `OSError` by the kind.
        let os_error = |kind| PyErr::from(io::Error::new(kind, message.clone()));
        Self(match error.kind() {
            ErrorKind::Io => os_error(system_cause(&error).unwrap_or(io::ErrorKind::Other)),
            ErrorKind::DType => PyTypeError::new_err(message),
            ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
            ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(message),
            ErrorKind::Custom => PyRuntimeError::new_err(message),
            _ => PyValueError::new_err(message),
        })
    }
}

fn system_cause(error: &Error) -> Option<io::ErrorKind> {
    Some(error.source()?.downcast_ref::<io::Error>()?.kind())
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
