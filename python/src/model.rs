//! A trained model: its files, and its methods.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use sinew::io::{load, load_from, save, save_to};
use sinew::tasks::{DeviceKind, Part};
use sinew_cli::files::check_extension;
use sinew_cli::{json, text};

use crate::call::{Call, Wanted};
use crate::error::Result;
use crate::job::Console;
use crate::rows::{self, Output};
use crate::source::Source;
use crate::spelling::AsKeywords;
use crate::threads;
use crate::train::RoleKeywords;

#[pyclass(frozen)]
pub struct Model(sinew::tasks::Model);

impl From<sinew::tasks::Model> for Model {
    fn from(model: sinew::tasks::Model) -> Self {
        Self(model)
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Result<Self> {
        Ok(Self(threads::run(py, 0, || load(path))?))
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> Result<Self> {
        Ok(Self(threads::run(py, 0, || load_from(bytes))?))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        check_extension("a model's save", Some(&path), &["sinew"])?;
        Ok(threads::run(py, 0, || save(path, &self.0))?)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let mut bytes = Vec::new();
        threads::run(py, 0, || save_to(&mut bytes, &self.0))?;
        Ok(PyBytes::new(py, &bytes))
    }

    fn to_device(&self, py: Python<'_>, device: &str) -> Result<Self> {
        let kind = device.parse::<DeviceKind>();
        let kind = kind.map_err(|error| error.in_option("device"))?;
        Ok(Self(threads::run(py, 0, || {
            self.0.to_device(kind.open()?)
        })?))
    }

    /// As text, and as JSON.
    fn describe(&self) -> [String; 2] {
        [
            text::model::summary(&self.0, &AsKeywords),
            json::model(&self.0).to_string(),
        ]
    }

    fn predict<'py>(
        &self,
        source: Source,
        wanted: Wanted,
        output: Output,
        console: Bound<'py, PyAny>,
    ) -> Result<Vec<Bound<'py, PyDict>>> {
        let call = self.call(source, output);
        let columns = Console::new(console.clone()).run(move |job| call.predict(&wanted, job))?;
        rows::to_python(console.py(), columns)
    }

    fn embed<'py>(
        &self,
        source: Source,
        at: Option<String>,
        output: Output,
        console: Bound<'py, PyAny>,
    ) -> Result<Vec<Bound<'py, PyDict>>> {
        let call = self.call(source, output);
        let columns =
            Console::new(console.clone()).run(move |job| call.embed(at.as_deref(), job))?;
        rows::to_python(console.py(), columns)
    }

    /// The scores as text, and as JSON.
    fn evaluate(
        &self,
        source: Source,
        roles: RoleKeywords,
        part: Option<&str>,
        top: Option<usize>,
        console: Bound<'_, PyAny>,
    ) -> Result<[String; 2]> {
        let part = part.map(str::parse::<Part>).transpose();
        let part = part.map_err(|error| error.in_option("part"))?;
        let call = self.call(source, Output::default()).with_top(top)?;
        Console::new(console).run(move |job| call.evaluate(&roles, part, job))
    }
}

impl Model {
    fn call(&self, source: Source, output: Output) -> Call {
        let model = self.0.clone();
        Call {
            model,
            source,
            output,
        }
    }
}
