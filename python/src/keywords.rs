//! Keywords as the library's options. There is one for each option that the library declares.

use std::path::{Path, PathBuf};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyString};
use sinew::io::ReadOptions;
use sinew::options::{Declaration, Domain, OptionValue, Options};
use sinew::tasks::TrainOptions;
use sinew::{Error, ErrorKind, Remedy};

use crate::error::Result;
use crate::table::NamedTable;

pub fn declarations() -> impl Iterator<Item = Declaration> {
    [ReadOptions::declarations(), TrainOptions::declarations()]
        .into_iter()
        .flatten()
}

/// The keyword of each option, with its help and its choices.
fn describe<O: Options>() -> Vec<(&'static str, String, Vec<String>)> {
    let describe = |declaration: Declaration| {
        let choices = match declaration.domain {
            Domain::Choice { names, .. } => names,
            _ => Vec::new(),
        };
        (declaration.key, declaration.help, choices)
    };
    O::declarations().into_iter().map(describe).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("READING", describe::<ReadOptions>())?;
    module.add("TRAINING", describe::<TrainOptions>())
}

/// The values that a call gave to one set of options.
#[derive(Clone)]
pub struct Given {
    values: Vec<(&'static str, OptionValue)>,
    /// The frames that were given in place of paths.
    tables: Vec<NamedTable>,
}

impl Given {
    /// The keywords that are options of `O`.
    pub fn of<O: Options>(keywords: &Bound<'_, PyDict>) -> Result<Self> {
        let mut given = Self {
            values: Vec::new(),
            tables: Vec::new(),
        };
        let declarations = O::declarations();
        for declaration in &declarations {
            if let Some(value) = keywords.get_item(declaration.key)? {
                let value = given.convert(declaration, &value)?;
                declaration.check(&value)?;
                given.values.push((declaration.name, value));
            }
        }
        for declaration in &declarations {
            if let Some(needed) = declaration.requires
                && given.is_on(declaration.name)
                && !given.is_on(needed)
            {
                let error = Error::new(ErrorKind::Input, "it needs another option");
                let error = error.in_option(declaration.name);
                return Err(error.with_remedy(Remedy::set(needed)).into());
            }
        }
        Ok(given)
    }

    /// `options`, with these values on top.
    pub fn over<O: Options>(&self, options: O) -> sinew::Result<O> {
        let mut values = self.values.iter().cloned();
        values.try_fold(options, |options, (name, value)| options.set(name, value))
    }

    /// As [`over`](Self::over), and the options know the frames too.
    pub fn over_reading(&self, options: ReadOptions) -> sinew::Result<ReadOptions> {
        Ok(self
            .tables
            .iter()
            .fold(self.over(options)?, |options, table| {
                table.added_to(options)
            }))
    }

    pub fn is_on(&self, option: &str) -> bool {
        self.get(option)
            .is_some_and(|value| *value != OptionValue::Switch(false))
    }

    pub fn path(&self, option: &str) -> Option<&Path> {
        match self.get(option)? {
            OptionValue::Path(path) => Some(path),
            _ => None,
        }
    }

    fn get(&self, option: &str) -> Option<&OptionValue> {
        let found = self.values.iter().find(|(name, _)| *name == option);
        found.map(|(_, value)| value)
    }

    fn convert(
        &mut self,
        declaration: &Declaration,
        value: &Bound<'_, PyAny>,
    ) -> Result<OptionValue> {
        if let Domain::Path = declaration.domain {
            if let Ok(table) = value.extract::<NamedTable>() {
                let name = table.name.clone();
                self.tables.push(table);
                return Ok(OptionValue::Path(name));
            }
            let path = value.extract::<PathBuf>();
            return path
                .map(OptionValue::Path)
                .map_err(|_| misfit(declaration, value).into());
        }
        let Some(items) = value.cast::<PyList>().ok().filter(|_| declaration.is_list) else {
            return Ok(declaration.parse(&as_typed(declaration, value)?)?);
        };
        // Each item is one value, even if it holds a comma.
        let mut single = declaration.clone();
        single.is_list = false;
        let items = items
            .iter()
            .map(|item| Ok(single.parse(&as_typed(declaration, &item)?)?));
        Ok(OptionValue::List(items.collect::<Result<_>>()?))
    }
}

/// A value as a user of the program would type it, so that both front ends accept the same.
fn as_typed(declaration: &Declaration, value: &Bound<'_, PyAny>) -> PyResult<String> {
    if let Ok(switch) = value.extract::<bool>() {
        Ok(switch.to_string())
    } else if value.is_instance_of::<PyString>() {
        value.extract()
    } else if let Ok(whole) = value.extract::<i128>() {
        Ok(whole.to_string())
    } else if let Ok(number) = value.cast::<PyFloat>() {
        Ok(number.value().to_string())
    } else {
        Err(misfit(declaration, value))
    }
}

fn misfit(declaration: &Declaration, value: &Bound<'_, PyAny>) -> PyErr {
    let kind = value.get_type().name();
    let kind = kind.map(|name| name.to_string()).unwrap_or_default();
    PyTypeError::new_err(format!("{}= does not take a {kind}", declaration.key))
}
