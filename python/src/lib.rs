//! `sinew_gnn._native`, the compiled half of the Python package. Users call the Python half, in `python/sinew_gnn`.

mod error;
mod threads;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    Ok(())
}
