//! `sinew_gnn._native`, the compiled half of the Python package. Users call the Python half, in `python/sinew_gnn`.

mod arrays;
mod error;
mod threads;
mod torch;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    torch::register(module)?;
    Ok(())
}
