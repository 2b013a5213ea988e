//! Keywords as the library's options. There is one for each option that the library declares.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyString};
use sinew::io::ReadOptions;
use sinew::options::{Declaration, Domain, OptionValue, Options};
use sinew::tasks::{QuestionOptions, TrainOptions};
use sinew::{Error, ErrorKind, Remedy};
use sinew_cli::Flags;

use crate::error::Result;
use crate::table::TableOrPath;

pub fn declarations() -> impl Iterator<Item = Declaration> {
    [
        ReadOptions::declarations(),
        QuestionOptions::declarations(),
        TrainOptions::declarations(),
    ]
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
    module.add("QUESTION", describe::<QuestionOptions>())?;
    module.add("TRAINING", describe::<TrainOptions>())
}

/// The keywords that are options of `O`. A frame counts as the path that is its name.
pub fn given<O: Options>(keywords: &Bound<'_, PyDict>) -> Result<Flags<O>> {
    let mut values = Vec::new();
    for declaration in O::declarations() {
        if let Some(value) = keywords.get_item(declaration.key)? {
            values.push((declaration.name, convert(&declaration, &value)?));
        }
    }
    let given = Flags::new(values);
    let is_on = |option| {
        given
            .get(option)
            .is_some_and(|value| *value != OptionValue::Switch(false))
    };
    for Declaration { name, requires, .. } in O::declarations() {
        if let Some(needed) = requires.filter(|&needed| is_on(name) && !is_on(needed)) {
            let error = Error::new(ErrorKind::Input, "it needs another option").in_option(name);
            return Err(error.with_remedy(Remedy::set(needed)).into());
        }
    }
    Ok(given)
}

fn convert(declaration: &Declaration, value: &Bound<'_, PyAny>) -> Result<OptionValue> {
    if let Domain::Path = declaration.domain {
        let table = value
            .extract::<TableOrPath>()
            .map_err(|_| misfit(declaration, value))?;
        return Ok(OptionValue::Path(table.path().to_owned()));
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
