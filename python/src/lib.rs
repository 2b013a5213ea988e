//! `sinew_gnn._native`, the compiled half of the Python package. Users call the Python half, in `python/sinew_gnn`.

#![allow(missing_debug_implementations, reason = "no Rust code uses this crate")]

mod arrays;
mod call;
mod error;
mod function;
mod info;
mod job;
mod keywords;
mod model;
mod program;
mod rows;
mod source;
mod spelling;
mod table;
mod threads;
mod torch;
mod train;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<function::Function>()?;
    module.add_class::<function::Topology>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<source::Source>()?;
    module.add_class::<table::NamedTable>()?;
    module.add_function(wrap_pyfunction!(info::info, module)?)?;
    module.add_function(wrap_pyfunction!(info::stored_type, module)?)?;
    module.add_function(wrap_pyfunction!(program::run_program, module)?)?;
    module.add_function(wrap_pyfunction!(train::train, module)?)?;
    module.add_function(wrap_pyfunction!(train::write_page, module)?)?;
    keywords::register(module)?;
    torch::register(module)?;
    Ok(())
}
